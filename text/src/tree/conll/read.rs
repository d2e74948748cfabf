//! Reading trees, one sentence at a time.

use std::path::Path;

use crate::lines::{self, Error};
use crate::tree::{Multiword, Tree, UNSPECIFIED, Word, check_heads};

const COLUMN_NAMES: [&str; 10] =
    ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"];
const MISC: usize = 9;

/// How much of each line is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Columns {
    /// All ten. Each sentence must be one tree with a single root.
    All,
    /// ID and FORM. The others may be absent, or hold anything.
    Forms,
}

/// Streams the sentences of a CoNLL-U or CoNLL-X file (`-` is standard input). Each has at least
/// one word. The stream ends after its first error.
pub fn open(
    path: &Path,
    columns: Columns,
) -> Result<impl Iterator<Item = Result<Tree, Error>> + use<>, Error> {
    Ok(parse(lines::open(path)?, path, columns))
}

/// As [`open`], for the `lines` of the file at `path`.
pub fn parse<L: Iterator<Item = Result<String, Error>>>(
    lines: L,
    path: &Path,
    columns: Columns,
) -> impl Iterator<Item = Result<Tree, Error>> + use<L> {
    let mut lines = lines.zip(1..).fuse();
    let path = path.to_owned();
    let mut failed = false;
    std::iter::from_fn(move || {
        let tree = if failed { None } else { next_tree(&mut lines, &path, columns).transpose() };
        failed = matches!(tree, None | Some(Err(_)));
        tree
    })
}

/// All the sentences that [`open`] would stream.
pub fn read(path: &Path, columns: Columns) -> Result<Vec<Tree>, Error> {
    open(path, columns)?.collect()
}

fn next_tree(
    lines: &mut impl Iterator<Item = (Result<String, Error>, usize)>,
    path: &Path,
    columns: Columns,
) -> Result<Option<Tree>, Error> {
    let mut sentence = Sentence::default();
    for (line, number) in lines {
        let line = line?;
        if !line.trim().is_empty() {
            sentence
                .add(&line, number, columns)
                .map_err(|why| Error::at_line(path, number, why))?;
        } else if !sentence.tree.words.is_empty() {
            break;
        }
    }
    sentence.check(columns).map_err(|(number, cause)| Error::at_line(path, number, cause))?;
    Ok(Some(sentence.tree).filter(|tree| !tree.words.is_empty()))
}

/// The sentence being read, and the lines that its parts came from.
#[derive(Default)]
struct Sentence {
    tree: Tree,
    word_lines: Vec<usize>,
    last_multiword_line: usize,
}

impl Sentence {
    fn add(&mut self, line: &str, number: usize, columns: Columns) -> Result<(), String> {
        if let Some(comment) = line.trim_start().strip_prefix('#') {
            self.tree.comments.push(comment.trim().to_owned());
            return Ok(());
        }
        let fields = split(line, columns)?;
        let next = self.tree.words.len() + 1;
        match Id::parse(fields[0])? {
            Id::Word(id) if id == next => {
                self.tree.words.push(word(&fields)?);
                self.word_lines.push(number);
            }
            Id::Multiword(first, last) if first == next => {
                self.add_multiword(first, last, &fields)?;
                self.last_multiword_line = number;
            }
            Id::EmptyNode { after } if after == next - 1 => {}
            Id::Word(1) | Id::Multiword(1, _) => {
                return Err(format!("expected word {next}, or a blank line before a new sentence"));
            }
            _ => return Err(format!("expected word {next}, found ID {}", fields[0])),
        }
        Ok(())
    }

    fn add_multiword(&mut self, first: usize, last: usize, fields: &[&str]) -> Result<(), String> {
        if last <= first {
            return Err(format!("the range {first}-{last} must span at least two words"));
        }
        if self.tree.multiwords.last().is_some_and(|previous| previous.last >= first) {
            return Err(format!("the range {first}-{last} overlaps the one before it"));
        }
        let (form, misc) = (fields[1].into(), fields.get(MISC).unwrap_or(&UNSPECIFIED).to_string());
        self.tree.multiwords.push(Multiword { first, last, form, misc });
        Ok(())
    }

    /// The line and cause of any fault that only the whole sentence shows.
    fn check(&self, columns: Columns) -> Result<(), (usize, String)> {
        if let Some(Multiword { first, last, .. }) = self.tree.multiwords.last()
            && *last > self.tree.words.len()
        {
            let cause = format!("the range {first}-{last} runs past the end of the sentence");
            return Err((self.last_multiword_line, cause));
        }
        match columns {
            Columns::Forms => Ok(()),
            Columns::All => check_heads(&self.tree.heads())
                .map_err(|fault| (self.word_lines[fault.word() - 1], fault.to_string())),
        }
    }
}

enum Id {
    Word(usize),
    Multiword(usize, usize),
    EmptyNode { after: usize },
}

impl Id {
    fn parse(text: &str) -> Result<Self, String> {
        let pair = |separator| {
            let (left, right) = text.split_once(separator)?;
            Some((left.parse().ok()?, right.parse().ok()?))
        };
        (text.parse().ok().map(Self::Word))
            .or_else(|| pair('-').map(|(first, last)| Self::Multiword(first, last)))
            .or_else(|| pair('.').map(|(after, _)| Self::EmptyNode { after }))
            .ok_or_else(|| format!("ID must look like 3, 3-4 or 3.1, but is {text:?}"))
    }
}

/// The fields that `columns` asks for, none of them empty.
fn split(line: &str, columns: Columns) -> Result<Vec<&str>, String> {
    let mut fields: Vec<&str> = line.trim_end().split('\t').map(str::trim).collect();
    let (expected, found) = match columns {
        Columns::All => (COLUMN_NAMES.len(), fields.len()),
        Columns::Forms => (2, fields.len().min(2)),
    };
    if found != expected {
        return Err(format!("expected {expected} tab-separated columns, found {found}"));
    }
    fields.truncate(expected);
    match fields.iter().position(|field| field.is_empty()) {
        Some(empty) => Err(format!("{} is empty; write _ for no value", COLUMN_NAMES[empty])),
        None => Ok(fields),
    }
}

fn word(fields: &[&str]) -> Result<Word, String> {
    let &[_, form, lemma, upos, xpos, features, head, relation, _, misc] = fields else {
        return Ok(Word::new(fields[1]));
    };
    Ok(Word {
        form: form.into(),
        lemma: lemma.into(),
        upos: upos.into(),
        xpos: xpos.into(),
        features: features.into(),
        head: head.parse().map_err(|_| format!("HEAD must be a number, but is {head:?}"))?,
        relation: relation.into(),
        misc: misc.into(),
    })
}
