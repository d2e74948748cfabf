//! The processes that rank 0 starts when there is no launcher to do it.

use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};

use super::Place;

/// Ranks 1, 2 and so on. If their parent is killed, they see its links close and stop.
#[derive(Default)]
pub(super) struct Children(Vec<Child>);

impl Children {
    pub fn start(&mut self, parent: &Place, command: &mut Command) -> Result<()> {
        for rank in 1..parent.ranks {
            let child = command.envs(parent.variables_for_child(rank)).stdin(Stdio::null()).spawn();
            self.0.push(child.with_context(|| format!("cannot start rank {rank}"))?);
        }
        Ok(())
    }

    /// For the time before they have links to watch.
    pub fn expect_running(&mut self) -> Result<()> {
        for (rank, child) in (1..).zip(&mut self.0) {
            if let Some(status) = child.try_wait()? {
                bail!("rank {rank} has died ({status})");
            }
        }
        Ok(())
    }

    pub fn wait(&mut self) {
        self.0.drain(..).for_each(|mut child| _ = child.wait());
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| _ = child.kill());
        self.wait();
    }
}
