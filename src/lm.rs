//! `emend lm`: training, converting and querying n-gram language models.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use emend_lm::{Counts, LanguageModel, MAX_ORDER};
use emend_text::{lines, tokenized};

use crate::input::{Input, can_be_read_twice};
use crate::options::note;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Estimate a modified Kneser-Ney model from text
    Train {
        /// Sentences, one on each line; `-` is standard input
        #[arg(default_value = "-")]
        files: Vec<PathBuf>,
        /// The length of the longest n-grams
        #[arg(long, default_value_t = 5)]
        #[arg(value_parser = clap::value_parser!(u8).range(1..=MAX_ORDER as i64))]
        order: u8,
        #[command(flatten)]
        splitting: Splitting,
        #[command(flatten)]
        destination: Destination,
    },
    /// Rewrite an ARPA file in the binary form, or the reverse
    Convert {
        /// An ARPA or binary model; `-` is ARPA on standard input
        model: PathBuf,
        #[command(flatten)]
        destination: Destination,
    },
    /// Print the natural logarithm of each line's probability
    Score {
        /// Sentences, one on each line; `-` is standard input
        #[arg(default_value = "-")]
        file: PathBuf,
        /// An ARPA or binary model
        #[arg(long)]
        model: PathBuf,
        /// Check the whole of a binary model for damage first
        #[arg(long)]
        verify: bool,
        #[command(flatten)]
        splitting: Splitting,
    },
}

#[derive(clap::Args)]
pub struct Splitting {
    /// Split off punctuation and clitics, as the benchmarks do; otherwise only spaces split words
    #[arg(long)]
    tokenize: bool,
}

impl Splitting {
    /// Gives the words of `line` to `job`, unless the line is blank.
    fn with_words<T>(&self, line: String, job: impl FnOnce(&[&str]) -> T) -> Option<T> {
        let line = if self.tokenize { tokenized::tokenize(&line) } else { line };
        let mut words = Vec::with_capacity(line.len() / 4);
        words.extend(line.split_ascii_whitespace());
        (!words.is_empty()).then(|| job(&words))
    }
}

#[derive(clap::Args)]
pub struct Destination {
    /// The model to write: ARPA if the name ends in .arpa, and otherwise binary
    #[arg(long)]
    out: PathBuf,
}

impl Destination {
    /// Refuses a mistyped path before the long work of `make`.
    fn write(&self, make: impl FnOnce() -> Result<LanguageModel>) -> Result<()> {
        let name = self.out.display();
        ensure!(!lines::is_stdin(&self.out), "--out needs a file, not standard output");
        let has_folder = std::path::absolute(&self.out)?.parent().is_some_and(Path::is_dir);
        ensure!(has_folder, "cannot write {name}: its folder does not exist");
        let model = make()?;
        match self.out.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("arpa")) {
            true => model.write_arpa(&self.out)?,
            false => model.write_binary(&self.out)?,
        }
        let counts = model.counts().iter().zip(1..).map(|(count, n)| format!("{count} {n}-grams"));
        note(format_args!("wrote {name}: {}", counts.collect::<Vec<_>>().join(", ")));
        Ok(())
    }
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Train { files, order, splitting, destination } => {
            destination.write(|| train(&files, order.into(), &splitting))
        }
        Command::Convert { model, destination } => destination.write(|| open(&model, true)),
        Command::Score { file, model, verify, splitting } => {
            let shares_stdin = lines::is_stdin(&file) && lines::is_stdin(&model);
            ensure!(!shares_stdin, "the model and the text cannot both be standard input");
            Input::check(&file, false)?;
            score(&open(&model, verify)?, &file, &splitting)
        }
    }
}

fn open(path: &Path, verify: bool) -> Result<LanguageModel> {
    let model = LanguageModel::open(path)?;
    if verify {
        model.verify().with_context(|| lines::display_name(path))?;
    }
    Ok(model)
}

fn train(files: &[PathBuf], order: usize, splitting: &Splitting) -> Result<LanguageModel> {
    for file in files {
        Input::check(file, false)?;
    }
    let mut counts = Counts::new(order);
    for file in files {
        for line in lines::open(file)? {
            splitting.with_words(line?, |words| counts.add(words));
        }
    }
    counts.estimate()
}

fn score(model: &LanguageModel, file: &Path, splitting: &Splitting) -> Result<()> {
    // Whoever is at the other end of a pipe may be waiting for each answer.
    let is_stream = !can_be_read_twice(file);
    let mut out = Output::verbatim();
    for line in lines::open(file)? {
        match splitting.with_words(line?, |words| model.log_prob(words)) {
            Some(log_prob) => writeln!(out, "{log_prob:.5}")?,
            None => writeln!(out)?,
        }
        if is_stream {
            out.flush()?;
        }
    }
    Ok(out.flush()?)
}
