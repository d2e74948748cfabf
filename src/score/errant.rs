//! `emend score errant`: compare a system's edits with the gold ones, by error type.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use emend_infer::Parser;
use emend_text::errant::Versions;
use emend_text::lines;
use emend_text::m2::{self, Sentence};
use emend_text::score::errant::{self, Criterion};
use emend_text::score::{Counts, check_counts};
use serde_json::json;

use super::analysis::{self, System};
use super::{Report, cannot_score, check_stdin_is_read_once, counts_as_json, lengths};
use crate::edits;
use crate::options::ModelOptions;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The system's output: one space-tokenised sentence per line, or M2; - is standard input
    #[arg(long, value_name = "FILE", default_value = "-")]
    hyp: PathBuf,
    /// The source sentences with their gold edits, as M2
    #[arg(long, value_name = "FILE")]
    gold: PathBuf,
    /// Discard the spans in M2 files, and cut both sides' corrections into edits in the same way
    #[arg(long)]
    reextract: bool,
    /// Score finding the errors, whatever their corrections
    #[arg(long, value_enum, value_name = "UNIT")]
    detect: Option<Unit>,
    /// In place of every type, show the categories such as DET that have 1% of the gold edits
    #[arg(long)]
    by_category: bool,
    #[command(flatten)]
    analysis: analysis::Options,
    #[command(flatten)]
    model: ModelOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Unit {
    Span,
    Token,
}

enum Hypotheses {
    Edits(Vec<Sentence>),
    Text(Vec<Versions>),
}

pub(super) fn score(args: &Args) -> Result<Report> {
    let outputs = || args.analysis.outputs(&args.hyp);
    check_stdin_is_read_once(outputs().chain([args.gold.as_path()]))?;
    let mut gold = m2::read(&args.gold)?;
    let read = outputs().map(|path| read_hypotheses(path, args, &gold));
    let read = read.collect::<Result<Vec<_>>>()?;
    let has_text = read.iter().any(|hypotheses| matches!(hypotheses, Hypotheses::Text(_)));
    let parser = has_text.then(|| args.model.parser()).transpose()?;
    let extract = |versions: &[Versions], path| {
        extract(parser.as_ref().context("no parser was loaded")?, versions, path)
    };
    if args.reextract {
        gold = extract(&without_spans(&gold), args.gold.as_path())?;
    }
    let edits = |(hypotheses, path)| match hypotheses {
        Hypotheses::Edits(sentences) => Ok(sentences),
        Hypotheses::Text(versions) => extract(&versions, path),
    };
    let systems = read.into_iter().zip(outputs()).map(edits).collect::<Result<Vec<_>>>()?;
    let (criterion, unit) = match args.detect {
        None => (Criterion::Correction, "edits"),
        Some(Unit::Span) => (Criterion::Span, "spans"),
        Some(Unit::Token) => (Criterion::Token, "tokens"),
    };
    let scores = systems.iter().map(|hypotheses| errant::score(hypotheses, &gold, criterion));
    let scores = scores.collect::<Result<Vec<_>, _>>()?;

    let Report { mut text, mut json } = Report::of_counts(scores[0].total, unit);
    text += match args.reextract {
        true => "\nSpans     re-extracted from the gold corrections\n",
        false => "\nSpans     gold, as annotated\n",
    };
    if systems.iter().flatten().any(|sentence| sentence.annotators.len() > 1) {
        text += "Note      each sentence counts by the best of its several hypotheses\n";
    }
    json["spans"] = json!(if args.reextract { "re-extracted" } else { "gold" });
    let mut report = Report { text, json };
    let by_type = Vec::from_iter(scores.iter().map(|score| &score.by_type));
    match args.by_category {
        true => analysis::add_categories(&mut report, &by_type),
        false => add_types(&mut report, by_type[0]),
    }
    let systems =
        Vec::from_iter(scores.into_iter().map(|score| System::of_counts(score.sentences)));
    args.analysis.extend(&mut report, analysis::EDITS, &systems, &lengths(&gold));
    Ok(report)
}

/// Adds the table by error type.
pub(super) fn add_types(Report { text, json }: &mut Report, by_type: &BTreeMap<String, Counts>) {
    *text += &format!("\n{:16}Correct Proposed     Gold Precision Recall   F0.5", "Type");
    text.extend(by_type.iter().map(|(kind, &counts)| row(kind, counts)));
    json["types"] = by_type.iter().map(|(kind, &counts)| (kind, counts_as_json(counts))).collect();
}

/// Checks the hypotheses against `gold`, so that no parser is loaded in vain.
fn read_hypotheses(path: &Path, args: &Args, gold: &[Sentence]) -> Result<Hypotheses> {
    let failure = || cannot_score(path, &args.gold);
    let lines = lines::read(path)?;
    if m2::is_m2(&lines) {
        let sentences = m2::parse(lines.into_iter().map(Ok), path)?;
        errant::check_sources(&sentences, gold).with_context(failure)?;
        return Ok(match args.reextract {
            true => Hypotheses::Text(without_spans(&sentences)),
            false => Hypotheses::Edits(sentences),
        });
    }
    check_counts(&lines, gold.len()).with_context(failure)?;
    let versions = |(gold, line): (&Sentence, String)| Versions {
        source: gold.tokens.join(" "),
        targets: [(0, line)].into(),
    };
    Ok(Hypotheses::Text(gold.iter().zip(lines).map(versions).collect()))
}

fn without_spans(sentences: &[Sentence]) -> Vec<Versions> {
    sentences.iter().map(Versions::from_m2).collect()
}

fn extract(parser: &Parser, versions: &[Versions], path: &Path) -> Result<Vec<Sentence>> {
    let mut sentences = Vec::with_capacity(versions.len());
    edits::extract(parser, versions, path, |sentence| {
        sentences.push(sentence);
        Ok(())
    })?;
    Ok(sentences)
}

/// A type comes from a file, so its control characters are spelt out.
fn row(kind: &str, counts: Counts) -> String {
    let Counts { correct, proposed, gold } = counts;
    let [precision, recall, f] =
        [counts.precision(), counts.recall(), counts.f()].map(|x| 100.0 * x);
    let kind = kind.escape_debug().to_string();
    format!("\n{kind:15} {correct:7} {proposed:8} {gold:8} {precision:9.2} {recall:6.2} {f:6.2}")
}
