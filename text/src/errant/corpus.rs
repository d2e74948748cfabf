//! From sentences and their corrections to M2, by way of a parser.

use std::collections::{BTreeMap, HashMap};

use super::{TooLong, edits, from_ud, lengths_to_align};
use crate::m2;
use crate::tree::{Tree, Word};

/// Parsed sentences in spaCy's conventions, looked up by their space-separated tokens.
pub struct Analyses<'a>(HashMap<&'a str, Vec<Word>>);

impl<'a> Analyses<'a> {
    /// `parse` fills in UD trees from their forms. It sees each distinct sentence once.
    pub fn new<E>(
        sentences: impl Iterator<Item = &'a str>,
        parse: impl FnOnce(&mut [Tree]) -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut sentences: Vec<&str> = sentences.collect();
        sentences.sort_unstable();
        sentences.dedup();
        let mut trees: Vec<Tree> =
            sentences.iter().map(|text| Tree::from_forms(text.split_whitespace())).collect();
        parse(&mut trees)?;
        Ok(Self(
            sentences.into_iter().zip(trees.into_iter().map(|tree| from_ud(&tree.words))).collect(),
        ))
    }

    /// `sentence` is one of those given to [`Analyses::new`].
    pub(super) fn words(&self, sentence: &str) -> &[Word] {
        &self.0[sentence]
    }
}

/// A sentence and its corrections by annotator number, all as space-separated tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Versions {
    pub source: String,
    pub targets: BTreeMap<u32, String>,
}

impl Versions {
    /// Each annotator's corrected sentence, without the spans that the annotator chose.
    pub fn from_m2(sentence: &m2::Sentence) -> Self {
        let targets = sentence.annotators.keys().map(|&id| (id, sentence.corrected(id)));
        Self { source: sentence.tokens.join(" "), targets: targets.collect() }
    }

    /// What [`Versions::to_m2`] needs parsed. That is nothing, if no annotator changed anything.
    pub fn to_parse(&self) -> impl Iterator<Item = &str> {
        let changed = self.targets.values().filter(|target| self.differs(target));
        changed.flat_map(|target| [self.source.as_str(), target])
    }

    /// Finds the only fault that [`Versions::to_m2`] could, without a parser.
    pub fn check(&self) -> Result<(), TooLong> {
        self.targets.values().try_for_each(|target| {
            let [old, new] = [&self.source, target].map(|text| text.split_whitespace().collect());
            lengths_to_align(old, new).map(drop)
        })
    }

    pub fn to_m2(&self, analyses: &Analyses) -> Result<m2::Sentence, TooLong> {
        let annotate = |(&id, target): (&u32, &String)| match self.differs(target) {
            true => Ok((id, edits(analyses.words(&self.source), analyses.words(target))?)),
            false => Ok((id, Vec::new())),
        };
        Ok(m2::Sentence {
            tokens: self.source.split_whitespace().map(str::to_owned).collect(),
            annotators: self.targets.iter().map(annotate).collect::<Result<_, _>>()?,
        })
    }

    fn differs(&self, target: &str) -> bool {
        !self.source.split_whitespace().eq(target.split_whitespace())
    }
}
