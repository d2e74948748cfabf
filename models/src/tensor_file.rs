//! Safetensors files, read through a memory map and written a tensor at a time.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use emend_engine::{SharedBytes, Tensor};
use half::{bf16, f16};
use memmap2::Mmap;
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::{Deserialize, Serialize};

use crate::atomic;

/// Data starts on a cache line, so that packed weights can be used straight from the map.
const DATA_ALIGNMENT: usize = 64;
const LENGTH_BYTES: usize = size_of::<u64>();

#[derive(Clone)]
enum Bytes {
    Mapped(Arc<Mmap>),
    Embedded(&'static [u8]),
}

impl Bytes {
    fn all(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Embedded(bytes) => bytes,
        }
    }

    /// Hands back pages that have been copied, or the whole file would count as our memory.
    fn release(&self) {
        #[cfg(unix)]
        if let Self::Mapped(map) = self {
            // SAFETY: the map is a read-only view of a file, so dropped pages read back the same.
            // It is only advice, so failure does not matter.
            let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        }
    }
}

struct Part(Bytes, Range<usize>);

impl AsRef<[u8]> for Part {
    fn as_ref(&self) -> &[u8] {
        &self.0.all()[self.1.clone()]
    }
}

pub struct TensorFile {
    /// What messages call the file.
    name: String,
    bytes: Bytes,
    header: Metadata,
    data_start: usize,
}

impl TensorFile {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: model files are replaced by renaming, by us and by the hub's clients, and are
        // not rewritten in place while mapped.
        let map = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        let map = map.with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(path.display().to_string(), Bytes::Mapped(Arc::new(map)))
    }

    pub(crate) fn embedded(name: &str, bytes: &'static [u8]) -> Result<Self> {
        Self::parse(name.to_owned(), Bytes::Embedded(bytes))
    }

    fn parse(name: String, bytes: Bytes) -> Result<Self> {
        let (length, header) =
            SafeTensors::read_metadata(bytes.all()).map_err(|error| match error {
                SafeTensorError::MetadataIncompleteBuffer => {
                    anyhow!("{name} is truncated, or is longer than its header says")
                }
                _ => anyhow!("{name} is truncated or is not a safetensors file ({error})"),
            })?;
        Ok(Self { name, bytes, header, data_start: LENGTH_BYTES + length })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn contains(&self, tensor: &str) -> bool {
        self.header.info(tensor).is_some()
    }

    pub fn tensor_names(&self) -> Vec<String> {
        self.header.offset_keys()
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.header.metadata().as_ref()?.get(key).map(String::as_str)
    }

    pub(crate) fn contents(&self) -> &[u8] {
        self.bytes.all()
    }

    fn locate(&self, tensor: &str) -> Result<(&TensorInfo, Part)> {
        let info = self
            .header
            .info(tensor)
            .with_context(|| format!("{} has no tensor {tensor}", self.name))?;
        let (start, end) = info.data_offsets;
        Ok((info, Part(self.bytes.clone(), self.data_start + start..self.data_start + end)))
    }

    /// A tensor's bytes, not copied.
    pub(crate) fn raw(&self, tensor: &str) -> Result<SharedBytes> {
        Ok(Arc::new(self.locate(tensor)?.1))
    }

    /// A floating-point tensor, which must have the given shape.
    pub fn read(&self, tensor: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let (info, part) = self.locate(tensor)?;
        ensure!(
            info.shape == shape,
            "{}: {tensor} has shape {:?}, but the configuration needs {shape:?}",
            self.name,
            info.shape
        );
        let halves = || part.as_ref().as_chunks().0.iter().copied();
        let values: Vec<f32> = match info.dtype {
            Dtype::F32 => {
                part.as_ref().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
            }
            Dtype::F16 => halves().map(|bytes| f16::from_le_bytes(bytes).to_f32()).collect(),
            Dtype::BF16 => halves().map(|bytes| bf16::from_le_bytes(bytes).to_f32()).collect(),
            other => bail!("{}: {tensor} holds {other}, not F32, F16 or BF16", self.name),
        };
        self.bytes.release();
        let finite = values.iter().fold(true, |finite, value| finite & value.is_finite());
        ensure!(finite, "{}: {tensor} holds values that are not finite", self.name);
        Ok(values)
    }
}

/// How saved weights are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Storage {
    #[default]
    F32,
    F16,
}

/// A tensor to write. Its bytes are made only when their turn comes.
pub struct Entry<'a> {
    name: String,
    shape: Vec<usize>,
    dtype: Dtype,
    bytes: Box<dyn FnOnce() -> Result<Vec<u8>> + 'a>,
}

impl<'a> Entry<'a> {
    pub fn tensor(name: String, shape: &[usize], tensor: &'a Tensor, storage: Storage) -> Self {
        let bytes = move || {
            let values = tensor.to_vec()?.into_iter();
            Ok(match storage {
                Storage::F32 => values.flat_map(f32::to_le_bytes).collect(),
                Storage::F16 => values.flat_map(|x| f16::from_f32(x).to_le_bytes()).collect(),
            })
        };
        let dtype = if storage == Storage::F32 { Dtype::F32 } else { Dtype::F16 };
        Self { name, shape: shape.to_vec(), dtype, bytes: Box::new(bytes) }
    }

    pub(crate) fn raw(
        name: String,
        length: usize,
        bytes: impl FnOnce() -> Result<Vec<u8>> + 'a,
    ) -> Self {
        Self { name, shape: vec![length], dtype: Dtype::U8, bytes: Box::new(bytes) }
    }
}

/// Writes the entries in order, atomically, with one item of metadata.
pub fn write(path: &Path, entries: Vec<Entry>, (key, value): (&str, &str)) -> Result<()> {
    let mut end = 0;
    let describe = |entry: &Entry| {
        let start = end;
        end += entry.shape.iter().product::<usize>() * entry.dtype.bitsize() / 8;
        (
            entry.name.clone(),
            TensorInfo {
                dtype: entry.dtype,
                shape: entry.shape.clone(),
                data_offsets: (start, end),
            },
        )
    };
    let metadata = HashMap::from([(key.to_owned(), value.to_owned())]);
    let mut header = serde_json::to_vec(&Metadata::new(
        Some(metadata),
        entries.iter().map(describe).collect(),
    )?)?;
    header.resize(
        (LENGTH_BYTES + header.len()).next_multiple_of(DATA_ALIGNMENT) - LENGTH_BYTES,
        b' ',
    );
    atomic::write(path, |file| {
        file.write_all(&(header.len() as u64).to_le_bytes())?;
        file.write_all(&header)?;
        entries.into_iter().try_for_each(|entry| Ok(file.write_all(&(entry.bytes)()?)?))
    })
}
