//! Training on several GPUs, with one process, or *rank*, for each.
//!
//! Every rank holds the whole model and builds the same batches. Each computes the gradient of its
//! share of an update, NCCL sums the gradients, and each makes the same update. Every decision
//! rests on numbers that came out of such a sum, so the ranks never part ways.
//!
//! A single process is a [`Team`] of one, so there is only one training loop.

mod children;
mod link;
mod meeting;
mod membership;
mod place;
mod watch;

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Result, bail};
use emend_engine::{Gradients, Group, Tensor};
pub use membership::Member;
pub use place::Place;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The processes of a run. All must call the same methods in the same order.
pub struct Team {
    pub(crate) rank: usize,
    pub(crate) ranks: usize,
    pub(crate) nccl_version: Option<String>,
    group: Option<Group>,
}

/// The same in every process of one executable, and small enough to be exact as an f64.
pub(crate) fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish() >> (u64::BITS - f64::MANTISSA_DIGITS)
}

impl Team {
    pub fn alone() -> Self {
        Self { rank: 0, ranks: 1, nccl_version: None, group: None }
    }

    /// Rank 0 leads: it alone reads and writes the run's folder, and reports progress.
    pub fn leads(&self) -> bool {
        self.rank == 0
    }

    fn sum_each(&self, numbers: Vec<f64>) -> Result<Vec<f64>> {
        match &self.group {
            Some(group) => Ok(group.sum(&numbers)?),
            None => Ok(numbers),
        }
    }

    pub(crate) fn sum<const N: usize>(&self, mut numbers: [f64; N]) -> Result<[f64; N]> {
        let sums = self.sum_each(numbers.into())?;
        numbers.copy_from_slice(&sums);
        Ok(numbers)
    }

    pub(crate) fn sum_gradients(&self, gradients: &mut Gradients, of: &[&Tensor]) -> Result<()> {
        Ok(self.group.iter().try_for_each(|group| group.sum_gradients(gradients, of))?)
    }

    /// Overwrites the tensors with the leader's.
    pub(crate) fn copy_from_leader(&self, tensors: &[&Tensor]) -> Result<()> {
        Ok(self.group.iter().try_for_each(|group| group.broadcast(tensors))?)
    }

    /// The leader's `value`. It travels as JSON, in a sum to which the others add zeros.
    pub(crate) fn leaders<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<T> {
        let text = if self.leads() { serde_json::to_vec(value)? } else { Vec::new() };
        let [length] = self.sum([text.len() as f64])?;
        let mut numbers: Vec<f64> = text.into_iter().map(f64::from).collect();
        numbers.resize(length as usize, 0.0);
        let text: Vec<u8> = self.sum_each(numbers)?.into_iter().map(|byte| byte as u8).collect();
        Ok(serde_json::from_slice(&text)?)
    }

    /// Fails on every rank unless all give the same value. A team of one does not compute it.
    pub(crate) fn expect_same<T: Hash>(&self, what: &str, value: impl FnOnce() -> T) -> Result<()> {
        if self.ranks == 1 {
            return Ok(());
        }
        let mut fingerprints = vec![0.0; self.ranks];
        fingerprints[self.rank] = fingerprint(value()) as f64;
        let fingerprints = self.sum_each(fingerprints)?;
        match fingerprints.iter().position(|&other| other != fingerprints[0]) {
            Some(rank) => bail!("ranks 0 and {rank} differ in their {what}"),
            None => Ok(()),
        }
    }

    fn disband(self) -> Result<()> {
        // Nobody reports success until the leader has written everything.
        self.sum([0.0])?;
        Ok(self.group.map_or(Ok(()), Group::close)?)
    }
}
