//! `emend bench decode`

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use emend_engine::bench::Timing;
use emend_infer::Search;
use emend_text::lines;
use serde_json::json;

use crate::options::ModelOptions;

#[derive(clap::Args)]
pub struct Args {
    /// One sentence a line; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Print one JSON object, which also holds each sentence's output, tokens and score
    #[arg(long)]
    json: bool,
    /// Decode the file this many times, and report the median
    #[arg(long, value_name = "N", default_value = "1")]
    rounds: NonZeroUsize,
    /// Beam width; 1 is greedy
    #[arg(long, value_name = "N", default_value = "1")]
    beam: NonZeroUsize,
    /// Sentences to decode together
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZeroUsize>,
    /// Do not use the source as a speculative draft
    #[arg(long)]
    no_draft: bool,
    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(args: Args) -> Result<()> {
    let batch_size = args.batch_size.map(NonZeroUsize::get);
    let search = Search { beam: args.beam.get(), nbest: 1, batch_size, draft: !args.no_draft };
    search.check()?;
    let lines = lines::read(&args.file)?;
    let sentences: Vec<&str> = lines.iter().map(String::as_str).collect();
    ensure!(!sentences.is_empty(), "there are no sentences to decode");
    let generator = args.model.generator()?;

    // Mapped weights and GPU kernels are loaded on first use, which belongs to start-up.
    let mut rewrites = generator.rewrite(&["Warm up."], &search)?;
    let mut rounds = Vec::new();
    for _ in 0..args.rounds.get() {
        let started = Instant::now();
        rewrites = generator.rewrite(&sentences, &search)?;
        rounds.push(started.elapsed().as_secs_f64());
    }

    let Timing { median, spread } = Timing::of(rounds);
    let (device, precision) = (generator.device(), generator.precision());
    let mut out = io::stdout().lock();
    if args.json {
        let best = || rewrites.iter().map(|ranked| &ranked[0]);
        let record = json!({
            "device": device.to_string(),
            "precision": precision.to_string(),
            "seconds": median,
            "spread": spread,
            "outputs": best().map(|rewrite| &rewrite.text).collect::<Vec<_>>(),
            "tokens": best().map(|rewrite| rewrite.pieces.len()).collect::<Vec<_>>(),
            "scores": best().map(|rewrite| rewrite.score).collect::<Vec<_>>(),
        });
        writeln!(out, "{record}")?;
    } else {
        let (count, rate) = (sentences.len(), sentences.len() as f64 / median);
        writeln!(out, "device: {device}, precision: {precision}")?;
        writeln!(out, "{count} sentences in {median:.3} s: {rate:.1} sentences/s")?;
    }
    Ok(())
}
