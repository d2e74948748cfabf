//! `emend score`: compare a system's output with human corrections.

mod analysis;
mod cherrant;
mod errant;
mod ged;
mod las;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use emend_text::score::{Counts, Error, gleu, maxmatch};
use emend_text::{lines, m2};
use serde_json::json;

use analysis::System;

/// Score corrected text against human corrections
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    metric: Metric,
    /// Print one JSON object, with scores from 0 to 1
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Metric {
    /// MaxMatch precision, recall and F0.5, as in CoNLL-14
    M2 {
        #[command(flatten)]
        hyp: Hypothesis,
        /// The source sentences with their gold edits, as M2
        #[arg(long, value_name = "FILE")]
        gold: PathBuf,
    },
    /// GLEU, as in JFLEG
    Gleu {
        #[command(flatten)]
        hyp: Hypothesis,
        /// The uncorrected sentences
        #[arg(long, value_name = "FILE")]
        source: PathBuf,
        /// Human corrections, one file for each annotator
        #[arg(long, value_name = "FILE", num_args = 1.., required = true)]
        refs: Vec<PathBuf>,
    },
    /// ERRANT precision, recall and F0.5 by error type, as in BEA-19
    Errant(errant::Args),
    /// ChERRANT precision, recall and F0.5 for Chinese, as in MuCGEC
    Cherrant(cherrant::Args),
    /// Precision, recall and F0.5 of the tokens marked as incorrect
    Ged(ged::Args),
    /// Attachment scores of dependency trees, as in CoNLL 2018
    Las(las::Args),
}

#[derive(clap::Args)]
struct Hypothesis {
    /// The system's output, one space-tokenised sentence per line; - is standard input
    #[arg(long = "hyp", value_name = "FILE", default_value = "-")]
    path: PathBuf,
    #[command(flatten)]
    analysis: analysis::Options,
}

impl Hypothesis {
    fn outputs(&self) -> impl Iterator<Item = &Path> {
        self.analysis.outputs(&self.path)
    }
}

/// One result in both output forms.
struct Report {
    text: String,
    json: serde_json::Value,
}

impl Report {
    /// `unit` is what was counted, in the plural.
    fn of_counts(counts: Counts, unit: &str) -> Self {
        let Counts { correct, proposed, gold } = counts;
        let text = format!(
            "Precision {:6.2}  ({correct} of {proposed} proposed {unit})\n\
             Recall    {:6.2}  ({correct} of {gold} gold {unit})\n\
             F0.5      {:6.2}",
            100.0 * counts.precision(),
            100.0 * counts.recall(),
            100.0 * counts.f(),
        );
        Self { text, json: counts_as_json(counts) }
    }
}

fn counts_as_json(counts: Counts) -> serde_json::Value {
    json!({
        "precision": counts.precision(), "recall": counts.recall(), "f": counts.f(),
        "correct": counts.correct, "proposed": counts.proposed, "gold": counts.gold,
    })
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let report = match &args.metric {
        Metric::M2 { hyp, gold } => score_m2(hyp, gold)?,
        Metric::Gleu { hyp, source, refs } => score_gleu(hyp, source, refs)?,
        Metric::Errant(args) => errant::score(args)?,
        Metric::Cherrant(args) => cherrant::score(args)?,
        Metric::Ged(files) => ged::score(files)?,
        Metric::Las(files) => las::score(files)?,
    };
    let output = if args.json { report.json.to_string() } else { report.text };
    writeln!(io::stdout(), "{output}")?;
    Ok(())
}

fn score_m2(hyp: &Hypothesis, gold: &Path) -> anyhow::Result<Report> {
    check_stdin_is_read_once(hyp.outputs().chain([gold]))?;
    let sentences = m2::read(gold)?;
    let system = |path| {
        let counts = maxmatch::by_sentence(&lines::read(path)?, &sentences);
        counts.map(System::of_counts).with_context(|| cannot_score(path, gold))
    };
    let systems = hyp.outputs().map(system).collect::<anyhow::Result<Vec<_>>>()?;
    let mut report = Report::of_counts(systems[0].sentences.iter().copied().sum(), "edits");
    hyp.analysis.extend(&mut report, analysis::EDITS, &systems, &lengths(&sentences));
    Ok(report)
}

fn lengths(sentences: &[m2::Sentence]) -> Vec<usize> {
    sentences.iter().map(|sentence| sentence.tokens.len()).collect()
}

fn score_gleu(hyp: &Hypothesis, source: &Path, refs: &[PathBuf]) -> anyhow::Result<Report> {
    let others = [source].into_iter().chain(refs.iter().map(PathBuf::as_path));
    check_stdin_is_read_once(hyp.outputs().chain(others))?;
    let sources = lines::read(source)?;
    let references = refs.iter().map(|path| lines::read(path)).collect::<Result<Vec<_>, _>>()?;
    let system = |path| {
        let output = lines::read(path)?;
        let score = gleu::score(&output, &sources, &references).map_err(|error| {
            let context = match error {
                Error::ReferenceCount { reference, .. } => cannot_score(path, &refs[reference - 1]),
                _ => cannot_score(path, source),
            };
            anyhow::Error::new(error).context(context)
        })?;
        Ok(System { score, sentences: gleu::by_sentence(&output, &sources, &references)? })
    };
    let systems = hyp.outputs().map(system).collect::<anyhow::Result<Vec<_>>>()?;
    let gleu = systems[0].score;
    let mut report =
        Report { text: format!("GLEU {:.2}", 100.0 * gleu), json: json!({ "gleu": gleu }) };
    let lengths = Vec::from_iter(sources.iter().map(|line| line.split_whitespace().count()));
    hyp.analysis.extend(&mut report, analysis::GLEU, &systems, &lengths);
    Ok(report)
}

pub fn check_stdin_is_read_once<'a>(
    paths: impl IntoIterator<Item = &'a Path>,
) -> anyhow::Result<()> {
    let readers = paths.into_iter().filter(|path| lines::is_stdin(path)).count();
    ensure!(readers <= 1, "only one of the files can be standard input");
    Ok(())
}

fn cannot_score(hyp: &Path, other: &Path) -> String {
    format!("cannot score {} against {}", lines::display_name(hyp), lines::display_name(other))
}
