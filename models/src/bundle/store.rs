//! The file of a bundle that is being written.

use std::collections::HashMap;
use std::fs;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::manifest::{BlobId, Manifest};
use super::{Bundle, Stamp, executable};
use crate::atomic::PARTIAL_PREFIX;

/// A cache line, which packed matrices and language models must start on.
const ALIGNMENT: usize = 64;

pub(super) struct Store {
    path: PathBuf,
    file: NamedTempFile,
    length: usize,
    known: HashMap<u128, BlobId>,
    pub manifest: Manifest,
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl Store {
    /// Starts with the running program, without any models that it has.
    pub fn create(path: &Path) -> Result<Self> {
        let [before, after] = match Bundle::running()? {
            Some(bundle) => bundle.manifest.program.map(|blob| bundle.read(blob)),
            None => {
                let (name, bytes) = executable()?;
                let stamp = Stamp::find_in(&bytes).context(name)?;
                [0..stamp, stamp + Stamp::LENGTH..bytes.len()].map(|part| Ok(bytes.part(part)))
            }
        };
        let file = partial_executable(path).with_context(|| cannot_write(path))?;
        let (path, known, manifest) = (path.to_owned(), HashMap::new(), Manifest::default());
        let mut store = Self { path, file, length: 0, known, manifest };
        let before = store.append(0, &before?)?;
        store.manifest.program = [before, store.append(store.length + Stamp::LENGTH, &after?)?];
        Ok(store)
    }

    /// Equal bytes are stored once: models often share a base, and instruction sets a layout.
    pub fn add(&mut self, bytes: &[u8]) -> Result<BlobId> {
        let hash = xxh3_128(bytes);
        if let Some(&blob) = self.known.get(&hash) {
            return Ok(blob);
        }
        let blob = self.append(self.length.next_multiple_of(ALIGNMENT), bytes)?;
        self.known.insert(hash, blob);
        Ok(blob)
    }

    fn append(&mut self, start: usize, bytes: &[u8]) -> Result<BlobId> {
        self.write_at(start, bytes)?;
        self.length = start + bytes.len();
        self.manifest.blobs.push((start..self.length, xxh3_64(bytes)));
        Ok(self.manifest.blobs.len() - 1)
    }

    fn write_at(&self, start: usize, bytes: &[u8]) -> Result<()> {
        let mut file = self.file.as_file();
        let written = file.seek(SeekFrom::Start(start as u64)).and_then(|_| file.write_all(bytes));
        written.with_context(|| cannot_write(&self.path))
    }

    /// Only now does the file take its name.
    pub fn finish(self) -> Result<()> {
        let manifest = serde_json::to_vec(&self.manifest)?;
        self.write_at(self.length, &manifest)?;
        let (before_stamp, _) = &self.manifest.blobs[self.manifest.program[0]];
        self.write_at(before_stamp.end, &Stamp::new(self.length, &manifest).to_bytes())?;
        let synced = self.file.as_file().sync_all();
        let renamed = synced.and_then(|()| Ok(self.file.into_temp_path().persist(&self.path)?));
        renamed.with_context(|| cannot_write(&self.path))
    }
}

/// An empty file beside `path`, which is deleted if it is dropped.
fn partial_executable(path: &Path) -> Result<NamedTempFile> {
    ensure!(path.is_file() || !path.exists(), "it is not a plain file");
    let folder = path.parent().context("it names no file")?;
    fs::create_dir_all(folder)?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o777));
    Ok(builder.prefix(PARTIAL_PREFIX).tempfile_in(folder)?)
}
