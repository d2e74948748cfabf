//! The host side of the CUDA kernels in `kernels/cuda`: the driver, memory, and a launcher for each.
//!
//! Launchers check sizes and choose a grid. Indices inside device memory are the caller's to bound.

mod attention;
mod biaffine;
mod context;
mod error;
mod gcn;
mod graph;
mod launch;
mod layers;
mod mark;
mod matmul;
mod memory;
mod nccl;
mod nvtx;
mod occupancy;
mod probes;
mod search;
mod strips;
mod timing;
mod unfused;
mod vocabulary;

use std::fmt;
use std::sync::Arc;

pub use attention::Attention;
pub use biaffine::{Biaffine, Gold};
use context::Context;
pub use context::device_count;
pub use error::{Error, Result};
pub use gcn::Gcn;
pub use layers::LayerNorm;
pub use mark::Mark;
pub use matmul::{Epilogue, Matrix, PACKING_VERSION, Packed, Tile};
pub use memory::Memory;
pub use nccl::{Communicator, Nccl, Ticket, exit_at_once};
pub use nvtx::Nvtx;
pub use occupancy::Occupancy;
pub use search::{DecoderInputs, Prompt, Search, SearchSettings, Strategy};
pub use strips::Strips;
pub use vocabulary::{CrossEntropy, ProjectionGradients};

use crate::Precision;

/// A cheap handle to one GPU.
#[derive(Clone)]
pub struct Cuda {
    context: Arc<Context>,
    exact_sizes: bool,
}

impl Cuda {
    pub fn open(index: usize) -> Result<Self> {
        Ok(Self { context: Arc::new(Context::open(index)?), exact_sizes: false })
    }

    pub fn expect_precision(&self, precision: Precision) -> Result<()> {
        match precision {
            Precision::F32 => Ok(()),
            Precision::Bf16 => self.context.expect_capability(8, "bf16"),
            Precision::Int8 => Err(Error::Precision(precision)),
        }
    }

    /// Waits for all queued work.
    pub fn synchronise(&self) -> Result<()> {
        self.context.synchronise()
    }
}

impl fmt::Display for Cuda {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cuda:{} ({})", self.context.index, self.context.name)
    }
}
