//! A corrector: an encoder and a decoder, for training and for decoding alike. This module has all
//! that BART and T5 share, and each of them supplies its layers as a [`Network`].

mod config;
mod decoding;
mod source;

use std::ops::Range;

use emend_engine::{Logits, Loss, Pass, Result, Tensor};

use crate::Loader;
use crate::bart::Bart;
use crate::encoder::spans;
use crate::layers::KeysValues;
use crate::syntax::DepGcn;
use crate::t5::T5;
pub use config::Config;
pub(crate) use config::{Layers, PREFIX_KEY};
pub(crate) use decoding::Step;
pub use decoding::{Cache, Memory, Run};
pub use source::Source;

/// fairseq counted positions from two, and its checkpoints keep the two unused rows. T5 reads no
/// positions.
pub const FIRST_POSITION: u32 = 2;

/// The positions of `tokens`, which follow `earlier` others.
pub(crate) fn positions(earlier: usize, tokens: &[u32]) -> impl Iterator<Item = u32> {
    (FIRST_POSITION + earlier as u32..).take(tokens.len())
}

pub(crate) trait Network: Send + Sync {
    /// A row for each token of the framed `sources`, end to end.
    fn encode(&self, pass: &mut Pass, sources: &[&[u32]]) -> Result<Tensor>;

    /// What each decoder layer looks at in the `encoded` sources.
    fn remember(&self, pass: &mut Pass, encoded: &Tensor) -> Result<Vec<KeysValues>>;

    /// The decoder's layers, and the width of their keys.
    fn cache_shape(&self) -> [usize; 2];

    /// A row for each of the step's tokens. A GPU replays it, so it may upload nothing.
    fn decode(&self, pass: &mut Pass, step: &Step) -> Result<Tensor>;

    fn logits<'a>(&'a self, hidden: &'a Tensor) -> Logits<'a>;
}

pub struct Seq2Seq {
    config: Config,
    network: Box<dyn Network>,
    syntax: Option<DepGcn>,
}

impl Seq2Seq {
    pub fn load(loader: &mut Loader, config: &Config) -> anyhow::Result<Self> {
        let network: Box<dyn Network> = match &config.layers {
            Layers::Bart(layers) => Box::new(Bart::load(loader, layers)?),
            Layers::T5(layers) => Box::new(T5::load(loader, layers)?),
        };
        Ok(Self { config: config.clone(), network, syntax: None })
    }

    /// Makes the model SynGEC: its decoder attends to what `syntax` makes of the encoder's output.
    pub fn with_syntax(self, syntax: Option<DepGcn>) -> Self {
        Self { syntax, ..self }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Reads sentences, and returns what the decoder attends to.
    pub fn encode(&self, pass: &mut Pass, sources: &[&Source]) -> Result<Memory> {
        let tokens: Vec<&[u32]> = sources.iter().map(|source| &source.tokens[..]).collect();
        let mut states = self.network.encode(pass, &tokens)?;
        if let Some(syntax) = &self.syntax {
            states = syntax.forward(pass, &states, sources)?;
        }
        Ok(Memory { layers: self.network.remember(pass, &states)?, sources: spans(&tokens) })
    }

    /// The loss of framed `(source, target)` pairs, summed over the targets' tokens.
    pub fn loss(&self, pass: &mut Pass, pairs: &[(&Source, &[u32])], loss: Loss) -> Result<f64> {
        self.loss_of_part(pass, pairs, 0..pairs.len(), loss)
    }

    /// The loss of some of the pairs, under the dropout that they would get in the whole batch.
    pub fn loss_of_part(
        &self,
        pass: &mut Pass,
        pairs: &[(&Source, &[u32])],
        part: Range<usize>,
        loss: Loss,
    ) -> Result<f64> {
        let before = &pairs[..part.start];
        let (sources, targets): (Vec<&Source>, Vec<&[u32]>) = pairs[part].iter().copied().unzip();
        pass.set_rows_before(before.iter().map(|(source, _)| source.tokens.len()).sum());
        let memory = self.encode(pass, &sources)?;
        pass.set_rows_before(before.iter().map(|(_, target)| target.len()).sum());
        let start = [self.config.prompt().start];
        let shifted: Vec<Vec<u32>> =
            targets.iter().map(|target| [&start, &target[..target.len() - 1]].concat()).collect();
        let runs: Vec<Run> = shifted
            .iter()
            .enumerate()
            .map(|(source, tokens)| Run { source, tokens, cache_rows: &[] })
            .collect();
        let hidden = self.decode(pass, &runs, &memory, None)?;
        let labels = pass.device().indices(&targets.concat())?;
        let Logits { x, vocabulary, bias } = self.logits(&hidden);
        pass.cross_entropy(x, vocabulary, bias, &labels, loss)
    }

    /// The scores of the next token, after each row of the decoder's output.
    pub fn logits<'a>(&'a self, hidden: &'a Tensor) -> Logits<'a> {
        self.network.logits(hidden)
    }
}
