//! `emend score las`: compare a parser's trees with a treebank's.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use emend_text::score::Error;
use emend_text::score::attachment::Attachment;
use emend_text::tree::conll::{self, Columns};
use serde_json::json;

use super::{Report, cannot_score, check_stdin_is_read_once};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The parser's trees over the gold words, as CoNLL-U or CoNLL-X; - is standard input
    #[arg(long, value_name = "FILE", default_value = "-")]
    hyp: PathBuf,
    /// The gold trees, as CoNLL-U or CoNLL-X
    #[arg(long, value_name = "FILE")]
    gold: PathBuf,
}

pub(super) fn score(Args { hyp, gold }: &Args) -> Result<Report> {
    check_stdin_is_read_once([hyp.as_path(), gold])?;
    let mut gold_trees = conll::open(gold, Columns::All)?;
    let mut trees = conll::open(hyp, Columns::All)?;
    let mut counts = Attachment::default();
    let failure = || cannot_score(hyp, gold);
    for done in 0_usize.. {
        match (trees.next().transpose()?, gold_trees.next().transpose()?) {
            (Some(tree), Some(gold_tree)) => counts
                .add(&tree, &gold_tree)
                .with_context(|| format!("{}: sentence {}", failure(), done + 1))?,
            (None, None) if done == 0 => bail!("{}: {}", failure(), Error::Empty),
            (None, None) => break,
            (tree, gold_tree) => bail!(
                "{}: sentence counts differ: {} in the hypothesis, {} in the gold file",
                failure(),
                done + tree.iter().count() + trees.count(),
                done + gold_tree.iter().count() + gold_trees.count(),
            ),
        }
    }
    let (uas, las) = (counts.uas(), counts.las());
    let Attachment { words, attached, labelled } = counts;
    Ok(Report {
        text: format!(
            "UAS {:6.2}  ({attached} of {words} words)\nLAS {:6.2}  ({labelled} of {words} words)",
            100.0 * uas,
            100.0 * las,
        ),
        json: json!({
            "uas": uas, "las": las, "attached": attached, "labelled": labelled, "words": words,
        }),
    })
}
