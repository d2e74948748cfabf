//! A Hadamard rotation that makes 8 bits enough for a Transformer's activations.
//!
//! A few of a row's values are many times the rest, and a scale that fits them leaves the rest
//! only a few levels. Rotating shares each value among 16, which cuts an outlier to a quarter.
//! The weights get the same rotation, so the product is unchanged (Ashkboos et al., 2024).

use crate::cpu::lanes::portable::Portable;
use crate::cpu::lanes::{LANES, Lanes};

/// Values that are mixed together lie a vector apart, so that no lane meets another.
const MIXED: usize = 16;
const RUN: usize = MIXED * LANES;

/// Rotates each whole run of 256 values, and copies the rest. The rotation is its own inverse, and
/// gives the same bits on every instruction set.
#[inline(always)]
pub(super) fn rotate_into<V: Lanes>(values: &[f32], out: &mut [f32]) {
    let ((runs, rest), (out_runs, out_rest)) = (values.as_chunks(), out.as_chunks_mut());
    for (run, out) in runs.iter().zip(out_runs) {
        store_run(rotated::<V>(run), out);
    }
    out_rest.copy_from_slice(rest);
}

pub(super) fn rotate(values: &mut [f32]) {
    for run in values.as_chunks_mut().0 {
        store_run(rotated::<Portable>(run), run);
    }
}

#[inline(always)]
fn rotated<V: Lanes>(run: &[f32; RUN]) -> [V; MIXED] {
    let mut vectors = [V::splat(0.0); MIXED];
    for (vector, values) in vectors.iter_mut().zip(run.as_chunks::<LANES>().0) {
        *vector = V::load(values);
    }
    butterflies::<V, 1>(&mut vectors);
    butterflies::<V, 2>(&mut vectors);
    butterflies::<V, 4>(&mut vectors);
    butterflies::<V, 8>(&mut vectors);
    vectors
}

#[inline(always)]
fn store_run<V: Lanes>(vectors: [V; MIXED], out: &mut [f32; RUN]) {
    for (&vector, out) in vectors.iter().zip(out.as_chunks_mut::<LANES>().0) {
        (vector * V::splat(0.25)).store(out);
    }
}

#[inline(always)]
fn butterflies<V: Lanes, const DISTANCE: usize>(vectors: &mut [V; MIXED]) {
    for pair in 0..MIXED / 2 {
        let low = pair / DISTANCE * 2 * DISTANCE + pair % DISTANCE;
        let (a, b) = (vectors[low], vectors[low + DISTANCE]);
        (vectors[low], vectors[low + DISTANCE]) = (a + b, a - b);
    }
}
