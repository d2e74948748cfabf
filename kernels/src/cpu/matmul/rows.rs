//! Input rows, converted to the weights' encoding before a product.
//!
//! Integer encodings give each row its own scale. A shared one would make a sentence's result
//! depend on its batch.

use std::cell::Cell;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::layout::{Encoding, Layout};
use super::rotation::rotate_into;
use crate::Matrix;
use crate::cpu::lanes::{LANES, with_lanes};
use crate::cpu::prefetch::{LINES_AHEAD, prefetch_beyond};
use crate::cpu::small::View;
use crate::cpu::{Cpu, Isa, Pages, math};

/// The largest i16 input.
const WIDE_LEVELS: f32 = 4095.0;
/// The longest sum of such inputs times int8 weights that cannot overflow an i32.
pub(super) const MAX_DEPTH: usize = 4096;
const _: () = assert!(MAX_DEPTH as i64 * WIDE_LEVELS as i64 * 127 <= i32::MAX as i64);

/// Words after each row. They hold its scale and its sum's starting value, and they keep rows
/// whose length is a power of two from landing in the same cache sets.
const TRAILER: usize = 16;
/// One cache line of a transposed input feeds this many rows.
const ROWS_PER_TASK: usize = 16;

thread_local! {
    static SPARE_WORDS: Cell<Pages> = Cell::default();
    /// For transposed rows, and for a rotated one.
    static SPARE_VALUES: Cell<(Vec<f32>, Pages)> = Cell::default();
}

fn grow(pages: &mut Pages, words: usize) {
    if pages.as_ref().len() < 4 * words.max(1) {
        *pages = Pages::zeroed(4 * words.next_power_of_two());
    }
}

/// Rows of one 32-bit word for each step.
pub(in crate::cpu) struct EncodedRows {
    words: Pages,
    pub(super) rows: Range<usize>,
    pub(super) first_step: usize,
    pub(super) steps: usize,
}

impl EncodedRows {
    pub(super) fn stride(&self) -> usize {
        self.steps + TRAILER
    }

    pub(super) fn words(&self, rows: Range<usize>) -> &[u32] {
        let start = (rows.start - self.rows.start) * self.stride();
        &cast_slice(self.words.as_ref())[start..][..rows.len() * self.stride()]
    }

    #[inline(always)]
    pub(super) fn scale(&self, row: usize) -> f32 {
        f32::from_bits(self.words(row..row + 1)[self.steps + 1])
    }
}

impl Drop for EncodedRows {
    fn drop(&mut self) {
        SPARE_WORDS.set(std::mem::take(&mut self.words));
    }
}

impl Cpu {
    /// Encodes the columns `depth` of some rows of `x`.
    pub(super) fn encode_rows(
        &self,
        x: Matrix,
        [rows, depth]: [Range<usize>; 2],
        layout: Layout,
    ) -> EncodedRows {
        assert!(depth.len() <= MAX_DEPTH);
        let steps = layout.steps(depth.len());
        let stride = steps + TRAILER;
        let mut words = SPARE_WORDS.take();
        grow(&mut words, rows.len() * stride);

        let used = &mut cast_slice_mut(words.as_mut())[..rows.len() * stride];
        self.pool.for_chunks(used, ROWS_PER_TASK * stride, |task, out| {
            let first = rows.start + task * ROWS_PER_TASK;
            let rows = first..first + out.len() / stride;
            let (mut copy, mut scratch) = SPARE_VALUES.take();
            if x.is_transposed() {
                copy_rows(self.isa, x, rows.clone(), depth.clone(), &mut copy);
            }
            grow(&mut scratch, depth.len());
            let rotated = &mut cast_slice_mut(scratch.as_mut())[..depth.len()];
            for (offset, out) in out.chunks_exact_mut(stride).enumerate() {
                let values = match x.is_transposed() {
                    true => &copy[offset * depth.len()..][..depth.len()],
                    false => x.line(rows.start + offset, depth.clone()),
                };
                with_lanes!(self.isa, V => if layout.encoding.is_integer() {
                    rotate_into::<V>(values, rotated);
                    encode_row(layout.encoding, rotated, out)
                } else {
                    encode_row(layout.encoding, values, out)
                });
            }
            SPARE_VALUES.set((copy, scratch));
        });
        EncodedRows { words, rows, first_step: layout.steps(depth.start), steps }
    }
}

/// Lays some rows end to end.
pub(super) fn copy_rows(
    isa: Isa,
    x: Matrix,
    rows: Range<usize>,
    depth: Range<usize>,
    out: &mut Vec<f32>,
) {
    if !x.is_transposed() {
        out.clear();
        return rows.for_each(|row| out.extend(x.line(row, depth.clone())));
    }
    out.resize(rows.len() * depth.len(), 0.0);
    for first in depth.clone().step_by(LANES) {
        let lines = first..depth.end.min(first + LANES);
        for line in lines.clone() {
            prefetch_beyond(x.line(line, rows.clone()), LINES_AHEAD * x.rows());
        }
        let stored = View::new(&x.values()[lines.start * x.rows()..lines.end * x.rows()], x.rows())
            .columns(rows.start, rows.len());
        with_lanes!(isa, V => stored.transpose::<V>(&mut out[first - depth.start..], depth.len()));
    }
}

#[inline(always)]
fn encode_row(encoding: Encoding, values: &[f32], out: &mut [u32]) {
    let (words, trailer) = out.split_at_mut(out.len() - TRAILER);
    // A partial last step must not multiply stale values.
    if let Some(last) = words.last_mut() {
        *last = 0;
    }
    let (mut start, mut scale) = (0, 1.0);
    match encoding {
        Encoding::F32 => convert(values, words, |x| x),
        Encoding::Bf16 => convert(values, words, |x| math::from_bf16(math::to_bf16(x))),
        Encoding::Bf16Pairs => convert(values, words, math::to_bf16),
        Encoding::Int8Pairs => {
            scale = scale_for(values, WIDE_LEVELS);
            let inverse = 1.0 / scale;
            convert(values, words, |x| math::round(x * inverse) as i16);
        }
        Encoding::Int8Quads => {
            scale = scale_for(values, 127.0);
            let inverse = 1.0 / scale;
            convert(values, words, |x| math::round(x * inverse) as i8);
            let bytes: &[i8] = cast_slice_mut(words);
            start = -128 * bytes.iter().map(|&x| i32::from(x)).sum::<i32>();
        }
    }
    trailer[0] = start as u32;
    trailer[1] = scale.to_bits();
}

/// A NaN in the row gives a NaN scale, so that rounding cannot hide it.
#[inline(always)]
fn scale_for(values: &[f32], levels: f32) -> f32 {
    math::larger(f32::MIN_POSITIVE, math::max_magnitude(values) / levels)
}

#[inline(always)]
fn convert<T: bytemuck::Pod>(values: &[f32], words: &mut [u32], encode: impl Fn(f32) -> T) {
    for (out, &value) in cast_slice_mut(words).iter_mut().zip(values) {
        *out = encode(value);
    }
}
