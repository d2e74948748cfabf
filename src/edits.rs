//! `emend edits`: ERRANT's edits between sentences and their corrections, as M2.

mod chinese;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use emend_infer::{Parser, Relations};
use emend_text::errant::{Analyses, Versions};
use emend_text::language::Language;
use emend_text::{lines, m2};
use indicatif::ProgressBar;

pub use self::chinese::TableOptions;
use crate::options::ModelOptions;
use crate::output::Output;
use crate::score::check_stdin_is_read_once;

/// Enough to fill the parser's batches, and few enough that their trees take little memory.
const SENTENCES_AT_ONCE: usize = 256;

#[derive(clap::Args)]
pub struct Args {
    /// The uncorrected sentences, one on each line; `-` is standard input. English is
    /// space-tokenised. Chinese is unsegmented, and may be in MuCGEC's columns
    #[arg(long, value_name = "FILE", default_value = "-")]
    source: PathBuf,
    /// Their corrections, one file for each annotator. A blank line gives no correction
    #[arg(long, value_name = "FILE", num_args = 1..)]
    #[arg(required_unless_present = "lang", required_if_eq("lang", "en"))]
    target: Vec<PathBuf>,
    /// The sentences' language: en or zh
    #[arg(long, default_value = "en")]
    lang: Language,
    #[command(flatten)]
    tables: TableOptions,
    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(args: Args) -> Result<()> {
    check_stdin_is_read_once(args.target.iter().chain([&args.source]).map(PathBuf::as_path))?;
    if args.lang == Language::Chinese {
        return chinese::run(&args.source, &args.target, &args.tables.load()?);
    }
    ensure!(args.tables.tables.is_none(), "--tables is for Chinese; add --lang zh");
    let sentences = read(&args.source, &args.target)?;
    let parser = args.model.parser()?;
    let mut out = Output::guarded();
    extract(&parser, &sentences, &args.source, |sentence| Ok(write!(out, "{sentence}")?))?;
    Ok(out.flush()?)
}

fn read(source: &Path, targets: &[PathBuf]) -> Result<Vec<Versions>> {
    let sources = lines::read(source)?;
    let corrections =
        targets.iter().map(|path| lines::read(path)).collect::<Result<Vec<_>, _>>()?;
    // Blank lines at the end are sentences only if every file has them.
    let shortest = corrections.iter().map(Vec::len).fold(sources.len(), usize::min);
    let count = shortest.max(lines::trim_end(&sources).len());
    for (path, lines) in targets.iter().zip(&corrections) {
        check_count(lines, path, count, source)?;
    }
    let versions = |(index, source): (usize, String)| {
        let targets = (0..).zip(corrections.iter().map(|lines| lines[index].clone()));
        Versions { source, targets: targets.filter(|(_, line)| !line.trim().is_empty()).collect() }
    };
    Ok(sources.into_iter().take(count).enumerate().map(versions).collect())
}

/// Checks that the `lines` of `path` are one for each of the `count` sentences of `source`.
fn check_count(lines: &[String], path: &Path, count: usize, source: &Path) -> Result<()> {
    ensure!(
        lines::has_count(lines, count),
        "line counts differ: {count} in {}, {} in {}; a missing correction is a blank line",
        lines::display_name(source),
        lines.len(),
        lines::display_name(path),
    );
    Ok(())
}

/// Passes each sentence's edits to `deliver`, in order. Errors call the sentences' file `path`.
pub fn extract(
    parser: &Parser,
    sentences: &[Versions],
    path: &Path,
    mut deliver: impl FnMut(m2::Sentence) -> Result<()>,
) -> Result<()> {
    for (versions, number) in sentences.iter().zip(1..) {
        let place = || format!("{}, sentence {number}", lines::display_name(path));
        versions.check().with_context(place)?;
    }
    let progress = ProgressBar::new(sentences.len() as u64);
    for batch in sentences.chunks(SENTENCES_AT_ONCE) {
        let parse = |trees: &mut _| parser.parse(trees, Relations::Ordinary);
        let analyses = Analyses::new(batch.iter().flat_map(Versions::to_parse), parse)?;
        progress.suspend(|| batch.iter().try_for_each(|each| deliver(each.to_m2(&analyses)?)))?;
        progress.inc(batch.len() as u64);
    }
    progress.finish_and_clear();
    Ok(())
}
