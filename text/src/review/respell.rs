//! Misspellings that the model notices but cannot read.
//!
//! It sees subwords and not letters, so it often answers a misspelling with some other word that
//! suits the sentence. The guards refuse that, but the word lists may know what was meant.

use super::align::Change;
use super::guard::Guard;
use super::place::{Page, Splice};
use crate::english::spelling;
use crate::token::is_capitalised;

/// Respells the unlisted words that a refused change would have taken out.
pub(super) fn splices(page: Page, guard: &Guard, change: &Change) -> Vec<Splice> {
    let respell = |index: usize| {
        let (word, place) = (guard.source[index], page.sentence.tokens[index].source.clone());
        let is_whole = page.text[place.clone()].eq_ignore_ascii_case(word);
        if !is_whole || guard.target[change.target.clone()].contains(&word) {
            return None;
        }
        let mut meant = spelling::suggest(word)?.to_owned();
        if is_capitalised(word) {
            meant[..1].make_ascii_uppercase();
        }
        let allowed = guard.may_respell(index, &meant);
        if page.sentence.shouted {
            meant.make_ascii_uppercase();
        }
        allowed.then_some((place, meant))
    };
    change.source.clone().filter_map(respell).collect()
}
