//! Memory for kernels: aligned to a cache line, and in huge pages where it is large.
//!
//! A kernel that walks down a column touches a new 4 KB page with every row, and would wait for
//! address translation more than for the data.

const CACHE_LINE: usize = 64;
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
