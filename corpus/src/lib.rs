//! Training data: readers and error synthesis.

pub mod noise;
pub mod source;
