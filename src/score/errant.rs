//! `emend score errant`: compare a system's edits with the gold ones, by error type.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use emend_infer::Parser;
use emend_text::errant::Versions;
use emend_text::lines;
use emend_text::m2::{self, Sentence};
use emend_text::score::errant::{self, Criterion, Score};
use emend_text::score::{Counts, check_counts};
use serde_json::json;

use super::{Report, cannot_score, check_stdin_is_read_once, counts_as_json};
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
    check_stdin_is_read_once([args.hyp.as_path(), &args.gold])?;
    let mut gold = m2::read(&args.gold)?;
    let hypotheses = match read_hypotheses(args, &gold)? {
        Hypotheses::Edits(sentences) => sentences,
        Hypotheses::Text(versions) => {
            let parser = args.model.parser()?;
            if args.reextract {
                gold = extract(&parser, &without_spans(&gold), &args.gold)?;
            }
            extract(&parser, &versions, &args.hyp)?
        }
    };
    let (criterion, unit) = match args.detect {
        None => (Criterion::Correction, "edits"),
        Some(Unit::Span) => (Criterion::Span, "spans"),
        Some(Unit::Token) => (Criterion::Token, "tokens"),
    };
    let Score { total, by_type, .. } = errant::score(&hypotheses, &gold, criterion)?;

    let Report { mut text, mut json } = Report::of_counts(total, unit);
    text += match args.reextract {
        true => "\nSpans     re-extracted from the gold corrections\n",
        false => "\nSpans     gold, as annotated\n",
    };
    if hypotheses.iter().any(|sentence| sentence.annotators.len() > 1) {
        text += "Note      each sentence counts by the best of its several hypotheses\n";
    }
    json["spans"] = json!(if args.reextract { "re-extracted" } else { "gold" });
    let mut report = Report { text, json };
    add_types(&mut report, &by_type);
    Ok(report)
}

/// Adds the table by error type.
pub(super) fn add_types(Report { text, json }: &mut Report, by_type: &BTreeMap<String, Counts>) {
    *text += &format!("\n{:16}Correct Proposed     Gold Precision Recall   F0.5", "Type");
    text.extend(by_type.iter().map(|(kind, &counts)| row(kind, counts)));
    json["types"] = by_type.iter().map(|(kind, &counts)| (kind, counts_as_json(counts))).collect();
}

/// Checks the hypotheses against `gold`, so that no parser is loaded in vain.
fn read_hypotheses(args: &Args, gold: &[Sentence]) -> Result<Hypotheses> {
    let failure = || cannot_score(&args.hyp, &args.gold);
    let lines = lines::read(&args.hyp)?;
    if m2::is_m2(&lines) {
        let sentences = m2::parse(lines.into_iter().map(Ok), &args.hyp)?;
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
