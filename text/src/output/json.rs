//! One JSON object, on one line, for each correction.

use std::io::{self, Write};

use serde::Serialize;

use crate::correction::{Checked, Correction};
use crate::edit::{self, Edit, Unchecked};

#[derive(Serialize)]
struct Report<'a> {
    source: &'a str,
    corrected: String,
    edits: Vec<Edit>,
    unchecked: &'a [Unchecked],
    #[serde(skip_serializing_if = "Option::is_none")]
    nbest: Option<Vec<List<'a>>>,
}

/// The n-best list of the sentence at `start..end`.
#[derive(Serialize)]
struct List<'a> {
    start: usize,
    end: usize,
    candidates: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    text: String,
    score: f32,
    edits: &'a [Edit],
}

pub(super) fn write(
    out: &mut impl Write,
    correction: &Correction,
    with_lists: bool,
) -> io::Result<()> {
    let Correction { source, sentences, unchecked } = correction;
    let nbest =
        with_lists.then(|| sentences.iter().map(|sentence| list(source, sentence)).collect());
    let report = Report {
        source,
        corrected: correction.corrected(),
        edits: correction.edits(),
        unchecked,
        nbest,
    };
    serde_json::to_writer(&mut *out, &report)?;
    writeln!(out)
}

fn list<'a>(source: &str, Checked { span, candidates }: &'a Checked) -> List<'a> {
    let entries = candidates.iter().map(|candidate| Entry {
        text: edit::apply(source, span.clone(), &candidate.edits),
        score: candidate.score,
        edits: &candidate.edits,
    });
    List { start: span.start, end: span.end, candidates: entries.collect() }
}
