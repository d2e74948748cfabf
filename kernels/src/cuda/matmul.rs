//! Matrix products.

use super::launch::{Argument, Arguments, Grid};
use super::{Cuda, Memory, Result};
use crate::{Activation, Precision};

/// Changes whenever the bytes of a [`Packed`] matrix do.
pub const PACKING_VERSION: u32 = 1;
/// The depth of one pipeline stage in `matmul_bf16.cu`.
const SLICE: usize = 64;

/// An f32 matrix that can be transposed without moving its values.
#[derive(Clone)]
pub struct Matrix {
    values: Memory,
    rows: usize,
    columns: usize,
    transposed: bool,
}

impl Matrix {
    pub fn new(values: &Memory, columns: usize) -> Self {
        assert!(columns > 0 && values.words().is_multiple_of(columns), "not whole rows");
        Self { values: values.clone(), rows: values.words() / columns, columns, transposed: false }
    }

    pub fn transpose(self) -> Self {
        Self { rows: self.columns, columns: self.rows, transposed: !self.transposed, ..self }
    }
}

/// An operand as the kernels read it. In f32, that is the matrix itself and not a copy.
#[derive(Clone)]
pub enum Packed {
    F32(Matrix),
    Bf16 { values: Memory, rows: usize, depth: usize },
}

fn padded(depth: usize) -> usize {
    depth.next_multiple_of(SLICE)
}

impl Packed {
    /// Rows and depth.
    pub fn shape(&self) -> [usize; 2] {
        match self {
            Self::F32(matrix) => [matrix.rows, matrix.columns],
            &Self::Bf16 { rows, depth, .. } => [rows, depth],
        }
    }

    pub fn values(&self) -> &Memory {
        match self {
            Self::F32(Matrix { values, .. }) | Self::Bf16 { values, .. } => values,
        }
    }

    pub(super) fn precision(&self) -> Precision {
        if matches!(self, Self::F32(_)) { Precision::F32 } else { Precision::Bf16 }
    }
}

impl Argument for Packed {
    fn write(&self, to: &mut Arguments) {
        match self {
            Self::F32(Matrix { values, rows, columns, transposed }) => {
                to.structure(&[values, rows, columns, transposed])
            }
            Self::Bf16 { values, rows, depth } => to.structure(&[values, rows, &padded(*depth)]),
        }
    }
}

/// As [`crate::Epilogue`].
#[derive(Clone, Copy)]
pub struct Epilogue<'a> {
    pub scale: f32,
    pub accumulate: bool,
    pub bias: Option<&'a Memory>,
    pub activation: Option<Activation>,
    pub residual: Option<&'a Memory>,
}

impl Default for Epilogue<'_> {
    fn default() -> Self {
        Self { scale: 1.0, accumulate: false, bias: None, activation: None, residual: None }
    }
}

struct Output<'a> {
    values: &'a Memory,
    shape: [usize; 2],
    epilogue: Epilogue<'a>,
}

impl Argument for Output<'_> {
    fn write(&self, to: &mut Arguments) {
        let Self { values, shape: [rows, columns], epilogue } = self;
        let Epilogue { scale, accumulate, bias, activation, residual } = epilogue;
        to.structure(&[*values, bias, residual, rows, columns, scale, accumulate, activation]);
    }
}

/// The outputs that one block of a bf16 product computes. All give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tile {
    Large,
    Medium,
    Skinny,
}

impl Tile {
    pub const ALL: [Self; 3] = [Self::Large, Self::Medium, Self::Skinny];

    fn kernel(self) -> (&'static str, usize) {
        match self {
            Self::Large => ("matmul_large", 128),
            Self::Medium => ("matmul_medium", 64),
            Self::Skinny => ("matmul_skinny", 16),
        }
    }

    /// A larger tile reads less for each product, so take the largest that the output fills and
    /// that gives work to half of the multiprocessors.
    fn choose(shape: [usize; 2], multiprocessors: usize) -> Self {
        let suits = |tile: &Self| {
            let side = tile.kernel().1;
            shape.iter().all(|&length| 2 * length > side)
                && 2 * tiles(shape, side) >= multiprocessors
        };
        Self::ALL.into_iter().find(suits).unwrap_or(Self::Skinny)
    }
}

fn tiles([rows, columns]: [usize; 2], side: usize) -> usize {
    rows.div_ceil(side) * columns.div_ceil(side)
}

impl Cuda {
    pub fn upload_matrix(&self, matrix: crate::Matrix) -> Result<Matrix> {
        let (rows, columns, transposed) = (matrix.rows(), matrix.columns(), matrix.is_transposed());
        Ok(Matrix { values: self.upload(matrix.values())?, rows, columns, transposed })
    }

    pub fn pack(&self, matrix: Matrix, precision: Precision) -> Result<Packed> {
        self.expect_precision(precision)?;
        if precision == Precision::F32 {
            return Ok(Packed::F32(matrix));
        }
        let (rows, depth) = (matrix.rows, matrix.columns);
        let values = self.allocate(rows * padded(depth) / 2)?;
        let (kernel, grid) = match matrix.transposed {
            false => ("round_rows", Grid::Threads(rows * padded(depth) / 8)),
            true => ("round_columns", Grid::line(rows.div_ceil(32) * padded(depth) / SLICE)),
        };
        self.launch(kernel, grid, &[&matrix.values, &rows, &depth, &padded(depth), &values])?;
        Ok(Packed::Bf16 { values, rows, depth })
    }

    /// Takes back the values of a packed matrix, or returns `None` if they are the wrong size.
    pub fn adopt_packed(
        &self,
        bytes: &[u8],
        [rows, depth]: [usize; 2],
        precision: Precision,
    ) -> Result<Option<Packed>> {
        Ok(match precision {
            Precision::F32 if bytes.len() == 4 * rows * depth => {
                Some(Packed::F32(Matrix::new(&self.upload(bytes)?, depth)))
            }
            Precision::Bf16 if bytes.len() == 2 * rows * padded(depth) => {
                Some(Packed::Bf16 { values: self.upload(bytes)?, rows, depth })
            }
            _ => None,
        })
    }

    /// `out = epilogue(x · weightsᵀ)`, in the weights' precision.
    pub fn matmul(
        &self,
        x: Matrix,
        weights: &Packed,
        epilogue: Epilogue,
        out: &Memory,
    ) -> Result<()> {
        let tile = self.tile_for([x.rows, weights.shape()[0]]);
        self.matmul_in(tile, &self.pack(x, weights.precision())?, weights, epilogue, out)
    }

    /// The tile that [`Self::matmul`] takes for an output of this shape.
    pub fn tile_for(&self, shape: [usize; 2]) -> Tile {
        Tile::choose(shape, self.context.multiprocessors)
    }

    /// The product alone, on a chosen tile. f32 has only one.
    pub fn matmul_in(
        &self,
        tile: Tile,
        x: &Packed,
        weights: &Packed,
        epilogue: Epilogue,
        out: &Memory,
    ) -> Result<()> {
        let ([rows, depth], [columns, weight_depth]) = (x.shape(), weights.shape());
        assert!(depth == weight_depth && x.precision() == weights.precision());
        assert_eq!(out.words(), rows * columns);
        assert!(epilogue.bias.is_none_or(|bias| bias.words() == columns));
        assert!(epilogue.residual.is_none_or(|residual| residual.words() == out.words()));
        let (kernel, side) = match x {
            Packed::F32(_) => ("matmul_f32", 64),
            Packed::Bf16 { .. } => tile.kernel(),
        };
        let output = Output { values: out, shape: [rows, columns], epilogue };
        self.launch(kernel, Grid::line(tiles(output.shape, side)), &[x, weights, &output])
    }

    /// `out[i] = scale · table[ids[i]]`
    pub fn embed(&self, table: &Packed, ids: &Memory, scale: f32, out: &Memory) -> Result<()> {
        let (width, grid) = (table.shape()[1], Grid::line(ids.words()));
        assert_eq!(out.words(), ids.words() * width);
        match table {
            Packed::F32(table) => {
                assert!(!table.transposed);
                self.launch("embed", grid, &[&table.values, &width, ids, &scale, out])
            }
            Packed::Bf16 { values, .. } => self.launch(
                "embed_rounded",
                grid,
                &[values, &padded(width), &width, ids, &scale, out],
            ),
        }
    }

    /// What `ldmatrix` gives each lane from 32 rows of 16 bytes, the last copied in as zeros.
    pub fn probe_load_matrices(&self, rows: &[u32; 128]) -> Result<Vec<u32>> {
        let out = self.allocate(rows.len())?;
        self.launch("probe_load_matrices", Grid::line(1), &[&self.upload(rows)?, &out])?;
        out.download()
    }

    /// One `mma.sync`: 16×16 values times the transpose of 8×16.
    pub fn probe_multiply_add(&self, a: &[f32; 256], b: &[f32; 128]) -> Result<Vec<f32>> {
        let (a, b, out) = (self.upload(a)?, self.upload(b)?, self.allocate(16 * 8)?);
        self.launch("probe_multiply_add", Grid::line(1), &[&a, &b, &out])?;
        out.download()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tile_follows_the_work() {
        let tile = |shape| Tile::choose(shape, 132);
        assert_eq!(tile([4096, 768]), Tile::Large);
        assert_eq!(tile([384, 768]), Tile::Medium);
        assert_eq!([tile([12, 50265]), tile([4096, 16])], [Tile::Skinny; 2]);
    }
}
