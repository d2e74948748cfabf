//! Weights, rounded and rearranged once into the order that the inner loop reads.
//!
//! int8 weights have one scale for each output, stored as f32 after the panels.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::layout::{Encoding, Layout};
use super::rotation::rotate;
use super::rows::copy_rows;
use super::{load_block_row, store_block_row};
use crate::cpu::lanes::{LANES, Lanes, with_lanes};
use crate::cpu::prefetch::{CACHE_LINE, LINES_AHEAD, prefetch_beyond};
use crate::cpu::small::View;
use crate::cpu::{Cpu, math};
use crate::{Matrix, Precision};

/// Changes whenever packed bytes change meaning, so that stored copies are made again.
pub const PACKING_VERSION: u32 = 1;

/// Bytes on the heap or in a mapped file.
pub type SharedBytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

const WIDEST_PANEL: usize = 64;

/// A panel's weights at one depth.
type Line = [f32; WIDEST_PANEL];

#[derive(Clone, Copy)]
struct Shape {
    layout: Layout,
    outputs: usize,
    depth: usize,
}

impl Shape {
    fn panel_bytes(self) -> usize {
        self.layout.steps(self.depth) * self.layout.step_bytes()
    }

    fn scales_offset(self) -> usize {
        self.outputs.div_ceil(self.layout.panel_width) * self.panel_bytes()
    }

    fn scales(self) -> usize {
        if self.layout.encoding.is_integer() { self.outputs } else { 0 }
    }

    fn total_bytes(self) -> usize {
        (self.scales_offset() + 4 * self.scales()).next_multiple_of(CACHE_LINE)
    }
}

/// An `outputs × depth` weight matrix, ready for one instruction set.
#[derive(Clone)]
pub struct Packed {
    shape: Shape,
    bytes: SharedBytes,
}

impl Packed {
    pub fn outputs(&self) -> usize {
        self.shape.outputs
    }

    pub fn depth(&self) -> usize {
        self.shape.depth
    }

    /// What [`Cpu::adopt_packed`] takes back. The length is a multiple of 64.
    pub fn bytes(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    pub(super) fn layout(&self) -> Layout {
        self.shape.layout
    }

    pub(super) fn panel_bytes(&self) -> usize {
        self.shape.panel_bytes()
    }

    pub(super) fn panel(&self, index: usize) -> &[u8] {
        &self.bytes()[index * self.panel_bytes()..][..self.panel_bytes()]
    }

    /// One scale for each output of an integer encoding; otherwise empty.
    pub(super) fn scales(&self) -> &[f32] {
        cast_slice(&self.bytes()[self.shape.scales_offset()..][..4 * self.shape.scales()])
    }

    /// Reads one output's weights back, so that a tied embedding needs no second copy.
    pub(in crate::cpu) fn unpack_row(&self, output: usize, out: &mut [f32]) {
        let Layout { encoding, panel_width } = self.layout();
        let panel = self.panel(output / panel_width);
        let group = encoding.values_per_step();
        let scale = self.scales().get(output).copied().unwrap_or(1.0);
        for (step, out) in out.chunks_mut(group).enumerate() {
            let first = (step * panel_width + output % panel_width) * group;
            for (at, out) in (first..).zip(out) {
                *out = match encoding {
                    Encoding::F32 => cast_slice(panel)[at],
                    Encoding::Bf16 | Encoding::Bf16Pairs => math::from_bf16(cast_slice(panel)[at]),
                    Encoding::Int8Pairs => scale * f32::from(panel[at] as i8),
                    Encoding::Int8Quads => scale * (f32::from(panel[at]) - 128.0),
                };
            }
        }
        if encoding.is_integer() {
            rotate(out);
        }
    }
}

impl Cpu {
    /// Packs a matrix with one row for each output.
    pub fn pack(&self, weights: Matrix, precision: Precision) -> Packed {
        let layout = Layout::new(self.isa, precision);
        let shape = Shape { layout, outputs: weights.rows(), depth: weights.columns() };
        let mut rotated = Vec::new();
        let weights = if layout.encoding.is_integer() {
            copy_rows(self.isa, weights, 0..shape.outputs, 0..shape.depth, &mut rotated);
            self.pool.for_chunks(&mut rotated, shape.depth, |_, row| rotate(row));
            Matrix::new(&rotated, shape.depth)
        } else {
            weights
        };
        let mut pages = self.spare_pages.take(shape.total_bytes());
        let (panels, scales) = pages.as_mut().split_at_mut(shape.scales_offset());
        scales.fill(0);
        let scales: &mut [f32] = &mut cast_slice_mut(scales)[..shape.scales()];

        self.pool.for_chunks(scales, WIDEST_PANEL, |index, scales| {
            measure_scales(weights, index * WIDEST_PANEL, scales);
        });
        self.pool.for_chunks(panels, shape.panel_bytes().max(1), |index, panel| {
            let first = index * layout.panel_width;
            let outputs = first..shape.outputs.min(first + layout.panel_width);
            if outputs.len() < layout.panel_width {
                panel.fill(0);
            }
            with_lanes!(self.isa, V => fill_panel::<V>(layout, weights, outputs, scales, panel));
        });
        Packed { shape, bytes: Arc::new(pages) }
    }

    /// Wraps bytes that [`Cpu::pack`] made on this instruction set, without copying them.
    /// Returns `None` if they are the wrong size or are not aligned to a cache line.
    pub fn adopt_packed(
        &self,
        bytes: SharedBytes,
        [outputs, depth]: [usize; 2],
        precision: Precision,
    ) -> Option<Packed> {
        let shape = Shape { layout: Layout::new(self.isa, precision), outputs, depth };
        let packed = Packed { shape, bytes };
        let aligned = packed.bytes().as_ptr().addr().is_multiple_of(CACHE_LINE);
        (aligned && packed.bytes().len() == shape.total_bytes()).then_some(packed)
    }
}

/// Each scale maps its output's largest weight to 127.
fn measure_scales(weights: Matrix, first: usize, scales: &mut [f32]) {
    if weights.is_transposed() {
        for k in 0..weights.columns() {
            let line = weights.line(k, first..first + scales.len());
            scales
                .iter_mut()
                .zip(line)
                .for_each(|(most, &w)| *most = math::max_magnitude(&[*most, w]));
        }
    } else {
        for (output, most) in (first..).zip(&mut *scales) {
            *most = math::max_magnitude(weights.line(output, 0..weights.columns()));
        }
    }
    scales.iter_mut().for_each(|scale| *scale = math::larger(f32::MIN_POSITIVE, *scale / 127.0));
}

#[inline(always)]
fn fill_panel<V: Lanes>(
    layout: Layout,
    weights: Matrix,
    outputs: Range<usize>,
    scales: &[f32],
    panel: &mut [u8],
) {
    let scales = scales.get(outputs.clone()).unwrap_or_default();
    let source = PanelSource { weights, outputs, panel_width: layout.panel_width };
    let quantise = |offset: usize, weight: f32| math::round(weight / scales[offset]);
    match layout.encoding {
        Encoding::F32 => source.interleave::<V, f32, 1>(panel, |_, w| w),
        Encoding::Bf16 => source.interleave::<V, u16, 1>(panel, |_, w| math::to_bf16(w)),
        Encoding::Bf16Pairs => source.interleave::<V, u16, 2>(panel, |_, w| math::to_bf16(w)),
        Encoding::Int8Pairs => source.interleave::<V, i8, 2>(panel, |o, w| quantise(o, w) as i8),
        Encoding::Int8Quads => {
            source.interleave::<V, u8, 4>(panel, |o, w| quantise(o, w) as u8 ^ 0x80)
        }
    }
}

struct PanelSource<'a> {
    weights: Matrix<'a>,
    outputs: Range<usize>,
    panel_width: usize,
}

impl PanelSource<'_> {
    /// Copies the weights at some depths to `lines`, a line of outputs for each depth.
    #[inline(always)]
    fn gather<V: Lanes>(&self, depths: Range<usize>, lines: &mut [Line; LANES]) {
        let Self { weights, outputs, .. } = self;
        if weights.is_transposed() {
            for (k, line) in depths.zip(lines) {
                let stored = weights.line(k, outputs.clone());
                prefetch_beyond(stored, LINES_AHEAD * weights.rows());
                store_block_row(load_block_row::<V>(stored, 0.0), line);
            }
        } else {
            let width = weights.columns();
            let stored = &weights.values()[outputs.start * width..outputs.end * width];
            // The next panel's rows are fetched in memory order, which the hardware does fastest.
            let share = depths.start * outputs.len()..depths.end * outputs.len();
            prefetch_beyond(&stored[share], stored.len());
            let columns = View::new(stored, width).columns(depths.start, depths.len());
            columns.transpose::<V>(lines.as_flattened_mut(), WIDEST_PANEL);
        }
    }

    /// Writes each output's `GROUP` values of a step side by side. `encode` gets a weight after
    /// its output's place in the panel.
    #[inline(always)]
    fn interleave<V: Lanes, T: Pod, const GROUP: usize>(
        self,
        panel: &mut [u8],
        encode: impl Fn(usize, f32) -> T,
    ) {
        let (groups, _) = cast_slice_mut::<u8, T>(panel).as_chunks_mut::<GROUP>();
        let mut lines = [[0.0; WIDEST_PANEL]; LANES];
        for (index, steps) in groups.chunks_mut(LANES / GROUP * self.panel_width).enumerate() {
            let depths = index * LANES..self.weights.columns().min((index + 1) * LANES);
            lines[depths.len()..].fill([0.0; _]);
            self.gather::<V>(depths, &mut lines);
            for (step, lines) in
                steps.chunks_mut(self.panel_width).zip(lines.as_chunks::<GROUP>().0)
            {
                for (offset, group) in step[..self.outputs.len()].iter_mut().enumerate() {
                    for (value, line) in group.iter_mut().zip(lines) {
                        *value = encode(offset, line[offset]);
                    }
                }
            }
        }
    }
}
