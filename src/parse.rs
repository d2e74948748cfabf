//! `emend parse`

mod input;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use emend_infer::Relations;
use emend_text::tree::conll::{self, Columns};
use emend_text::tree::{Tree, svg};
use emend_text::{lines, output};
use indicatif::{ProgressBar, ProgressStyle};

use crate::options::ModelOptions;
use input::Sentences;

/// Enough to fill several batches, and few enough that output keeps flowing.
const WORDS_AT_ONCE: usize = 8192;

#[derive(clap::Args)]
pub struct Args {
    /// UTF-8 prose; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Treat each line as one sentence
    #[arg(long)]
    lines: bool,
    /// As --lines, with space-separated words
    #[arg(long)]
    tokenized: bool,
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

impl Args {
    fn sentences(&self) -> Result<Sentences> {
        Ok(match (self.conllu, self.tokenized, self.lines) {
            (true, ..) => Box::new(conll::open(&self.file, Columns::Forms)?),
            (_, true, _) => {
                input::lines(&self.file, |line| Tree::from_forms(line.split_whitespace()))?
            }
            (_, _, true) => input::lines(&self.file, Tree::from_text)?,
            _ => input::prose(&self.file)?,
        })
    }
}

pub fn run(args: Args) -> Result<()> {
    let mut sentences = args.sentences()?.peekable();
    let parser = args.model.parser()?;
    let relations = if args.no_error_labels { Relations::Ordinary } else { Relations::All };
    let is_typed = lines::is_stdin(&args.file) && io::stdin().is_terminal();
    let progress = if is_typed { ProgressBar::hidden() } else { spinner()? };
    let mut out = BufWriter::new(io::stdout().lock());
    let mut pictured = Vec::new();
    while sentences.peek().is_some() {
        let mut trees = take_words(&mut sentences, if is_typed { 1 } else { WORDS_AT_ONCE })?;
        parser.parse(&mut trees, relations)?;
        progress.inc(trees.len() as u64);
        match args.format {
            Format::Svg => pictured.append(&mut trees),
            Format::Conllu => progress.suspend(|| {
                trees.iter().try_for_each(|tree| write_conllu(&mut out, tree))?;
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

/// A terminal would obey the input's control characters, so there they are spelt out.
fn write_conllu(out: &mut impl Write, tree: &Tree) -> io::Result<()> {
    if !io::stdout().is_terminal() {
        return conll::write(out, tree);
    }
    let mut text = Vec::new();
    conll::write(&mut text, tree)?;
    String::from_utf8_lossy(&text)
        .lines()
        .try_for_each(|line| writeln!(out, "{}", output::visible(line)))
}

/// The next sentences, until they have `enough` words.
fn take_words(
    sentences: impl Iterator<Item = Result<Tree, lines::Error>>,
    enough: usize,
) -> Result<Vec<Tree>> {
    let (mut trees, mut words) = (Vec::new(), 0);
    for tree in sentences {
        let tree = tree?;
        words += tree.words.len().max(1);
        trees.push(tree);
        if words >= enough {
            break;
        }
    }
    Ok(trees)
}

/// Shown only if standard error is a terminal.
fn spinner() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} {pos} sentences parsed in {elapsed}")?;
    let bar = ProgressBar::no_length().with_style(style);
    bar.enable_steady_tick(Duration::from_millis(200));
    Ok(bar)
}
