//! `emend score ged`: compare the tokens that a detector marks with the incorrect ones.

use std::path::PathBuf;

use anyhow::{Context, Result};
use emend_text::score::ged;

use super::{Report, cannot_score, check_stdin_is_read_once};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The detector's marks: CoNLL-U from `emend parse`, M2, or a token and c or i on each line
    #[arg(long, value_name = "FILE", default_value = "-")]
    hyp: PathBuf,
    /// The gold marks, in any of those formats
    #[arg(long, value_name = "FILE")]
    gold: PathBuf,
}

pub(super) fn score(Args { hyp, gold }: &Args) -> Result<Report> {
    check_stdin_is_read_once([hyp.as_path(), gold])?;
    let gold_marks = ged::read(gold)?;
    let counts =
        ged::score(&ged::read(hyp)?, &gold_marks).with_context(|| cannot_score(hyp, gold))?;
    Ok(Report::of_counts(counts, "tokens"))
}
