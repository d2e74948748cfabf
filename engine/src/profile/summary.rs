//! Each kernel's totals over a whole run, however much of it the trace holds.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use super::Work;

/// What timed a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clock {
    Cpu,
    Gpu,
    /// Its times say nothing about a GPU.
    Simulator,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Total {
    pub calls: u64,
    pub time: Duration,
    /// In products with weights, so zero for most kernels.
    pub operations: u64,
}

#[derive(Default)]
pub struct Summary {
    totals: BTreeMap<Clock, BTreeMap<&'static str, Total>>,
    /// From the profiler's start to its end.
    pub elapsed: Duration,
    /// Slices that came after the trace was full.
    pub left_out: u64,
}

impl Summary {
    pub(super) fn add(&mut self, clock: Clock, kernel: &'static str, time: Duration, work: Work) {
        let total = self.totals.entry(clock).or_default().entry(kernel).or_default();
        total.calls += 1;
        total.time += time;
        total.operations = total.operations.saturating_add(work.operations);
    }

    pub(super) fn over(self, elapsed: Duration, left_out: u64) -> Self {
        Self { elapsed, left_out, ..self }
    }

    /// Each clock's kernels, with the one that took longest first.
    pub fn kernels(&self) -> impl Iterator<Item = (Clock, Vec<(&'static str, Total)>)> {
        self.totals.iter().map(|(&clock, totals)| {
            let mut kernels: Vec<_> = totals.iter().map(|(&name, &total)| (name, total)).collect();
            kernels.sort_by_key(|(_, total)| Reverse(total.time));
            (clock, kernels)
        })
    }
}
