//! The grid of the kernels that are built on `mix.cuh`.

use super::Memory;
use super::launch::Grid;
use crate::Strip;

/// The columns that a block takes.
pub(super) const TILE_COLUMNS: usize = 128;

/// The [`Strip`]s of a batch, and how many rows and pairs they cover.
#[derive(Clone, Copy)]
pub struct Strips<'a> {
    pub list: &'a Memory,
    pub rows: usize,
    pub pairs: usize,
}

impl Strips<'_> {
    pub(super) fn count(&self) -> usize {
        self.list.words() / (size_of::<Strip>() / size_of::<u32>())
    }

    /// A block for each strip, tile of columns and output.
    pub(super) fn grid(&self, width: usize, outputs: usize) -> Grid {
        Grid::Blocks([self.count(), width.div_ceil(TILE_COLUMNS), outputs])
    }
}
