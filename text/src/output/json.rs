//! One JSON object, on one line, for each correction.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::is_command;
use crate::correction::{Checked, Correction};
use crate::edit::{self, Edit, Unchecked};
use crate::rerank::Ranking;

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
    #[serde(flatten)]
    ranking: Option<&'a Ranking>,
    edits: &'a [Edit],
}

pub(super) fn write(
    out: &mut impl Write,
    correction: &Correction,
    with_lists: bool,
) -> io::Result<()> {
    let Correction { source, sentences, unchecked, .. } = correction;
    let nbest =
        with_lists.then(|| sentences.iter().map(|sentence| list(source, sentence)).collect());
    let report = Report {
        source,
        corrected: correction.corrected(),
        edits: correction.edits(),
        unchecked,
        nbest,
    };
    write_line(out, &report)
}

pub(crate) fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut Serializer::with_formatter(&mut *out, SafeToShow))?;
    writeln!(out)
}

/// JSON itself escapes only the first 32 of the characters that a terminal obeys.
struct SafeToShow;

impl Formatter for SafeToShow {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let mut done = 0;
        for (at, c) in text.char_indices().filter(|&(_, c)| is_command(c)) {
            write!(out, "{}\\u{:04x}", &text[done..at], u32::from(c))?;
            done = at + c.len_utf8();
        }
        write!(out, "{}", &text[done..])
    }
}

fn list<'a>(source: &str, Checked { span, candidates }: &'a Checked) -> List<'a> {
    let entries = candidates.iter().map(|candidate| Entry {
        text: edit::apply(source, span.clone(), &candidate.edits),
        score: candidate.score,
        ranking: candidate.ranking.as_deref(),
        edits: &candidate.edits,
    });
    List { start: span.start, end: span.end, candidates: entries.collect() }
}
