//! Turns stored tensors into layers: packed for inference, or ready for one kind of training.

mod classifier;
mod heads;
mod packing;

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use emend_engine::{Device, Precision, Shape, Tensor, Weights};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::layers::{LayerNorm, Linear, LowRank};
use crate::packed_cache::PackedCache;
use crate::tensor_file::TensorFile;
use crate::{Lora, Pretrained, parser, syntax};
pub(crate) use heads::{HeadFiles, Start};

/// Which weights will learn.
#[derive(Clone, Copy, Debug)]
pub enum Tuning {
    /// None. An adapter is merged in.
    Frozen,
    /// All. An adapter is merged in first.
    Full,
    /// An adapter on every attention and feed-forward matrix. One that is already there continues.
    Lora { lora: Lora, seed: u64 },
    /// Only the layers that emend adds, such as DepGCN. An adapter is merged in.
    Heads,
}

pub struct Parameter {
    pub name: String,
    /// As stored: a vector has one dimension.
    pub shape: Vec<usize>,
    pub tensor: Tensor,
    pub learns: bool,
}

impl Parameter {
    /// Whether it is in the layers that a parser adds to its encoder, or in DepGCN.
    pub fn is_head(&self) -> bool {
        [parser::PREFIX, syntax::PREFIX].iter().any(|prefix| self.name.starts_with(prefix))
    }

    /// Whether it is in such a head, or in the layers that a classifier adds.
    pub fn is_added(&self) -> bool {
        self.is_head() || self.name.contains("classifier.")
    }
}

/// The tensors that a tuned model saves, under transformers' or PEFT's names.
#[derive(Default)]
pub struct Parameters {
    pub(crate) all: Vec<Parameter>,
    pub(crate) lora: Option<Lora>,
    pub(crate) heads: Option<HeadFiles>,
    /// The model is saved as a sequence classifier.
    pub(crate) classifies: bool,
    /// Only the heads learn, so the rest is saved as it came.
    pub(crate) keeps_base: bool,
    /// The parser that a SynGEC model is saved with.
    pub(crate) parser: Option<Pretrained>,
}

impl Parameters {
    pub fn learning(&self) -> impl Iterator<Item = &Parameter> {
        self.all.iter().filter(|parameter| parameter.learns)
    }
}

pub struct Loader<'a> {
    files: &'a Pretrained,
    device: &'a Device,
    precision: Precision,
    tuning: Tuning,
    cache: Option<PackedCache>,
    parameters: Parameters,
    /// Stored names that the model has asked for.
    known: HashSet<String>,
}

impl<'a> Loader<'a> {
    pub fn new(
        files: &'a Pretrained,
        device: &'a Device,
        precision: Precision,
        tuning: Tuning,
    ) -> Result<Self> {
        let (mut cache, mut parameters) = (None, Parameters::default());
        match (tuning, files.cache_key) {
            (Tuning::Frozen, Some(key)) => cache = Some(PackedCache::open(key, device, precision)?),
            (Tuning::Lora { lora, .. }, _) => {
                if let Some(found) = files.adapter.as_ref().map(|adapter| adapter.lora) {
                    ensure!(
                        found == lora,
                        "the model has an adapter of rank {} and alpha {}: continue with those, or export it first",
                        found.rank,
                        found.alpha
                    );
                }
                parameters.lora = Some(lora);
            }
            (Tuning::Heads, _) => parameters.keeps_base = true,
            _ => {}
        }
        Ok(Self { files, device, precision, tuning, cache, parameters, known: HashSet::new() })
    }

    /// Checks that the files hold no layer that the model lacks, and updates the packed cache.
    pub fn finish(self) -> Result<Parameters> {
        let stray = |name: &String| !self.known.contains(name);
        if let Some(weights) = self.files.weights.file()
            && let Some(name) =
                weights.tensor_names().iter().find(|name| name.contains("layer") && stray(name))
        {
            bail!("{} holds {name}, which its configuration has no place for", weights.name());
        }
        if let Some(adapter) = &self.files.adapter
            && let Some(name) = adapter.tensors.tensor_names().into_iter().find(stray)
        {
            bail!(
                "{} holds {name}, which is not a LoRA factor of this model's layers",
                adapter.tensors.name()
            );
        }
        if let Some(Err(error)) = self.cache.map(|cache| cache.save()) {
            eprintln!("note: the next start will be slow too: {error:#}");
        }
        Ok(self.parameters)
    }

    pub(crate) fn device(&self) -> &Device {
        self.device
    }

    /// Lets the files hold a part of the model that is not wanted: the tensors whose names
    /// contain `part`.
    pub(crate) fn leave_out(&mut self, part: &str) {
        let adapted = self.files.adapter.iter().map(|adapter| &adapter.tensors);
        let names = adapted.chain(self.files.weights.file()).flat_map(TensorFile::tensor_names);
        self.known.extend(names.filter(|name| name.contains(part)));
    }

    /// Whether the base's weights have a tensor of this name.
    pub(crate) fn holds(&self, name: &str) -> bool {
        self.files.weights.file().is_some_and(|file| file.contains(name))
    }

    pub(crate) fn linear(&mut self, layer: &str, shape: Shape) -> Result<Linear> {
        let unbiased = self.unbiased(layer, shape)?;
        Ok(Linear { bias: Some(self.tensor(&format!("{layer}.bias"), &shape[..1])?), ..unbiased })
    }

    pub(crate) fn unbiased(&mut self, layer: &str, shape: Shape) -> Result<Linear> {
        let name = format!("{layer}.weight");
        let stored = self.stored_name(&[&name])?;
        let files = self.files;
        if let Some(adapter) = &files.adapter {
            self.known.extend(adapter.lora.factors(layer, shape).map(|(name, _)| name));
        }
        let low_rank = match self.tuning {
            Tuning::Lora { lora, seed } => Some(self.low_rank(layer, shape, lora, seed)?),
            _ => None,
        };
        let to_merge = files.adapter.as_ref().filter(|_| low_rank.is_none());
        let weights = self.weights(&name, shape, || {
            let mut values = files.weights.read(&stored, &shape)?;
            to_merge.map_or(Ok(()), |adapter| adapter.merge_into(layer, shape, &mut values))?;
            Ok(values)
        })?;
        Ok(Linear { weights, bias: None, low_rank })
    }

    pub(crate) fn layer_norm(&mut self, layer: &str, width: usize) -> Result<LayerNorm> {
        Ok(LayerNorm {
            gain: self.tensor(&format!("{layer}.weight"), &[width])?,
            bias: self.tensor(&format!("{layer}.bias"), &[width])?,
            epsilon: self.files.architecture.epsilon(),
        })
    }

    /// A matrix that several layers share. Files store it under any one of its `names`.
    pub(crate) fn tied(&mut self, names: &[&str], shape: Shape) -> Result<Weights> {
        let (stored, files) = (self.stored_name(names)?, self.files);
        self.weights(names[0], shape, || files.weights.read(&stored, &shape))
    }

    /// A vector or table that stays in f32.
    pub(crate) fn tensor(&mut self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let stored = self.stored_name(&[name])?;
        let values = self.files.weights.read(&stored, shape)?;
        self.upload(name, shape, &values, matches!(self.tuning, Tuning::Full))
    }

    /// A row that never learns, and is zero if the file lacks it.
    pub(crate) fn constant(&mut self, name: &str, width: usize) -> Result<Tensor> {
        let shape = [1, width];
        let values = match self.holds(name) {
            true => self.files.weights.read(name, &shape)?,
            false => vec![0.0; width],
        };
        self.upload(name, &shape, &values, false)
    }

    fn weights(
        &mut self,
        name: &str,
        shape: Shape,
        read: impl FnOnce() -> Result<Vec<f32>>,
    ) -> Result<Weights> {
        let (device, precision) = (self.device, self.precision);
        Ok(match self.tuning {
            Tuning::Full => Weights::Dense(self.upload(name, &shape, &read()?, true)?),
            Tuning::Lora { .. } | Tuning::Heads => {
                Weights::Frozen(device.freeze_for_training(&read()?, shape, precision)?)
            }
            Tuning::Frozen => {
                let pack = || Ok(device.freeze(&read()?, shape, precision)?);
                Weights::Frozen(match &mut self.cache {
                    Some(cache) => cache.get_or_pack(name, (device, shape, precision), pack)?,
                    None => pack()?,
                })
            }
        })
    }

    /// A starts uniform in ±1/√inputs and B at zero, as in PEFT, so training starts from the base.
    fn low_rank(&mut self, layer: &str, shape: Shape, lora: Lora, seed: u64) -> Result<LowRank> {
        let stored =
            self.files.adapter.as_ref().map(|adapter| adapter.factors(layer, shape)).transpose()?;
        let [a, b] = stored.flatten().unwrap_or_else(|| {
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            rng.set_stream(self.parameters.all.len() as u64);
            let reach = 1.0 / (shape[1] as f32).sqrt();
            let a = (0..lora.rank * shape[1]).map(|_| rng.random_range(-reach..reach));
            [a.collect(), vec![0.0; shape[0] * lora.rank]]
        });
        let [(a_name, a_shape), (b_name, b_shape)] = lora.factors(layer, shape);
        Ok(LowRank {
            down: Weights::Dense(self.upload(&a_name, &a_shape, &a, true)?),
            up: Weights::Dense(self.upload(&b_name, &b_shape, &b, true)?),
            scale: lora.scale(),
        })
    }

    fn upload(
        &mut self,
        name: &str,
        shape: &[usize],
        values: &[f32],
        learns: bool,
    ) -> Result<Tensor> {
        let columns = shape[shape.len() - 1];
        let tensor = self.device.upload(values, [values.len() / columns, columns])?;
        let tensor = if learns { tensor.tracked() } else { tensor };
        if learns || matches!(self.tuning, Tuning::Full) {
            self.parameters.all.push(Parameter {
                name: name.to_owned(),
                shape: shape.to_vec(),
                tensor: tensor.clone(),
                learns,
            });
        }
        Ok(tensor)
    }

    fn stored_name(&mut self, names: &[&str]) -> Result<String> {
        let Some(weights) = self.files.weights.file() else { return Ok(names[0].to_owned()) };
        let mut spellings = names.iter().flat_map(|name| self.files.architecture.spellings(name));
        let found = spellings.find(|name| weights.contains(name));
        let found = found.with_context(|| {
            format!("{} has no tensor {}, which its configuration needs", weights.name(), names[0])
        })?;
        self.known.insert(found.clone());
        Ok(found)
    }
}
