//! Which changes a corrector may make at all, however sure the model is.
//!
//! `words` and `names` say what may become of one word, and `marks` of punctuation. This file
//! weighs a change as a whole.

mod marks;
mod names;
mod words;

use super::align::{Change, difference};
use super::proposal::Word;
use crate::english::lexicon::{self, ARTICLES, NUMBERS};
use crate::english::likeness;
use crate::segment::Sentence;
use crate::token::is_word;

/// The most words that one change may remove, or add, with nothing like them on its other side.
const MOST_WORDS: usize = 3;
/// A fragment of at most this many words, such as a table cell, has no grammar to go by.
const LONGEST_LABEL: usize = 2;

/// What an allowed change does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Word forms, articles, order and case.
    Grammar,
    /// Only punctuation changes.
    Punctuation,
    /// A function word other than an article is added, removed or exchanged.
    FunctionWord,
    /// A word that is in no list becomes a listed word like it.
    Spelling,
    /// A word with meaning of its own is added, removed or exchanged.
    Wording,
}

/// A sentence and the model's version of it.
pub(super) struct Guard<'a> {
    pub sentence: &'a Sentence,
    pub source: &'a [&'a str],
    pub target: &'a [&'a str],
    pub words: &'a [Word],
}

impl Guard<'_> {
    /// Whether the model wrote something else, or dropped or repeated much of the sentence.
    pub fn is_unreliable(&self) -> bool {
        let (lost, gained) = difference(self.source, self.target);
        let worst = unmatched(&lost, &gained).len().max(unmatched(&gained, &lost).len());
        self.target.is_empty() || (worst > MOST_WORDS && worst * 2 > self.word_count())
    }

    /// What `change` does, or `None` if it must not be made.
    pub fn judge(&self, change: &Change) -> Option<Kind> {
        let (old, new) = (&self.source[change.source.clone()], &self.target[change.target.clone()]);
        let (lost, gained) = difference(old, new);
        let allowed = change.source.clone().all(|index| self.may_change(index, old, new))
            && gained.iter().all(|token| !is_word(token) || words::may_write(token, &lost))
            && self.may_change_marks(change, &lost, &gained)
            && self.suits_neighbours(change, &lost, &gained);
        if !allowed {
            return None;
        }
        if words::is_respacing(old, new) && !lost.is_empty() {
            // "cannot" and "can not" are both right.
            return (!old.concat().eq_ignore_ascii_case("cannot")).then_some(Kind::Grammar);
        }

        let (removed, added) = (unmatched(&lost, &gained), unmatched(&gained, &lost));
        let is_large = |words: &[&str]| words.len() > MOST_WORDS || count_meaningful(words) > 1;
        let only_respells = removed.is_empty() && added.is_empty() && !old.is_empty();
        let is_unlisted = |token: &&str| is_word(token) && !lexicon::is_vocabulary(token);
        if is_large(&removed)
            || is_large(&added)
            || (self.is_label() && !only_respells)
            || self.loses_meaning(&removed, &added)
            || changes_amount(&lost, &gained, &[removed.as_slice(), &added].concat())
        {
            None
        } else if count_meaningful(&removed) + count_meaningful(&added) > 0
            || self.reverses_meaning(&lost, &gained)
        {
            Some(Kind::Wording)
        } else if lost.iter().any(is_unlisted) {
            Some(Kind::Spelling)
        } else if has_lone_function_word(&lost, &gained) || has_lone_function_word(&gained, &lost) {
            Some(Kind::FunctionWord)
        } else if !old.iter().chain(new).any(|token| is_word(token)) {
            Some(Kind::Punctuation)
        } else {
            Some(Kind::Grammar)
        }
    }

    /// Whether the source token at `index` may become `word`, whatever else the model did there.
    pub fn may_respell(&self, index: usize, word: &str) -> bool {
        self.may_change(index, &self.source[index..=index], &[word])
    }

    fn word_count(&self) -> usize {
        self.source.iter().filter(|token| is_word(token)).count()
    }

    fn is_label(&self) -> bool {
        !self.sentence.ends.closes
            && !self.sentence.input.ends_with(['.', '?', '!'])
            && self.word_count() <= LONGEST_LABEL
    }

    /// Whether a word with meaning of its own goes, is not a repetition, and has no successor.
    /// The model skips a word that it finds surprising as confidently as a redundant one.
    fn loses_meaning(&self, removed: &[&str], added: &[&str]) -> bool {
        let remains = |word: &str| self.target.iter().any(|other| other.eq_ignore_ascii_case(word));
        added.is_empty()
            && removed.iter().any(|word| !lexicon::is_function_word(word) && !remains(word))
    }

    /// Whether the sentence gains its first negative or loses its last one here.
    fn reverses_meaning(&self, lost: &[&str], gained: &[&str]) -> bool {
        let denies = |tokens: &[&str]| tokens.iter().any(|token| lexicon::is_negative(token));
        denies(self.source) != denies(self.target) && denies(lost) != denies(gained)
    }

    /// The model cannot know which article suits hidden text, nor how numbers are grouped.
    fn suits_neighbours(&self, change: &Change, lost: &[&str], gained: &[&str]) -> bool {
        let is_number = |index: usize| {
            self.source.get(index).is_some_and(|token| token.starts_with(char::is_numeric))
        };
        let precedes_hidden =
            self.sentence.tokens.get(change.source.end).is_some_and(|token| token.protected);
        let changes_article = lost.iter().chain(gained).any(|word| ARTICLES.contains(word));
        let is_between_numbers = change.source.start.checked_sub(1).is_some_and(is_number)
            && is_number(change.source.end);
        let changes_mark = lost.iter().chain(gained).any(|token| !is_word(token));
        !(precedes_hidden && changes_article || is_between_numbers && changes_mark)
    }

    /// The source tokens on either side of `index`.
    fn neighbours(&self, index: usize) -> impl Iterator<Item = usize> {
        let next = Some(index + 1).filter(|&next| next < self.source.len());
        index.checked_sub(1).into_iter().chain(next)
    }
}

fn count_meaningful(words: &[&str]) -> usize {
    words.iter().filter(|word| !lexicon::is_function_word(word)).count()
}

/// Whether `these` has a function word, other than an article, with no form of itself in `those`.
fn has_lone_function_word(these: &[&str], those: &[&str]) -> bool {
    let mut words = these.iter().filter(|word| !ARTICLES.contains(word));
    words.any(|word| {
        lexicon::is_function_word(word)
            && !those.iter().any(|other| likeness::share_stem(word, other))
    })
}

/// Whether a number in words comes, goes or turns into another, as `million` into `billion`.
/// It may turn into a word like it, as `two` into `too`.
fn changes_amount(lost: &[&str], gained: &[&str], unmatched: &[&str]) -> bool {
    let has_number = |words: &[&str]| words.iter().any(|word| NUMBERS.contains(word));
    has_number(unmatched) || (has_number(lost) && has_number(gained))
}

/// The words in `these` that are like nothing in `those`.
fn unmatched<'a>(these: &[&'a str], those: &[&str]) -> Vec<&'a str> {
    let splits_or_joins = these.len() != those.len() && these.len().min(those.len()) == 1;
    if splits_or_joins && likeness::is_close(&these.concat(), &those.concat()) {
        return Vec::new();
    }
    let mut partners = those.to_vec();
    let mut takes_partner = |word: &str| {
        let found = partners.iter().position(|other| likeness::are_alike(word, other));
        found.map(|at| partners.remove(at)).is_some()
    };
    these.iter().copied().filter(|token| is_word(token) && !takes_partner(token)).collect()
}
