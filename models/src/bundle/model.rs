//! Opening a bundled model, as the [`Pretrained`] that it was made from.

use anyhow::{Context, Result};
use safetensors::Dtype;

use super::manifest::{BlobId, Model, Syntax};
use super::{Blob, Bundle};
use crate::Pretrained;
use crate::adapter::Adapter;
use crate::architecture::Architecture;
use crate::packed_cache::CacheKey;
use crate::parser::Heads;
use crate::pretrained::{BaseWeights, TokenizerFile};
use crate::syntax::{ParserFiles, SyntaxFiles};
use crate::tensor_file::{Data, Stored, TensorFile};

/// A bundled model's matrices, in each packing that the bundle has.
#[derive(Clone, Copy)]
pub(crate) struct Packings(&'static Bundle, &'static Model);

impl Packings {
    pub fn named(self, packing: &str) -> Option<TensorFile> {
        let Self(bundle, model) = self;
        let matrices = model.packed.get(packing)?.iter().map(|(name, &blob)| {
            let length = bundle.manifest.blobs[blob].0.len();
            (name.clone(), bundle.tensor(Dtype::U8, &[length], blob))
        });
        Some(TensorFile::of(packing, matrices.collect()))
    }
}

impl Bundle {
    /// Of an ensemble, the first member.
    pub(crate) fn model(&'static self, name: &str) -> Result<Pretrained> {
        let name = self.members(name)?[0];
        let model = self.manifest.models.get(name).with_context(|| self.lacks(name))?;
        let (files, tensors) = (&model.files, |blob| TensorFile::parse(name, self.read(blob)?));
        let (architecture, config_json) = Architecture::parse(&self.read(files.config)?)?;
        let weights = files.weights.iter().map(|(tensor, (dtype, shape, blob))| {
            (tensor.clone(), self.tensor(*dtype, shape, *blob))
        });
        let adapter = files
            .adapter
            .map(|(lora, blob)| tensors(blob).map(|tensors| Adapter { lora, tensors }));
        let heads = files
            .heads
            .clone()
            .map(|(config, blob)| tensors(blob).map(|tensors| Heads { config, tensors }));
        let syntax = model.syntax.as_ref().map(|Syntax { config, tensors: blob, parser }| {
            let (config, parser) = (config.clone(), ParserFiles::Named(parser));
            tensors(*blob).map(|tensors| SyntaxFiles { config, tensors, parser })
        });
        Ok(Pretrained {
            base: files.base.clone(),
            revision: files.revision.clone(),
            architecture,
            config_json,
            tokenizer: TokenizerFile {
                name: format!("the tokenizer of {name}"),
                bytes: self.read(files.tokenizer)?.to_vec(),
            },
            weights: BaseWeights::Stored(TensorFile::of(name, weights.collect())),
            adapter: adapter.transpose()?,
            heads: heads.transpose()?,
            syntax: syntax.transpose()?,
            cache_key: Some(CacheKey::Bundled(Packings(self, model))),
        })
    }

    fn tensor(&'static self, dtype: Dtype, shape: &[usize], blob: BlobId) -> Stored {
        Stored { dtype, shape: shape.to_vec(), data: Data::Bundled(Blob(self, blob)) }
    }
}
