//! `emend detect`: point at the words that GOPar labels S, R or M.

use std::io::{self, BufWriter};
use std::path::PathBuf;

use anyhow::Result;
use clap::error::ErrorKind;
use emend_text::detection::{self, Printer};
use emend_text::segment::Layout;

use crate::correct::input::Input;
use crate::correct::progress::Progress;
use crate::options::{ModelOptions, note, shows_colour};

#[derive(clap::Args)]
pub struct Args {
    /// UTF-8 text, Markdown or HTML; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Treat each line as one sentence
    #[arg(long)]
    lines: bool,
    /// As --lines, with space-separated tokens
    #[arg(long)]
    tokenized: bool,
    /// What to print
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    model: ModelOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// The text, with [S] after a word to replace, [R] after one to remove, and [M] after one that
    /// has something missing before it
    Text,
    /// The words' labels and byte offsets
    Json,
    /// Each token with c or i, for `score ged`; needs --tokenized
    Labels,
}

pub fn run(args: Args) -> Result<()> {
    if args.format == Format::Labels && !args.tokenized {
        clap::Error::raw(ErrorKind::ArgumentConflict, "--format labels needs --tokenized\n").exit();
    }
    let layout = match (args.tokenized, args.lines) {
        (true, _) => Layout::Tokenized,
        (false, true) => Layout::Lines,
        (false, false) => Layout::Prose,
    };
    let format = match args.format {
        Format::Text => detection::Format::Text { underline: shows_colour() },
        Format::Json => detection::Format::Json,
        Format::Labels => detection::Format::Labels,
    };
    let input = Input::check(&args.file, args.format == Format::Json && layout == Layout::Prose)?;
    let parser = args.model.parser()?;

    let progress = Progress::start(std::slice::from_ref(&input));
    let mut printer = Printer::new(BufWriter::new(io::stdout().lock()), format, layout);
    let mut unchecked = 0;
    parser.detect(input.open()?, &args.file, layout, |window| {
        unchecked += window.iter().map(|part| part.unchecked.len()).sum::<usize>();
        let line_is_open = window.last().is_some_and(|part| !part.source.ends_with('\n'));
        progress.advance(window.iter().map(|part| part.source.len()).sum(), line_is_open);
        Ok(progress.suspend(|| {
            window.into_iter().try_for_each(|part| printer.print(part))?;
            printer.flush()
        })?)
    })?;
    drop(progress);
    printer.finish()?;
    if unchecked > 0 && args.format == Format::Text {
        note(format_args!(
            "sentences left unchecked: {unchecked}; --format json says where and why"
        ));
    }
    Ok(())
}
