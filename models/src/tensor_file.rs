//! Named tensors in a file, which are read only when they are asked for.

mod embedded;
mod published;
mod torch;
mod write;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use emend_engine::SharedBytes;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use crate::bundle::Blob;
use crate::bytes::Bytes;
pub(crate) use published::Checkpoint;
pub use write::{Entry, Storage, write};

const LENGTH_BYTES: usize = size_of::<u64>();

pub(crate) struct Stored {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub data: Data,
}

pub(crate) enum Data {
    Mapped(Bytes),
    Bundled(Blob),
    Torch(pytorch_reader::Tensor),
}

pub struct TensorFile {
    /// What messages call the file.
    name: String,
    pub(crate) tensors: BTreeMap<String, Stored>,
    metadata: HashMap<String, String>,
    /// `None` unless it is one safetensors file.
    whole: Option<Bytes>,
}

impl TensorFile {
    /// Maps a safetensors file.
    pub fn open(path: &Path) -> Result<Self> {
        Self::parse(&path.display().to_string(), Bytes::map(path)?)
    }

    pub(crate) fn parse(name: &str, bytes: Bytes) -> Result<Self> {
        let (length, header) = SafeTensors::read_metadata(&bytes).map_err(|error| match error {
            SafeTensorError::MetadataIncompleteBuffer => {
                anyhow!("{name} is truncated, or is longer than its header says")
            }
            _ => anyhow!("{name} is truncated or is not a safetensors file ({error})"),
        })?;
        let data = bytes.part(LENGTH_BYTES + length..bytes.len());
        let tensors = header.tensors().into_iter().map(|(name, info)| {
            let data = Data::Mapped(data.part(info.data_offsets.0..info.data_offsets.1));
            (name, Stored { dtype: info.dtype, shape: info.shape.clone(), data })
        });
        let metadata = header.metadata().clone().unwrap_or_default();
        Ok(Self { metadata, whole: Some(bytes), ..Self::of(name, tensors.collect()) })
    }

    pub(crate) fn of(name: &str, tensors: BTreeMap<String, Stored>) -> Self {
        Self { name: name.to_owned(), tensors, metadata: HashMap::new(), whole: None }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn contains(&self, tensor: &str) -> bool {
        self.tensors.contains_key(tensor)
    }

    pub fn tensor_names(&self) -> Vec<String> {
        self.tensors.keys().cloned().collect()
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str)
    }

    fn locate(&self, tensor: &str) -> Result<&Stored> {
        self.tensors.get(tensor).with_context(|| format!("{} has no tensor {tensor}", self.name))
    }

    pub(crate) fn bytes(&self, stored: &Stored) -> Result<Bytes> {
        match &stored.data {
            Data::Mapped(bytes) => Ok(bytes.clone()),
            Data::Bundled(blob) => blob.read(),
            Data::Torch(tensor) => {
                Ok(tensor.read().with_context(|| format!("{} is damaged", self.name))?.into())
            }
        }
    }

    /// A tensor's bytes, not copied.
    pub(crate) fn raw(&self, tensor: &str) -> Result<SharedBytes> {
        Ok(Arc::new(self.bytes(self.locate(tensor)?)?))
    }

    /// A floating-point tensor, which must have the given shape.
    pub fn read(&self, tensor: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let stored = self.locate(tensor)?;
        ensure!(
            stored.shape == shape,
            "{}: {tensor} has shape {:?}, but the configuration needs {shape:?}",
            self.name,
            stored.shape
        );
        let bytes = self.bytes(stored)?;
        let values = match stored.dtype {
            Dtype::F32 => bytes.to_numbers(),
            Dtype::F16 => bytes.to_numbers::<f16>().to_f32_vec(),
            Dtype::BF16 => bytes.to_numbers::<bf16>().to_f32_vec(),
            other => bail!("{}: {tensor} holds {other}, not F32, F16 or BF16", self.name),
        };
        bytes.release();
        let finite = values.iter().fold(true, |finite, value| finite & value.is_finite());
        ensure!(finite, "{}: {tensor} holds values that are not finite", self.name);
        Ok(values)
    }
}
