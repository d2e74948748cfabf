//! Compute kernels: slices in, numbers out.
//!
//! [`reference`] defines each kernel in plain f64 loops, [`cpu`] makes it fast, and [`selftest`]
//! holds one to the other. Matrices are row-major. Sentences are packed end to end, one row for
//! each token, with no padding.

pub mod cpu;
mod matrix;
mod params;
pub mod reference;
pub mod selftest;

pub use matrix::Matrix;
pub use params::{
    Activation, AdamW, Attention, Candidate, CrossEntropy, Dropout, Epilogue, Precision, Span,
};
