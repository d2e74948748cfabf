//! Timing a model on a file of sentences.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use emend_engine::bench::Timing;
use emend_engine::{Device, Precision};
use emend_text::lines;
use serde_json::{Value, json};

use crate::options::ModelOptions;

#[derive(clap::Args)]
pub struct Rounds {
    /// One sentence a line; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Go through the file this many times, and report the median
    #[arg(long, value_name = "N", default_value = "1")]
    rounds: NonZeroUsize,
    #[command(flatten)]
    model: ModelOptions,
}

impl Rounds {
    pub fn lines(&self) -> Result<Vec<String>> {
        let lines = lines::read(&self.file)?;
        let name = lines::display_name(&self.file);
        ensure!(!lines::trim_end(&lines).is_empty(), "there are no sentences in {name}");
        Ok(lines)
    }

    /// Times `work` on the model that `load` opens, and prints that with the `details` of its result.
    pub fn report<M, R>(
        &self,
        sentences: &[&str],
        load: fn(&ModelOptions, &[&str], &Device, Precision) -> Result<M>,
        work: impl Fn(&M, &[&str]) -> Result<R>,
        details: impl FnOnce(R) -> Value,
    ) -> Result<()> {
        let (model, device, precision) = self.model.load(|names, device, precision| {
            Ok((
                load(&self.model, names, device, precision)?,
                device.to_string(),
                precision.to_string(),
            ))
        })?;
        // Mapped weights and GPU kernels are loaded on first use, which belongs to start-up.
        let mut result = work(&model, &["Warm up."])?;
        let mut seconds = Vec::new();
        for _ in 0..self.rounds.get() {
            let started = Instant::now();
            result = work(&model, sentences)?;
            seconds.push(started.elapsed().as_secs_f64());
        }

        let (Timing { median, spread }, count) = (Timing::of(seconds), sentences.len());
        let mut out = io::stdout().lock();
        if self.json {
            let mut record = details(result);
            (record["device"], record["precision"]) = (json!(device), json!(precision));
            (record["seconds"], record["spread"]) = (json!(median), json!(spread));
            record["sentences"] = json!(count);
            return Ok(writeln!(out, "{record}")?);
        }
        let rate = count as f64 / median;
        writeln!(out, "device: {device}, precision: {precision}")?;
        Ok(writeln!(out, "{count} sentences in {median:.3} s: {rate:.1} sentences/s")?)
    }
}
