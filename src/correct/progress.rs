//! A progress bar on standard error, if that is a terminal.

use std::io::{self, IsTerminal};
use std::time::Duration;

use emend_text::lines;
use indicatif::{ProgressBar, ProgressStyle};

use super::input::Input;

/// Less input than this is done before a bar could be read.
const LONG_WORK_BYTES: u64 = 4096;

pub struct Progress(ProgressBar);

impl Progress {
    pub fn start(inputs: &[Input]) -> Self {
        let total: Option<u64> = inputs.iter().map(|input| input.len).sum();
        let is_typed =
            io::stdin().is_terminal() && inputs.iter().any(|input| lines::is_stdin(input.path));
        let (bar, template) = match total {
            _ if is_typed || !io::stderr().is_terminal() => return Self(ProgressBar::hidden()),
            Some(total) if total < LONG_WORK_BYTES => return Self(ProgressBar::hidden()),
            Some(total) => {
                (ProgressBar::new(total), "{spinner} {wide_bar} {bytes}/{total_bytes}, {eta} left")
            }
            None => (ProgressBar::no_length(), "{spinner} {bytes} checked in {elapsed}"),
        };
        bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
        bar.enable_steady_tick(Duration::from_millis(200));
        Self(bar)
    }

    /// Counts `bytes` more as done, before their output is written.
    pub fn advance(&self, bytes: usize, ends_mid_line: bool) {
        self.0.inc(bytes as u64);
        // Redrawing would erase output that shares the bar's line.
        if ends_mid_line && io::stdout().is_terminal() {
            self.0.finish_and_clear();
        }
    }

    /// Takes the bar off the screen while `write` runs.
    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        if self.0.is_finished() { write() } else { self.0.suspend(write) }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if !self.0.is_finished() {
            self.0.finish_and_clear();
        }
    }
}
