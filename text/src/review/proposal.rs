//! A model's text as tokens, brought back to the writer's conventions.

use std::ops::Range;

use crate::english::{dialect, lexicon};
use crate::segment::{Layout, Mode, Sentence};
use crate::{token, tokenized};

/// One token of a model's text.
pub(super) struct Word {
    pub text: String,
    /// Where it lies in the model's text.
    pub range: Range<usize>,
    /// Whether the model put a space before it.
    pub spaced: bool,
    /// Whether the output needs a space before it. Tokenised output has more of them.
    pub space_before: bool,
}

pub(super) fn words(text: &str, sentence: &Sentence, mode: Mode) -> Vec<Word> {
    let token_starts: Option<Vec<usize>> = (mode.layout == Layout::Tokenized)
        .then(|| tokenized::split(text).iter().map(|token| token.start).collect());
    let word = |range: Range<usize>| {
        let spaced = text[..range.start].ends_with(char::is_whitespace);
        let space_before = token_starts.as_ref().map_or(spaced, |starts| {
            // The last full stop is a token even after an abbreviation.
            let is_last_stop = &text[range.start..] == "." && !text.ends_with("..");
            is_last_stop || starts.binary_search(&range.start).is_ok()
        });
        Word { text: text[range.clone()].to_owned(), range, spaced, space_before }
    };
    let mut words: Vec<Word> = token::split(text).into_iter().map(word).collect();
    if !mode.plain {
        words.iter_mut().for_each(|word| restore_spelling(word, sentence));
        restore_ends(&mut words, sentence);
    }
    words
}

/// Undoes curled quotation marks and changes of regional spelling.
fn restore_spelling(word: &mut Word, sentence: &Sentence) {
    let written = || (0..sentence.tokens.len()).map(|index| sentence.word(index));
    if !written().any(|written| written == word.text) {
        word.text = word.text.chars().map(token::straighten).collect();
        if let Some(text) = written().find_map(|written| dialect::respell(&word.text, written)) {
            word.text = text;
        }
    }
}

/// Takes back the capital and the full stop that the model gave to a fragment.
fn restore_ends(words: &mut Vec<Word>, sentence: &Sentence) {
    let is_stop = |token: &str| matches!(token, "." | "?" | "!");
    if !sentence.ends.closes && !sentence.input.ends_with(['.', '?', '!']) {
        words.pop_if(|word| is_stop(&word.text));
    }
    if let Some(first) = words
        .first_mut()
        .filter(|_| !sentence.ends.opens && sentence.input.starts_with(char::is_lowercase))
    {
        let is_pronoun = first.text == "I" || first.text.starts_with("I'");
        let is_name =
            lexicon::COMMON_NAMES.contains(&first.text) && !lexicon::is_vocabulary(&first.text);
        if let Some(initial) = first.text.get_mut(..1).filter(|_| !is_pronoun && !is_name) {
            initial.make_ascii_lowercase();
        }
    }
}
