//! Bytes that are shared and not copied, wherever they lie.

use std::fs::File;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytemuck::Pod;
use memmap2::Mmap;

enum Owner {
    Mapped(Mmap),
    Embedded(&'static [u8]),
    Heap(Vec<u8>),
}

#[derive(Clone)]
pub struct Bytes {
    owner: Arc<Owner>,
    range: Range<usize>,
}

impl Bytes {
    pub(crate) fn map(path: &Path) -> Result<Self> {
        // SAFETY: model files are replaced by renaming, by us and by the hub's clients, and are
        // not rewritten in place while mapped. The system refuses writes to a running executable.
        let map = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        let map = map.with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { range: 0..map.len(), owner: Arc::new(Owner::Mapped(map)) })
    }

    pub(crate) fn part(&self, Range { start, end }: Range<usize>) -> Self {
        assert!(start <= end && end <= self.len());
        Self { owner: self.owner.clone(), range: self.range.start + start..self.range.start + end }
    }

    /// A copy, as little-endian numbers.
    pub(crate) fn to_numbers<T: Pod>(&self) -> Vec<T> {
        const { assert!(cfg!(target_endian = "little")) };
        bytemuck::pod_collect_to_vec(self)
    }

    /// Hands back pages that have been copied, or the whole file would count as our memory.
    pub(crate) fn release(&self) {
        #[cfg(unix)]
        if let Owner::Mapped(map) = &*self.owner {
            // The system maps the pages around each one that is read, up to a huge page of them.
            const MARGIN: usize = 2 << 20;
            let start = self.range.start.saturating_sub(MARGIN);
            let length = map.len().min(self.range.end + MARGIN) - start;
            // SAFETY: the map is a read-only view of a file, so dropped pages read back the same.
            // It is only advice, so failure does not matter.
            let _ = unsafe {
                map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, start, length)
            };
        }
    }
}

impl From<&'static [u8]> for Bytes {
    fn from(bytes: &'static [u8]) -> Self {
        Self { range: 0..bytes.len(), owner: Arc::new(Owner::Embedded(bytes)) }
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), owner: Arc::new(Owner::Heap(bytes)) }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        let all: &[u8] = match &*self.owner {
            Owner::Mapped(map) => map,
            Owner::Embedded(bytes) => bytes,
            Owner::Heap(bytes) => bytes,
        };
        &all[self.range.clone()]
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
