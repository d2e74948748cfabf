//! The layers that a Transformer is made of.

use anyhow::bail;
use emend_engine::{
    Activation, AttentionPlan, LinearOptions, Pass, Result, Tensor, Weights, profile,
};

use crate::Loader;

/// The activation that a configuration's `key` names.
pub(crate) fn activation_named(key: &str, name: &str) -> anyhow::Result<Activation> {
    match name {
        "gelu" => Ok(Activation::Gelu),
        "relu" => Ok(Activation::Relu),
        _ => bail!("unsupported architecture: {key} is {name:?}, not \"gelu\" or \"relu\""),
    }
}

/// `x·Wᵀ + b`. Callers cannot tell whether the weights are packed, learning or adapted.
pub(crate) struct Linear {
    pub weights: Weights,
    pub bias: Option<Tensor>,
    pub low_rank: Option<LowRank>,
}

/// LoRA's addition to a frozen layer: `scale · x·downᵀ·upᵀ`.
pub(crate) struct LowRank {
    pub down: Weights,
    pub up: Weights,
    pub scale: f32,
}

impl Linear {
    pub fn forward(
        &self,
        pass: &mut Pass,
        x: &Tensor,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        let options = LinearOptions { bias: self.bias.as_ref(), residual, ..Default::default() };
        let Some(LowRank { down, up, scale }) = &self.low_rank else {
            return pass.linear(x, &self.weights, options);
        };
        let frozen = pass.linear(x, &self.weights, options)?;
        let narrow = pass.linear(x, down, LinearOptions::default())?;
        pass.linear(
            &narrow,
            up,
            LinearOptions { scale: *scale, residual: Some(&frozen), ..Default::default() },
        )
    }

    pub fn forward_activated(
        &self,
        pass: &mut Pass,
        x: &Tensor,
        activation: Activation,
    ) -> Result<Tensor> {
        if self.low_rank.is_some() {
            let sums = self.forward(pass, x, None)?;
            return pass.activate(&sums, activation);
        }
        let options = LinearOptions {
            bias: self.bias.as_ref(),
            activation: Some(activation),
            ..Default::default()
        };
        pass.linear(x, &self.weights, options)
    }
}

pub(crate) struct LayerNorm {
    pub gain: Tensor,
    pub bias: Tensor,
    pub epsilon: f32,
}

impl LayerNorm {
    pub fn forward(&self, pass: &mut Pass, x: &Tensor) -> Result<Tensor> {
        pass.layer_norm(x, &self.gain, &self.bias, self.epsilon)
    }
}

/// What an attention layer looks at: one row of each for every token.
#[derive(Clone)]
pub(crate) struct KeysValues {
    pub keys: Tensor,
    pub values: Tensor,
}

/// `norm(x + attention(x))`
pub(crate) struct AttentionBlock {
    query: Linear,
    key: Linear,
    value: Linear,
    out: Linear,
    norm: LayerNorm,
    heads: usize,
}

impl AttentionBlock {
    pub fn load(
        loader: &mut Loader,
        [query, key, value, out, norm]: [String; 5],
        width: usize,
        heads: usize,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            query: loader.linear(&query, [width, width])?,
            key: loader.linear(&key, [width, width])?,
            value: loader.linear(&value, [width, width])?,
            out: loader.linear(&out, [width, width])?,
            norm: loader.layer_norm(&norm, width)?,
            heads,
        })
    }

    pub fn keys_values(&self, pass: &mut Pass, x: &Tensor) -> Result<KeysValues> {
        let _scope = profile::scope("keys and values");
        Ok(KeysValues {
            keys: self.key.forward(pass, x, None)?,
            values: self.value.forward(pass, x, None)?,
        })
    }

    pub fn forward(
        &self,
        pass: &mut Pass,
        x: &Tensor,
        seen: &KeysValues,
        plan: &AttentionPlan,
    ) -> Result<Tensor> {
        let _scope = profile::scope("attention block");
        let queries = self.query.forward(pass, x, None)?;
        let mixed = pass.attention([&queries, &seen.keys, &seen.values], self.heads, plan)?;
        let sum = pass.residual(x, |pass, residual| self.out.forward(pass, &mixed, residual))?;
        self.norm.forward(pass, &sum)
    }
}

/// `norm(x + narrow(activation(widen(x))))`
pub(crate) struct FeedForwardBlock {
    pub widen: Linear,
    pub narrow: Linear,
    pub norm: LayerNorm,
    pub activation: Activation,
}

impl FeedForwardBlock {
    pub fn load(
        loader: &mut Loader,
        [widen, narrow, norm]: [String; 3],
        [width, inner]: [usize; 2],
        activation: Activation,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            widen: loader.linear(&widen, [inner, width])?,
            narrow: loader.linear(&narrow, [width, inner])?,
            norm: loader.layer_norm(&norm, width)?,
            activation,
        })
    }

    pub fn forward(&self, pass: &mut Pass, x: &Tensor) -> Result<Tensor> {
        let _scope = profile::scope("feed-forward block");
        let wide = self.widen.forward_activated(pass, x, self.activation)?;
        let sum = pass.residual(x, |pass, residual| self.narrow.forward(pass, &wide, residual))?;
        self.norm.forward(pass, &sum)
    }
}

/// Self-attention, then a feed-forward block.
pub(crate) struct EncoderLayer {
    pub attention: AttentionBlock,
    pub feed_forward: FeedForwardBlock,
}

impl EncoderLayer {
    pub fn forward(&self, pass: &mut Pass, x: &Tensor, plan: &AttentionPlan) -> Result<Tensor> {
        let seen = self.attention.keys_values(pass, x)?;
        let attended = self.attention.forward(pass, x, &seen, plan)?;
        self.feed_forward.forward(pass, &attended)
    }
}
