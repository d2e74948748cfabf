//! Projecting a corrected sentence's tree onto the erroneous sentence, to make GOPar's training
//! data (Zhang et al., 2022).
//!
//! An edit pairs its source and target words from the left. A paired source word takes its
//! partner's place in the tree and the label S. Source words left over are redundant (R); target
//! words left over are missing, and the next source word is labelled M. S beats R, and R beats M.

#[cfg(test)]
mod tests;

use std::collections::HashMap;

use super::{ErrorLabel, Fault, Tree, UNSPECIFIED, Word, check_heads};
use crate::cherrant::{self, Tables};
use crate::errant::{self, Change, TooLong};

/// Why a pair has no projection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("one of the two sentences is empty")]
    EmptySide,
    #[error("the edits do not turn the source into the target")]
    WrongEdits,
    #[error("the target is not a tree: {0}")]
    NotATree(#[from] Fault),
    #[error(transparent)]
    TooLong(#[from] TooLong),
}

/// ERRANT's edits between tagged sentences. GOPar aligns from the target to the source.
pub fn align(target: &[Word], source: &[Word]) -> Result<Vec<Change>, Error> {
    Ok(errant::changes(target, source)?.into_iter().map(reverse).collect())
}

fn reverse(Change { source, target }: Change) -> Change {
    Change { source: target, target: source }
}

/// [`project`] for Chinese characters, by ChERRANT's first alignment, which needs no tags.
pub fn project_characters(target: &Tree, source: &[&str]) -> Result<Tree, Error> {
    let edits = cherrant::changes(&target.forms(), source, &Tables::default())?;
    project(target, source, &edits.into_iter().map(reverse).collect::<Vec<_>>())
}

/// [`align`] and [`project`] without a tagger: a source word borrows the lemma and tags of the same
/// form in the target, if there is one.
pub fn align_and_project(target: &Tree, source: &[&str]) -> Result<Tree, Error> {
    let known: HashMap<&str, &Word> =
        target.words.iter().rev().map(|word| (&*word.form, word)).collect();
    let word = |form: &&str| known.get(form).map_or_else(|| Word::new(*form), |&same| same.clone());
    project(target, source, &align(&target.words, &source.iter().map(word).collect::<Vec<_>>())?)
}

/// One single-rooted tree over exactly the words of `source`. `edits` are in order.
///
/// A word that differs from the target's has no lemma or tags: the target says nothing about them.
pub fn project(target: &Tree, source: &[impl AsRef<str>], edits: &[Change]) -> Result<Tree, Error> {
    let source: Vec<&str> = source.iter().map(AsRef::as_ref).collect();
    if source.is_empty() || target.words.is_empty() {
        return Err(Error::EmptySide);
    }
    let target_heads = target.heads();
    check_heads(&target_heads)?;
    let origins = origins(&source, &target.forms(), edits).ok_or(Error::WrongEdits)?;

    let mut words: Vec<Word> =
        source.iter().zip(&origins).map(|(form, origin)| origin.word(form, target)).collect();
    for edit in edits.iter().filter(|edit| edit.target.len() > edit.source.len()) {
        if let Some(Origin::Unchanged(_)) = origins.get(edit.source.end) {
            words[edit.source.end].relation = ErrorLabel::Missing.relation().to_owned();
        }
    }
    for (word, head) in words.iter_mut().zip(heads(&origins, &target_heads)) {
        word.head = head;
    }
    Ok(Tree { words, ..Tree::default() })
}

/// Where a source word stands in the target, by the index of a target word.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Unchanged(usize),
    Substituted(usize),
    RedundantBefore(usize),
}

impl Origin {
    fn partner(self) -> Option<usize> {
        match self {
            Self::Unchanged(index) | Self::Substituted(index) => Some(index),
            Self::RedundantBefore(_) => None,
        }
    }

    /// The source word `form` with all but its head.
    fn word(self, form: &str, target: &Tree) -> Word {
        let mut word = match self.partner().map(|index| &target.words[index]) {
            Some(same) if same.form == form => Word { misc: UNSPECIFIED.into(), ..same.clone() },
            _ => Word::new(form),
        };
        match self {
            Self::Unchanged(_) => {}
            Self::Substituted(_) => word.relation = ErrorLabel::Substituted.relation().into(),
            Self::RedundantBefore(_) => word.relation = ErrorLabel::Redundant.relation().into(),
        }
        word
    }
}

/// The origin of each source word, or `None` if the edits do not fit the sentences.
fn origins(source: &[&str], target: &[&str], edits: &[Change]) -> Option<Vec<Origin>> {
    let end = Change { source: source.len()..source.len(), target: target.len()..target.len() };
    let mut origins = Vec::with_capacity(source.len());
    let mut target_done = 0;
    for edit in edits.iter().chain([&end]) {
        let unchanged = target_done..edit.target.start;
        if source.get(origins.len()..edit.source.start)? != target.get(unchanged.clone())? {
            return None;
        }
        origins.extend(unchanged.map(Origin::Unchanged));
        let written = source.get(edit.source.clone())?.len();
        let paired = target.get(edit.target.clone())?.len().min(written);
        origins.extend(edit.target.clone().take(paired).map(Origin::Substituted));
        origins.resize(edit.source.end, Origin::RedundantBefore(edit.target.end));
        target_done = edit.target.end;
    }
    Some(origins)
}

fn heads(origins: &[Origin], target_heads: &[usize]) -> Vec<usize> {
    let stand_ins = stand_ins(origins, target_heads);
    let last_paired = origins.iter().rposition(|origin| origin.partner().is_some());
    let head = |(index, &origin): (usize, &Origin)| match origin {
        Origin::Unchanged(partner) | Origin::Substituted(partner) => {
            stand_ins[target_heads[partner]]
        }
        // Redundant final words have nothing to their right.
        Origin::RedundantBefore(next) if next == target_heads.len() => {
            last_paired.map_or(0, |last| last + 1)
        }
        // A run of redundant words is a chain to the right.
        Origin::RedundantBefore(_) if origins.get(index + 1) == Some(&origin) => index + 2,
        Origin::RedundantBefore(next) => stand_ins[next + 1],
    };
    let mut heads: Vec<usize> = origins.iter().enumerate().map(head).collect();

    // A missing root leaves a forest. The leftmost of its roots adopts the others.
    let mut roots = (1..).zip(&mut heads).filter(|(_, head)| **head == 0);
    if let Some((leftmost, _)) = roots.next() {
        roots.for_each(|(_, head)| *head = leftmost);
    }
    heads
}

/// For the root (0) and each target word, the source word that takes its children: its partner, or
/// if it is missing, that of its nearest ancestor that is not.
fn stand_ins(origins: &[Origin], target_heads: &[usize]) -> Vec<usize> {
    let mut known = vec![None; target_heads.len() + 1];
    known[0] = Some(0);
    for (position, origin) in (1..).zip(origins) {
        if let Some(partner) = origin.partner() {
            known[partner + 1] = Some(position);
        }
    }
    for mut word in 1..known.len() {
        let mut missing = Vec::new();
        while known[word].is_none() {
            missing.push(word);
            word = target_heads[word - 1];
        }
        missing.into_iter().for_each(|below| known[below] = known[word]);
    }
    known.into_iter().flatten().collect()
}
