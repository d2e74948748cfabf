//! Edits of bytes as M2 edits of tokens. Each n-best candidate is one annotator.

use std::io::{self, Write};
use std::ops::Range;

use crate::correction::{Checked, Correction};
use crate::edit::{self, Edit};
use crate::segment::Layout;
use crate::{m2, token, tokenized};

/// Writes one block for each checked sentence of prose, or else one for the whole line.
pub(super) fn write(
    out: &mut impl Write,
    correction: &Correction,
    layout: Layout,
) -> io::Result<()> {
    let Correction { source, sentences, .. } = correction;
    let split = |text: &str| match layout {
        Layout::Tokenized => token::chunks(text).collect(),
        _ => tokenized::split(text),
    };
    if layout == Layout::Prose {
        let write = |sentence: &Checked| {
            write!(
                out,
                "{}",
                block(source, sentence.span.clone(), std::slice::from_ref(sentence), &split)
            )
        };
        return sentences.iter().try_for_each(write);
    }
    let start = source.len() - source.trim_start_matches('\u{feff}').len();
    write!(out, "{}", block(source, start..source.len(), sentences, &split))
}

type Split<'a> = &'a dyn Fn(&str) -> Vec<Range<usize>>;

fn block(source: &str, span: Range<usize>, sentences: &[Checked], split: Split) -> m2::Sentence {
    let tokens = split(&source[span.clone()]).into_iter();
    let tokens: Vec<Range<usize>> =
        tokens.map(|token| span.start + token.start..span.start + token.end).collect();
    let ranks = sentences.iter().map(|sentence| sentence.candidates.len()).max().unwrap_or(1);
    let annotate = |rank: usize| {
        let edits: Vec<Edit> =
            sentences.iter().flat_map(|sentence| sentence.edits(rank)).cloned().collect();
        let regions = regions(source, &span, &edits).into_iter();
        let token_edits = regions.filter_map(|(region, indices)| {
            let new = edit::apply(source, region.clone(), &edits[indices]);
            let old = tokens.partition_point(|token| token.start < region.start)
                ..tokens.partition_point(|token| token.start < region.end);
            token_edit(
                old,
                |index| &source[tokens[index].clone()],
                split(&new).into_iter().map(|token| &new[token]).collect(),
            )
        });
        (rank as u32, token_edits.collect())
    };
    let annotators = (0..ranks).map(annotate).collect();
    m2::Sentence {
        tokens: tokens.iter().map(|token| source[token.clone()].to_owned()).collect(),
        annotators,
    }
}

/// Widens each edit to white space, where tokens are sure to end, and joins those that then meet.
/// Returns the bytes of each region and the indices of its edits.
fn regions(source: &str, span: &Range<usize>, edits: &[Edit]) -> Vec<(Range<usize>, Range<usize>)> {
    let is_solid = |c: char| !c.is_whitespace();
    let mut regions: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    for (index, edit) in edits.iter().enumerate() {
        let start = span.start + source[span.start..edit.start].trim_end_matches(is_solid).len();
        let end = span.end - source[edit.end..span.end].trim_start_matches(is_solid).len();
        match regions.last_mut() {
            Some((region, indices)) if start <= region.end => {
                (region.end, indices.end) = (end, index + 1)
            }
            _ => regions.push((start..end, index..index + 1)),
        }
    }
    regions
}

/// The edit from the tokens at `span` to `new`, without the tokens that they share at either end.
fn token_edit<'a>(
    mut span: Range<usize>,
    token: impl Fn(usize) -> &'a str,
    new: Vec<&str>,
) -> Option<m2::Edit> {
    let mut new = new.as_slice();
    while !span.is_empty() && new.first() == Some(&token(span.start)) {
        (span.start, new) = (span.start + 1, &new[1..]);
    }
    while !span.is_empty() && new.last() == Some(&token(span.end - 1)) {
        (span.end, new) = (span.end - 1, &new[..new.len() - 1]);
    }
    let kind = match (span.is_empty(), new.is_empty()) {
        (true, true) => return None,
        (true, false) => "M:OTHER",
        (false, true) => "U:OTHER",
        (false, false) => "R:OTHER",
    };
    Some(m2::Edit { span, kind: kind.to_owned(), correction: new.join(" ") })
}
