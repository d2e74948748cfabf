//! Sentences, edits, file formats and scorers.

pub mod cherrant;
pub mod chinese;
pub mod correction;
pub mod detection;
pub mod edit;
mod english;
pub mod errant;
pub mod language;
pub mod lines;
pub mod m2;
pub mod output;
pub mod rerank;
pub mod restore;
pub mod review;
pub mod rewrite;
pub mod score;
pub mod segment;
mod token;
mod token_edits;
pub mod tokenized;
pub mod tree;
