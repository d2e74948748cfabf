//! From a Chinese model's rewrites to edits of the source.
//!
//! Such a model cannot copy all that it is given: its tokenizer drops spaces, may fold case and
//! accents, and has one token for every rare character. So its text is compared with the source
//! *as it read it*, and in every mode only Chinese characters and marks are ever changed.

mod align;
#[cfg(test)]
mod tests;

use std::ops::Range;

use super::align::Change;
use super::place::{Page, Splice};
use super::{Thresholds, check, confidence};
use crate::chinese::{is_final_mark, is_han, is_mark};
use crate::correction::Correction;
use crate::edit::{Edit, Reason};
use crate::rewrite::Rewrite;
use crate::segment::{Mode, Passage};

/// Alignment takes the product of the two lengths.
const MOST_CHARACTERS: usize = 4096;
/// A sentence this short may rightly lose most of its characters.
const SHORT: usize = 6;

/// As [`super::review`], for Chinese. `reading` gives what the model writes to copy some text.
pub fn review_chinese(
    passage: Passage,
    rewrites: impl Iterator<Item = Vec<Rewrite>>,
    mode: Mode,
    thresholds: Thresholds,
    reading: &dyn Fn(&str) -> String,
) -> Correction {
    check(passage, rewrites, |page, rewrite| {
        let comparison = Comparison::new(page, rewrite, reading);
        comparison.edits((!mode.plain).then_some(thresholds))
    })
}

/// Where a character that the model read came from.
struct Origin {
    source: Range<usize>,
    /// No edit may touch it.
    is_fixed: bool,
}

/// What the model read beside what it wrote, both without white space.
struct Comparison<'a> {
    page: Page<'a>,
    rewrite: &'a Rewrite,
    read: Vec<char>,
    origins: Vec<Origin>,
    written: Vec<char>,
    /// The end of each written character in the rewrite's text, after a 0.
    written_ends: Vec<usize>,
}

impl<'a> Comparison<'a> {
    fn new(page: Page<'a>, rewrite: &'a Rewrite, reading: &dyn Fn(&str) -> String) -> Self {
        let (mut read, mut origins) = (Vec::new(), Vec::new());
        // A Latin word is read whole, since a vocabulary may have it and lack its letters.
        for run in page.sentence.tokens.chunk_by(|a, b| a.protected && b.protected) {
            let (first, last) = (&run[0], &run[run.len() - 1]);
            let shown = &page.sentence.input[first.input.start..last.input.end];
            let copy = reading(shown);
            let is_fixed = first.protected || copy != shown;
            for c in copy.chars().filter(|c| !c.is_whitespace()) {
                read.push(c);
                origins.push(Origin { source: first.source.start..last.source.end, is_fixed });
            }
        }
        let visible = || rewrite.text.char_indices().filter(|(_, c)| !c.is_whitespace());
        let written = visible().map(|(_, c)| c).collect();
        let written_ends = [0].into_iter().chain(visible().map(|(at, c)| at + c.len_utf8()));
        Self { page, rewrite, read, origins, written, written_ends: written_ends.collect() }
    }

    /// Without `thresholds`, every change that can be made safely is made.
    fn edits(&self, thresholds: Option<Thresholds>) -> Result<Vec<Edit>, Reason> {
        if self.read.len().max(self.written.len()) > MOST_CHARACTERS {
            return Err(Reason::TooLong);
        }
        let changes = align::changes(&self.read, &self.written);
        let lost: usize = changes.iter().map(|change| change.source.len()).sum();
        if thresholds.is_some() && self.read.len() > SHORT && 2 * lost > self.read.len() {
            return Err(Reason::Unreliable);
        }
        let edits_of = |change: &Change| {
            let (first, last) = (change.target.start, change.target.end);
            let written = self.written_ends[first]..self.written_ends[last];
            let confidence = confidence(self.rewrite, written);
            let is_wanted =
                thresholds.is_none_or(|least| self.is_wanted(change, confidence, least));
            let splices =
                (is_wanted && self.is_allowed(change)).then(|| self.splices(change))??;
            let edits = splices.into_iter().filter_map(|splice| self.page.edit(splice, confidence));
            Some(edits.map(typed).collect::<Vec<_>>())
        };
        let groups = align::group_moves(changes, &self.read, &self.written);
        let whole = |group: &Vec<Change>| group.iter().map(edits_of).collect::<Option<Vec<_>>>();
        Ok(groups.iter().filter_map(whole).flatten().flatten().collect())
    }

    fn sides(&self, change: &Change) -> (&[char], &[char]) {
        (&self.read[change.source.clone()], &self.written[change.target.clone()])
    }

    fn is_wanted(&self, change: &Change, confidence: f32, thresholds: Thresholds) -> bool {
        let (old, new) = self.sides(change);
        let closes_fragment = !self.page.sentence.ends.closes
            && change.source.end == self.read.len()
            && new.last().copied().is_some_and(is_final_mark);
        let has_han = old.iter().chain(new).copied().any(is_han);
        let least = if has_han { thresholds.grammar } else { thresholds.punctuation };
        confidence >= least && !closes_fragment
    }

    fn is_fixed(&self, index: Option<usize>) -> bool {
        index.and_then(|index| self.origins.get(index)).is_some_and(|origin| origin.is_fixed)
    }

    fn is_allowed(&self, change: &Change) -> bool {
        let (old, new) = self.sides(change);
        let Range { start, end } = change.source;
        // Between fixed characters, a change could split a name, join two numbers or spoil `3.5`.
        let is_enclosed = self.is_fixed(start.checked_sub(1)) && self.is_fixed(Some(end));
        let only_replaces = !old.is_empty() && !new.is_empty() && !old.iter().any(char::is_ascii);
        !self.origins[start..end].iter().any(|origin| origin.is_fixed)
            && new.iter().all(|&c| is_han(c) || is_mark(c))
            && (only_replaces || !is_enclosed)
    }

    /// The source between the character at `index`, which may be one past the last, and the one
    /// before.
    fn gap(&self, index: usize) -> Range<usize> {
        let span = &self.page.sentence.span;
        let start = index.checked_sub(1).map_or(span.start, |last| self.origins[last].source.end);
        start..self.origins.get(index).map_or(span.end, |next| next.source.start).max(start)
    }

    /// `None` if markup or anything else that the model did not see is in the way.
    fn splices(&self, change: &Change) -> Option<Vec<Splice>> {
        let Range { start, end } = change.source;
        let mut new = String::from_iter(self.sides(change).1);
        let only_replaces = start < end && !new.is_empty();
        let mut gaps = if only_replaces { start + 1..end } else { start..end + 1 };
        if !gaps.all(|index| self.page.text[self.gap(index)].trim().is_empty()) {
            return None;
        }
        if start == end {
            // A space that sets off a Latin word stays beside that word.
            let joins_next = self.is_fixed(start.checked_sub(1)) && new.starts_with(is_han);
            let at =
                if joins_next || start == 0 { self.gap(start).end } else { self.gap(start).start };
            return Some(vec![(at..at, new)]);
        }
        // White space inside the change stays, so the new text goes before the first.
        let runs = self.origins[start..end].chunk_by(|a, b| a.source.end == b.source.start);
        let splice = |run: &[Origin]| {
            let mut range = run[0].source.start..run[run.len() - 1].source.end;
            let (before, after) = (&self.page.text[..range.start], &self.page.text[range.end..]);
            let is_inside = range.end < self.page.sentence.span.end;
            if new.is_empty() && is_inside && before.ends_with(' ') && after.starts_with(' ') {
                range.end += 1;
            }
            (range, std::mem::take(&mut new))
        };
        Some(runs.map(splice).collect())
    }
}

/// Adds ChERRANT's type: missing, redundant or substituted.
fn typed(edit: Edit) -> Edit {
    let kind = match (edit.original.is_empty(), edit.replacement.is_empty()) {
        (true, _) => "M",
        (_, true) => "R",
        _ => "S",
    };
    Edit { kind: Some(kind.to_owned()), ..edit }
}
