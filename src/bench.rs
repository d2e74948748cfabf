//! `emend bench`

mod classify;
mod decode;
mod figures;
mod kernels;
mod parse;
mod rounds;
mod train;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Time kernels alone, on the shapes of BART-base and BART-large
    Kernels(kernels::Args),
    /// Time the decoding of a file of sentences, leaving start-up out
    Decode(decode::Args),
    /// Time the parsing of a file of tokenised sentences, leaving start-up out
    Parse(rounds::Rounds),
    /// Time a re-ranker's classifier on a file of sentences, leaving start-up out
    Classify(rounds::Rounds),
    /// Time the training steps of a corrector, with LoRA or in full
    Train(train::Args),
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Kernels(args) => kernels::run(args),
        Command::Decode(args) => decode::run(args),
        Command::Parse(args) => parse::run(args),
        Command::Classify(args) => classify::run(args),
        Command::Train(args) => train::run(args),
    }
}
