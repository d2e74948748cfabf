//! The encoder: every source token attends to its whole sentence.

use emend_engine::{Pass, Result, Tensor, Weights};

use super::{Bart, Config, InputLayer, Memory, positions};
use crate::encoder::{self_attention, spans};
use crate::layers::{AttentionBlock, FeedForwardBlock};
use crate::{Encoder, Loader};

struct EncoderLayer {
    attention: AttentionBlock,
    feed_forward: FeedForwardBlock,
}

impl EncoderLayer {
    fn load(loader: &mut Loader, index: usize, config: &Config) -> anyhow::Result<Self> {
        let name = format!("model.encoder.layers.{index}");
        Ok(Self {
            attention: AttentionBlock::load(
                loader,
                &format!("{name}.self_attn"),
                config.d_model,
                config.encoder_attention_heads,
            )?,
            feed_forward: FeedForwardBlock::load(
                loader,
                &name,
                [config.d_model, config.encoder_ffn_dim],
                config.activation()?,
            )?,
        })
    }
}

pub(crate) struct BartEncoder {
    input: InputLayer,
    layers: Vec<EncoderLayer>,
    max_tokens: usize,
}

impl BartEncoder {
    pub(super) fn load(
        loader: &mut Loader,
        config: &Config,
        vocabulary: &Weights,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            input: InputLayer::load(loader, "encoder", config, vocabulary)?,
            layers: (0..config.encoder_layers)
                .map(|index| EncoderLayer::load(loader, index, config))
                .collect::<anyhow::Result<_>>()?,
            max_tokens: config.max_position_embeddings,
        })
    }

    pub fn load_alone(loader: &mut Loader, config: &Config) -> anyhow::Result<Self> {
        loader.leave_out("decoder.");
        let vocabulary = super::load_vocabulary(loader, config)?;
        Self::load(loader, config, &vocabulary)
    }
}

impl Encoder for BartEncoder {
    fn width(&self) -> usize {
        self.input.positions.shape()[1]
    }

    fn depth(&self) -> usize {
        self.layers.len()
    }

    fn max_tokens(&self) -> usize {
        self.max_tokens
    }

    fn hidden_states(
        &self,
        pass: &mut Pass,
        sequences: &[&[u32]],
        layers: usize,
    ) -> Result<Vec<Tensor>> {
        let device = pass.device();
        let plan = self_attention(device, sequences)?;
        let places: Vec<u32> = sequences.iter().flat_map(|tokens| positions(0, tokens)).collect();
        let (tokens, places) = (device.indices(&sequences.concat())?, device.indices(&places)?);

        let mut states = vec![self.input.forward(pass, &tokens, &places)?];
        for layer in &self.layers {
            let x = &states[states.len() - 1];
            let seen = layer.attention.keys_values(pass, x)?;
            let attended = layer.attention.forward(pass, x, &seen, &plan)?;
            states.push(layer.feed_forward.forward(pass, &attended)?);
            states.drain(..states.len().saturating_sub(layers.max(1)));
        }
        Ok(states)
    }
}

impl Bart {
    /// Reads framed sentences, and returns what the decoder attends to.
    pub fn encode(&self, pass: &mut Pass, sources: &[&[u32]]) -> Result<Memory> {
        let states = self.encoder.hidden_states(pass, sources, 1)?;
        self.remember(pass, &states[0], spans(sources))
    }
}
