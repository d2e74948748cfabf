//! Loading a model only for the sake of its packed weights.

use anyhow::Result;
use emend_engine::{Device, FrozenWeights};

use super::{Loader, Tuning};
use crate::Pretrained;
use crate::packed_cache::PackedCache;

impl Loader<'_> {
    /// The matrices that `build` asks for and that a cache would keep, newly packed.
    pub(crate) fn pack(
        files: &Pretrained,
        device: &Device,
        build: impl FnOnce(&mut Loader) -> Result<()>,
    ) -> Result<Vec<(String, FrozenWeights)>> {
        let mut loader = Loader::new(files, device, device.inference_precision(), Tuning::Frozen)?;
        loader.cache = Some(PackedCache::default());
        build(&mut loader)?;
        let packed = loader.cache.take().unwrap_or_default();
        loader.finish()?;
        Ok(packed.matrices)
    }
}
