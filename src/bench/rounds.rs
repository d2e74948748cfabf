//! Timing a model on a file of sentences.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use emend_engine::bench::Timing;
use emend_engine::{Device, Precision, profile};
use emend_text::lines;
use serde_json::json;

use super::figures::Figures;
use crate::options::ModelOptions;

#[derive(clap::Args)]
pub struct Rounds {
    /// One sentence a line; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    /// Go through the file this many times, and report the median
    #[arg(long, value_name = "N", default_value = "1")]
    rounds: NonZeroUsize,
    #[command(flatten)]
    model: ModelOptions,
}

pub struct Timed<M, R> {
    pub model: M,
    /// The last round's.
    pub result: R,
    /// The median round's.
    pub seconds: f64,
    pub figures: Figures,
}

impl Rounds {
    pub fn lines(&self) -> Result<Vec<String>> {
        let lines = lines::read(&self.file)?;
        let name = lines::display_name(&self.file);
        ensure!(!lines::trim_end(&lines).is_empty(), "there are no sentences in {name}");
        Ok(lines)
    }

    /// Times `work` on the model that `load` opens.
    pub fn time<M, R>(
        &self,
        sentences: &[&str],
        load: fn(&ModelOptions, &[&str], &Device, Precision) -> Result<M>,
        mut work: impl FnMut(&M, &[&str]) -> Result<R>,
    ) -> Result<Timed<M, R>> {
        let (model, device, precision) = self.model.load(|names, device, precision| {
            Ok((load(&self.model, names, device, precision)?, device.clone(), precision))
        })?;
        // Mapped weights and GPU kernels are loaded on first use, which belongs to start-up.
        let mut result = work(&model, &["Warm up."])?;
        let mut seconds = Vec::new();
        for round in 1..=self.rounds.get() {
            let (_scope, started) = (profile::numbered("round", round), Instant::now());
            result = work(&model, sentences)?;
            seconds.push(started.elapsed().as_secs_f64());
        }

        let mut figures = Figures::new(&device, precision);
        let (Timing { median, spread }, count) = (Timing::of(seconds), sentences.len());
        let rate = count as f64 / median;
        figures.fields(json!({ "sentences": count, "seconds": median, "spread": spread }));
        figures.timed(
            json!({ "sentences_per_second": rate }),
            format!("{count} sentences in {median:.3} s: {rate:.1} sentences/s"),
        );
        Ok(Timed { model, result, seconds: median, figures })
    }
}
