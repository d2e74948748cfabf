//! Matrices and index lists in device memory.

use std::sync::atomic::{AtomicU64, Ordering};

use emend_kernels::cuda::Memory;

use crate::buffer::{Buffer, Reading, Writing};
use crate::{Error, Result};

/// Rows and columns. Sentences are packed without padding, so no tensor needs more dimensions.
pub type Shape = [usize; 2];

/// Names a tensor whose gradient is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GradientId(u64);

/// A matrix of f32. Clones share their values.
#[derive(Clone)]
pub struct Tensor {
    buffer: Buffer,
    shape: Shape,
    pub(crate) gradient_id: Option<GradientId>,
}

impl Tensor {
    pub(crate) fn new(buffer: Buffer, shape: Shape) -> Self {
        Self { buffer, shape, gradient_id: None }
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    pub fn columns(&self) -> usize {
        self.shape[1]
    }

    /// Marks the tensor as one whose gradient a training pass computes.
    pub fn tracked(self) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { gradient_id: Some(GradientId(NEXT.fetch_add(1, Ordering::Relaxed))), ..self }
    }

    /// Copies the values to the host.
    pub fn to_vec(&self) -> Result<Vec<f32>> {
        self.buffer.to_vec()
    }

    /// Replaces the values with ones from the host.
    pub fn assign(&self, values: &[f32]) -> Result<()> {
        if values.len() != self.rows() * self.columns() {
            return Err(Error::Shape {
                what: "the data",
                expected: self.shape,
                actual: [1, values.len()],
            });
        }
        self.buffer.assign(values)
    }

    pub(crate) fn expect_shape(&self, what: &'static str, expected: Shape) -> Result<()> {
        match self.shape == expected {
            true => Ok(()),
            false => Err(Error::Shape { what, expected, actual: self.shape }),
        }
    }

    pub(crate) fn read(&self) -> Reading<'_, f32> {
        self.buffer.read()
    }

    pub(crate) fn write(&self) -> Writing<'_, f32> {
        self.buffer.write()
    }

    pub(crate) fn memory(&self) -> &Memory {
        self.buffer.memory()
    }
}

/// Token ids, positions or row numbers.
#[derive(Clone)]
pub struct Indices {
    buffer: Buffer,
    count: usize,
    /// Every index is below this. The host keeps it, so that bounds are checked without a copy.
    end: usize,
}

impl Indices {
    pub(crate) fn new(buffer: Buffer, count: usize, end: usize) -> Self {
        Self { buffer, count, end }
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    pub(crate) fn expect_below(&self, rows: usize) -> Result<()> {
        if self.end > rows { Err(Error::Index { index: self.end - 1, rows }) } else { Ok(()) }
    }

    pub(crate) fn read(&self) -> Reading<'_, u32> {
        self.buffer.read()
    }

    pub(crate) fn memory(&self) -> &Memory {
        self.buffer.memory()
    }
}
