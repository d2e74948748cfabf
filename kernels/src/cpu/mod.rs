//! The tuned CPU kernels.
//!
//! Each output value is summed by one thread in a fixed order, so on one instruction set a row's
//! result is bit-identical whatever the other rows and the thread count.
//!
//! Intrinsics appear only in the matrix product's innermost loop and behind [`lanes::Lanes`]. The
//! simpler kernels are branch-free Rust, which [`Isa::vectorised`] compiles for each instruction set.

mod adamw;
mod attention;
mod attention_backward;
mod biaffine;
mod cross_entropy;
mod elementwise;
mod embedding;
mod ensemble;
mod gcn;
mod isa;
mod lanes;
mod layer_norm;
mod math;
mod matmul;
mod mix;
mod pages;
mod pool;
mod prefetch;
mod probes;
mod small;
mod top_k;
mod unfused;
mod watch;

use std::ops::Range;

pub use adamw::Moments;
pub use attention::AttentionInputs;
pub use attention_backward::AttentionGradients;
pub use biaffine::{ArcInputs, BiaffineGradients, Gold, LabelInputs};
pub use cross_entropy::ProjectionGradients;
pub use gcn::{Graph, Messages};
pub use isa::Isa;
pub use layer_norm::LayerNorm;
pub use matmul::{PACKING_VERSION, Packed, SharedBytes};
pub use pages::Pages;
use pages::SparePages;
use pool::{Disjoint, Pool};
pub use watch::watch_tasks;

/// Values in one task of a memory-bound kernel: a few microseconds, well above a hand-off's cost.
const TASK_VALUES: usize = 16 * 1024;

/// An instruction set and a team of threads.
pub struct Cpu {
    isa: Isa,
    pool: Pool,
    spare_pages: SparePages,
}

impl Cpu {
    /// `threads` includes the calling thread.
    pub fn new(isa: Isa, threads: usize) -> std::io::Result<Self> {
        Ok(Self { isa, pool: Pool::new(threads)?, spare_pages: SparePages::default() })
    }

    pub fn isa(&self) -> Isa {
        self.isa
    }

    pub fn threads(&self) -> usize {
        self.pool.threads()
    }

    /// Runs `work` on up to `most` of the threads at once. Independent work gains by this: no thread
    /// waits for another after each kernel, or reads what another core has just written.
    pub fn side_by_side<R: Send>(&self, most: usize, work: impl Fn() -> R + Sync) -> Vec<R> {
        self.pool.side_by_side(most, work)
    }

    /// Shares out runs of whole rows. `task` gets their indices and their part of `out`; mark it
    /// `#[inline(always)]`, or it is compiled for the baseline instruction set.
    fn for_rows<T: Send>(
        &self,
        out: &mut [T],
        width: usize,
        task: impl Fn(Range<usize>, &mut [T]) + Sync,
    ) {
        let rows_per_task = TASK_VALUES.div_ceil(width);
        self.pool.for_chunks(out, rows_per_task * width, |index, chunk| {
            let first = index * rows_per_task;
            self.isa.vectorised(
                #[inline(always)]
                || task(first..first + chunk.len() / width, chunk),
            );
        });
    }
}
