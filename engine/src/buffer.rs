//! 32-bit words in the memory of some device.

use std::sync::Arc;

use bytemuck::Pod;
use emend_kernels::cuda::Memory;
use parking_lot::{
    MappedRwLockReadGuard, MappedRwLockWriteGuard, RwLock, RwLockReadGuard, RwLockWriteGuard,
};

use crate::Result;
use crate::host_memory::HostBuffer;

pub(crate) const WRONG_DEVICE: &str = "an operation was given a tensor of another device";

pub(crate) type Reading<'a, T> = MappedRwLockReadGuard<'a, [T]>;
pub(crate) type Writing<'a, T> = MappedRwLockWriteGuard<'a, [T]>;

/// Clones share their words.
#[derive(Clone)]
pub(crate) enum Buffer {
    Host(Arc<RwLock<HostBuffer>>),
    Cuda(Memory),
}

impl From<HostBuffer> for Buffer {
    fn from(buffer: HostBuffer) -> Self {
        Self::Host(Arc::new(RwLock::new(buffer)))
    }
}

impl Buffer {
    pub fn assign<T: Pod>(&self, values: &[T]) -> Result<()> {
        match self {
            Self::Host(_) => self.write().copy_from_slice(values),
            Self::Cuda(memory) => memory.assign(values)?,
        }
        Ok(())
    }

    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        match self {
            Self::Host(_) => Ok(self.read().to_vec()),
            Self::Cuda(memory) => Ok(memory.download()?),
        }
    }

    pub fn read<T: Pod>(&self) -> Reading<'_, T> {
        let Self::Host(words) = self else { panic!("{WRONG_DEVICE}") };
        RwLockReadGuard::map(words.read_recursive(), |words| bytemuck::cast_slice(words))
    }

    pub fn write<T: Pod>(&self) -> Writing<'_, T> {
        let Self::Host(words) = self else { panic!("{WRONG_DEVICE}") };
        RwLockWriteGuard::map(words.write(), |words| bytemuck::cast_slice_mut(words))
    }

    pub fn memory(&self) -> &Memory {
        let Self::Cuda(memory) = self else { panic!("{WRONG_DEVICE}") };
        memory
    }
}
