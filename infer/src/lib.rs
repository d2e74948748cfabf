//! Batching, decoding, the corrector and the parser.

mod batch;
mod corrector;
mod detect;
mod generator;
mod parser;
mod search;
mod windows;

pub use corrector::{Corrector, Rewriter};
pub use generator::Generator;
pub use parser::{Parser, Relations};
pub use search::Search;
