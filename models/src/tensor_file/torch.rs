//! Files that `torch.save` wrote, in its zip format or the one before PyTorch 1.6. Their pickle is
//! only read as data: nothing that it names is imported or called.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use pytorch_reader::{DType, PytorchReader};
use safetensors::Dtype;

use super::{Data, Stored, TensorFile};

pub(super) fn open(path: &Path) -> Result<TensorFile> {
    let name = path.display().to_string();
    let reader = PytorchReader::new(path).map_err(|error| {
        let cause = error.to_string().replace(" error:", ":");
        anyhow!("{name} is truncated or is not a PyTorch checkpoint ({cause})")
    })?;
    ensure!(!reader.is_empty(), "{name} holds no tensors");
    let tensors = reader.into_tensors().into_iter().map(|(name, tensor)| {
        let (dtype, shape) = (dtype(tensor.dtype()), tensor.shape().to_vec());
        (name, Stored { dtype, shape, data: Data::Torch(tensor) })
    });
    Ok(TensorFile::of(&name, tensors.collect()))
}

fn dtype(dtype: DType) -> Dtype {
    match dtype {
        DType::F64 => Dtype::F64,
        DType::F32 => Dtype::F32,
        DType::F16 => Dtype::F16,
        DType::BF16 => Dtype::BF16,
        DType::I64 => Dtype::I64,
        DType::I32 => Dtype::I32,
        DType::I16 => Dtype::I16,
        DType::I8 => Dtype::I8,
        DType::U64 => Dtype::U64,
        DType::U32 => Dtype::U32,
        DType::U16 => Dtype::U16,
        DType::U8 => Dtype::U8,
        DType::Bool => Dtype::BOOL,
    }
}
