//! The benchmarks' scorers. They read space-separated tokens and never retokenise.

pub mod analysis;
pub mod attachment;
mod counts;
pub mod errant;
pub mod ged;
pub mod gleu;
pub mod maxmatch;

pub use counts::Counts;

use crate::lines;

/// Why a corpus cannot be scored.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("there are no sentences to score")]
    Empty,
    #[error("line counts differ: {hypotheses} in the hypothesis, {sources} in the source")]
    HypothesisCount { hypotheses: usize, sources: usize },
    #[error("line counts differ: {lines} in reference {reference}, {sources} in the source")]
    ReferenceCount { reference: usize, lines: usize, sources: usize },
    #[error("sentence counts differ: {hypotheses} in the hypothesis, {gold} in the gold file")]
    SentenceCount { hypotheses: usize, gold: usize },
    #[error("the S lines of sentence {sentence} differ; both files need the same source tokens")]
    OtherSource { sentence: usize },
    #[error(
        "sentence {sentence} has {hypothesis} tokens in the hypothesis, {gold} in the gold file"
    )]
    TokenCount { sentence: usize, hypothesis: usize, gold: usize },
    #[error("GLEU needs at least one reference")]
    NoReference,
    #[error("line {line} is too long to align: {hypothesis} tokens against {original}")]
    TooLong { line: usize, hypothesis: usize, original: usize },
}

/// Checks that there is one line of `hypotheses` for each of at least one source.
pub fn check_counts(hypotheses: &[String], sources: usize) -> Result<(), Error> {
    if !lines::has_count(hypotheses, sources) {
        return Err(Error::HypothesisCount { hypotheses: hypotheses.len(), sources });
    }
    if sources == 0 { Err(Error::Empty) } else { Ok(()) }
}
