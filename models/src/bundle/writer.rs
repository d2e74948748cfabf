//! Putting models into a bundle.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use emend_engine::Device;
use half::slice::HalfFloatSliceExt;
use half::vec::HalfFloatVecExt;
use half::{bf16, f16};
use safetensors::Dtype;

use super::manifest::{BlobId, Defaults, Files, Model, Syntax};
use super::store::Store;
use super::{Bytes, SCHEME};
use crate::syntax::DepGcn;
use crate::tensor_file::TensorFile;
use crate::{BertClassifier, BiaffineParser, Loader, Pretrained, Seq2Seq};

/// What a model is loaded as.
#[derive(Clone, Copy)]
pub enum Role {
    Corrector,
    Parser,
    Classifier,
}

impl Role {
    fn build(self, loader: &mut Loader, files: &Pretrained) -> Result<()> {
        match self {
            Self::Corrector => {
                Seq2Seq::load(loader, files.config()?)?;
                if let Some(syntax) = files.syntax_config() {
                    DepGcn::load(loader, syntax, files.config()?, 0)?;
                }
            }
            Self::Parser => {
                let config = files.parser_config().context("it is not a parser")?;
                BiaffineParser::load(loader, files, &files.pieces()?, config, 0)?;
            }
            Self::Classifier => drop(BertClassifier::load(loader, files, 0)?),
        }
        Ok(())
    }
}

/// Writes a copy of the running executable, and whatever is added to it.
pub struct Writer {
    store: Store,
    devices: Vec<Device>,
}

impl Writer {
    /// Each model will also be stored packed for the `devices`, in their default precision.
    pub fn create(path: &Path, devices: Vec<Device>) -> Result<Self> {
        Ok(Self { store: Store::create(path)?, devices })
    }

    /// Returns the name that opens the model in the bundle, which ends with `label`.
    pub fn add_model(&mut self, label: &str, model: &Pretrained, role: Role) -> Result<String> {
        let files = self.add_files(model)?;
        let syntax = match model.syntax()?.zip(model.syntax.as_ref()) {
            Some(((config, parser), own)) => Some(Syntax {
                config,
                tensors: self.add_whole(&own.tensors)?,
                parser: self.add_model(&format!("{label}-parser"), &parser, Role::Parser)?,
            }),
            None => None,
        };
        let packed = match self.store.manifest.models.values().find(|twin| twin.files == files) {
            Some(twin) => twin.packed.clone(),
            None => self.add_packed(model, role)?,
        };
        let name = format!("{SCHEME}{label}");
        self.store.manifest.models.insert(name.clone(), Model { files, syntax, packed });
        Ok(name)
    }

    /// Returns the name that [`super::Bundle::file`] takes.
    pub fn add_file(&mut self, label: &str, contents: &[u8]) -> Result<String> {
        let (name, blob) = (format!("{SCHEME}{label}"), self.store.add(contents)?);
        self.store.manifest.files.insert(name.clone(), blob);
        Ok(name)
    }

    pub fn finish(mut self, defaults: Defaults) -> Result<()> {
        self.store.manifest.defaults = defaults;
        self.store.finish()
    }

    fn add_files(&mut self, model: &Pretrained) -> Result<Files> {
        let (file, mut weights) = (model.weights.file(), BTreeMap::new());
        let file = file.context("the model is untrained")?;
        for (name, stored) in &file.tensors {
            let original = file.bytes(stored)?;
            let narrow = (stored.dtype == Dtype::F32).then(|| narrowed(&original)).flatten();
            let (dtype, bytes) = narrow.unwrap_or((stored.dtype, original.clone()));
            weights.insert(name.clone(), (dtype, stored.shape.clone(), self.store.add(&bytes)?));
            original.release();
        }
        let adapter = match &model.adapter {
            Some(adapter) => Some((adapter.lora, self.add_whole(&adapter.tensors)?)),
            None => None,
        };
        let heads = match &model.heads {
            Some(heads) => Some((heads.config.clone(), self.add_whole(&heads.tensors)?)),
            None => None,
        };
        Ok(Files {
            base: model.base.clone(),
            revision: model.revision.clone(),
            config: self.store.add(model.config_json.to_string().as_bytes())?,
            tokenizer: self.store.add(&model.tokenizer.bytes)?,
            weights,
            adapter,
            heads,
        })
    }

    fn add_whole(&mut self, tensors: &TensorFile) -> Result<BlobId> {
        self.store.add(&tensors.contents()?)
    }

    fn add_packed(
        &mut self,
        model: &Pretrained,
        role: Role,
    ) -> Result<BTreeMap<String, BTreeMap<String, BlobId>>> {
        let mut packings = BTreeMap::new();
        for device in &self.devices {
            let mut blobs = BTreeMap::new();
            for (name, matrix) in Loader::pack(model, device, |loader| role.build(loader, model))? {
                blobs.insert(name, self.store.add(&matrix.to_bytes()?)?);
            }
            packings.insert(device.packing_name(device.inference_precision()), blobs);
        }
        Ok(packings)
    }
}

/// f32 values in 16 bits, if that changes none. Models trained in 16 bits are often published in 32.
fn narrowed(bytes: &Bytes) -> Option<(Dtype, Bytes)> {
    let values: Vec<f32> = bytes.to_numbers();
    let is_exact = |widened: Vec<f32>| bytemuck::cast_slice::<f32, u8>(&widened) == &**bytes;
    let halves = Vec::<f16>::from_f32_slice(&values);
    if is_exact(halves.to_f32_vec()) {
        return Some((Dtype::F16, bytemuck::cast_slice(&halves).to_vec().into()));
    }
    let halves = Vec::<bf16>::from_f32_slice(&values);
    is_exact(halves.to_f32_vec())
        .then(|| (Dtype::BF16, bytemuck::cast_slice(&halves).to_vec().into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_narrowed_only_if_all_survive_it() {
        let dtype = |values: &[f32]| {
            narrowed(&bytemuck::cast_slice(values).to_vec().into()).map(|(dtype, _)| dtype)
        };
        let (needs_f16, needs_bf16) = (1.0 + 1.0 / 1024.0, 65536.0);
        assert_eq!(dtype(&[-0.0, needs_f16]), Some(Dtype::F16));
        assert_eq!(dtype(&[0.5, needs_bf16]), Some(Dtype::BF16));
        assert_eq!(dtype(&[needs_f16, needs_bf16]), None);
        assert_eq!(dtype(&[0.5, 0.1]), None);
    }
}
