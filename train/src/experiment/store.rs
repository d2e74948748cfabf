//! The folder where rows keep what they share, and the record that says what a run was.
//!
//! A prerequisite's folder is named after its key, so a changed one is simply another folder.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use emend_models::{Pretrained, atomic};
use serde::{Deserialize, Serialize};

use super::digest;
use super::plan::Job;
use crate::checkpoint::Checkpoint;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Record {
    format_version: u32,
    /// The job's key when the run began or last finished.
    key: String,
    needs: Vec<String>,
    /// False if the settings changed on the way, so that a fresh run would give another model.
    reproducible: bool,
    /// The digest of the finished model.
    model: Option<String>,
}

pub(super) fn record_in(folder: &Path) -> PathBuf {
    folder.join("run.json")
}

impl Record {
    fn read(folder: &Path) -> Option<Self> {
        let record: Self = serde_json::from_slice(&fs::read(record_in(folder)).ok()?).ok()?;
        (record.format_version == FORMAT_VERSION).then_some(record)
    }

    fn write(job: &Job, reproducible: bool, model: Option<String>) -> Result<()> {
        let (key, needs) = (job.key.clone(), job.needs.clone());
        let record = Self { format_version: FORMAT_VERSION, key, needs, reproducible, model };
        atomic::write_bytes(&record_in(&job.folder), &serde_json::to_vec_pretty(&record)?)
    }

    /// The record in `folder`, if the model there is the finished one that `job` asks for.
    fn of_finished(job: &Job, folder: &Path) -> Option<Self> {
        let record = Self::read(folder).filter(|record| record.key == job.key)?;
        (*record.model.as_ref()? == digest::of_model(folder).ok()?).then_some(record)
    }
}

pub(super) struct Store {
    /// Absolute, since checkpoints and adapters record the paths inside it.
    folder: PathBuf,
    /// The folder that holds the rows' own folders.
    rows: PathBuf,
}

impl Store {
    pub fn new(out: &Path, folder: Option<&Path>) -> Result<Self> {
        let out = path::absolute(Path::new(".").join(out))?;
        let rows = out.parent().unwrap_or(&out).to_owned();
        let folder = folder.map_or_else(|| Ok(rows.join("store")), path::absolute)?;
        Ok(Self { folder, rows })
    }

    pub fn folder_for(&self, name: &str, key: &str) -> PathBuf {
        self.folder.join(format!("{name}-{key}"))
    }

    pub fn trees(&self) -> PathBuf {
        self.folder.join("trees")
    }

    pub fn has_finished(&self, job: &Job) -> bool {
        Record::of_finished(job, &job.folder).is_some() || self.twin(job).is_some()
    }

    /// A finished run of the same job: in the store or, for a prerequisite, another row's own.
    fn twin(&self, job: &Job) -> Option<PathBuf> {
        let rows = if job.is_prerequisite { digest::entries(&self.rows) } else { Vec::new() };
        let seed = format!("seed-{}", job.recipe.seed);
        let of_rows = rows.into_iter().flat_map(|row| [row.join(&seed), row]);
        (digest::entries(&self.folder).into_iter().chain(of_rows))
            .find(|folder| Record::of_finished(job, folder).is_some_and(|run| run.reproducible))
    }

    /// Returns whether the job's folder now has its finished model. If not, it has to be trained.
    pub fn reuse_or_begin(&self, job: &Job) -> Result<bool> {
        if Record::of_finished(job, &job.folder).is_some() {
            return Ok(true);
        }
        if Checkpoint::path_in(&job.folder).exists() {
            return Ok(false);
        }
        // With its own record, a model without a checkpoint is a copy that was cut short.
        if Record::read(&job.folder).is_none_or(|record| record.key != job.key) {
            Pretrained::expect_none_in(&job.folder)?;
        }
        Record::write(job, true, None)?;
        let Some(twin) = self.twin(job) else { return Ok(false) };
        link_model(&twin, &job.folder)?;
        finish(job, true).map(|()| true)
    }
}

pub(super) fn link_model(from: &Path, to: &Path) -> Result<()> {
    for file in digest::model_files(from) {
        let copy = to.join(file.strip_prefix(from)?);
        link(&file, &copy).with_context(|| format!("cannot write {}", copy.display()))?;
    }
    Ok(())
}

/// A hard link is as good as a copy, because a model's files are replaced and never changed.
pub(super) fn link(file: &Path, copy: &Path) -> Result<()> {
    // A symbolic link, as in the hub's cache, would point nowhere from its new place.
    let file = &fs::canonicalize(file)?;
    fs::create_dir_all(copy.parent().unwrap_or(copy))?;
    if copy.exists() {
        fs::remove_file(copy)?;
    }
    Ok(fs::hard_link(file, copy).or_else(|_| fs::copy(file, copy).map(drop))?)
}

/// Fails if the job's folder has a run that cannot go on, before its new prerequisites are trained.
pub(super) fn expect_same_prerequisites(job: &Job) -> Result<()> {
    let has_begun =
        |record: &Record| record.model.is_some() || Checkpoint::path_in(&job.folder).exists();
    let before =
        Record::read(&job.folder).filter(has_begun).map_or(Vec::new(), |record| record.needs);
    ensure!(
        before.iter().all(|key| job.needs.contains(key)),
        "a prerequisite's settings or data have changed since {} was trained: restore them, or train into a new folder",
        job.folder.display()
    );
    Ok(())
}

/// Records a run that has ended. `trained` is whether there was anything left to do.
pub(super) fn finish(job: &Job, trained: bool) -> Result<()> {
    let before = Record::read(&job.folder);
    // A checkpoint notices neither learning rates nor what is inside the data files.
    ensure!(
        trained || before.as_ref().is_none_or(|record| record.key == job.key),
        "{} was trained with other settings or data: restore them, or train into a new folder",
        job.folder.display()
    );
    let reproducible = before.is_some_and(|record| record.key == job.key && record.reproducible);
    Record::write(job, reproducible, Some(digest::of_model(&job.folder)?))
}
