//! The CPU back end: it locks each tensor and lends its slice to the kernel.

use std::fmt;

use emend_kernels::cpu::{self, AttentionGradients, AttentionInputs, Cpu, Moments, SharedBytes};
use emend_kernels::cuda::Cuda;
use emend_kernels::{Activation, AdamW, CrossEntropy, Dropout, Epilogue, Matrix, Precision};

use super::{
    Attention, Backend, LayerNorm, Operand, Output, Packed, Projection, ProjectionGradients,
};
use crate::buffer::{Buffer, WRONG_DEVICE};
use crate::host_memory::HostPool;
use crate::{Indices, LinearOptions, Loss, Result, Shape, Tensor};

pub(crate) struct Host {
    pub(super) cpu: Cpu,
    pool: HostPool,
}

impl Host {
    pub fn new(cpu: Cpu) -> Self {
        Self { cpu, pool: HostPool::default() }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let threads = self.cpu.threads();
        let plural = if threads == 1 { "" } else { "s" };
        write!(f, "cpu ({}, {threads} thread{plural})", self.cpu.isa())
    }
}

impl Packed {
    fn on_cpu(&self) -> &cpu::Packed {
        let Self::Cpu(packed) = self else { panic!("{WRONG_DEVICE}") };
        packed
    }
}

impl Operand<'_> {
    fn lend<R>(self, task: impl FnOnce(Matrix) -> R) -> R {
        let values = self.tensor.read();
        let matrix = Matrix::new(&values, self.tensor.columns());
        task(if self.transposed { matrix.transpose() } else { matrix })
    }
}

impl Attention<'_> {
    fn lend(self, task: impl FnOnce(&emend_kernels::Attention, AttentionInputs)) {
        let key_rows = self.plan.key_rows.as_ref().map(Indices::read);
        let attention = emend_kernels::Attention {
            heads: self.heads,
            head_width: self.inputs[0].columns() / self.heads,
            spans: &self.plan.spans.read(),
            causal: self.plan.causal,
            key_rows: key_rows.as_deref(),
            scale: self.scoring.scale,
        };
        let [queries, keys, values] = &self.inputs.map(Tensor::read);
        let bias = self.scoring.bias.map(Tensor::read);
        task(&attention, AttentionInputs { queries, keys, values, bias: bias.as_deref() });
    }
}

impl LayerNorm<'_> {
    fn lend(self, task: impl FnOnce(cpu::LayerNorm, &[f32])) {
        let [x, gain] = &[self.x, self.gain].map(Tensor::read);
        let bias = self.bias.map(Tensor::read);
        task(cpu::LayerNorm { gain, bias: bias.as_deref(), epsilon: self.epsilon }, x);
    }
}

impl Backend for Host {
    fn cuda(&self) -> Option<&Cuda> {
        None
    }

    fn cpu(&self) -> Option<&Cpu> {
        Some(&self.cpu)
    }

    fn expect_precision(&self, _: Precision) -> Result<()> {
        Ok(())
    }

    fn inference_precision(&self) -> Precision {
        Precision::Int8
    }

    fn training_precision(&self) -> Precision {
        self.cpu.isa().training_precision()
    }

    fn allocate(&self, words: usize) -> Result<Buffer> {
        Ok(self.pool.take(words).into())
    }

    fn pack(&self, weights: Operand, precision: Precision) -> Result<Packed> {
        weights.lend(|weights| self.pack_host(weights, precision))
    }

    fn pack_host(&self, weights: Matrix, precision: Precision) -> Result<Packed> {
        Ok(Packed::Cpu(self.cpu.pack(weights, precision)))
    }

    fn layout_name(&self) -> String {
        format!("{}-v{}", self.cpu.isa(), cpu::PACKING_VERSION)
    }

    fn adopt(
        &self,
        bytes: SharedBytes,
        shape: Shape,
        precision: Precision,
    ) -> Result<Option<Packed>> {
        Ok(self.cpu.adopt_packed(bytes, shape, precision).map(Packed::Cpu))
    }

    fn matmul(&self, x: Operand, weights: &Packed, out: Output) -> Result<()> {
        let LinearOptions { scale, bias, activation, residual } = out.options;
        let (bias, residual) = (bias.map(Tensor::read), residual.map(Tensor::read));
        let (bias, residual) = (bias.as_deref(), residual.as_deref());
        let epilogue = Epilogue { scale, accumulate: out.accumulate, bias, activation, residual };
        x.lend(|x| self.cpu.matmul(x, weights.on_cpu(), epilogue, &mut out.tensor.write()));
        Ok(())
    }

    fn attention(&self, attention: Attention, out: &Tensor) -> Result<()> {
        attention.lend(|attention, inputs| self.cpu.attention(attention, inputs, &mut out.write()));
        Ok(())
    }

    fn attention_backward(
        &self,
        attention: Attention,
        d_out: &Tensor,
        d_inputs: [&Tensor; 3],
        d_bias: Option<&Tensor>,
    ) -> Result<()> {
        let [queries, keys, values] = &mut d_inputs.map(Tensor::write);
        let mut d_bias = d_bias.map(Tensor::write);
        let gradients = AttentionGradients { queries, keys, values, bias: d_bias.as_deref_mut() };
        attention.lend(|attention, inputs| {
            self.cpu.attention_backward(attention, inputs, &d_out.read(), gradients)
        });
        Ok(())
    }

    fn layer_norm(&self, norm: LayerNorm, out: &Tensor) -> Result<()> {
        norm.lend(|norm, x| self.cpu.layer_norm(norm, x, &mut out.write()));
        Ok(())
    }

    fn layer_norm_backward(
        &self,
        norm: LayerNorm,
        gradient: &Tensor,
        d_gain: Option<&Tensor>,
    ) -> Result<()> {
        norm.lend(|norm, x| {
            if let Some(d_gain) = d_gain {
                self.cpu.layer_norm_gain_backward(norm, x, &gradient.read(), &mut d_gain.write());
            }
            self.cpu.layer_norm_backward(norm, x, &mut gradient.write());
        });
        Ok(())
    }

    fn cross_entropy(
        &self,
        Projection { x, vocabulary, bias }: Projection,
        targets: &Indices,
        Loss { label_smoothing: smoothing, gradient_scale }: Loss,
        gradients: Option<ProjectionGradients>,
    ) -> Result<f64> {
        let loss = CrossEntropy { targets: &targets.read(), smoothing, gradient_scale };
        let bias = bias.map(Tensor::read);
        let run = |gradients: Option<cpu::ProjectionGradients>| {
            self.cpu.cross_entropy(&x.read(), vocabulary.on_cpu(), bias.as_deref(), loss, gradients)
        };
        let Some(ProjectionGradients { transposed, d_x, d_weights }) = gradients else {
            return Ok(run(None));
        };
        let mut d_weights = d_weights.map(|(tensor, precision)| (tensor.write(), precision));
        Ok(run(Some(cpu::ProjectionGradients {
            transposed: transposed.on_cpu(),
            d_x: &mut d_x.write(),
            d_weights: d_weights.as_mut().map(|(values, precision)| (&mut values[..], *precision)),
        })))
    }

    fn logit_losses(
        &self,
        logits: &Tensor,
        targets: &Indices,
        smoothing: f32,
        _with_gradient: bool,
        losses: &Tensor,
    ) -> Result<()> {
        self.cpu.logit_losses(&mut logits.write(), &targets.read(), smoothing, &mut losses.write());
        Ok(())
    }

    fn top_k(&self, logits: Projection, k: usize, out: &Buffer) -> Result<()> {
        let (vocabulary, bias) = (logits.vocabulary.on_cpu(), logits.bias.map(Tensor::read));
        out.assign(&logits.x.operand().lend(|x| self.cpu.top_k(x, vocabulary, bias.as_deref(), k)))
    }

    fn ensemble_top_k(&self, members: &[Projection], k: usize, out: &Buffer) -> Result<()> {
        let locked: Vec<_> =
            members.iter().map(|m| (m.x.read(), m.vocabulary, m.bias.map(Tensor::read))).collect();
        let members: Vec<_> = locked
            .iter()
            .map(|(x, vocabulary, bias)| (&x[..], vocabulary.on_cpu(), bias.as_deref()))
            .collect();
        out.assign(&self.cpu.ensemble_top_k(&members, k))
    }

    fn embed(&self, table: &Tensor, ids: &Indices, scale: f32, out: &Tensor) -> Result<()> {
        table.operand().lend(|table| self.cpu.embed(table, &ids.read(), scale, &mut out.write()));
        Ok(())
    }

    fn embed_packed(&self, table: &Packed, ids: &Indices, scale: f32, out: &Tensor) -> Result<()> {
        self.cpu.embed_packed(table.on_cpu(), &ids.read(), scale, &mut out.write());
        Ok(())
    }

    fn embed_backward(
        &self,
        d_out: &Tensor,
        ids: &Indices,
        scale: f32,
        d_table: &Tensor,
    ) -> Result<()> {
        let (ids, mut d_table) = (ids.read(), d_table.write());
        d_out.operand().lend(|d_out| self.cpu.embed_backward(d_out, &ids, scale, &mut d_table));
        Ok(())
    }

    fn scatter_rows(&self, x: &Tensor, rows: &Indices, table: &Tensor) -> Result<()> {
        x.operand().lend(|x| self.cpu.scatter_rows(x, &rows.read(), &mut table.write()));
        Ok(())
    }

    fn fill(&self, value: f32, out: &Tensor) -> Result<()> {
        self.cpu.fill(&mut out.write(), value);
        Ok(())
    }

    fn copy(&self, x: &Tensor, out: &Tensor) -> Result<()> {
        out.assign(&x.read())
    }

    fn add(&self, x: &Tensor, out: &Tensor) -> Result<()> {
        self.cpu.add(&x.read(), &mut out.write());
        Ok(())
    }

    fn activate(&self, activation: Activation, x: &Tensor, out: &Tensor) -> Result<()> {
        self.cpu.activate(activation, &x.read(), &mut out.write());
        Ok(())
    }

    fn activate_backward(
        &self,
        activation: Activation,
        x: &Tensor,
        gradient: &Tensor,
    ) -> Result<()> {
        self.cpu.activate_backward(activation, &x.read(), &mut gradient.write());
        Ok(())
    }

    fn gated_gelu(&self, inputs: [&Tensor; 2], out: &Tensor) -> Result<()> {
        let [gate, x] = &inputs.map(Tensor::read);
        self.cpu.gated_gelu(gate, x, &mut out.write());
        Ok(())
    }

    fn gated_gelu_backward(
        &self,
        inputs: [&Tensor; 2],
        gradient: &Tensor,
        d_x: &Tensor,
    ) -> Result<()> {
        let [gate, x] = &inputs.map(Tensor::read);
        self.cpu.gated_gelu_backward(gate, x, &mut gradient.write(), &mut d_x.write());
        Ok(())
    }

    fn tanh(&self, x: &Tensor, out: &Tensor) -> Result<()> {
        self.cpu.tanh(&x.read(), &mut out.write());
        Ok(())
    }

    fn tanh_backward(&self, out: &Tensor, gradient: &Tensor) -> Result<()> {
        self.cpu.tanh_backward(&out.read(), &mut gradient.write());
        Ok(())
    }

    fn dropout(&self, dropout: Dropout, x: &Tensor, out: &Tensor) -> Result<()> {
        self.cpu.dropout(dropout, &x.read(), &mut out.write());
        Ok(())
    }

    fn add_column_sums(&self, x: &Tensor, out: &Tensor) -> Result<()> {
        self.cpu.add_column_sums(&x.read(), &mut out.write());
        Ok(())
    }

    fn sum_of_squares(&self, tensors: &[&Tensor]) -> Result<f64> {
        Ok(tensors.iter().map(|tensor| self.cpu.sum_of_squares(&tensor.read())).sum())
    }

    fn adamw(
        &self,
        adam: AdamW,
        gradient: &Tensor,
        moments: [&Tensor; 2],
        weights: &Tensor,
    ) -> Result<()> {
        let [first, second] = &mut moments.map(Tensor::write);
        self.cpu.adamw(adam, &gradient.read(), Moments { first, second }, &mut weights.write());
        Ok(())
    }
}
