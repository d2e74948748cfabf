//! Batching, decoding and the corrector.

mod corrector;
mod generator;
mod search;

pub use corrector::{Corrector, Rewriter};
pub use generator::Generator;
pub use search::Search;
