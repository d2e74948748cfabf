//! `reranker.toml`: a re-ranker's weights, its parts, and the search that it was tuned for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use emend_engine::{Device, Precision};
use emend_lm::LanguageModel;
use emend_models::bundle::{Bundle, Role, Writer};
use emend_models::{Pretrained, atomic};
use emend_text::lines;
use emend_text::rerank::Features;
use serde::{Deserialize, Serialize};

use super::{Judge, Reranker};
use crate::{Classifier, Search};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RerankerFile {
    pub format_version: u32,
    pub beam: usize,
    pub plain: bool,
    /// The least confidence of every edit, in place of the defaults.
    pub threshold: Option<f64>,
    pub spelling: bool,
    pub per_word: bool,
    /// In the file, both paths start from its folder.
    pub language_model: Option<PathBuf>,
    pub classifier: Option<PathBuf>,
    pub weights: Features,
}

impl RerankerFile {
    pub const NAME: &str = "reranker.toml";
    pub const FORMAT_VERSION: u32 = 1;

    /// Reads the file, or the one in that folder, and checks that its parts are there.
    pub fn read(path: &Path) -> Result<Self> {
        if let Some(bytes) = Bundle::file(path)? {
            return Ok(toml::from_slice(&bytes)?);
        }
        let path = if path.is_dir() { path.join(Self::NAME) } else { path.to_owned() };
        let text = lines::read(&path)?.join("\n");
        // A bare folder name could be mistaken for a model's on the hub.
        let folder = Path::new(".").join(path.with_file_name(""));
        Self::parse(&text, &folder).with_context(|| path.display().to_string())
    }

    fn parse(text: &str, folder: &Path) -> Result<Self> {
        // First of all, since another version may have other keys.
        let version = text.parse::<toml::Table>()?.remove("format_version");
        let version = version.context("it has no format_version, so it is not a re-ranker")?;
        let readable = Self::FORMAT_VERSION;
        ensure!(
            version == readable.into(),
            "its format_version is {version}, and this emend reads {readable}"
        );
        let mut file: Self = toml::from_str(text)?;
        file.check()?;
        for (key, part, weight) in [
            ("language_model", &mut file.language_model, file.weights.language_model),
            ("classifier", &mut file.classifier, file.weights.classifier),
        ] {
            ensure!(part.is_some() || weight == 0.0, "it has a weight for {key}, but names none");
            if let Some(path) = part {
                *path = folder.join(&path);
                ensure!(path.exists(), "its {key} is missing: there is no {}", path.display());
            }
        }
        Ok(file)
    }

    /// Fails if a number is out of its range.
    pub fn check(&self) -> Result<()> {
        ensure!(self.weights.to_array().iter().all(|x| x.is_finite()), "a weight is not finite");
        let is_probability = self.threshold.is_none_or(|least| (0.0..=1.0).contains(&least));
        ensure!(is_probability, "threshold must be from 0 to 1");
        ensure!(!self.plain || self.threshold.is_none(), "set plain or threshold, not both");
        Search { beam: self.beam, ..Search::default() }.check()
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        atomic::write_bytes(path, toml::to_string(self)?.as_bytes())
    }

    /// Stores it with its parts, and returns the path that reads it in the bundle.
    pub fn add_to(mut self, bundle: &mut Writer) -> Result<String> {
        if let Some(path) = &mut self.language_model {
            let model = open_language_model(path)?;
            model.verify().with_context(|| path.display().to_string())?;
            *path = bundle.add_file("language-model", model.bytes())?.into();
        }
        if let Some(path) = &mut self.classifier {
            let files = Pretrained::open(&path.display().to_string(), None)?;
            *path = bundle.add_model("classifier", &files, Role::Classifier)?.into();
        }
        bundle.add_file("reranker", toml::to_string(&self)?.as_bytes())
    }

    pub fn load(&self, device: &Device, precision: Precision) -> Result<Reranker> {
        let classifier = |folder: &Path| -> Result<Box<dyn Judge>> {
            Ok(Box::new(Classifier::load(&folder.display().to_string(), device, precision)?))
        };
        let language_model = self.language_model.as_deref().map(open_language_model).transpose();
        let classifier = self.classifier.as_deref().map(classifier).transpose();
        Ok(Reranker {
            language_model: language_model.context("the re-ranker's language model")?,
            classifier: classifier.context("the re-ranker's classifier")?,
            spelling: self.spelling,
            per_word: self.per_word,
            weights: self.weights,
        })
    }
}

fn open_language_model(path: &Path) -> Result<LanguageModel> {
    Bundle::file(path)?.map_or_else(|| LanguageModel::open(path), LanguageModel::from_bytes)
}
