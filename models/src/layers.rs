//! The layers that a Transformer is made of.

use emend_engine::{Activation, AttentionPlan, LinearOptions, Pass, Result, Tensor, Weights};

use crate::Loader;

/// `x·Wᵀ + b`. Callers cannot tell whether the weights are packed, learning or adapted.
pub(crate) struct Linear {
    pub weights: Weights,
    pub bias: Tensor,
    pub low_rank: Option<LowRank>,
}

/// LoRA's addition to a frozen layer: `scale · x·downᵀ·upᵀ`.
pub(crate) struct LowRank {
    pub down: Weights,
    pub up: Weights,
    pub scale: f32,
}

impl Linear {
    fn forward(&self, pass: &mut Pass, x: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let options = LinearOptions { bias: Some(&self.bias), residual, ..Default::default() };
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

    fn forward_activated(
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
            bias: Some(&self.bias),
            activation: Some(activation),
            ..Default::default()
        };
        pass.linear(x, &self.weights, options)
    }
}

pub(crate) struct LayerNorm {
    pub gain: Tensor,
    pub bias: Tensor,
}

impl LayerNorm {
    pub fn forward(&self, pass: &mut Pass, x: &Tensor) -> Result<Tensor> {
        pass.layer_norm(x, &self.gain, &self.bias, 1e-5)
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
        name: &str,
        width: usize,
        heads: usize,
    ) -> anyhow::Result<Self> {
        let mut linear = |part: &str| loader.linear(&format!("{name}.{part}_proj"), [width, width]);
        Ok(Self {
            query: linear("q")?,
            key: linear("k")?,
            value: linear("v")?,
            out: linear("out")?,
            norm: loader.layer_norm(&format!("{name}_layer_norm"), width)?,
            heads,
        })
    }

    pub fn keys_values(&self, pass: &mut Pass, x: &Tensor) -> Result<KeysValues> {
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
        let queries = self.query.forward(pass, x, None)?;
        let mixed = pass.attention([&queries, &seen.keys, &seen.values], self.heads, plan)?;
        let sum = pass.residual(x, |pass, residual| self.out.forward(pass, &mixed, residual))?;
        self.norm.forward(pass, &sum)
    }
}

/// `norm(x + narrow(activation(widen(x))))`
pub(crate) struct FeedForwardBlock {
    widen: Linear,
    narrow: Linear,
    norm: LayerNorm,
    activation: Activation,
}

impl FeedForwardBlock {
    pub fn load(
        loader: &mut Loader,
        layer: &str,
        [width, inner]: [usize; 2],
        activation: Activation,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            widen: loader.linear(&format!("{layer}.fc1"), [inner, width])?,
            narrow: loader.linear(&format!("{layer}.fc2"), [width, inner])?,
            norm: loader.layer_norm(&format!("{layer}.final_layer_norm"), width)?,
            activation,
        })
    }

    pub fn forward(&self, pass: &mut Pass, x: &Tensor) -> Result<Tensor> {
        let wide = self.widen.forward_activated(pass, x, self.activation)?;
        let sum = pass.residual(x, |pass, residual| self.narrow.forward(pass, &wide, residual))?;
        self.norm.forward(pass, &sum)
    }
}
