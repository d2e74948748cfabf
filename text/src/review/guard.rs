//! Which changes a corrector may make at all, however sure the model is.

use super::align::{Change, difference};
use super::proposal::Word;
use crate::english::lexicon::{self, ARTICLES, COMMON, COMMON_NAMES, NAMES, NUMBERS};
use crate::english::likeness;
use crate::segment::Sentence;
use crate::token::{is_abbreviation, is_capitalised, is_word};

/// The most words that one change may remove, or add, with nothing like them on its other side.
const MOST_WORDS: usize = 3;

/// What an allowed change does, from the safest to the boldest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Function words, word forms, order, case and punctuation.
    Grammar,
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
        let length = self.source.iter().filter(|token| is_word(token)).count();
        let worst = unmatched(&lost, &gained).len().max(unmatched(&gained, &lost).len());
        self.target.is_empty() || (worst > MOST_WORDS && worst * 2 > length)
    }

    /// What `change` does, or `None` if it must not be made.
    pub fn judge(&self, change: &Change) -> Option<Kind> {
        let (old, new) = (&self.source[change.source.clone()], &self.target[change.target.clone()]);
        let (lost, gained) = difference(old, new);
        let allowed = change.source.clone().all(|index| self.may_change(index, change))
            && self.may_change_marks(change, &lost, &gained)
            && self.suits_neighbours(change, &lost, &gained)
            && gained.iter().filter(|token| is_word(token)).all(|word| may_write(word, &lost));
        if !allowed {
            return None;
        }
        if is_respacing(old, new) && !lost.is_empty() {
            // "cannot" and "can not" are both right.
            return (!old.concat().eq_ignore_ascii_case("cannot")).then_some(Kind::Grammar);
        }
        let (removed, added) = (unmatched(&lost, &gained), unmatched(&gained, &lost));
        let meaningful =
            |words: &[&str]| words.iter().filter(|word| !lexicon::is_function_word(word)).count();
        let is_large = |words: &[&str]| words.len() > MOST_WORDS || meaningful(words) > 1;
        let is_unlisted = |word: &&str| is_word(word) && !lexicon::is_vocabulary(word);
        if is_large(&removed)
            || is_large(&added)
            || removed.iter().chain(&added).any(|word| NUMBERS.contains(word))
        {
            None
        } else if meaningful(&removed) + meaningful(&added) > 0 {
            Some(Kind::Wording)
        } else if lost.iter().any(is_unlisted) {
            Some(Kind::Spelling)
        } else {
            Some(Kind::Grammar)
        }
    }

    /// Whether the source token at `index` may take part in `change`.
    fn may_change(&self, index: usize, change: &Change) -> bool {
        let word = self.source[index];
        let (old, new) = (&self.source[change.source.clone()], &self.target[change.target.clone()]);
        if self.sentence.tokens[index].protected {
            return false;
        }
        if !is_word(word) || new.contains(&word) {
            return true;
        }
        if !is_plain_word(word) || self.touches_slash(index) {
            return false;
        }
        if let Some(recased) = new.iter().find(|other| other.eq_ignore_ascii_case(word)) {
            return is_plain_word(recased) && self.may_recase(index);
        }
        if self.is_name(index) {
            let starts_sentence = self.starts_sentence(index);
            let is_run_together =
                starts_sentence && !NAMES.contains(word) && is_respacing(old, new);
            return is_run_together
                || new.iter().any(|other| is_form_of_name(word, other, starts_sentence));
        }
        if COMMON.contains(word) || ARTICLES.contains(word) || is_respacing(old, new) {
            return true;
        }
        // A rare or unknown word is a technical term unless it is a near miss for an ordinary one.
        let is_listed = lexicon::is_vocabulary(word);
        let is_slip = |other: &str| {
            if is_listed {
                likeness::distance(word, other) <= 1
            } else {
                likeness::is_close(word, other)
            }
        };
        let is_ordinary =
            |other: &str| lexicon::is_vocabulary(other) || COMMON_NAMES.contains(other);
        new.iter().any(|other| {
            likeness::share_stem(word, other) || (is_slip(other) && is_ordinary(other))
        }) || (new.len() > old.len() && is_slip(&new.concat()))
    }

    /// The halves of `src/teh` may be names of folders.
    fn touches_slash(&self, index: usize) -> bool {
        self.neighbours(index).any(|other| self.source[other] == "/")
    }

    fn neighbours(&self, index: usize) -> impl Iterator<Item = usize> {
        index
            .checked_sub(1)
            .into_iter()
            .chain(Some(index + 1).filter(|&next| next < self.source.len()))
    }

    fn starts_sentence(&self, index: usize) -> bool {
        let before =
            self.source[..index].iter().rfind(|token| !matches!(**token, "\"" | "'" | "("));
        before.is_none_or(|token| matches!(*token, "." | "?" | "!" | ":"))
            && !(index >= 2
                && is_abbreviation(self.source[index - 2])
                && self.source[index - 1] == ".")
    }

    /// Whether the word at `index` has a capital that its place does not explain.
    fn is_name(&self, index: usize) -> bool {
        let word = self.source[index];
        is_capitalised(word)
            && !lexicon::is_function_word(word)
            && !(self.starts_sentence(index)
                && COMMON.contains(word)
                && !self.is_in_longer_name(index))
    }

    fn is_in_longer_name(&self, index: usize) -> bool {
        self.neighbours(index).any(|other| {
            let word = self.source[other];
            is_capitalised(word)
                && word.len() > 1
                && !(self.starts_sentence(other) && lexicon::is_function_word(word))
        })
    }

    fn may_recase(&self, index: usize) -> bool {
        let word = self.source[index];
        if !is_capitalised(word) {
            return lexicon::is_vocabulary(word) || NAMES.contains(word);
        }
        let is_heading = !self.sentence.ends.closes && !self.starts_sentence(index);
        let may_be_name =
            !COMMON.contains(word) || (NAMES.contains(word) && !self.starts_sentence(index));
        word != "I"
            && !is_heading
            && (lexicon::is_function_word(word) || !may_be_name)
            && (self.starts_sentence(index) || !self.is_in_longer_name(index))
    }

    /// Only sentence punctuation, hyphens in words and possessive apostrophes come and go, so
    /// quotation marks and brackets stay paired and no markup is ever written.
    fn may_change_marks(&self, change: &Change, lost: &[&str], gained: &[&str]) -> bool {
        let mut old_marks =
            change.source.clone().filter(|&index| lost.contains(&self.source[index]));
        let mut new_marks =
            change.target.clone().filter(|&index| gained.contains(&self.target[index]));
        let is_last = change.source.end == self.source.len();
        let loses_ending = is_last
            && lost.iter().any(|token| !is_word(token))
            && self.target.last().is_some_and(|token| is_word(token));
        !loses_ending
            && !lost.contains(&"!")
            && (self.sentence.ends.closes
                || !is_last
                || lost.iter().chain(gained).all(|token| is_word(token) || *token == "'"))
            && old_marks
                .all(|index| is_editable(self.source, index, |at| self.sentence.space_before(at)))
            && new_marks.all(|index| {
                is_editable(self.target, index, |at| {
                    self.words.get(at).is_some_and(|word| word.spaced)
                })
            })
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
}

/// Whether the token at `index` is a word, or a mark that may be added or removed.
fn is_editable(tokens: &[&str], index: usize, space_before: impl Fn(usize) -> bool) -> bool {
    let before = index.checked_sub(1).map_or("", |at| tokens[at]);
    let after = tokens.get(index + 1).copied().unwrap_or("");
    match tokens[index] {
        "," | ";" | ":" | "?" => index > 0,
        "." => index > 0 && before != "." && after != ".",
        "-" => {
            is_word(before)
                && after.starts_with(char::is_alphabetic)
                && !space_before(index)
                && !space_before(index + 1)
        }
        "'" => {
            before.ends_with('s')
                && !space_before(index)
                && !(0..index).any(|at| tokens[at] == "'" && (at == 0 || space_before(at)))
        }
        token => is_word(token),
    }
}

/// Not a number, acronym, identifier such as `iPhone`, or word with accents.
fn is_plain_word(word: &str) -> bool {
    word.bytes().enumerate().all(|(at, byte)| {
        byte.is_ascii_lowercase() || byte == b'\'' || (at == 0 && byte.is_ascii_uppercase())
    })
}

/// Whether the model may write `word` where the `lost` tokens stood. It may not invent names.
fn may_write(word: &str, lost: &[&str]) -> bool {
    let is_known = lexicon::is_vocabulary(word)
        || lexicon::is_function_word(word)
        || COMMON_NAMES.contains(word);
    let inflects = |old: &&str| {
        word.strip_prefix(old.trim_end_matches("'s"))
            .is_some_and(|ending| matches!(ending, "" | "s" | "'s"))
    };
    is_plain_word(word) && (is_known || lost.iter().any(inflects))
}

/// Whether a capitalised `word` may become `other`: a possessive, a plural of a word such as
/// `American`, or the mending of a slip in a word that everyone knows.
fn is_form_of_name(word: &str, other: &str, starts_sentence: bool) -> bool {
    if word.trim_end_matches("'s") == other.trim_end_matches("'s") {
        return true;
    }
    if COMMON_NAMES.contains(word)
        || (starts_sentence && lexicon::is_vocabulary(word) && !NAMES.contains(word))
    {
        return likeness::share_stem(word, other) && is_capitalised(other);
    }
    let is_unlisted = !NAMES.contains(word) && !lexicon::is_vocabulary(word);
    let is_familiar = if starts_sentence {
        COMMON.contains(other)
    } else {
        word.len() > 5 && COMMON_NAMES.contains(other)
    };
    let is_slip = likeness::distance(word, other) <= 1 + usize::from(word.len() > 6);
    is_unlisted && is_familiar && is_slip
}

/// Whether only spaces, hyphens and apostrophes differ, as in `alot` and `a lot`.
fn is_respacing(old: &[&str], new: &[&str]) -> bool {
    let letters = |tokens: &[&str]| tokens.concat().replace(['-', '\''], "").to_ascii_lowercase();
    letters(old) == letters(new)
}

/// The words in `these` that are like nothing in `those`.
fn unmatched<'a>(these: &[&'a str], those: &[&str]) -> Vec<&'a str> {
    if these.len() != those.len()
        && likeness::is_close(&these.concat(), &those.concat())
        && these.len().min(those.len()) == 1
    {
        return Vec::new();
    }
    let mut partners = those.to_vec();
    let mut is_unmatched =
        |word: &&str| match partners.iter().position(|other| likeness::are_alike(word, other)) {
            Some(at) => {
                partners.remove(at);
                false
            }
            None => true,
        };
    these.iter().copied().filter(|token| is_word(token) && is_unmatched(token)).collect()
}
