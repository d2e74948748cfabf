//! From a model's rewrites to edits of the source.
//!
//! `proposal` tokenises a rewrite, `align` finds its changes, `guard` refuses those that a
//! corrector must not make, a threshold drops the doubtful ones, and `place` writes the rest.

mod align;
mod guard;
mod place;
mod proposal;
#[cfg(test)]
mod tests;

use std::ops::Range;

use align::Change;
use guard::{Guard, Kind};
use place::{Page, Phrase, Splice};
use proposal::Word;

use crate::correction::{Candidate, Checked, Correction};
use crate::edit::{Edit, Reason, Unchecked};
use crate::rewrite::Rewrite;
use crate::segment::{Layout, Mode, Passage, Sentence};
use crate::{token, tokenized};

/// The least confidence that each kind of edit needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thresholds {
    /// Function words, word forms, order, case and punctuation.
    pub grammar: f32,
    /// A word that is in no list becomes a listed word like it.
    pub spelling: f32,
    /// A word with meaning of its own is added, removed or exchanged.
    pub wording: f32,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { grammar: 0.5, spelling: 0.3, wording: 0.7 }
    }
}

impl Thresholds {
    /// The same threshold for every kind.
    pub fn uniform(threshold: f32) -> Self {
        Self { grammar: threshold, spelling: threshold, wording: threshold }
    }

    fn of(self, kind: Kind) -> f32 {
        match kind {
            Kind::Grammar => self.grammar,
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
    let Passage { text, sentences, mut unchecked } = passage;
    let mut checked = Vec::with_capacity(sentences.len());
    for (sentence, rewrites) in sentences.iter().zip(rewrites) {
        let reviewer = Reviewer { text: &text, sentence, mode, thresholds };
        match reviewer.candidates(&rewrites) {
            Ok(candidates) => checked.push(Checked { span: sentence.span.clone(), candidates }),
            Err(reason) => unchecked.push(Unchecked {
                start: sentence.span.start,
                end: sentence.span.end,
                reason,
            }),
        }
    }
    unchecked.sort_by_key(|part| part.start);
    Correction { source: text, sentences: checked, unchecked }
}

struct Reviewer<'a> {
    text: &'a str,
    sentence: &'a Sentence,
    mode: Mode,
    thresholds: Thresholds,
}

impl Reviewer<'_> {
    /// Fails if the best rewrite is unusable. Others that are unusable are left out.
    fn candidates(&self, rewrites: &[Rewrite]) -> Result<Vec<Candidate>, Reason> {
        let candidate =
            |rewrite| self.edits(rewrite).map(|edits| Candidate { edits, score: rewrite.score });
        let (best, others) = rewrites.split_first().ok_or(Reason::Unfinished)?;
        let mut candidates = vec![candidate(best)?];
        candidates.extend(others.iter().flat_map(candidate));
        Ok(candidates)
    }

    fn edits(&self, rewrite: &Rewrite) -> Result<Vec<Edit>, Reason> {
        if !rewrite.finished {
            return Err(Reason::Unfinished);
        }
        if rewrite.text == self.sentence.input {
            return Ok(Vec::new());
        }
        let words = proposal::words(&rewrite.text, self.sentence, self.mode);
        let source: Vec<&str> =
            (0..self.sentence.tokens.len()).map(|index| self.sentence.word(index)).collect();
        let target: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        let guard =
            Guard { sentence: self.sentence, source: &source, target: &target, words: &words };
        if !self.mode.plain && guard.is_unreliable() {
            return Err(Reason::Unreliable);
        }
        let changes = align::changes(&source, &target);
        if self.mode.is_verbatim() {
            return Ok(self.verbatim_edits(rewrite, &words, &changes));
        }

        let mut edits: Vec<Edit> = Vec::new();
        for change in self.with_spacing(changes, &words) {
            let confidence = confidence(rewrite, written(&change, &source, &words));
            if !self.mode.plain
                && !guard.judge(&change).is_some_and(|kind| confidence >= self.thresholds.of(kind))
            {
                continue;
            }
            let page = Page { text: self.text, sentence: self.sentence };
            let splices = page
                .place(change.source.clone(), &self.phrase(&change, &words))
                .unwrap_or_default();
            let done = edits.last().map_or(0, |edit| edit.end);
            if splices.first().is_some_and(|(range, _)| range.start >= done) {
                edits
                    .extend(splices.into_iter().filter_map(|splice| self.edit(splice, confidence)));
            }
        }
        Ok(edits)
    }

    /// Adds, as a mark replacing itself, each mended space: `wait ,then` becomes `wait, then`.
    fn with_spacing(&self, mut changes: Vec<Change>, words: &[Word]) -> Vec<Change> {
        let sentence = self.sentence;
        let mut spacing = Vec::new();
        for (index, run) in
            unchanged_runs(&changes, sentence.tokens.len(), words.len()).into_iter().enumerate()
        {
            // A change sees to the space after it, unless a word ends both its sides.
            let follows_words =
                index.checked_sub(1).map(|before| &changes[before]).is_some_and(|change| {
                    change
                        .source
                        .clone()
                        .last()
                        .is_some_and(|old| token::is_word(sentence.word(old)))
                        && change
                            .target
                            .clone()
                            .last()
                            .is_some_and(|new| token::is_word(&words[new].text))
                });
            for (old, new) in run.source.clone().zip(run.target).skip(usize::from(!follows_words)) {
                let closes_up = sentence.space_before(old) && !words[new].spaced;
                let opens_up = old + 1 < run.source.end
                    && !sentence.space_before(old + 1)
                    && words[new + 1].spaced
                    && sentence.word(old + 1).starts_with(char::is_alphabetic)
                    && sentence.word(old - 1).len() > 1;
                if matches!(sentence.word(old), "," | "." | ";" | ":" | "?" | "!")
                    && (closes_up || opens_up)
                {
                    spacing.push(Change { source: old..old + 1, target: new..new + 1 });
                }
            }
        }
        changes.append(&mut spacing);
        changes.sort_by_key(|change| (change.source.start, change.target.start));
        changes
    }

    /// The new text of `change`, in the writer's case, apostrophes and tokenisation.
    fn phrase(&self, change: &Change, words: &[Word]) -> Phrase {
        let replaced = self.sentence.tokens[change.source.clone()].iter();
        let replaced: String = replaced.map(|token| &self.text[token.source.clone()]).collect();
        let curly = replaced.contains('’') || (self.sentence.curly && !replaced.contains('\''));
        let mut unused = change.source.clone().collect::<Vec<_>>();
        let mut chunks: Vec<String> = Vec::new();
        for word in &words[change.target.clone()] {
            // A token that only moves keeps its bytes, such as the curl of a quotation mark.
            let text = match unused.iter().position(|&index| self.sentence.word(index) == word.text)
            {
                Some(at) => {
                    self.text[self.sentence.tokens[unused.remove(at)].source.clone()].to_owned()
                }
                None => self.styled(&word.text, curly),
            };
            match chunks.last_mut() {
                Some(chunk) if !word.space_before => *chunk += &text,
                _ => chunks.push(text),
            }
        }
        let space_at =
            |index: usize| index > 0 && words.get(index).is_some_and(|word| word.space_before);
        Phrase {
            chunks,
            space_before: space_at(change.target.start),
            space_after: space_at(change.target.end),
        }
    }

    fn styled(&self, word: &str, curly: bool) -> String {
        let mut text = if self.mode.layout == Layout::Tokenized {
            tokenized::tokenize(word)
        } else {
            word.to_owned()
        };
        if self.sentence.shouted {
            text.make_ascii_uppercase();
        }
        if curly { text.replace('\'', "’") } else { text }
    }

    /// Edits that give exactly the model's text. Each token goes with the space before it.
    fn verbatim_edits(&self, rewrite: &Rewrite, words: &[Word], changes: &[Change]) -> Vec<Edit> {
        let Sentence { tokens, span, .. } = self.sentence;
        let old_end =
            |count: usize| count.checked_sub(1).map_or(span.start, |last| tokens[last].source.end);
        let new_end = |count: usize| count.checked_sub(1).map_or(0, |last| words[last].range.end);
        let mut cuts = vec![(span.start, 0), (span.end, rewrite.text.len())];
        for run in unchanged_runs(changes, tokens.len(), words.len()) {
            let counts = (run.source.start..=run.source.end).zip(run.target.start..);
            cuts.extend(counts.map(|(old, new)| (old_end(old), new_end(new))));
        }
        cuts.sort_unstable();
        let edit = |pair: &[(usize, usize)]| {
            let (mut old, mut new) = (pair[0].0..pair[1].0, pair[0].1..pair[1].1);
            if self.text[old.clone()].starts_with(' ') && rewrite.text[new.clone()].starts_with(' ')
            {
                (old.start, new.start) = (old.start + 1, new.start + 1);
            }
            let text = &rewrite.text[new.clone()];
            // The model's own line breaks would upset the line count.
            (self.text[old.clone()] != *text).then(|| {
                self.edit((old, text.replace(['\r', '\n'], " ")), confidence(rewrite, new))
            })?
        };
        cuts.windows(2).filter_map(edit).collect()
    }

    fn edit(&self, (range, replacement): Splice, confidence: f32) -> Option<Edit> {
        let original = self.text[range.clone()].to_owned();
        (original != replacement).then_some(Edit {
            start: range.start,
            end: range.end,
            original,
            replacement,
            confidence,
        })
    }
}

/// The runs of equal tokens before, between and after `changes`. Some are empty.
fn unchanged_runs(changes: &[Change], source_len: usize, target_len: usize) -> Vec<Change> {
    let starts = [(0, 0)]
        .into_iter()
        .chain(changes.iter().map(|change| (change.source.end, change.target.end)));
    let ends = changes
        .iter()
        .map(|change| (change.source.start, change.target.start))
        .chain([(source_len, target_len)]);
    starts
        .zip(ends)
        .map(|(start, end)| Change { source: start.0..end.0, target: start.1..end.1 })
        .collect()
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
