//! Batching, decoding, the corrector, the parser and the classifier.

mod batch;
mod classifier;
mod corrector;
mod cost;
mod detect;
mod ensemble;
mod generator;
mod parser;
mod reranker;
mod search;
mod types;
mod windows;

pub use classifier::Classifier;
pub use corrector::{Corrector, Rewriter};
pub use generator::Generator;
pub use parser::{Parser, Relations};
pub use reranker::{Judge, Reranker, RerankerFile};
pub use search::Search;
pub use types::add_types;
