//! Tensors, devices and reverse-mode differentiation.
//!
//! A model is a function of a [`Pass`], whose methods are the operations. The same function runs
//! inference, or records a tape when the pass is a training one. Nothing here lends out a tensor's
//! memory: values cross between host and device only by explicit copies.

mod backend;
pub mod bench;
mod buffer;
mod device;
mod group;
mod host_memory;
mod ops;
mod optimiser;
mod pass;
pub mod profile;
mod search;
mod selftest;
mod tensor;
mod weights;

pub use device::Device;
pub use emend_kernels::cpu::{Isa, SharedBytes};
pub use emend_kernels::cuda::{
    Error as GpuError, Nccl, Prompt, SearchSettings, Strategy, Ticket, device_count as gpu_count,
    exit_at_once,
};
pub use emend_kernels::{Activation, AdamW, Adjacency, Candidate, Precision, Span};
pub use group::Group;
pub use ops::{
    AttentionPlan, Biaffine, Choices, GraphPlan, LinearOptions, Logits, Loss, Messages, Scoring,
    SentencePlan,
};
pub use optimiser::OptimiserState;
pub use pass::{Gradients, Pass};
pub use search::{DecoderInputs, DeviceSearch};
pub use selftest::Outcome;
pub use tensor::{Indices, Shape, Tensor};
pub use weights::{FrozenWeights, Weights};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{what} has shape {actual:?}, expected {expected:?}")]
    Shape { what: &'static str, expected: Shape, actual: Shape },
    #[error("index {index} is outside a table of {rows} rows")]
    Index { index: usize, rows: usize },
    #[error("{0} has no gradient, so it cannot be used in training")]
    NoGradient(&'static str),
    #[error("the batch has 2³¹ pairs of words or more")]
    TooManyPairs,
    #[error("cannot start threads: {0}")]
    Threads(std::io::Error),
    #[error("{0} needs a GPU")]
    NeedsGpu(&'static str),
    /// A benchmark's shape is refused, or its result is wrong.
    #[error("{0}")]
    Bench(String),
    #[error(transparent)]
    Gpu(#[from] GpuError),
}

impl Error {
    /// Whether less work at a time might succeed.
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::Gpu(GpuError::OutOfMemory { .. }))
    }
}

pub type Result<T> = std::result::Result<T, Error>;
