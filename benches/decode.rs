//! Times decoding of a file of sentences, leaving start-up out, and prints one JSON object.
//! `benches/run` calls this beside the peers.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use emend_engine::{Device, Isa, Precision};
use emend_infer::{Generator, Search};

#[derive(Parser)]
struct Args {
    #[arg(long, default_value = emend_models::DEFAULT_MODEL)]
    model: String,
    /// One sentence a line
    #[arg(long)]
    input: PathBuf,
    #[arg(long, default_value_t = 2)]
    threads: usize,
    #[arg(long, default_value = "int8")]
    precision: Precision,
    #[arg(long, default_value_t = 1)]
    beam: usize,
    #[arg(long)]
    batch_size: Option<usize>,
    #[arg(long)]
    no_draft: bool,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let lines = emend_text::lines::read(&args.input)?;
    let sentences: Vec<&str> = lines.iter().map(String::as_str).collect();
    let generator =
        Generator::load(&args.model, &Device::cpu(Isa::best(), args.threads)?, args.precision)?;
    let search =
        Search { beam: args.beam, nbest: 1, batch_size: args.batch_size, draft: !args.no_draft };

    // Mapped weights are read in on first use, which belongs to start-up.
    generator.rewrite(&["Warm up."], &search)?;
    let started = Instant::now();
    let rewrites = generator.rewrite(&sentences, &search)?;
    let seconds = started.elapsed().as_secs_f64();

    let outputs: Vec<&str> = rewrites.iter().map(|best| best[0].text.as_str()).collect();
    println!("{}", serde_json::json!({ "seconds": seconds, "outputs": outputs }));
    Ok(())
}
