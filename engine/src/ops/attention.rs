//! Multi-head attention over packed sentences.

use std::sync::Arc;

use emend_kernels::cpu::{AttentionGradients, AttentionInputs};
use emend_kernels::{Attention, Span};

use crate::{Device, Error, Indices, Pass, Result, Tensor};

/// Which queries see which keys. It lives on the device, and every layer of a pass shares it.
#[derive(Clone)]
pub struct AttentionPlan {
    spans: Arc<[Span]>,
    causal: bool,
    key_rows: Option<Indices>,
    queries: usize,
    keys: usize,
}

impl Device {
    /// The spans cover the query rows in order. With `key_rows`, their keys count along that list.
    pub fn attention_plan(
        &self,
        spans: Vec<Span>,
        causal: bool,
        key_rows: Option<Vec<u32>>,
    ) -> AttentionPlan {
        AttentionPlan {
            queries: spans.iter().map(|span| span.queries as usize).sum(),
            keys: spans.iter().map(|span| (span.first_key + span.keys) as usize).max().unwrap_or(0),
            spans: spans.into(),
            causal,
            key_rows: key_rows.map(|rows| self.indices(rows)),
        }
    }
}

impl AttentionPlan {
    fn for_kernel(&self, heads: usize, width: usize) -> Attention<'_> {
        let key_rows = self.key_rows.as_ref().map(Indices::values);
        Attention {
            heads,
            head_width: width / heads,
            spans: &self.spans,
            causal: self.causal,
            key_rows,
        }
    }
}

impl Pass {
    pub fn attention(
        &mut self,
        [queries, keys, values]: [&Tensor; 3],
        heads: usize,
        plan: &AttentionPlan,
    ) -> Result<Tensor> {
        let width = queries.columns() / heads * heads;
        queries.expect_shape("the query matrix", [plan.queries, width])?;
        keys.expect_shape("the key matrix", [keys.rows(), width])?;
        values.expect_shape("the value matrix", keys.shape())?;
        let recording = self.tracks([queries, keys, values]);
        match &plan.key_rows {
            Some(_) if recording => return Err(Error::NoGradient("attention over a cache")),
            Some(rows) => rows.expect_below(keys.rows())?,
            None if plan.keys > keys.rows() => {
                return Err(Error::Index { index: plan.keys - 1, rows: keys.rows() });
            }
            None => {}
        }

        let out = self.device.allocate(queries.shape());
        self.device.kernels().attention(
            &plan.for_kernel(heads, width),
            AttentionInputs {
                queries: &queries.read(),
                keys: &keys.read(),
                values: &values.read(),
            },
            &mut out.write(),
        );
        if !recording {
            return Ok(out);
        }

        let (inputs, plan) = ([queries, keys, values].map(Tensor::clone), plan.clone());
        Ok(self.record(out, move |d_out, gradients| {
            let d_inputs = inputs.each_ref().map(|input| gradients.device.allocate(input.shape()));
            {
                let [queries, keys, values] = inputs.each_ref().map(Tensor::read);
                let [mut d_queries, mut d_keys, mut d_values] =
                    d_inputs.each_ref().map(Tensor::write);
                gradients.device.kernels().attention_backward(
                    &plan.for_kernel(heads, width),
                    AttentionInputs { queries: &queries, keys: &keys, values: &values },
                    &d_out.read(),
                    AttentionGradients {
                        queries: &mut d_queries,
                        keys: &mut d_keys,
                        values: &mut d_values,
                    },
                );
            }
            inputs
                .iter()
                .zip(d_inputs)
                .for_each(|(input, gradient)| gradients.add(input.gradient_id, gradient));
            Ok(())
        }))
    }
}
