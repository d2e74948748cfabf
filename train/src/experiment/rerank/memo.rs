//! What models have said before, kept on disk, so that retuning runs none of them.
//!
//! Answers are kept by sentence. So other thresholds decode nothing again, the classifier reads
//! only the candidates that are new, and a run that is killed loses one window.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use emend_engine::Device;
use emend_infer::{Classifier, Generator, Judge, Rewriter, Search};
use emend_models::atomic;
use emend_text::rewrite::Rewrite;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::experiment::digest;

/// Part of every file's name, so that another version's files are never read.
const FORMAT_VERSION: u32 = 1;

/// The answers of one model with one set of settings.
pub(super) struct Memo<T> {
    path: PathBuf,
    answers: RefCell<BTreeMap<String, T>>,
}

impl<T: Clone + Serialize + DeserializeOwned> Memo<T> {
    /// A file that is damaged only costs the time to make it again.
    pub fn open(
        cache: &Path,
        name: &str,
        models: &[String],
        setting: usize,
        device: &Device,
    ) -> Result<Self> {
        let models = models.iter().map(|model| digest::of_model(Path::new(model)));
        let (models, precision) =
            (models.collect::<Result<Vec<_>>>()?, device.inference_precision());
        let key = digest::of_text(&format!("{FORMAT_VERSION} {models:?} {setting} {precision}"));
        let path = cache.join(format!("{name}-{key}.json"));
        let answers = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Ok(Self { path, answers: RefCell::new(answers.unwrap_or_default()) })
    }

    /// The answer to each question. `ask` gets the new ones, if there are any.
    pub fn answer(
        &self,
        questions: &[&str],
        ask: impl FnOnce(&[&str]) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let mut answers = self.answers.borrow_mut();
        let new = questions.iter().copied().filter(|&question| !answers.contains_key(question));
        let new = Vec::from_iter(BTreeSet::from_iter(new));
        if !new.is_empty() {
            answers.extend(new.iter().map(|&question| question.to_owned()).zip(ask(&new)?));
            atomic::write(&self.path, |file| Ok(serde_json::to_writer(file, &*answers)?))?;
        }
        let answer = |&question: &&str| answers.get(question).cloned().context("no answer came");
        questions.iter().map(answer).collect()
    }
}

/// An ensemble that decodes each sentence once.
pub(super) struct KeptCorrector {
    generator: Generator,
    lists: Memo<Vec<Rewrite>>,
}

impl KeptCorrector {
    pub fn load(models: &[String], beam: usize, cache: &Path, device: &Device) -> Result<Self> {
        let names: Vec<&str> = models.iter().map(String::as_str).collect();
        let generator = Generator::load_ensemble(&names, device, device.inference_precision())?;
        ensure!(generator.language().is_english(), "re-ranking is for English correctors");
        Ok(Self { generator, lists: Memo::open(cache, "nbest", models, beam, device)? })
    }
}

impl Rewriter for &KeptCorrector {
    fn rewrite(&self, sentences: &[&str], search: &Search) -> Result<Vec<Vec<Rewrite>>> {
        let whole = Search { nbest: search.beam, ..search.clone() };
        let mut lists = self.lists.answer(sentences, |new| self.generator.rewrite(new, &whole))?;
        lists.iter_mut().for_each(|list| list.truncate(search.nbest));
        Ok(lists)
    }

    fn fits(&self, sentence: &str) -> bool {
        self.generator.fits(sentence)
    }
}

/// A classifier that reads each sentence once, and is not even loaded until one is new.
pub(super) struct KeptClassifier {
    model: String,
    device: Device,
    loaded: OnceCell<Classifier>,
    verdicts: Memo<f32>,
}

impl KeptClassifier {
    pub fn open(model: &str, cache: &Path, device: &Device) -> Result<Self> {
        let verdicts = Memo::open(cache, "classifier", &[model.to_owned()], 0, device)?;
        Ok(Self {
            model: model.to_owned(),
            device: device.clone(),
            loaded: OnceCell::new(),
            verdicts,
        })
    }

    fn classifier(&self) -> Result<&Classifier> {
        if let Some(loaded) = self.loaded.get() {
            return Ok(loaded);
        }
        let loaded =
            Classifier::load(&self.model, &self.device, self.device.inference_precision())?;
        Ok(self.loaded.get_or_init(|| loaded))
    }
}

impl Judge for KeptClassifier {
    fn log_probs(&self, sentences: &[&str]) -> Result<Vec<f32>> {
        self.verdicts.answer(sentences, |new| self.classifier()?.log_probs(new))
    }
}
