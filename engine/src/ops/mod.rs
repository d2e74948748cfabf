//! The operations of a [`Pass`](crate::Pass). Each forward computation stands beside its gradient.

mod attention;
mod embedding;
mod layer_norm;
mod linear;
mod pointwise;
mod vocabulary;

pub use attention::AttentionPlan;
pub use linear::LinearOptions;
pub use vocabulary::{Choices, Loss};
