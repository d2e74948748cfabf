//! Edits of bytes, seen as changes of tokens.

use std::ops::Range;

use crate::edit::{self, Edit};
use crate::errant::Change;
use crate::language::Language;
use crate::segment::Layout;
use crate::{token, tokenized};

/// A text's tokens before and after some edits.
pub(crate) struct TokenEdits {
    pub source: Vec<String>,
    pub target: Vec<String>,
    /// Each change, with the indices of its edits. There are several if they meet inside a token.
    pub changes: Vec<(Change, Range<usize>)>,
}

impl TokenEdits {
    /// `edits` lie inside `text[span]`, in order and without overlap.
    pub fn new(
        text: &str,
        span: Range<usize>,
        edits: &[Edit],
        layout: Layout,
        language: Language,
    ) -> Self {
        let (old, new) = (&text[span.clone()], edit::apply(text, span.clone(), edits));
        let (old_tokens, new_tokens) =
            (split(old, layout, language), split(&new, layout, language));
        let forms = |text: &str, tokens: &[Range<usize>]| {
            tokens.iter().map(|token| text[token.clone()].to_owned()).collect()
        };
        let (source, target) = (forms(old, &old_tokens), forms(&new, &new_tokens));
        let mut view = Self { source, target, changes: Vec::new() };

        // Both versions are cut after each edit, at the first place that is inside neither's token.
        let (mut start, mut first_edit) = ((0, 0), 0);
        let (mut removed, mut added) = (span.start, 0);
        for (index, edit) in edits.iter().enumerate() {
            removed += edit.end - edit.start;
            added += edit.replacement.len();
            let next = edits.get(index + 1);
            let cut = (edit.end..=next.map_or(span.end, |next| next.start)).find_map(|at| {
                let before = tokens_before(&old_tokens, at - span.start);
                before.zip(tokens_before(&new_tokens, at + added - removed))
            });
            if let Some(end) = cut {
                let end = if next.is_some() { end } else { (old_tokens.len(), new_tokens.len()) };
                view.push(start.0..end.0, start.1..end.1, first_edit..index + 1);
                (start, first_edit) = (end, index + 1);
            }
        }
        view
    }

    /// Adds a change, less the tokens that its sides share at either end, if anything is left.
    fn push(&mut self, mut source: Range<usize>, mut target: Range<usize>, edits: Range<usize>) {
        let pairs = |source: &Range<usize>, target: &Range<usize>| {
            (self.source[source.clone()].iter(), self.target[target.clone()].iter())
        };
        let (old, new) = pairs(&source, &target);
        let shared = old.zip(new).take_while(|(old, new)| old == new).count();
        (source.start, target.start) = (source.start + shared, target.start + shared);
        let (old, new) = pairs(&source, &target);
        let shared = old.rev().zip(new.rev()).take_while(|(old, new)| old == new).count();
        (source.end, target.end) = (source.end - shared, target.end - shared);
        if !source.is_empty() || !target.is_empty() {
            self.changes.push((Change { source, target }, edits));
        }
    }
}

fn split(text: &str, layout: Layout, language: Language) -> Vec<Range<usize>> {
    match layout {
        _ if language == Language::Chinese => language.tokenize(text),
        Layout::Tokenized => token::chunks(text).collect(),
        _ => tokenized::split(text),
    }
}

/// How many `tokens` precede the byte `at`, unless that is inside one.
fn tokens_before(tokens: &[Range<usize>], at: usize) -> Option<usize> {
    let count = tokens.partition_point(|token| token.end <= at);
    tokens.get(count).is_none_or(|next| next.start >= at).then_some(count)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// `parts` alternate between unchanged text, an original and its replacement.
    fn view(parts: &[impl AsRef<str>]) -> TokenEdits {
        let (mut text, mut edits) = ("Before. ".to_owned(), Vec::new());
        let first = text.len();
        for part in parts.chunks(3) {
            text += part[0].as_ref();
            if let [_, original, replacement] = part {
                let (original, replacement) =
                    (original.as_ref().into(), replacement.as_ref().into());
                let start = text.len();
                text += part[1].as_ref();
                let end = text.len();
                edits.push(Edit { start, end, original, replacement, confidence: 1.0, kind: None });
            }
        }
        TokenEdits::new(&text, first..text.len(), &edits, Layout::Prose, Language::English)
    }

    fn change(source: Range<usize>, target: Range<usize>) -> Change {
        Change { source, target }
    }

    #[test]
    fn edits_are_joined_only_inside_a_token() {
        let touching = view(&["My ", "freind", "friend", "", "", ",", " Al."]).changes;
        assert_eq!(touching, [(change(1..2, 1..2), 0..1), (change(2..2, 2..3), 1..2)]);
        let inside = view(&["A ", "wel", "well", "-", "know", "known", " cat."]).changes;
        assert_eq!(inside, [(change(1..2, 1..2), 0..2)]);
        assert_eq!(view(&["Yes", " ", "", ", sir."]).changes, []);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_changes_give_the_corrected_tokens(
            parts in prop::collection::vec("[ané.,' -]{0,3}|n't", 0..11),
        ) {
            let TokenEdits { mut source, target, changes } = view(&parts);
            for (change, _) in changes.into_iter().rev() {
                source.splice(change.source, target[change.target].to_vec());
            }
            prop_assert_eq!(source, target);
        }
    }
}
