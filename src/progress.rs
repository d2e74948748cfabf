//! How far a check of some text has come, as a bar on standard error if that is a terminal.

use std::io::{self, IsTerminal};
use std::time::Duration;

use emend_text::edit::Unchecked;
use indicatif::{ProgressBar, ProgressStyle};

use crate::input::{Input, is_typed};
use crate::options::note;

/// Less input than this is done before a bar could be read.
const LONG_WORK_BYTES: u64 = 4096;

pub struct Progress {
    bar: ProgressBar,
    unchecked: usize,
    /// The text so far does not end in a newline.
    pub line_is_open: bool,
}

impl Progress {
    pub fn start(inputs: &[Input]) -> Self {
        let total: Option<u64> = inputs.iter().map(|input| input.len).sum();
        let bar = match total {
            _ if inputs.iter().any(|input| is_typed(input.path)) => ProgressBar::hidden(),
            Some(total) if total < LONG_WORK_BYTES => ProgressBar::hidden(),
            Some(_) => bar(total, "{spinner} {wide_bar} {bytes}/{total_bytes}, {eta} left"),
            None => bar(total, "{spinner} {bytes} checked in {elapsed}"),
        };
        Self { bar, unchecked: 0, line_is_open: false }
    }

    /// Counts each part's source as done, before its output is written.
    pub fn advance<'a>(&mut self, parts: impl Iterator<Item = (&'a String, &'a Vec<Unchecked>)>) {
        for (source, unchecked) in parts {
            self.bar.inc(source.len() as u64);
            self.unchecked += unchecked.len();
            self.line_is_open = !source.ends_with('\n');
        }
        // Redrawing would erase output that shares the bar's line.
        if self.line_is_open && io::stdout().is_terminal() {
            self.clear();
        }
    }

    /// Takes the bar off the screen while `write` runs.
    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        if self.bar.is_finished() { write() } else { self.bar.suspend(write) }
    }

    /// Ends a check whose output does not show what was left unchecked.
    pub fn note_unchecked(self) {
        self.clear();
        let count = match self.unchecked {
            0 => return,
            1 => "1 sentence was".to_owned(),
            several => format!("{several} sentences were"),
        };
        note(format_args!("{count} left unchecked; --format json says where and why"));
    }

    fn clear(&self) {
        if !self.bar.is_finished() {
            self.bar.finish_and_clear();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}

/// A bar that moves by itself, so that a slow batch does not look like a hang.
pub fn bar(total: Option<u64>, template: &str) -> ProgressBar {
    if !io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}
