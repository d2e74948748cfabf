//! MaxMatch (Dahlmeier and Ng, 2012), the scorer of CoNLL-14.
//!
//! A hypothesis can be cut into edits in many ways. MaxMatch lays all cheapest alignments with the
//! source over each other ([`lattice`]), rewards the edits that an annotator made ([`gold`]), and
//! scores the best path ([`search`]).

mod gold;
mod lattice;
mod search;
#[cfg(test)]
mod tests;

use self::gold::GoldEdit;
use self::lattice::Lattice;
use super::{Counts, Error, check_counts};
use crate::m2::{Edit, Sentence};

/// Source tokens times hypothesis tokens. This keeps a sentence's tables under about 100 MB.
const MAX_LATTICE_POINTS: usize = 4_000_000;

/// Corpus counts for one space-tokenised hypothesis per gold sentence.
pub fn score(hypotheses: &[String], gold: &[Sentence]) -> Result<Counts, Error> {
    Ok(by_sentence(hypotheses, gold)?.into_iter().sum())
}

/// Each sentence's share of [`score`].
pub fn by_sentence(hypotheses: &[String], gold: &[Sentence]) -> Result<Vec<Counts>, Error> {
    check_counts(hypotheses, gold.len())?;
    let mut total = Counts::default();
    let share = |((hypothesis, sentence), line): ((&String, &Sentence), usize)| {
        let is_better = |next, best| merit(total + next) > merit(total + best);
        let best = (by_annotator(hypothesis, sentence, line)?.into_iter())
            .reduce(|best, next| if is_better(next, best) { next } else { best })
            .unwrap_or_default();
        total = total + best;
        Ok(best)
    };
    hypotheses.iter().zip(gold).zip(1..).map(share).collect()
}

/// One hypothesis's counts against each annotator. An error says that it is on `line`.
pub fn by_annotator(
    hypothesis: &str,
    sentence: &Sentence,
    line: usize,
) -> Result<Vec<Counts>, Error> {
    let source: Vec<&str> = sentence.tokens.iter().map(String::as_str).collect();
    let hypothesis: Vec<&str> = hypothesis.split_whitespace().collect();
    if (source.len() + 1).saturating_mul(hypothesis.len() + 1) > MAX_LATTICE_POINTS {
        let (hypothesis, original) = (hypothesis.len(), source.len());
        return Err(Error::TooLong { line, hypothesis, original });
    }
    let lattice = Lattice::new(&source, &hypothesis);
    Ok(match sentence.annotators.is_empty() {
        true => vec![count(&lattice, &[])],
        false => sentence.annotators.values().map(|edits| count(&lattice, edits)).collect(),
    })
}

/// Each sentence is scored against the annotator who makes the running totals best.
fn merit(total: Counts) -> (f64, usize, f64) {
    (total.f(), total.correct, -total.f_denominator())
}

/// One sentence's counts against one annotator.
fn count(lattice: &Lattice, edits: &[Edit]) -> Counts {
    let gold: Vec<GoldEdit> = edits.iter().map(GoldEdit::new).collect();
    let proposed = search::best_edits(lattice, &gold::rewarded_edges(lattice, &gold));
    let mut correct = 0;
    let mut unmatched = &gold[..];
    for &edge in &proposed {
        if let Some(found) = unmatched.iter().position(|edit| edit.matches(lattice, edge)) {
            correct += 1;
            unmatched = &unmatched[found + 1..];
        }
    }
    Counts { correct, proposed: proposed.len(), gold: gold.len() }
}
