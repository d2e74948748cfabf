//! A run's folder. Only the leading process opens it, so hosts need not share a file system.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use emend_models::atomic;

use crate::checkpoint::{Checkpoint, Progress};
use crate::log::{Event, Log};

pub(crate) struct Folder<'a> {
    pub path: &'a Path,
    log: Log,
    observe: &'a mut dyn FnMut(&Event),
}

impl<'a> Folder<'a> {
    pub fn open(path: &'a Path, observe: &'a mut dyn FnMut(&Event)) -> Result<Self> {
        let log = Log::open(path)?;
        atomic::remove_leftovers(path, Duration::ZERO);
        Ok(Self { path, log, observe })
    }

    /// Goes back to the checkpoint, and returns its place in the run. `None` means a fresh start.
    pub fn resume(&self, checkpoint: &Checkpoint) -> Result<Option<Progress>> {
        if !Checkpoint::path_in(self.path).exists() {
            self.log.expect_ours()?;
            self.log.rewind(0)?;
            return Ok(None);
        }
        let (progress, log_length) = checkpoint.restore()?;
        self.log.rewind(log_length)?;
        Ok(Some(progress))
    }

    pub fn save(&self, checkpoint: &Checkpoint, progress: &Progress) -> Result<()> {
        checkpoint.save(progress, self.log.length()?)
    }

    pub fn report(&mut self, event: &Event) -> Result<()> {
        (self.observe)(event);
        self.log.write(event)
    }
}
