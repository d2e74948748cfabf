//! A Hadamard rotation that makes 8 bits enough for a Transformer's activations.
//!
//! A few of a row's values are many times the rest, and a scale that fits them leaves the rest
//! only a few levels. Rotating shares each value among 16, which cuts an outlier to a quarter.
//! The weights get the same rotation, so the product is unchanged (Ashkboos et al., 2024).

/// Values that are mixed together lie this far apart, so that a vector holds one from each mix.
const SPACING: usize = 16;
const MIXED: usize = 16;

/// Rotates each whole run of 256 values. The rotation is its own inverse.
#[inline(always)]
pub(super) fn rotate(values: &mut [f32]) {
    let (runs, _) = values.as_chunks_mut::<{ MIXED * SPACING }>();
    for run in runs {
        butterflies::<SPACING>(run);
        butterflies::<{ 2 * SPACING }>(run);
        butterflies::<{ 4 * SPACING }>(run);
        butterflies::<{ 8 * SPACING }>(run);
        run.iter_mut().for_each(|value| *value *= 0.25);
    }
}

#[inline(always)]
fn butterflies<const DISTANCE: usize>(run: &mut [f32]) {
    for pair in run.chunks_exact_mut(2 * DISTANCE) {
        let (low, high) = pair.split_at_mut(DISTANCE);
        for (low, high) in low.iter_mut().zip(high) {
            (*low, *high) = (*low + *high, *low - *high);
        }
    }
}
