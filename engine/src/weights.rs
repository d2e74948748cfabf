//! The right-hand side of a product: one row for each output.

use emend_kernels::cpu::SharedBytes;
use emend_kernels::{Matrix, Precision};

use crate::backend::Packed;
use crate::{Device, Error, Result, Shape, Tensor};

#[derive(Clone)]
pub enum Weights {
    /// f32 values that may change between uses, so each product packs them again.
    Dense(Tensor),
    Frozen(FrozenWeights),
}

/// Weights that are rounded and packed once.
#[derive(Clone)]
pub struct FrozenWeights {
    shape: Shape,
    forward: Packed,
    /// The transpose, which carries gradients back to the input.
    backward: Option<Packed>,
}

impl FrozenWeights {
    /// The packed form, which [`Device::adopt`] takes back.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        match &self.forward {
            Packed::Cpu(packed) => Ok(packed.bytes().to_vec()),
            Packed::Cuda(packed) => Ok(packed.values().download()?),
        }
    }

    pub fn byte_length(&self) -> usize {
        match &self.forward {
            Packed::Cpu(packed) => packed.bytes().len(),
            Packed::Cuda(packed) => packed.values().words() * size_of::<u32>(),
        }
    }
}

impl Device {
    /// Packs weights for inference.
    pub fn freeze(
        &self,
        values: &[f32],
        shape: Shape,
        precision: Precision,
    ) -> Result<FrozenWeights> {
        let forward = self.kernels().pack_host(Matrix::new(values, shape[1]), precision)?;
        Ok(FrozenWeights { shape, forward, backward: None })
    }

    /// Packs weights that gradients pass through without changing them.
    pub fn freeze_for_training(
        &self,
        values: &[f32],
        shape: Shape,
        precision: Precision,
    ) -> Result<FrozenWeights> {
        let transposed = Matrix::new(values, shape[1]).transpose();
        let backward = Some(self.kernels().pack_host(transposed, precision)?);
        Ok(FrozenWeights { backward, ..self.freeze(values, shape, precision)? })
    }

    /// Names the packed layout. Bytes may be adopted only under the name that they were made with.
    pub fn packing_name(&self, precision: Precision) -> String {
        format!("{precision}-{}", self.kernels().layout_name())
    }

    /// Uses stored bytes as weights, or returns `None` if they do not fit the shape.
    pub fn adopt(
        &self,
        bytes: SharedBytes,
        shape: Shape,
        precision: Precision,
    ) -> Result<Option<FrozenWeights>> {
        let forward = self.kernels().adopt(bytes, shape, precision)?;
        Ok(forward.map(|forward| FrozenWeights { shape, forward, backward: None }))
    }
}

impl Weights {
    pub fn shape(&self) -> Shape {
        match self {
            Self::Dense(tensor) => tensor.shape(),
            Self::Frozen(frozen) => frozen.shape,
        }
    }

    /// The tensor behind these weights, if its gradient is wanted.
    pub(crate) fn trainable(&self) -> Option<&Tensor> {
        match self {
            Self::Dense(tensor) => tensor.gradient_id.map(|_| tensor),
            Self::Frozen(_) => None,
        }
    }

    pub(crate) fn packed(&self, device: &Device, precision: Precision) -> Result<Packed> {
        match self {
            Self::Dense(tensor) => device.kernels().pack(tensor.operand(), precision),
            Self::Frozen(frozen) => Ok(frozen.forward.clone()),
        }
    }

    pub(crate) fn packed_transpose(&self, device: &Device, precision: Precision) -> Result<Packed> {
        match self {
            Self::Dense(tensor) => device.kernels().pack(tensor.transposed(), precision),
            Self::Frozen(frozen) => {
                frozen.backward.clone().ok_or(Error::NoGradient("a matrix packed for inference"))
            }
        }
    }
}
