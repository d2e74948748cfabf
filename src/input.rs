//! Inputs and their layout. They are checked before the model loads or anything is written.

use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, IsTerminal, Read};
use std::path::Path;

use anyhow::{Result, bail};
use emend_text::lines::{self, Error};
use emend_text::output::MOST_BUFFERED;
use emend_text::segment::{self, Layout};

#[derive(clap::Args)]
pub struct LayoutOptions {
    /// Treat each line as one sentence
    #[arg(long)]
    lines: bool,
    /// As --lines, with space-separated tokens
    #[arg(long)]
    tokenized: bool,
}

impl LayoutOptions {
    pub fn get(&self) -> Layout {
        match (self.tokenized, self.lines) {
            (true, _) => Layout::Tokenized,
            (false, true) => Layout::Lines,
            (false, false) => Layout::Prose,
        }
    }
}

/// Whether `path` is a file and not a pipe, so that a first reading can look for faults.
pub fn can_be_read_twice(path: &Path) -> bool {
    !lines::is_stdin(path) && path.is_file()
}

/// Whether a person is typing the input, whom a progress bar would disturb.
pub fn is_typed(path: &Path) -> bool {
    lines::is_stdin(path) && io::stdin().is_terminal()
}

pub struct Input<'a> {
    pub path: &'a Path,
    /// The length in bytes, if it can be known beforehand.
    pub len: Option<u64>,
    /// The whole of an input that could not be read a second time.
    kept: Option<Vec<u8>>,
}

impl<'a> Input<'a> {
    /// Finds what faults it can. A pipe is read ahead only if the output `is_buffered` anyway.
    pub fn check(path: &'a Path, is_buffered: bool) -> Result<Self> {
        let fault = |cause| Error::in_file(path, cause);
        let mut input = Self { path, len: None, kept: None };
        if !lines::is_stdin(path) {
            let metadata = fs::metadata(path).map_err(fault)?;
            if metadata.is_file() || metadata.is_dir() {
                segment::validate(BufReader::new(File::open(path).map_err(fault)?), path)?;
                input.len = Some(metadata.len());
            }
        }
        if is_buffered && input.len.is_none() {
            let mut bytes = Vec::new();
            input.open()?.take(MOST_BUFFERED as u64 + 1).read_to_end(&mut bytes).map_err(fault)?;
            input = Self { path, len: Some(bytes.len() as u64), kept: Some(bytes) };
        }
        if is_buffered && input.len > Some(MOST_BUFFERED as u64) {
            let megabytes = MOST_BUFFERED / 1_000_000;
            let cause = format!(
                "JSON for a whole document is limited to {megabytes} MB; use --lines or another format"
            );
            bail!(Error::in_file(path, cause));
        }
        Ok(input)
    }

    pub fn open(self) -> Result<Box<dyn Read + Send>> {
        Ok(match self.kept {
            Some(bytes) => Box::new(Cursor::new(bytes)),
            None if lines::is_stdin(self.path) => Box::new(io::stdin()),
            None => {
                Box::new(File::open(self.path).map_err(|cause| Error::in_file(self.path, cause))?)
            }
        })
    }
}
