//! `emend bench parse`

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use emend_engine::bench::Timing;
use emend_infer::Relations;
use emend_text::lines;
use emend_text::tree::Tree;
use serde_json::json;

use crate::options::ModelOptions;

#[derive(clap::Args)]
pub struct Args {
    /// One sentence a line, with space-separated words; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Parse the file this many times, and report the median
    #[arg(long, value_name = "N", default_value = "1")]
    rounds: NonZeroUsize,
    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(args: Args) -> Result<()> {
    let lines = lines::read(&args.file)?;
    let mut trees: Vec<Tree> =
        lines.iter().map(|line| Tree::from_forms(line.split_whitespace())).collect();
    trees.retain(|tree| !tree.words.is_empty());
    ensure!(!trees.is_empty(), "there are no sentences to parse");
    let parser = args.model.parser()?;

    // Mapped weights and GPU kernels are loaded on first use, which belongs to start-up.
    parser.parse(&mut [Tree::from_text("Warm up.")], Relations::All)?;
    let mut rounds = Vec::new();
    for _ in 0..args.rounds.get() {
        let started = Instant::now();
        parser.parse(&mut trees, Relations::All)?;
        rounds.push(started.elapsed().as_secs_f64());
    }

    let Timing { median, spread } = Timing::of(rounds);
    let (count, words) = (trees.len(), trees.iter().map(|tree| tree.words.len()).sum::<usize>());
    let report = if args.json {
        json!({ "seconds": median, "spread": spread, "sentences": count, "words": words })
            .to_string()
    } else {
        let rate = count as f64 / median;
        format!("{count} sentences of {words} words in {median:.3} s: {rate:.1} sentences/s")
    };
    Ok(writeln!(io::stdout(), "{report}")?)
}
