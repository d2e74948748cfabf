//! Building a re-ranker from trained parts: tuning its weights, and testing it without each part.
//!
//! Every set goes through the [`Corrector`] of `correct --tokenized --rerank`, so the weights are
//! tuned on exactly the candidates and features that they will meet. Only its models are swapped,
//! for those of `memo`. `lists` counts each candidate's edits, and `folder` gathers the parts.

mod folder;
mod language_model;
mod lists;
mod memo;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use emend_engine::Device;
use emend_infer::{Classifier, Corrector, RerankerFile, Search};
use emend_models::Pretrained;
use emend_text::rerank::Features;
use emend_text::rerank::mert::{self, Hypothesis};
use emend_text::review::Thresholds;
use emend_text::segment::{Layout, Mode};

use super::exam::Exam;
use super::{News, Row};
use crate::Recipe;
use crate::recipe::Rerank;
use folder::Folder;
use lists::Lists;
use memo::{KeptClassifier, KeptCorrector};

/// A model that a re-ranker is built from.
pub(super) struct Part {
    /// A folder, or whatever else `--model` takes.
    pub name: String,
    pub is_trained_here: bool,
}

pub(super) struct Parts {
    pub correctors: Vec<Part>,
    pub classifier: Option<Part>,
}

/// A re-ranker whose language model is ready.
pub(super) struct Workshop<'a> {
    recipe: &'a Recipe,
    table: &'a Rerank,
    parts: &'a Parts,
    folder: Folder<'a>,
    language_model: Option<PathBuf>,
    device: &'a Device,
}

impl<'a> Workshop<'a> {
    /// Does all that needs no trained part, so that a fault shows before hours of training.
    pub fn prepare(
        recipe: &'a Recipe,
        parts: &'a Parts,
        out: &'a Path,
        device: &'a Device,
    ) -> Result<Self> {
        let (table, folder) = (recipe.rerank.as_ref().context("no [rerank]")?, Folder(out));
        let is_given = |part: &&Part| !part.is_trained_here;
        for Part { name, .. } in parts.correctors.iter().filter(is_given) {
            Pretrained::open(name, None)?.config()?;
        }
        if let Some(Part { name, .. }) = parts.classifier.as_ref().filter(is_given) {
            ensure!(Path::new(name).is_dir(), "rerank.classifier: {name} is no recipe or folder");
            Classifier::load(name, device, device.inference_precision())?;
        }
        folder.claim(parts.correctors.len())?;
        let obtain = |table| language_model::obtain(recipe, table, &folder.cache());
        let language_model = table.language_model.as_ref().map(obtain).transpose();
        let language_model = language_model.context("rerank.language_model")?;
        Ok(Self { recipe, table, parts, folder, language_model, device })
    }

    /// Tunes on the first of the `exams`, writes the re-ranker, and scores it on all of them.
    pub fn finish(&self, name: &str, exams: &[Exam], tell: &mut dyn FnMut(News)) -> Result<Row> {
        let (cache, mut file) = (self.folder.cache(), self.untuned());
        let names: Vec<String> =
            self.parts.correctors.iter().map(|part| part.name.clone()).collect();
        let load = |names| KeptCorrector::load(names, file.beam, &cache, self.device);
        let ensemble = load(&names)?;
        let first = (names.len() > 1).then(|| load(&names[..1])).transpose()?;
        let reranking = self.reranking(&ensemble)?;

        let mut systems = Vec::new();
        let mut row = Row::of_systems(name, self.recipe.seed);
        for exam in exams {
            tell(News::Testing { name: &exam.name, sentences: exam.sources.len() });
            let lists = correct(&reranking, exam)?;
            if systems.is_empty() {
                systems = self.tune(&lists.hypotheses(exam, &cache, self.device)?);
                file.weights = systems[0].1;
                self.install(file.clone())?;
                tell(News::Reranker { file: &self.folder.file() });
            }
            let mut outputs = Vec::new();
            outputs.extend(systems.iter().map(|(name, weights)| (*name, lists.outputs(weights))));
            for (name, model) in
                [("corrector alone", Some(&ensemble)), ("one model", first.as_ref())]
            {
                let Some(model) = model else { continue };
                let lists = correct(&self.corrector(model), exam)?;
                outputs.push((name, lists.outputs(&Features::CORRECTOR_ALONE)));
            }
            for (system, outputs) in outputs {
                let mark = exam.mark_system(system, &outputs, self.folder.0, self.device);
                let name = format!("{}, {system}", exam.name);
                row.push(&name, exam.kind, mark.with_context(|| name.clone())?);
            }
        }
        row.save(self.folder.0).map(|()| row)
    }

    fn untuned(&self) -> RerankerFile {
        RerankerFile {
            language_model: self.language_model.clone(),
            classifier: self.parts.classifier.as_ref().map(|part| PathBuf::from(&part.name)),
            ..self.table.untuned()
        }
    }

    fn corrector<'m>(&self, model: &'m KeptCorrector) -> Corrector<&'m KeptCorrector> {
        let RerankerFile { beam, plain, threshold, .. } = self.table.untuned();
        let uniform = |least: f64| Thresholds::uniform(least as f32);
        Corrector {
            mode: Mode { layout: Layout::Tokenized, plain },
            search: Search { beam, ..Search::default() },
            thresholds: threshold.map_or_else(Thresholds::default, uniform),
            ..Corrector::new(model)
        }
    }

    /// A corrector that lists every candidate with its features.
    fn reranking<'m>(&self, model: &'m KeptCorrector) -> Result<Corrector<&'m KeptCorrector>> {
        let (device, file) = (self.device, RerankerFile { classifier: None, ..self.untuned() });
        let mut reranker = file.load(device, device.inference_precision())?;
        if let Some(Part { name, .. }) = &self.parts.classifier {
            let kept = KeptClassifier::open(name, &self.folder.cache(), device)?;
            reranker.classifier = Some(Box::new(kept));
        }
        let mut corrector = self.corrector(model);
        (corrector.reranker, corrector.search.nbest) = (Some(reranker), usize::MAX);
        Ok(corrector)
    }

    /// The weights of the whole system, and then of each that lacks a part and is tuned afresh.
    fn tune(&self, lists: &[Vec<Hypothesis>]) -> Vec<(&'static str, Features)> {
        let tune = |forget: fn(&mut Features)| {
            let mut lists = lists.to_vec();
            lists.iter_mut().flatten().for_each(|hypothesis| forget(&mut hypothesis.features));
            mert::tune(&lists, self.table.restarts, self.recipe.seed)
        };
        let mut systems = vec![("full system", tune(|_| ()))];
        if self.parts.classifier.is_some() {
            systems.push(("no BERT", tune(|features| features.classifier = 0.0)));
        }
        if self.language_model.is_some() {
            systems.push(("no language model", tune(|features| features.language_model = 0.0)));
        }
        systems.push(("no re-ranking", Features::CORRECTOR_ALONE));
        systems
    }

    fn install(&self, file: RerankerFile) -> Result<()> {
        let trained = self.parts.correctors.iter().filter(|part| part.is_trained_here);
        let installed = self.folder.install(file, &Vec::from_iter(trained.map(|part| &part.name)));
        installed
            .with_context(|| format!("cannot write the re-ranker in {}", self.folder.0.display()))
    }
}

fn correct(corrector: &Corrector<&KeptCorrector>, exam: &Exam) -> Result<Lists> {
    let lines: Vec<&str> = exam.sources.iter().map(String::as_str).collect();
    corrector.correct_each(&lines).map(Lists)
}
