//! `emend detect`: point at the words that GOPar labels S, R or M.

use std::path::PathBuf;

use anyhow::Result;
use emend_text::detection::{self, Printer};
use emend_text::segment::Layout;

use crate::input::{Input, LayoutOptions};
use crate::options::{ModelOptions, misuse, shows_colour};
use crate::output::Output;
use crate::progress::Progress;

#[derive(clap::Args)]
pub struct Args {
    /// UTF-8 text, Markdown or HTML; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    layout: LayoutOptions,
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
    let layout = args.layout.get();
    if args.format == Format::Labels && layout != Layout::Tokenized {
        misuse("--format labels needs --tokenized");
    }
    let format = match args.format {
        Format::Text => detection::Format::Text { underline: shows_colour() },
        Format::Json => detection::Format::Json,
        Format::Labels => detection::Format::Labels,
    };
    let input = Input::check(&args.file, args.format == Format::Json && layout == Layout::Prose)?;
    let parser = args.model.parser()?;

    let mut progress = Progress::start(std::slice::from_ref(&input));
    let mut printer = Printer::new(Output::verbatim(), format, layout);
    parser.detect(input.open()?, &args.file, layout, |window| {
        progress.advance(window.iter().map(|part| (&part.source, &part.unchecked)));
        Ok(progress.suspend(|| {
            window.into_iter().try_for_each(|part| printer.print(part))?;
            printer.flush()
        })?)
    })?;
    progress.suspend(|| printer.finish())?;
    if args.format == Format::Text {
        progress.note_unchecked();
    }
    Ok(())
}
