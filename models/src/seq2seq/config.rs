//! What searching and training need to know of a corrector, whatever its layers.

use anyhow::{Context, Result, bail, ensure};
use emend_engine::Prompt;
use serde_json::Value;

use crate::architecture::Architecture;
use crate::{Pretrained, bart, t5};

/// Where a `config.json` or an `adapter_config.json` remembers the prefix.
pub(crate) const PREFIX_KEY: &str = "emend_prefix";

#[derive(Clone, Debug)]
pub(crate) enum Layers {
    Bart(bart::Config),
    T5(t5::Config),
}

#[derive(Clone, Debug)]
pub struct Config {
    pub vocab_size: usize,
    pub d_model: usize,
    /// The longest source or output, framing included.
    pub max_position_embeddings: usize,
    pub eos_token_id: u32,
    /// What the encoder reads before each sentence, such as `grammar: `.
    pub prefix: String,
    prompt: Prompt,
    pub(crate) layers: Layers,
}

impl Config {
    pub(crate) fn of_bart(json: &Value) -> Result<Self> {
        let bart = bart::Config::parse(json)?;
        let opening = (bart.family == bart::Family::Bart).then_some(bart.bos_token_id);
        Ok(Self {
            vocab_size: bart.vocab_size,
            d_model: bart.d_model,
            max_position_embeddings: bart.max_position_embeddings,
            eos_token_id: bart.eos_token_id,
            prefix: prefix_in(json)?,
            prompt: Prompt { start: bart.decoder_start_token_id, opening },
            layers: Layers::Bart(bart),
        })
    }

    pub(crate) fn of_t5(json: &Value) -> Result<Self> {
        let t5 = t5::Config::parse(json)?;
        Ok(Self {
            vocab_size: t5.vocab_size,
            d_model: t5.d_model,
            max_position_embeddings: t5::MOST_TOKENS,
            eos_token_id: t5.eos_token_id,
            prefix: prefix_in(json)?,
            prompt: Prompt { start: t5.decoder_start_token_id, opening: None },
            layers: Layers::T5(t5),
        })
    }

    pub fn prompt(&self) -> Prompt {
        self.prompt
    }

    /// `tokens </s>`, and for BART `<s>` before them: how both sources and targets are framed.
    pub fn frame(&self, tokens: &[u32]) -> Vec<u32> {
        [self.prompt.opening.as_slice(), tokens, &[self.eos_token_id]].concat()
    }

    /// The layers that a DepGCN can be added to.
    pub(crate) fn under_syntax(&self) -> Result<&bart::Config> {
        let Layers::Bart(bart) = &self.layers else { bail!("a T5 model cannot have a DepGCN") };
        ensure!(self.prefix.is_empty(), "a model with a DepGCN takes no prefix");
        Ok(bart)
    }
}

fn prefix_in(json: &Value) -> Result<String> {
    let prefix = json.get(PREFIX_KEY).map_or(Some(""), Value::as_str);
    Ok(prefix.with_context(|| format!("{PREFIX_KEY} must be a string"))?.to_owned())
}

impl Pretrained {
    /// Replaces a corrector's prefix, also for saving. `None` keeps the one that it has.
    pub fn with_prefix(mut self, prefix: Option<&str>) -> Self {
        if let (Architecture::Seq2Seq(config), Some(prefix)) = (&mut self.architecture, prefix) {
            config.prefix = prefix.to_owned();
            self.config_json[PREFIX_KEY] = prefix.into();
        }
        self
    }
}
