//! `emend edits --lang zh`: ChERRANT's edits, from bare lines or MuCGEC's columns.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use emend_text::cherrant::mucgec::{self, Row};
use emend_text::cherrant::{Annotated, Tables};
use emend_text::lines::{self, Error};

use crate::output::Output;

#[derive(clap::Args)]
pub struct TableOptions {
    /// Chinese: a folder with ChERRANT's own cilin.txt and confusion_dict.txt, for its exact edits
    #[arg(long, value_name = "DIR")]
    pub tables: Option<PathBuf>,
}

impl TableOptions {
    pub fn load(&self) -> Result<Tables, Error> {
        self.tables.as_deref().map_or_else(|| Ok(Tables::default()), Tables::load)
    }
}

pub(super) fn run(source: &Path, targets: &[PathBuf], tables: &Tables) -> Result<()> {
    // A sentence that is too long must not leave half a file behind.
    let mut blocks = String::new();
    for row in read(source, targets)? {
        let annotated = Annotated::from_row(&row, tables);
        blocks += &annotated.map_err(|cause| Error::at_line(source, row.line, cause))?.to_string();
    }
    let mut out = Output::guarded();
    out.write_all(blocks.as_bytes())?;
    Ok(out.flush()?)
}

/// The sentences of `source` with the corrections in `targets`, or without those, with its own.
fn read(source: &Path, targets: &[PathBuf]) -> Result<Vec<Row>> {
    let lines = lines::read(source)?;
    let mut rows = match mucgec::has_columns(&lines) {
        true => mucgec::parse(&lines, source)?,
        false => lines::trim_end(&lines).iter().zip(1..).map(bare_row).collect(),
    };
    if targets.is_empty() {
        ensure!(
            rows.is_empty() || rows.iter().any(|row| !row.targets.is_empty()),
            "{} has no columns of corrections; give them with --target",
            lines::display_name(source),
        );
        return Ok(rows);
    }
    rows.iter_mut().for_each(|row| row.targets.clear());
    for path in targets {
        let corrections = read_corrections(path, &rows, source)?;
        rows.iter_mut().zip(corrections).for_each(|(row, columns)| row.targets.extend(columns));
    }
    Ok(rows)
}

fn bare_row((sentence, line): (&String, usize)) -> Row {
    Row { line, id: line.to_string(), source: sentence.clone(), targets: Vec::new() }
}

/// What the file at `path` offers for each of `rows`.
fn read_corrections(path: &Path, rows: &[Row], source: &Path) -> Result<Vec<Vec<String>>> {
    let lines = lines::read(path)?;
    if mucgec::has_columns(&lines) {
        let corrected = mucgec::parse(&lines, path)?;
        mucgec::check_sources(&corrected, rows.iter().map(|row| &row.source), path)?;
        return Ok(corrected.into_iter().map(|row| row.targets).collect());
    }
    super::check_count(&lines, path, rows.len(), source)?;
    Ok(lines.iter().map(|line| vec![line.trim().to_owned()]).collect())
}
