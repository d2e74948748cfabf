//! Merged, rounded and packed weights, kept on disk so that later runs only map them.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use emend_engine::{Device, FrozenWeights, Precision, Shape};

use crate::bundle::Packings;
use crate::tensor_file::{self, Entry, TensorFile};
use crate::{atomic, hub};

/// Where a model's packed weights are kept.
#[derive(Clone, Copy)]
pub(crate) enum CacheKey {
    /// In the user's cache, under this hash of the weights.
    OnDisk(u128),
    Bundled(Packings),
}

/// The default is empty, and keeps nothing.
#[derive(Default)]
pub(crate) struct PackedCache {
    /// `None` if nothing is to be written.
    path: Option<PathBuf>,
    stored: Option<TensorFile>,
    pub matrices: Vec<(String, FrozenWeights)>,
    outdated: bool,
}

impl PackedCache {
    pub fn open(key: CacheKey, device: &Device, precision: Precision) -> Result<Self> {
        let packing = device.packing_name(precision);
        Ok(match key {
            CacheKey::OnDisk(key) => {
                Self::new(hub::cache_dir()?.join(format!("{key:032x}-{packing}.safetensors")))
            }
            CacheKey::Bundled(all) => Self { stored: all.named(&packing), ..Self::default() },
        })
    }

    fn new(path: PathBuf) -> Self {
        // A missing or damaged file only means that the weights are packed again.
        Self { stored: TensorFile::open(&path).ok(), path: Some(path), ..Self::default() }
    }

    pub fn get_or_pack(
        &mut self,
        name: &str,
        (device, shape, precision): (&Device, Shape, Precision),
        pack: impl FnOnce() -> Result<FrozenWeights>,
    ) -> Result<FrozenWeights> {
        let stored = match self.stored.as_ref().filter(|file| file.contains(name)) {
            Some(file) => device.adopt(file.raw(name)?, shape, precision)?,
            None => None,
        };
        self.outdated |= stored.is_none();
        let weights = stored.map_or_else(pack, Ok)?;
        self.matrices.push((name.to_owned(), weights.clone()));
        Ok(weights)
    }

    /// Writes the file if anything had to be packed.
    pub fn save(&self) -> Result<()> {
        let Some(path) = self.path.as_ref().filter(|_| self.outdated) else { return Ok(()) };
        if let Some(folder) = path.parent() {
            // A younger file may belong to another first run.
            atomic::remove_leftovers(folder, Duration::from_secs(3600));
        }
        let entries = self.matrices.iter().map(|(name, weights)| {
            Entry::raw(name.clone(), weights.byte_length(), || Ok(weights.to_bytes()?))
        });
        tensor_file::write(path, entries.collect(), ("format", "emend-packed"))
    }
}

#[cfg(test)]
mod tests {
    use emend_engine::Isa;

    use super::*;

    #[test]
    fn packs_once_and_again_after_damage() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("packed");
        let device = Device::cpu(Isa::best(), 1).unwrap();
        let values: Vec<f32> = (0..70 * 9).map(|i| (i as f32).sin()).collect();
        let fresh = device.freeze(&values, [70, 9], Precision::Int8).unwrap();
        let load_packs = || {
            let mut cache = PackedCache::new(path.clone());
            let mut packed = false;
            let pack = || {
                packed = true;
                Ok(fresh.clone())
            };
            let weights =
                cache.get_or_pack("w", (&device, [70, 9], Precision::Int8), pack).unwrap();
            assert_eq!(weights.to_bytes().unwrap(), fresh.to_bytes().unwrap());
            cache.save().unwrap();
            packed
        };
        assert_eq!([load_packs(), load_packs()], [true, false]);
        let whole = std::fs::read(&path).unwrap();
        std::fs::write(&path, &whole[..whole.len() / 2]).unwrap();
        assert_eq!([load_packs(), load_packs()], [true, false]);
    }
}
