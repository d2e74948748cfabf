//! `emend bench decode`

use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::Result;
use emend_infer::{Generator, Search};
use emend_text::rewrite::Rewrite;
use serde_json::json;

use super::rounds::{Rounds, Timed};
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
    let mut latencies = Vec::new();
    let work = |generator: &Generator, sentences: &[&str]| {
        decode(generator, sentences, &search, &mut latencies)
    };
    let Timed { model, result: best, seconds, mut figures } =
        args.rounds.time(&sentences, ModelOptions::open_generator, work)?;

    let lengths: Vec<usize> = best.iter().map(|rewrite| rewrite.pieces.len()).collect();
    let tokens: usize = lengths.iter().sum();
    figures.fields(json!({
        "outputs": best.iter().map(|rewrite| &rewrite.text).collect::<Vec<_>>(),
        "tokens": lengths,
        "scores": best.iter().map(|rewrite| rewrite.score).collect::<Vec<_>>(),
    }));
    let rate = tokens as f64 / seconds;
    figures.timed(
        json!({ "tokens_per_second": rate }),
        format!("{tokens} tokens out: {rate:.1} tokens/s"),
    );
    // The first is the warm-up's.
    figures.latency("a sentence's batch", latencies.split_off(1));
    figures.share_of_limit(model.useful_operations(&sentences, tokens, search.beam)?, seconds)?;
    figures.print(args.rounds.json)
}

/// Returns each sentence's best rewrite, and adds the seconds that its batch took to `latencies`.
fn decode(
    generator: &Generator,
    sentences: &[&str],
    search: &Search,
    latencies: &mut Vec<f64>,
) -> Result<Vec<Rewrite>> {
    // A lone sentence has a call of its own, so that its tokenising and parsing count towards it.
    let in_a_call = if search.batch_size == Some(1) { 1 } else { sentences.len() };
    let mut best = Vec::with_capacity(sentences.len());
    for sentences in sentences.chunks(in_a_call) {
        let started = Instant::now();
        for (mut ranked, batch_time) in generator.rewrite_timed(sentences, search)? {
            let latency = if in_a_call == 1 { started.elapsed() } else { batch_time };
            latencies.push(latency.as_secs_f64());
            best.push(ranked.swap_remove(0));
        }
    }
    Ok(best)
}
