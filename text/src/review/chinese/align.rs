//! Aligning two strings of characters into groups of changes that are taken or left together.

use crate::chinese::is_han;
use crate::review::align::Change;

/// A single character that goes here and comes further away than this has probably not moved.
const LONGEST_MOVE: usize = 12;

/// The changes, in order, around a longest common subsequence.
pub(super) fn changes(source: &[char], target: &[char]) -> Vec<Change> {
    // common[i][j] is the length of that of source[i..] and target[j..].
    let mut common = vec![vec![0u16; target.len() + 1]; source.len() + 1];
    for (i, old) in source.iter().enumerate().rev() {
        for (j, new) in target.iter().enumerate().rev() {
            common[i][j] = match old == new {
                true => common[i + 1][j + 1] + 1,
                false => common[i + 1][j].max(common[i][j + 1]),
            };
        }
    }
    let mut changes = Vec::new();
    let (mut i, mut j) = (0, 0);
    let mut start = (0, 0);
    loop {
        let (old, new) = (source.get(i), target.get(j));
        if old == new {
            if start != (i, j) {
                changes.push(Change { source: start.0..i, target: start.1..j });
            }
            if old.is_none() {
                return changes;
            }
            (i, j) = (i + 1, j + 1);
            start = (i, j);
        } else if new.is_none() || (old.is_some() && common[i + 1][j] >= common[i][j + 1]) {
            i += 1;
        } else {
            j += 1;
        }
    }
}

/// Groups a change that takes text out with the one that puts it back, and with all between them,
/// so that dropping one half can neither lose the text nor repeat it.
pub(super) fn group_moves(
    changes: Vec<Change>,
    source: &[char],
    target: &[char],
) -> Vec<Vec<Change>> {
    let moves = |from: &Change, to: &Change| {
        let (lost, gained) = (&source[from.source.clone()], &target[to.target.clone()]);
        let is_near = from.source.start.abs_diff(to.source.start) <= LONGEST_MOVE + lost.len();
        let shares = |length| {
            let mut parts = lost.windows(length).filter(|part| part.iter().copied().all(is_han));
            parts.any(|part| gained.windows(length).any(|other| other == part))
        };
        shares(if is_near { 1 } else { 2 })
    };
    let mut groups: Vec<Vec<Change>> = Vec::new();
    for change in changes {
        let is_linked = |earlier: &Change| moves(earlier, &change) || moves(&change, earlier);
        let first = groups.iter().position(|group| group.iter().any(is_linked));
        let mut group = groups.split_off(first.unwrap_or(groups.len())).concat();
        group.push(change);
        groups.push(group);
    }
    groups
}
