//! The right-hand side of a product: one row for each output.

use emend_kernels::cpu::{PACKING_VERSION, Packed, SharedBytes};
use emend_kernels::{Epilogue, Matrix, Precision};

use crate::{Device, Shape, Tensor};

#[derive(Clone)]
pub enum Weights {
    /// f32 values that may change between uses, so each product packs them again.
    Dense(Tensor),
    Frozen(FrozenWeights),
}

/// Weights that are rounded and packed once.
#[derive(Clone)]
pub struct FrozenWeights {
    forward: Packed,
    /// The transpose, which carries gradients back to the input.
    backward: Option<Packed>,
}

impl FrozenWeights {
    /// The packed form, which [`Device::adopt`] takes back. Its length is a multiple of 64.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.forward.bytes().to_vec()
    }

    pub fn byte_length(&self) -> usize {
        self.forward.bytes().len()
    }
}

impl Device {
    /// Packs weights for inference.
    pub fn freeze(&self, values: &[f32], depth: usize, precision: Precision) -> FrozenWeights {
        FrozenWeights {
            forward: self.kernels().pack(Matrix::new(values, depth), precision),
            backward: None,
        }
    }

    /// Packs weights that gradients pass through without changing them.
    pub fn freeze_for_training(
        &self,
        values: &[f32],
        depth: usize,
        precision: Precision,
    ) -> FrozenWeights {
        let backward = self.kernels().pack(Matrix::new(values, depth).transpose(), precision);
        FrozenWeights { backward: Some(backward), ..self.freeze(values, depth, precision) }
    }

    /// Names the packed layout. Bytes may be adopted only under the name that they were made with.
    pub fn packing_name(&self, precision: Precision) -> String {
        format!("{precision}-{}-v{PACKING_VERSION}", self.kernels().isa())
    }

    /// Uses stored bytes as weights, or returns `None` if they do not fit the shape.
    pub fn adopt(
        &self,
        bytes: SharedBytes,
        shape: Shape,
        precision: Precision,
    ) -> Option<FrozenWeights> {
        let forward = self.kernels().adopt_packed(bytes, shape, precision)?;
        Some(FrozenWeights { forward, backward: None })
    }

    /// Adds the product of `left` and `right`'s transpose to `out`, or overwrites it.
    pub(crate) fn multiply(
        &self,
        left: Matrix,
        right: Matrix,
        precision: Precision,
        epilogue: Epilogue,
        out: &Tensor,
    ) {
        let right = self.kernels().pack(right, precision);
        self.kernels().matmul(left, &right, epilogue, &mut out.write());
    }
}

impl Weights {
    pub fn shape(&self) -> Shape {
        match self {
            Self::Dense(tensor) => tensor.shape(),
            Self::Frozen(frozen) => [frozen.forward.outputs(), frozen.forward.depth()],
        }
    }

    /// The tensor behind these weights, if its gradient is wanted.
    pub(crate) fn trainable(&self) -> Option<&Tensor> {
        match self {
            Self::Dense(tensor) => tensor.gradient_id.map(|_| tensor),
            Self::Frozen(_) => None,
        }
    }

    pub(crate) fn packed(&self, device: &Device, precision: Precision) -> Packed {
        match self {
            Self::Dense(tensor) => {
                device.kernels().pack(Matrix::new(&tensor.read(), tensor.columns()), precision)
            }
            Self::Frozen(frozen) => frozen.forward.clone(),
        }
    }

    pub(crate) fn packed_transpose(
        &self,
        device: &Device,
        precision: Precision,
    ) -> crate::Result<Packed> {
        match self {
            Self::Dense(tensor) => {
                let values = tensor.read();
                Ok(device
                    .kernels()
                    .pack(Matrix::new(&values, tensor.columns()).transpose(), precision))
            }
            Self::Frozen(frozen) => frozen
                .backward
                .clone()
                .ok_or(crate::Error::NoGradient("a matrix packed for inference")),
        }
    }
}
