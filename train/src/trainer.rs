//! The training loop.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use emend_engine::{AdamW, Device, Gradients, Loss, OptimiserState, Pass, Precision};
use emend_models::{Bart, Loader, Parameters, Pretrained, Tokenizer, atomic};

use crate::checkpoint::{Checkpoint, Progress};
use crate::data::{Batch, Mixture, derive_seed, target_tokens};
use crate::log::{Event, Log};
use crate::recipe::{Recipe, Stage};

/// Trains by `recipe`, leaving the model, a log and a checkpoint in `folder`. If a checkpoint is
/// already there, the run goes on from it. Returns whether there was anything left to do.
pub fn train(
    recipe: &Recipe,
    folder: &Path,
    device: &Device,
    observe: &mut dyn FnMut(&Event),
) -> Result<bool> {
    let precision = recipe.precision_on(device)?;
    if !Checkpoint::path_in(folder).exists() {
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
                .epoch(recipe.seed, 0, &tokenizer, files.config())
                .context("validation")?
                .batches;
        }
        Ok((Mixture::load(recipe, stage, &stage.data)?, validation))
    };
    let data: Vec<(Mixture, Vec<Batch>)> = recipe.stages.iter().map(load).collect::<Result<_>>()?;

    let mut loader = Loader::new(&files, device, precision, recipe.tuning())?;
    let model = Bart::load(&mut loader, files.config())?;
    let parameters = loader.finish()?;
    let mut trainer = Trainer {
        recipe,
        folder,
        device,
        precision,
        tokenizer,
        files,
        model,
        optimiser: fresh_optimiser(device, &parameters)?,
        parameters,
        progress: Progress::default(),
        resumed_in_step: false,
        log: Log::open(folder)?,
        observe,
    };
    trainer.start()?;
    if trainer.progress.stage_finished && trainer.progress.stage + 1 == data.len() {
        let model = folder.join(trainer.parameters.weights_file());
        ensure!(model.exists(), "the run has finished, but {} is gone", model.display());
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
    folder: &'a Path,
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
    log: Log,
    observe: &'a mut dyn FnMut(&Event),
}

impl<'a> Trainer<'a> {
    fn stage(&self) -> &'a Stage {
        &self.recipe.stages[self.progress.stage]
    }

    fn start(&mut self) -> Result<()> {
        atomic::remove_leftovers(self.folder, Duration::ZERO);
        let resumed = Checkpoint::path_in(self.folder).exists();
        let mut log_length = 0;
        if resumed {
            (self.progress, log_length) = self.checkpoint().restore()?;
            self.resumed_in_step = !self.progress.stage_finished;
        } else {
            self.log.expect_ours()?;
        }
        self.log.rewind(log_length)?;
        let parameters = self
            .parameters
            .learning()
            .map(|parameter| parameter.shape.iter().product::<usize>())
            .sum();
        self.report(Event::Start {
            device: self.device.to_string(),
            precision: self.precision.to_string(),
            parameters,
            resumed,
        })
    }

    fn run_stage(&mut self, index: usize, training: &Mixture, validation: &[Batch]) -> Result<()> {
        if index > self.progress.stage {
            // The saved model is the best of the stage before.
            self.parameters.restore(self.folder)?;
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
            training.epoch(seed, self.progress.epoch, &self.tokenizer, self.files.config())?;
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
        for (index, batch) in (0..).zip(batches) {
            let seed = derive_seed(self.recipe.seed, &[self.progress.stage as u64, step, index]);
            let mut pass = Pass::training(self.device, self.precision, stage.dropout, seed);
            loss += self.batch_loss(&mut pass, batch, objective)? / tokens as f64;
            pass.backward(&mut gradients)?;
        }
        let gradient_norm = gradients.norm(self.optimiser.iter().map(|state| &state.parameter))?;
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

    fn batch_loss(&self, pass: &mut Pass, batch: &Batch, objective: Loss) -> Result<f64> {
        let pairs: Vec<_> =
            batch.iter().map(|(source, target)| (&source[..], &target[..])).collect();
        Ok(self.model.loss(pass, &pairs, objective)?)
    }

    /// The mean loss of a token, without dropout or label smoothing.
    fn evaluate(&self, batches: &[Batch]) -> Result<f64> {
        let objective = Loss { label_smoothing: 0.0, gradient_scale: 1.0 };
        let losses = batches.iter().map(|batch| {
            self.batch_loss(&mut Pass::inference(self.device, self.precision), batch, objective)
        });
        let loss = losses.sum::<Result<f64>>()? / target_tokens(batches) as f64;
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
            self.folder.display()
        );
        Ok(())
    }

    fn checkpoint(&self) -> Checkpoint<'_> {
        Checkpoint {
            folder: self.folder,
            recipe: self.recipe,
            parameters: &self.parameters,
            optimiser: &self.optimiser,
        }
    }

    fn save_checkpoint(&self) -> Result<()> {
        self.checkpoint().save(&self.progress, self.log.length()?)
    }

    fn save_model(&self) -> Result<()> {
        self.parameters.save(&self.files, self.folder, self.recipe.model.save_as)
    }

    fn report(&mut self, event: Event) -> Result<()> {
        (self.observe)(&event);
        self.log.write(&event)
    }
}
