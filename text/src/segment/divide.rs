//! Dividing a block's prose into inputs that the model can take.

use std::ops::Range;

use super::sentence::{Ends, Sentence};
use super::view::View;
use super::{Layout, Mode, Passage, boundary};
use crate::edit::{Reason, Unchecked};
use crate::english::language;
use crate::english::lexicon::{AUXILIARIES, Class, SUBJECTS};
use crate::language::Language;
use crate::token;

/// The model has seen few longer sentences, so these are split even if they would fit.
const COMFORTABLE_WORDS: usize = 70;
/// A capitalised line of at most this many words and no full stop may be a title or a greeting.
const LONGEST_TITLE: usize = 8;
const OWNERS: Class = Class("my your his her our their");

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
            let amid_foreign = !starts.is_empty() && language::is_foreign(text);
            let mut start = 0;
            for end in starts.into_iter().chain([text.len()]) {
                let ends = Ends {
                    opens: ends.opens || start > 0,
                    closes: ends.closes || end < text.len(),
                };
                self.sentence(start..start + text[start..end].trim_end().len(), ends, amid_foreign);
                start = end;
            }
        } else {
            self.sentence(0..text.len(), ends, false);
        }
    }

    fn sentence(&mut self, range: Range<usize>, mut ends: Ends, amid_foreign: bool) {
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
        if language::is_foreign(text) || (amid_foreign && !language::looks_english(text)) {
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
        let mut sentence = Sentence::new(self.view, range.clone(), ends, Language::English);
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

    pub fn skip(&mut self, range: Range<usize>, reason: Reason) {
        let Range { start, end } = self.view.source_of(&range);
        self.passage.unchecked.push(Unchecked { start, end, reason });
    }
}

/// Whether text with no full stop is a title, label or log line rather than a careless sentence.
fn is_fragment(text: &str) -> bool {
    let words = token::words(text);
    if words.len() < 3 || text.ends_with([',', ':', ';']) {
        return true;
    }
    let is_in_title_case =
        words[1..].iter().all(|word| word.len() < 4 || token::is_capitalised(word))
            && words[1..].iter().any(|word| word.len() >= 4);
    let is_subject = |word: &str| SUBJECTS.contains(word.split('\'').next().unwrap_or(word));
    // "Can you come", "Where are you going", but not "How it works".
    let asks =
        words.windows(2).take(2).any(|pair| AUXILIARIES.contains(pair[0]) && is_subject(pair[1]));
    // A title would have a capital; "my brother work here" merely lacks one.
    let is_careless = !token::is_capitalised(text) && words.len() > 3 && OWNERS.contains(words[0]);
    if !is_in_title_case && (is_subject(words[0]) || asks || is_careless) {
        return false;
    }
    let has_clause = words.iter().any(|word| is_subject(word) || AUXILIARIES.contains(word));
    !has_clause || (token::is_capitalised(text) && words.len() <= LONGEST_TITLE)
}
