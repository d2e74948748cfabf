//! `emend project`: GOPar's training trees, from sentences and their corrections.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use emend_infer::Relations;
use emend_text::lines::{self, Error, display_name};
use emend_text::tree::Tree;
use emend_text::tree::conll::{self, Columns};
use emend_text::tree::project::align_and_project;
use indicatif::{ProgressBar, ProgressFinish};

use crate::options::{ModelOptions, note};
use crate::score::check_stdin_is_read_once;

/// Enough to fill the parser's batches, and few enough that their trees take little memory.
const PAIRS_AT_ONCE: usize = 256;

#[derive(clap::Args)]
pub struct Args {
    /// The erroneous sentences, space-tokenised, one on each line; `-` is standard input
    #[arg(long, value_name = "FILE", default_value = "-")]
    source: PathBuf,
    /// Their corrections, in the same form
    #[arg(long, value_name = "FILE")]
    target: PathBuf,
    /// The corrections' trees, as CoNLL-U or CoNLL-X [default: parse them]
    #[arg(long, value_name = "FILE", conflicts_with = "model")]
    trees: Option<PathBuf>,
    #[command(flatten)]
    model: ModelOptions,
}

/// Gives sentences their analyses. The second argument is the first one's line number.
type Analyse<'a> = Box<dyn FnMut(&mut [Tree], usize) -> Result<()> + 'a>;

pub fn run(args: Args) -> Result<()> {
    check_stdin_is_read_once(
        [&*args.source, &args.target].into_iter().chain(args.trees.as_deref()),
    )?;
    let (sources, targets) = read_pairs(&args.source, &args.target)?;
    let mut analyse: Analyse = match &args.trees {
        Some(path) => from_treebank(path, &args.target, targets.len())?,
        None => {
            let parser = args.model.parser()?;
            Box::new(move |trees, _| parser.parse(trees, Relations::Ordinary))
        }
    };

    let progress = ProgressBar::new(targets.len() as u64).with_finish(ProgressFinish::AndClear);
    let mut out = BufWriter::new(io::stdout().lock());
    let (mut skipped, mut first_skipped) = (0, None);
    let batches = sources.chunks(PAIRS_AT_ONCE).zip(targets.chunks(PAIRS_AT_ONCE));
    for ((sources, targets), first_line) in batches.zip((1..).step_by(PAIRS_AT_ONCE)) {
        let mut trees: Vec<Tree> =
            targets.iter().map(|line| Tree::from_forms(line.split_whitespace())).collect();
        analyse(&mut trees, first_line)?;
        let mut projected = Vec::new();
        for ((source, target), line) in sources.iter().zip(&trees).zip(first_line..) {
            let words: Vec<&str> = source.split_whitespace().collect();
            let comments = vec![format!("sent_id = {line}"), format!("text = {}", words.join(" "))];
            match align_and_project(target, &words) {
                Ok(tree) => projected.push(Tree { comments, ..tree }),
                Err(cause) => {
                    skipped += 1;
                    first_skipped.get_or_insert((line, cause));
                }
            }
        }
        progress.suspend(|| {
            projected.iter().try_for_each(|tree| conll::write(&mut out, tree))?;
            out.flush()
        })?;
        progress.inc(trees.len() as u64);
    }
    drop(progress);
    if let Some((line, cause)) = first_skipped {
        note(format_args!("pairs skipped: {skipped}; the first is on line {line}: {cause}"));
    }
    Ok(())
}

/// Both files' lines, equally many, without the blank ones that both end in.
fn read_pairs(source: &Path, target: &Path) -> Result<(Vec<String>, Vec<String>)> {
    let (mut sources, mut targets) = (lines::read(source)?, lines::read(target)?);
    let count = lines::trim_end(&sources).len().max(lines::trim_end(&targets).len());
    ensure!(
        lines::has_count(&sources, count) && lines::has_count(&targets, count),
        "line counts differ: {} in {}, {} in {}",
        sources.len(),
        display_name(source),
        targets.len(),
        display_name(target),
    );
    sources.truncate(count);
    targets.truncate(count);
    Ok((sources, targets))
}

/// Takes one tree from `path` for each of the `line_count` lines of `target` that is not blank.
fn from_treebank<'a>(path: &'a Path, target: &'a Path, line_count: usize) -> Result<Analyse<'a>> {
    let (mut treebank, name) = (conll::open(path, Columns::All)?, display_name(path));
    Ok(Box::new(move |sentences, first_line| {
        let is_last_batch = first_line + sentences.len() > line_count;
        let numbered = sentences.iter_mut().zip(first_line..);
        for (sentence, line) in numbered.filter(|(sentence, _)| !sentence.words.is_empty()) {
            let cause = match treebank.next().transpose()? {
                Some(tree) if tree.forms() == sentence.forms() => {
                    *sentence = tree;
                    continue;
                }
                Some(tree) => {
                    format!("its tree in {name} has other words: {:?}", tree.forms().join(" "))
                }
                None => format!("{name} has no tree left for it"),
            };
            bail!(Error::at_line(target, line, cause));
        }
        if is_last_batch && treebank.next().transpose()?.is_some() {
            bail!("{name} has more trees than {} has sentences", display_name(target));
        }
        Ok(())
    }))
}
