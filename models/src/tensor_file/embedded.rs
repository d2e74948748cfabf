//! Tensors inside the executable, where `assets/shrink.py` may have stored matrices as int8.
//!
//! Those become f16 at once, so that a copy in a saved model is an ordinary file.

use anyhow::Result;
use half::f16;
use half::vec::HalfFloatVecExt;
use safetensors::Dtype;

use super::{Data, Stored, TensorFile};

impl TensorFile {
    pub(crate) fn embedded(name: &str, bytes: &'static [u8]) -> Result<Self> {
        let mut file = Self::parse(name, bytes.into())?;
        for scales in file.tensor_names() {
            let Some(matrix) = scales.strip_suffix(".scales") else { continue };
            let stored = file.locate(matrix)?;
            let (shape, levels) = (stored.shape.clone(), file.bytes(stored)?);
            let mut values = Vec::with_capacity(levels.len());
            for (row, scale) in levels.chunks(shape[1]).zip(file.read(&scales, &shape[..1])?) {
                values.extend(row.iter().map(|&level| scale * f32::from(level as i8)));
            }
            let halves = Vec::<f16>::from_f32_slice(&values);
            let data = Data::Mapped(bytemuck::cast_slice::<f16, u8>(&halves).to_vec().into());
            file.tensors.insert(matrix.to_owned(), Stored { dtype: Dtype::F16, shape, data });
            file.tensors.remove(&scales);
            file.whole = None;
        }
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use safetensors::tensor::TensorView;

    use super::*;

    #[test]
    fn a_shrunk_matrix_is_read_and_copied_as_an_ordinary_one() -> Result<()> {
        let (levels, scales) = ([127i8, -3, 0, -127], [0.5f32, 2.0]);
        let tensors = [
            ("w", TensorView::new(Dtype::I8, vec![2, 2], bytemuck::cast_slice(&levels))?),
            ("w.scales", TensorView::new(Dtype::F32, vec![2], bytemuck::cast_slice(&scales))?),
        ];
        let file = TensorFile::embedded("test", safetensors::serialize(tensors, None)?.leak())?;
        let copy = TensorFile::parse("copy", file.contents()?)?;
        assert_eq!(copy.tensor_names(), ["w"]);
        assert_eq!(copy.read("w", &[2, 2])?, [63.5, -1.5, 0.0, -254.0]);
        Ok(())
    }
}
