//! Timing the training loop's own updates, with nothing logged or saved.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use emend_engine::{Device, Precision, profile};
use emend_models::{Loader, Lora, Pretrained};
use emend_text::language::Language;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use super::{Trainer, fresh_optimiser};
use crate::checkpoint::Progress;
use crate::data::target_tokens;
use crate::run::Run;
use crate::task::{Correction, Task};
use crate::{Recipe, Team};

const USUAL_RANK: usize = 16;
/// A step's cost depends only on its sentences' lengths, so a few words do.
const ENGLISH_WORDS: &str = "the a this my people school time city work friend is are was have \
    go make think want like can in to for with about and because very good many new often";
const CHINESE_WORDS: &str =
    "我 他 们 的 了 是 在 有 很 不 也 和 学生 老师 朋友 今天 喜欢 学习 中国 时间";
/// Longer runs go through their batches again.
const MOST_WORDS: usize = 200_000;

/// Some updates of a corrector, with a stage's default settings.
pub struct Bench {
    pub model: String,
    /// Every weight learns, and not an adapter.
    pub full: bool,
    /// By default that of the model's own adapter, or else 16.
    pub lora_rank: Option<usize>,
    pub precision: Option<Precision>,
    /// A TSV file. Without one, sentences and their errors are made from the seed.
    pub pairs: Option<PathBuf>,
    pub batch_tokens: NonZeroUsize,
    /// After one that is not timed.
    pub steps: NonZeroUsize,
    pub seed: u32,
}

pub struct TimedStep {
    pub pairs: usize,
    /// Of the targets.
    pub tokens: usize,
    /// In the matrix products, forward and backward.
    pub operations: u64,
    pub seconds: f64,
}

pub struct Timings {
    pub precision: Precision,
    pub lora: Option<Lora>,
    /// How many numbers learn.
    pub parameters: usize,
    /// The first batch's, before and after all the updates.
    pub losses: [f64; 2],
    pub steps: Vec<TimedStep>,
}

impl Bench {
    pub fn run(&self, device: &Device) -> Result<Timings> {
        let loading = profile::scope("load");
        let files = Pretrained::open(&self.model, None)?;
        ensure!(files.parser_config().is_none(), "{} is a parser, not a corrector", self.model);
        let scratch = tempfile::tempdir()?;
        let recipe = &self.recipe(&files, scratch.path())?;
        let ((device, operations), team) = (&device.counting(), &Team::alone());
        let (precision, path) = (recipe.precision_on(device)?, scratch.path());
        let mut loader = Loader::new(&files, device, precision, recipe.model.tuning(recipe.seed))?;
        let run = Run { recipe, folder: path, device, precision, team };
        let task = Correction::load(run, &files, &mut loader)?;
        let parameters = loader.finish()?;
        let mut batches = task.epoch(0, recipe.seed, 0)?.batches;
        // The last batch is short.
        batches.truncate(batches.len().max(2) - 1);
        let mut trainer = Trainer {
            recipe,
            path,
            team,
            device,
            precision,
            files: &files,
            task,
            optimiser: fresh_optimiser(device, &parameters)?,
            parameters,
            progress: Progress::default(),
            resumed_in_step: false,
            folder: None,
        };
        drop(loading);

        let before = trainer.evaluate(&batches[..1])?;
        let time = |batch| {
            device.synchronise()?;
            operations.take();
            let started = Instant::now();
            trainer.step(batch, batches.len())?;
            device.synchronise()?;
            let (seconds, operations) = (started.elapsed().as_secs_f64(), operations.take());
            Ok(TimedStep {
                pairs: batch[0].len(),
                tokens: target_tokens(batch),
                operations,
                seconds,
            })
        };
        let steps = batches.chunks(1).cycle().take(self.steps.get().saturating_add(1));
        let mut steps: Vec<TimedStep> = steps.map(time).collect::<Result<_>>()?;
        // It paid for fresh memory, and on a GPU for loading the kernels.
        steps.remove(0);
        Ok(Timings {
            precision,
            lora: recipe.model.lora,
            parameters: trainer.learning().iter().map(|p| p.rows() * p.columns()).sum(),
            losses: [before, trainer.evaluate(&batches[..1])?],
            steps,
        })
    }

    fn lora(&self, files: &Pretrained) -> Lora {
        let own = files.lora().filter(|own| self.lora_rank.is_none_or(|rank| rank == own.rank));
        let rank = self.lora_rank.unwrap_or(USUAL_RANK);
        own.unwrap_or(Lora { rank, alpha: 2.0 * rank as f32 })
    }

    fn recipe(&self, files: &Pretrained, scratch: &Path) -> Result<Recipe> {
        let language = files.tokenizer()?.language();
        let (format, path) = match &self.pairs {
            Some(path) => ("tsv", path.clone()),
            None => {
                let path = scratch.join("sentences.txt");
                fs::write(&path, self.sentences(language))?;
                ("text", path)
            }
        };
        let mut recipe = json!({
            "seed": self.seed,
            "language": language,
            "precision": self.precision.map_or("auto".into(), |precision| precision.to_string()),
            "model": { "base": self.model },
            "stage": [{
                "data": [{ "format": format, "path": serde_json::to_value(path)? }],
                "batch_tokens": self.batch_tokens,
                "schedule": "constant",
            }],
        });
        if !self.full {
            recipe["model"]["lora"] = json!(self.lora(files));
        }
        Recipe::from_tree(&mut toml::Value::try_from(recipe)?, Path::new(""), &[])
    }

    /// Enough lines of 8 to 32 random words to fill each step's batch.
    fn sentences(&self, language: Language) -> String {
        let (words, gap, end) = match language {
            Language::English => (ENGLISH_WORDS, " ", ".\n"),
            Language::Chinese => (CHINESE_WORDS, "", "。\n"),
        };
        let words: Vec<&str> = words.split_whitespace().collect();
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed.into());
        let wanted = self.batch_tokens.get().saturating_mul(self.steps.get().saturating_add(2));
        let (mut text, mut count) = (String::new(), 0);
        while count < wanted.min(MOST_WORDS) {
            let length = rng.random_range(8..=32);
            let sentence: Vec<&str> =
                (0..length).filter_map(|_| words.choose(&mut rng).copied()).collect();
            text += &(sentence.join(gap) + end);
            count += length;
        }
        text
    }
}
