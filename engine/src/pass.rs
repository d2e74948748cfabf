//! One run of a model, and the tape that differentiates it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use emend_kernels::{Dropout, Precision};

use crate::profile::{self, Path, Retraced};
use crate::tensor::GradientId;
use crate::{Device, Result, Shape, Tensor};

type Step = Box<dyn FnOnce(&mut Gradients) -> Result<()>>;

/// The context that every operation runs in.
pub struct Pass {
    pub(crate) device: Device,
    /// The precision of products with [`Weights::Dense`](crate::Weights::Dense).
    pub(crate) precision: Precision,
    /// The backward step of each recorded operation, in forward order, and the layer that it is in.
    tape: Option<Vec<(Step, Path)>>,
    /// How many of the profiler's scopes are around the whole pass.
    outer_scopes: usize,
    dropout: Option<Dropout>,
    pub(crate) row_dropout: Option<Dropout>,
    pub(crate) rows_before: usize,
}

impl Pass {
    /// Records nothing and drops nothing.
    pub fn inference(device: &Device, precision: Precision) -> Self {
        // int8 suits weights that are rounded once; ones that are learning need finer steps.
        let precision = if precision == Precision::Int8 { Precision::F32 } else { precision };
        Self {
            device: device.clone(),
            precision,
            tape: None,
            outer_scopes: profile::depth(),
            dropout: None,
            row_dropout: None,
            rows_before: 0,
        }
    }

    /// Records a tape. The same `seed` gives the same dropout masks.
    pub fn training(device: &Device, precision: Precision, dropout: f32, seed: u64) -> Self {
        let dropout = (dropout > 0.0).then_some(Dropout { rate: dropout, seed });
        Self { tape: Some(Vec::new()), dropout, ..Self::inference(device, precision) }
    }

    /// Sets the share of rows that [`Pass::drop_rows`] drops.
    pub fn with_row_dropout(self, rate: f32, seed: u64) -> Self {
        Self { row_dropout: (rate > 0.0).then_some(Dropout { rate, seed }), ..self }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// From here on, drops values as if each tensor came after `rows` rows of a larger batch.
    pub fn set_rows_before(&mut self, rows: usize) {
        self.rows_before = rows;
    }

    /// Runs `f` on tensors that the whole batch shares, so that all its parts drop the same values.
    pub fn for_whole_batch<T>(&mut self, f: impl FnOnce(&mut Self) -> T) -> T {
        let rows_before = std::mem::take(&mut self.rows_before);
        let result = f(self);
        self.rows_before = rows_before;
        result
    }

    /// Adds the gradients of this pass's losses to `gradients`.
    pub fn backward(self, gradients: &mut Gradients) -> Result<()> {
        let _scope = profile::scope("backward");
        let mut layers = Retraced::default();
        // Each step owns the activations that it needs, so they are freed as the tape unwinds.
        self.tape.into_iter().flatten().rev().try_for_each(|(step, path)| {
            layers.move_to(&path);
            step(gradients)
        })
    }

    /// Whether an operation on these inputs has to be recorded.
    pub(crate) fn tracks<'a>(&self, inputs: impl IntoIterator<Item = &'a Tensor>) -> bool {
        self.tape.is_some() && inputs.into_iter().any(|input| input.gradient_id.is_some())
    }

    pub(crate) fn push(&mut self, step: impl FnOnce(&mut Gradients) -> Result<()> + 'static) {
        if let Some(tape) = &mut self.tape {
            tape.push((Box::new(step), Path::below(self.outer_scopes)));
        }
    }

    /// Records how `output`'s gradient reaches its inputs. `backward` may overwrite that gradient.
    pub(crate) fn record(
        &mut self,
        output: Tensor,
        backward: impl FnOnce(Tensor, &mut Gradients) -> Result<()> + 'static,
    ) -> Tensor {
        let output = output.tracked();
        let id = output.gradient_id;
        self.push(move |gradients| match id.and_then(|id| gradients.sums.remove(&id)) {
            Some(d_out) => backward(d_out, gradients),
            None => Ok(()),
        });
        output
    }

    /// A mask that this pass has not used before, or `None` if it drops nothing.
    pub(crate) fn next_dropout(&mut self) -> Option<Dropout> {
        let dropout = self.dropout.as_mut()?;
        dropout.seed = dropout.seed.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        Some(*dropout)
    }

    pub(crate) fn drops(&self) -> bool {
        self.dropout.is_some()
    }
}

/// Sums of gradients. Those of parameters stay, so several passes can add to one update.
pub struct Gradients {
    pub(crate) device: Device,
    sums: HashMap<GradientId, Tensor>,
}

impl Gradients {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), sums: HashMap::new() }
    }

    pub fn of(&self, parameter: &Tensor) -> Option<&Tensor> {
        self.sums.get(&parameter.gradient_id?)
    }

    /// The Euclidean norm of the given parameters' gradients, taken together.
    pub fn norm<'a>(&self, parameters: impl IntoIterator<Item = &'a Tensor>) -> Result<f64> {
        let gradients: Vec<&Tensor> =
            parameters.into_iter().filter_map(|parameter| self.of(parameter)).collect();
        Ok(self.device.kernels().sum_of_squares(&gradients)?.sqrt())
    }

    /// Adds `gradient`, which nothing else may be using, to the sum for `id`.
    pub(crate) fn add(&mut self, id: Option<GradientId>, gradient: Tensor) -> Result<()> {
        match id.map(|id| self.sums.entry(id)) {
            Some(Entry::Occupied(sum)) => self.device.kernels().add(&gradient, sum.get())?,
            Some(Entry::Vacant(place)) => _ = place.insert(gradient),
            None => {}
        }
        Ok(())
    }

    /// Adds the gradient of a bias that was added to every row.
    pub(crate) fn add_column_sums(&mut self, id: Option<GradientId>, d_out: &Tensor) -> Result<()> {
        let Some(id) = id else { return Ok(()) };
        let d_bias = self.sum_to_add_to(id, [1, d_out.columns()])?;
        self.device.kernels().add_column_sums(d_out, &d_bias)
    }

    /// The sum for a kernel that can either add or overwrite, and whether it must add.
    pub(crate) fn sum_to_write(&mut self, id: GradientId, shape: Shape) -> Result<(Tensor, bool)> {
        Ok(match self.sums.entry(id) {
            Entry::Occupied(sum) => (sum.get().clone(), true),
            Entry::Vacant(place) => (place.insert(self.device.allocate(shape)?).clone(), false),
        })
    }

    /// The sum for a kernel that always adds.
    pub(crate) fn sum_to_add_to(&mut self, id: GradientId, shape: Shape) -> Result<Tensor> {
        let (sum, started) = self.sum_to_write(id, shape)?;
        if !started {
            self.device.kernels().fill(0.0, &sum)?;
        }
        Ok(sum)
    }
}
