//! Writing corrections as text, JSON, M2 or a diff.

mod diff;
mod json;
mod m2;

use std::io::{self, Write};

pub(crate) use self::json::write_line as write_json_line;
use crate::correction::Correction;
use crate::segment::Layout;

/// The most source bytes held for one JSON object, or for one line in a line-based format.
pub const MOST_BUFFERED: usize = 50_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    M2,
    Diff { colour: bool },
}

/// Writes the corrections of one input, each as soon as its format allows.
pub struct Printer<'a, W> {
    out: W,
    name: &'a str,
    format: Format,
    layout: Layout,
    nbest: usize,
    diff: diff::Diff<'a>,
    /// What has arrived of the line or document that will be written whole.
    pending: Correction,
}

impl<'a, W: Write> Printer<'a, W> {
    /// `name` is what diffs and errors call the input. `nbest` is the length of the n-best lists.
    pub fn new(out: W, name: &'a str, format: Format, layout: Layout, nbest: usize) -> Self {
        let diff = diff::Diff::new(name, format == Format::Diff { colour: true });
        Self { out, name, format, layout, nbest, diff, pending: Correction::default() }
    }

    /// Takes the next stretch of the input.
    pub fn print(&mut self, mut correction: Correction) -> io::Result<()> {
        let is_prose = self.layout == Layout::Prose;
        let is_document = self.format == Format::Json && is_prose;
        if is_document && self.nbest == 1 {
            // Only the edits are written, and a long document has millions of sentences.
            correction.sentences.retain(|sentence| !sentence.edits(0).is_empty());
        }
        self.pending.append(correction);
        if !is_document && self.pending.source.len() > MOST_BUFFERED {
            let (name, megabytes) = (self.name, MOST_BUFFERED / 1_000_000);
            let message =
                format!("{name}: a line is longer than {megabytes} MB; use --format text");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        let is_complete = match self.format {
            Format::Text if self.nbest == 1 => true,
            Format::M2 if is_prose => true,
            _ => !is_document && self.pending.source.ends_with('\n'),
        };
        if is_complete { self.write_pending() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    /// Ends the input.
    pub fn finish(mut self) -> io::Result<()> {
        if !self.pending.source.is_empty()
            || (self.format, self.layout) == (Format::Json, Layout::Prose)
        {
            self.write_pending()?;
        }
        self.out.flush()
    }

    fn write_pending(&mut self) -> io::Result<()> {
        let mut correction = std::mem::take(&mut self.pending);
        let is_listed = match self.format {
            Format::Text => self.nbest > 1,
            Format::Json => self.layout != Layout::Prose,
            _ => false,
        };
        if is_listed {
            correction.source.truncate(without_ending(&correction.source).len());
        }
        match self.format {
            Format::Text if is_listed => (0..self.nbest)
                .try_for_each(|rank| writeln!(self.out, "{}", correction.corrected_at(rank))),
            Format::Text => self.out.write_all(correction.corrected().as_bytes()),
            Format::Json => json::write(&mut self.out, &correction, self.nbest > 1),
            Format::M2 => m2::write(&mut self.out, &correction, self.layout),
            Format::Diff { .. } => self.diff.write(&mut self.out, &correction),
        }
    }
}

/// `line` without its LF or CRLF.
pub(crate) fn without_ending(line: &str) -> &str {
    line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line))
}

/// Whether `c` would command a terminal or reorder what it shows.
fn is_command(c: char) -> bool {
    (c.is_control() && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with such characters spelt out. Formats that are for reading do this even in a pipe,
/// because the pipe usually ends in a pager.
pub(crate) fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_command(c) {
            shown.extend(c.escape_unicode());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// `text` with its line endings as they are, and every other control character spelt out.
pub fn visible_lines(text: &str) -> String {
    let line = |line: &str| visible(without_ending(line)) + &line[without_ending(line).len()..];
    text.split_inclusive('\n').map(line).collect()
}
