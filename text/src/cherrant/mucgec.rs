//! MuCGEC's files. A line has an ID, a sentence and any number of corrections, separated by tabs.

use std::path::Path;

use super::without_spaces;
use crate::lines::{self, Error};

/// In place of a correction: the sentence has no error.
pub const NO_ERROR: &str = "没有错误";
/// In place of a correction: the annotator could not understand the sentence.
pub const CANNOT_ANNOTATE: &str = "无法标注";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// Its line in the file, counted from 1.
    pub line: usize,
    pub id: String,
    pub source: String,
    /// The remaining columns as written, but trimmed. See [`Row::corrections`].
    pub targets: Vec<String>,
}

impl Row {
    /// The corrected sentences: the source for 没有错误, and none for 无法标注 or a blank column.
    pub fn corrections(&self) -> impl Iterator<Item = &str> {
        self.targets.iter().filter_map(|target| match target.as_str() {
            "" | CANNOT_ANNOTATE => None,
            NO_ERROR => Some(self.source.as_str()),
            correction => Some(correction),
        })
    }
}

/// Reads a file of columns; `-` is standard input. Blank lines are skipped.
pub fn read(path: &Path) -> Result<Vec<Row>, Error> {
    parse(&lines::read(path)?, path)
}

/// Whether `lines` are meant as columns, and not as bare sentences.
pub fn has_columns(lines: &[String]) -> bool {
    let first = lines.iter().map(|line| line.trim()).find(|line| !line.is_empty());
    first.is_some_and(|line| line.contains('\t'))
}

/// Reads the `lines` of the file at `path`.
pub fn parse(lines: &[String], path: &Path) -> Result<Vec<Row>, Error> {
    let filled = lines.iter().zip(1..).filter(|(text, _)| !text.trim().is_empty());
    filled
        .map(|(text, line)| row(text, line).map_err(|cause| Error::at_line(path, line, cause)))
        .collect()
}

/// Checks that the `rows` of the file at `path` are about `sources`, whitespace aside.
pub fn check_sources(
    rows: &[Row],
    sources: impl ExactSizeIterator<Item = impl AsRef<str>>,
    path: &Path,
) -> Result<(), Error> {
    if rows.len() != sources.len() {
        let (found, expected) = (rows.len(), sources.len());
        let cause = format!("sentence counts differ: {found} here, {expected} in the source");
        return Err(Error::in_file(path, cause));
    }
    for ((row, source), number) in rows.iter().zip(sources).zip(1..) {
        if without_spaces(&row.source) != without_spaces(source.as_ref()) {
            let cause = format!("the second column is not sentence {number} of the source");
            return Err(Error::at_line(path, row.line, cause));
        }
    }
    Ok(())
}

fn row(text: &str, line: usize) -> Result<Row, &'static str> {
    let mut columns = text.split('\t').map(|column| column.trim().to_owned());
    match (columns.next(), columns.next()) {
        // Otherwise a sentence and its correction would pass for an ID and a sentence.
        (Some(id), Some(_)) if !id.is_ascii() => {
            Err("the first column must be an ID, such as the line's number")
        }
        (Some(id), Some(_)) if id.starts_with('"') => {
            Err("the columns are quoted; save the file without quotes around them")
        }
        (Some(id), Some(source)) => Ok(Row { line, id, source, targets: columns.collect() }),
        _ => Err("expected an ID, a sentence and its corrections, separated by tabs"),
    }
}
