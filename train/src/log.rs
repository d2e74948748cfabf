//! The run's JSON-lines log. Holding it also keeps a second run out of the folder.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event<'a> {
    Start {
        device: String,
        processes: usize,
        /// The version of NCCL, if the run uses it.
        nccl: Option<&'a str>,
        precision: String,
        parameters: usize,
        resumed: bool,
    },
    Epoch {
        stage: &'a str,
        epoch: u64,
        pairs: usize,
        skipped: usize,
        tokens: usize,
    },
    /// `tokens` counts target tokens, a parser's words or a classifier's sentences. `done` is the
    /// share of the stage that is behind.
    Step {
        stage: &'a str,
        step: u64,
        done: f64,
        loss: f64,
        learning_rate: f32,
        gradient_norm: f64,
        tokens: usize,
        seconds: f64,
    },
    Validation {
        stage: &'a str,
        step: u64,
        loss: f64,
        /// A parser's attachment scores, from 0 to 1. The best parser is that with the best LAS.
        #[serde(skip_serializing_if = "Option::is_none")]
        uas: Option<f64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        las: Option<f64>,
        best: bool,
    },
    StageEnd {
        stage: &'a str,
        steps: u64,
        stopped_early: bool,
    },
}

pub(crate) struct Log {
    file: File,
    path: PathBuf,
}

impl Log {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("log.jsonl");
        let file = fs::create_dir_all(folder)
            .and_then(|()| File::options().create(true).append(true).open(&path));
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        // Some network file systems have no locks; only a lock that is held stops the run.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            bail!("another run is training in {}", folder.display());
        }
        Ok(Self { file, path })
    }

    pub fn length(&self) -> Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    /// Fails if the file is some other program's log.
    pub fn expect_ours(&self) -> Result<()> {
        let contents = fs::read(&self.path)?;
        let ours = contents.is_empty() || contents.starts_with(br#"{"event":"start""#);
        ensure!(ours, "{} is not emend's: choose a new folder", self.path.display());
        Ok(())
    }

    /// Forgets what happened after a checkpoint, since it is about to happen again.
    pub fn rewind(&self, length: u64) -> Result<()> {
        Ok(self.file.set_len(length.min(self.length()?))?)
    }

    pub fn write(&mut self, event: &Event) -> Result<()> {
        let line = serde_json::to_string(event)? + "\n";
        self.file
            .write_all(line.as_bytes())
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}
