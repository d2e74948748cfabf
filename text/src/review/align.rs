//! Aligning two token sequences into changes that can each be taken or left.

use std::ops::Range;

use crate::english::lexicon::{self, ARTICLES, AUXILIARIES, PREPOSITIONS};
use crate::english::likeness;
use crate::token::is_word;

/// The `source` tokens become the `target` tokens. One of the ranges may be empty.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Change {
    pub source: Range<usize>,
    pub target: Range<usize>,
}

/// The changes, in order, that turn `source` into `target`.
pub(super) fn changes(source: &[&str], target: &[&str]) -> Vec<Change> {
    let mut changes: Vec<Change> = Vec::new();
    let mut previous: Option<Step> = None;
    for step in steps(source, target) {
        let end = (
            step.at.0 + usize::from(step.old.is_some()),
            step.at.1 + usize::from(step.new.is_some()),
        );
        match (changes.last_mut(), previous) {
            (Some(last), Some(previous))
                if (last.source.end, last.target.end) == step.at
                    && !are_independent(previous, step) =>
            {
                (last.source.end, last.target.end) = end;
            }
            _ => changes.push(Change { source: step.at.0..end.0, target: step.at.1..end.1 }),
        }
        previous = Some(step);
    }
    join_moves(changes, source, target)
}

/// The runs of equal tokens before, between and after `changes`. Some are empty.
pub(super) fn unchanged_runs(
    changes: &[Change],
    source_len: usize,
    target_len: usize,
) -> Vec<Change> {
    let starts = [(0, 0)]
        .into_iter()
        .chain(changes.iter().map(|change| (change.source.end, change.target.end)));
    let ends = changes
        .iter()
        .map(|change| (change.source.start, change.target.start))
        .chain([(source_len, target_len)]);
    starts
        .zip(ends)
        .map(|(start, end)| Change { source: start.0..end.0, target: start.1..end.1 })
        .collect()
}

/// One token replaced, deleted or inserted.
#[derive(Clone, Copy)]
struct Step<'a> {
    /// The position in the source and in the target.
    at: (usize, usize),
    old: Option<&'a str>,
    new: Option<&'a str>,
}

impl<'a> Step<'a> {
    fn replaced_words(self) -> Option<(&'a str, &'a str)> {
        self.old.zip(self.new).filter(|(old, new)| is_word(old) && is_word(new))
    }

    /// Whether only marks that stand between words, unlike hyphens and apostrophes, change.
    fn is_punctuation(self) -> bool {
        self.old
            .into_iter()
            .chain(self.new)
            .all(|token| !is_word(token) && !matches!(token, "-" | "'"))
    }
}

const INSERT_OR_DELETE: u32 = 10;
/// Comparing words is slow, so one replaces another only if their positions differ by no more than
/// this, plus the difference in the sentences' lengths.
const DRIFT: usize = 3;

/// Replacing costs less the more alike the tokens are, so that forms of a word line up.
fn replacement_cost(old: &str, new: &str) -> u32 {
    match (is_word(old), is_word(new)) {
        _ if old == new => 0,
        _ if old.eq_ignore_ascii_case(new) => 2,
        (true, true) if likeness::are_alike(old, new) => 9,
        (true, true) if lexicon::is_function_word(old) == lexicon::is_function_word(new) => 15,
        (true, true) => 18,
        (false, false) => 12,
        _ => 2 * INSERT_OR_DELETE + 1,
    }
}

/// The cheapest steps from `source` to `target`, by weighted edit distance.
fn steps<'a>(source: &[&'a str], target: &[&'a str]) -> Vec<Step<'a>> {
    let start = source.iter().zip(target).take_while(|(old, new)| old == new).count();
    let (source, target) = (&source[start..], &target[start..]);
    let end =
        source.iter().rev().zip(target.iter().rev()).take_while(|(old, new)| old == new).count();
    let (source, target) = (&source[..source.len() - end], &target[..target.len() - end]);

    // costs[i][j] is the cost of turning source[i..] into target[j..].
    let reach = source.len().abs_diff(target.len()) + DRIFT;
    let mut costs = vec![vec![0; target.len() + 1]; source.len() + 1];
    for i in (0..=source.len()).rev() {
        for j in (0..=target.len()).rev() {
            costs[i][j] = match (source.get(i), target.get(j)) {
                (Some(old), Some(new)) => {
                    let skip = costs[i + 1][j].min(costs[i][j + 1]) + INSERT_OR_DELETE;
                    if old == new || i.abs_diff(j) <= reach {
                        skip.min(costs[i + 1][j + 1] + replacement_cost(old, new))
                    } else {
                        skip
                    }
                }
                _ => (source.len() - i + target.len() - j) as u32 * INSERT_OR_DELETE,
            };
        }
    }

    let mut steps = Vec::new();
    let (mut i, mut j) = (0, 0);
    while i < source.len() || j < target.len() {
        let (old, new) = match (source.get(i).copied(), target.get(j).copied()) {
            (Some(old), Some(new))
                if costs[i][j] == costs[i + 1][j + 1] + replacement_cost(old, new) =>
            {
                (Some(old), Some(new))
            }
            (Some(old), _) if costs[i][j] == costs[i + 1][j] + INSERT_OR_DELETE => {
                (Some(old), None)
            }
            (_, new) => (None, new),
        };
        if old != new {
            steps.push(Step { at: (start + i, start + j), old, new });
        }
        i += usize::from(old.is_some());
        j += usize::from(new.is_some());
    }
    steps
}

/// Whether either of two neighbouring steps makes sense without the other.
///
/// One of them is then always a word replacing a word, which leaves the space between them alone.
fn are_independent(first: Step, second: Step) -> bool {
    let Some((old, new)) = first.replaced_words() else {
        // A new full stop and the capital after it go together, as do "dog" and "the dogs".
        let keeps_case = |(old, new): (&str, &str)| {
            old.starts_with(char::is_uppercase) == new.starts_with(char::is_uppercase)
        };
        return first.is_punctuation() && second.replaced_words().is_some_and(keeps_case);
    };
    if second.is_punctuation() {
        return true;
    }
    let (next_old, next_new) = (second.old.unwrap_or(""), second.new.unwrap_or(""));
    let moves_space = likeness::distance(&[old, next_old].concat(), &[new, next_new].concat())
        <= likeness::distance(old, new);
    let article_fits_next = matches!(new, "a" | "an" | "A" | "An") && ARTICLES.contains(old);
    let is_related = likeness::are_alike(old, new)
        || (lexicon::is_function_word(old) && lexicon::is_function_word(new));
    // "to see" and "of seeing", or "has gone" and "will go", are each right only as a whole.
    let governs = |word: &str| word.eq_ignore_ascii_case("to") || AUXILIARIES.contains(word);
    let governs_next = (governs(old) || governs(new))
        && second.replaced_words().is_some_and(|(old, new)| likeness::share_stem(old, new));
    // In "topic areas" to "topics", the first word changes only because the second goes.
    let absorbs_next = second.new.is_none()
        && !lexicon::is_function_word(old)
        && !lexicon::is_function_word(next_old);
    let depends = moves_space || article_fits_next || governs_next || absorbs_next;
    is_related && !depends && next_old != "-" && next_new != "-"
}

/// Joins a change that takes a word out with the change that puts it back elsewhere, and with
/// all between them, so that dropping one half can neither lose the word nor repeat it.
fn join_moves(changes: Vec<Change>, source: &[&str], target: &[&str]) -> Vec<Change> {
    let moves = |from: &Change, to: &Change| moves_word(from, to, source, target);
    let mut joined: Vec<Change> = Vec::new();
    for mut change in changes {
        if let Some(first) =
            joined.iter().position(|earlier| moves(earlier, &change) || moves(&change, earlier))
        {
            change.source.start = joined[first].source.start;
            change.target.start = joined[first].target.start;
            joined.truncate(first);
        }
        joined.push(change);
    }
    joined
}

/// Whether `from` takes out a word that `to` puts in.
fn moves_word(from: &Change, to: &Change, source: &[&str], target: &[&str]) -> bool {
    let is_near = from.source.start.max(to.source.start) - from.source.end.min(to.source.end) <= 3;
    let only_moves = from.target.is_empty() && to.source.is_empty();
    let (lost, _) = difference(&source[from.source.clone()], &target[from.target.clone()]);
    let (_, gained) = difference(&source[to.source.clone()], &target[to.target.clone()]);
    lost.into_iter().filter(|token| is_word(token)).any(|word| {
        // An article dropped here and another added far away are two separate corrections.
        let may_be_chance = ARTICLES.contains(word)
            || PREPOSITIONS.contains(word)
            || (AUXILIARIES.contains(word) && !only_moves);
        let may_inflect = is_near && !lexicon::is_function_word(word);
        let is_same = |other: &&str| {
            other.eq_ignore_ascii_case(word) || (may_inflect && likeness::share_stem(word, other))
        };
        (is_near || !may_be_chance) && gained.iter().any(is_same)
    })
}

/// The tokens only in `old`, and those only in `new`, whatever their order and case.
pub(super) fn difference<'a>(old: &[&'a str], new: &[&'a str]) -> (Vec<&'a str>, Vec<&'a str>) {
    let mut gained = new.to_vec();
    let mut lost = Vec::new();
    for &token in old {
        match gained.iter().position(|other| other.eq_ignore_ascii_case(token)) {
            Some(at) => drop(gained.remove(at)),
            None => lost.push(token),
        }
    }
    (lost, gained)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn aligned(source: &str, target: &str) -> Vec<String> {
        let (source, target): (Vec<_>, Vec<_>) =
            (source.split(' ').collect(), target.split(' ').collect());
        let describe = |change: Change| {
            format!("{}>{}", source[change.source].join(" "), target[change.target].join(" "))
        };
        changes(&source, &target).into_iter().map(describe).collect()
    }

    #[test]
    fn independent_neighbours_stay_apart() {
        assert_eq!(aligned("He go school", "He goes to school ."), ["go>goes", ">to", ">."]);
        assert_eq!(aligned("This cats eats", "These cats eat"), ["This>These", "eats>eat"]);
        assert_eq!(aligned("Two dog barks", "Two dogs bark"), ["dog>dogs", "barks>bark"]);
    }

    #[test]
    fn dependent_parts_stay_together() {
        assert_eq!(aligned("I know not why", "I not know why"), ["know not>not know"]);
        assert_eq!(
            aligned("We go to town often", "We often go to town"),
            ["go to town often>often go to town"]
        );
        assert_eq!(aligned("late , we left", "late . We left"), [", we>. We"]);
        assert_eq!(aligned("some thing fell", "something fell"), ["some thing>something"]);
        assert_eq!(aligned("ate alot today", "ate a lot today"), ["alot>a lot"]);
        assert_eq!(aligned("a way to see", "a way of seeing"), ["to see>of seeing"]);
        assert_eq!(aligned("some price lists here", "some prices here"), ["price lists>prices"]);
        assert_eq!(aligned("Dog barks", "The dog barks"), ["Dog>The dog"]);
    }
}
