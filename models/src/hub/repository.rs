//! A hub repository: decides when the cache is enough and when to ask the hub.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::cache::Cache;
use super::client::{Client, Lookup, Unreachable};
use super::download::download;
use super::settings::Settings;
use super::{is_commit, is_plain};

#[derive(Clone)]
pub struct Repository {
    name: String,
    /// What comes before the names of the model's files: nothing, or a path that ends in a slash.
    pub subfolder: String,
    pinned: Option<String>,
    cache: Cache,
    settings: Settings,
}

impl Repository {
    pub fn new(name: &str, settings: Settings) -> Repository {
        let cache = Cache::new(&settings.hub_cache, name);
        Repository {
            name: name.to_owned(),
            subfolder: String::new(),
            pinned: None,
            cache,
            settings,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn pin(&mut self, commit: &str) {
        self.pinned = Some(commit.to_owned());
    }

    /// The cached path of `file`, or `None` if the hub says that there is no such file.
    pub fn fetch(&self, file: &str) -> Result<Option<PathBuf>> {
        ensure!(file.split('/').all(is_plain), "{}: invalid file name {file:?}", self.name);
        let commit = self.commit()?;
        if let Some(path) = commit.as_ref().and_then(|commit| self.cache.file(commit, file)) {
            return Ok(Some(path));
        }
        self.ask_hub(commit.as_deref(), file)
            .with_context(|| format!("cannot download {file} of {}", self.name))
    }

    /// As [`Repository::fetch`], but a cached model needs no network to lack a file.
    pub fn fetch_optional(&self, file: &str) -> Result<Option<PathBuf>> {
        let Some(commit) = self.commit()? else { return self.fetch(file) };
        if self.cache.is_marked_absent(&commit, file) {
            return Ok(self.cache.file(&commit, file));
        }
        match self.fetch(file) {
            Err(error) if error.is::<Unreachable>() && self.is_cached(&commit) => Ok(None),
            result => result,
        }
    }

    /// The first file fixes the commit, so that a model's files never mix two versions.
    fn commit(&self) -> Result<Option<String>> {
        let Some(commit) = &self.pinned else { return Ok(self.cache.main_commit()) };
        ensure!(is_commit(commit), "{}: revision {commit:?} is not a full commit hash", self.name);
        Ok(Some(commit.clone()))
    }

    fn is_cached(&self, commit: &str) -> bool {
        self.cache.snapshot(commit).is_dir()
    }

    fn ask_hub(&self, commit: Option<&str>, file: &str) -> Result<Option<PathBuf>> {
        let client = Client::new(&self.settings)?;
        let path_at = |revision: &str| format!("{}/resolve/{revision}/{file}", self.name);
        let cannot_write = || format!("cannot write to the cache {}", self.cache.root().display());

        let remote = match client.look_up(&path_at(commit.unwrap_or("main")))? {
            Lookup::Found(remote) => remote,
            Lookup::Absent { commit: named } => {
                // A bare 404 may mean an unknown model, unless we hold other files of it.
                let held = commit.filter(|commit| self.is_cached(commit));
                if let Some(commit) = named.as_deref().or(held) {
                    // The mark only saves a request, so a read-only cache can do without.
                    self.cache.mark_absent(commit, file).ok();
                }
                return Ok(None);
            }
        };
        match commit {
            Some(commit) => ensure!(
                remote.commit == commit,
                "asked for commit {commit}, but the hub offers {}",
                remote.commit
            ),
            None => self.cache.set_main_commit(&remote.commit).with_context(cannot_write)?,
        }

        let blob = self.cache.lock_blob(&remote.etag).with_context(cannot_write)?;
        if !blob.path.is_file() {
            download(&client, &path_at(&remote.commit), &remote, &blob.path)?;
        }
        self.cache.link(&remote.etag, &remote.commit, file).map(Some).with_context(cannot_write)
    }
}
