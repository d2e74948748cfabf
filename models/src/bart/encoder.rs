//! The encoder: every source token attends to its whole sentence.

use emend_engine::{Pass, Result, Tensor, Weights, profile};

use super::{Config, InputLayer, attention_names, feed_forward_names};
use crate::encoder::last_states;
use crate::layers::{AttentionBlock, EncoderLayer, FeedForwardBlock};
use crate::seq2seq::positions;
use crate::{Encoder, Loader};

fn load_layer(loader: &mut Loader, index: usize, config: &Config) -> anyhow::Result<EncoderLayer> {
    let name = format!("model.encoder.layers.{index}");
    Ok(EncoderLayer {
        attention: AttentionBlock::load(
            loader,
            attention_names(&format!("{name}.self_attn")),
            config.d_model,
            config.encoder_attention_heads,
        )?,
        feed_forward: FeedForwardBlock::load(
            loader,
            feed_forward_names(&name),
            [config.d_model, config.encoder_ffn_dim],
            config.activation()?,
        )?,
    })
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
                .map(|index| load_layer(loader, index, config))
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
        self.input.width()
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
        let _scope = profile::scope("encoder");
        let device = pass.device();
        let places: Vec<u32> = sequences.iter().flat_map(|tokens| positions(0, tokens)).collect();
        let (tokens, places) = (device.indices(&sequences.concat())?, device.indices(&places)?);
        let embedded = self.input.embed(pass, &tokens)?;
        // Dropout-Src: without some of its source words, a model cannot get by on copying.
        let embedded = pass.drop_rows(&embedded)?;
        let x = self.input.place(pass, &embedded, &places)?;
        last_states(pass, &self.layers, x, sequences, layers)
    }
}
