//! The decoder, and the keys and values that it keeps between steps.

use emend_engine::{AttentionPlan, DecoderInputs, Device, Pass, Result, Span, Tensor, profile};

use super::{Bart, Config, attention_names, feed_forward_names, positions};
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
}

/// The encoded sources, as each decoder layer's keys and values. All beams share them.
pub struct Memory {
    layers: Vec<KeysValues>,
    sources: Vec<Span>,
}

impl Memory {
    /// Attention to the sources from consecutive groups of rows, each given as its source and size.
    pub fn plan(
        &self,
        device: &Device,
        groups: impl Iterator<Item = (usize, usize)>,
    ) -> Result<AttentionPlan> {
        let (mut spans, mut first_query) = (Vec::new(), 0);
        for (source, rows) in groups {
            spans.push(Span { first_query, queries: rows as u32, ..self.sources[source] });
            first_query += rows as u32;
        }
        device.attention_plan(&spans, false, None)
    }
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
    pub fn new_cache(&self, device: &Device, rows: usize) -> Result<Cache> {
        let table = || device.allocate([rows, self.config.d_model]);
        let layers =
            self.decoder.iter().map(|_| Ok(KeysValues { keys: table()?, values: table()? }));
        Ok(Cache { layers: layers.collect::<Result<_>>()? })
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
        let inputs = upload_runs(pass.device(), runs, cache.is_some())?;
        let queries = runs.iter().map(|run| (run.source, run.tokens.len()));
        let source_plan = memory.plan(pass.device(), queries)?;
        self.decode_inputs(pass, &inputs, (memory, &source_plan), cache)
    }

    /// As [`Bart::decode`], with inputs that are already on the device.
    pub fn decode_inputs(
        &self,
        pass: &mut Pass,
        DecoderInputs { tokens, positions, new_rows, own_plan }: &DecoderInputs,
        (memory, source_plan): (&Memory, &AttentionPlan),
        cache: Option<&Cache>,
    ) -> Result<Tensor> {
        let _scope = profile::scope("decoder");
        let embedded = self.decoder_input.embed(pass, tokens)?;
        let mut x = self.decoder_input.place(pass, &embedded, positions)?;
        for (index, layer) in self.decoder.iter().enumerate() {
            let _scope = profile::numbered("layer", index);
            let mut seen = layer.own_attention.keys_values(pass, &x)?;
            if let Some(stored) = cache.map(|cache| &cache.layers[index]) {
                pass.scatter_rows(&seen.keys, new_rows, &stored.keys)?;
                pass.scatter_rows(&seen.values, new_rows, &stored.values)?;
                seen = stored.clone();
            }
            x = layer.own_attention.forward(pass, &x, &seen, own_plan)?;
            x = layer.source_attention.forward(pass, &x, &memory.layers[index], source_plan)?;
            x = layer.feed_forward.forward(pass, &x)?;
        }
        Ok(x)
    }
}

fn upload_runs(device: &Device, runs: &[Run], cached: bool) -> Result<DecoderInputs> {
    let (mut tokens, mut places, mut spans) = (Vec::new(), Vec::new(), Vec::new());
    let (mut new_rows, mut key_rows, mut first_key) = (Vec::new(), Vec::new(), 0);
    for run in runs {
        let (earlier, queries) = (run.earlier_tokens(), run.tokens.len() as u32);
        let keys = earlier as u32 + queries;
        spans.push(Span { first_query: tokens.len() as u32, queries, first_key, keys });
        first_key += keys;
        tokens.extend(run.tokens);
        places.extend(positions(earlier, run.tokens));
        new_rows.extend(&run.cache_rows[earlier..]);
        key_rows.extend(run.cache_rows);
    }
    Ok(DecoderInputs {
        tokens: device.indices(&tokens)?,
        positions: device.indices(&places)?,
        new_rows: device.indices(&new_rows)?,
        own_plan: device.attention_plan(&spans, true, cached.then_some(&key_rows))?,
    })
}
