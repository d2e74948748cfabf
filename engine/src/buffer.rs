//! Reusable memory for tensors.
//!
//! Fresh memory costs a page fault for every 4 KB, which is more than most kernels spend on it.
//! Freed buffers therefore wait in a list for their size class. Classes are powers of two, and the
//! unused end of a buffer is never touched, so it takes no real memory.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const CACHE_LINE_VALUES: usize = 16;

#[derive(Clone, Default)]
pub(crate) struct BufferPool(Arc<Mutex<HashMap<usize, Vec<Vec<f32>>>>>);

impl BufferPool {
    fn idle(&self) -> MutexGuard<'_, HashMap<usize, Vec<Vec<f32>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A buffer that starts on a cache line and holds whatever its last user left.
    pub fn take(&self, length: usize) -> Buffer {
        let class = length.next_power_of_two() + CACHE_LINE_VALUES;
        let reused = self.idle().get_mut(&class).and_then(Vec::pop);
        let storage = reused.unwrap_or_else(|| vec![0.0; class]);
        let start = storage.as_ptr().addr().wrapping_neg() / size_of::<f32>() % CACHE_LINE_VALUES;
        Buffer { storage, start, length, pool: self.clone() }
    }
}

pub(crate) struct Buffer {
    storage: Vec<f32>,
    start: usize,
    length: usize,
    pool: BufferPool,
}

impl Deref for Buffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.storage[self.start..][..self.length]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..][..self.length]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let storage = std::mem::take(&mut self.storage);
        self.pool.idle().entry(storage.len()).or_default().push(storage);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_memory_is_reused_and_live_memory_is_not() {
        let pool = BufferPool::default();
        let first = pool.take(1000);
        let address = first.as_ptr();
        assert_eq!(address.addr() % 64, 0);
        assert_ne!(pool.take(1000).as_ptr(), address);
        drop(first);
        let second = pool.take(900);
        assert_eq!((second.as_ptr(), second.len()), (address, 900));
    }
}
