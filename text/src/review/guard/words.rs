//! What may become of one word.

use super::Guard;
use crate::english::lexicon::{self, ACRONYMS, COMMON, COMMON_NAMES};
use crate::english::{countries, likeness, spelling};
use crate::token::is_word;

impl Guard<'_> {
    /// Whether the source token at `index`, which is one of `old`, may give way to `new`.
    pub(super) fn may_change(&self, index: usize, old: &[&str], new: &[&str]) -> bool {
        let word = self.source[index];
        if self.sentence.tokens[index].protected {
            return false;
        }
        if !is_word(word) || new.contains(&word) {
            return true;
        }
        // The halves of `src/teh` may be names of folders.
        if self.neighbours(index).any(|other| self.source[other] == "/") {
            return false;
        }
        if !is_plain_word(word) {
            return is_acronym(word) && new.iter().any(|other| without_s(other) == without_s(word));
        }
        if let Some(recased) = new.iter().find(|other| other.eq_ignore_ascii_case(word)) {
            return ACRONYMS.contains(recased)
                || (is_plain_word(recased) && self.may_recase(index));
        }
        if self.is_name(index) {
            return self.may_change_name(index, old, new);
        }
        COMMON.contains(word)
            || lexicon::is_function_word(word)
            || is_respacing(old, new)
            || may_change_term(word, old, new)
    }
}

/// A rare or unknown word is a technical term unless it is a near miss for an ordinary one.
fn may_change_term(word: &str, old: &[&str], new: &[&str]) -> bool {
    let is_listed = lexicon::is_vocabulary(word);
    let is_slip_for = |other: &str| {
        if is_listed {
            likeness::distance(word, other) <= 1
        } else {
            likeness::is_close(word, other) || likeness::sound_alike(word, other)
        }
    };
    let is_ordinary = |other: &str| lexicon::is_vocabulary(other) || is_familiar_name(other);
    // Long words are loosely alike by chance, so a much nearer one is what was meant.
    let is_outdone = |other: &str| {
        spelling::suggest(word).is_some_and(|nearest| {
            likeness::distance(word, other) > likeness::distance(word, nearest) + 1
                && !likeness::share_stem(nearest, other)
        })
    };
    let is_mended = |other: &&str| {
        likeness::share_stem(word, other)
            || (is_slip_for(other) && is_ordinary(other) && !is_outdone(other))
    };
    new.iter().any(is_mended) || (new.len() > old.len() && is_slip_for(&new.concat()))
}

/// Whether the model may write `word` where the `lost` tokens stood. It may not invent names.
pub(super) fn may_write(word: &str, lost: &[&str]) -> bool {
    let is_known = lexicon::is_vocabulary(word) || lexicon::is_function_word(word);
    let is_form_of = |old: &&str| {
        [*old, without_s(old)].contains(&without_s(word))
            || without_s(old) == word
            || countries::are_related(old, word)
            || (countries::contains(word) && likeness::is_close(old, word))
    };
    (is_plain_word(word) && (is_known || COMMON_NAMES.contains(word)))
        || lost.iter().any(is_form_of)
}

/// Whether `word` is a day, month, country or the like, whose spelling is beyond dispute.
pub(super) fn is_familiar_name(word: &str) -> bool {
    COMMON_NAMES.contains(word) || countries::contains(word)
}

/// Whether only spaces, hyphens and apostrophes differ, as in `alot` and `a lot`.
pub(super) fn is_respacing(old: &[&str], new: &[&str]) -> bool {
    let letters = |tokens: &[&str]| tokens.concat().replace(['-', '\''], "").to_ascii_lowercase();
    letters(old) == letters(new)
}

/// Not a number, acronym, identifier such as `iPhone`, or word with accents.
fn is_plain_word(word: &str) -> bool {
    word.bytes().enumerate().all(|(at, byte)| {
        byte.is_ascii_lowercase() || byte == b'\'' || (at == 0 && byte.is_ascii_uppercase())
    })
}

fn is_acronym(word: &str) -> bool {
    without_s(word).bytes().all(|byte| byte.is_ascii_uppercase())
}

/// `word` without the ending of a plural or possessive.
fn without_s(word: &str) -> &str {
    word.strip_suffix("'s").or(word.strip_suffix('s')).unwrap_or(word)
}
