//! Dividing a block's prose into inputs that the model can take.

use std::ops::Range;

use super::sentence::{Ends, Sentence};
use super::view::View;
use super::{Layout, Mode, Passage, boundary};
use crate::edit::{Reason, Unchecked};
use crate::english::{language, lexicon};
use crate::token;

/// The model has seen few longer sentences, so these are split even if they would fit.
const COMFORTABLE_WORDS: usize = 70;
/// A capitalised line of at most this many words and no full stop may be a title or a greeting.
const LONGEST_TITLE: usize = 8;

/// Adds the sentences of one view to a passage.
pub(super) struct Divider<'a> {
    pub view: &'a View,
    pub mode: Mode,
    pub fits: &'a dyn Fn(&str) -> bool,
    pub passage: &'a mut Passage,
}

impl Divider<'_> {
    /// `ends` tells which ends of the view are not cuts through a sentence.
    pub fn divide(&mut self, mut ends: Ends) {
        let text = &self.view.text;
        if self.mode.layout != Layout::Tokenized {
            ends.opens &= !self.view.is_item;
            ends.closes &= !self.view.is_item;
        }
        if self.mode.layout == Layout::Prose || (!self.mode.plain && self.is_too_long(text)) {
            let starts = boundary::sentence_starts(text, |at| self.view.origins[at].protected);
            let mut start = 0;
            for end in starts.into_iter().chain([text.len()]) {
                let ends = Ends {
                    opens: ends.opens || start > 0,
                    closes: ends.closes || end < text.len(),
                };
                self.sentence(start..start + text[start..end].trim_end().len(), ends);
                start = end;
            }
        } else {
            self.sentence(0..text.len(), ends);
        }
    }

    fn sentence(&mut self, range: Range<usize>, mut ends: Ends) {
        let text = &self.view.text[range.clone()];
        if self.mode.plain {
            if !text.trim().is_empty() {
                self.clause(range, ends);
            }
            return;
        }
        let mut letters = text.char_indices().filter(|(_, c)| c.is_alphabetic());
        if letters.all(|(at, _)| self.view.origins[range.start + at].protected) {
            return;
        }
        if language::is_foreign(text) {
            return self.skip(range, Reason::NotEnglish);
        }
        if self.mode.layout != Layout::Tokenized
            && !boundary::has_final_mark(text)
            && is_fragment(text)
        {
            ends = Ends { opens: false, closes: false };
        }
        self.clause(range, ends);
    }

    fn clause(&mut self, range: Range<usize>, ends: Ends) {
        let text = &self.view.text[range.clone()];
        if self.is_too_long(text) {
            if let Some(at) = boundary::clause_start(text).filter(|_| !self.mode.is_verbatim()) {
                self.clause(
                    range.start..range.start + text[..at].trim_end().len(),
                    Ends { closes: false, ..ends },
                );
                return self.clause(range.start + at..range.end, Ends { opens: false, ..ends });
            }
            if !(self.fits)(text) {
                return self.skip(range, Reason::TooLong);
            }
        }
        let mut sentence = Sentence::new(self.view, range.clone(), ends);
        if !self.mode.plain {
            sentence.lower_capitals();
        }
        // A change of case changes the number of subword tokens.
        if sentence.shouted && !(self.fits)(&sentence.input) {
            return self.skip(range, Reason::TooLong);
        }
        self.passage.sentences.push(sentence);
    }

    fn is_too_long(&self, text: &str) -> bool {
        (!self.mode.plain && text.split(' ').count() > COMFORTABLE_WORDS) || !(self.fits)(text)
    }

    fn skip(&mut self, range: Range<usize>, reason: Reason) {
        let Range { start, end } = self.view.source_of(&range);
        self.passage.unchecked.push(Unchecked { start, end, reason });
    }
}

/// Whether text with no full stop is a title, label or log line rather than a careless sentence.
fn is_fragment(text: &str) -> bool {
    let words = token::words(text);
    let has_clause = words.iter().any(|word| {
        let head = word.split('\'').next().unwrap_or(word);
        lexicon::SUBJECTS.contains(head) || lexicon::AUXILIARIES.contains(word)
    });
    let is_title = token::is_capitalised(text) && words.len() <= LONGEST_TITLE;
    !has_clause || is_title || words.len() < 3 || text.ends_with([',', ':', ';'])
}
