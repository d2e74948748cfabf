//! Joining the other processes, and leaving them.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result};
use emend_engine::{Device, Group, Nccl, Ticket};

use super::children::Children;
use super::link::{Link, Message};
use super::meeting::{Reception, call_rank_zero};
use super::watch::{Stop, Watch};
use super::{Place, Team};

/// Launchers start their processes together, but hosts may be slow to open their GPUs.
const PATIENCE: Duration = Duration::from_secs(300);
/// The others have probably failed in the same way, so they are not worth a long wait.
const PATIENCE_AFTER_FAILURE: Duration = Duration::from_secs(2);

/// A process that is ready to join a run.
pub struct Member<'a> {
    pub place: &'a Place,
    pub device: &'a Device,
    pub nccl: Nccl,
    /// The command of the other processes, if this one has to start them.
    pub others: Option<Command>,
    pub stop: Stop,
}

impl Member<'_> {
    /// Does `work` as one of a team. If any process fails, all do.
    pub fn run<T>(mut self, work: impl FnOnce(&Team) -> Result<T>) -> Result<T> {
        let (place, watch) = (self.place, Watch::start(self.stop)?);
        let mut children = Children::default();
        let tell_others = |error: &Error| watch.leave(&failure(place, error));

        let team = self.join(&watch, &mut children).inspect_err(tell_others)?;
        let outcome = work(&team).inspect_err(tell_others)?;
        team.disband().inspect_err(tell_others)?;
        watch.leave(&Message::Finished);
        children.wait();
        Ok(outcome)
    }

    fn join(&mut self, watch: &Arc<Watch>, children: &mut Children) -> Result<Team> {
        let Place { rank, ranks, .. } = *self.place;
        let ticket = if rank == 0 {
            let ticket = self.nccl.ticket()?;
            if ranks > 1 {
                self.hand_out(ticket, watch, children)?;
            }
            ticket
        } else {
            let (link, ticket) = call_rank_zero(self.place, PATIENCE)?;
            watch.add(0, link)?;
            ticket
        };
        let group = Group::join(self.nccl, self.device, ticket, rank, ranks)?;
        Ok(Team { rank, ranks, nccl_version: Some(self.nccl.to_string()), group: Some(group) })
    }

    fn hand_out(
        &mut self,
        ticket: Ticket,
        watch: &Arc<Watch>,
        children: &mut Children,
    ) -> Result<()> {
        let reception = Reception::open(self.place)?;
        if let Some(command) = &mut self.others {
            children.start(&reception.place, command)?;
        }
        let admit = |rank, mut link: Link| {
            link.send(&Message::Welcome { ticket: ticket.0.into() });
            watch.add(rank, link)
        };
        reception.receive_all(PATIENCE, || children.expect_running(), admit)
    }
}

fn failure(place: &Place, error: &Error) -> Message {
    Message::Failed { cause: format!("rank {} failed: {error:#}", place.rank) }
}

impl Place {
    /// Tries to tell the others that this process cannot join, so that they do not wait for it.
    pub fn withdraw(&self, error: &Error) {
        let tell = |_, mut link: Link| {
            link.send(&failure(self, error));
            Ok(())
        };
        // The caller has the error that matters.
        let _ = match self.rank {
            _ if self.ranks == 1 => Ok(()),
            0 => Reception::open(self)
                .and_then(|open| open.receive_all(PATIENCE_AFTER_FAILURE, || Ok(()), tell)),
            _ => call_rank_zero(self, PATIENCE_AFTER_FAILURE).and_then(|(link, _)| tell(0, link)),
        };
    }
}
