//! The decoder, and the keys and values that it keeps between steps.

use emend_engine::{AttentionPlan, Device, Pass, Result, Span, Tensor};

use super::{Bart, Config};
use crate::Loader;
use crate::layers::{AttentionBlock, FeedForwardBlock, KeysValues};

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
                &format!("{name}.self_attn"),
                width,
                heads,
            )?,
            source_attention: AttentionBlock::load(
                loader,
                &format!("{name}.encoder_attn"),
                width,
                heads,
            )?,
            feed_forward: FeedForwardBlock::load(
                loader,
                &name,
                [width, config.decoder_ffn_dim],
                config.activation()?,
            )?,
        })
    }
}

/// The encoded sources, as each decoder layer's keys and values. All beams share them.
pub struct Memory {
    layers: Vec<KeysValues>,
    sources: Vec<Span>,
}

/// Each layer's keys and values for the tokens decoded so far. The search decides which row holds
/// which token, so beams share a prefix by naming the same rows and nothing is ever moved.
pub struct Cache {
    layers: Vec<KeysValues>,
}

/// The next tokens of one hypothesis.
pub struct Run<'a> {
    /// Which of the [`Memory`]'s sentences it corrects.
    pub source: usize,
    pub tokens: &'a [u32],
    /// The [`Cache`] row of each of its tokens, ending with these. Empty when there is no cache.
    pub cache_rows: &'a [u32],
}

impl Run<'_> {
    fn earlier_tokens(&self) -> usize {
        self.cache_rows.len().saturating_sub(self.tokens.len())
    }
}

impl Bart {
    pub fn new_cache(&self, device: &Device, rows: usize) -> Cache {
        let table = || device.allocate([rows, self.config.d_model]);
        Cache {
            layers: self
                .decoder
                .iter()
                .map(|_| KeysValues { keys: table(), values: table() })
                .collect(),
        }
    }

    pub(super) fn remember(
        &self,
        pass: &mut Pass,
        encoded: &Tensor,
        sources: Vec<Span>,
    ) -> Result<Memory> {
        let layers =
            self.decoder.iter().map(|layer| layer.source_attention.keys_values(pass, encoded));
        Ok(Memory { layers: layers.collect::<Result<_>>()?, sources })
    }

    /// Returns one row for each of the runs' tokens, and adds those tokens to the cache.
    pub fn decode(
        &self,
        pass: &mut Pass,
        runs: &[Run],
        memory: &Memory,
        cache: Option<&Cache>,
    ) -> Result<Tensor> {
        let (own_plan, source_plan) = plan_attention(pass.device(), runs, memory, cache.is_some());
        let new_rows = runs.iter().flat_map(|run| &run.cache_rows[run.earlier_tokens()..]);
        let new_rows = pass.device().indices(new_rows.copied().collect());

        let mut x = self.embed(
            pass,
            &self.decoder_input,
            runs.iter().map(|run| (run.earlier_tokens(), run.tokens)),
        )?;
        for (index, layer) in self.decoder.iter().enumerate() {
            let mut seen = layer.own_attention.keys_values(pass, &x)?;
            if let Some(stored) = cache.map(|cache| &cache.layers[index]) {
                pass.scatter_rows(&seen.keys, &new_rows, &stored.keys)?;
                pass.scatter_rows(&seen.values, &new_rows, &stored.values)?;
                seen = stored.clone();
            }
            x = layer.own_attention.forward(pass, &x, &seen, &own_plan)?;
            x = layer.source_attention.forward(pass, &x, &memory.layers[index], &source_plan)?;
            x = layer.feed_forward.forward(pass, &x)?;
        }
        Ok(x)
    }
}

fn plan_attention(
    device: &Device,
    runs: &[Run],
    memory: &Memory,
    cached: bool,
) -> (AttentionPlan, AttentionPlan) {
    let (mut own, mut source) = (Vec::new(), Vec::new());
    let (mut first_query, mut first_key) = (0, 0);
    for run in runs {
        let queries = run.tokens.len() as u32;
        let keys = run.earlier_tokens() as u32 + queries;
        own.push(Span { first_query, queries, first_key, keys });
        source.push(Span { first_query, queries, ..memory.sources[run.source] });
        first_query += queries;
        first_key += keys;
    }
    let key_rows = cached.then(|| runs.iter().flat_map(|run| run.cache_rows).copied().collect());
    (device.attention_plan(own, true, key_rows), device.attention_plan(source, false, None))
}
