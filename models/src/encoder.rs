//! What a parser needs of a pretrained model: pieces for its words, and a vector for each piece.

use anyhow::Result;
use emend_engine::{AttentionPlan, Device, Pass, Span, Tensor};

use crate::{Loader, Pretrained, Tokenizer, bart};

/// A stack of layers in which every token attends to its whole sequence.
pub trait Encoder {
    /// The length of a token's vector.
    fn width(&self) -> usize;

    /// The number of layers.
    fn depth(&self) -> usize;

    /// The longest sequence that has positions, framing included.
    fn max_tokens(&self) -> usize;

    /// The outputs of the last `layers` layers, lowest first. Each has a row for every token of
    /// the framed `sequences`, end to end.
    fn hidden_states(
        &self,
        pass: &mut Pass,
        sequences: &[&[u32]],
        layers: usize,
    ) -> emend_engine::Result<Vec<Tensor>>;
}

/// How an encoder spells words and frames a sequence.
pub struct Pieces {
    pub(crate) tokenizer: Tokenizer,
    /// Goes before each word: byte-level vocabularies mark a word's start with a space.
    pub(crate) word_prefix: &'static str,
    /// Starts a sequence, and stands for the root of its tree.
    pub first: u32,
    /// Ends a sequence, if the encoder wants that.
    pub last: Option<u32>,
    /// Stands for a word of which the tokenizer keeps nothing.
    pub(crate) unknown: u32,
}

impl Pieces {
    /// A word's pieces beyond these are dropped.
    pub const MOST_PER_WORD: usize = 20;

    /// At least one piece, and at most [`Pieces::MOST_PER_WORD`].
    pub fn of_word(&self, word: &str) -> Result<Vec<u32>> {
        let mut pieces = self.tokenizer.encode(&format!("{}{word}", self.word_prefix))?;
        pieces.truncate(Self::MOST_PER_WORD);
        if pieces.is_empty() {
            pieces.push(self.unknown);
        }
        Ok(pieces)
    }
}

impl Pretrained {
    /// Builds the model's encoder, tuned as `loader` says. Any other part of the model is left out.
    pub fn encoder(&self, loader: &mut Loader) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(bart::BartEncoder::load_alone(loader, &self.config)?))
    }

    pub fn pieces(&self) -> Result<Pieces> {
        let (first, last) = (self.config.bos_token_id, self.config.eos_token_id);
        let tokenizer = self.tokenizer()?;
        Ok(Pieces { tokenizer, word_prefix: " ", first, last: Some(last), unknown: last })
    }
}

/// Where each of the packed `sequences` lies, as both queries and keys.
pub(crate) fn spans(sequences: &[&[u32]]) -> Vec<Span> {
    let mut first = 0;
    let span = |sequence: &&[u32]| {
        let length = sequence.len() as u32;
        let span = Span { first_query: first, queries: length, first_key: first, keys: length };
        first += length;
        span
    };
    sequences.iter().map(span).collect()
}

/// Lets each token attend to all of its own sequence.
pub(crate) fn self_attention(
    device: &Device,
    sequences: &[&[u32]],
) -> emend_engine::Result<AttentionPlan> {
    device.attention_plan(&spans(sequences), false, None)
}
