//! Compute kernels: slices and device buffers in, numbers out.
//!
//! [`reference`] defines each kernel in plain f64 loops, and [`cpu`] and [`cuda`] make it fast.
//! Matrices are row-major. Sentences are packed end to end, one row for each token, with no
//! padding.

mod adjacency;
pub mod cpu;
pub mod cuda;
pub mod heap;
mod matrix;
mod params;
pub mod reference;
mod sentences;

pub use adjacency::{Adjacency, Direction, Edge, FactorisedGraph};
pub use matrix::{Factor, Matrix};
pub use params::{
    Activation, AdamW, Attention, Candidate, CrossEntropy, Dropout, Epilogue, Precision, Span,
};
pub use sentences::{NO_HEAD, Sentence, Strip};
