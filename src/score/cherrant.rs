//! `emend score cherrant`: compare Chinese corrections with MuCGEC's references.

use std::path::PathBuf;

use anyhow::Result;
use emend_text::cherrant::Gold;
use emend_text::lines;

use super::{Report, check_stdin_is_read_once, errant};
use crate::edits::TableOptions;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The system's output: one sentence per line, MuCGEC's columns or M2; - is standard input
    #[arg(long, value_name = "FILE", default_value = "-")]
    hyp: PathBuf,
    /// The source sentences with their references: MuCGEC's columns, or character-level M2
    #[arg(long, value_name = "FILE")]
    gold: PathBuf,
    #[command(flatten)]
    tables: TableOptions,
}

pub(super) fn score(args: &Args) -> Result<Report> {
    check_stdin_is_read_once([args.hyp.as_path(), &args.gold])?;
    let hypotheses = lines::read(&args.hyp)?;
    let score = Gold::read(&args.gold, args.tables.load()?)?.score(&hypotheses, &args.hyp)?;
    let mut report = Report::of_counts(score.total, "edits");
    report.text += "\n";
    errant::add_types(&mut report, &score.by_type);
    Ok(report)
}
