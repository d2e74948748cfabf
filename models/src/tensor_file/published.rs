//! Weights as transformers and PEFT publish them: safetensors or PyTorch's, whole or in shards.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{TensorFile, torch};
use crate::adapter;
use crate::hub::Folder;
use crate::pretrained::{WEIGHTS_FILE, parse_file};

type Open = fn(&Path) -> Result<TensorFile>;

/// What a checkpoint's file is called in each format.
pub(crate) struct Checkpoint {
    safetensors: &'static str,
    torch: &'static str,
}

#[derive(Deserialize)]
struct Index {
    /// The shard that holds each tensor.
    weight_map: BTreeMap<String, String>,
}

impl Checkpoint {
    pub const MODEL: Self = Self { safetensors: WEIGHTS_FILE, torch: "pytorch_model.bin" };
    pub const ADAPTER: Self =
        Self { safetensors: adapter::WEIGHTS_FILE, torch: "adapter_model.bin" };

    /// The tensors, and the files that hold them. Formats are tried in transformers' order.
    pub fn open(&self, folder: &Folder) -> Result<(TensorFile, Vec<PathBuf>)> {
        let formats: [(&str, Open); 2] =
            [(self.safetensors, TensorFile::open), (self.torch, torch::open)];
        for (name, open) in formats {
            if let Some(path) = folder.optional_file(name)? {
                return Ok((open(&path)?, vec![path]));
            }
            if let Some(index) = folder.optional_file(&format!("{name}.index.json"))? {
                return open_shards(folder, &index, open);
            }
        }
        // Its error tells a model without weights from a hub that is out of reach.
        let path = folder.file(self.safetensors)?;
        Ok((TensorFile::open(&path)?, vec![path]))
    }
}

fn open_shards(folder: &Folder, index: &Path, open: Open) -> Result<(TensorFile, Vec<PathBuf>)> {
    let Index { weight_map } = parse_file(index, |bytes| Ok(serde_json::from_slice(bytes)?))?;
    let index = index.display().to_string();
    let mut shards = BTreeMap::<String, Vec<String>>::new();
    for (tensor, shard) in weight_map {
        shards.entry(shard).or_default().push(tensor);
    }
    let (mut tensors, mut paths) = (BTreeMap::new(), Vec::new());
    for (shard, names) in shards {
        let is_beside = Path::new(&shard).file_name().is_some_and(|name| *name == *shard);
        ensure!(is_beside, "{index} lists {shard:?}, which is not a file in its folder");
        let path = folder.file(&shard).with_context(|| format!("{index} lists a shard"))?;
        let mut file = open(&path)?;
        for name in names {
            let stored = file.tensors.remove(&name).with_context(|| {
                format!("{} has no tensor {name}, though {index} says so", file.name)
            })?;
            tensors.insert(name, stored);
        }
        paths.push(path);
    }
    Ok((TensorFile::of(&index, tensors), paths))
}
