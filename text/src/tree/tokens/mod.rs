//! Raw text into the words of the English Web Treebank (EWT), on which the parser is trained.
//!
//! Unlike the correction benchmarks, EWT splits `well-known` and `and/or` into three words each.

mod scan;
#[cfg(test)]
mod tests;

use std::ops::Range;

use super::{Multiword, Tree, UNSPECIFIED, Word};
use crate::english::lexicon::{BARE_CONTRACTIONS, Class};
use crate::{token, tokenized};

pub(super) const NO_SPACE_AFTER: &str = "SpaceAfter=No";

/// Like the bare contractions (`dont`), these are two words with no apostrophe to show it.
const RUN_TOGETHER: Class = Class("gonna gotta outta wanna");
const SECOND_WORDS: [&str; 7] = ["nt", "ve", "re", "na", "ta", "s", "m"];

/// The byte ranges of the words of one sentence. They cover everything but white space.
pub fn tokenize(text: &str) -> Vec<Range<usize>> {
    written_tokens(text).flat_map(|token| words_of(text, token)).collect()
}

impl Tree {
    /// One sentence of raw text, yet to be analysed. Its words are those of [`tokenize`]; a `text`
    /// comment, multiword tokens and `SpaceAfter=No` record how they were written.
    pub fn from_text(text: &str) -> Self {
        let spaced = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut tree = Self { comments: vec![format!("text = {spaced}")], ..Self::default() };
        for token in written_tokens(text) {
            let first = tree.words.len() + 1;
            tree.words.extend(words_of(text, token.clone()).map(|word| Word::new(&text[word])));
            let last = tree.words.len();
            let touches_next = text[token.end..].starts_with(|c: char| !c.is_whitespace());
            let misc = if touches_next { NO_SPACE_AFTER } else { UNSPECIFIED }.to_owned();
            if first == last {
                tree.words[last - 1].misc = misc;
            } else {
                tree.multiwords.push(Multiword { first, last, form: text[token].into(), misc });
            }
        }
        tree
    }
}

/// The tokens of `text`, with contractions still whole.
fn written_tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    let text = text.trim_end();
    token::chunks(text).flat_map(move |chunk| {
        let mut start = chunk.start;
        std::iter::from_fn(move || {
            let place = scan::Place {
                before: &text[..start],
                rest: Some(&text[start..chunk.end]).filter(|rest| !rest.is_empty())?,
                is_last_chunk: chunk.end == text.len(),
            };
            let token = start..start + place.token_len();
            start = token.end;
            Some(token)
        })
    })
}

/// The one or two words that `token` stands for.
fn words_of(text: &str, token: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let middle = token.start + second_word_start(&text[token.clone()]).unwrap_or(0);
    [token.start..middle, middle..token.end].into_iter().filter(|word| !word.is_empty())
}

fn second_word_start(token: &str) -> Option<usize> {
    if BARE_CONTRACTIONS.contains(token) || RUN_TOGETHER.contains(token) {
        let lower = token.to_ascii_lowercase();
        return SECOND_WORDS.iter().find_map(|second| lower.strip_suffix(second)).map(str::len);
    }
    let is_decade = token.starts_with(|c: char| c.is_ascii_digit()) && token.ends_with("0's");
    tokenized::clitic_start(token).filter(|_| !is_decade && !token.contains('/'))
}
