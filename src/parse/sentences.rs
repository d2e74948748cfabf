//! Text as a stream of sentences that are yet to be parsed.

use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{iter, panic, thread};

use emend_text::language::Language;
use emend_text::lines::{self, Error};
use emend_text::segment::{Layout, Mode, Passage, Segmenter};
use emend_text::tree::Tree;
use emend_text::tree::conll::{self, Columns};

/// Enough to fill several of the parser's batches, and few enough that output keeps flowing.
const WORDS_AT_ONCE: usize = 8192;
const QUEUED_SENTENCES: usize = 64;
/// After this much silence the input counts as paused, and what has come is parsed.
const PAUSE: Duration = Duration::from_millis(20);

pub(super) type Lines = Box<dyn Iterator<Item = Result<String, Error>> + Send>;
type Sentences = Box<dyn Iterator<Item = Result<Tree, Error>>>;

/// What the input holds.
#[derive(Clone, Copy)]
pub(super) enum Reading {
    Conllu,
    Text(Layout),
}

impl Reading {
    /// Reads the whole file, and so finds any fault in it.
    pub fn count(self, path: &Path, language: Language) -> Result<u64, Error> {
        self.sentences(Box::new(lines::open(path)?), path, language)
            .map(|tree| tree.map(|_| 1))
            .sum()
    }

    /// Full batches or, if the input pauses, all the sentences that are complete. A blocking read
    /// cannot be timed out, so a thread does the reading.
    pub fn batches(
        self,
        lines: Lines,
        path: &Path,
        language: Language,
    ) -> impl Iterator<Item = Result<Vec<Tree>, Error>> {
        let path = path.to_owned();
        let (sender, receiver) = mpsc::sync_channel(QUEUED_SENTENCES);
        let mut reader = Some(thread::spawn(move || {
            self.sentences(lines, &path, language).try_for_each(|tree| sender.send(tree).ok())
        }));
        iter::from_fn(move || match receiver.recv() {
            Ok(first) => Some(first.and_then(|first| fill_batch(first, &receiver))),
            // A panic must not pass for the end of the input.
            Err(_) => panic::resume_unwind(reader.take()?.join().err()?),
        })
    }

    fn sentences(self, lines: Lines, path: &Path, language: Language) -> Sentences {
        match self {
            Self::Conllu => Box::new(
                conll::parse(lines, path, Columns::Forms)
                    .map(move |tree| Ok(language.retokenize(tree?))),
            ),
            Self::Text(Layout::Prose) => prose(lines, path, language),
            Self::Text(Layout::Lines) => Box::new(lines.map(move |line| Ok(language.tree(&line?)))),
            Self::Text(Layout::Tokenized) => {
                Box::new(lines.map(move |line| Ok(language.tokenized_tree(&line?))))
            }
        }
    }
}

fn fill_batch(first: Tree, rest: &Receiver<Result<Tree, Error>>) -> Result<Vec<Tree>, Error> {
    let (mut words, mut trees) = (first.words.len(), vec![first]);
    while words < WORDS_AT_ONCE
        && let Some(tree) = rest.recv_timeout(PAUSE).ok().transpose()?
    {
        words += tree.words.len().max(1);
        trees.push(tree);
    }
    Ok(trees)
}

/// The sentences that `correct --plain` would find, however long they are.
fn prose(mut lines: Lines, path: &Path, language: Language) -> Sentences {
    let path = path.to_owned();
    let mode = Mode { layout: Layout::Prose, plain: true };
    let mut segmenter = Some(Segmenter::new(mode, &|_| true).in_language(language));
    let passages = iter::from_fn(move || {
        let passages = match lines.next() {
            Some(Ok(line)) => segmenter.as_mut()?.push((line + "\n").as_bytes()),
            Some(Err(error)) => return Some(Err(error)),
            None => segmenter.take()?.finish(),
        };
        Some(passages.map_err(|fault| fault.in_file(&path)))
    });
    Box::new(passages.flat_map(|passages| match passages {
        Ok(passages) => passages.iter().flat_map(sentences_of).map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }))
}

fn sentences_of(passage: &Passage) -> impl Iterator<Item = Tree> {
    passage
        .sentences
        .iter()
        .map(|sentence| passage.language.tree(&passage.text[sentence.span.clone()]))
}
