//! `emend correct`: prose in, corrected prose out.

mod types;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use emend_infer::{Corrector, RerankerFile, Search};
use emend_models::{DEFAULT_MODEL, DEFAULT_SYNGEC};
use emend_text::lines;
use emend_text::output::{self, Printer};
use emend_text::review::Thresholds;
use emend_text::segment::{Layout, Mode};

use crate::input::{Input, LayoutOptions};
use crate::options::{ModelOptions, misuse, note, shows_colour};
use crate::output::Output;
use crate::progress::Progress;
use types::Types;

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
    /// Beam width; 1 is greedy [default: the re-ranker's, or the value of --nbest]
    #[arg(long, value_name = "N")]
    beam: Option<NonZeroUsize>,
    /// Candidates to print for each sentence
    #[arg(long, value_name = "N", default_value = "1")]
    nbest: NonZeroUsize,
    /// Sentences to decode together; the output does not depend on it
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZeroUsize>,
    /// Do not use the source as a speculative draft; the output does not depend on it
    #[arg(long)]
    no_draft: bool,
    /// Parse each sentence first, and correct it with the built-in SynGEC model
    #[arg(long)]
    syntax: bool,
    /// Choose among the beam's hypotheses with this reranker.toml
    #[arg(long, value_name = "FILE")]
    rerank: Option<PathBuf>,
    /// The model's own output: no edit filtering, no protected spans
    #[arg(long)]
    plain: bool,
    /// Drop edits with less confidence than this, from 0 to 1 [default: by kind of edit]
    #[arg(long, value_name = "P", value_parser = probability, conflicts_with = "plain")]
    threshold: Option<f32>,
    /// The parser that gives edits their types in JSON and M2: gopar, a folder or a hub name
    #[arg(long, value_name = "NAME|DIR")]
    parser: Option<String>,
    #[command(flatten)]
    model: ModelOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    M2,
    Diff,
}

fn probability(text: &str) -> Result<f32, &'static str> {
    text.parse()
        .ok()
        .filter(|value| (0.0..=1.0).contains(value))
        .ok_or("expected a number from 0 to 1")
}

impl Args {
    /// Reads the re-ranker, and takes what it was tuned with for the flags that are not given.
    fn adopt_reranker(&mut self) -> Result<Option<RerankerFile>> {
        let Some(path) = &self.rerank else { return Ok(None) };
        let file = RerankerFile::read(path)?;
        self.beam = self.beam.or(NonZeroUsize::new(file.beam));
        if !self.plain {
            self.threshold = self.threshold.or(file.threshold.map(|least| least as f32));
        }
        if file.plain != self.plain {
            let with = if file.plain { "with" } else { "without" };
            note(format_args!("the re-ranker was tuned {with} --plain"));
        }
        Ok(Some(file))
    }

    fn search(&self) -> Search {
        Search {
            beam: self.beam.unwrap_or(self.nbest).get(),
            nbest: self.nbest.get(),
            batch_size: self.batch_size.map(NonZeroUsize::get),
            draft: !self.no_draft,
        }
    }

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
        let Search { beam, nbest, .. } = self.search();
        // A re-ranker adds the source and respellings to the beam's hypotheses.
        let is_too_many = nbest > beam && self.rerank.is_none();
        match self.format {
            _ if is_too_many => Some("--nbest cannot be larger than --beam"),
            Format::Diff if nbest > 1 => Some("a diff has no room for --nbest; use --format json"),
            Format::Text if nbest > 1 && self.layout.get() == Layout::Prose => {
                Some("--nbest needs --lines, --tokenized, --format json or --format m2")
            }
            _ => None,
        }
    }
}

pub fn run(mut args: Args) -> Result<()> {
    let reranker = args.adopt_reranker()?;
    let bad_search =
        Search { nbest: 1, ..args.search() }.check().err().map(|error| error.to_string());
    if let Some(message) = args.misuse().or(bad_search.as_deref()) {
        misuse(message);
    }
    let (layout, format) = (args.layout.get(), args.output_format());
    let is_buffered = args.format == Format::Json && layout == Layout::Prose;
    let inputs: Vec<Input> =
        args.files.iter().map(|path| Input::check(path, is_buffered)).collect::<Result<_>>()?;
    let prints_types = matches!(args.format, Format::Json | Format::M2);
    let (rewriter, reranker, types) = args.model.load(|models, device, precision| {
        let mut models = models.to_vec();
        for model in models.iter_mut().filter(|model| args.syntax && **model == DEFAULT_MODEL) {
            *model = DEFAULT_SYNGEC;
        }
        let generator = args.model.open_generator(&models, device, precision)?;
        ensure!(
            !args.syntax || generator.has_syntax(),
            "{} has no DepGCN, which --syntax needs",
            models.join(" + ")
        );
        let types = || Types::load(args.parser.as_deref(), models[0], device, precision);
        // Chinese edits come with their types.
        let lacks_types = prints_types && generator.language().is_english();
        let reranker = reranker.as_ref().map(|file| file.load(device, precision)).transpose()?;
        Ok((generator, reranker, lacks_types.then(types).transpose()?))
    })?;
    let corrector = Corrector {
        rewriter,
        mode: Mode { layout, plain: args.plain },
        search: args.search(),
        thresholds: args.threshold.map_or_else(Thresholds::default, Thresholds::uniform),
        reranker,
    };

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
            if let Some(types) = &types {
                types.add(&mut window, layout)?;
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
