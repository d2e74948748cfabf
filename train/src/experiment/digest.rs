//! Short names for the contents of corpora and models, the same on every machine.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::{row, store};
use crate::checkpoint::Checkpoint;

pub(super) fn of_text(text: &str) -> String {
    format!("{:016x}", xxh3_64(text.as_bytes()))
}

fn of_file(path: &Path) -> Result<String> {
    let read = || -> io::Result<u64> {
        let (mut file, mut hash) =
            (BufReader::with_capacity(1 << 16, File::open(path)?), Xxh3::new());
        while let bytes @ [_, ..] = file.fill_buf()? {
            hash.update(bytes);
            let length = bytes.len();
            file.consume(length);
        }
        Ok(hash.digest())
    };
    Ok(format!("{:016x}", read().with_context(|| format!("cannot read {}", path.display()))?))
}

fn of_files(paths: &[PathBuf]) -> Result<String> {
    Ok(of_text(&paths.iter().map(|path| of_file(path)).collect::<Result<String>>()?))
}

/// What is in a folder, in name order. One that cannot be read has nothing.
pub(super) fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// How the names begin of a model's files that are neither JSON nor safetensors.
const OLDER_FILES: [&str; 5] =
    ["pytorch_model", "adapter_model.bin", "vocab.txt", "merges.txt", "spiece.model"];

/// The files of the model in `folder`, and of the models inside it, such as its teacher.
pub(super) fn model_files(folder: &Path) -> Vec<PathBuf> {
    let own = |folder: &Path| {
        let others = [Checkpoint::path_in(folder), store::record_in(folder), row::path_in(folder)];
        let mut files = entries(folder);
        files.retain(|file| {
            let extension = file.extension().unwrap_or_default();
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let is_part = extension == "json" || extension == "safetensors";
            (is_part || OLDER_FILES.iter().any(|start| name.starts_with(start)))
                && !others.contains(file)
        });
        files
    };
    let is_model = |inner: &PathBuf| {
        ["config.json", "adapter_config.json"].iter().any(|name| inner.join(name).exists())
    };
    let inner = entries(folder).into_iter().filter(is_model).flat_map(|inner| own(&inner));
    own(folder).into_iter().chain(inner).collect()
}

/// `name` is a folder, a hub name or a built-in model, which changes only with emend's version.
pub(super) fn of_model(name: &Path) -> Result<String> {
    match name.iter().count() {
        _ if name.is_dir() => of_files(&model_files(name)),
        1 => Ok(format!("{} {}", name.display(), env!("CARGO_PKG_VERSION"))),
        _ => Ok(name.display().to_string()),
    }
}

/// Reads each input once, however many runs use it.
#[derive(Default)]
pub(super) struct Inputs(HashMap<PathBuf, String>);

impl Inputs {
    pub fn of_model(&mut self, name: &str) -> Result<String> {
        self.remembered(Path::new(name), of_model)
    }

    /// `path` is a file, or a folder of them.
    pub fn of_data(&mut self, path: &Path) -> Result<String> {
        self.remembered(path, |path| match path.is_dir() {
            true => of_files(&Vec::from_iter(entries(path).into_iter().filter(|p| p.is_file()))),
            false => of_file(path),
        })
    }

    fn remembered(&mut self, path: &Path, digest: fn(&Path) -> Result<String>) -> Result<String> {
        if !self.0.contains_key(path) {
            self.0.insert(path.to_owned(), digest(path)?);
        }
        Ok(self.0[path].clone())
    }
}
