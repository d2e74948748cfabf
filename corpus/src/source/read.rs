//! One reader for each format. Text comes back as the files spell it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use emend_text::language::Language;
use emend_text::tree::Tree;
use emend_text::tree::conll::{self, Columns};
use emend_text::{lines, m2};

use super::marked::Marked;
use super::{Error, Format, SourceSpec, chinese};

/// One sentence of a corpus.
pub enum Record {
    Correct(String),
    Pair { source: String, target: String },
    Marked(Marked),
}

/// Every record of the source, in file order.
pub fn records(spec: &SourceSpec) -> Result<Vec<Record>, Error> {
    let mut targets =
        spec.target.as_deref().map(files).transpose()?.unwrap_or_default().into_iter();
    let unpaired = || Error::in_file(&spec.path, "`path` and `target` need equally many files");
    let mut records = Vec::new();
    for path in &files(&spec.path)? {
        records.extend(match spec.format {
            Format::M2 => annotated(path, spec.annotator)?,
            Format::Parallel => parallel(path, &targets.next().ok_or_else(unpaired)?)?,
            Format::Tsv => unwrap_cells(by_line(path, tsv_line)?),
            Format::Text => by_line(path, |line| text_line(line, spec.column))?,
            Format::Conllu => treebank_texts(path, spec.language)?,
            Format::Marked => by_line(path, marked_line)?,
            Format::Mucgec => chinese::mucgec_pairs(path)?,
        });
    }
    if targets.next().is_some() { Err(unpaired()) } else { Ok(records) }
}

/// `path` itself, or the files of that folder in name order.
pub fn files(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files: Vec<PathBuf> = fs::read_dir(path)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>())
        .map_err(|cause| Error::in_file(path, cause))?;
    files.retain(|file| !file.is_dir() && holds_data(file));
    files.sort();
    Ok(files)
}

/// Hidden files, read-mes and licences lie beside corpora, and must not be trained on.
fn holds_data(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with('.') && !name.contains("README") && !name.contains("LICENSE")
}

/// Parses each line that is not blank.
fn by_line(
    path: &Path,
    parse: impl Fn(&str) -> Result<Option<Record>, String>,
) -> Result<Vec<Record>, Error> {
    let mut records = Vec::new();
    for (line, number) in lines::read(path)?.into_iter().zip(1..) {
        if !line.trim().is_empty() {
            records.extend(parse(&line).map_err(|cause| Error::at_line(path, number, cause))?);
        }
    }
    Ok(records)
}

fn tsv_line(line: &str) -> Result<Option<Record>, String> {
    let columns: Vec<&str> = line.split('\t').map(str::trim).collect();
    let is_heading = |cell: &str| cell.trim_matches('"').eq_ignore_ascii_case("source");
    match columns[..] {
        [first, _, ..] if is_heading(first) => Ok(None),
        [_, second, ..] if is_heading(second) => Err("the source must be the first column".into()),
        // Spreadsheets pad rows with empty cells.
        [source, target, ref rest @ ..] if rest.iter().all(|cell| cell.is_empty()) => {
            Ok(Some(Record::Pair { source: source.to_owned(), target: target.to_owned() }))
        }
        _ => Err(format!("expected 2 tab-separated columns, found {}", columns.len())),
    }
}

/// Some exporters quote every cell. In a file of several rows, that is no coincidence.
fn unwrap_cells(mut records: Vec<Record>) -> Vec<Record> {
    let mut cells: Vec<&mut String> = Vec::new();
    for record in &mut records {
        if let Record::Pair { source, target } = record {
            cells.extend([source, target]);
        }
    }
    let all_quoted = cells.len() > 2 && cells.iter().all(|cell| inside_quotes(cell).is_some());
    for cell in cells {
        // Otherwise only a cell with quotation marks of its own is wrapped, and those are doubled.
        if let Some(inner) =
            inside_quotes(cell).filter(|inner| all_quoted || inner.contains(r#""""#))
        {
            *cell = inner.replace(r#""""#, "\"");
        }
    }
    records
}

fn inside_quotes(cell: &str) -> Option<&str> {
    cell.strip_prefix('"')?.strip_suffix('"')
}

fn text_line(line: &str, column: Option<usize>) -> Result<Option<Record>, String> {
    let text = match column {
        None => line,
        Some(column) => line.split('\t').nth(column - 1).ok_or_else(|| {
            format!("expected {column} tab-separated columns, found {}", line.split('\t').count())
        })?,
    };
    Ok(Some(Record::Correct(text.to_owned())))
}

fn treebank_texts(path: &Path, language: Language) -> Result<Vec<Record>, Error> {
    let text = |tree: Tree| {
        // Chinese needs no record of how its words were spaced.
        let joined = || (language == Language::Chinese).then(|| chinese::join(tree.forms()));
        tree.text().map(str::to_owned).or_else(joined).map(Record::Correct)
    };
    conll::open(path, Columns::Forms)?.filter_map(|tree| tree.map(text).transpose()).collect()
}

fn marked_line(line: &str) -> Result<Option<Record>, String> {
    if line.trim_start().starts_with('#') {
        return Ok(None);
    }
    Ok(Some(Record::Marked(Marked::parse(line)?)))
}

fn parallel(source_path: &Path, target_path: &Path) -> Result<Vec<Record>, Error> {
    let (sources, targets) = (lines::read(source_path)?, lines::read(target_path)?);
    if !lines::has_count(&sources, targets.len()) && !lines::has_count(&targets, sources.len()) {
        let cause = format!(
            "has {} lines, but its target {} has {}",
            sources.len(),
            target_path.display(),
            targets.len()
        );
        return Err(Error::in_file(source_path, cause));
    }
    let pairs = sources.into_iter().zip(targets);
    Ok(pairs.map(|(source, target)| Record::Pair { source, target }).collect())
}

/// A sentence that the annotator did not see is left out: nobody said that it is correct.
fn annotated(path: &Path, annotator: Option<u32>) -> Result<Vec<Record>, Error> {
    let pair = |sentence: &m2::Sentence| {
        let mut present = sentence.annotators.keys().copied();
        let chosen = present.find(|&id| annotator.is_none_or(|wanted| id == wanted))?;
        Some(Record::Pair { source: sentence.tokens.join(" "), target: sentence.corrected(chosen) })
    };
    let records: Vec<Record> = m2::read(path)?.iter().filter_map(pair).collect();
    match annotator {
        Some(id) if records.is_empty() => {
            Err(Error::in_file(path, format!("no sentence has annotator {id}")))
        }
        _ => Ok(records),
    }
}
