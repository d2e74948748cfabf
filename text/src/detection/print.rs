//! Writing detections as marked text, JSON or token labels.

use std::io::{self, Write};

use serde::Serialize;

use super::{Detection, Flag, tokens};
use crate::edit::Unchecked;
use crate::output::{MOST_BUFFERED, visible, visible_lines, without_ending, write_json_line};
use crate::segment::Layout;
use crate::tree::ErrorLabel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The text, with a label such as `[S]` after each incorrect word.
    Text { underline: bool },
    /// One object for each line, or for the whole of a prose text.
    Json,
    /// For tokenised text: each token on a line with `c` or `i`, as detection benchmarks have it.
    Labels,
}

/// Writes the detections of one input, each as soon as its format allows.
pub struct Printer<W> {
    out: W,
    format: Format,
    layout: Layout,
    /// What has arrived of the line or document that will be written whole.
    pending: Detection,
}

impl<W: Write> Printer<W> {
    pub fn new(out: W, format: Format, layout: Layout) -> Self {
        Self { out, format, layout, pending: Detection::default() }
    }

    /// Takes the next stretch of the input.
    pub fn print(&mut self, detection: Detection) -> io::Result<()> {
        self.pending.append(detection);
        if self.pending.source.len() > MOST_BUFFERED {
            let megabytes = MOST_BUFFERED / 1_000_000;
            let message = format!("a line is longer than {megabytes} MB; use --format text");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        let is_complete = match self.format {
            Format::Text { .. } => true,
            _ => !self.is_one_document() && self.pending.source.ends_with('\n'),
        };
        if is_complete { self.write_pending() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    /// Ends the input.
    pub fn finish(mut self) -> io::Result<()> {
        if !self.pending.source.is_empty() || self.is_one_document() {
            self.write_pending()?;
        }
        self.out.flush()
    }

    fn is_one_document(&self) -> bool {
        (self.format, self.layout) == (Format::Json, Layout::Prose)
    }

    fn write_pending(&mut self) -> io::Result<()> {
        let mut detection = std::mem::take(&mut self.pending);
        if self.format == Format::Json && !self.is_one_document() {
            detection.source.truncate(without_ending(&detection.source).len());
        }
        match self.format {
            Format::Text { underline } => write_text(&mut self.out, &detection, underline),
            Format::Json => write_json(&mut self.out, &detection),
            Format::Labels => write_labels(&mut self.out, &detection),
        }
    }
}

fn write_text(out: &mut impl Write, detection: &Detection, underline: bool) -> io::Result<()> {
    let Detection { source, flags, .. } = detection;
    let mut done = 0;
    for Flag { span, label } in flags {
        let (before, word) =
            (visible_lines(&source[done..span.start]), visible_lines(&source[span.clone()]));
        let (letter, colour) = (label.relation(), terminal_colour(*label));
        match underline {
            true => write!(out, "{before}\x1b[4;{colour}m{word}\x1b[24m[{letter}]\x1b[0m")?,
            false => write!(out, "{before}{word}[{letter}]")?,
        }
        done = span.end;
    }
    write!(out, "{}", visible_lines(&source[done..]))
}

/// Red, blue and green, as in the pictures of trees.
fn terminal_colour(label: ErrorLabel) -> u8 {
    match label {
        ErrorLabel::Substituted => 31,
        ErrorLabel::Redundant => 34,
        ErrorLabel::Missing => 32,
    }
}

#[derive(Serialize)]
struct Report<'a> {
    source: &'a str,
    errors: Vec<Entry<'a>>,
    unchecked: &'a [Unchecked],
}

#[derive(Serialize)]
struct Entry<'a> {
    start: usize,
    end: usize,
    word: &'a str,
    label: &'static str,
}

fn write_json(out: &mut impl Write, detection: &Detection) -> io::Result<()> {
    let Detection { source, flags, unchecked } = detection;
    let errors = flags.iter().map(|Flag { span, label }| Entry {
        start: span.start,
        end: span.end,
        word: &source[span.clone()],
        label: label.relation(),
    });
    write_json_line(out, &Report { source, errors: errors.collect(), unchecked })
}

fn write_labels(out: &mut impl Write, detection: &Detection) -> io::Result<()> {
    let mut flags = detection.flags.iter().peekable();
    for token in tokens(&detection.source) {
        let mut label = 'c';
        while flags.next_if(|flag| flag.span.start < token.end).is_some() {
            label = 'i';
        }
        writeln!(out, "{}\t{label}", visible(&detection.source[token]))?;
    }
    writeln!(out)
}
