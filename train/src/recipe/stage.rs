//! A recipe's `[[stage]]` tables: data, and how to train on it.

use anyhow::{Result, ensure};
use emend_corpus::source::{Format, SourceSpec};
use serde::{Deserialize, Serialize};

use crate::schedule::Schedule;

#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Stage {
    pub name: String,
    pub data: Vec<SourceSpec>,
    pub validation: Vec<SourceSpec>,
    /// The parser that gives parallel text its trees. By default, the first stage's.
    pub teacher: Option<String>,
    /// Pairs with more tokens than this on either side are skipped.
    pub max_tokens: usize,
    pub epochs: Option<u64>,
    pub max_steps: Option<u64>,
    pub batch_tokens: usize,
    pub accumulate: usize,
    /// Not recorded in checkpoints, so that a run that diverged can resume at a lower rate.
    #[serde(skip_serializing)]
    pub learning_rate: f32,
    /// For the layers that a parser or classifier adds, or DepGCN. By default, `learning_rate`.
    #[serde(skip_serializing)]
    pub head_learning_rate: Option<f32>,
    pub schedule: Schedule,
    pub warmup_steps: u64,
    /// The warm-up as a share of the stage, for data whose size the recipe cannot know.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warmup_share: Option<f32>,
    /// Where a linear schedule reaches zero. By default, at the stage's end.
    pub decay_steps: Option<u64>,
    pub betas: [f32; 2],
    /// AdamW's. By default, 1e-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epsilon: Option<f32>,
    pub weight_decay: f32,
    pub clip_norm: f32,
    pub dropout: f32,
    /// The share of source tokens whose embeddings are zeroed.
    pub source_dropout: f32,
    pub label_smoothing: f32,
    pub validate_every: Option<u64>,
    pub patience: Option<u32>,
    #[serde(skip_serializing)]
    pub checkpoint_every: u64,
}

impl Default for Stage {
    fn default() -> Self {
        Self {
            name: "train".into(),
            data: Vec::new(),
            validation: Vec::new(),
            teacher: None,
            max_tokens: 128,
            epochs: None,
            max_steps: None,
            batch_tokens: 1024,
            accumulate: 1,
            learning_rate: 1e-4,
            head_learning_rate: None,
            schedule: Schedule::Linear,
            warmup_steps: 0,
            warmup_share: None,
            decay_steps: None,
            betas: [0.9, 0.999],
            epsilon: None,
            weight_decay: 0.0,
            clip_norm: 1.0,
            dropout: 0.0,
            source_dropout: 0.0,
            label_smoothing: 0.1,
            validate_every: None,
            patience: None,
            checkpoint_every: 100,
        }
    }
}

impl Stage {
    /// `None` when only `max_steps` ends the stage.
    pub fn epoch_limit(&self) -> Option<u64> {
        self.epochs.or(self.max_steps.is_none().then_some(1))
    }

    /// The number of steps in the warm-up.
    pub fn warmup(&self, steps_in_epoch: usize) -> u64 {
        let Some(share) = self.warmup_share else { return self.warmup_steps };
        let by_epochs = self.epoch_limit().map(|limit| limit.saturating_mul(steps_in_epoch as u64));
        let steps = by_epochs.into_iter().chain(self.max_steps).min().unwrap_or(0);
        (f64::from(share) * steps as f64).round() as u64
    }

    /// Whether a parser would be given sentences without their trees.
    pub fn needs_teacher(&self) -> bool {
        self.data.iter().chain(&self.validation).any(|source| source.format != Format::Conllu)
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(!self.data.is_empty(), "data names no source");
        let counts = [
            ("epochs", self.epochs),
            ("max_steps", self.max_steps),
            ("decay_steps", self.decay_steps),
            ("max_tokens", Some(self.max_tokens as u64)),
            ("batch_tokens", Some(self.batch_tokens as u64)),
            ("accumulate", Some(self.accumulate as u64)),
            ("validate_every", self.validate_every),
            ("patience", self.patience.map(u64::from)),
            ("checkpoint_every", Some(self.checkpoint_every)),
        ];
        for (key, count) in counts {
            ensure!(count != Some(0), "{key} must be at least 1");
        }
        for (key, value) in [
            ("dropout", self.dropout),
            ("source_dropout", self.source_dropout),
            ("label_smoothing", self.label_smoothing),
            ("warmup_share", self.warmup_share.unwrap_or(0.0)),
            ("betas", self.betas[0]),
            ("betas", self.betas[1]),
        ] {
            ensure!(
                (0.0..1.0).contains(&value),
                "{key} must be at least 0 and below 1, not {value}"
            );
        }
        for (key, value) in [
            ("learning_rate", self.learning_rate),
            ("head_learning_rate", self.head_learning_rate.unwrap_or(0.0)),
            ("weight_decay", self.weight_decay),
            ("clip_norm", self.clip_norm),
        ] {
            ensure!(
                value.is_finite() && value >= 0.0,
                "{key} must be a number from 0 up, not {value}"
            );
        }
        ensure!(
            self.epsilon.is_none_or(|epsilon| epsilon.is_finite() && epsilon > 0.0),
            "epsilon must be a number above 0"
        );
        ensure!(
            self.warmup_share.is_none() || self.warmup_steps == 0,
            "set warmup_steps or warmup_share, not both"
        );
        ensure!(
            self.decay_steps.is_none() || matches!(self.schedule, Schedule::Linear),
            "decay_steps needs the linear schedule"
        );
        let wants_validation = self.patience.is_some() || self.validate_every.is_some();
        ensure!(
            !wants_validation || !self.validation.is_empty(),
            "patience and validate_every need validation data"
        );
        Ok(())
    }
}
