//! CoNLL-U, and its ancestor CoNLL-X, which has the same ten columns and only plain word lines.
//!
//! The enhanced graph (empty nodes and the ninth column) is not part of a tree, and is left out.

mod read;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::io::{self, Write};

pub use self::read::{Columns, open, parse, read};
use super::{Multiword, Tree, UNSPECIFIED, Word};

/// Writes `tree` as CoNLL-U, with the blank line that ends it. A tree without words is no sentence.
pub fn write(out: &mut impl Write, tree: &Tree) -> io::Result<()> {
    if tree.words.is_empty() {
        return Ok(());
    }
    for comment in &tree.comments {
        writeln!(out, "# {}", field(comment))?;
    }
    let mut multiwords = tree.multiwords.iter().peekable();
    for (id, word) in (1..).zip(&tree.words) {
        if let Some(Multiword { last, form, misc, .. }) = multiwords.next_if(|m| m.first == id) {
            writeln!(out, "{id}-{last}\t{}\t_\t_\t_\t_\t_\t_\t_\t{}", field(form), field(misc))?;
        }
        write_word(out, id, word, &word.misc)?;
    }
    writeln!(out)
}

/// Writes `tree` as CoNLL-X, which has no comments, multiword tokens or notes.
pub fn write_x(out: &mut impl Write, tree: &Tree) -> io::Result<()> {
    for (id, word) in (1..).zip(&tree.words) {
        write_word(out, id, word, UNSPECIFIED)?;
    }
    if tree.words.is_empty() { Ok(()) } else { writeln!(out) }
}

fn write_word(out: &mut impl Write, id: usize, word: &Word, misc: &str) -> io::Result<()> {
    write!(out, "{id}")?;
    for text in [&word.form, &word.lemma, &word.upos, &word.xpos, &word.features] {
        write!(out, "\t{}", field(text))?;
    }
    writeln!(out, "\t{}\t{}\t_\t{}", word.head, field(&word.relation), field(misc))
}

/// `text` as a field, which cannot be empty or hold the format's separators.
fn field(text: &str) -> Cow<'_, str> {
    const SEPARATORS: [char; 3] = ['\t', '\n', '\r'];
    match text {
        "" => UNSPECIFIED.into(),
        _ if text.contains(SEPARATORS) => text.replace(SEPARATORS, " ").into(),
        _ => text.into(),
    }
}
