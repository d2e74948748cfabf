//! `emend project`: GOPar's training trees, from sentences and their corrections.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use emend_infer::{Parser, Relations};
use emend_text::language::Language;
use emend_text::lines::{self, Error, display_name};
use emend_text::tree::conll::{self, Columns};
use emend_text::tree::{Tree, project};
use indicatif::{ProgressBar, ProgressFinish};

use crate::input::can_be_read_twice;
use crate::options::{ModelOptions, note};
use crate::output::Output;
use crate::score::check_stdin_is_read_once;

/// Enough to fill the parser's batches, and few enough that their trees take little memory.
const PAIRS_AT_ONCE: usize = 256;

#[derive(clap::Args)]
pub struct Args {
    /// The erroneous sentences, space-tokenised unless Chinese, one on each line; `-` is standard input
    #[arg(long, value_name = "FILE", default_value = "-")]
    source: PathBuf,
    /// Their corrections, in the same form
    #[arg(long, value_name = "FILE")]
    target: PathBuf,
    /// The corrections' trees, as CoNLL-U or CoNLL-X [default: parse them]
    #[arg(long, value_name = "FILE")]
    trees: Option<PathBuf>,
    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(args: Args) -> Result<()> {
    let files = [&*args.source, &args.target].into_iter().chain(args.trees.as_deref());
    check_stdin_is_read_once(files)?;
    let (sources, targets) = read_pairs(&args.source, &args.target)?;
    let parser = args.model.parser()?;
    let open = |path| Treebank::open(path, &args.target, targets.len(), parser.language());
    if let Some(path) = args.trees.as_deref().filter(|path| can_be_read_twice(path)) {
        open(path)?.check(&targets)?;
    }
    let mut treebank = args.trees.as_deref().map(open).transpose()?;

    let progress = ProgressBar::new(targets.len() as u64).with_finish(ProgressFinish::AndClear);
    let mut out = Output::guarded();
    let (mut skipped, mut first_skipped) = (0, None);
    let batches = sources.chunks(PAIRS_AT_ONCE).zip(targets.chunks(PAIRS_AT_ONCE));
    for ((sources, targets), first_line) in batches.zip((1..).step_by(PAIRS_AT_ONCE)) {
        let given = treebank.as_mut().map(|trees| trees.take(targets, first_line)).transpose()?;
        let results = project_batch(&parser, sources, targets, given)?;
        progress.suspend(|| {
            for (result, line) in results.into_iter().zip(first_line..) {
                match result {
                    Ok(tree) => conll::write(&mut out, &with_comments(tree, line))?,
                    Err(cause) => {
                        skipped += 1;
                        first_skipped.get_or_insert((line, cause));
                    }
                }
            }
            out.flush()
        })?;
        progress.inc(targets.len() as u64);
    }
    drop(progress);
    if let Some((line, cause)) = first_skipped {
        note(format_args!("pairs skipped: {skipped}; the first is on line {line}: {cause}"));
    }
    Ok(())
}

/// Each pair's projection. The parser tags both sides for ERRANT, even if the trees are `given`.
fn project_batch(
    parser: &Parser,
    sources: &[String],
    targets: &[String],
    given: Option<Vec<Tree>>,
) -> Result<Vec<Result<Tree, project::Error>>> {
    let trees_of = |lines: &[String]| -> Vec<Tree> {
        lines.iter().map(|line| parser.language().tokenized_tree(line)).collect()
    };
    let (mut sources, mut targets) = (trees_of(sources), trees_of(targets));
    if parser.language() == Language::Chinese {
        return project_characters(parser, &sources, targets, given);
    }
    parser.parse(&mut sources, Relations::Ordinary)?;
    parser.parse(&mut targets, Relations::Ordinary)?;
    let trees = given.as_ref().unwrap_or(&targets);
    let project = |((source, target), tree): ((&Tree, &Tree), &Tree)| {
        let edits = project::align(&target.words, &source.words)?;
        project::project(tree, &source.forms(), &edits)
    };
    Ok(sources.iter().zip(&targets).zip(trees).map(project).collect())
}

/// ChERRANT needs no tags, so only the targets are parsed, and only if no trees are `given`.
fn project_characters(
    parser: &Parser,
    sources: &[Tree],
    mut targets: Vec<Tree>,
    given: Option<Vec<Tree>>,
) -> Result<Vec<Result<Tree, project::Error>>> {
    match given {
        Some(trees) => targets = trees,
        None => parser.parse(&mut targets, Relations::Ordinary)?,
    }
    let pairs = sources.iter().zip(&targets);
    Ok(pairs.map(|(source, tree)| project::project_characters(tree, &source.forms())).collect())
}

fn with_comments(tree: Tree, line: usize) -> Tree {
    let comments = vec![format!("sent_id = {line}"), format!("text = {}", tree.forms().join(" "))];
    Tree { comments, ..tree }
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

/// A file with one tree for each line of the `target` file that is not blank.
struct Treebank<'a> {
    trees: Box<dyn Iterator<Item = Result<Tree, Error>>>,
    name: String,
    target: &'a Path,
    target_lines: usize,
    language: Language,
}

impl<'a> Treebank<'a> {
    fn open(
        path: &Path,
        target: &'a Path,
        target_lines: usize,
        language: Language,
    ) -> Result<Self> {
        let trees = conll::open(path, Columns::All)?;
        let trees = Box::new(trees.map(move |tree| Ok(language.retokenize(tree?))));
        Ok(Self { trees, name: display_name(path), target, target_lines, language })
    }

    /// The trees of the next `lines`, which start at line number `first`.
    fn take(&mut self, lines: &[String], first: usize) -> Result<Vec<Tree>> {
        let trees = lines.iter().zip(first..).map(|(line, number)| self.tree_of(line, number));
        let trees = trees.collect::<Result<_>>()?;
        if first + lines.len() > self.target_lines {
            self.expect_end()?;
        }
        Ok(trees)
    }

    /// Finds any fault that taking all the `lines` would.
    fn check(mut self, lines: &[String]) -> Result<()> {
        lines
            .iter()
            .zip(1..)
            .try_for_each(|(line, number)| self.tree_of(line, number).map(drop))?;
        self.expect_end()
    }

    fn expect_end(&mut self) -> Result<()> {
        let (name, target) = (&self.name, display_name(self.target));
        let extra = self.trees.next().transpose()?;
        ensure!(extra.is_none(), "{name} has more trees than {target} has sentences");
        Ok(())
    }

    fn tree_of(&mut self, line: &str, number: usize) -> Result<Tree> {
        let (sentence, name) = (self.language.tokenized_tree(line), &self.name);
        if sentence.words.is_empty() {
            return Ok(sentence);
        }
        let cause = match self.trees.next().transpose()? {
            Some(tree) if tree.forms() == sentence.forms() => return Ok(tree),
            Some(tree) => {
                format!("its tree in {name} has other words: {:?}", tree.forms().join(" "))
            }
            None => format!("{name} has no tree left for it"),
        };
        bail!(Error::at_line(self.target, number, cause))
    }
}
