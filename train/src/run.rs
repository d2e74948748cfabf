//! The start of a run: its model is loaded, and all its data is read, before any training.

use std::path::Path;

use anyhow::{Result, ensure};
use emend_engine::{Device, Precision};
use emend_models::{Loader, Pretrained};

use crate::checkpoint::Checkpoint;
use crate::task::{
    Classification, Correction, Parsing, TEACHER_FOLDER, base, untrained_transformer,
};
use crate::trainer::train_task;
use crate::{Event, Recipe, Team};

#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub recipe: &'a Recipe,
    pub folder: &'a Path,
    pub device: &'a Device,
    pub precision: Precision,
    pub team: &'a Team,
}

/// Trains by `recipe`, leaving the model, a log and a checkpoint in `folder`. If a checkpoint is
/// already there, the run goes on from it. Returns whether there was anything left to do.
///
/// Every process of the `team` calls this, but only its leader writes to `folder` and `observe`.
pub fn train(
    recipe: &Recipe,
    folder: &Path,
    device: &Device,
    team: &Team,
    observe: &mut dyn FnMut(&Event),
) -> Result<bool> {
    let precision = recipe.precision_on(device)?;
    team.expect_same("recipe", || recipe.shared_settings())?;
    team.expect_same("precision", || precision.to_string())?;
    if team.leads() && !Checkpoint::path_in(folder).exists() {
        Pretrained::expect_none_in(folder)?;
        recipe
            .parser
            .map_or(Ok(()), |_| Pretrained::expect_none_in(&folder.join(TEACHER_FOLDER)))?;
    }
    let run = Run { recipe, folder, device, precision, team };
    let files = match &recipe.model.transformer {
        Some(sizes) => untrained_transformer(recipe, sizes)?,
        None => base(recipe)?,
    };
    let files = files.with_prefix(recipe.model.prefix.as_deref());
    let mut loader = Loader::new(&files, device, precision, recipe.model.tuning(recipe.seed))?;
    if let Some(sizes) = recipe.parser {
        let task = Parsing::load(run, sizes, &files, &mut loader)?;
        return train_task(run, &files, task, loader.finish()?, observe);
    }
    ensure!(files.parser_config().is_none(), "the base is a parser, so the recipe needs [parser]");
    if recipe.classifier.is_some() {
        let task = Classification::load(recipe, &files, &mut loader)?;
        return train_task(run, &files, task, loader.finish()?, observe);
    }
    let task = Correction::load(run, &files, &mut loader)?;
    train_task(run, &files, task, loader.finish()?, observe)
}
