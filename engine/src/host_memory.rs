//! Reusable host memory for tensors.
//!
//! Fresh memory costs a page fault for every 4 KB, which is more than most kernels spend on it.
//! Freed buffers therefore wait in a list for their size class. Classes are powers of two, and the
//! unused end of a buffer is never touched, so it takes no real memory.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use emend_kernels::cpu::Pages;
use parking_lot::Mutex;

#[derive(Clone, Default)]
pub(crate) struct HostPool(Arc<Mutex<HashMap<usize, Vec<Pages>>>>);

impl HostPool {
    /// A buffer that starts on a cache line and holds whatever its last user left.
    pub fn take(&self, length: usize) -> HostBuffer {
        let class = (length * size_of::<u32>()).next_power_of_two();
        let reused = self.0.lock().get_mut(&class).and_then(Vec::pop);
        HostBuffer {
            pages: reused.unwrap_or_else(|| Pages::zeroed(class)),
            length,
            pool: self.clone(),
        }
    }
}

pub(crate) struct HostBuffer {
    pages: Pages,
    length: usize,
    pool: HostPool,
}

impl Deref for HostBuffer {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        bytemuck::cast_slice(&self.pages.as_ref()[..self.length * size_of::<u32>()])
    }
}

impl DerefMut for HostBuffer {
    fn deref_mut(&mut self) -> &mut [u32] {
        bytemuck::cast_slice_mut(&mut self.pages.as_mut()[..self.length * size_of::<u32>()])
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        let pages = std::mem::take(&mut self.pages);
        self.pool.0.lock().entry(pages.as_ref().len()).or_default().push(pages);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_memory_is_reused_and_live_memory_is_not() {
        let pool = HostPool::default();
        let first = pool.take(1000);
        let address = first.as_ptr();
        assert_eq!(address.addr() % 64, 0);
        assert_ne!(pool.take(1000).as_ptr(), address);
        drop(first);
        let second = pool.take(900);
        assert_eq!((second.as_ptr(), second.len()), (address, 900));
    }
}
