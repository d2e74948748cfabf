//! The training loop.

pub(crate) mod bench;

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use emend_engine::{
    AdamW, Device, Gradients, Loss, OptimiserState, Pass, Precision, Tensor, profile,
};
use emend_models::{Parameters, Pretrained};

use crate::checkpoint::{Checkpoint, Progress};
use crate::data::{Batch, derive_seed, target_tokens};
use crate::folder::Folder;
use crate::log::Event;
use crate::recipe::{Recipe, Stage};
use crate::run::Run;
use crate::share::parts;
use crate::task::{TEACHER_FOLDER, Task};
use crate::team::Team;

/// Trains the `task`'s model, which is made of `parameters`. Returns whether any stage was left.
pub(crate) fn train_task<'a>(
    Run { recipe, folder, device, precision, team }: Run<'a>,
    files: &'a Pretrained,
    task: impl Task,
    parameters: Parameters,
    observe: &'a mut dyn FnMut(&Event),
) -> Result<bool> {
    team.expect_same("data", || task.fingerprint())?;
    team.expect_same("model", || parameters.learning().map(|p| &p.shape).collect::<Vec<_>>())?;
    let mut trainer = Trainer {
        recipe,
        path: folder,
        team,
        device,
        precision,
        files,
        task,
        optimiser: fresh_optimiser(device, &parameters)?,
        parameters,
        progress: Progress::default(),
        resumed_in_step: false,
        folder: if team.leads() { Some(Folder::open(folder, observe)?) } else { None },
    };
    trainer.start()?;
    if trainer.progress.stage_finished && trainer.progress.stage + 1 == recipe.stages.len() {
        let model = folder.join(trainer.parameters.weights_file());
        ensure!(
            !team.leads() || model.exists(),
            "the run has finished, but {} is gone",
            model.display()
        );
        return Ok(false);
    }
    for (index, stage) in recipe.stages.iter().enumerate().skip(trainer.progress.stage) {
        trainer
            .run_stage(index)
            .map_err(explain)
            .with_context(|| format!("stage `{}`", stage.name))?;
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

struct Trainer<'a, T> {
    recipe: &'a Recipe,
    path: &'a Path,
    team: &'a Team,
    device: &'a Device,
    precision: Precision,
    files: &'a Pretrained,
    task: T,
    parameters: Parameters,
    optimiser: Vec<OptimiserState>,
    progress: Progress,
    /// The checkpoint was saved inside a step, and so after its epoch was logged.
    resumed_in_step: bool,
    /// `None` except on the team's leader.
    folder: Option<Folder<'a>>,
}

impl<'a, T: Task> Trainer<'a, T> {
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

    fn run_stage(&mut self, index: usize) -> Result<()> {
        if index > self.progress.stage {
            // The saved model is the best of the stage before.
            self.folder.iter().try_for_each(|folder| self.parameters.restore(folder.path))?;
            if index == 1 && self.recipe.parser.is_some() {
                self.save_model(&self.path.join(TEACHER_FOLDER))?;
            }
            self.team.copy_from_leader(&self.learning())?;
            self.optimiser.clear();
            self.optimiser = fresh_optimiser(self.device, &self.parameters)?;
            self.progress = Progress { stage: index, ..Progress::default() };
        } else if self.progress.stage_finished {
            return Ok(());
        }
        let stage = self.stage();
        let validation = self.task.begin_stage(index)?;
        self.team.expect_same("data", || &validation)?;
        while !self.stage_is_over() {
            self.run_epoch(&validation)?;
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

    fn run_epoch(&mut self, validation: &[Batch<T::Example>]) -> Result<()> {
        let stage = self.stage();
        let seed = derive_seed(self.recipe.seed, &[self.progress.stage as u64]);
        let epoch = self.task.epoch(self.progress.stage, seed, self.progress.epoch)?;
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
                self.save_model(self.path)?;
            }
            if self.stage_is_over() {
                break;
            }
        }
        Ok(())
    }

    /// One update, from the summed gradients of `batches`.
    fn step(&mut self, batches: &[Batch<T::Example>], steps_in_epoch: usize) -> Result<()> {
        let (stage, started) = (self.stage(), Instant::now());
        let (step, tokens) = (self.progress.step + 1, target_tokens(batches));
        let _scope = profile::scope("step").with("number", step as usize).with("tokens", tokens);
        let objective =
            Loss { label_smoothing: stage.label_smoothing, gradient_scale: 1.0 / tokens as f32 };
        let mut gradients = Gradients::new(self.device);
        let mut loss = 0.0;
        for part in parts(batches, self.team.rank, self.team.ranks) {
            let seed =
                derive_seed(self.recipe.seed, &[self.progress.stage as u64, step, part.index]);
            let mut pass = Pass::training(self.device, self.precision, stage.dropout, seed)
                .with_row_dropout(stage.source_dropout, derive_seed(seed, &[0]));
            loss +=
                self.task.loss(&mut pass, part.batch, part.examples, objective)? / tokens as f64;
            pass.backward(&mut gradients)?;
        }
        let _scope = profile::scope("update");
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

        let warmup = stage.warmup(steps_in_epoch);
        let decayed = stage.decay_steps.map(|steps| self.progress.step as f64 / steps as f64);
        let decayed = decayed.unwrap_or_else(|| self.share_done(steps_in_epoch));
        let factor = stage.schedule.factor(step, warmup, decayed);
        let learning_rate = factor * stage.learning_rate;
        let clipped = stage.clip_norm > 0.0 && gradient_norm > f64::from(stage.clip_norm);
        let adam = AdamW {
            learning_rate,
            beta1: stage.betas[0],
            beta2: stage.betas[1],
            epsilon: stage.epsilon.unwrap_or(1e-8),
            weight_decay: stage.weight_decay,
            step: step as u32,
            gradient_scale: if clipped { stage.clip_norm / gradient_norm as f32 } else { 1.0 },
        };
        let head_rate = stage.head_learning_rate.map_or(learning_rate, |rate| factor * rate);
        for (parameter, state) in self.parameters.learning().zip(&self.optimiser) {
            let learning_rate = if parameter.is_added() { head_rate } else { learning_rate };
            state.update(AdamW { learning_rate, ..adam }, &gradients)?;
        }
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

    /// The mean loss of a token, without dropout or label smoothing.
    fn evaluate(&self, batches: &[Batch<T::Example>]) -> Result<f64> {
        let _scope = profile::scope("evaluate");
        let objective = Loss { label_smoothing: 0.0, gradient_scale: 1.0 };
        let losses = parts(batches, self.team.rank, self.team.ranks).into_iter().map(|part| {
            let mut pass = Pass::inference(self.device, self.precision);
            self.task.loss(&mut pass, part.batch, part.examples, objective)
        });
        let [total] = self.team.sum([losses.sum::<Result<f64>>()?])?;
        let loss = total / target_tokens(batches) as f64;
        self.expect_finite(loss)?;
        Ok(loss)
    }

    fn validate(&mut self, validation: &[Batch<T::Example>]) -> Result<()> {
        let loss = self.evaluate(validation)?;
        let attachment = self.task.attachments(self.team)?;
        let cost = attachment.map_or(loss, |attachment| 1.0 - attachment.las());
        let best = self.progress.best_loss_bits.is_none_or(|bits| cost < f64::from_bits(bits));
        self.progress.validations_since_best += 1;
        if best {
            (self.progress.best_loss_bits, self.progress.validations_since_best) =
                (Some(cost.to_bits()), 0);
            self.save_model(self.path)?;
        }
        self.report(Event::Validation {
            stage: &self.stage().name,
            step: self.progress.step,
            loss,
            uas: attachment.map(|attachment| attachment.uas()),
            las: attachment.map(|attachment| attachment.las()),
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
        let _scope = profile::scope("save checkpoint");
        self.folder.iter().try_for_each(|folder| folder.save(&self.checkpoint(), &self.progress))
    }

    fn save_model(&self, to: &Path) -> Result<()> {
        let _scope = profile::scope("save model");
        let storage = self.recipe.model.save_as;
        self.folder.iter().try_for_each(|_| self.parameters.save(self.files, to, storage))
    }

    fn report(&mut self, event: Event) -> Result<()> {
        self.folder.iter_mut().try_for_each(|folder| folder.report(&event))
    }
}
