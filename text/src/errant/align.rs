//! Damerau-Levenshtein alignment of words, in which like words are cheaper to substitute.
//!
//! Ties are decided by comparing sums of floats, so every sum here is in ERRANT's own order.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::Change;
use super::token::Token;

/// Just under a half, so that no substitution costs as much as a deletion plus an insertion.
const OTHER_LEMMA: f64 = 0.499;
const OTHER_OPEN_CLASS: f64 = 0.25;
const OTHER_CLASS: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Match,
    /// This many words change places.
    Transpose(u32),
    Substitute,
    Insert,
    Delete,
}

impl Operation {
    /// How many source and target words it covers.
    fn lengths(self) -> (usize, usize) {
        match self {
            Self::Match | Self::Substitute => (1, 1),
            Self::Transpose(words) => (words as usize, words as usize),
            Self::Insert => (0, 1),
            Self::Delete => (1, 0),
        }
    }
}

pub(super) struct Step {
    pub operation: Operation,
    pub change: Change,
}

/// A cell of the cost table at which a transposition may start.
#[derive(Clone, Copy)]
struct Start {
    /// The hashes of the source words before the cell, less those of the target words. Between
    /// two cells with the same balance, both sides have the same words in some order.
    balance: u64,
    cost: f64,
}

/// The cheapest steps from `source` to `target`.
pub(super) fn align(source: &[Token], target: &[Token]) -> Vec<Step> {
    let table = best_operations(source, target);
    let mut steps = Vec::new();
    let (mut i, mut j) = (source.len(), target.len());
    while i + j > 0 {
        let operation = match (i, j) {
            (0, _) => Operation::Insert,
            (_, 0) => Operation::Delete,
            _ => table[(i - 1) * target.len() + j - 1],
        };
        let (old, new) = operation.lengths();
        steps.push(Step { operation, change: Change { source: i - old..i, target: j - new..j } });
        (i, j) = (i - old, j - new);
    }
    steps.reverse();
    steps
}

/// For each pair of words, row by row, the last operation of the best alignment that ends there.
fn best_operations(source: &[Token], target: &[Token]) -> Vec<Operation> {
    let (source_sums, target_sums) = (hash_sums(source), hash_sums(target));
    let balance = |i: usize, j: usize| source_sums[i].wrapping_sub(target_sums[j]);
    let mut table = Vec::with_capacity(source.len() * target.len());
    // On each diagonal, the earlier cells since the last step that left the cost unchanged.
    let mut diagonals = vec![Vec::new(); source.len() + target.len()];
    let mut above: Vec<f64> = (0..=target.len()).map(|words| words as f64).collect();
    let mut row = above.clone();
    for (i, old) in source.iter().enumerate() {
        row[0] = above[0] + 1.0;
        for (j, new) in target.iter().enumerate() {
            let starts = &mut diagonals[i + target.len() - j];
            let (cost, operation) = if old.word.form == new.word.form {
                (above[j], Operation::Match)
            } else {
                let others = [
                    (above[j] + substitution_cost(old, new), Operation::Substitute),
                    (row[j] + 1.0, Operation::Insert),
                    (above[j + 1] + 1.0, Operation::Delete),
                ];
                let first = transposition(starts, balance(i + 1, j + 1)).unwrap_or(others[0]);
                others
                    .into_iter()
                    .fold(first, |best, next| if next.0 < best.0 { next } else { best })
            };
            if cost == above[j] {
                starts.clear();
            } else {
                starts.push(Start { balance: balance(i, j), cost: above[j] });
            }
            row[j + 1] = cost;
            table.push(operation);
        }
        std::mem::swap(&mut above, &mut row);
    }
    table
}

/// The shortest transposition that ends at a cell with this `balance`. It costs one less than its
/// number of words.
fn transposition(starts: &[Start], balance: u64) -> Option<(f64, Operation)> {
    let (start, words) =
        starts.iter().rev().zip(2..).find(|(start, _)| start.balance == balance)?;
    Some((start.cost + f64::from(words - 1), Operation::Transpose(words)))
}

/// The sum of the lower-cased words' hashes, for each prefix of `tokens`.
fn hash_sums(tokens: &[Token]) -> Vec<u64> {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let sums = tokens.iter().scan(0, |sum: &mut u64, token| {
        *sum = sum.wrapping_add(hasher.hash_one(&token.lower));
        Some(*sum)
    });
    std::iter::once(0).chain(sums).collect()
}

fn substitution_cost(old: &Token, new: &Token) -> f64 {
    if old.lower == new.lower {
        return 0.0;
    }
    let lemma = if old.word.lemma == new.word.lemma { 0.0 } else { OTHER_LEMMA };
    let class = if old.word.upos == new.word.upos {
        0.0
    } else if old.is_open() && new.is_open() {
        OTHER_OPEN_CLASS
    } else {
        OTHER_CLASS
    };
    lemma + class + old.spelling_distance(new)
}
