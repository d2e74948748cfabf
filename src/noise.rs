//! `emend noise`: clean sentences in, erroneous/correct pairs out.

use std::io::Write;
use std::path::PathBuf;

use emend_corpus::noise::Noiser;
use emend_text::language::Language;
use emend_text::lines;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::output::Output;

/// Put learners' errors into correct sentences, and print `erroneous TAB correct`
#[derive(clap::Args)]
pub struct Args {
    /// Correct sentences, one on each line; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The sentences' language: en or zh
    #[arg(long, default_value = "en")]
    lang: Language,
    /// The same seed and input give the same errors
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Add a third column that names the kinds of error made
    #[arg(long)]
    kinds: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let noiser = Noiser::new(1.0).in_language(args.lang);
    let mut rng = ChaCha8Rng::seed_from_u64(args.seed);
    let mut out = Output::guarded();
    for line in lines::open(&args.file)? {
        // A tab inside a sentence would be read back as the column separator.
        let correct = line?.trim().replace('\t', " ");
        if correct.is_empty() {
            continue;
        }
        let noisy = noiser.corrupt_with_kinds(&correct, &mut rng);
        if args.kinds {
            writeln!(out, "{}\t{correct}\t{}", noisy.text, noisy.kinds.join(","))?;
        } else {
            writeln!(out, "{}\t{correct}", noisy.text)?;
        }
        out.flush()?;
    }
    Ok(())
}
