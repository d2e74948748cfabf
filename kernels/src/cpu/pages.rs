//! Memory for kernels: aligned to a cache line, and in huge pages where it is large.
//!
//! A kernel that walks down a column touches a new 4 KB page with every row, and would wait for
//! address translation more than for the data.

use std::sync::{Arc, Mutex};

use super::prefetch::CACHE_LINE;

/// Enough for the shapes of a layer's weights and activations.
const MOST_SPARES: usize = 8;
const HUGE_PAGE: usize = 2 << 20;

#[derive(Default)]
pub struct Pages {
    storage: Vec<u8>,
    start: usize,
    length: usize,
}

impl Pages {
    pub fn zeroed(length: usize) -> Self {
        let alignment = if length >= HUGE_PAGE { HUGE_PAGE } else { CACHE_LINE };
        // Over-allocated, because asking the allocator to align would make it touch every page.
        let mut storage = vec![0; length + alignment];
        let start = storage.as_ptr().addr().wrapping_neg() % alignment;
        advise_huge_pages(&mut storage[start..][..length / HUGE_PAGE * HUGE_PAGE]);
        Self { storage, start, length }
    }
}

fn advise_huge_pages(_bytes: &mut [u8]) {
    #[cfg(target_os = "linux")]
    if !_bytes.is_empty() {
        // SAFETY: the range is ours, and this advice changes no byte of it. Failure is harmless.
        unsafe { libc::madvise(_bytes.as_mut_ptr().cast(), _bytes.len(), libc::MADV_HUGEPAGE) };
    }
}

impl AsRef<[u8]> for Pages {
    fn as_ref(&self) -> &[u8] {
        &self.storage[self.start..][..self.length]
    }
}

impl AsMut<[u8]> for Pages {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.start..][..self.length]
    }
}

/// Pages that were lately given back. Training packs its weights at every step, and fresh memory
/// would cost more than the packing.
#[derive(Clone, Default)]
pub(super) struct SparePages(Arc<Mutex<Vec<Pages>>>);

/// Goes back among the spares when dropped.
pub(super) struct Loan {
    pages: Pages,
    length: usize,
    spares: SparePages,
}

impl SparePages {
    /// They hold whatever their last user left.
    pub fn take(&self, length: usize) -> Loan {
        let reused = self.0.lock().ok().and_then(|mut spares| {
            let fits = |pages: &Pages| (length..=2 * length).contains(&pages.length);
            spares.iter().rposition(fits).map(|index| spares.remove(index))
        });
        Loan {
            pages: reused.unwrap_or_else(|| Pages::zeroed(length)),
            length,
            spares: self.clone(),
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Ok(mut spares) = self.spares.0.lock() else { return };
        spares.push(std::mem::take(&mut self.pages));
        if spares.len() > MOST_SPARES {
            let smallest = (0..spares.len()).min_by_key(|&index| spares[index].length);
            spares.remove(smallest.unwrap_or(0));
        }
    }
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.pages.as_ref()[..self.length]
    }
}

impl AsMut<[u8]> for Loan {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.pages.as_mut()[..self.length]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::{Cpu, Isa};
    use crate::{Matrix, Precision};

    #[test]
    fn spares_are_reused_and_few() {
        let spares = SparePages::default();
        let address = spares.take(1000).as_ref().as_ptr();
        assert_eq!(spares.take(900).as_ref().as_ptr(), address);
        drop(Vec::from_iter((0..20).map(|_| spares.take(64))));
        assert_eq!(spares.0.lock().unwrap().len(), MOST_SPARES);
    }

    #[test]
    fn nothing_of_an_earlier_matrix_is_left_in_a_packed_one() {
        let (values, earlier) = ([0.5; 70 * 9], [f32::MAX; 128 * 12]);
        for (isa, precision) in
            Isa::available().into_iter().flat_map(|isa| Precision::ALL.map(|p| (isa, p)))
        {
            let [fresh, used] = [1, 1].map(|threads| Cpu::new(isa, threads).unwrap());
            [10, 12].into_iter().for_each(|depth| {
                drop(used.pack(Matrix::new(&earlier[..100 * depth], depth), precision))
            });
            let [expected, found] =
                [fresh, used].map(|cpu| cpu.pack(Matrix::new(&values, 9), precision));
            assert_eq!(found.bytes(), expected.bytes());
        }
    }
}
