//! BART (Lewis et al., 2020): a post-norm encoder-decoder with learned positions, whose input and
//! output embeddings are one matrix. One definition serves training and decoding, and also the plain
//! Transformer, which differs only in its [`Family`].

mod config;
mod decoder;
mod encoder;
mod input;

use emend_engine::{Logits, Pass, Result, Tensor, Weights};

use crate::layers::KeysValues;
use crate::seq2seq::{Network, Step};
use crate::{Encoder, Loader};
pub(crate) use config::{Config, Family};
use decoder::DecoderLayer;
pub(crate) use encoder::BartEncoder;
use input::{InputLayer, load_vocabulary};

/// The ends of the names of the matrices that LoRA adapts, as PEFT wants them.
pub(crate) const LORA_TARGETS: &[&str] = &["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"];

fn attention_names(block: &str) -> [String; 5] {
    [".q_proj", ".k_proj", ".v_proj", ".out_proj", "_layer_norm"].map(|end| format!("{block}{end}"))
}

fn feed_forward_names(layer: &str) -> [String; 3] {
    ["fc1", "fc2", "final_layer_norm"].map(|part| format!("{layer}.{part}"))
}

pub(crate) struct Bart {
    vocabulary: Weights,
    vocabulary_bias: Option<Tensor>,
    encoder: BartEncoder,
    decoder_input: InputLayer,
    decoder: Vec<DecoderLayer>,
}

impl Bart {
    pub fn load(loader: &mut Loader, config: &Config) -> anyhow::Result<Self> {
        let vocabulary = load_vocabulary(loader, config)?;
        let bias = || loader.constant("final_logits_bias", config.vocab_size);
        Ok(Self {
            vocabulary_bias: (config.family == Family::Bart).then(bias).transpose()?,
            encoder: BartEncoder::load(loader, config, &vocabulary)?,
            decoder_input: InputLayer::load(loader, "decoder", config, &vocabulary)?,
            decoder: (0..config.decoder_layers)
                .map(|index| DecoderLayer::load(loader, index, config))
                .collect::<anyhow::Result<_>>()?,
            vocabulary,
        })
    }
}

impl Network for Bart {
    fn encode(&self, pass: &mut Pass, sources: &[&[u32]]) -> Result<Tensor> {
        Ok(self.encoder.hidden_states(pass, sources, 1)?.remove(0))
    }

    fn remember(&self, pass: &mut Pass, encoded: &Tensor) -> Result<Vec<KeysValues>> {
        self.decoder.iter().map(|layer| layer.remember(pass, encoded)).collect()
    }

    fn cache_shape(&self) -> [usize; 2] {
        [self.decoder.len(), self.decoder_input.width()]
    }

    fn decode(&self, pass: &mut Pass, step: &Step) -> Result<Tensor> {
        let embedded = self.decoder_input.embed(pass, &step.inputs.tokens)?;
        let mut x = self.decoder_input.place(pass, &embedded, &step.inputs.positions)?;
        for (index, layer) in self.decoder.iter().enumerate() {
            x = layer.forward(pass, &x, step, index)?;
        }
        Ok(x)
    }

    fn logits<'a>(&'a self, hidden: &'a Tensor) -> Logits<'a> {
        Logits { x: hidden, vocabulary: &self.vocabulary, bias: self.vocabulary_bias.as_ref() }
    }
}
