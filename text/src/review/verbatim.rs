//! Edits that give exactly the model's text, spaces and all, for `--plain --lines`.

use super::align::{Change, unchanged_runs};
use super::place::Page;
use super::proposal::Word;
use crate::edit::Edit;
use crate::rewrite::Rewrite;
use crate::segment::Sentence;

/// Cuts both texts after every unchanged token, and makes an edit of each part that differs.
pub(super) fn edits(
    page: Page,
    rewrite: &Rewrite,
    words: &[Word],
    changes: &[Change],
) -> Vec<Edit> {
    let Sentence { tokens, span, .. } = page.sentence;
    let old_end =
        |count: usize| count.checked_sub(1).map_or(span.start, |last| tokens[last].source.end);
    let new_end = |count: usize| count.checked_sub(1).map_or(0, |last| words[last].range.end);
    let mut cuts = vec![(span.start, 0), (span.end, rewrite.text.len())];
    for run in unchanged_runs(changes, tokens.len(), words.len()) {
        let counts = (run.source.start..=run.source.end).zip(run.target.start..);
        cuts.extend(counts.map(|(old, new)| (old_end(old), new_end(new))));
    }
    cuts.sort_unstable();

    let mut edits = Vec::new();
    for pair in cuts.windows(2) {
        let (mut old, mut new) = (pair[0].0..pair[1].0, pair[0].1..pair[1].1);
        let (before, after) = (&page.text[old.clone()], &rewrite.text[new.clone()]);
        if before == after {
            continue;
        }
        if before.starts_with(' ') && after.starts_with(' ') {
            (old.start, new.start) = (old.start + 1, new.start + 1);
        }
        // The model's own line breaks would upset the line count.
        let replacement = rewrite.text[new.clone()].replace(['\r', '\n'], " ");
        edits.extend(page.edit((old, replacement), super::confidence(rewrite, new)));
    }
    edits
}
