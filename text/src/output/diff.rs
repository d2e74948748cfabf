//! A unified diff without context lines, so that each changed line is written at once.

use std::io::{self, Write};
use std::ops::Range;

use super::{visible, without_ending};
use crate::correction::Correction;
use crate::edit::Edit;

const RED: &str = "\x1b[31m";
const GREEN: &str = "\x1b[32m";
const CYAN: &str = "\x1b[36m";
const INVERSE: &str = "\x1b[7m";
const NOT_INVERSE: &str = "\x1b[27m";
const RESET: &str = "\x1b[0m";

pub(super) struct Diff<'a> {
    /// The input's name, until the header has been written.
    name: Option<&'a str>,
    colour: bool,
    line_number: usize,
}

impl<'a> Diff<'a> {
    pub fn new(name: &'a str, colour: bool) -> Self {
        Self { name: Some(name), colour, line_number: 0 }
    }

    /// Writes the hunks of the next whole lines. No edit crosses a line break or makes one.
    pub fn write(&mut self, out: &mut impl Write, correction: &Correction) -> io::Result<()> {
        let edits = correction.edits();
        let mut edits = edits.as_slice();
        let mut start = 0;
        for line in correction.source.split_inclusive('\n') {
            self.line_number += 1;
            let span = start..start + without_ending(line).len();
            let (here, later) =
                edits.split_at(edits.partition_point(|edit| edit.start <= span.end));
            (edits, start) = (later, start + line.len());
            if here.is_empty() {
                continue;
            }
            if let Some(name) = self.name.take() {
                writeln!(out, "--- {0}\n+++ {0}", visible(name))?;
            }
            writeln!(
                out,
                "{}@@ -{1} +{1} @@{2}",
                self.code(CYAN),
                self.line_number,
                self.code(RESET)
            )?;
            let ending = match &line[span.len()..] {
                "" => "\n\\ No newline at end of file\n",
                ending => ending,
            };
            let old = self.marked(&correction.source, &span, here, |edit| &edit.original);
            let new = self.marked(&correction.source, &span, here, |edit| &edit.replacement);
            write!(out, "{}-{old}{}{ending}", self.code(RED), self.code(RESET))?;
            write!(out, "{}+{new}{}{ending}", self.code(GREEN), self.code(RESET))?;
        }
        Ok(())
    }

    /// One side of a changed line, with the edited words highlighted.
    fn marked(
        &self,
        source: &str,
        span: &Range<usize>,
        edits: &[Edit],
        side: fn(&Edit) -> &String,
    ) -> String {
        let mut line = String::new();
        let mut done = span.start;
        for edit in edits {
            line.extend([
                &visible(&source[done..edit.start]),
                self.code(INVERSE),
                &visible(side(edit)),
                self.code(NOT_INVERSE),
            ]);
            done = edit.end;
        }
        line + &visible(&source[done..span.end])
    }

    fn code(&self, code: &'static str) -> &'static str {
        if self.colour { code } else { "" }
    }
}
