//! BART (Lewis et al., 2020): a post-norm encoder-decoder with learned positions, whose input and
//! output embeddings are one matrix. One definition serves training and decoding, and also the plain
//! Transformer, which differs only in its [`Family`].

mod config;
mod decoder;
mod encoder;
mod input;
mod source;

use std::ops::Range;

use emend_engine::{Logits, Loss, Pass, Result, Tensor, Weights};

use crate::Loader;
use crate::syntax::DepGcn;
pub use config::{Config, Family};
use decoder::DecoderLayer;
pub use decoder::{Cache, Memory, Run};
pub(crate) use encoder::BartEncoder;
use input::{InputLayer, load_vocabulary};
pub use source::Source;

/// fairseq counted positions from two, and the checkpoints keep the two unused rows.
pub const FIRST_POSITION: u32 = 2;

/// The positions of `tokens`, which follow `earlier` others.
fn positions(earlier: usize, tokens: &[u32]) -> impl Iterator<Item = u32> {
    (FIRST_POSITION + earlier as u32..).take(tokens.len())
}

/// The ends of the names of the matrices that LoRA adapts, as PEFT wants them.
pub(crate) const LORA_TARGETS: &[&str] = &["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"];

fn attention_names(block: &str) -> [String; 5] {
    [".q_proj", ".k_proj", ".v_proj", ".out_proj", "_layer_norm"].map(|end| format!("{block}{end}"))
}

fn feed_forward_names(layer: &str) -> [String; 3] {
    ["fc1", "fc2", "final_layer_norm"].map(|part| format!("{layer}.{part}"))
}

pub struct Bart {
    config: Config,
    vocabulary: Weights,
    vocabulary_bias: Option<Tensor>,
    encoder: BartEncoder,
    syntax: Option<DepGcn>,
    decoder_input: InputLayer,
    decoder: Vec<DecoderLayer>,
}

impl Bart {
    pub fn load(loader: &mut Loader, config: &Config) -> anyhow::Result<Self> {
        let vocabulary = load_vocabulary(loader, config)?;
        let bias = || loader.constant("final_logits_bias", config.vocab_size);
        Ok(Self {
            config: config.clone(),
            vocabulary_bias: (config.family == Family::Bart).then(bias).transpose()?,
            encoder: BartEncoder::load(loader, config, &vocabulary)?,
            syntax: None,
            decoder_input: InputLayer::load(loader, "decoder", config, &vocabulary)?,
            decoder: (0..config.decoder_layers)
                .map(|index| DecoderLayer::load(loader, index, config))
                .collect::<anyhow::Result<_>>()?,
            vocabulary,
        })
    }

    /// Makes the model SynGEC: its decoder attends to what `syntax` makes of the encoder's output.
    pub fn with_syntax(self, syntax: Option<DepGcn>) -> Self {
        Self { syntax, ..self }
    }

    pub fn config(&self) -> &Config {
        &self.config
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
        let start = [self.config.decoder_start_token_id];
        let shifted: Vec<Vec<u32>> =
            targets.iter().map(|target| [&start, &target[..target.len() - 1]].concat()).collect();
        let runs: Vec<Run> = shifted
            .iter()
            .enumerate()
            .map(|(source, tokens)| Run { source, tokens, cache_rows: &[] })
            .collect();
        let hidden = self.decode(pass, &runs, &memory, None)?;
        let labels = pass.device().indices(&targets.concat())?;
        pass.cross_entropy(&hidden, &self.vocabulary, self.vocabulary_bias.as_ref(), &labels, loss)
    }

    /// The scores of the next token, after each row of the decoder's output.
    pub fn logits<'a>(&'a self, hidden: &'a Tensor) -> Logits<'a> {
        Logits { x: hidden, vocabulary: &self.vocabulary, bias: self.vocabulary_bias.as_ref() }
    }
}
