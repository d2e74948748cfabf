//! The matrix product `x·Wᵀ`, with `W` packed in advance and a fused output stage.
//!
//! The inputs are encoded once ([`rows`]). A task then takes a band of rows that fits the L2 cache
//! and sweeps it across some of the weights, one *block* of 64 outputs at a time. Tiles
//! ([`tile`]) fill the block, and while it is still in the L1 cache it goes to a consumer: the
//! epilogue here, or the top-k search, which never writes logits out.
//!
//! Floating-point encodings sum in f32, and integer ones exactly in i32. No sum is split between
//! threads.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod layout;
mod pack;
mod portable;
mod rotation;
mod rows;
mod tile;

use std::cell::Cell;
use std::ops::Range;

use super::isa::{Isa, Level};
use super::lanes::{LANES, Lanes, with_lanes};
use super::prefetch::prefetch_beyond;
use super::{Cpu, Disjoint};
use crate::{Epilogue, Matrix};
use layout::Encoding;
pub use pack::{PACKING_VERSION, Packed, SharedBytes};
use rows::{EncodedRows, MAX_DEPTH};
use tile::{TILE_ROWS, Tile};

pub(super) const BLOCK_WIDTH: usize = 64;
/// The tallest band; its block takes 24 KB of the L1 cache.
pub(super) const MAX_BAND_ROWS: usize = 96;
/// Encoded inputs in a band: half of the smallest common L2 cache, leaving room for two panels.
const BAND_BYTES: usize = 256 * 1024;
/// With this many rows to each thread, arithmetic hides the time that each takes to read all weights.
const OWN_BAND_ROWS: usize = 48;
/// Products with fewer multiplications finish before a second thread could join in.
const SHARED_WORK: usize = 64 * 1024;

/// One row of a block.
pub(super) type BlockRow<V> = [V; BLOCK_WIDTH / LANES];

/// Aligned, since a vector that straddles two cache lines costs two accesses.
#[repr(align(64))]
struct Block([f32; MAX_BAND_ROWS * BLOCK_WIDTH]);

thread_local! {
    static SPARE_BLOCK: Cell<Option<Box<Block>>> = const { Cell::new(None) };
}

#[inline(always)]
pub(super) fn load_block_row<V: Lanes>(values: &[f32], padding: f32) -> BlockRow<V> {
    let mut row = [V::splat(padding); _];
    for (index, lanes) in row.iter_mut().enumerate() {
        *lanes = V::load_or(&values[values.len().min(index * LANES)..], padding);
    }
    row
}

#[inline(always)]
pub(super) fn store_block_row<V: Lanes>(row: BlockRow<V>, out: &mut [f32]) {
    for (index, lanes) in row.into_iter().enumerate() {
        let start = out.len().min(index * LANES);
        lanes.store(&mut out[start..]);
    }
}

/// `row += values`
#[inline(always)]
pub(super) fn add_to_block_row<V: Lanes>(row: &mut BlockRow<V>, values: &[f32]) {
    let values = match values.first_chunk::<BLOCK_WIDTH>() {
        Some(whole) => load_block_row::<V>(whole, 0.0),
        None => load_block_row::<V>(values, 0.0),
    };
    for (lanes, &value) in row.iter_mut().zip(&values) {
        *lanes = *lanes + value;
    }
}

/// Encoded inputs and the weights that they will meet.
pub(super) struct Product<'a> {
    isa: Isa,
    inputs: EncodedRows,
    weights: &'a Packed,
    bands: usize,
}

impl Product<'_> {
    pub fn bands(&self) -> usize {
        self.bands
    }

    pub fn band(&self, index: usize) -> Range<usize> {
        band_of(self.inputs.rows.clone(), index, self.bands)
    }

    pub fn blocks(&self) -> usize {
        self.weights.outputs().div_ceil(BLOCK_WIDTH)
    }

    /// Computes one band times the `part`th of `parts` runs of blocks. Each row of each block
    /// goes to `consume(row, outputs, values)`, in order of output. A short block has padding.
    #[inline(always)]
    pub fn sweep<V: Lanes>(
        &self,
        band: Range<usize>,
        (part, parts): (usize, usize),
        mut consume: impl FnMut(usize, Range<usize>, BlockRow<V>),
    ) {
        let scales = self.weights.scales();
        let mut block = SPARE_BLOCK.take().unwrap_or_else(|| Box::new(Block([0.0; _])));
        let end = self.blocks() * (part + 1) / parts;
        for index in self.blocks() * part / parts..end {
            let outputs =
                index * BLOCK_WIDTH..self.weights.outputs().min((index + 1) * BLOCK_WIDTH);
            self.fill_block(band.clone(), outputs.clone(), end * BLOCK_WIDTH, &mut block.0);
            let scales = load_block_row::<V>(scales.get(outputs.clone()).unwrap_or(&[]), 1.0);
            for (row, sums) in band.clone().zip(block.0.as_chunks::<BLOCK_WIDTH>().0) {
                let row_scale = V::splat(self.inputs.scale(row));
                let mut values = load_block_row::<V>(sums, 0.0);
                for (value, &scale) in values.iter_mut().zip(&scales) {
                    *value = *value * (row_scale * scale);
                }
                consume(row, outputs.clone(), values);
            }
        }
        SPARE_BLOCK.set(Some(block));
    }

    /// Outputs from `end` on are another task's, so their weights are not fetched.
    fn fill_block(&self, band: Range<usize>, outputs: Range<usize>, end: usize, block: &mut [f32]) {
        let layout = self.weights.layout();
        let multiply = tile_routine(self.isa, layout.encoding);
        let (steps, step_bytes) = (self.inputs.steps, layout.step_bytes());
        let tiles = band.len().div_ceil(TILE_ROWS);

        for first in outputs.clone().step_by(layout.panel_width) {
            let panel = self.weights.panel(first / layout.panel_width);
            let panel = &panel[self.inputs.first_step * step_bytes..];
            let next_panel = panel.as_ptr().wrapping_add(self.weights.panel_bytes());
            let is_last = first + layout.panel_width >= end;
            let upcoming_stride = if is_last { 0 } else { step_bytes.div_ceil(tiles) };
            for index in 0..tiles {
                // Even heights: seven rows are better done as 3 + 4 than as 6 + 1.
                let rows = band.len() * index / tiles..band.len() * (index + 1) / tiles;
                let tile = Tile {
                    inputs: self.inputs.words(band.start + rows.start..band.start + rows.end),
                    stride: self.inputs.stride(),
                    steps,
                    panel,
                    step_bytes,
                    outputs: outputs.end - first,
                    upcoming: next_panel.wrapping_add(index * steps * upcoming_stride),
                    upcoming_stride,
                    out: &mut block[rows.start * BLOCK_WIDTH + first - outputs.start..],
                };
                // SAFETY: the routine was chosen by an `Isa`, which proves that it can run.
                unsafe { multiply(tile) };
            }
        }
    }
}

/// The fewest bands that keep to [`BAND_BYTES`] and [`MAX_BAND_ROWS`].
fn fewest_bands(rows: usize, steps: usize) -> usize {
    let most_tiles = (BAND_BYTES / (4 * steps.max(1))).min(MAX_BAND_ROWS) / TILE_ROWS;
    rows.div_ceil(TILE_ROWS).div_ceil(most_tiles)
}

/// The `index`th of `bands` runs of whole tiles.
fn band_of(rows: Range<usize>, index: usize, bands: usize) -> Range<usize> {
    let edge = |index| rows.start + rows.len().div_ceil(TILE_ROWS) * index / bands * TILE_ROWS;
    edge(index)..edge(index + 1).min(rows.end)
}

fn tile_routine(isa: Isa, encoding: Encoding) -> unsafe fn(Tile) {
    match (isa.level(), encoding) {
        (Level::Portable, Encoding::F32) => portable::f32,
        (Level::Portable, Encoding::Bf16) => portable::bf16,
        (Level::Portable, Encoding::Int8Pairs) => portable::int8_pairs,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx2, Encoding::F32) => avx2::f32,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx2, Encoding::Bf16) => avx2::bf16,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx2, Encoding::Int8Pairs) => avx2::int8_pairs,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx512 { .. }, Encoding::F32) => avx512::f32,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx512 { .. }, Encoding::Bf16) => avx512::bf16,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx512 { bf16: true }, Encoding::Bf16Pairs) => avx512::bf16_pairs,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx512 { .. }, Encoding::Int8Quads) => avx512::int8_quads,
        _ => panic!("weights packed as {encoding:?} cannot be used on {isa}"),
    }
}

impl Cpu {
    /// Prepares some rows of `x·Wᵀ`, summed over `depth`.
    pub(super) fn product<'a>(
        &self,
        x: Matrix,
        weights: &'a Packed,
        [rows, depth]: [Range<usize>; 2],
    ) -> Product<'a> {
        assert_eq!(x.columns(), weights.depth(), "inputs and weights differ in depth");
        let inputs = self.encode_rows(x, [rows, depth], weights.layout());
        let bands = fewest_bands(inputs.rows.len(), inputs.steps);
        Product { isa: self.isa, inputs, weights, bands }
    }

    /// `out = epilogue(x·Wᵀ)`
    pub fn matmul(&self, x: Matrix, weights: &Packed, epilogue: Epilogue, out: &mut [f32]) {
        assert_eq!(out.len(), x.rows() * weights.outputs(), "the output has the wrong size");
        let out = Disjoint::new(out);
        // A very long sum goes in slabs, which keeps it within an i32 and its band within cache.
        let slabs = x.columns().div_ceil(MAX_DEPTH).max(1);
        for slab in 0..slabs {
            let depth = slab * MAX_DEPTH..x.columns().min((slab + 1) * MAX_DEPTH);
            let accumulate = epilogue.accumulate || slab > 0;
            let epilogue = match slab + 1 == slabs {
                true => Epilogue { accumulate, ..epilogue },
                false => Epilogue { accumulate, scale: epilogue.scale, ..Epilogue::default() },
            };
            self.multiply_slab(x, weights, depth, (&epilogue, &out));
        }
    }

    fn multiply_slab(&self, x: Matrix, weights: &Packed, depth: Range<usize>, out: Output) {
        let (rows, threads) = (x.rows(), self.pool.free_threads());
        let prepare = |rows| self.product(x, weights, [rows, depth.clone()]);
        if rows >= OWN_BAND_ROWS * threads {
            // Each band is encoded by the core that multiplies it, and never leaves its cache.
            let steps = weights.layout().steps(depth.len());
            let bands = fewest_bands(rows, steps).next_multiple_of(threads);
            return self.pool.for_each(bands, |index| {
                let band = band_of(0..rows, index, bands);
                prepare(band.clone()).write(band, (0, 1), out);
            });
        }
        // With few rows, threads split the weights, so that only one core reads each from memory.
        let product = prepare(0..rows);
        let worth_sharing = rows * weights.outputs() * weights.depth() >= SHARED_WORK;
        let parts = if worth_sharing { threads.min(product.blocks()) } else { 1 };
        self.pool.for_each(product.bands() * parts, |task| {
            product.write(product.band(task / parts), (task % parts, parts), out);
        });
    }
}

type Output<'a> = (&'a Epilogue<'a>, &'a Disjoint<'a, f32>);

impl Product<'_> {
    /// No other task may be given the same rows and part.
    fn write(&self, band: Range<usize>, part: (usize, usize), (epilogue, out): Output) {
        let width = self.weights.outputs();
        with_lanes!(self.isa, V => self.sweep::<V>(
            band,
            part,
            #[inline(always)]
            |row, outputs, sums| {
                let place = row * width + outputs.start..row * width + outputs.end;
                // SAFETY: each task has its own rows and outputs.
                let out = unsafe { out.part(place.clone()) };
                finish(epilogue, sums, outputs, place, out);
            },
        ));
    }
}

#[inline(always)]
fn finish<V: Lanes>(
    epilogue: &Epilogue,
    mut row: BlockRow<V>,
    outputs: Range<usize>,
    place: Range<usize>,
    out: &mut [f32],
) {
    // The next block's places arrive while its tiles are computed.
    prefetch_beyond(out, BLOCK_WIDTH);
    for lanes in &mut row {
        *lanes = *lanes * V::splat(epilogue.scale);
    }
    if epilogue.accumulate {
        add_to_block_row(&mut row, out);
    }
    if let Some(bias) = epilogue.bias {
        add_to_block_row(&mut row, &bias[outputs]);
    }
    if let Some(activation) = epilogue.activation {
        for lanes in &mut row {
            *lanes = lanes.activate(activation);
        }
    }
    if let Some(residual) = epilogue.residual {
        prefetch_beyond(&residual[place.clone()], BLOCK_WIDTH);
        add_to_block_row(&mut row, &residual[place]);
    }
    store_block_row(row, out);
}
