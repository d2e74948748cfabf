//! Tensors, devices and reverse-mode differentiation.
//!
//! A model is a function of a [`Pass`], whose methods are the operations. The same function runs
//! inference, or records a tape when the pass is a training one. Nothing here lends out a tensor's
//! memory: values cross between host and device only by explicit copies.

mod buffer;
mod device;
mod ops;
mod optimiser;
mod pass;
mod tensor;
mod weights;

pub use device::Device;
pub use emend_kernels::cpu::{Isa, SharedBytes};
pub use emend_kernels::{Activation, AdamW, Candidate, Precision, Span};
pub use ops::{AttentionPlan, LinearOptions, Loss};
pub use optimiser::OptimiserState;
pub use pass::{Gradients, Pass};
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
    #[error("cannot start threads: {0}")]
    Threads(std::io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;
