//! `emend parse`

mod sentences;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use emend_infer::Relations;
use emend_text::language::Language;
use emend_text::lines;
use emend_text::tree::{conll, svg};
use indicatif::ProgressBar;

use crate::input::{LayoutOptions, can_be_read_twice, is_typed};
use crate::options::ModelOptions;
use crate::output::Output;
use crate::progress::bar;
use sentences::Reading;

#[derive(clap::Args)]
pub struct Args {
    /// UTF-8 prose; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    layout: LayoutOptions,
    /// Read CoNLL-U or CoNLL-X, of which only ID and FORM are used
    #[arg(long, conflicts_with_all = ["lines", "tokenized"])]
    conllu: bool,
    /// Give each word its best label outside S, R and M; heads are unchanged
    #[arg(long)]
    no_error_labels: bool,
    /// What to print
    #[arg(long, value_enum, default_value = "conllu")]
    format: Format,
    #[command(flatten)]
    model: ModelOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Conllu,
    Svg,
}

pub fn run(args: Args) -> Result<()> {
    let reading = if args.conllu { Reading::Conllu } else { Reading::Text(args.layout.get()) };
    let count = |language| {
        can_be_read_twice(&args.file).then(|| reading.count(&args.file, language)).transpose()
    };
    // Faults are found before the model loads, though only the model knows the language.
    let (total, lines) = (count(Language::English)?, lines::open(&args.file)?);
    let parser = args.model.parser()?;
    let language = parser.language();
    let total = if language.is_english() { total } else { count(language)? };
    let batches = reading.batches(Box::new(lines), &args.file, language);
    let relations = if args.no_error_labels { Relations::Ordinary } else { Relations::All };

    let progress = match total {
        _ if is_typed(&args.file) => ProgressBar::hidden(),
        Some(_) => bar(total, "{spinner} {wide_bar} {pos}/{len} sentences, {eta} left"),
        None => bar(total, "{spinner} {pos} sentences parsed in {elapsed}"),
    };
    let mut out = Output::guarded();
    let mut pictured = Vec::new();
    for trees in batches {
        let mut trees = trees?;
        parser.parse(&mut trees, relations)?;
        progress.inc(trees.len() as u64);
        match args.format {
            Format::Svg => pictured.append(&mut trees),
            Format::Conllu => progress.suspend(|| {
                trees.iter().try_for_each(|tree| conll::write(&mut out, tree))?;
                out.flush()
            })?,
        }
    }
    progress.finish_and_clear();
    if args.format == Format::Svg {
        svg::write(&mut out, &pictured)?;
    }
    Ok(out.flush()?)
}
