//! Sentences, edits, file formats and scorers.

pub mod lines;
pub mod m2;
pub mod rewrite;
pub mod score;
mod token;
pub mod tokenized;
