//! Moving rows by index: embeddings, their gradient, and writes to a key/value cache.

use super::{Cpu, Packed, math};
use crate::Matrix;

impl Cpu {
    /// `out[i] = scale · table[ids[i]]`
    pub fn embed(&self, table: Matrix, ids: &[u32], scale: f32, out: &mut [f32]) {
        assert!(!table.is_transposed());
        let width = table.columns();
        self.embed_with(ids, width, scale, out, |id, out| {
            out.copy_from_slice(table.line(id, 0..width))
        });
    }

    /// As [`Cpu::embed`], from the packed weights of a tied output projection.
    pub fn embed_packed(&self, table: &Packed, ids: &[u32], scale: f32, out: &mut [f32]) {
        assert!(ids.iter().all(|&id| (id as usize) < table.outputs()), "no such row");
        self.embed_with(ids, table.depth(), scale, out, |id, out| table.unpack_row(id, out));
    }

    fn embed_with(
        &self,
        ids: &[u32],
        width: usize,
        scale: f32,
        out: &mut [f32],
        read_row: impl Fn(usize, &mut [f32]) + Sync,
    ) {
        assert_eq!(out.len(), ids.len() * width);
        self.pool.for_chunks(out, width, |row, out| {
            read_row(ids[row] as usize, out);
            out.iter_mut().for_each(|x| *x *= scale);
        });
    }

    /// `d_table[ids[i]] += scale · d_out[i]`. Ids repeat, so one thread does it, in order.
    pub fn embed_backward(&self, d_out: Matrix, ids: &[u32], scale: f32, d_table: &mut [f32]) {
        assert!(!d_out.is_transposed() && d_out.rows() == ids.len());
        let width = d_out.columns();
        for (row, &id) in ids.iter().enumerate() {
            math::add_scaled(
                &mut d_table[id as usize * width..][..width],
                scale,
                d_out.line(row, 0..width),
            );
        }
    }

    /// `table[rows[i]] = x[i]`
    pub fn scatter_rows(&self, x: Matrix, rows: &[u32], table: &mut [f32]) {
        assert!(!x.is_transposed() && x.rows() == rows.len());
        let width = x.columns();
        for (from, &to) in rows.iter().enumerate() {
            table[to as usize * width..][..width].copy_from_slice(x.line(from, 0..width));
        }
    }
}
