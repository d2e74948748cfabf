//! The `emend` executable: arguments, progress and output.

mod bench;
mod bundle;
mod correct;
mod detect;
mod edits;
mod export;
mod input;
mod lm;
mod manual;
mod noise;
mod options;
mod output;
mod parse;
mod profile;
mod progress;
mod project;
mod score;
mod selftest;
mod serve;
mod train;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use emend_engine::bench::CountingAllocator;
use emend_text::output::visible_lines;

/// Lets `bench kernels` see the kernels' scratch memory.
#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Write a trace of layers and kernels for Perfetto, and list the top kernels
    #[arg(long, global = true, value_name = "FILE", display_order = 900)]
    profile: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Correct the grammar and spelling of prose
    Correct(correct::Args),
    /// Correct over HTTP: the LanguageTool API, a JSON API and a page
    Serve(serve::Args),
    /// Give each sentence its dependency tree, with errors marked
    Parse(parse::Args),
    /// Point at the words that are wrong
    Detect(detect::Args),
    /// Project corrected sentences' trees onto the erroneous ones, as GOPar's training data
    Project(project::Args),
    /// List the typed edits between sentences and their corrections, as ERRANT or ChERRANT does
    Edits(edits::Args),
    /// Train a model by a recipe
    Train(train::Args),
    /// Show the errors that training synthesises in clean text
    Noise(noise::Args),
    /// Score a corrector's output against references
    Score(score::Args),
    /// Train, convert or query an n-gram language model
    #[command(subcommand)]
    Lm(lm::Command),
    /// Write a model as a merged f32 Hugging Face folder
    Export(export::Args),
    /// Write one executable with the chosen models inside
    Bundle(bundle::Args),
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Write a man page for each command
    Man(manual::Man),
    /// Check every kernel against its reference
    Selftest(selftest::Args),
    /// Time kernels, decoding, parsing or training
    #[command(subcommand)]
    Bench(bench::Command),
}

fn main() -> ExitCode {
    let result = bundle::arguments()
        .and_then(|Cli { profile, command }| profile::around(profile.as_deref(), || run(command)));
    match result {
        Err(error) if !is_closed_pipe(&error) => {
            // One write, since a run's processes may share standard error. If that is closed too,
            // the exit status is all that is left.
            let message = format!("error: {}\n", visible_lines(format!("{error:#}").trim_end()));
            let _ = io::stderr().write_all(message.as_bytes());
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Correct(args) => correct::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Parse(args) => parse::run(args),
        Command::Detect(args) => detect::run(args),
        Command::Project(args) => project::run(args),
        Command::Edits(args) => edits::run(args),
        Command::Train(args) => train::run(args),
        Command::Noise(args) => noise::run(args),
        Command::Score(args) => score::run(args),
        Command::Lm(command) => lm::run(command),
        Command::Export(args) => export::run(args),
        Command::Bundle(args) => bundle::run(args),
        Command::Completions(args) => manual::completions(args, Cli::command()),
        Command::Man(args) => manual::man(args, Cli::command()),
        Command::Selftest(args) => selftest::run(args),
        Command::Bench(command) => bench::run(command),
    }
}

/// A reader such as `head` that has seen enough is not a failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
