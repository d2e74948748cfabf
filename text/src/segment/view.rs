//! Text as the model will see it, with the source of every byte.

use std::ops::Range;

use crate::{token, tokenized};

/// Where one byte of a [`View`] came from.
#[derive(Clone)]
pub(super) struct Origin {
    pub source: Range<usize>,
    /// The end of the hidden markup, if any, that directly follows `source`.
    pub reach: usize,
    pub protected: bool,
}

#[derive(Default)]
pub(super) struct View {
    pub text: String,
    pub origins: Vec<Origin>,
    /// Whether this is a heading, list item or table cell, which need not be a full sentence.
    pub is_item: bool,
    space_pending: bool,
    hidden_since_shown: bool,
}

impl View {
    /// `source[span]` exactly as it is.
    pub fn verbatim(source: &str, span: Range<usize>) -> Self {
        let mut view = Self::default();
        view.copy(source, span);
        view
    }

    /// `source[span]` with each run of white space as one space.
    pub fn unwrapped(source: &str, span: Range<usize>) -> Self {
        let mut view = Self::default();
        for chunk in token::chunks(&source[span.clone()]) {
            view.space();
            view.copy(source, span.start + chunk.start..span.start + chunk.end);
        }
        view
    }

    /// The tokens of `source[span]` as ordinary text. Those that `stand_in` names are replaced.
    pub fn detokenized(
        source: &str,
        span: Range<usize>,
        stand_in: impl Fn(&str) -> Option<&'static str>,
    ) -> Self {
        let mut view = Self::default();
        for token in tokenized::join(&source[span.clone()]) {
            let range = span.start + token.source.start..span.start + token.source.end;
            if token.space_before {
                view.space();
            }
            match stand_in(token.text) {
                Some(word) => view.protect(word, range),
                None if token.text == &source[range.clone()] => view.copy(source, range),
                None => view.show(token.text, range),
            }
        }
        view
    }

    fn copy(&mut self, source: &str, span: Range<usize>) {
        for (at, c) in source[span.clone()].char_indices() {
            let range = span.start + at..span.start + at + c.len_utf8();
            self.show(&source[range.clone()], range);
        }
    }

    /// Asks for one space before whatever is shown next.
    pub fn space(&mut self) {
        self.space_pending = !self.text.is_empty();
        self.hidden_since_shown = false;
    }

    /// Shows `text` for `source`, and lets edits change it.
    pub fn show(&mut self, text: &str, source: Range<usize>) {
        // A word with markup inside cannot be replaced without losing the markup.
        let in_word = |c: char| c.is_alphanumeric() || c == '\'';
        let splits_word = self.hidden_since_shown
            && !self.space_pending
            && self.text.ends_with(in_word)
            && text.starts_with(in_word);
        self.push(text, source, splits_word);
    }

    /// Shows `text` for `source`, which no edit may touch.
    pub fn protect(&mut self, text: &str, source: Range<usize>) {
        self.push(text, source, true);
    }

    /// Leaves `source` out.
    pub fn hide(&mut self, source: Range<usize>) {
        self.hidden_since_shown = true;
        if let Some(last) = self.origins.last_mut().filter(|last| last.reach == source.start) {
            last.reach = source.end;
        }
    }

    fn push(&mut self, text: &str, source: Range<usize>, protected: bool) {
        let follows_hidden = std::mem::take(&mut self.hidden_since_shown);
        // "Hello 🙂." should read "Hello." rather than "Hello ."
        let closes_up = follows_hidden && text.starts_with(['.', ',', '?', '!']);
        if std::mem::take(&mut self.space_pending) && !closes_up {
            self.push(" ", source.start..source.start, false);
        }
        self.text += text;
        self.origins.resize(self.text.len(), Origin { reach: source.end, source, protected });
    }

    /// The source bytes behind `text[range]`, which is not empty.
    pub fn source_of(&self, range: &Range<usize>) -> Range<usize> {
        self.origins[range.start].source.start..self.origins[range.end - 1].source.end
    }
}
