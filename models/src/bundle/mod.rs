//! A bundle: a copy of the executable, with models appended.
//!
//! ```text
//! program    the executable, with its stamp filled in
//! blobs      tensors, packed matrices and files, each stored once and starting on a cache line
//! manifest   JSON: where each blob lies, its checksum, and what the blobs make up
//! ```
//!
//! The stamp lies inside the program, so a bundle that has lost its end still knows its length.
//! The program and the manifest are checked at every start, and a blob whenever it is read: a
//! start touches only what it needs.
//!
//! A model is stored with its original weights, which any device can pack in any precision, and
//! already packed for some instruction sets, which use those bytes where they lie.

mod manifest;
mod model;
mod stamp;
mod store;
mod writer;

use std::env;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use xxhash_rust::xxh3::xxh3_64;

use crate::built_in::BuiltIn;
pub use crate::bytes::Bytes;
use crate::{DEFAULT_MODEL, DEFAULT_PARSER, DEFAULT_SYNGEC};
pub use manifest::Defaults;
use manifest::{BlobId, Manifest};
pub(crate) use model::Packings;
use stamp::Stamp;
pub use writer::{Role, Writer};

/// Starts the name of each model and file in a bundle.
const SCHEME: &str = "bundled:";

pub struct Bundle {
    /// What messages call it.
    name: String,
    bytes: Bytes,
    manifest: Manifest,
}

/// Some of a bundle's bytes, not yet checked.
#[derive(Clone, Copy)]
pub(crate) struct Blob(&'static Bundle, BlobId);

impl Blob {
    pub fn read(self) -> Result<Bytes> {
        self.0.read(self.1)
    }
}

impl Bundle {
    /// The bundle that this process runs from, if it does.
    pub fn running() -> Result<Option<&'static Self>> {
        static RUNNING: LazyLock<Result<Option<Bundle>>> =
            LazyLock::new(|| Stamp::own().map(Bundle::open).transpose());
        RUNNING.as_ref().map(Option::as_ref).map_err(|error| anyhow!("{error:#}"))
    }

    /// The running bundle, if `name` stands for something in it.
    pub(crate) fn holding(name: &str) -> Result<Option<&'static Self>> {
        let is_ours = name.starts_with(SCHEME) || BuiltIn::named(name).is_some();
        Ok(Self::running()?.filter(|_| is_ours))
    }

    fn open(stamp: Stamp) -> Result<Self> {
        let (name, bytes) = executable()?;
        let manifest = stamp.manifest_in(&bytes).with_context(|| format!("the bundle {name}"))?;
        let manifest = serde_json::from_slice(manifest)?;
        let bundle = Self { name, bytes, manifest };
        bundle.check_blobs(bundle.manifest.program)?;
        Ok(bundle)
    }

    fn read(&self, blob: BlobId) -> Result<Bytes> {
        let (range, checksum) = self.manifest.blobs[blob].clone();
        let bytes = self.bytes.part(range.clone());
        ensure!(
            xxh3_64(&bytes) == checksum,
            "the bundle {}: damaged: bytes {range:?} do not match their checksum",
            self.name
        );
        Ok(bytes)
    }

    fn check_blobs(&self, blobs: impl IntoIterator<Item = BlobId>) -> Result<()> {
        blobs.into_iter().try_for_each(|blob| self.read(blob).map(|bytes| bytes.release()))
    }

    /// Finds damage in the parts that no command has needed yet, too.
    pub fn check(&self) -> Result<()> {
        self.check_blobs(0..self.manifest.blobs.len())
    }

    pub fn defaults(&self) -> &Defaults {
        &self.manifest.defaults
    }

    pub(crate) fn has_parser(&self) -> bool {
        self.defaults().parser.is_some()
    }

    /// The models that `name` stands for: several, if it is an ensemble.
    fn members<'a>(&'a self, name: &'a str) -> Result<Vec<&'a str>> {
        let Defaults { correctors, with_syntax, parser, .. } = self.defaults();
        let (members, flag) = match name {
            DEFAULT_MODEL => (&correctors[..], "--model"),
            DEFAULT_SYNGEC => (&with_syntax[..], "--syntax"),
            DEFAULT_PARSER => (parser.as_slice(), "--parser"),
            _ => return Ok(vec![name]),
        };
        if members.is_empty() {
            bail!("the bundle {} was made without {flag}", self.name);
        }
        Ok(members.iter().map(String::as_str).collect())
    }

    /// A file that [`Writer::add_file`] stored, or `None` if `path` is an ordinary one.
    pub fn file(path: &Path) -> Result<Option<Bytes>> {
        let name = path.to_str().filter(|name| name.starts_with(SCHEME));
        let Some((bundle, name)) = Self::running()?.zip(name) else { return Ok(None) };
        let blob = bundle.manifest.files.get(name).with_context(|| bundle.lacks(name))?;
        bundle.read(*blob).map(Some)
    }

    fn lacks(&self, name: &str) -> String {
        format!("the bundle {} has no {name}", self.name)
    }

    /// A line for each model and file.
    pub fn listing(&self) -> impl Iterator<Item = String> {
        let models = self.manifest.models.iter().map(|(name, model)| {
            let packings = Vec::from_iter(model.packed.keys().map(String::as_str));
            format!("{name}\t{}\t{}", model.files.base, packings.join(" "))
        });
        models.chain(self.manifest.files.keys().cloned())
    }
}

/// The correctors that `names` stand for. In a bundle, `default` may be a whole ensemble.
pub fn members<'a>(names: &[&'a str]) -> Result<Vec<&'a str>> {
    let Some(bundle) = Bundle::running()? else { return Ok(names.to_vec()) };
    Ok(names.iter().map(|name| bundle.members(name)).collect::<Result<Vec<_>>>()?.concat())
}

/// This process's file: its name and contents.
fn executable() -> Result<(String, Bytes)> {
    let path = env::current_exe().context("cannot find the running executable")?;
    Ok((path.display().to_string(), Bytes::map(&path)?))
}
