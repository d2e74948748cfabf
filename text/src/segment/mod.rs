//! From a stream of bytes to the sentences that the model reads.
//!
//! `cutter` makes lines, `blocks` finds their prose, `wrap` joins hard-wrapped lines, `inline`
//! hides markup, and `divide` makes sentences. Memory is bounded however long the input is.

mod assembler;
mod blocks;
mod boundary;
mod chinese;
mod cutter;
mod divide;
mod html;
mod inline;
mod sentence;
mod split;
mod technical;
#[cfg(test)]
mod tests;
mod view;
mod wrap;

use std::io::BufRead;
use std::path::Path;

use assembler::Assembler;
use cutter::Cutter;
pub use cutter::InvalidUtf8;
pub use sentence::Sentence;

use crate::edit::Unchecked;
use crate::language::Language;
use crate::lines;

/// How an input is laid out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// Plain text, Markdown or HTML, as people write it.
    #[default]
    Prose,
    /// One sentence a line.
    Lines,
    /// One sentence a line, as space-separated benchmark tokens.
    Tokenized,
}

/// How to read an input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    pub layout: Layout,
    /// Protect nothing and filter nothing.
    pub plain: bool,
}

impl Mode {
    /// Whether lines go to the model and come back from it byte for byte.
    pub(crate) fn is_verbatim(self) -> bool {
        self.plain && self.layout == Layout::Lines
    }
}

/// A stretch of input that no sentence crosses: whole lines, or a piece of a very long one.
/// The texts of all passages add up to the input.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Passage {
    pub text: String,
    pub sentences: Vec<Sentence>,
    pub unchecked: Vec<Unchecked>,
    /// The model's language, for which the text was divided.
    pub language: Language,
}

/// Turns bytes into passages, each as soon as it is complete.
pub struct Segmenter<'a> {
    cutter: Cutter,
    assembler: Assembler<'a>,
}

impl<'a> Segmenter<'a> {
    /// `fits` tells whether a text is short enough for the model.
    pub fn new(mode: Mode, fits: &'a dyn Fn(&str) -> bool) -> Self {
        Self { cutter: Cutter::default(), assembler: Assembler::new(mode, fits) }
    }

    /// Divides the text for a model of `language`, and not for an English one.
    pub fn in_language(mut self, language: Language) -> Self {
        self.assembler.set_language(language);
        self
    }

    /// Reads more bytes, which may stop anywhere, and returns the passages that they complete.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<Passage>, InvalidUtf8> {
        self.cutter.push(bytes, |piece, cut| self.assembler.add(piece, cut))?;
        Ok(self.assembler.take_complete())
    }

    /// Ends the input and returns the remaining passages.
    pub fn finish(mut self) -> Result<Vec<Passage>, InvalidUtf8> {
        self.cutter.finish(|piece, cut| self.assembler.add(piece, cut))?;
        Ok(self.assembler.finish())
    }
}

/// Checks that a stream is UTF-8, in bounded memory, before any of it is corrected.
pub fn validate(mut input: impl BufRead, path: &Path) -> Result<(), lines::Error> {
    let mut cutter = Cutter::default();
    loop {
        let bytes = input.fill_buf().map_err(|cause| lines::Error::in_file(path, cause))?;
        let len = bytes.len();
        if len == 0 {
            return cutter.finish(|_, _| ()).map_err(|fault| fault.in_file(path));
        }
        cutter.push(bytes, |_, _| ()).map_err(|fault| fault.in_file(path))?;
        input.consume(len);
    }
}
