//! T5's blocks. Each normalises its input and adds to it, so the sums themselves are never
//! normalised and grow large. No matrix has a bias.

use emend_engine::{Activation, AttentionPlan, Pass, Result, Scoring, Tensor};

use super::config::{Config, FeedForward};
use crate::Loader;
use crate::layers::{KeysValues, Linear};

pub(super) struct RmsNorm {
    pub gain: Tensor,
    pub epsilon: f32,
}

impl RmsNorm {
    pub fn load(loader: &mut Loader, name: &str, config: &Config) -> anyhow::Result<Self> {
        let gain = loader.tensor(&format!("{name}.weight"), &[config.d_model])?;
        Ok(Self { gain, epsilon: config.layer_norm_epsilon })
    }

    pub fn forward(&self, pass: &mut Pass, x: &Tensor) -> Result<Tensor> {
        pass.rms_norm(x, &self.gain, self.epsilon)
    }
}

/// `x + attention(norm(x))`
pub(super) struct AttentionBlock {
    norm: RmsNorm,
    query: Linear,
    key: Linear,
    value: Linear,
    out: Linear,
    heads: usize,
}

impl AttentionBlock {
    pub fn load(
        loader: &mut Loader,
        block: &str,
        kind: &str,
        config: &Config,
    ) -> anyhow::Result<Self> {
        let (width, inner) = (config.d_model, config.attention_width());
        let mut matrix = |name, shape| loader.unbiased(&format!("{block}.{kind}.{name}"), shape);
        Ok(Self {
            query: matrix("q", [inner, width])?,
            key: matrix("k", [inner, width])?,
            value: matrix("v", [inner, width])?,
            out: matrix("o", [width, inner])?,
            norm: RmsNorm::load(loader, &format!("{block}.layer_norm"), config)?,
            heads: config.num_heads,
        })
    }

    pub fn keys_values(&self, pass: &mut Pass, x: &Tensor) -> Result<KeysValues> {
        Ok(KeysValues {
            keys: self.key.forward(pass, x, None)?,
            values: self.value.forward(pass, x, None)?,
        })
    }

    /// `look` is given the normalised input, and returns what it attends to.
    pub fn forward(
        &self,
        pass: &mut Pass,
        x: &Tensor,
        (plan, bias): (&AttentionPlan, Option<&Tensor>),
        look: impl FnOnce(&mut Pass, &Tensor) -> Result<KeysValues>,
    ) -> Result<Tensor> {
        let normal = self.norm.forward(pass, x)?;
        let KeysValues { keys, values } = look(pass, &normal)?;
        let queries = self.query.forward(pass, &normal, None)?;
        // T5 leaves the usual 1/√d to its weights.
        let scoring = Scoring { scale: 1.0, bias };
        let mixed = pass.attention_with([&queries, &keys, &values], self.heads, scoring, plan)?;
        pass.residual(x, |pass, residual| self.out.forward(pass, &mixed, residual))
    }
}

/// `x + narrow(relu(widen(norm(x))))`, or with a gate in place of the ReLU.
pub(super) struct FeedForwardBlock {
    norm: RmsNorm,
    gate: Option<Linear>,
    widen: Linear,
    narrow: Linear,
}

impl FeedForwardBlock {
    pub fn load(loader: &mut Loader, block: &str, config: &Config) -> anyhow::Result<Self> {
        let (width, inner) = (config.d_model, config.d_ff);
        let is_gated = config.feed_forward_proj == FeedForward::GatedGelu;
        let mut matrix =
            |name, shape| loader.unbiased(&format!("{block}.DenseReluDense.{name}"), shape);
        Ok(Self {
            gate: is_gated.then(|| matrix("wi_0", [inner, width])).transpose()?,
            widen: matrix(if is_gated { "wi_1" } else { "wi" }, [inner, width])?,
            narrow: matrix("wo", [width, inner])?,
            norm: RmsNorm::load(loader, &format!("{block}.layer_norm"), config)?,
        })
    }

    pub fn forward(&self, pass: &mut Pass, x: &Tensor) -> Result<Tensor> {
        let normal = self.norm.forward(pass, x)?;
        let wide = match &self.gate {
            None => self.widen.forward_activated(pass, &normal, Activation::Relu)?,
            Some(gate) => {
                let gate = gate.forward(pass, &normal, None)?;
                let wide = self.widen.forward(pass, &normal, None)?;
                pass.gated_gelu(&gate, &wide)?
            }
        };
        pass.residual(x, |pass, residual| self.narrow.forward(pass, &wide, residual))
    }
}
