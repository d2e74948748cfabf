//! What a parser needs of a pretrained model: pieces for its words, and a vector for each piece.

use anyhow::{Context, Result, bail};
use emend_engine::{Pass, Span, Tensor, profile};

use crate::architecture::Architecture;
use crate::bart::{self, BartEncoder};
use crate::bert::Bert;
use crate::layers::EncoderLayer;
use crate::seq2seq::{Config, Layers};
use crate::{Loader, Pretrained, Tokenizer};

/// A stack of layers in which every token attends to its whole sequence.
pub trait Encoder: Send + Sync {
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
        // Byte-level vocabularies mark a word's start with a space, and WordPiece ignores it.
        let mut pieces = self.tokenizer.encode(&format!(" {word}"))?;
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
        Ok(match &self.architecture {
            Architecture::Seq2Seq(config) => {
                Box::new(BartEncoder::load_alone(loader, self.bart_in(config)?)?)
            }
            Architecture::Bert(config) => Box::new(Bert::load(loader, config)?),
        })
    }

    fn bart_in<'a>(&self, config: &'a Config) -> Result<&'a bart::Config> {
        let Layers::Bart(bart) = &config.layers else {
            bail!("{} is a T5 model: it can be a corrector, not a parser's encoder", self.base)
        };
        Ok(bart)
    }

    pub fn pieces(&self) -> Result<Pieces> {
        let tokenizer = self.tokenizer()?;
        let special = |[word_piece, byte_level]: [&str; 2]| {
            tokenizer.id_of(word_piece).or_else(|| tokenizer.id_of(byte_level)).with_context(|| {
                let file = &self.tokenizer.name;
                format!("{file} has neither {word_piece} nor {byte_level}")
            })
        };
        let (first, last, unknown) = match &self.architecture {
            Architecture::Seq2Seq(config) => {
                let config = self.bart_in(config)?;
                (config.bos_token_id, Some(config.eos_token_id), config.eos_token_id)
            }
            // GOPar's parser gives these encoders no closing token.
            Architecture::Bert(_) => {
                (special(["[CLS]", "<s>"])?, None, special(["[UNK]", "<unk>"])?)
            }
        };
        Ok(Pieces { tokenizer, first, last, unknown })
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

/// Runs the embedded `sequences` through a `stack`, and returns its last `kept` outputs.
pub(crate) fn last_states(
    pass: &mut Pass,
    stack: &[EncoderLayer],
    embedded: Tensor,
    sequences: &[&[u32]],
    kept: usize,
) -> emend_engine::Result<Vec<Tensor>> {
    let plan = pass.device().attention_plan(&spans(sequences), false, None)?;
    let mut states = vec![embedded];
    for (index, layer) in stack.iter().enumerate() {
        let _scope = profile::numbered("layer", index);
        states.push(layer.forward(pass, &states[states.len() - 1], &plan)?);
        states.drain(..states.len().saturating_sub(kept.max(1)));
    }
    Ok(states)
}
