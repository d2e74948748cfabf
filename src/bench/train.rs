//! `emend bench train`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use emend_engine::Precision;
use emend_engine::bench::Timing;
use emend_models::DEFAULT_MODEL;
use emend_train::{Bench, Timings};
use serde_json::json;

use super::figures::Figures;
use crate::options::DeviceOptions;

#[derive(clap::Args)]
pub struct Args {
    /// `source TAB target` on each line; `-` is standard input [default: random sentences]
    pairs: Option<PathBuf>,
    /// The corrector to start from: a folder, or a Hugging Face hub name
    #[arg(long, value_name = "NAME|DIR", default_value = DEFAULT_MODEL)]
    model: String,
    /// Train every weight, and not a LoRA adapter
    #[arg(long)]
    full: bool,
    /// The adapter's rank [default: that of the model's own adapter, or else 16]
    #[arg(long, value_name = "N", conflicts_with = "full")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    lora_rank: Option<u16>,
    /// The most tokens in a step's batch
    #[arg(long, value_name = "N", default_value = "1024")]
    batch_tokens: NonZeroUsize,
    /// Steps to time, after one that warms up
    #[arg(long, value_name = "N", default_value = "10")]
    steps: NonZeroUsize,
    /// Decides the sentences, their order and a new adapter
    #[arg(long, value_name = "N", default_value = "1")]
    seed: u32,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// The precision of matrix products: f32, bf16 or int8 [default: the device's fastest]
    #[arg(long)]
    precision: Option<Precision>,
    #[command(flatten)]
    device: DeviceOptions,
}

pub fn run(args: Args) -> Result<()> {
    let Args { pairs, model, full, batch_tokens, steps, seed, precision, .. } = args;
    let device = args.device.device(precision)?;
    let lora_rank = args.lora_rank.map(usize::from);
    let bench = Bench { model, full, lora_rank, precision, pairs, batch_tokens, steps, seed };
    let Timings { precision, lora, parameters, losses: [before, after], steps } =
        bench.run(&device)?;

    let mut figures = Figures::new(&device, precision);
    let tokens: usize = steps.iter().map(|step| step.tokens).sum();
    let (count, rank) = (steps.len(), lora.map(|lora| lora.rank));
    figures.fields(json!({
        "lora_rank": rank,
        "parameters": parameters,
        "steps": count,
        "pairs": steps.iter().map(|step| step.pairs).sum::<usize>(),
        "tokens": tokens,
        "loss_before": before,
        "loss_after": after,
    }));
    let tuning = rank.map_or("full training".into(), |rank| format!("LoRA of rank {rank}"));
    figures.line(format!("{tuning}: {parameters} parameters learn"));
    figures.line(format!("the first batch's loss went from {before:.3} to {after:.3}"));

    let latencies: Vec<f64> = steps.iter().map(|step| step.seconds).collect();
    let seconds: f64 = latencies.iter().sum();
    let spread = Timing::of(steps.iter().map(|s| s.seconds / s.tokens as f64).collect()).spread;
    let rate = tokens as f64 / seconds;
    figures.timed(
        json!({ "seconds": seconds, "spread": spread, "tokens_per_second": rate }),
        format!("{count} steps in {seconds:.3} s: {rate:.1} target tokens/s"),
    );
    figures.latency("a step", latencies);
    figures.share_of_limit(steps.iter().map(|step| step.operations as f64).sum(), seconds)?;
    figures.print(args.json)
}
