//! `emend bench classify`

use anyhow::Result;
use emend_engine::{Device, Precision};
use emend_infer::Classifier;
use serde_json::json;

use super::rounds::{Rounds, Timed};
use crate::options::{ModelOptions, misuse};

pub fn run(rounds: Rounds) -> Result<()> {
    let lines = rounds.lines()?;
    let sentences: Vec<&str> = lines.iter().map(String::as_str).collect();
    let Timed { result: scores, mut figures, .. } =
        rounds.time(&sentences, open, Classifier::log_probs)?;
    figures.fields(json!({ "scores": scores }));
    figures.print(rounds.json)
}

fn open(
    _: &ModelOptions,
    models: &[&str],
    device: &Device,
    precision: Precision,
) -> Result<Classifier> {
    let [model] = models else { misuse("--model names one classifier") };
    Classifier::load(model, device, precision)
}
