//! A case's inputs and outputs, and the account of its memory.

use std::sync::Arc;

use emend_kernels::Precision;
use emend_kernels::cpu::Pages;

use super::Case;
use super::checks::Checks;
use crate::backend::Packed;
use crate::selftest::Inputs;
use crate::{Device, Error, Indices, Result, Shape, Tensor, Weights};

const MOST_BYTES: usize = 8 << 30;
/// Inputs repeat after this many values, which makes a gigabyte of them quickly. It is a prime, so
/// rows do not repeat.
const PERIOD: usize = 65_537;
/// Weights that would need more copies than this are made cold by emptying the caches.
const MOST_COPIES: usize = 4096;

/// What a builder works with.
pub(super) struct Setup {
    pub device: Device,
    pub precision: Precision,
    pub backward: bool,
    pub inputs: Inputs,
    pub checks: Checks,
    /// A multiply-add is two, and anything else, even an exponential, is one.
    pub operations: usize,
    /// The least that one call must read and write.
    pub traffic: usize,
    /// The part of `traffic` that is made cold by taking turns with copies.
    pub cold_traffic: usize,
    /// The calls after which every copy has had its turn.
    pub copies: usize,
    /// The bytes of the tensors and weights.
    pub held: usize,
    /// Whether the work copies to or from the host, and so cannot be a CUDA graph.
    pub waits: bool,
    sizes: Vec<usize>,
    /// How much must be read between two uses of something that is to be cold.
    cold_bytes: usize,
}

/// Copies of some weights, which take turns.
pub(super) struct Rotation {
    copies: Vec<Packed>,
    turn: usize,
}

impl Rotation {
    pub fn next(&mut self) -> &Packed {
        self.turn = (self.turn + 1) % self.copies.len();
        &self.copies[self.turn]
    }
}

pub(super) fn bytes([rows, columns]: Shape) -> usize {
    rows * columns * size_of::<f32>()
}

impl Setup {
    pub fn new(device: Device, case: &Case, precision: Precision, cold_bytes: usize) -> Self {
        Self {
            precision: case.precision(&device, precision),
            checks: Checks::new(&device),
            device,
            backward: case.backward,
            inputs: Inputs(1),
            operations: 0,
            traffic: 0,
            cold_traffic: 0,
            copies: 1,
            held: 0,
            waits: false,
            sizes: case.dimensions.iter().map(|&(_, size)| size).collect(),
            cold_bytes: if case.cold { cold_bytes } else { 0 },
        }
    }

    /// The case's first dimensions.
    pub fn sizes<const N: usize>(&self) -> [usize; N] {
        std::array::from_fn(|index| self.sizes[index])
    }

    /// Sets the operations: `forward`, and `backward` more if there is such a pass.
    pub fn count(&mut self, forward: usize, backward: usize) {
        self.operations = forward + if self.backward { backward } else { 0 };
    }

    pub fn expect_room(&self, shape: Shape) -> Result<()> {
        match self.held + bytes(shape) < MOST_BYTES {
            true => Ok(()),
            false => Err(Error::Bench(format!("it needs {} GiB or more", MOST_BYTES >> 30))),
        }
    }

    /// Never zeros: they draw less power, so a GPU multiplies them faster than real data.
    pub fn values(&mut self, shape: Shape, reach: f32) -> Result<Vec<f32>> {
        self.expect_room(shape)?;
        let count = shape[0] * shape[1];
        let mut values =
            self.inputs.values(count.min(PERIOD), reach).repeat(count.div_ceil(PERIOD));
        values.truncate(count);
        Ok(values)
    }

    /// Values for weights that take inputs of [`Setup::random`] to outputs of variance one.
    pub fn weight_values(&mut self, shape: Shape) -> Result<Vec<f32>> {
        self.values(shape, 3.0 / (shape[1] as f32).sqrt())
    }

    pub fn input(&mut self, values: &[f32], columns: usize) -> Result<Tensor> {
        let shape = [values.len() / columns, columns];
        self.held += bytes(shape);
        self.traffic += bytes(shape);
        self.device.upload(values, shape)
    }

    /// An input of values between −1 and 1.
    pub fn random(&mut self, shape: Shape) -> Result<Tensor> {
        let values = self.values(shape, 1.0)?;
        self.input(&values, shape[1])
    }

    /// An input that is written too.
    pub fn updated(&mut self, shape: Shape) -> Result<Tensor> {
        self.traffic += bytes(shape);
        self.random(shape)
    }

    /// Memory between two kernels. It is not traffic, since fusing them would spare it.
    pub fn intermediate(&mut self, shape: Shape) -> Result<Tensor> {
        self.expect_room(shape)?;
        self.held += bytes(shape);
        let tensor = self.device.allocate(shape)?;
        self.device.kernels().fill(f32::NAN, &tensor)?;
        Ok(tensor)
    }

    /// Every value of it must be written.
    pub fn output(&mut self, shape: Shape) -> Result<Tensor> {
        self.traffic += bytes(shape);
        let tensor = self.intermediate(shape)?;
        self.checks.written(&tensor);
        Ok(tensor)
    }

    /// An output for each of `inputs`' gradients, if there is a backward pass.
    pub fn gradients<const N: usize>(
        &mut self,
        inputs: [&Tensor; N],
    ) -> Result<Option<[Tensor; N]>> {
        let wanted = inputs.iter().filter(|_| self.backward).collect::<Vec<_>>();
        let outputs = wanted.iter().map(|x| self.output(x.shape())).collect::<Result<Vec<_>>>()?;
        Ok(outputs.try_into().ok())
    }

    pub fn indices(&mut self, ids: &[u32]) -> Result<Indices> {
        self.held += size_of_val(ids);
        self.device.indices(ids)
    }

    /// Packed in advance. For a cold case there are so many copies that none is still cached when
    /// its turn comes again, just as with a model's layers.
    pub fn weights(&mut self, values: &[f32], depth: usize) -> Result<Rotation> {
        let (device, precision) = (&self.device, self.precision);
        let shape = [values.len() / depth, depth];
        let mut copies = vec![device.freeze(values, shape, precision)?];
        let length = copies[0].byte_length();
        self.held += length;
        self.traffic += length;
        if (1..=MOST_COPIES * length).contains(&self.cold_bytes) {
            let packed = copies[0].to_bytes()?;
            for _ in 0..self.cold_bytes / length {
                let mut pages = Pages::zeroed(length);
                pages.as_mut().copy_from_slice(&packed);
                copies.push(
                    device.adopt(Arc::new(pages), shape, precision)?.expect("the same shape"),
                );
            }
            self.cold_traffic += length;
            self.copies = copies.len();
        }
        let packed = |copy| Weights::Frozen(copy).packed(device, precision);
        Ok(Rotation { copies: copies.into_iter().map(packed).collect::<Result<_>>()?, turn: 0 })
    }
}
