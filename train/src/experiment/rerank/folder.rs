//! A re-ranker's folder, which holds all its parts so that it can be moved.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use emend_infer::RerankerFile;
use emend_models::Pretrained;

use crate::experiment::{digest, store};

const CACHE: &str = "cache";
const LANGUAGE_MODEL: &str = "language-model.bin";
const CLASSIFIER: &str = "classifier";

fn corrector_name(index: usize) -> String {
    format!("corrector-{}", index + 1)
}

pub(super) struct Folder<'a>(pub &'a Path);

impl Folder<'_> {
    pub fn cache(&self) -> PathBuf {
        self.0.join(CACHE)
    }

    pub fn file(&self) -> PathBuf {
        self.0.join(RerankerFile::NAME)
    }

    /// Fails if the folder has something else where one of the parts would go.
    pub fn claim(&self, correctors: usize) -> Result<()> {
        Pretrained::expect_none_in(self.0)?;
        let is_ours = self.file().exists() || self.cache().exists();
        let others = [LANGUAGE_MODEL, CLASSIFIER].map(String::from);
        for name in (0..correctors).map(corrector_name).chain(others) {
            let is_free = is_ours || !self.0.join(&name).exists();
            ensure!(is_free, "{} already holds a {name}: choose a new folder", self.0.display());
        }
        let cache = self.cache();
        fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))
    }

    /// Brings in the `correctors` and the parts that `file` names, and then writes it.
    pub fn install(&self, mut file: RerankerFile, correctors: &[&String]) -> Result<()> {
        // If this is cut short, the old weights must not be left with new parts.
        if self.file().exists() {
            fs::remove_file(self.file())?;
        }
        if let Some(path) = &mut file.language_model {
            store::link(path, &self.0.join(LANGUAGE_MODEL))?;
            *path = LANGUAGE_MODEL.into();
        }
        if let Some(path) = &mut file.classifier {
            copy_model(path, &self.0.join(CLASSIFIER))?;
            *path = CLASSIFIER.into();
        }
        for (index, corrector) in correctors.iter().enumerate() {
            copy_model(Path::new(corrector), &self.0.join(corrector_name(index)))?;
        }
        file.write(&self.file())
    }
}

fn copy_model(from: &Path, to: &Path) -> Result<()> {
    // Which is also so if they are one folder.
    if to.is_dir() && digest::of_model(from)? == digest::of_model(to)? {
        return Ok(());
    }
    digest::model_files(to).iter().try_for_each(fs::remove_file)?;
    store::link_model(from, to)
}
