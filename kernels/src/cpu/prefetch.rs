//! Asking for memory early. The hardware does this only for reads that stay within a page.

pub(super) const CACHE_LINE: usize = 64;
const CACHE_LINE_VALUES: usize = CACHE_LINE / size_of::<f32>();

/// Starts to bring a line into the L2 cache.
#[inline(always)]
pub(super) fn prefetch(_address: *const u8) {
    // SAFETY: every x86-64 has SSE, and a prefetch never faults, whatever its address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}

/// Prefetches the values that lie `distance` past those of `values`.
#[inline(always)]
pub(super) fn prefetch_beyond(values: &[f32], distance: usize) {
    for offset in (0..values.len()).step_by(CACHE_LINE_VALUES) {
        prefetch(values.as_ptr().wrapping_add(distance + offset).cast());
    }
}

/// How many lines of a transposed matrix are fetched ahead of the one being read.
pub(super) const LINES_AHEAD: usize = 16;
