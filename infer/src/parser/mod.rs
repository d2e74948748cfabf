//! Words in; their tree, tags and lemmas out.

mod annotate;
mod graph;

use std::ops::Range;

use anyhow::{Context, Error, Result};
use emend_engine::{Device, Precision, profile};
use emend_models::parser::Sentence;
use emend_models::{
    BiaffineParser, DEFAULT_MODEL, DEFAULT_PARSER, Loader, Pieces, Pretrained, Tuning,
};
use emend_text::language::Language;
use emend_text::tree::{LemmaRule, Tree, Word};

use crate::batch::in_batches;

/// Scores take the square of a sentence's length, so a longer one is parsed in parts.
const MOST_WORDS: usize = 1024;
/// UD's relation for an arc of which nothing is known, as between those parts.
const UNKNOWN_RELATION: &str = "dep";

/// The relations that a parser may choose among. Heads are the same either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relations {
    All,
    /// All but GOPar's S, R and M.
    Ordinary,
}

/// A loaded parser. A sentence's result never depends on the sentences sent with it.
pub struct Parser {
    model: BiaffineParser,
    pieces: Pieces,
    lemma_rules: Vec<LemmaRule>,
    device: Device,
    precision: Precision,
}

impl Parser {
    /// `model` is a folder, a hub name, or `default` for the built-in GOPar.
    pub fn load(model: &str, device: &Device, precision: Precision) -> Result<Self> {
        device.expect_precision(precision)?;
        let model = if model == DEFAULT_MODEL { DEFAULT_PARSER } else { model };
        Self::from_files(&Pretrained::open(model, None)?, model, device, precision)
    }

    /// Errors call the `files` `model`.
    pub fn from_files(
        files: &Pretrained,
        model: &str,
        device: &Device,
        precision: Precision,
    ) -> Result<Self> {
        let _scope = profile::scope("load");
        let config = files
            .parser_config()
            .with_context(|| format!("{model} is not a parser: it has no parser.json"))?;
        let mut loader = Loader::new(files, device, precision, Tuning::Frozen)?;
        let pieces = files.pieces()?;
        let layers = BiaffineParser::load(&mut loader, files, &pieces, config, 0)?;
        loader.finish()?;
        Self::new(layers, pieces, device, precision).with_context(|| model.to_owned())
    }

    /// Uses a model that is already on the device, such as one that is being trained.
    pub fn new(
        model: BiaffineParser,
        pieces: Pieces,
        device: &Device,
        precision: Precision,
    ) -> Result<Self> {
        let rules = model.config().tags.lemma.iter().map(|rule| rule.parse().map_err(Error::msg));
        let lemma_rules = rules.collect::<Result<_>>()?;
        Ok(Self { model, pieces, lemma_rules, device: device.clone(), precision })
    }

    pub fn model(&self) -> &BiaffineParser {
        &self.model
    }

    pub fn pieces(&self) -> &Pieces {
        &self.pieces
    }

    pub fn language(&self) -> Language {
        self.model.config().language()
    }

    /// One sentence of raw text as this parser's tokens, yet to be parsed, and the bytes of each.
    pub fn tokenize(&self, text: &str) -> (Tree, Vec<Range<usize>>) {
        (self.language().tree(text), self.language().tokenize(text))
    }

    /// Sets each word's lemma, tags, head and relation, from the forms alone.
    pub fn parse(&self, trees: &mut [Tree], relations: Relations) -> Result<()> {
        let _scope = profile::scope("parse").with("sentences", trees.len());
        let parts = trees.iter_mut().flat_map(|tree| tree.words.chunks_mut(MOST_WORDS));
        let mut parts: Vec<&mut [Word]> = parts.collect();
        let sentences =
            parts.iter().map(|words| self.sentence(words)).collect::<Result<Vec<_>>>()?;
        self.in_batches(&sentences, |batch, sentences| {
            self.annotate(&mut parts[batch], sentences, relations)
        })?;
        trees.iter_mut().for_each(|tree| join_parts(&mut tree.words));
        Ok(())
    }

    fn sentence(&self, words: &[Word]) -> Result<Sentence> {
        Sentence::new(&self.pieces, &Vec::from_iter(words.iter().map(|word| word.form.as_str())))
    }

    fn in_batches(
        &self,
        sentences: &[Sentence],
        mut run: impl FnMut(Range<usize>, &[&Sentence]) -> emend_engine::Result<()>,
    ) -> Result<()> {
        let lengths: Vec<usize> = sentences.iter().map(|sentence| sentence.pieces() + 1).collect();
        in_batches(&self.device, &lengths, |batch| {
            run(batch.clone(), &Vec::from_iter(&sentences[batch]))
        })
    }
}

/// Counts each later part's heads from the sentence's start, and hangs it from the first's root.
fn join_parts(words: &mut [Word]) {
    let root = words.iter().position(|word| word.head == 0).map_or(0, |index| index + 1);
    for (index, word) in words.iter_mut().enumerate().skip(MOST_WORDS) {
        match word.head {
            0 => (word.head, word.relation) = (root, UNKNOWN_RELATION.to_owned()),
            _ => word.head += index / MOST_WORDS * MOST_WORDS,
        }
    }
}
