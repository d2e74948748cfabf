//! ERRANT's comparison of two sets of edits (Bryant et al., 2017), the scorer of BEA-19.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use super::{Counts, Error};
use crate::m2::{Edit, Sentence};

/// What two edits must share to be the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Criterion {
    /// The span and its correction.
    Correction,
    /// The span.
    Span,
    /// Each token of a span counts apart. An insertion marks the token on its right.
    Token,
}

/// Counts for the corpus, and for each error type in it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Score {
    pub total: Counts,
    pub by_type: BTreeMap<String, Counts>,
    /// Each sentence's share of `total`.
    pub sentences: Vec<Counts>,
}

/// An edit, or one token of it, as it is compared.
struct Item<'a> {
    key: (usize, usize, &'a str),
    kind: &'a str,
}

const HIT: Counts = Counts { correct: 1, proposed: 1, gold: 1 };
const FALSE_ALARM: Counts = Counts { correct: 0, proposed: 1, gold: 0 };
const MISS: Counts = Counts { correct: 0, proposed: 0, gold: 1 };

/// Scores each sentence by the pair of annotators that makes the running totals best.
pub fn score(
    hypotheses: &[Sentence],
    gold: &[Sentence],
    criterion: Criterion,
) -> Result<Score, Error> {
    check_sources(hypotheses, gold)?;
    let mut total = Counts::default();
    let mut by_type: BTreeMap<&str, Counts> = BTreeMap::new();
    let mut sentences = vec![Counts::default(); gold.len()];
    for ((hypothesis, gold), share) in hypotheses.iter().zip(gold).zip(&mut sentences) {
        let (hypotheses, golds) = (annotators(hypothesis, criterion), annotators(gold, criterion));
        let pairs = hypotheses.iter().flat_map(|one| golds.iter().map(move |other| (one, other)));
        let best = pairs
            .map(|(hypothesis, gold)| {
                let counts = outcomes(hypothesis, gold).fold(total, |sum, (_, one)| sum + one);
                (counts, hypothesis, gold)
            })
            .reduce(|best, next| if is_better(next.0, best.0) { next } else { best });
        if let Some((counts, hypothesis, gold)) = best {
            total = counts;
            for (kind, outcome) in outcomes(hypothesis, gold) {
                let counts = by_type.entry(kind).or_default();
                *counts = *counts + outcome;
                *share = *share + outcome;
            }
        }
    }
    let by_type = by_type.into_iter().map(|(kind, counts)| (kind.to_owned(), counts)).collect();
    Ok(Score { total, by_type, sentences })
}

/// Checks that the two files are about the same sentences.
pub fn check_sources(hypotheses: &[Sentence], gold: &[Sentence]) -> Result<(), Error> {
    if hypotheses.len() != gold.len() {
        return Err(Error::SentenceCount { hypotheses: hypotheses.len(), gold: gold.len() });
    }
    match hypotheses.iter().zip(gold).position(|(one, other)| one.tokens != other.tokens) {
        Some(index) => Err(Error::OtherSource { sentence: index + 1 }),
        None if gold.is_empty() => Err(Error::Empty),
        None => Ok(()),
    }
}

/// Each annotator's items, sorted by key.
fn annotators(sentence: &Sentence, criterion: Criterion) -> Vec<Vec<Item<'_>>> {
    sentence.annotators.values().map(|edits| items(edits, criterion)).collect()
}

fn items(edits: &[Edit], criterion: Criterion) -> Vec<Item<'_>> {
    let mut items = Vec::with_capacity(edits.len());
    for edit @ Edit { span, kind, correction } in edits {
        match criterion {
            // The annotator saw an error, but gave no correction.
            Criterion::Correction if kind == "UNK" => {}
            Criterion::Correction => {
                items.push(Item { key: (span.start, span.end, correction), kind });
            }
            Criterion::Span => items.push(Item { key: (span.start, span.end, ""), kind }),
            Criterion::Token => {
                items.extend(edit.marked().map(|at| Item { key: (at, at + 1, ""), kind }));
            }
        }
    }
    items.sort_by_key(|item| item.key);
    items
}

/// The type and counts of each hit, miss and false alarm. Hits are counted on the gold side, so a
/// hypothesis gains nothing by repeating an edit.
fn outcomes<'a>(
    hypothesis: &[Item<'a>],
    gold: &[Item<'a>],
) -> impl Iterator<Item = (&'a str, Counts)> {
    let has = |items: &[Item], item: &Item| {
        items.binary_search_by(|other| other.key.cmp(&item.key)).is_ok()
    };
    let false_alarms = hypothesis.iter().filter(move |item| !has(gold, item));
    gold.iter()
        .map(move |item| (item.kind, if has(hypothesis, item) { HIT } else { MISS }))
        .chain(false_alarms.map(|item| (item.kind, FALSE_ALARM)))
}

/// A higher F0.5 to four decimals, then more hits, fewer false alarms and fewer misses.
fn is_better(one: Counts, other: Counts) -> bool {
    let merit = |counts: Counts| {
        let Counts { correct, proposed, gold } = counts;
        ((counts.f() * 1e4).round_ties_even(), correct, -(proposed as f64), -(gold as f64))
    };
    merit(one) > merit(other)
}
