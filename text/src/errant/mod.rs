//! ERRANT 3.0 (Bryant et al., 2017): the edits between a sentence and its correction.
//!
//! The two sentences are aligned word by word, with costs that know about lemmas and parts of
//! speech ([`align`]), and rules join neighbouring steps into edits ([`merge`]). More rules give
//! each edit a type ([`classify`]). Those name spaCy's relations, which [`from_ud`] provides.

mod align;
mod class;
mod classify;
mod corpus;
mod merge;
mod stem;
mod substitution;
#[cfg(test)]
mod tests;
mod token;
mod typing;
mod ud;

use std::ops::Range;

pub use self::classify::classify;
pub use self::corpus::{Analyses, Versions};
use self::token::Token;
pub use self::typing::{add_operations, add_types};
pub use self::ud::from_ud;
use crate::m2;
use crate::tree::Word;

/// Source words times target words. This keeps an alignment's tables under about 100 MB.
const MOST_WORD_PAIRS: usize = 4_000_000;
/// Every word's spelling is compared with every other's. This keeps that to a few seconds.
const MOST_BYTE_PAIRS: usize = 1_000_000_000;

/// The `source` words become the `target` words. One of the ranges may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub source: Range<usize>,
    pub target: Range<usize>,
}

impl Change {
    /// The error type when nothing is known of the words.
    pub(crate) fn uncategorised(&self) -> &'static str {
        match (self.source.is_empty(), self.target.is_empty()) {
            (true, _) => "M:OTHER",
            (_, true) => "U:OTHER",
            _ => "R:OTHER",
        }
    }
}

/// Aligning two sentences would take unreasonable time or memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("too long to align: {target} tokens against {original}; put one sentence on each line")]
pub struct TooLong {
    pub original: usize,
    pub target: usize,
}

/// The typed edits from `source` to `target`, whose relations are spaCy's.
pub fn edits(source: &[Word], target: &[Word]) -> Result<Vec<m2::Edit>, TooLong> {
    let edit = |change: Change| {
        let forms: Vec<&str> =
            target[change.target.clone()].iter().map(|word| &*word.form).collect();
        let kind = classify(source, target, &change);
        m2::Edit { span: change.source, kind, correction: forms.join(" ") }
    };
    Ok(changes(source, target)?.into_iter().map(edit).collect())
}

/// The changes, in order and without overlap, that turn `source` into `target`.
///
/// Only each word's form, lemma and two tags are read. Without the last three, the changes are
/// still right, but may be cut differently.
pub fn changes(source: &[Word], target: &[Word]) -> Result<Vec<Change>, TooLong> {
    let [old, new] = [source, target].map(|words| words.iter().map(|word| &*word.form).collect());
    let [old, new] = lengths_to_align(old, new)?;
    let (old, new) = (Token::all(&source[..old]), Token::all(&target[..new]));
    Ok(merge::merge(&align::align(&old, &new), &old, &new))
}

/// How many words of each sentence come before the ending that they share.
///
/// An alignment is read from its end, where equal words always match. At the start that is not so:
/// of two repeated words, it is the first that is deleted.
fn lengths_to_align(source: Vec<&str>, target: Vec<&str>) -> Result<[usize; 2], TooLong> {
    let pairs = source.iter().rev().zip(target.iter().rev());
    let shared = pairs.take_while(|(old, new)| old == new).count();
    let (old, new) = (&source[..source.len() - shared], &target[..target.len() - shared]);

    let bytes = |words: &[&str]| words.iter().map(|word| word.len()).sum::<usize>();
    if old.len().saturating_mul(new.len()) > MOST_WORD_PAIRS
        || bytes(old).saturating_mul(bytes(new)) > MOST_BYTE_PAIRS
    {
        return Err(TooLong { original: source.len(), target: target.len() });
    }
    Ok([old.len(), new.len()])
}
