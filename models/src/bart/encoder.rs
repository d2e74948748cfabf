//! The encoder: every source token attends to its whole sentence.

use emend_engine::{Pass, Result, Span};

use super::{Bart, Config, Memory, positions};
use crate::Loader;
use crate::layers::{AttentionBlock, FeedForwardBlock};

pub(super) struct EncoderLayer {
    attention: AttentionBlock,
    feed_forward: FeedForwardBlock,
}

impl EncoderLayer {
    pub fn load(loader: &mut Loader, index: usize, config: &Config) -> anyhow::Result<Self> {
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

impl Bart {
    /// Reads framed sentences, and returns what the decoder attends to.
    pub fn encode(&self, pass: &mut Pass, sources: &[&[u32]]) -> Result<Memory> {
        let mut spans = Vec::new();
        let mut first = 0;
        for length in sources.iter().map(|source| source.len() as u32) {
            spans.push(Span {
                first_query: first,
                queries: length,
                first_key: first,
                keys: length,
            });
            first += length;
        }
        let device = pass.device();
        let plan = device.attention_plan(&spans, false, None)?;
        let places: Vec<u32> = sources.iter().flat_map(|source| positions(0, source)).collect();
        let (tokens, places) = (device.indices(&sources.concat())?, device.indices(&places)?);

        let mut x = self.embed(pass, &self.encoder_input, &tokens, &places)?;
        for layer in &self.encoder {
            let seen = layer.attention.keys_values(pass, &x)?;
            x = layer.attention.forward(pass, &x, &seen, &plan)?;
            x = layer.feed_forward.forward(pass, &x)?;
        }
        self.remember(pass, &x, spans)
    }
}
