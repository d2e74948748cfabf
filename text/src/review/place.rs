//! Writing a change of tokens into the source, round its line breaks and markup.

use std::ops::Range;

use super::phrase::Phrase;
use crate::edit::Edit;
use crate::segment::Sentence;
use crate::token::is_word;

/// Source bytes and what replaces them.
pub(super) type Splice = (Range<usize>, String);

/// What lies between two tokens: markup that closes, white space, then markup that opens.
struct Gap<'a> {
    range: Range<usize>,
    /// From the first white space to the last. If there is none, where it would go.
    white: Range<usize>,
    white_text: &'a str,
}

impl Gap<'_> {
    fn is_spaced(&self) -> bool {
        !self.white.is_empty()
    }

    fn closes_markup(&self) -> bool {
        self.range.start < self.white.start
    }

    fn opens_markup(&self) -> bool {
        self.white.end < self.range.end
    }

    /// Whether the white space may go. Line breaks, tabs and emoji may not.
    fn is_removable(&self) -> bool {
        self.white_text.bytes().all(|byte| byte == b' ')
    }

    /// Whether nothing hides in the white space but the marks of a block quotation.
    fn is_blank(&self) -> bool {
        self.white_text.chars().all(|c| c.is_whitespace() || c == '>')
    }

    /// Nothing but one space, or nothing at all.
    fn is_plain(&self) -> bool {
        self.range == self.white && matches!(self.white_text, "" | " ")
    }
}

/// A sentence in the text of its passage.
#[derive(Clone, Copy)]
pub(super) struct Page<'a> {
    pub text: &'a str,
    pub sentence: &'a Sentence,
}

impl Page<'_> {
    /// The splices that put `phrase` in place of `tokens`, or `None` if a byte that must survive
    /// is in the way.
    pub fn place(&self, tokens: Range<usize>, phrase: &Phrase) -> Option<Vec<Splice>> {
        match (tokens.is_empty(), phrase.chunks.is_empty()) {
            (true, _) => self.insert(tokens.start, phrase).map(|splice| vec![splice]),
            (_, true) => self.delete(tokens, phrase.space_after).map(|splice| vec![splice]),
            _ => self.replace(tokens, phrase),
        }
    }

    /// The edit that makes a splice, unless it would change nothing.
    pub fn edit(&self, (range, replacement): Splice, confidence: f32) -> Option<Edit> {
        let Range { start, end } = range;
        let original = self.text[start..end].to_owned();
        (original != replacement).then_some(Edit {
            start,
            end,
            original,
            replacement,
            confidence,
            kind: None,
        })
    }

    /// The gap before the token at `index`, which may be one past the last.
    fn gap(&self, index: usize) -> Gap<'_> {
        let Sentence { tokens, span, .. } = self.sentence;
        let start = index.checked_sub(1).map_or(span.start, |before| tokens[before].source.end);
        let end = tokens.get(index).map_or(span.end, |token| token.source.start).max(start);
        let text = &self.text[start..end];
        let white = match text.find(char::is_whitespace) {
            Some(first) => {
                start + first..start + text.trim_end_matches(|c: char| !c.is_whitespace()).len()
            }
            None if index == tokens.len() || !is_word(self.sentence.word(index)) => end..end,
            None => start..start,
        };
        Gap { range: start..end, white_text: &self.text[white.clone()], white }
    }

    fn source(&self, tokens: &Range<usize>) -> Range<usize> {
        self.sentence.tokens[tokens.start].source.start
            ..self.sentence.tokens[tokens.end - 1].source.end
    }

    fn insert(&self, index: usize, phrase: &Phrase) -> Option<Splice> {
        let gap = self.gap(index);
        let text = phrase.chunks.join(" ");
        let space = |wanted: bool| if wanted { " " } else { "" };
        let (before, after) = (space(phrase.space_before), space(phrase.space_after));
        // What is hidden there, such as an emoji, may be doing the work of the missing word.
        if !gap.is_blank() {
            return None;
        }
        match (gap.is_spaced(), phrase.space_before, phrase.space_after) {
            (false, ..) => Some((gap.white, format!("{before}{text}{after}"))),
            (true, true, _) => Some((gap.white.end..gap.white.end, text + after)),
            (true, false, true) => Some((gap.white.start..gap.white.start, text)),
            (true, false, false) => gap.is_removable().then_some((gap.white, text)),
        }
    }

    fn delete(&self, tokens: Range<usize>, leave_space: bool) -> Option<Splice> {
        let (left, right) = (self.gap(tokens.start), self.gap(tokens.end));
        let is_whole_element = left.opens_markup() && right.closes_markup();
        if is_whole_element
            || !(tokens.start + 1..tokens.end).all(|index| self.gap(index).is_plain())
        {
            return None;
        }
        let source = self.source(&tokens);
        let with_left = (left.is_removable() && !left.opens_markup()).then_some(left.white.start);
        let with_right =
            (right.is_removable() && !right.closes_markup()).then_some(right.white.end);
        let range = match (leave_space, left.is_spaced(), right.is_spaced()) {
            (true, false, false) => return Some((source, " ".to_owned())),
            (true, true, true) => match (with_left, with_right) {
                (Some(start), None) => start..source.end,
                (Some(start), _) if right.white.len() > 1 => start..source.end,
                (_, end) => source.start..end?,
            },
            (true, ..) | (false, false, false) => source,
            (false, true, false) => with_left?..source.end,
            (false, false, true) => source.start..with_right?,
            (false, true, true) => with_left?..with_right?,
        };
        Some((range, String::new()))
    }

    fn replace(&self, tokens: Range<usize>, phrase: &Phrase) -> Option<Vec<Splice>> {
        let mut splices = self.distribute(&tokens, phrase)?;
        let (left, right) = (self.gap(tokens.start), self.gap(tokens.end));
        // Where a word replaces a word, the space beside it stays as it is.
        let keeps_left = tokens.start == 0
            || (is_word(self.sentence.word(tokens.start)) && is_word(&phrase.chunks[0]));
        let keeps_right = tokens.end == self.sentence.tokens.len()
            || (is_word(self.sentence.word(tokens.end - 1))
                && phrase.chunks.last()?.ends_with(char::is_alphanumeric));

        if !keeps_right && right.is_spaced() != phrase.space_after {
            let (range, text) = splices
                .last_mut()
                .filter(|_| right.range == right.white && right.is_removable())?;
            range.end = right.range.end;
            text.extend(phrase.space_after.then_some(' '));
        }
        if !keeps_left && left.is_spaced() != phrase.space_before {
            let (range, text) = &mut splices[0];
            if left.range == left.white && left.is_removable() {
                range.start = left.range.start;
                text.insert_str(0, if phrase.space_before { " " } else { "" });
            } else {
                // A new mark goes before the line break, and the words after it.
                let (mark, rest) = text.split_once(' ').filter(|_| left.is_spaced())?;
                let mark = (left.white.start..left.white.start, mark.to_owned());
                *text = rest.to_owned();
                splices.insert(0, mark);
            }
        }
        Some(splices)
    }

    /// Shares the phrase among the runs of `tokens` that line breaks and wide spaces separate.
    fn distribute(&self, tokens: &Range<usize>, phrase: &Phrase) -> Option<Vec<Splice>> {
        let breaks: Vec<usize> =
            (tokens.start + 1..tokens.end).filter(|&index| !self.gap(index).is_plain()).collect();
        let is_movable = |&index: &usize| {
            let gap = self.gap(index);
            gap.range == gap.white && gap.is_blank()
        };
        if !breaks.iter().all(is_movable) {
            return None;
        }
        let mut chunks = phrase.chunks.as_slice();
        let mut splices = Vec::new();
        let mut start = tokens.start;
        for (runs_left, end) in
            (0..=breaks.len()).rev().zip(breaks.iter().copied().chain([tokens.end]))
        {
            if chunks.is_empty() {
                // The phrase has fewer words than there are runs, as when two become one.
                let is_followed = runs_left == 0 && self.gap(end).is_spaced();
                splices.push(self.delete(start..end, true).filter(|_| is_followed)?);
                break;
            }
            let had = self.text[self.source(&(start..end))].split(' ').count();
            let share = if runs_left == 0 {
                chunks.len()
            } else {
                had.min(chunks.len().saturating_sub(runs_left)).max(1)
            };
            splices.push((self.source(&(start..end)), chunks[..share].join(" ")));
            (chunks, start) = (&chunks[share..], end);
        }
        Some(splices)
    }
}
