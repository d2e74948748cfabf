//! Corrections as M2. Each n-best candidate is one annotator.

use std::io::{self, Write};
use std::ops::Range;

use crate::correction::{Checked, Correction};
use crate::edit::Edit;
use crate::m2;
use crate::segment::Layout;
use crate::token_edits::TokenEdits;

/// Writes one block for each checked sentence of prose, or else one for the whole line.
pub(super) fn write(
    out: &mut impl Write,
    correction: &Correction,
    layout: Layout,
) -> io::Result<()> {
    let Correction { source, sentences, .. } = correction;
    let mut write = |span, sentences| write!(out, "{}", block(correction, span, sentences, layout));
    if layout == Layout::Prose {
        return sentences.chunks(1).try_for_each(|one| write(one[0].span.clone(), one));
    }
    let start = source.len() - source.trim_start_matches('\u{feff}').len();
    write(start..source.len(), sentences)
}

fn block(
    correction: &Correction,
    span: Range<usize>,
    sentences: &[Checked],
    layout: Layout,
) -> m2::Sentence {
    let ranks = sentences.iter().map(|sentence| sentence.candidates.len()).max().unwrap_or(1);
    let mut block = m2::Sentence::default();
    for rank in 0..ranks {
        let edits: Vec<Edit> =
            sentences.iter().flat_map(|sentence| sentence.edits(rank)).cloned().collect();
        let view =
            TokenEdits::new(&correction.source, span.clone(), &edits, layout, correction.language);
        let lines = view.changes.iter().map(|(change, indices)| m2::Edit {
            span: change.source.clone(),
            kind: edits[indices.start].kind.as_deref().unwrap_or(change.uncategorised()).to_owned(),
            correction: view.target[change.target.clone()].join(" "),
        });
        block.annotators.insert(rank as u32, lines.collect());
        block.tokens = view.source;
    }
    block
}
