//! `emend correct`: prose in, corrected prose out.

mod options;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use emend_infer::add_types;
use emend_text::language::Language;
use emend_text::lines;
use emend_text::output::{self, Printer};
use emend_text::segment::Layout;
pub use options::CorrectorOptions;

use crate::input::{Input, LayoutOptions};
use crate::options::{misuse, shows_colour};
use crate::output::Output;
use crate::progress::Progress;

#[derive(clap::Args)]
pub struct Args {
    /// UTF-8 text, Markdown or HTML; `-` is standard input
    #[arg(value_name = "FILE", default_value = "-")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    layout: LayoutOptions,
    /// What to print
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Candidates to print for each sentence
    #[arg(long, value_name = "N", default_value = "1")]
    nbest: NonZeroUsize,
    #[command(flatten)]
    corrector: CorrectorOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    M2,
    Diff,
}

impl Args {
    fn output_format(&self) -> output::Format {
        match self.format {
            Format::Text => output::Format::Text,
            Format::Json => output::Format::Json,
            Format::M2 => output::Format::M2,
            Format::Diff => output::Format::Diff { colour: shows_colour() },
        }
    }

    /// What is wrong with the combination of flags, if anything.
    fn misuse(&self) -> Option<&'static str> {
        let nbest = self.nbest.get();
        match self.format {
            Format::Diff if nbest > 1 => Some("a diff has no room for --nbest; use --format json"),
            Format::Text if nbest > 1 && self.layout.get() == Layout::Prose => {
                Some("--nbest needs --lines, --tokenized, --format json or --format m2")
            }
            _ => None,
        }
    }
}

pub fn run(mut args: Args) -> Result<()> {
    let reranker = args.corrector.settle(args.nbest)?;
    if let Some(message) = args.misuse() {
        misuse(message);
    }
    let (layout, format) = (args.layout.get(), args.output_format());
    let is_buffered = args.format == Format::Json && layout == Layout::Prose;
    let inputs: Vec<Input> =
        args.files.iter().map(|path| Input::check(path, is_buffered)).collect::<Result<_>>()?;
    let prints_types = matches!(args.format, Format::Json | Format::M2);
    // Chinese edits come with their types.
    let lacks_types = |language: Language| prints_types && language.is_english();
    let (corrector, parser) = args.corrector.load(reranker, layout, args.nbest, lacks_types)?;

    let mut progress = Progress::start(&inputs);
    let mut out = if args.format == Format::M2 { Output::guarded() } else { Output::verbatim() };
    let joins_lines =
        args.format == Format::Text && layout != Layout::Prose && args.nbest.get() == 1;
    for input in inputs {
        // A file without a final newline must not share a line with the next.
        if std::mem::take(&mut progress.line_is_open) && joins_lines {
            writeln!(out)?;
        }
        let (path, name) = (input.path, lines::display_name(input.path));
        let mut printer = Printer::new(&mut out, &name, format, layout, args.nbest.get());
        corrector.stream(input.open()?, path, |mut window| {
            if lacks_types(corrector.rewriter.language()) {
                add_types(&mut window, layout, parser.as_ref())?;
            }
            progress.advance(window.iter().map(|part| (&part.source, &part.unchecked)));
            Ok(progress.suspend(|| {
                window.into_iter().try_for_each(|part| printer.print(part))?;
                printer.flush()
            })?)
        })?;
        progress.suspend(|| printer.finish())?;
    }
    if args.format != Format::Json {
        progress.note_unchecked();
    }
    Ok(())
}
