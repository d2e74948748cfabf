//! ChERRANT (Zhang et al., 2022): ERRANT for Chinese, character by character.
//!
//! The two sentences are aligned with costs that know about sound and meaning (`align`, [`Tables`]).
//! Runs of steps become edits, and text that only moved becomes one edit of word order (`merge`).
//! Where several alignments are equally cheap, all are kept, and [`Gold`] scores them together.

mod align;
mod annotation;
mod merge;
pub mod mucgec;
pub mod pinyin;
mod score;
mod simplify;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::ops::Range;

use self::align::Alignment;
pub use self::annotation::Annotated;
pub use self::score::Gold;
pub use self::simplify::simplify;
pub use self::tables::Tables;
use crate::errant::{Change, TooLong};

/// What MuCGEC's annotators write where something is missing and they cannot tell what.
const MISSING_PART: &str = "[缺失成分]";
/// Source tokens times target tokens. The search for transpositions is cubic, and M2 repeats the
/// whole target for each alignment.
const MOST_TOKEN_PAIRS: usize = 1_000_000;
/// Beyond this difference in length, ChERRANT takes only the first alignment.
const MOST_LENGTH_DIFFERENCE: usize = 10;

/// Steps of an alignment, taken together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Piece {
    kind: Kind,
    source: Range<usize>,
    target: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Kept,
    Reordered,
    /// Substituted, inserted or deleted.
    Rewritten,
}

impl Piece {
    /// ChERRANT's error type: word order, missing, redundant or substituted.
    fn error_type(&self) -> &'static str {
        match self.kind {
            Kind::Reordered => "W",
            _ if self.source.is_empty() => "M",
            _ if self.target.is_empty() => "R",
            _ => "S",
        }
    }
}

/// The characters of `text` without its whitespace. `[缺失成分]` is one token.
pub fn tokens(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let length =
            if rest.starts_with(MISSING_PART) { MISSING_PART.len() } else { first.len_utf8() };
        tokens.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    tokens
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

/// The changes of ChERRANT's first alignment, in order and without overlap.
///
/// Tokens are usually single characters. They are compared as given, without [`simplify`].
pub fn changes(
    source: &[impl AsRef<str>],
    target: &[impl AsRef<str>],
    tables: &Tables,
) -> Result<Vec<Change>, TooLong> {
    let source: Vec<&str> = source.iter().map(AsRef::as_ref).collect();
    let target: Vec<&str> = target.iter().map(AsRef::as_ref).collect();
    let edits = merge::edits(&align(&source, &target, tables)?.first(), &source, &target);
    Ok(edits.into_iter().map(|Piece { source, target, .. }| Change { source, target }).collect())
}

/// Each distinct list of edits that a cheapest alignment gives.
fn edit_lists(
    source: &[&str],
    target: &[&str],
    tables: &Tables,
) -> Result<Vec<Vec<Piece>>, TooLong> {
    let alignment = align(source, target, tables)?;
    let is_close = source.len().abs_diff(target.len()) <= MOST_LENGTH_DIFFERENCE;
    let paths = is_close.then(|| alignment.all()).flatten();
    let paths = paths.unwrap_or_else(|| vec![alignment.first()]);
    let lists = paths.iter().map(|pieces| merge::edits(pieces, source, target));
    let mut seen = HashSet::new();
    Ok(lists.filter(|edits| seen.insert(edits.clone())).collect())
}

fn align<'a>(
    source: &[&'a str],
    target: &[&'a str],
    tables: &'a Tables,
) -> Result<Alignment<'a>, TooLong> {
    if source.len().saturating_mul(target.len()) > MOST_TOKEN_PAIRS {
        return Err(TooLong { original: source.len(), target: target.len() });
    }
    // An alignment is read from its end, where equal tokens always match.
    let pairs = source.iter().rev().zip(target.iter().rev());
    let shared = pairs.take_while(|(old, new)| old == new).count();
    let (old, new) = (&source[..source.len() - shared], &target[..target.len() - shared]);
    Ok(Alignment::new(old, new, tables))
}
