//! The operations of a [`Pass`](crate::Pass). Each forward computation stands beside its gradient.

mod attention;
mod biaffine;
mod embedding;
mod gcn;
mod layer_norm;
mod linear;
mod pointwise;
mod sentences;
mod vocabulary;

pub use attention::{AttentionPlan, Scoring};
pub use biaffine::Biaffine;
pub use gcn::{GraphPlan, Messages};
pub use linear::LinearOptions;
pub use sentences::SentencePlan;
pub use vocabulary::{Choices, Logits, Loss};
