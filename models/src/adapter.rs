//! LoRA adapters in PEFT's layout: a layer's weights are `W + (alpha / rank)·B·A`.

use anyhow::{Result, ensure};
use emend_engine::Shape;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Pretrained;
use crate::seq2seq::PREFIX_KEY;
use crate::tensor_file::TensorFile;

pub(crate) const CONFIG_FILE: &str = "adapter_config.json";
pub(crate) const WEIGHTS_FILE: &str = "adapter_model.safetensors";
/// Starts the name of each tensor in [`WEIGHTS_FILE`].
pub(crate) const PREFIX: &str = "base_model.model.";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lora {
    pub rank: usize,
    pub alpha: f32,
}

impl Lora {
    pub(crate) fn scale(self) -> f32 {
        self.alpha / self.rank as f32
    }

    /// The names and shapes of a layer's A and B.
    pub(crate) fn factors(self, layer: &str, [outputs, inputs]: Shape) -> [(String, Shape); 2] {
        [("A", [self.rank, inputs]), ("B", [outputs, self.rank])]
            .map(|(factor, shape)| (format!("{PREFIX}{layer}.lora_{factor}.weight"), shape))
    }

    pub(crate) fn config_json(self, origin: &Pretrained) -> Value {
        let (task, targets) = origin.architecture.lora_layout();
        let mut config = json!({
            "peft_type": "LORA",
            "task_type": task,
            "base_model_name_or_path": origin.base,
            "revision": origin.revision,
            "r": self.rank,
            "lora_alpha": self.alpha,
            "target_modules": targets,
            "bias": "none",
        });
        if let Some(prefix) = origin.config_json.get(PREFIX_KEY) {
            config[PREFIX_KEY] = prefix.clone();
        }
        config
    }
}

#[derive(Deserialize)]
pub(crate) struct AdapterConfig {
    pub base_model_name_or_path: String,
    pub revision: Option<String>,
    pub emend_prefix: Option<String>,
    peft_type: String,
    r: usize,
    lora_alpha: f32,
    #[serde(default)]
    use_rslora: bool,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl AdapterConfig {
    pub fn lora(&self) -> Result<Lora> {
        ensure!(
            self.peft_type == "LORA",
            "{} adapters are not supported, only LORA",
            self.peft_type
        );
        ensure!(self.r > 0, "the rank r is zero");
        for option in [
            "use_dora",
            "fan_in_fan_out",
            "alpha_pattern",
            "rank_pattern",
            "alora_invocation_tokens",
        ] {
            let off = self
                .rest
                .get(option)
                .is_none_or(|value| [json!(null), json!(false), json!({})].contains(value));
            ensure!(off, "{option} is not supported");
        }
        // These start from a changed base model, which the adapter does not record.
        let start = self.rest.get("init_lora_weights").and_then(Value::as_str).unwrap_or_default();
        let changes_base =
            ["pissa", "olora", "corda", "loftq"].iter().any(|name| start.starts_with(name));
        ensure!(
            !changes_base,
            "init_lora_weights \"{start}\" is not supported: convert the adapter to plain LoRA"
        );
        // Rank-stabilised LoRA divides by the rank's root, which is the same as a larger alpha.
        let alpha = if self.use_rslora {
            self.lora_alpha * (self.r as f32).sqrt()
        } else {
            self.lora_alpha
        };
        Ok(Lora { rank: self.r, alpha })
    }
}

pub(crate) struct Adapter {
    pub lora: Lora,
    pub tensors: TensorFile,
}

impl Adapter {
    /// A layer's A and B, or `None` if the adapter leaves that layer alone.
    pub fn factors(&self, layer: &str, shape: Shape) -> Result<Option<[Vec<f32>; 2]>> {
        let [(a, a_shape), (b, b_shape)] = self.lora.factors(layer, shape);
        if !self.tensors.contains(&a) && !self.tensors.contains(&b) {
            return Ok(None);
        }
        Ok(Some([self.tensors.read(&a, &a_shape)?, self.tensors.read(&b, &b_shape)?]))
    }

    /// Adds the adapter's change to a layer's weights. It uses plain loops and no device, so that
    /// merged weights are the same on every machine.
    pub fn merge_into(&self, layer: &str, shape: Shape, weights: &mut [f32]) -> Result<()> {
        let Some([a, b]) = self.factors(layer, shape)? else { return Ok(()) };
        for (weights, b) in weights.chunks_mut(shape[1]).zip(b.chunks(self.lora.rank)) {
            for (b, a) in b.iter().zip(a.chunks(shape[1])) {
                let factor = self.lora.scale() * b;
                weights.iter_mut().zip(a).for_each(|(weight, a)| *weight += factor * a);
            }
        }
        Ok(())
    }
}
