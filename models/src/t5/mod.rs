//! T5 (Raffel et al., 2020): a pre-norm encoder-decoder whose attention knows relative positions.
//! T5 1.1 and Flan-T5 have gated feed-forward blocks, and an output embedding of their own.

mod blocks;
mod config;
mod position_bias;

use emend_engine::{Indices, Logits, Pass, Result, Tensor, Weights, profile};

use crate::Loader;
use crate::encoder::spans;
use crate::layers::KeysValues;
use crate::seq2seq::{Network, Step};
use blocks::{AttentionBlock, FeedForwardBlock, RmsNorm};
pub(crate) use config::Config;
use position_bias::PositionBias;

/// Relative positions set no limit, but T5 was trained on nothing longer.
pub(crate) const MOST_TOKENS: usize = 512;

const OUTPUT_EMBEDDING: &str = "lm_head.weight";

struct Layer {
    own_attention: AttentionBlock,
    /// Only in the decoder.
    source_attention: Option<AttentionBlock>,
    feed_forward: FeedForwardBlock,
}

/// The encoder or the decoder.
struct Stack {
    position_bias: PositionBias,
    layers: Vec<Layer>,
    norm: RmsNorm,
}

impl Stack {
    fn load(
        loader: &mut Loader,
        side: &str,
        depth: usize,
        config: &Config,
    ) -> anyhow::Result<Self> {
        let is_decoder = side == "decoder";
        let load_layer = |index| {
            let block = |part: usize| format!("{side}.block.{index}.layer.{part}");
            anyhow::Ok(Layer {
                own_attention: AttentionBlock::load(loader, &block(0), "SelfAttention", config)?,
                source_attention: is_decoder
                    .then(|| AttentionBlock::load(loader, &block(1), "EncDecAttention", config))
                    .transpose()?,
                feed_forward: FeedForwardBlock::load(
                    loader,
                    &block(1 + usize::from(is_decoder)),
                    config,
                )?,
            })
        };
        Ok(Self {
            layers: (0..depth).map(load_layer).collect::<anyhow::Result<_>>()?,
            position_bias: PositionBias::load(loader, side, config)?,
            norm: RmsNorm::load(loader, &format!("{side}.final_layer_norm"), config)?,
        })
    }
}

pub(crate) struct T5 {
    input_embedding: Weights,
    output_embedding: Weights,
    encoder: Stack,
    decoder: Stack,
    attention_width: usize,
    /// Multiplies the decoder's output.
    output_scale: f32,
    first_row: Indices,
}

impl T5 {
    pub fn load(loader: &mut Loader, config: &Config) -> anyhow::Result<Self> {
        // The first checkpoints hold this, though nothing has ever read it.
        loader.leave_out("EncDecAttention.relative_attention_bias");
        let shape = [config.vocab_size, config.d_model];
        let is_untied = !config.tie_word_embeddings
            || (!config.scales_output() && loader.holds(OUTPUT_EMBEDDING));
        let names = [
            "shared.weight",
            "encoder.embed_tokens.weight",
            "decoder.embed_tokens.weight",
            OUTPUT_EMBEDDING,
        ];
        let input_embedding = loader.tied(&names[..names.len() - usize::from(is_untied)], shape)?;
        Ok(Self {
            output_embedding: match is_untied {
                true => loader.tied(&[OUTPUT_EMBEDDING], shape)?,
                false => input_embedding.clone(),
            },
            input_embedding,
            encoder: Stack::load(loader, "encoder", config.num_layers, config)?,
            decoder: Stack::load(loader, "decoder", config.decoder_layers(), config)?,
            attention_width: config.attention_width(),
            output_scale: if config.scales_output() {
                (config.d_model as f32).sqrt().recip()
            } else {
                1.0
            },
            first_row: loader.device().indices(&[0])?,
        })
    }
}

impl Network for T5 {
    fn encode(&self, pass: &mut Pass, sources: &[&[u32]]) -> Result<Tensor> {
        let _scope = profile::scope("encoder");
        let plan = pass.device().attention_plan(&spans(sources), false, None)?;
        let tokens = pass.device().indices(&sources.concat())?;
        let bias = self.encoder.position_bias.by_offset(pass)?;
        let embedded = pass.embed(&self.input_embedding, &tokens, 1.0)?;
        let embedded = pass.drop_rows(&embedded)?;
        let mut x = pass.dropout(&embedded)?;
        for (index, Layer { own_attention, feed_forward, .. }) in
            self.encoder.layers.iter().enumerate()
        {
            let _scope = profile::numbered("layer", index);
            x = own_attention.forward(pass, &x, (&plan, Some(&bias)), |pass, normal| {
                own_attention.keys_values(pass, normal)
            })?;
            x = feed_forward.forward(pass, &x)?;
        }
        self.encoder.norm.forward(pass, &x)
    }

    fn remember(&self, pass: &mut Pass, encoded: &Tensor) -> Result<Vec<KeysValues>> {
        let blocks = self.decoder.layers.iter().flat_map(|layer| &layer.source_attention);
        blocks.map(|block| block.keys_values(pass, encoded)).collect()
    }

    fn cache_shape(&self) -> [usize; 2] {
        [self.decoder.layers.len(), self.attention_width]
    }

    fn decode(&self, pass: &mut Pass, step: &Step) -> Result<Tensor> {
        let bias = self.decoder.position_bias.by_offset(pass)?;
        let embedded = pass.embed(&self.input_embedding, &step.inputs.tokens, 1.0)?;
        let mut x = pass.dropout(&embedded)?;
        for (index, layer) in self.decoder.layers.iter().enumerate() {
            let _scope = profile::numbered("layer", index);
            let Layer { own_attention, source_attention, feed_forward } = layer;
            x = own_attention.forward(
                pass,
                &x,
                (&step.inputs.own_plan, Some(&bias)),
                |pass, normal| {
                    let new = own_attention.keys_values(pass, normal)?;
                    step.with_earlier(pass, index, new)
                },
            )?;
            if let Some(block) = source_attention {
                x = block.forward(pass, &x, (step.source_plan, None), |_, _| {
                    Ok(step.memory.layers[index].clone())
                })?;
            }
            x = feed_forward.forward(pass, &x)?;
        }
        // Scaling the norm's one row of gains scales every row of its output.
        let RmsNorm { gain, epsilon } = &self.decoder.norm;
        let gain = pass.embed(&Weights::Dense(gain.clone()), &self.first_row, self.output_scale)?;
        pass.rms_norm(&x, &gain, *epsilon)
    }

    fn logits<'a>(&'a self, hidden: &'a Tensor) -> Logits<'a> {
        Logits { x: hidden, vocabulary: &self.output_embedding, bias: None }
    }
}
