//! One layer of the decoder.

use emend_engine::{Pass, Result, Tensor, profile};

use super::{Config, attention_names, feed_forward_names};
use crate::Loader;
use crate::layers::{AttentionBlock, FeedForwardBlock, KeysValues};
use crate::seq2seq::Step;

pub(super) struct DecoderLayer {
    own_attention: AttentionBlock,
    source_attention: AttentionBlock,
    feed_forward: FeedForwardBlock,
}

impl DecoderLayer {
    pub fn load(loader: &mut Loader, index: usize, config: &Config) -> anyhow::Result<Self> {
        let name = format!("model.decoder.layers.{index}");
        let (width, heads) = (config.d_model, config.decoder_attention_heads);
        Ok(Self {
            own_attention: AttentionBlock::load(
                loader,
                attention_names(&format!("{name}.self_attn")),
                width,
                heads,
            )?,
            source_attention: AttentionBlock::load(
                loader,
                attention_names(&format!("{name}.encoder_attn")),
                width,
                heads,
            )?,
            feed_forward: FeedForwardBlock::load(
                loader,
                feed_forward_names(&name),
                [width, config.decoder_ffn_dim],
                config.activation()?,
            )?,
        })
    }

    pub fn remember(&self, pass: &mut Pass, encoded: &Tensor) -> Result<KeysValues> {
        self.source_attention.keys_values(pass, encoded)
    }

    /// `index` is the layer's own.
    pub fn forward(
        &self,
        pass: &mut Pass,
        x: &Tensor,
        step: &Step,
        index: usize,
    ) -> Result<Tensor> {
        let _scope = profile::numbered("layer", index);
        let new = self.own_attention.keys_values(pass, x)?;
        let seen = step.with_earlier(pass, index, new)?;
        let x = self.own_attention.forward(pass, x, &seen, &step.inputs.own_plan)?;
        let x = self.source_attention.forward(
            pass,
            &x,
            &step.memory.layers[index],
            step.source_plan,
        )?;
        self.feed_forward.forward(pass, &x)
    }
}
