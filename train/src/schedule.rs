//! Learning-rate schedules.

use serde::{Deserialize, Serialize};

/// What the rate does after its linear warm-up.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Schedule {
    Constant,
    /// Falls to zero at the end of the stage.
    Linear,
    InverseSqrt,
}

impl Schedule {
    /// The share of the peak rate at `step`, counted from one, when `done` of the stage is behind.
    pub fn factor(self, step: u64, warmup_steps: u64, done: f64) -> f32 {
        if step <= warmup_steps {
            return step as f32 / warmup_steps as f32;
        }
        let done_in_warmup = done * warmup_steps as f64 / (step - 1).max(1) as f64;
        match self {
            Self::Constant => 1.0,
            Self::Linear if done >= 1.0 => 0.0,
            Self::Linear => ((1.0 - done) / (1.0 - done_in_warmup)) as f32,
            Self::InverseSqrt => (warmup_steps.max(1) as f32 / step as f32).sqrt(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Schedule::*;

    #[test]
    fn rates_rise_then_follow_their_schedule() {
        assert_eq!([Constant, Linear, InverseSqrt].map(|s| s.factor(1, 4, 0.0)), [0.25; 3]);
        assert_eq!([Constant, Linear, InverseSqrt].map(|s| s.factor(4, 4, 0.15)), [1.0; 3]);
        assert_eq!(
            [Constant, Linear, InverseSqrt].map(|s| s.factor(16, 4, 0.75)),
            [1.0, 0.3125, 0.5]
        );
        assert_eq!(Linear.factor(1, 0, 0.0), 1.0);
    }
}
