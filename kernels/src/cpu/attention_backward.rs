//! The gradients of attention. With `P = softmax(s·Q·Kᵀ + bias)` and the output's gradient `G`:
//!
//! ```text
//! dP = G·Vᵀ    dS = P ⊙ (dP − rowsum(P ⊙ dP))    dQ = s·dS·K    dK = s·dSᵀ·Q    dV = Pᵀ·G
//! ```
//!
//! A task is one sentence. Each head's operands are copied into small padded matrices that stay in
//! cache, so that all five products run along vector lanes. `P` is computed again, not stored.
//! The bias's gradient is the sum of each diagonal of `dS`, by sentence and then over sentences.

use std::ops::Range;

use super::lanes::{LANES, Lanes, with_lanes};
use super::{AttentionInputs, Cpu, Disjoint, math};
use crate::{Attention, Span};

/// A product's tile is this many rows of one vector, or where there are registers for it, of two.
const TILE_ROWS: usize = 4;

pub struct AttentionGradients<'a> {
    pub queries: &'a mut [f32],
    pub keys: &'a mut [f32],
    pub values: &'a mut [f32],
    /// Added to, since every layer has the same bias.
    pub bias: Option<&'a mut [f32]>,
}

/// A matrix padded to whole tiles. Sums never run over the padding, so it may hold anything.
struct Small {
    values: Vec<f32>,
    shape: [usize; 2],
    stride: usize,
}

impl Small {
    fn new([rows, columns]: [usize; 2]) -> Self {
        let stride = columns.next_multiple_of(LANES);
        let values = vec![0.0; rows.next_multiple_of(TILE_ROWS) * stride];
        Self { values, shape: [rows, columns], stride }
    }

    #[inline(always)]
    fn row(&mut self, row: usize) -> &mut [f32] {
        &mut self.values[row * self.stride..][..self.shape[1]]
    }

    #[inline(always)]
    fn load(&mut self, from: &[f32], place: impl Fn(usize) -> Range<usize>) {
        for row in 0..self.shape[0] {
            self.row(row).copy_from_slice(&from[place(row)]);
        }
    }

    #[inline(always)]
    fn load_transposed(&mut self, from: &[f32], place: impl Fn(usize) -> Range<usize>) {
        for column in 0..self.shape[1] {
            let targets = self.values[column..].iter_mut().step_by(self.stride);
            targets.zip(&from[place(column)]).for_each(|(target, value)| *target = *value);
        }
    }

    /// `self = a·b`, or `aᵀ·b`.
    #[inline(always)]
    fn multiply<V: Lanes, const TRANSPOSED: bool>(&mut self, a: &Self, b: &Self) {
        let fits_pairs = V::SUMS >= 2 * TILE_ROWS;
        let in_pairs = if fits_pairs { self.stride / (2 * LANES) * 2 * LANES } else { 0 };
        for row in (0..self.shape[0]).step_by(TILE_ROWS) {
            for column in (0..in_pairs).step_by(2 * LANES) {
                self.tile::<V, TRANSPOSED, 2>(a, b, [row, column]);
            }
            for column in (in_pairs..self.stride).step_by(LANES) {
                self.tile::<V, TRANSPOSED, 1>(a, b, [row, column]);
            }
        }
    }

    #[inline(always)]
    fn tile<V: Lanes, const TRANSPOSED: bool, const VECTORS: usize>(
        &mut self,
        a: &Self,
        b: &Self,
        [row, column]: [usize; 2],
    ) {
        let (row_step, depth_step) = if TRANSPOSED { (1, a.stride) } else { (a.stride, 1) };
        let mut sums = [[V::splat(0.0); VECTORS]; TILE_ROWS];
        for (k, line) in b.values.chunks_exact(b.stride).take(b.shape[0]).enumerate() {
            let (vectors, _) = line[column..][..VECTORS * LANES].as_chunks::<LANES>();
            for (offset, sums) in sums.iter_mut().enumerate() {
                let factor = V::splat(a.values[(row + offset) * row_step + k * depth_step]);
                for (sum, vector) in sums.iter_mut().zip(vectors) {
                    *sum = factor.mul_add(V::load(vector), *sum);
                }
            }
        }
        for (offset, sums) in sums.iter().enumerate() {
            let out = &mut self.values[(row + offset) * self.stride + column..][..VECTORS * LANES];
            for (sum, out) in sums.iter().zip(out.as_chunks_mut::<LANES>().0) {
                sum.store(out);
            }
        }
    }
}

impl Cpu {
    /// Overwrites `gradients`, but for the bias's. Spans may not share keys, as they do in a decoder's cache.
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
        let gradients = [gradients.queries, gradients.keys, gradients.values].map(|gradient| {
            self.fill(gradient, 0.0);
            Disjoint::new(gradient)
        });
        self.pool.for_each(attention.spans.len(), |span| {
            let write = |which: usize, place: Range<usize>, values: &[f32]| {
                // SAFETY: this task alone has the span's rows, as asserted above.
                unsafe { gradients[which].part(place) }.copy_from_slice(values);
            };
            // SAFETY: each task has a row of its own.
            let terms =
                unsafe { terms_of_spans.part(span * bias_length..(span + 1) * bias_length) };
            let span = &attention.spans[span];
            with_lanes!(self.isa, V => differentiate::<V>(attention, span, inputs, d_out, write, terms));
        });
        if let Some(d_bias) = d_bias {
            self.add_column_sums(&bias_terms, d_bias);
        }
    }
}

/// Hands `write` each row of each head's dQ (0), dK (1) and dV (2), with its place. Adds to
/// `d_bias`, unless that is empty.
#[inline(always)]
fn differentiate<V: Lanes>(
    attention: &Attention,
    span: &Span,
    inputs: AttentionInputs,
    d_out: &[f32],
    write: impl Fn(usize, Range<usize>, &[f32]),
    d_bias: &mut [f32],
) {
    let (queries, keys, depth) = (span.queries as usize, span.keys as usize, attention.head_width);
    if queries == 0 || keys == 0 {
        return;
    }
    let scale = attention.scale;
    let [mut q, mut g, mut d_q] = [[queries, depth]; 3].map(Small::new);
    let [mut k, mut d_k, mut d_v] = [[keys, depth]; 3].map(Small::new);
    let [mut k_t, mut v_t] = [[depth, keys]; 2].map(Small::new);
    let [mut p, mut d_s] = [[queries, keys]; 2].map(Small::new);

    for head in 0..attention.heads {
        let place = |first: u32, row: usize| {
            let start = (first as usize + row) * attention.width() + head * depth;
            start..start + depth
        };
        q.load(inputs.queries, |row| place(span.first_query, row));
        g.load(d_out, |row| place(span.first_query, row));
        k.load(inputs.keys, |row| place(span.first_key, row));
        k_t.load_transposed(inputs.keys, |row| place(span.first_key, row));
        v_t.load_transposed(inputs.values, |row| place(span.first_key, row));

        p.multiply::<V, false>(&q, &k_t);
        d_s.multiply::<V, false>(&g, &v_t);
        for query in 0..queries {
            let (p, d_s) = (p.row(query), d_s.row(query));
            let (visible, hidden) = p.split_at_mut(attention.visible_keys(span, query));
            visible.iter_mut().for_each(|score| *score *= scale);
            if let Some(bias) = inputs.bias {
                for (key, score) in visible.iter_mut().enumerate() {
                    *score += bias[attention.bias_index(bias.len(), span, [query, key, head])];
                }
            }
            math::softmax(visible);
            hidden.fill(0.0);
            let mean = math::dot(p, d_s);
            if !d_bias.is_empty() {
                for (key, (p, d_p)) in p.iter().zip(&*d_s).enumerate() {
                    let index = attention.bias_index(d_bias.len(), span, [query, key, head]);
                    d_bias[index] += p * (d_p - mean);
                }
            }
            d_s.iter_mut().zip(p).for_each(|(d, p)| *d = scale * *p * (*d - mean));
        }
        d_q.multiply::<V, false>(&d_s, &k);
        d_k.multiply::<V, true>(&d_s, &q);
        d_v.multiply::<V, true>(&p, &g);

        (0..queries).for_each(|row| write(0, place(span.first_query, row), d_q.row(row)));
        (0..keys).for_each(|row| write(1, place(span.first_key, row), d_k.row(row)));
        (0..keys).for_each(|row| write(2, place(span.first_key, row), d_v.row(row)));
    }
}
