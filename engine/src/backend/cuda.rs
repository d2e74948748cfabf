//! The CUDA back end: it passes each tensor's device memory to the kernel's launcher.

use emend_kernels::cpu::{Cpu, SharedBytes};
use emend_kernels::cuda::{self, CrossEntropy, Cuda, Epilogue, Matrix};
use emend_kernels::{Activation, AdamW, Dropout, Precision};

use super::{
    Attention, Backend, LayerNorm, Operand, Output, Packed, Projection, ProjectionGradients,
};
use crate::buffer::{Buffer, WRONG_DEVICE};
use crate::{Indices, LinearOptions, Loss, Result, Shape, Tensor};

impl Packed {
    fn on_gpu(&self) -> &cuda::Packed {
        let Self::Cuda(packed) = self else { panic!("{WRONG_DEVICE}") };
        packed
    }
}

impl Operand<'_> {
    fn on_gpu(self) -> Matrix {
        let matrix = Matrix::new(self.tensor.memory(), self.tensor.columns());
        if self.transposed { matrix.transpose() } else { matrix }
    }
}

impl<'a> Attention<'a> {
    fn on_gpu(self) -> cuda::Attention<'a> {
        let Self { inputs, heads, scoring, plan, precision } = self;
        let [queries, keys, values] = inputs.map(Tensor::memory);
        cuda::Attention {
            queries,
            keys,
            values,
            spans: plan.spans.memory(),
            key_rows: plan.key_rows.as_ref().map(Indices::memory),
            bias: scoring.bias.map(Tensor::memory),
            scale: scoring.scale,
            heads,
            head_width: inputs[0].columns() / heads,
            causal: plan.causal,
            longest: plan.longest,
            precision,
        }
    }
}

impl<'a> LayerNorm<'a> {
    fn on_gpu(self) -> cuda::LayerNorm<'a> {
        let [x, gain] = [self.x, self.gain].map(Tensor::memory);
        cuda::LayerNorm { x, gain, bias: self.bias.map(Tensor::memory), epsilon: self.epsilon }
    }
}

// Where a launcher has a method's name, the call goes to the launcher.
impl Backend for Cuda {
    fn cuda(&self) -> Option<&Cuda> {
        Some(self)
    }

    fn cpu(&self) -> Option<&Cpu> {
        None
    }

    fn expect_precision(&self, precision: Precision) -> Result<()> {
        Ok(self.expect_precision(precision)?)
    }

    fn inference_precision(&self) -> Precision {
        self.expect_precision(Precision::Bf16).map_or(Precision::F32, |()| Precision::Bf16)
    }

    fn training_precision(&self) -> Precision {
        self.inference_precision()
    }

    fn allocate(&self, words: usize) -> Result<Buffer> {
        Ok(Buffer::Cuda(self.allocate(words)?))
    }

    fn pack(&self, weights: Operand, precision: Precision) -> Result<Packed> {
        Ok(Packed::Cuda(self.pack(weights.on_gpu(), precision)?))
    }

    fn pack_host(&self, weights: emend_kernels::Matrix, precision: Precision) -> Result<Packed> {
        Ok(Packed::Cuda(self.pack(self.upload_matrix(weights)?, precision)?))
    }

    fn layout_name(&self) -> String {
        format!("cuda-v{}", cuda::PACKING_VERSION)
    }

    fn adopt(
        &self,
        bytes: SharedBytes,
        shape: Shape,
        precision: Precision,
    ) -> Result<Option<Packed>> {
        Ok(self.adopt_packed((*bytes).as_ref(), shape, precision)?.map(Packed::Cuda))
    }

    fn matmul(&self, x: Operand, weights: &Packed, out: Output) -> Result<()> {
        let LinearOptions { scale, bias, activation, residual } = out.options;
        let (bias, residual) = (bias.map(Tensor::memory), residual.map(Tensor::memory));
        let epilogue = Epilogue { scale, accumulate: out.accumulate, bias, activation, residual };
        Ok(self.matmul(x.on_gpu(), weights.on_gpu(), epilogue, out.tensor.memory())?)
    }

    fn attention(&self, attention: Attention, out: &Tensor) -> Result<()> {
        Ok(self.attention(&attention.on_gpu(), out.memory())?)
    }

    fn attention_backward(
        &self,
        attention: Attention,
        d_out: &Tensor,
        d_inputs: [&Tensor; 3],
        d_bias: Option<&Tensor>,
    ) -> Result<()> {
        let (d_inputs, d_bias) = (d_inputs.map(Tensor::memory), d_bias.map(Tensor::memory));
        Ok(self.attention_backward(&attention.on_gpu(), d_out.memory(), d_inputs, d_bias)?)
    }

    fn layer_norm(&self, norm: LayerNorm, out: &Tensor) -> Result<()> {
        Ok(self.layer_norm(&norm.on_gpu(), out.memory())?)
    }

    fn layer_norm_backward(
        &self,
        norm: LayerNorm,
        gradient: &Tensor,
        d_gain: Option<&Tensor>,
    ) -> Result<()> {
        let d_gain = d_gain.map(Tensor::memory);
        Ok(self.layer_norm_backward(&norm.on_gpu(), gradient.memory(), d_gain)?)
    }

    fn cross_entropy(
        &self,
        Projection { x, vocabulary, bias }: Projection,
        targets: &Indices,
        Loss { label_smoothing: smoothing, gradient_scale }: Loss,
        gradients: Option<ProjectionGradients>,
    ) -> Result<f64> {
        let loss = CrossEntropy { targets: targets.memory(), smoothing, gradient_scale };
        let gradients = gradients.map(|gradients| cuda::ProjectionGradients {
            transposed: gradients.transposed.on_gpu(),
            d_x: gradients.d_x.memory(),
            d_weights: gradients.d_weights.map(|(tensor, _)| tensor.memory()),
        });
        let bias = bias.map(Tensor::memory);
        Ok(self.cross_entropy(x.memory(), vocabulary.on_gpu(), bias, loss, gradients)?)
    }

    fn logit_losses(
        &self,
        logits: &Tensor,
        targets: &Indices,
        smoothing: f32,
        with_gradient: bool,
        losses: &Tensor,
    ) -> Result<()> {
        let [logits, losses] = [logits, losses].map(Tensor::memory);
        Ok(self.logit_losses(logits, targets.memory(), smoothing, with_gradient, losses)?)
    }

    fn top_k(&self, logits: Projection, k: usize, out: &Buffer) -> Result<()> {
        let (vocabulary, bias) = (logits.vocabulary.on_gpu(), logits.bias.map(Tensor::memory));
        Ok(self.top_k(logits.x.memory(), vocabulary, bias, k, out.memory())?)
    }

    fn ensemble_top_k(&self, members: &[Projection], k: usize, out: &Buffer) -> Result<()> {
        let members: Vec<_> = members
            .iter()
            .map(|m| (m.x.memory(), m.vocabulary.on_gpu(), m.bias.map(Tensor::memory)))
            .collect();
        Ok(self.ensemble_top_k(&members, k, out.memory())?)
    }

    fn embed(&self, table: &Tensor, ids: &Indices, scale: f32, out: &Tensor) -> Result<()> {
        self.embed_packed(&Backend::pack(self, table.operand(), Precision::F32)?, ids, scale, out)
    }

    fn embed_packed(&self, table: &Packed, ids: &Indices, scale: f32, out: &Tensor) -> Result<()> {
        Ok(self.embed(table.on_gpu(), ids.memory(), scale, out.memory())?)
    }

    fn embed_backward(
        &self,
        d_out: &Tensor,
        ids: &Indices,
        scale: f32,
        d_table: &Tensor,
    ) -> Result<()> {
        let width = d_out.columns();
        Ok(self.embed_backward(d_out.memory(), width, ids.memory(), scale, d_table.memory())?)
    }

    fn scatter_rows(&self, x: &Tensor, rows: &Indices, table: &Tensor) -> Result<()> {
        Ok(self.scatter_rows(x.memory(), x.columns(), rows.memory(), table.memory())?)
    }

    fn fill(&self, value: f32, out: &Tensor) -> Result<()> {
        Ok(self.fill(value, out.memory())?)
    }

    fn copy(&self, x: &Tensor, out: &Tensor) -> Result<()> {
        Ok(self.copy(x.memory(), out.memory())?)
    }

    fn add(&self, x: &Tensor, out: &Tensor) -> Result<()> {
        Ok(self.add(x.memory(), out.memory())?)
    }

    fn activate(&self, activation: Activation, x: &Tensor, out: &Tensor) -> Result<()> {
        Ok(self.activate(activation, x.memory(), out.memory())?)
    }

    fn activate_backward(
        &self,
        activation: Activation,
        x: &Tensor,
        gradient: &Tensor,
    ) -> Result<()> {
        Ok(self.activate_backward(activation, x.memory(), gradient.memory())?)
    }

    fn gated_gelu(&self, inputs: [&Tensor; 2], out: &Tensor) -> Result<()> {
        Ok(self.gated_gelu(inputs.map(Tensor::memory), out.memory())?)
    }

    fn gated_gelu_backward(
        &self,
        inputs: [&Tensor; 2],
        gradient: &Tensor,
        d_x: &Tensor,
    ) -> Result<()> {
        Ok(self.gated_gelu_backward(inputs.map(Tensor::memory), gradient.memory(), d_x.memory())?)
    }

    fn tanh(&self, x: &Tensor, out: &Tensor) -> Result<()> {
        Ok(self.tanh(x.memory(), out.memory())?)
    }

    fn tanh_backward(&self, out: &Tensor, gradient: &Tensor) -> Result<()> {
        Ok(self.tanh_backward(out.memory(), gradient.memory())?)
    }

    fn dropout(&self, dropout: Dropout, x: &Tensor, out: &Tensor) -> Result<()> {
        Ok(self.dropout(dropout, x.memory(), out.memory())?)
    }

    fn add_column_sums(&self, x: &Tensor, out: &Tensor) -> Result<()> {
        Ok(self.add_column_sums(x.memory(), out.memory())?)
    }

    fn sum_of_squares(&self, tensors: &[&Tensor]) -> Result<f64> {
        Ok(self.sum_of_squares(&tensors.iter().map(|tensor| tensor.memory()).collect::<Vec<_>>())?)
    }

    fn adamw(
        &self,
        adam: AdamW,
        gradient: &Tensor,
        moments: [&Tensor; 2],
        weights: &Tensor,
    ) -> Result<()> {
        Ok(self.adamw(adam, gradient.memory(), moments.map(Tensor::memory), weights.memory())?)
    }
}
