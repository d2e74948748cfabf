//! A recipe's `[model]` table: what training starts from, and which weights learn.

use anyhow::{Result, ensure};
use emend_models::tensor_file::Storage;
use emend_models::{Lora, Tuning};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Model {
    pub base: String,
    pub revision: Option<String>,
    pub lora: Option<Lora>,
    #[serde(default)]
    pub save_as: Storage,
}

impl Model {
    pub(super) fn check(&self) -> Result<()> {
        if let Some(lora) = self.lora {
            ensure!(
                (1..=1024).contains(&lora.rank) && lora.alpha > 0.0,
                "lora needs a rank from 1 to 1024 and an alpha above 0"
            );
        }
        Ok(())
    }

    pub fn tuning(&self, seed: u64) -> Tuning {
        self.lora.map_or(Tuning::Full, |lora| Tuning::Lora { lora, seed })
    }

    pub(super) fn has_frozen_weights(&self) -> bool {
        self.lora.is_some()
    }
}
