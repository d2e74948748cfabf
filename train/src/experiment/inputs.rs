//! Checks of everything that an experiment reads, so that it does not fail after hours of work.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use emend_corpus::source::{Format, Source, Treebank};
use emend_engine::Device;
use emend_models::Pretrained;
use emend_text::lines;

use super::exam::Exam;
use super::plan::{Job, Node};
use crate::recipe::document::DATA_KEYS;

/// On each line, a path as recipes write it, a tab, and where to get what is under it.
const ORIGINS: &str = include_str!("origins.tsv");

fn origin(path: &Path) -> Option<&'static str> {
    let mut origins = ORIGINS.lines().filter_map(|line| line.split_once('\t'));
    origins.find(|(folder, _)| path.starts_with(folder)).map(|(_, origin)| origin)
}

/// Names every missing file at once. A prerequisite's tests are not run, and so not needed.
pub(super) fn expect_present(root: &Node) -> Result<()> {
    let mut missing: BTreeMap<Option<&str>, BTreeSet<PathBuf>> = BTreeMap::new();
    for (index, node) in root.all().into_iter().enumerate() {
        let keys = DATA_KEYS.into_iter().filter(|key| index == 0 || !key.starts_with("test"));
        let data = node
            .strings(keys)
            .into_iter()
            .map(|path| (origin(Path::new(&path)), node.recipe.locate_path(Path::new(&path))));
        for (origin, path) in data {
            if !path.exists() && !lines::is_stdin(&path) {
                missing.entry(origin).or_default().insert(path);
            }
        }
    }
    let mut message =
        String::from("these files are missing (--set data_dir=DIR says where corpora are):");
    for (origin, paths) in missing.iter().rev() {
        message.extend(paths.iter().map(|path| format!("\n  {}", path.display())));
        message.extend(origin.map(|origin| format!("\n    {origin}")));
    }
    ensure!(missing.is_empty(), message);
    Ok(())
}

/// Reads the corpora of the jobs that are left, and then opens or downloads their models.
pub(super) fn expect_usable(jobs: Vec<&Job>, exams: &[Exam], device: &Device) -> Result<()> {
    let mut read = Vec::new();
    // The first job is about to read its own.
    for Job { recipe, .. } in jobs.iter().filter(|job| job.name != jobs[0].name) {
        for source in
            recipe.stages.iter().flat_map(|stage| stage.data.iter().chain(&stage.validation))
        {
            let source = (recipe.locate(source), recipe.parser.is_some());
            match &source {
                _ if read.contains(&source) => continue,
                (spec, true) if spec.format == Format::Conllu => drop(Treebank::load(spec)?),
                (spec, _) => drop(Source::load(spec)?),
            }
            read.push(source);
        }
    }
    for Job { name, recipe, outside_models, .. } in &jobs {
        recipe.precision_on(device).with_context(|| name.clone())?;
        for model in outside_models {
            let is_base = recipe.model.base == *model;
            Pretrained::open(model, recipe.model.revision.as_deref().filter(|_| is_base))?;
        }
    }
    let mut parsers = exams.iter().filter_map(Exam::parser).filter(|_| !jobs.is_empty());
    parsers.try_for_each(|parser| Pretrained::open(parser, None).map(drop))
}
