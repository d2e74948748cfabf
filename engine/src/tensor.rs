//! Matrices and index lists in device memory.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::buffer::Buffer;
use crate::{Error, Result};

/// Rows and columns. Sentences are packed without padding, so no tensor needs more dimensions.
pub type Shape = [usize; 2];

/// Names a tensor whose gradient is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GradientId(u64);

/// A matrix of f32. Clones share their values.
#[derive(Clone)]
pub struct Tensor {
    buffer: Arc<RwLock<Buffer>>,
    shape: Shape,
    pub(crate) gradient_id: Option<GradientId>,
}

impl Tensor {
    pub(crate) fn new(buffer: Buffer, shape: Shape) -> Self {
        Self { buffer: Arc::new(RwLock::new(buffer)), shape, gradient_id: None }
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
    pub fn to_vec(&self) -> Vec<f32> {
        self.read().to_vec()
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
        self.write().copy_from_slice(values);
        Ok(())
    }

    pub(crate) fn expect_shape(&self, what: &'static str, expected: Shape) -> Result<()> {
        match self.shape == expected {
            true => Ok(()),
            false => Err(Error::Shape { what, expected, actual: self.shape }),
        }
    }

    pub(crate) fn read(&self) -> RwLockReadGuard<'_, Buffer> {
        self.buffer.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, Buffer> {
        self.buffer.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Token ids, positions or row numbers.
#[derive(Clone)]
pub struct Indices {
    values: Arc<[u32]>,
    largest: Option<u32>,
}

impl Indices {
    pub(crate) fn new(values: Vec<u32>) -> Self {
        Self { largest: values.iter().copied().max(), values: values.into() }
    }

    pub(crate) fn values(&self) -> &[u32] {
        &self.values
    }

    pub(crate) fn expect_below(&self, rows: usize) -> Result<()> {
        match self.largest.map(|index| index as usize) {
            Some(index) if index >= rows => Err(Error::Index { index, rows }),
            _ => Ok(()),
        }
    }
}
