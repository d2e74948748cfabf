//! Noticing that another process has gone.
//!
//! NCCL waits for a dead peer for ever, in calls that cannot be interrupted. So threads watch the
//! links to rank 0, and end this process themselves. That is as safe as a kill, which a run's
//! folder is built to survive.

use std::io::ErrorKind;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::link::{Link, Message, SILENCE_LIMIT};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);

/// Reports why the run cannot go on and ends the process, from any thread.
pub type Stop = fn(&str) -> !;

pub(super) struct Watch {
    /// `None` once this process has taken its leave.
    links: Mutex<Option<Vec<Link>>>,
    stop: Stop,
}

impl Watch {
    pub fn start(stop: Stop) -> Result<Arc<Self>> {
        let watch = Arc::new(Self { links: Mutex::new(Some(Vec::new())), stop });
        let weak = Arc::downgrade(&watch);
        thread::Builder::new().spawn(move || {
            while let Some(watch) = weak.upgrade() {
                watch.links().iter_mut().flatten().for_each(|link| link.send(&Message::Alive));
                drop(watch);
                thread::sleep(HEARTBEAT_INTERVAL);
            }
        })?;
        Ok(watch)
    }

    fn links(&self) -> MutexGuard<'_, Option<Vec<Link>>> {
        self.links.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(self: &Arc<Self>, rank: usize, link: Link) -> Result<()> {
        if let Some(links) = &mut *self.links() {
            links.push(link.try_clone()?);
        }
        let watch = self.clone();
        thread::Builder::new().spawn(move || {
            if let Some(cause) = wait_for_end(rank, link) {
                watch.stop_everyone(&cause);
            }
        })?;
        Ok(())
    }

    /// Tells the others how this process ends. What becomes of them no longer concerns it.
    pub fn leave(&self, last_words: &Message) {
        self.links().take().into_iter().flatten().for_each(|mut link| link.send(last_words));
    }

    fn stop_everyone(&self, cause: &str) {
        // The lock is held to the end, so that no other thread reports a second error.
        if let Some(links) = &mut *self.links() {
            links.iter_mut().for_each(|link| link.send(&Message::Failed { cause: cause.into() }));
            (self.stop)(cause);
        }
    }
}

/// Returns what went wrong, or `None` if the process at the other end has finished its work.
fn wait_for_end(rank: usize, mut link: Link) -> Option<String> {
    loop {
        match link.receive().map_err(|error| error.kind()) {
            Ok(Message::Alive) => {}
            Ok(Message::Finished) => return None,
            Ok(Message::Failed { cause }) => return Some(cause),
            Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                return Some(format!("rank {rank} has been silent for {SILENCE_LIMIT:?}"));
            }
            _ => return Some(format!("rank {rank} has died; run the same command to resume")),
        }
    }
}
