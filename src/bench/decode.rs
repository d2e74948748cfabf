//! `emend bench decode`

use std::num::NonZeroUsize;

use anyhow::Result;
use emend_infer::{Generator, Search};
use serde_json::json;

use super::rounds::Rounds;
use crate::options::{ModelOptions, misuse};

#[derive(clap::Args)]
pub struct Args {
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
    rounds: Rounds,
}

pub fn run(args: Args) -> Result<()> {
    let batch_size = args.batch_size.map(NonZeroUsize::get);
    let search = Search { beam: args.beam.get(), nbest: 1, batch_size, draft: !args.no_draft };
    search.check().unwrap_or_else(|fault| misuse(fault));
    let lines = args.rounds.lines()?;
    let sentences: Vec<&str> = lines.iter().map(String::as_str).collect();
    let decode = |generator: &Generator, sentences: &[&str]| generator.rewrite(sentences, &search);
    args.rounds.report(&sentences, ModelOptions::open_generator, decode, |rewrites| {
        let best = || rewrites.iter().map(|ranked| &ranked[0]);
        json!({
            "outputs": best().map(|rewrite| &rewrite.text).collect::<Vec<_>>(),
            "tokens": best().map(|rewrite| rewrite.pieces.len()).collect::<Vec<_>>(),
            "scores": best().map(|rewrite| rewrite.score).collect::<Vec<_>>(),
        })
    })
}
