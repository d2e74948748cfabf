//! One repository's part of the standard Hugging Face cache.
//!
//! ```text
//! models--owner--name/refs/main              the commit that `main` pointed to
//!                     blobs/ETAG             a file's contents, always complete
//!                     snapshots/COMMIT/FILE  a link to the blob
//!                     .no_exist/COMMIT/FILE  marks a file that the commit lacks
//! .locks/models--owner--name/ETAG.lock       held while the blob is written
//! ```

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::is_commit;

#[derive(Clone)]
pub struct Cache {
    root: PathBuf,
    locks: PathBuf,
}

impl Cache {
    pub fn new(hub_cache: &Path, repository: &str) -> Cache {
        let folder = format!("models--{}", repository.replace('/', "--"));
        Cache { root: hub_cache.join(&folder), locks: hub_cache.join(".locks").join(folder) }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A half-written reference reads as none, and is then fetched again.
    pub fn main_commit(&self) -> Option<String> {
        let commit = fs::read_to_string(self.root.join("refs/main")).ok()?;
        Some(commit.trim().to_owned()).filter(|commit| is_commit(commit))
    }

    pub fn set_main_commit(&self, commit: &str) -> io::Result<()> {
        fs::write(with_parent(self.root.join("refs/main"))?, commit)
    }

    pub fn snapshot(&self, commit: &str) -> PathBuf {
        self.root.join("snapshots").join(commit)
    }

    pub fn file(&self, commit: &str, name: &str) -> Option<PathBuf> {
        Some(self.snapshot(commit).join(name)).filter(|path| path.is_file())
    }

    pub fn is_marked_absent(&self, commit: &str, name: &str) -> bool {
        self.absence_mark(commit, name).is_file()
    }

    pub fn mark_absent(&self, commit: &str, name: &str) -> io::Result<()> {
        fs::write(with_parent(self.absence_mark(commit, name))?, "")
    }

    fn absence_mark(&self, commit: &str, name: &str) -> PathBuf {
        self.root.join(".no_exist").join(commit).join(name)
    }

    /// Waits until no other process is writing the blob `etag`. The system frees the lock of a
    /// process that dies, so a killed download blocks nobody.
    pub fn lock_blob(&self, etag: &str) -> io::Result<LockedBlob> {
        let lock = File::create(with_parent(self.locks.join(format!("{etag}.lock")))?)?;
        lock.lock()?;
        Ok(LockedBlob { path: with_parent(self.root.join("blobs").join(etag))?, _lock: lock })
    }

    /// Makes the finished blob `etag` appear as the file `name` of `commit`.
    pub fn link(&self, etag: &str, commit: &str, name: &str) -> io::Result<PathBuf> {
        let link = with_parent(self.snapshot(commit).join(name))?;
        // A relative link keeps working when the cache is moved or mounted elsewhere.
        #[cfg(unix)]
        let linked = {
            let up = "../".repeat(name.split('/').count() + 1);
            std::os::unix::fs::symlink(format!("{up}blobs/{etag}"), &link)
        };
        #[cfg(not(unix))]
        let linked = fs::hard_link(self.root.join("blobs").join(etag), &link);
        match linked {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ => Ok(link),
        }
    }
}

/// The sole right to write one blob, until it is dropped.
pub struct LockedBlob {
    pub path: PathBuf,
    _lock: File,
}

fn with_parent(path: PathBuf) -> io::Result<PathBuf> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    Ok(path)
}
