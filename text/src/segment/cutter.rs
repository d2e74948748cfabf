//! Cutting a byte stream into lines, and endless lines into pieces.

use std::path::Path;

use super::{boundary, html};
use crate::lines;

const NOT_UTF8: &str = "not valid UTF-8; save the text as UTF-8";

/// The most bytes of one line that are held at once.
pub(super) const LONGEST_PIECE: usize = 32 * 1024;

/// The input is not UTF-8.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {NOT_UTF8}")]
pub struct InvalidUtf8 {
    pub line: usize,
}

impl InvalidUtf8 {
    /// The same fault, with the name of its file.
    pub fn in_file(self, path: &Path) -> lines::Error {
        lines::Error::at_line(path, self.line, NOT_UTF8)
    }
}

/// Where a piece of text stops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Cut {
    #[default]
    LineEnd,
    BetweenSentences,
    BetweenWords,
    InsideWord,
}

/// Cuts depend on the bytes alone, never on how they were divided among reads.
#[derive(Default)]
pub(super) struct Cutter {
    pending: Vec<u8>,
    lines: usize,
}

impl Cutter {
    /// Passes each complete line, with its ending, or piece of a long line to `emit`.
    pub fn push(
        &mut self,
        mut bytes: &[u8],
        mut emit: impl FnMut(&str, Cut),
    ) -> Result<(), InvalidUtf8> {
        while !bytes.is_empty() {
            let room = &bytes[..bytes.len().min(LONGEST_PIECE - self.pending.len())];
            let taken = room.iter().position(|&byte| byte == b'\n').map_or(room.len(), |at| at + 1);
            self.pending.extend(&bytes[..taken]);
            bytes = &bytes[taken..];
            if self.pending.ends_with(b"\n") {
                self.finish(&mut emit)?;
            } else if self.pending.len() == LONGEST_PIECE {
                // The last character may be incomplete, so it waits for the next piece.
                let whole = self.pending.iter().rposition(|&byte| byte & 0xc0 != 0x80);
                let text = self.decode(whole.filter(|&at| at > 0).unwrap_or(LONGEST_PIECE))?;
                let (len, cut) = best_cut(text);
                emit(&text[..len], cut);
                self.pending.drain(..len);
            }
        }
        Ok(())
    }

    /// Ends the current line.
    pub fn finish(&mut self, mut emit: impl FnMut(&str, Cut)) -> Result<(), InvalidUtf8> {
        if !self.pending.is_empty() {
            emit(self.decode(self.pending.len())?, Cut::LineEnd);
            self.pending.clear();
            self.lines += 1;
        }
        Ok(())
    }

    fn decode(&self, len: usize) -> Result<&str, InvalidUtf8> {
        str::from_utf8(&self.pending[..len]).map_err(|_| InvalidUtf8 { line: self.lines + 1 })
    }
}

/// The least harmful place in the second half of `text`, outside tags and code spans if possible.
fn best_cut(text: &str) -> (usize, Cut) {
    let is_late = |&at: &usize| at > text.len() / 2;
    let is_outside = |&at: &usize| {
        html::unfinished_tag(&text[..at]).is_none()
            && text[..at].matches('`').count().is_multiple_of(2)
    };
    // Each test of a place reads the text again, so only the last few are tried.
    let sentence_starts = boundary::sentence_starts(text, |_| false);
    let element_starts = text.rmatch_indices("><").map(|(at, _)| at + 1);
    let starts = sentence_starts.into_iter().rev().take(16).chain(element_starts.take(16));
    if let Some(at) = starts.filter(is_late).find(is_outside) {
        return (at, Cut::BetweenSentences);
    }
    let spaces = || text.rmatch_indices([' ', '\t']).map(|(at, _)| at + 1).filter(is_late);
    match spaces().take(64).find(is_outside).or_else(|| spaces().next()) {
        Some(at) => (at, Cut::BetweenWords),
        None => (text.len(), Cut::InsideWord),
    }
}
