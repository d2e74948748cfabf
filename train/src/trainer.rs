//! The training loop.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use emend_engine::{AdamW, Device, Gradients, Loss, OptimiserState, Pass, Precision, Tensor};
use emend_models::{Bart, Loader, Parameters, Pretrained, Tokenizer};

use crate::checkpoint::{Checkpoint, Progress};
use crate::data::{Batch, Mixture, derive_seed, target_tokens};
use crate::folder::Folder;
use crate::log::Event;
use crate::recipe::{Recipe, Stage};
use crate::share::{Part, parts};
use crate::team::Team;

/// Trains by `recipe`, leaving the model, a log and a checkpoint in `folder`. If a checkpoint is
/// already there, the run goes on from it. Returns whether there was anything left to do.
///
/// Every process of the `team` calls this, but only its leader uses `folder` and `observe`.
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
    }
    let files = Pretrained::open(&recipe.model.base, recipe.model.revision.as_deref())?;
    let tokenizer = files.tokenizer()?;
    // All data is read first, so that a bad file in the last stage does not wait hours to show.
    let load = |stage: &Stage| {
        let mut validation = Vec::new();
        if !stage.validation.is_empty() {
            let mixture = Mixture::load(recipe, stage, &stage.validation)?;
            validation = mixture
                .epoch(recipe.seed, 0, &tokenizer, files.config()?)
                .context("validation")?
                .batches;
        }
        Ok((Mixture::load(recipe, stage, &stage.data)?, validation))
    };
    let data: Vec<(Mixture, Vec<Batch>)> = recipe.stages.iter().map(load).collect::<Result<_>>()?;
    for (training, validation) in &data {
        team.expect_same("data", || (training.fingerprint(), validation))?;
    }

    let mut loader = Loader::new(&files, device, precision, recipe.tuning())?;
    let model = Bart::load(&mut loader, files.config()?)?;
    let parameters = loader.finish()?;
    team.expect_same("model", || parameters.learning().map(|p| &p.shape).collect::<Vec<_>>())?;
    let mut trainer = Trainer {
        recipe,
        path: folder,
        team,
        device,
        precision,
        tokenizer,
        files,
        model,
        optimiser: fresh_optimiser(device, &parameters)?,
        parameters,
        progress: Progress::default(),
        resumed_in_step: false,
        folder: if team.leads() { Some(Folder::open(folder, observe)?) } else { None },
    };
    trainer.start()?;
    if trainer.progress.stage_finished && trainer.progress.stage + 1 == data.len() {
        let model = folder.join(trainer.parameters.weights_file());
        ensure!(
            !team.leads() || model.exists(),
            "the run has finished, but {} is gone",
            model.display()
        );
        return Ok(false);
    }
    for (index, (training, validation)) in data.iter().enumerate().skip(trainer.progress.stage) {
        trainer
            .run_stage(index, training, validation)
            .map_err(explain)
            .with_context(|| format!("stage `{}`", recipe.stages[index].name))?;
    }
    Ok(true)
}

fn fresh_optimiser(device: &Device, parameters: &Parameters) -> Result<Vec<OptimiserState>> {
    parameters.learning().map(|p| Ok(OptimiserState::new(device, &p.tensor)?)).collect()
}

/// Only the user can change the batches, since a run has to resume with the same ones.
fn explain(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref().is_some_and(emend_engine::Error::is_out_of_memory) {
        true => error.context("a batch does not fit: lower batch_tokens and raise accumulate"),
        false => error,
    }
}

struct Trainer<'a> {
    recipe: &'a Recipe,
    path: &'a Path,
    team: &'a Team,
    device: &'a Device,
    precision: Precision,
    files: Pretrained,
    tokenizer: Tokenizer,
    model: Bart,
    parameters: Parameters,
    optimiser: Vec<OptimiserState>,
    progress: Progress,
    /// The checkpoint was saved inside a step, and so after its epoch was logged.
    resumed_in_step: bool,
    /// `None` except on the team's leader.
    folder: Option<Folder<'a>>,
}

impl<'a> Trainer<'a> {
    fn stage(&self) -> &'a Stage {
        &self.recipe.stages[self.progress.stage]
    }

    fn learning(&self) -> Vec<&Tensor> {
        self.optimiser.iter().map(|state| &state.parameter).collect()
    }

    fn start(&mut self) -> Result<()> {
        let checkpoint = self.checkpoint();
        let saved = self.folder.as_ref().map_or(Ok(None), |folder| folder.resume(&checkpoint))?;
        let saved = self.team.leaders(&saved)?;
        let tensors: Vec<_> = checkpoint.tensors().map(|(_, _, tensor)| tensor).collect();
        self.team.copy_from_leader(&tensors)?;
        let resumed = saved.is_some();
        self.progress = saved.unwrap_or_default();
        self.resumed_in_step = resumed && !self.progress.stage_finished;
        let parameters = self
            .parameters
            .learning()
            .map(|parameter| parameter.shape.iter().product::<usize>())
            .sum();
        self.report(Event::Start {
            device: self.device.to_string(),
            processes: self.team.ranks,
            nccl: self.team.nccl_version.as_deref(),
            precision: self.precision.to_string(),
            parameters,
            resumed,
        })
    }

    fn run_stage(&mut self, index: usize, training: &Mixture, validation: &[Batch]) -> Result<()> {
        if index > self.progress.stage {
            // The saved model is the best of the stage before.
            self.folder.iter().try_for_each(|folder| self.parameters.restore(folder.path))?;
            self.team.copy_from_leader(&self.learning())?;
            self.optimiser.clear();
            self.optimiser = fresh_optimiser(self.device, &self.parameters)?;
            self.progress = Progress { stage: index, ..Progress::default() };
        } else if self.progress.stage_finished {
            return Ok(());
        }
        let stage = self.stage();
        while !self.stage_is_over() {
            self.run_epoch(training, validation)?;
        }
        self.progress.stage_finished = true;
        self.report(Event::StageEnd {
            stage: &stage.name,
            steps: self.progress.step,
            stopped_early: self.out_of_patience(),
        })?;
        self.save_checkpoint()
    }

    fn out_of_patience(&self) -> bool {
        self.stage()
            .patience
            .is_some_and(|patience| self.progress.validations_since_best >= patience)
    }

    fn stage_is_over(&self) -> bool {
        self.stage().epoch_limit().is_some_and(|epochs| self.progress.epoch >= epochs)
            || self.stage().max_steps.is_some_and(|steps| self.progress.step >= steps)
            || self.out_of_patience()
    }

    /// The share of the stage that is behind, by whichever limit is nearer.
    fn share_done(&self, steps_in_epoch: usize) -> f64 {
        let Progress { step, epoch, epoch_step, .. } = self.progress;
        let epochs = epoch as f64 + epoch_step as f64 / steps_in_epoch as f64;
        let by_epochs = self.stage().epoch_limit().map_or(0.0, |limit| epochs / limit as f64);
        by_epochs.max(self.stage().max_steps.map_or(0.0, |limit| step as f64 / limit as f64))
    }

    fn run_epoch(&mut self, training: &Mixture, validation: &[Batch]) -> Result<()> {
        let stage = self.stage();
        let seed = derive_seed(self.recipe.seed, &[self.progress.stage as u64]);
        let epoch =
            training.epoch(seed, self.progress.epoch, &self.tokenizer, self.files.config()?)?;
        self.team.expect_same("data", || &epoch.batches)?;
        let steps_in_epoch = epoch.batches.len().div_ceil(stage.accumulate);
        ensure!(
            self.progress.epoch_step < steps_in_epoch,
            "the data has shrunk since the checkpoint"
        );
        let already_logged = std::mem::take(&mut self.resumed_in_step);
        if self.progress.epoch_step == 0 && !already_logged {
            let (pairs, tokens) =
                (epoch.batches.iter().map(Vec::len).sum(), target_tokens(&epoch.batches));
            self.report(Event::Epoch {
                stage: &stage.name,
                epoch: self.progress.epoch + 1,
                pairs,
                skipped: epoch.skipped,
                tokens,
            })?;
        }

        for batches in epoch.batches.chunks(stage.accumulate).skip(self.progress.epoch_step) {
            self.step(batches, steps_in_epoch)?;
            let epoch_ended = self.progress.epoch_step == steps_in_epoch;
            if epoch_ended {
                (self.progress.epoch, self.progress.epoch_step) = (self.progress.epoch + 1, 0);
            }
            let due = stage
                .validate_every
                .map_or(epoch_ended, |steps| self.progress.step.is_multiple_of(steps));
            if !validation.is_empty() && (due || self.stage_is_over()) {
                self.validate(validation)?;
            } else if self.stage_is_over() {
                // No later step will try the last update's weights, so try them before saving.
                self.evaluate(batches)?;
                self.save_model()?;
            }
            if self.stage_is_over() {
                break;
            }
        }
        Ok(())
    }

    /// One update, from the summed gradients of `batches`.
    fn step(&mut self, batches: &[Batch], steps_in_epoch: usize) -> Result<()> {
        let (stage, started) = (self.stage(), Instant::now());
        let (step, tokens) = (self.progress.step + 1, target_tokens(batches));
        let objective =
            Loss { label_smoothing: stage.label_smoothing, gradient_scale: 1.0 / tokens as f32 };
        let mut gradients = Gradients::new(self.device);
        let mut loss = 0.0;
        for part in parts(batches, self.team.rank, self.team.ranks) {
            let seed =
                derive_seed(self.recipe.seed, &[self.progress.stage as u64, step, part.index]);
            let mut pass = Pass::training(self.device, self.precision, stage.dropout, seed);
            loss += self.loss(&mut pass, part, objective)? / tokens as f64;
            pass.backward(&mut gradients)?;
        }
        let learning = self.learning();
        self.team.sum_gradients(&mut gradients, &learning)?;
        // Only the leader measures: GPUs of two kinds might round, and so clip, differently.
        let norm = if self.team.leads() { gradients.norm(learning)? } else { 0.0 };
        let [loss, gradient_norm] = self.team.sum([loss, norm])?;
        self.expect_finite(loss + gradient_norm)?;
        // Saved between gradient and update: these weights have just given a finite loss.
        if self.progress.step.is_multiple_of(stage.checkpoint_every) {
            self.save_checkpoint()?;
        }

        let learning_rate = stage.learning_rate
            * stage.schedule.factor(step, stage.warmup_steps, self.share_done(steps_in_epoch));
        let clipped = stage.clip_norm > 0.0 && gradient_norm > f64::from(stage.clip_norm);
        let adam = AdamW {
            learning_rate,
            beta1: stage.betas[0],
            beta2: stage.betas[1],
            epsilon: 1e-8,
            weight_decay: stage.weight_decay,
            step: step as u32,
            gradient_scale: if clipped { stage.clip_norm / gradient_norm as f32 } else { 1.0 },
        };
        self.optimiser.iter().try_for_each(|state| state.update(adam, &gradients))?;
        self.progress.step += 1;
        self.progress.epoch_step += 1;
        let (done, seconds) = (self.share_done(steps_in_epoch), started.elapsed().as_secs_f64());
        self.report(Event::Step {
            stage: &stage.name,
            step,
            done,
            loss,
            learning_rate,
            gradient_norm,
            tokens,
            seconds,
        })
    }

    fn loss(&self, pass: &mut Pass, part: Part, objective: Loss) -> Result<f64> {
        let pairs: Vec<_> =
            part.batch.iter().map(|(source, target)| (&source[..], &target[..])).collect();
        Ok(self.model.loss_of_part(pass, &pairs, part.pairs, objective)?)
    }

    /// The mean loss of a token, without dropout or label smoothing.
    fn evaluate(&self, batches: &[Batch]) -> Result<f64> {
        let objective = Loss { label_smoothing: 0.0, gradient_scale: 1.0 };
        let losses = parts(batches, self.team.rank, self.team.ranks).into_iter().map(|part| {
            self.loss(&mut Pass::inference(self.device, self.precision), part, objective)
        });
        let [total] = self.team.sum([losses.sum::<Result<f64>>()?])?;
        let loss = total / target_tokens(batches) as f64;
        self.expect_finite(loss)?;
        Ok(loss)
    }

    fn validate(&mut self, validation: &[Batch]) -> Result<()> {
        let loss = self.evaluate(validation)?;
        let best = self.progress.best_loss_bits.is_none_or(|bits| loss < f64::from_bits(bits));
        self.progress.validations_since_best += 1;
        if best {
            (self.progress.best_loss_bits, self.progress.validations_since_best) =
                (Some(loss.to_bits()), 0);
            self.save_model()?;
        }
        self.report(Event::Validation {
            stage: &self.stage().name,
            step: self.progress.step,
            loss,
            best,
        })
    }

    fn expect_finite(&self, value: f64) -> Result<()> {
        ensure!(
            value.is_finite(),
            "the loss or its gradient is not finite after step {}; any checkpoint in {} is from before that. Resume with a lower learning_rate",
            self.progress.step,
            self.path.display()
        );
        Ok(())
    }

    fn checkpoint(&self) -> Checkpoint<'_> {
        Checkpoint {
            folder: self.path,
            recipe: self.recipe,
            parameters: &self.parameters,
            optimiser: &self.optimiser,
        }
    }

    fn save_checkpoint(&self) -> Result<()> {
        self.folder.iter().try_for_each(|folder| folder.save(&self.checkpoint(), &self.progress))
    }

    fn save_model(&self) -> Result<()> {
        let storage = self.recipe.model.save_as;
        self.folder.iter().try_for_each(|to| self.parameters.save(&self.files, to.path, storage))
    }

    fn report(&mut self, event: Event) -> Result<()> {
        self.folder.iter_mut().try_for_each(|folder| folder.report(&event))
    }
}
