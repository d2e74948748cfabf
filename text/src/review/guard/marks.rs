//! What may become of punctuation.
//!
//! Only sentence punctuation, hyphens in words and possessive apostrophes come and go, so
//! quotation marks and brackets stay paired and no markup is ever written.

use super::{Change, Guard};
use crate::token::is_word;

impl Guard<'_> {
    pub(super) fn may_change_marks(&self, change: &Change, lost: &[&str], gained: &[&str]) -> bool {
        let may_remove = |index: usize| {
            !lost.contains(&self.source[index])
                || is_editable(self.source, index, |at| self.sentence.space_before(at))
        };
        let may_add = |index: usize| {
            let space_before = |at: usize| self.words.get(at).is_some_and(|word| word.spaced);
            !gained.contains(&self.target[index]) || is_editable(self.target, index, space_before)
        };
        let is_last = change.source.end == self.source.len();
        !lost.contains(&"!")
            && (!is_last || self.may_change_ending(lost, gained))
            && change.source.clone().all(may_remove)
            && change.target.clone().all(may_add)
    }

    /// A sentence keeps a final mark, and a fragment ends as its writer left it.
    fn may_change_ending(&self, lost: &[&str], gained: &[&str]) -> bool {
        let loses_ending = lost.iter().any(|token| !is_word(token))
            && self.target.last().is_some_and(|token| is_word(token));
        let changes_mark = lost.iter().chain(gained).any(|token| !is_word(token) && *token != "'");
        !loses_ending && (self.sentence.ends.closes || !changes_mark)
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
            let last_quote = tokens[..index].iter().rposition(|token| *token == "'");
            let may_close_quote = last_quote.is_some_and(|at| at == 0 || space_before(at));
            before.ends_with('s') && !space_before(index) && !may_close_quote
        }
        token => is_word(token),
    }
}
