//! `emend score cherrant`: compare Chinese corrections with MuCGEC's references.

use std::path::PathBuf;

use anyhow::Result;
use emend_text::cherrant::{Gold, tokens};
use emend_text::lines;

use super::analysis::{self, System};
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
    #[command(flatten)]
    analysis: analysis::Options,
}

pub(super) fn score(args: &Args) -> Result<Report> {
    let outputs = || args.analysis.outputs(&args.hyp);
    check_stdin_is_read_once(outputs().chain([args.gold.as_path()]))?;
    let hypotheses = outputs().map(lines::read).collect::<Result<Vec<_>, _>>()?;
    let gold = Gold::read(&args.gold, args.tables.load()?)?;
    let scores = hypotheses.iter().zip(outputs()).map(|(lines, path)| gold.score(lines, path));
    let scores = scores.collect::<Result<Vec<_>, _>>()?;
    let mut report = Report::of_counts(scores[0].total, "edits");
    report.text += "\n";
    errant::add_types(&mut report, &scores[0].by_type);
    let systems =
        Vec::from_iter(scores.into_iter().map(|score| System::of_counts(score.sentences)));
    let lengths = Vec::from_iter(gold.sources().map(|source| tokens(&source).len()));
    args.analysis.extend(&mut report, analysis::CHINESE_EDITS, &systems, &lengths);
    Ok(report)
}
