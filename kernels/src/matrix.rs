//! A borrowed matrix that can be transposed without moving its values.

use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    values: &'a [f32],
    rows: usize,
    columns: usize,
    transposed: bool,
}

impl<'a> Matrix<'a> {
    /// Views `values` as rows of `columns` values each.
    pub fn new(values: &'a [f32], columns: usize) -> Self {
        assert!(columns > 0 && values.len().is_multiple_of(columns), "not whole rows of {columns}");
        Self { values, rows: values.len() / columns, columns, transposed: false }
    }

    pub fn transpose(self) -> Self {
        Self { rows: self.columns, columns: self.rows, transposed: !self.transposed, ..self }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub(crate) fn values(&self) -> &'a [f32] {
        self.values
    }

    /// Whether columns, and not rows, are contiguous in memory.
    pub(crate) fn is_transposed(&self) -> bool {
        self.transposed
    }

    /// Part of a contiguous line: a row, or a column if the matrix is transposed.
    #[inline(always)]
    pub(crate) fn line(&self, index: usize, part: Range<usize>) -> &'a [f32] {
        let length = if self.transposed { self.rows } else { self.columns };
        &self.values[index * length..][..length][part]
    }
}

/// One side of a batched product: matrices of one shape, end to end.
#[derive(Clone, Copy, Debug)]
pub struct Factor<T> {
    pub values: T,
    /// Whether each is stored as its transpose.
    pub transposed: bool,
}

impl<T> Factor<T> {
    pub fn with<U>(&self, values: U) -> Factor<U> {
        Factor { values, transposed: self.transposed }
    }
}
