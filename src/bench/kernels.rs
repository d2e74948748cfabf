//! `emend bench kernels`

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use emend_engine::Precision;
use emend_engine::bench::{BART_BASE, BART_LARGE, Case, TINY, Timing};
use serde_json::{Map, Value, json};

use crate::options::DeviceOptions;

#[derive(clap::Args)]
pub struct Args {
    /// Time only the cases whose names contain all of these
    filter: Vec<String>,
    /// Print one JSON object for each case
    #[arg(long)]
    json: bool,
    /// Use shapes that are small enough for the CUDA simulator
    #[arg(long)]
    tiny: bool,
    /// The precision of matrix products: f32, bf16 or int8 [default: int8, and bf16 on a GPU]
    #[arg(long)]
    precision: Option<Precision>,
    #[command(flatten)]
    device: DeviceOptions,
}

pub fn run(args: Args) -> Result<()> {
    let device = args.device.device(args.precision)?;
    let precision = args.precision.unwrap_or_else(|| device.inference_precision());
    device.expect_precision(precision)?;
    let sizes = if args.tiny { &[TINY][..] } else { &[BART_BASE, BART_LARGE] };
    let mut cases: Vec<Case> = sizes.iter().flat_map(|size| size.cases(&device)).collect();
    cases.retain(|case| args.filter.iter().all(|word| case.to_string().contains(word)));
    ensure!(!cases.is_empty(), "no case's name contains `{}`", args.filter.join("` and `"));

    let mut out = io::stdout().lock();
    if !args.json {
        writeln!(out, "device: {device}, precision: {precision}")?;
    }
    for case in cases {
        let name = case.to_string();
        let Timing { median, spread } = case.time(&device, precision).context(name.clone())?;
        if args.json {
            let named = |&(name, size): &(&str, usize)| (name.to_owned(), size.into());
            let dimensions: Map<String, Value> = case.dimensions.iter().map(named).collect();
            let record = json!({
                "name": name,
                "operation": case.operation,
                "backward": case.backward,
                "dimensions": dimensions,
                "device": device.to_string(),
                "precision": precision.to_string(),
                "seconds": median,
                "spread": spread,
            });
            writeln!(out, "{record}")?;
        } else {
            writeln!(out, "{name:<56} {:>12.1} µs  spread {:.1}%", 1e6 * median, 100.0 * spread)?;
        }
    }
    Ok(())
}
