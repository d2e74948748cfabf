//! Batching, decoding and the corrector.

mod batch;
mod corrector;
mod generator;
mod search;

pub use corrector::{Corrector, Rewriter};
pub use generator::Generator;
pub use search::Search;
