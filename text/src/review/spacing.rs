//! Spaces on the wrong side of a mark: `wait ,then` becomes `wait, then`.

use super::align::{Change, unchanged_runs};
use super::proposal::Word;
use crate::segment::Sentence;
use crate::token::is_word;

/// `changes` and, as a mark that replaces itself, each space that the model mended.
pub(super) fn add(mut changes: Vec<Change>, sentence: &Sentence, words: &[Word]) -> Vec<Change> {
    let swaps_words = |change: &Change| {
        change.source.clone().last().is_some_and(|old| is_word(sentence.word(old)))
            && change.target.clone().last().is_some_and(|new| is_word(&words[new].text))
    };
    let mut mended = Vec::new();
    let runs = unchanged_runs(&changes, sentence.tokens.len(), words.len());
    for (index, run) in runs.into_iter().enumerate() {
        // A change sees to the space after it, unless a word ends both its sides.
        let skipped = usize::from(index == 0 || !swaps_words(&changes[index - 1]));
        for (old, new) in run.source.clone().zip(run.target).skip(skipped) {
            if !matches!(sentence.word(old), "," | "." | ";" | ":" | "?" | "!") {
                continue;
            }
            let closes_up = sentence.space_before(old) && !words[new].spaced;
            // After a single letter, as in "U.S." and "f(x,y)", no space is missing.
            let opens_up = old + 1 < run.source.end
                && !sentence.space_before(old + 1)
                && words[new + 1].spaced
                && sentence.word(old + 1).starts_with(char::is_alphabetic)
                && sentence.word(old - 1).len() > 1;
            if closes_up || opens_up {
                mended.push(Change { source: old..old + 1, target: new..new + 1 });
            }
        }
    }
    changes.append(&mut mended);
    changes.sort_by_key(|change| (change.source.start, change.target.start));
    changes
}
