//! Telling names from other capitalised words, and the little that may change in one.

use super::Guard;
use super::words::{is_familiar_name, is_respacing};
use crate::english::lexicon::{self, COMMON, COMMON_NAMES, Class, NAMES};
use crate::english::{countries, likeness};
use crate::token::{is_abbreviation, is_capitalised};

const TITLES: Class = Class("dr mr mrs ms prof");
/// Listed as names, but far more often given a capital by mistake.
const SEASONS: Class = Class("spring summer autumn winter");

impl Guard<'_> {
    /// Whether the word at `index` has a capital that its place does not explain.
    pub(super) fn is_name(&self, index: usize) -> bool {
        let word = self.source[index];
        let is_explained =
            self.starts_sentence(index) && COMMON.contains(word) && !self.is_in_longer_name(index);
        is_capitalised(word) && !lexicon::is_function_word(word) && !is_explained
    }

    /// Whether the name at `index`, which is one of `old`, may give way to `new`.
    pub(super) fn may_change_name(&self, index: usize, old: &[&str], new: &[&str]) -> bool {
        let word = self.source[index];
        // In "Infact it rains" and "Tommorow we go", the capital is no sign of a name.
        let may_be_word = self.starts_sentence(index) && !NAMES.contains(word);
        (may_be_word && is_respacing(old, new))
            || new.iter().any(|other| {
                is_form_of_name(word, other, may_be_word) || is_slip(word, other, may_be_word)
            })
    }

    /// Whether the word at `index` may gain or lose its capital.
    pub(super) fn may_recase(&self, index: usize) -> bool {
        let word = self.source[index];
        if !is_capitalised(word) {
            return lexicon::is_vocabulary(word) || NAMES.contains(word) || TITLES.contains(word);
        }
        if word == "I" {
            return false;
        }
        let is_common = lexicon::is_function_word(word) || COMMON.contains(word);
        if self.starts_sentence(index) {
            return is_common;
        }
        let is_noun = SEASONS.contains(word) || matches!(self.source[index - 1], "a" | "an");
        let may_be_name = NAMES.contains(word) && !lexicon::is_function_word(word) && !is_noun;
        let may_be_heading = !self.sentence.ends.closes;
        is_common && !may_be_name && !may_be_heading && !self.is_in_longer_name(index)
    }

    fn starts_sentence(&self, index: usize) -> bool {
        let is_opener = |token: &&str| matches!(*token, "\"" | "'" | "(" | "[");
        let end = self.source[..index].iter().rposition(|token| !is_opener(token));
        match self.source[..end.map_or(0, |last| last + 1)] {
            [.., word, "."] => !is_abbreviation(word),
            [] | [.., "." | "?" | "!" | ":"] => true,
            _ => false,
        }
    }

    fn is_in_longer_name(&self, index: usize) -> bool {
        self.neighbours(index).any(|other| {
            let word = self.source[other];
            is_capitalised(word)
                && word.len() > 1
                && !(self.starts_sentence(other) && lexicon::is_function_word(word))
        })
    }
}

/// Whether `other` is the possessive of `word`, the plural of a word such as `American`, or the
/// adjective of a country.
fn is_form_of_name(word: &str, other: &str, may_be_word: bool) -> bool {
    let owner = other.trim_end_matches("'s");
    // "Sarahs" is "Sarah's", but "Charles" is not "Charle's".
    let lacks_apostrophe = word.strip_suffix('s') == Some(owner)
        && owner != other
        && (NAMES.contains(owner) || !NAMES.contains(word));
    let inflects = COMMON_NAMES.contains(word) || (may_be_word && lexicon::is_vocabulary(word));
    word.trim_end_matches("'s") == owner
        || lacks_apostrophe
        || word.replace('\'', "") == other
        || countries::are_related(word, other)
        || (inflects && likeness::share_stem(word, other) && is_capitalised(other))
}

/// Whether `word` is in no list, and a letter or two from a word that everyone knows.
fn is_slip(word: &str, other: &str, may_be_word: bool) -> bool {
    let is_familiar =
        (may_be_word && COMMON.contains(other)) || (word.len() > 5 && is_familiar_name(other));
    is_familiar
        && !NAMES.contains(word)
        && !lexicon::is_vocabulary(word)
        && likeness::distance(word, other) <= 1 + usize::from(word.len() > 6)
}
