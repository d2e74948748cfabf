//! What a model makes of one sentence.

use serde::{Deserialize, Serialize};

/// One subword token of a [`Rewrite`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    /// Byte offset in the text where this token ends. It starts where the one before ends.
    pub end: usize,
    /// Natural logarithm of the token's probability, given the source and the tokens before it.
    pub log_prob: f32,
}

/// A model's version of a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rewrite {
    pub text: String,
    /// The tokens in order. The last is the end-of-sentence token, which covers no text.
    pub pieces: Vec<Piece>,
    /// Mean log-probability per token.
    pub score: f32,
    /// False when decoding reached its length limit, so that the text may be cut short.
    pub finished: bool,
}
