//! Running a decoder, and the keys and values that it keeps between steps.

use emend_engine::{AttentionPlan, DecoderInputs, Device, Pass, Result, Span, Tensor, profile};

use super::{Seq2Seq, positions};
use crate::layers::KeysValues;

/// The encoded sources, as each decoder layer's keys and values. All beams share them.
pub struct Memory {
    pub(crate) layers: Vec<KeysValues>,
    pub(super) sources: Vec<Span>,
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

/// What a decoder reads in one pass.
pub(crate) struct Step<'a> {
    pub inputs: &'a DecoderInputs,
    pub memory: &'a Memory,
    pub source_plan: &'a AttentionPlan,
    cache: Option<&'a Cache>,
}

impl Step<'_> {
    /// Stores a layer's `new` keys and values, and returns those that its own attention looks at.
    pub fn with_earlier(
        &self,
        pass: &mut Pass,
        layer: usize,
        new: KeysValues,
    ) -> Result<KeysValues> {
        let Some(stored) = self.cache.map(|cache| &cache.layers[layer]) else { return Ok(new) };
        pass.scatter_rows(&new.keys, &self.inputs.new_rows, &stored.keys)?;
        pass.scatter_rows(&new.values, &self.inputs.new_rows, &stored.values)?;
        Ok(stored.clone())
    }
}

impl Seq2Seq {
    pub fn new_cache(&self, device: &Device, rows: usize) -> Result<Cache> {
        let [layers, width] = self.network.cache_shape();
        let table = || device.allocate([rows, width]);
        let layers = (0..layers).map(|_| Ok(KeysValues { keys: table()?, values: table()? }));
        Ok(Cache { layers: layers.collect::<Result<_>>()? })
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
        // A sentence's beams attend to its source together, and share each load of a key.
        let queries = runs
            .chunk_by(|a, b| a.source == b.source)
            .map(|beams| (beams[0].source, beams.iter().map(|run| run.tokens.len()).sum()));
        let source_plan = memory.plan(pass.device(), queries)?;
        self.decode_inputs(pass, &inputs, (memory, &source_plan), cache)
    }

    /// As [`Seq2Seq::decode`], with inputs that are already on the device.
    pub fn decode_inputs(
        &self,
        pass: &mut Pass,
        inputs: &DecoderInputs,
        (memory, source_plan): (&Memory, &AttentionPlan),
        cache: Option<&Cache>,
    ) -> Result<Tensor> {
        let _scope = profile::scope("decoder");
        self.network.decode(pass, &Step { inputs, memory, source_plan, cache })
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
