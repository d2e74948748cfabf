//! The result of checking a text.

use std::ops::Range;

use crate::edit::{self, Edit, Unchecked};
use crate::language::Language;
use crate::rerank::Ranking;

/// A text and what was found in it. Every offset counts UTF-8 bytes of `source`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Correction {
    pub source: String,
    /// The sentences that were checked, in order.
    pub sentences: Vec<Checked>,
    pub unchecked: Vec<Unchecked>,
    /// The model's language, which decides what a token is.
    pub language: Language,
}

/// One sentence and its n-best list: at least one candidate, best first.
#[derive(Clone, Debug, PartialEq)]
pub struct Checked {
    pub span: Range<usize>,
    pub candidates: Vec<Candidate>,
}

/// One way to correct a sentence.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub edits: Vec<Edit>,
    /// The mean log-probability per token of the model's text, before any edit was dropped.
    pub score: f32,
    /// What a re-ranker made of it.
    pub ranking: Option<Box<Ranking>>,
}

impl Candidate {
    pub fn new(edits: Vec<Edit>, score: f32) -> Self {
        Self { edits, score, ranking: None }
    }
}

impl Checked {
    /// The edits of the candidate at `rank`, or of the last one if there are too few.
    pub fn edits(&self, rank: usize) -> &[Edit] {
        self.candidates
            .get(rank)
            .or(self.candidates.last())
            .map_or(&[], |candidate| &candidate.edits)
    }
}

impl Correction {
    /// The best edits, in order and without overlap.
    pub fn edits(&self) -> Vec<Edit> {
        self.edits_at(0)
    }

    /// The source after the best edits.
    pub fn corrected(&self) -> String {
        self.corrected_at(0)
    }

    /// The edits of each sentence's candidate at `rank`; 0 is the best.
    pub fn edits_at(&self, rank: usize) -> Vec<Edit> {
        self.sentences.iter().flat_map(|sentence| sentence.edits(rank)).cloned().collect()
    }

    /// The source after [`Self::edits_at`].
    pub fn corrected_at(&self, rank: usize) -> String {
        edit::apply(&self.source, 0..self.source.len(), &self.edits_at(rank))
    }

    /// Adds the text that follows this one.
    pub fn append(&mut self, mut next: Self) {
        let shift = |start: &mut usize, end: &mut usize| {
            *start += self.source.len();
            *end += self.source.len();
        };
        for sentence in &mut next.sentences {
            shift(&mut sentence.span.start, &mut sentence.span.end);
            for edit in sentence.candidates.iter_mut().flat_map(|candidate| &mut candidate.edits) {
                shift(&mut edit.start, &mut edit.end);
            }
        }
        for part in &mut next.unchecked {
            shift(&mut part.start, &mut part.end);
        }
        self.language = next.language;
        self.source += &next.source;
        self.sentences.append(&mut next.sentences);
        self.unchecked.append(&mut next.unchecked);
    }
}
