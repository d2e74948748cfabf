//! Everything that a run needs to go on, in one file that is replaced atomically.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use emend_engine::{OptimiserState, Tensor};
use emend_models::Parameters;
use emend_models::tensor_file::{self, Entry, Storage, TensorFile};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Recipe;

const FORMAT_VERSION: u32 = 1;
const STATE_KEY: &str = "emend_checkpoint";

/// The place in a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub stage: usize,
    pub stage_finished: bool,
    /// Updates made in this stage.
    pub step: u64,
    pub epoch: u64,
    /// Updates made in this epoch.
    pub epoch_step: usize,
    /// The lowest validation loss (for a parser, 1 − LAS), as bits, so that it comes back exactly.
    pub best_loss_bits: Option<u64>,
    pub validations_since_best: u32,
}

#[derive(Serialize, Deserialize)]
struct State {
    format_version: u32,
    progress: Progress,
    log_length: u64,
    settings: Value,
}

pub(crate) struct Checkpoint<'a> {
    pub folder: &'a Path,
    pub recipe: &'a Recipe,
    pub parameters: &'a Parameters,
    pub optimiser: &'a [OptimiserState],
}

impl Checkpoint<'_> {
    pub fn path_in(folder: &Path) -> PathBuf {
        folder.join("checkpoint.safetensors")
    }

    pub fn tensors(&self) -> impl Iterator<Item = (String, &[usize], &Tensor)> {
        self.parameters.learning().zip(self.optimiser).flat_map(|(parameter, state)| {
            [
                ("weights", &state.parameter),
                ("first_moment", &state.first_moment),
                ("second_moment", &state.second_moment),
            ]
            .map(|(kind, tensor)| {
                (format!("{kind}/{}", parameter.name), &parameter.shape[..], tensor)
            })
        })
    }

    pub fn save(&self, progress: &Progress, log_length: u64) -> Result<()> {
        let settings = self.recipe.settings_through(progress.stage);
        let state = State {
            format_version: FORMAT_VERSION,
            progress: progress.clone(),
            log_length,
            settings,
        };
        let entries = self
            .tensors()
            .map(|(name, shape, tensor)| Entry::tensor(name, shape, tensor, Storage::F32));
        tensor_file::write(
            &Self::path_in(self.folder),
            entries.collect(),
            (STATE_KEY, &serde_json::to_string(&state)?),
        )
    }

    /// Loads the weights and moments, and returns the place in the run and the log's length there.
    pub fn restore(&self) -> Result<(Progress, u64)> {
        let file = TensorFile::open(&Self::path_in(self.folder))?;
        let not_ours = || format!("{} is not an emend checkpoint", file.name());
        let state: Value = serde_json::from_str(file.metadata(STATE_KEY).with_context(not_ours)?)
            .with_context(not_ours)?;
        let version = &state["format_version"];
        ensure!(
            version == FORMAT_VERSION,
            "{} has format version {version}, and this emend reads {FORMAT_VERSION}",
            file.name()
        );
        let state: State = serde_json::from_value(state).with_context(not_ours)?;

        // Through text, as the stored settings went, so that numbers are rounded alike.
        let settings =
            serde_json::from_str(&self.recipe.settings_through(state.progress.stage).to_string())?;
        if let Some(key) = changed_key(&state.settings, &settings) {
            bail!(
                "{} was trained with another {}: restore it, or train into a new folder",
                file.name(),
                &key[1..]
            );
        }
        for (name, shape, tensor) in self.tensors() {
            tensor.assign(&file.read(&name, shape)?)?;
        }
        Ok((state.progress, state.log_length))
    }
}

/// The first stored setting that now differs, as `.stage.0.epochs`. Keys that are new are ignored.
fn changed_key(stored: &Value, now: &Value) -> Option<String> {
    let within = |key: &dyn std::fmt::Display, stored, now| {
        Some(format!(".{key}{}", changed_key(stored, now)?))
    };
    match (stored, now) {
        (Value::Object(stored), Value::Object(_)) => {
            stored.iter().find_map(|(key, value)| within(key, value, &now[key]))
        }
        (Value::Array(stored), Value::Array(items)) if stored.len() == items.len() => stored
            .iter()
            .enumerate()
            .find_map(|(index, value)| within(&index, value, &items[index])),
        _ => (stored != now).then(String::new),
    }
}
