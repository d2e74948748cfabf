//! The gradients of attention. With `P = softmax(s·Q·Kᵀ + bias)` and the output's gradient `G`:
//!
//! ```text
//! dP = G·Vᵀ    dS = P ⊙ (dP − rowsum(P ⊙ dP))    dQ = s·dS·K    dK = s·dSᵀ·Q    dV = Pᵀ·G
//! ```
//!
//! A task is one sentence, and `P` is computed again, not stored. `P` and `dS` are held transposed,
//! with a lane for each query, so that the softmax never sums across lanes.
//! The bias's gradient is the sum of each diagonal of `dS`, by sentence and then over sentences.

use bytemuck::cast_slice_mut;

use super::lanes::{LANES, Lanes, with_lanes};
use super::prefetch::prefetch_beyond;
use super::small::View;
use super::{AttentionInputs, Cpu, Disjoint, Pages};
use crate::{Attention, Span};

pub struct AttentionGradients<'a> {
    pub queries: &'a mut [f32],
    pub keys: &'a mut [f32],
    pub values: &'a mut [f32],
    /// Added to, since every layer has the same bias.
    pub bias: Option<&'a mut [f32]>,
}

impl Cpu {
    /// Overwrites `gradients`, but for the bias's. Spans may not share keys, as they do in a
    /// decoder's cache.
    pub fn attention_backward(
        &self,
        attention: &Attention,
        inputs: AttentionInputs,
        d_out: &[f32],
        gradients: AttentionGradients,
    ) {
        let in_order = |first: u32, count: u32, next: u32| {
            first.checked_add(count).is_some_and(|end| end <= next)
        };
        let separate = attention.spans.windows(2).all(|pair| {
            in_order(pair[0].first_query, pair[0].queries, pair[1].first_query)
                && in_order(pair[0].first_key, pair[0].keys, pair[1].first_key)
        });
        assert!(separate && attention.key_rows.is_none(), "spans share rows");
        let d_bias = gradients.bias;
        let bias_length = d_bias.as_ref().map_or(0, |d_bias| d_bias.len());
        let mut bias_terms = vec![0.0; attention.spans.len() * bias_length];
        let terms_of_spans = Disjoint::new(&mut bias_terms);
        let is_used = |span: &&Span| span.queries > 0 && span.keys > 0;
        let rows_of = |span: &Span| {
            let keys = (span.first_key, span.keys);
            [(span.first_query, span.queries), keys, keys].map(|(first, count)| {
                first as usize * attention.width()..(first + count) as usize * attention.width()
            })
        };
        let mut gradients = [gradients.queries, gradients.keys, gradients.values];
        for (which, gradient) in gradients.iter_mut().enumerate() {
            let used = attention.spans.iter().filter(is_used);
            if used.map(|span| rows_of(span)[which].len()).sum::<usize>() < gradient.len() {
                self.fill(gradient, 0.0);
            }
        }
        let gradients = gradients.map(Disjoint::new);
        self.pool.for_each(attention.spans.len(), |index| {
            let Some(span) = attention.spans.get(index).filter(is_used) else { return };
            let rows = rows_of(span);
            // SAFETY: this task alone has the span's rows, as asserted above, and its row of terms.
            let (out, terms) = unsafe {
                let out = [0, 1, 2].map(|which| gradients[which].part(rows[which].clone()));
                (out, terms_of_spans.part(index * bias_length..(index + 1) * bias_length))
            };
            let operands = [(inputs.queries, 0), (inputs.keys, 1), (inputs.values, 1), (d_out, 0)]
                .map(|(values, side)| View::new(&values[rows[side].clone()], attention.width()));
            let sentence = Sentence { attention, span, bias: inputs.bias };
            with_lanes!(self.isa, V => sentence.differentiate::<V>(operands, out, terms));
        });
        if let Some(d_bias) = d_bias {
            self.add_column_sums(&bias_terms, d_bias);
        }
    }
}

struct Sentence<'a> {
    attention: &'a Attention<'a>,
    span: &'a Span,
    bias: Option<&'a [f32]>,
}

impl Sentence<'_> {
    /// From Q, K, V and G to dQ, dK and dV. Adds to `d_bias`, unless that is empty.
    #[inline(always)]
    fn differentiate<V: Lanes>(
        &self,
        operands: [View; 4],
        [d_q, d_k, d_v]: [&mut [f32]; 3],
        d_bias: &mut [f32],
    ) {
        let (queries, keys) = (self.span.queries as usize, self.span.keys as usize);
        let (depth, width) = (self.attention.head_width, self.attention.width());
        let stride = queries.next_multiple_of(LANES);
        let mut scratch = [depth, keys, keys].map(|rows| Pages::zeroed(4 * rows * stride));
        let [turned, p, d_s] = scratch.each_mut().map(|pages| cast_slice_mut(pages.as_mut()));

        for head in 0..self.attention.heads {
            let first = head * depth;
            // The products fetch the next head of all the others.
            operands[2]
                .values
                .chunks(width)
                .for_each(|row| prefetch_beyond(&row[first..][..depth], depth));
            let [q, k, v, g] = operands.map(|view| view.columns(first, depth));
            for (left, right, product) in [(k, q, &mut *p), (v, g, &mut *d_s)] {
                right.transpose::<V>(turned, stride);
                left.times::<V, false>(View::new(turned, stride), product, stride);
            }
            p.iter_mut().for_each(|score| *score *= self.attention.scale);
            self.bias_and_mask(head, p, stride);
            for column in (0..stride).step_by(LANES) {
                softmax_and_gradient::<V>(&mut p[column..], &mut d_s[column..], stride);
            }
            if !d_bias.is_empty() {
                for (key, terms) in d_s.chunks(stride).enumerate() {
                    for (query, term) in terms[..queries].iter().enumerate() {
                        let place = [query, key, head];
                        d_bias[self.attention.bias_index(d_bias.len(), self.span, place)] += term;
                    }
                }
            }
            d_s.iter_mut().for_each(|term| *term *= self.attention.scale);

            let [p, d_s] = [&*p, &*d_s].map(|matrix| View::new(matrix, stride).columns(0, queries));
            d_s.times::<V, true>(k, &mut d_q[first..], width);
            for (weights, mixed, out) in [(d_s, q, &mut *d_k), (p, g, &mut *d_v)] {
                weights.times::<V, false>(mixed, &mut out[first..], width);
            }
        }
    }

    #[inline(always)]
    fn bias_and_mask(&self, head: usize, scores: &mut [f32], stride: usize) {
        let Self { attention, span, bias } = *self;
        for (key, scores) in scores.chunks_mut(stride).enumerate() {
            if let Some(bias) = bias {
                for (query, score) in scores[..span.queries as usize].iter_mut().enumerate() {
                    *score += bias[attention.bias_index(bias.len(), span, [query, key, head])];
                }
            }
            // Under a causal mask, each query sees one key more than the one before it.
            let blind = (key + 1).saturating_sub(attention.visible_keys(span, 0));
            scores[..blind].fill(f32::NEG_INFINITY);
        }
    }
}

/// Down the first 16 columns, turns scores into `P`, and `dP` into `dS`.
#[inline(always)]
fn softmax_and_gradient<V: Lanes>(p: &mut [f32], d_s: &mut [f32], stride: usize) {
    let mut most = V::splat(f32::MIN);
    for scores in p.chunks(stride) {
        most = most.max(V::load(scores));
    }
    // Taking off the exponential's floor leaves a masked key a weight of exactly zero.
    let floor = V::splat(f32::NEG_INFINITY).exp();
    let (mut total, mut mean) = (V::splat(0.0), V::splat(0.0));
    for (p, d_p) in p.chunks_mut(stride).zip(d_s.chunks(stride)) {
        let weights = (V::load(p) - most).exp() - floor;
        (total, mean) = (total + weights, weights.mul_add(V::load(d_p), mean));
        weights.store(p);
    }
    let inverse = V::splat(1.0) / total;
    for (p, d_s) in p.chunks_mut(stride).zip(d_s.chunks_mut(stride)) {
        let weights = V::load(p) * inverse;
        weights.store(p);
        (weights * (V::load(d_s) - mean * inverse)).store(d_s);
    }
}
