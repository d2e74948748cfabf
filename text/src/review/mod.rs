//! From a model's rewrites to edits of the source.
//!
//! `proposal` tokenises a rewrite, `align` and `spacing` find its changes, `guard` refuses those
//! that a corrector must not make, `respell` saves the misspellings among those, and a threshold
//! drops the doubtful ones. `phrase` words the rest in the writer's style, and `place` writes them
//! into the source. `chinese` does all that for Chinese. `spell_check` serves the re-ranker.

mod align;
mod chinese;
mod guard;
mod phrase;
mod place;
mod proposal;
mod respell;
mod spacing;
mod spell_check;
#[cfg(test)]
mod tests;
mod verbatim;

use std::ops::Range;

use align::Change;
pub use chinese::review_chinese;
use guard::{Guard, Kind};
use phrase::Phrase;
use place::Page;
use proposal::Word;
pub(crate) use spell_check::SpellCheck;

use crate::correction::{Candidate, Checked, Correction};
use crate::edit::{Edit, Reason, Unchecked};
use crate::rewrite::Rewrite;
use crate::segment::{Mode, Passage};
use crate::token;

/// The least confidence that each kind of edit needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thresholds {
    /// Word forms, articles, order and case.
    pub grammar: f32,
    pub punctuation: f32,
    /// A function word other than an article is added, removed or exchanged.
    pub function_word: f32,
    /// A word that is in no list becomes a listed word like it.
    pub spelling: f32,
    /// A word with meaning of its own is added, removed or exchanged.
    pub wording: f32,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { grammar: 0.3, punctuation: 0.85, function_word: 0.7, spelling: 0.0, wording: 0.85 }
    }
}

impl Thresholds {
    /// The same threshold for every kind.
    pub fn uniform(least: f32) -> Self {
        Self {
            grammar: least,
            punctuation: least,
            function_word: least,
            spelling: least,
            wording: least,
        }
    }

    fn of(self, kind: Kind) -> f32 {
        match kind {
            Kind::Grammar => self.grammar,
            Kind::Punctuation => self.punctuation,
            Kind::FunctionWord => self.function_word,
            Kind::Spelling => self.spelling,
            Kind::Wording => self.wording,
        }
    }
}

/// The probability of the pieces that overlap the bytes `written` of the model's text.
/// If that is empty, as for a deletion, the probability of the piece that follows.
fn confidence(rewrite: &Rewrite, written: Range<usize>) -> f32 {
    let pieces = &rewrite.pieces;
    let containing = |at: usize| {
        pieces.partition_point(|piece| piece.end <= at).min(pieces.len().saturating_sub(1))
    };
    let (first, last) =
        (containing(written.start), containing(written.end.saturating_sub(1).max(written.start)));
    pieces.iter().take(last + 1).skip(first).map(|piece| piece.log_prob).sum::<f32>().exp()
}

/// Corrects `passage`, taking one n-best list from `rewrites` for each of its sentences.
pub fn review(
    passage: Passage,
    rewrites: impl Iterator<Item = Vec<Rewrite>>,
    mode: Mode,
    thresholds: Thresholds,
) -> Correction {
    check(passage, rewrites, |page, rewrite| Reviewer { page, mode, thresholds }.edits(rewrite))
}

/// `edits` judges a finished rewrite of a sentence.
fn check(
    passage: Passage,
    rewrites: impl Iterator<Item = Vec<Rewrite>>,
    edits: impl Fn(Page, &Rewrite) -> Result<Vec<Edit>, Reason>,
) -> Correction {
    let Passage { text, sentences, mut unchecked, language } = passage;
    let mut checked = Vec::with_capacity(sentences.len());
    for (sentence, rewrites) in sentences.iter().zip(rewrites) {
        match candidates(&rewrites, |rewrite| edits(Page { text: &text, sentence }, rewrite)) {
            Ok(candidates) => checked.push(Checked { span: sentence.span.clone(), candidates }),
            Err(reason) => unchecked.push(Unchecked {
                start: sentence.span.start,
                end: sentence.span.end,
                reason,
            }),
        }
    }
    unchecked.sort_by_key(|part| part.start);
    Correction { source: text, sentences: checked, unchecked, language }
}

/// Fails if the best rewrite is unusable. Others that are unusable are left out.
fn candidates(
    rewrites: &[Rewrite],
    edits: impl Fn(&Rewrite) -> Result<Vec<Edit>, Reason>,
) -> Result<Vec<Candidate>, Reason> {
    let candidate = |rewrite: &Rewrite| match rewrite.finished {
        true => Ok(Candidate::new(edits(rewrite)?, rewrite.score)),
        false => Err(Reason::Unfinished),
    };
    let (best, others) = rewrites.split_first().ok_or(Reason::Unfinished)?;
    let mut candidates = vec![candidate(best)?];
    candidates.extend(others.iter().flat_map(candidate));
    Ok(candidates)
}

struct Reviewer<'a> {
    page: Page<'a>,
    mode: Mode,
    thresholds: Thresholds,
}

impl Reviewer<'_> {
    fn edits(&self, rewrite: &Rewrite) -> Result<Vec<Edit>, Reason> {
        let Self { page, mode, .. } = *self;
        let sentence = page.sentence;
        if rewrite.text == sentence.input {
            return Ok(Vec::new());
        }
        let words = proposal::words(&rewrite.text, sentence, mode);
        let source: Vec<&str> =
            (0..sentence.tokens.len()).map(|index| sentence.word(index)).collect();
        let target: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        let guard = Guard { sentence, source: &source, target: &target, words: &words };
        if !mode.plain && guard.is_unreliable() {
            return Err(Reason::Unreliable);
        }
        let changes = align::changes(&source, &target);
        if mode.is_verbatim() {
            return Ok(verbatim::edits(page, rewrite, &words, &changes));
        }

        let mut edits: Vec<Edit> = Vec::new();
        for change in spacing::add(changes, sentence, &words) {
            let confidence = confidence(rewrite, written(&change, &source, &words));
            let least = match mode.plain {
                true => Some(0.0),
                false => guard.judge(&change).map(|kind| self.thresholds.of(kind)),
            };
            let splices = match least {
                Some(least) if confidence >= least => {
                    let phrase = Phrase::new(page, &change, &words, mode.layout);
                    page.place(change.source, &phrase).unwrap_or_default()
                }
                None if confidence >= self.thresholds.spelling => {
                    respell::splices(page, &guard, &change)
                }
                _ => continue,
            };
            let done = edits.last().map_or(0, |edit| edit.end);
            if splices.first().is_some_and(|(range, _)| range.start >= done) {
                edits
                    .extend(splices.into_iter().filter_map(|splice| page.edit(splice, confidence)));
            }
        }
        Ok(edits)
    }
}

/// The bytes of the model's text that `change` wrote. For a deletion, the place where it was.
fn written(change: &Change, source: &[&str], words: &[Word]) -> Range<usize> {
    match &words[change.target.clone()] {
        [] => {
            let at = change.target.start.checked_sub(1).map_or(0, |before| words[before].range.end);
            at..at
        }
        // A mended space belongs to the piece after the mark.
        [mark] if !token::is_word(&mark.text) && source[change.source.clone()] == [&mark.text] => {
            mark.range.start..mark.range.end + 1
        }
        new => new[0].range.start..new[new.len() - 1].range.end,
    }
}
