//! Text as a stream of sentences that are yet to be parsed.

use std::path::Path;

use emend_text::lines::{self, Error};
use emend_text::segment::{Layout, Mode, Passage, Segmenter};
use emend_text::tree::Tree;

pub(super) type Sentences = Box<dyn Iterator<Item = Result<Tree, Error>>>;

/// One sentence for each line.
pub(super) fn lines(path: &Path, words_of: fn(&str) -> Tree) -> Result<Sentences, Error> {
    Ok(Box::new(lines::open(path)?.map(move |line| Ok(words_of(&line?)))))
}

/// The sentences that `correct --plain` would find, however long they are.
pub(super) fn prose(path: &Path) -> Result<Sentences, Error> {
    let (mut lines, path) = (lines::open(path)?, path.to_owned());
    let mut segmenter =
        Some(Segmenter::new(Mode { layout: Layout::Prose, plain: true }, &|_| true));
    let passages = std::iter::from_fn(move || {
        let passages = match lines.next() {
            Some(Ok(line)) => segmenter.as_mut()?.push((line + "\n").as_bytes()),
            Some(Err(error)) => return Some(Err(error)),
            None => segmenter.take()?.finish(),
        };
        Some(passages.map_err(|fault| fault.in_file(&path)))
    });
    Ok(Box::new(passages.flat_map(|passages| match passages {
        Ok(passages) => passages.iter().flat_map(sentences_of).map(Ok).collect(),
        Err(error) => vec![Err(error)],
    })))
}

fn sentences_of(passage: &Passage) -> impl Iterator<Item = Tree> {
    passage.sentences.iter().map(|sentence| Tree::from_text(&passage.text[sentence.span.clone()]))
}
