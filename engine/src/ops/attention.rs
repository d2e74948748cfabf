//! Multi-head attention over packed sentences.

use emend_kernels::Span;

use crate::backend::Attention;
use crate::buffer::Buffer;
use crate::{Device, Error, Indices, Pass, Result, Tensor};

/// Which queries see which keys. It lives on the device, and every layer of a pass shares it.
#[derive(Clone)]
pub struct AttentionPlan {
    pub(crate) spans: Buffer,
    pub(crate) causal: bool,
    pub(crate) key_rows: Option<Indices>,
    pub(crate) queries: usize,
    pub(crate) keys: usize,
    /// The most queries, and the most keys, that any span has.
    pub(crate) longest: [usize; 2],
    /// The spans cover the keys in order too, as the backward kernels need.
    pub(crate) each_key_once: bool,
}

/// How a query scores a key: `scale · q·k + bias`.
#[derive(Clone, Copy)]
pub struct Scoring<'a> {
    pub scale: f32,
    /// A column for each head, and a row for each offset of a key from its query, with zero in the
    /// middle. Farther keys share the first and last rows.
    pub bias: Option<&'a Tensor>,
}

impl Scoring<'_> {
    /// The Transformer's `q·k / √d`.
    pub fn scaled(head_width: usize) -> Self {
        Self { scale: 1.0 / (head_width as f32).sqrt(), bias: None }
    }
}

impl Device {
    /// The spans cover the query rows in order. With `key_rows`, their keys count along that list.
    pub fn attention_plan(
        &self,
        spans: &[Span],
        causal: bool,
        key_rows: Option<&[u32]>,
    ) -> Result<AttentionPlan> {
        let most = |of: fn(&Span) -> u32| spans.iter().map(of).max().unwrap_or(0) as usize;
        let keys = most(|span| span.first_key + span.keys);
        if let Some(rows) = key_rows.filter(|rows| keys > rows.len()) {
            return Err(Error::Index { index: keys - 1, rows: rows.len() });
        }
        let follow = |next, span: &Span| (span.first_key == next).then_some(next + span.keys);
        Ok(AttentionPlan {
            spans: self.buffer_of(spans)?,
            causal,
            key_rows: key_rows.map(|rows| self.indices(rows)).transpose()?,
            queries: spans.iter().map(|span| span.queries as usize).sum(),
            keys,
            longest: [most(|span| span.queries), most(|span| span.keys)],
            each_key_once: key_rows.is_none() && spans.iter().try_fold(0, follow).is_some(),
        })
    }
}

impl Pass {
    pub fn attention(
        &mut self,
        inputs: [&Tensor; 3],
        heads: usize,
        plan: &AttentionPlan,
    ) -> Result<Tensor> {
        self.attention_with(inputs, heads, Scoring::scaled(inputs[0].columns() / heads), plan)
    }

    pub fn attention_with(
        &mut self,
        inputs: [&Tensor; 3],
        heads: usize,
        scoring: Scoring,
        plan: &AttentionPlan,
    ) -> Result<Tensor> {
        let [queries, keys, values] = inputs;
        let width = queries.columns() / heads * heads;
        queries.expect_shape("the query matrix", [plan.queries, width])?;
        keys.expect_shape("the key matrix", [keys.rows(), width])?;
        values.expect_shape("the value matrix", keys.shape())?;
        if let Some(bias) = scoring.bias {
            bias.expect_shape("a position bias", [bias.rows() | 1, heads])?;
        }
        match &plan.key_rows {
            Some(rows) => rows.expect_below(keys.rows())?,
            None if plan.keys > keys.rows() => {
                return Err(Error::Index { index: plan.keys - 1, rows: keys.rows() });
            }
            None => {}
        }
        let recording = self.tracks(inputs.into_iter().chain(scoring.bias));
        if recording && !(plan.each_key_once && plan.keys == keys.rows()) {
            return Err(Error::NoGradient("attention over shared or cached keys"));
        }

        let (out, precision) = (self.device.allocate(queries.shape())?, self.precision);
        self.device
            .kernels()
            .attention(Attention { inputs, heads, scoring, plan, precision }, &out)?;
        if !recording {
            return Ok(out);
        }

        let (inputs, plan) = (inputs.map(Tensor::clone), plan.clone());
        let (scale, bias) = (scoring.scale, scoring.bias.cloned());
        Ok(self.record(out, move |d_out, gradients| {
            let allocate = |index: usize| gradients.device.allocate(inputs[index].shape());
            let d_inputs = [allocate(0)?, allocate(1)?, allocate(2)?];
            let learning = bias.as_ref().and_then(|bias| Some((bias.gradient_id?, bias.shape())));
            let d_bias =
                learning.map(|(id, shape)| gradients.sum_to_add_to(id, shape)).transpose()?;
            let scoring = Scoring { scale, bias: bias.as_ref() };
            let attention =
                Attention { inputs: inputs.each_ref(), heads, scoring, plan: &plan, precision };
            gradients.device.kernels().attention_backward(
                attention,
                &d_out,
                d_inputs.each_ref(),
                d_bias.as_ref(),
            )?;
            let mut pairs = inputs.iter().zip(d_inputs);
            pairs.try_for_each(|(input, gradient)| gradients.add(input.gradient_id, gradient))
        }))
    }
}
