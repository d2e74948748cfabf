//! `emend bench parse`

use anyhow::Result;
use emend_infer::{Parser, Relations};
use emend_text::tree::Tree;
use serde_json::json;

use super::rounds::{Rounds, Timed};
use crate::options::ModelOptions;

pub fn run(rounds: Rounds) -> Result<()> {
    let lines = rounds.lines()?;
    let sentences: Vec<&str> =
        lines.iter().map(|line| line.trim()).filter(|line| !line.is_empty()).collect();
    let Timed { result: words, mut figures, .. } =
        rounds.time(&sentences, ModelOptions::open_parser, parse)?;
    figures.fields(json!({ "words": words }));
    figures.print(rounds.json)
}

/// Returns the number of words.
fn parse(parser: &Parser, sentences: &[&str]) -> Result<usize> {
    let mut trees: Vec<Tree> =
        sentences.iter().map(|line| parser.language().tokenized_tree(line)).collect();
    parser.parse(&mut trees, Relations::All)?;
    Ok(trees.iter().map(|tree| tree.words.len()).sum())
}
