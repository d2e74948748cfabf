//! Device memory, from a pool.
//!
//! The driver takes a fraction of a millisecond to allocate, and freeing waits for the whole GPU.
//! So freed blocks wait in a list for their size, and return to the driver only when it runs out.

use std::collections::HashMap;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::sys::{self, CUresult};

use super::Cuda;
use super::context::Context;
use super::error::{Error, Result, check};

const WORD: usize = 4;

#[derive(Default)]
pub(super) struct Pool {
    /// The addresses of freed blocks, by their size in bytes.
    idle: HashMap<usize, Vec<u64>>,
    releases: usize,
    /// The bytes that the driver has given and not had back, now and at most.
    held: usize,
    most_held: usize,
}

struct Block {
    address: u64,
    bytes: usize,
    context: Arc<Context>,
}

impl Drop for Block {
    fn drop(&mut self) {
        self.context.pool.lock().idle.entry(self.bytes).or_default().push(self.address);
    }
}

/// A run of 32-bit words on the device. Clones share it.
#[derive(Clone)]
pub struct Memory {
    block: Arc<Block>,
    part: Range<usize>,
}

/// Four sizes to each doubling: few enough for reuse, and at most a fifth is wasted.
fn size_class(bytes: usize) -> usize {
    bytes.next_multiple_of((bytes.next_power_of_two() / 8).max(256))
}

impl Context {
    /// How often the pool has been given back to the driver.
    pub(super) fn releases(&self) -> usize {
        self.pool.lock().releases
    }

    pub(super) fn free_idle(&self) -> Result<()> {
        let _turn = self.enter()?;
        self.synchronise()?;
        let pool = &mut *self.pool.lock();
        pool.releases += 1;
        pool.held -= pool.idle.iter().map(|(bytes, blocks)| bytes * blocks.len()).sum::<usize>();
        for address in pool.idle.drain().flat_map(|(_, addresses)| addresses) {
            // SAFETY: no block holds this address, and no work is pending.
            check(unsafe { sys::cuMemFree_v2(address) }, "free memory")?;
        }
        Ok(())
    }

    fn take(&self, bytes: usize) -> Result<u64> {
        let _turn = self.enter()?;
        if let Some(address) = self.pool.lock().idle.get_mut(&bytes).and_then(Vec::pop) {
            return Ok(address);
        }
        let mut address = 0;
        // SAFETY: the call only writes its output.
        let mut allocate = || unsafe { sys::cuMemAlloc_v2(&mut address, bytes) };
        let mut status = allocate();
        if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            self.free_idle()?;
            status = allocate();
        }
        let action = format_args!("allocate {} MB", bytes.div_ceil(1 << 20));
        self.check_memory(status, action)?;
        let pool = &mut *self.pool.lock();
        pool.held += bytes;
        pool.most_held = pool.most_held.max(pool.held);
        Ok(address)
    }

    /// For calls that take device memory, as loading a kernel and making a graph do too. If there
    /// was none, the pool is emptied, so that less work may succeed.
    pub(super) fn check_memory(&self, status: CUresult, action: impl Display) -> Result<()> {
        if status != CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            return check(status, action);
        }
        self.free_idle()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: the call only writes its outputs.
        check(unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) }, "measure memory")?;
        Err(Error::OutOfMemory { action: action.to_string(), free, total })
    }
}

impl Cuda {
    /// Memory that holds whatever its last user left.
    pub fn allocate(&self, words: usize) -> Result<Memory> {
        let bytes = words.max(1) * WORD;
        let bytes = if self.exact_sizes { bytes } else { size_class(bytes) };
        let block =
            Block { address: self.context.take(bytes)?, bytes, context: self.context.clone() };
        Ok(Memory { block: Arc::new(block), part: 0..words })
    }

    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Memory> {
        let memory = self.allocate(size_of_val(values).div_ceil(WORD))?;
        memory.assign(values)?;
        Ok(memory)
    }

    /// The most memory that the pool has taken from the driver at one time.
    pub fn most_bytes_held(&self) -> usize {
        self.context.pool.lock().most_held
    }

    /// Gives the pool back to the driver.
    pub fn release_idle_memory(&self) -> Result<()> {
        self.context.free_idle()
    }

    /// The bytes in the pool: the scratch memory of the work since it was last released.
    pub fn idle_bytes(&self) -> usize {
        self.context.pool.lock().idle.iter().map(|(bytes, blocks)| bytes * blocks.len()).sum()
    }

    /// A handle whose blocks have no spare bytes, so that a memory checker sees every overrun.
    pub fn with_exact_sizes(&self) -> Self {
        Self { exact_sizes: true, ..self.clone() }
    }
}

impl Memory {
    pub fn words(&self) -> usize {
        self.part.len()
    }

    pub(super) fn address(&self) -> u64 {
        self.block.address + (self.part.start * WORD) as u64
    }

    pub(super) fn part(&self, words: Range<usize>) -> Self {
        assert!(words.start <= words.end && words.end <= self.words());
        let part = self.part.start + words.start..self.part.start + words.end;
        Self { block: self.block.clone(), part }
    }

    pub fn assign<T: Pod>(&self, values: &[T]) -> Result<()> {
        let (context, bytes) = (&self.block.context, size_of_val(values));
        assert_eq!(bytes, self.words() * WORD);
        let _turn = context.enter()?;
        // SAFETY: the sizes agree, and the driver has staged pageable memory before it returns.
        let status = unsafe {
            sys::cuMemcpyHtoDAsync_v2(self.address(), values.as_ptr().cast(), bytes, context.stream)
        };
        check(status, "copy to the GPU")
    }

    /// Waits for all earlier work.
    pub fn download<T: Pod>(&self) -> Result<Vec<T>> {
        let context = &self.block.context;
        let mut values = vec![T::zeroed(); self.words() * WORD / size_of::<T>()];
        let (to, bytes) = (values.as_mut_ptr().cast(), size_of_val(&values[..]));
        let _turn = context.enter()?;
        // SAFETY: both sides have `bytes`, and `values` outlives the wait.
        let status =
            unsafe { sys::cuMemcpyDtoHAsync_v2(to, self.address(), bytes, context.stream) };
        check(status, "copy from the GPU")?;
        context.synchronise()?;
        Ok(values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_class_holds_its_request_and_wastes_little() {
        for bytes in (1..30).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]) {
            assert!((bytes..=bytes + (bytes / 4).max(255)).contains(&size_class(bytes)), "{bytes}");
        }
    }
}
