//! Writing safetensors, a tensor at a time.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use emend_engine::Tensor;
use half::f16;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::{Deserialize, Serialize};

use super::{LENGTH_BYTES, TensorFile};
use crate::atomic;
use crate::bytes::Bytes;

/// Data starts on a cache line, so that packed weights can be used straight from the map.
const DATA_ALIGNMENT: usize = 64;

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
pub fn write(path: &Path, entries: Vec<Entry>, metadata: (&str, &str)) -> Result<()> {
    atomic::write(path, |file| write_to(file, entries, metadata))
}

fn write_to(out: &mut dyn Write, entries: Vec<Entry>, (key, value): (&str, &str)) -> Result<()> {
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
    out.write_all(&(header.len() as u64).to_le_bytes())?;
    out.write_all(&header)?;
    entries.into_iter().try_for_each(|entry| Ok(out.write_all(&(entry.bytes)()?)?))
}

impl TensorFile {
    /// The bytes of a safetensors file with these tensors: the one that they came from, if any.
    pub(crate) fn contents(&self) -> Result<Bytes> {
        if let Some(whole) = &self.whole {
            return Ok(whole.clone());
        }
        let entries = self.tensors.iter().map(|(name, stored)| Entry {
            name: name.clone(),
            shape: stored.shape.clone(),
            dtype: stored.dtype,
            bytes: Box::new(|| Ok(self.bytes(stored)?.to_vec())),
        });
        let mut contents = Vec::new();
        write_to(&mut contents, entries.collect(), ("format", "pt"))?;
        Ok(contents.into())
    }
}
