//! The kernels that are bound by memory, and always compute in f32.

use super::launch::{Argument, Arguments, Grid};
use super::{Cuda, Memory, Result};
use crate::{Activation, AdamW, Dropout};

/// Values that one block of `sum_of_squares` adds in f32.
const SQUARES_IN_BLOCK: usize = 32 * 1024;

pub struct LayerNorm<'a> {
    pub x: &'a Memory,
    pub gain: &'a Memory,
    /// `None` makes it an RMS norm.
    pub bias: Option<&'a Memory>,
    pub epsilon: f32,
}

impl LayerNorm<'_> {
    fn rows(&self) -> usize {
        self.x.words() / self.gain.words()
    }
}

impl Argument for LayerNorm<'_> {
    fn write(&self, to: &mut Arguments) {
        let Self { x, gain, bias, epsilon } = *self;
        assert!(bias.is_none_or(|bias| bias.words() == gain.words()));
        to.structure(&[x, gain, &bias, &self.rows(), &gain.words(), &epsilon]);
    }
}

impl Cuda {
    /// Launches a kernel whose parameters are some settings, buffers of one size, and that size.
    fn for_each_value(
        &self,
        kernel: &'static str,
        settings: &[&dyn Argument],
        buffers: &[&Memory],
    ) -> Result<()> {
        let count = buffers[0].words();
        assert!(buffers.iter().all(|buffer| buffer.words() == count));
        let (mut arguments, size) = (settings.to_vec(), count as u64);
        arguments.extend(buffers.iter().map(|&buffer| buffer as &dyn Argument));
        arguments.push(&size);
        self.launch(kernel, Grid::Threads(count), &arguments)
    }

    pub fn fill(&self, value: f32, out: &Memory) -> Result<()> {
        self.for_each_value("fill", &[&value], &[out])
    }

    pub fn copy(&self, x: &Memory, out: &Memory) -> Result<()> {
        self.for_each_value("copy", &[], &[x, out])
    }

    /// `out += x`
    pub fn add(&self, x: &Memory, out: &Memory) -> Result<()> {
        self.for_each_value("add", &[], &[x, out])
    }

    pub fn activate(&self, activation: Activation, x: &Memory, out: &Memory) -> Result<()> {
        self.for_each_value("activation", &[&Some(activation)], &[x, out])
    }

    pub fn activate_backward(
        &self,
        activation: Activation,
        x: &Memory,
        gradient: &Memory,
    ) -> Result<()> {
        self.for_each_value("activation_backward", &[&Some(activation)], &[x, gradient])
    }

    /// `gelu(gate) · x`
    pub fn gated_gelu(&self, [gate, x]: [&Memory; 2], out: &Memory) -> Result<()> {
        self.for_each_value("gated_gelu", &[], &[gate, x, out])
    }

    /// Writes `x`'s gradient, and turns the output's into the gate's, in place.
    pub fn gated_gelu_backward(
        &self,
        [gate, x]: [&Memory; 2],
        gradient: &Memory,
        d_x: &Memory,
    ) -> Result<()> {
        self.for_each_value("gated_gelu_backward", &[], &[gate, x, gradient, d_x])
    }

    pub fn tanh(&self, x: &Memory, out: &Memory) -> Result<()> {
        self.for_each_value("tanh_forward", &[], &[x, out])
    }

    pub fn tanh_backward(&self, out: &Memory, gradient: &Memory) -> Result<()> {
        self.for_each_value("tanh_backward", &[], &[out, gradient])
    }

    pub fn dropout(&self, dropout: Dropout, x: &Memory, out: &Memory) -> Result<()> {
        self.for_each_value("dropout", &[&dropout.rate, &dropout.seed], &[x, out])
    }

    pub fn adamw(
        &self,
        adam: AdamW,
        gradient: &Memory,
        [first, second]: [&Memory; 2],
        weights: &Memory,
    ) -> Result<()> {
        let AdamW { beta1, beta2, epsilon, gradient_scale, .. } = adam;
        self.for_each_value(
            "adamw",
            &[&beta1, &beta2, &epsilon, &gradient_scale, &adam.step_size(), &adam.retained()],
            &[gradient, first, second, weights],
        )
    }

    pub fn layer_norm(&self, norm: &LayerNorm, out: &Memory) -> Result<()> {
        assert_eq!(out.words(), norm.x.words());
        self.launch("layer_norm", Grid::Warps(norm.rows()), &[norm, out])
    }

    /// Turns the output's gradient into the input's, in place, and adds the gain's to `d_gain`.
    pub fn layer_norm_backward(
        &self,
        norm: &LayerNorm,
        gradient: &Memory,
        d_gain: Option<&Memory>,
    ) -> Result<()> {
        assert_eq!(gradient.words(), norm.x.words());
        let terms = d_gain.map(|_| self.allocate(gradient.words())).transpose()?;
        let grid = Grid::Warps(norm.rows());
        self.launch("layer_norm_backward", grid, &[norm, gradient, &terms.as_ref()])?;
        terms.zip(d_gain).map_or(Ok(()), |(terms, d_gain)| self.add_column_sums(&terms, d_gain))
    }

    pub fn add_column_sums(&self, x: &Memory, out: &Memory) -> Result<()> {
        let width = out.words();
        self.launch("add_column_sums", Grid::Warps(width), &[x, &(x.words() / width), &width, out])
    }

    /// Of all the buffers together, so that the host waits only once.
    pub fn sum_of_squares(&self, buffers: &[&Memory]) -> Result<f64> {
        let blocks = |buffer: &Memory| buffer.words().div_ceil(SQUARES_IN_BLOCK);
        let sums = self.allocate(buffers.iter().copied().map(blocks).sum())?;
        let mut first = 0;
        for &buffer in buffers {
            let out = sums.part(first..first + blocks(buffer));
            let (count, share) = (buffer.words() as u64, SQUARES_IN_BLOCK as u64);
            self.launch(
                "sum_of_squares",
                Grid::line(out.words()),
                &[buffer, &count, &share, &out],
            )?;
            first += out.words();
        }
        Ok(sums.download::<f32>()?.into_iter().map(f64::from).sum())
    }

    /// `d_table[ids[i]] += scale · d_out[i]`
    pub fn embed_backward(
        &self,
        d_out: &Memory,
        width: usize,
        ids: &Memory,
        scale: f32,
        d_table: &Memory,
    ) -> Result<()> {
        let count = ids.words();
        assert_eq!(d_out.words(), count * width);
        let grid = Grid::Blocks([count, width.div_ceil(128), 1]);
        self.launch("embed_backward", grid, &[d_out, &width, ids, &count, &scale, d_table])
    }

    /// `table[rows[i]] = x[i]`
    pub fn scatter_rows(
        &self,
        x: &Memory,
        width: usize,
        rows: &Memory,
        table: &Memory,
    ) -> Result<()> {
        assert_eq!(x.words(), rows.words() * width);
        self.launch("scatter_rows", Grid::line(rows.words()), &[x, &width, rows, table])
    }
}
