//! Where a model's files come from: a local directory, or a repository on the Hugging Face hub.
//!
//! Hub files go through the cache that Python's `huggingface_hub` uses, in both directions. A
//! cached file is used without asking the hub whether there is a newer one.

mod cache;
mod client;
mod download;
mod repository;
mod settings;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};

use repository::Repository;
use settings::Settings;

/// The files of one model.
#[derive(Clone)]
pub struct Folder(Source);

#[derive(Clone)]
enum Source {
    Directory(PathBuf),
    Hub(Box<Repository>),
}

impl Folder {
    /// An existing directory, or else the hub repository `owner/name`. Makes no network request.
    pub fn locate(name_or_dir: &str) -> Result<Folder> {
        let path = Path::new(name_or_dir);
        if path.is_dir() {
            return Ok(Folder(Source::Directory(path.to_owned())));
        }
        ensure!(!path.exists(), "{name_or_dir} is a file; give the model's folder instead");
        ensure!(
            is_hub_name(name_or_dir),
            "{name_or_dir}: no such folder, and not a hub name of the form owner/name"
        );
        // `runs/frist` has the shape of a hub name, but beside a `runs` folder it is a typo.
        ensure!(!path.parent().is_some_and(Path::is_dir), "{name_or_dir}: no such folder");
        Folder::on_hub(name_or_dir)
    }

    /// As [`Folder::locate`], for a name that a file records, and so is no typo.
    pub fn locate_recorded(name: &str) -> Result<Folder> {
        if is_hub_name(name) && !Path::new(name).exists() {
            Self::on_hub(name)
        } else {
            Self::locate(name)
        }
    }

    /// The hub repository `owner/name`, whatever the working directory holds.
    pub fn on_hub(name: &str) -> Result<Folder> {
        ensure!(is_hub_name(name), "{name} is not a hub name of the form owner/name");
        let repository = Repository::new(name, Settings::from_environment()?);
        Ok(Folder(Source::Hub(Box::new(repository))))
    }

    /// Pins a hub repository to a full commit hash. A directory is left as it is.
    pub fn at_revision(mut self, commit: &str) -> Folder {
        if let Source::Hub(repository) = &mut self.0 {
            repository.pin(commit);
        }
        self
    }

    /// The subfolder `name`, whether or not it exists.
    pub fn inside(&self, name: &str) -> Folder {
        let mut folder = self.clone();
        match &mut folder.0 {
            Source::Directory(directory) => directory.push(name),
            Source::Hub(repository) => repository.subfolder += &format!("{name}/"),
        }
        folder
    }

    pub fn is_on_hub(&self) -> bool {
        matches!(self.0, Source::Hub(_))
    }

    /// A name that finds this model from any working directory.
    pub fn portable_name(&self) -> Result<String> {
        Ok(match &self.0 {
            Source::Directory(directory) => fs::canonicalize(directory)?.display().to_string(),
            Source::Hub(repository) => repository.name().to_owned(),
        })
    }

    /// The path of the file `name`, downloaded first if need be.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        let path = match &self.0 {
            Source::Directory(directory) => file_in(directory, name)?,
            Source::Hub(repository) => repository.fetch(&(repository.subfolder.clone() + name))?,
        };
        path.with_context(|| format!("{name} not found in {self}"))
    }

    /// As [`Folder::file`], for a file that a model need not have.
    ///
    /// Absence is cached too. When the hub is out of reach, a cached model is taken as complete.
    pub fn optional_file(&self, name: &str) -> Result<Option<PathBuf>> {
        match &self.0 {
            Source::Directory(directory) => file_in(directory, name),
            Source::Hub(repository) => {
                repository.fetch_optional(&(repository.subfolder.clone() + name))
            }
        }
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Source::Directory(directory) => directory.display().fmt(formatter),
            Source::Hub(repository) => repository.name().fmt(formatter),
        }
    }
}

/// emend's own cache, `emend/` under the Hugging Face home.
pub fn cache_dir() -> Result<PathBuf> {
    Ok(Settings::from_environment()?.home.join("emend"))
}

fn file_in(directory: &Path, name: &str) -> Result<Option<PathBuf>> {
    let path = directory.join(name);
    let exists = path.try_exists().with_context(|| format!("cannot read {}", path.display()))?;
    Ok(exists.then_some(path))
}

fn is_hub_name(name: &str) -> bool {
    // `--` stands for the slash in the cache's folder names.
    !name.contains("--")
        && name.split_once('/').is_some_and(|(owner, model)| is_plain(owner) && is_plain(model))
}

/// Whether `name` means only itself, both as part of a path and as part of a URL.
fn is_plain(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with('.')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_commit(text: &str) -> bool {
    is_hex(text, 40)
}
