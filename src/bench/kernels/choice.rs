//! Which cases run, and on what.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, ensure};
use emend_engine::bench::{BART_BASE, BART_LARGE, Case, TINY};
use emend_engine::{Device, Isa, Precision};

use crate::options::DeviceOptions;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Cache {
    Warm,
    Cold,
}

#[derive(clap::Args)]
pub struct Choice {
    /// Only the cases whose names contain all of these. A whole name chooses that case alone
    filter: Vec<String>,
    /// Leave out the cases whose names contain any of these
    #[arg(long, value_name = "WORD,...", value_delimiter = ',')]
    skip: Vec<String>,
    /// Change dimensions of the chosen cases, as in rows=256,depth=512
    #[arg(long, value_name = "NAME=SIZE,...", value_delimiter = ',', value_parser = dimension)]
    shape: Vec<(String, usize)>,
    /// Run every chosen case with warm or cold caches [default: warm, and small products cold too]
    #[arg(long, value_delimiter = ',')]
    cache: Vec<Cache>,
    /// Use shapes that are small enough for the CUDA simulator
    #[arg(long)]
    pub tiny: bool,
    /// Precisions of matrix products: f32, bf16 or int8 [default: int8, and bf16 on a GPU]
    #[arg(long, value_delimiter = ',')]
    precision: Vec<Precision>,
    /// Where to compute: auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: String,
    /// The CPU's instruction sets: portable, avx2, avx512 or avx512-bf16 [default: the best]
    #[arg(long, value_delimiter = ',', value_parser = Isa::named)]
    isa: Vec<Isa>,
    /// Numbers of CPU threads [default: one for each core]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Vec<u16>,
}

fn dimension(text: &str) -> Result<(String, usize)> {
    let (name, size) = text.split_once('=').context("expected NAME=SIZE")?;
    Ok((name.to_owned(), size.parse()?))
}

/// What is to run on one device.
pub struct Plan {
    pub device: Device,
    pub runs: Vec<(Case, Precision)>,
}

impl Choice {
    /// Never empty, and neither is any plan.
    pub fn plans(&self) -> Result<Vec<Plan>> {
        self.devices()?.into_iter().map(|device| self.plan(device)).collect()
    }

    fn devices(&self) -> Result<Vec<Device>> {
        let name = if self.device == "auto" && !self.isa.is_empty() { "cpu" } else { &self.device };
        // A GPU lacks only int8, and an old one bf16 too.
        let rarest =
            Precision::ALL.into_iter().rfind(|precision| self.precision.contains(precision));
        let mut devices = Vec::new();
        for index in 0..self.threads.len().max(1) {
            let device =
                DeviceOptions::new(name, self.threads.get(index).copied()).device(rarest)?;
            let Some(threads) = device.threads() else {
                ensure!(self.isa.is_empty(), "--isa is for the CPU, not for {device}");
                return Ok(vec![device]);
            };
            for &isa in &self.isa {
                devices.push(Device::cpu(isa, threads)?);
            }
            devices.extend(self.isa.is_empty().then_some(device));
        }
        Ok(devices)
    }

    fn plan(&self, device: Device) -> Result<Plan> {
        let usual = [device.inference_precision()];
        let precisions = if self.precision.is_empty() { &usual[..] } else { &self.precision };
        precisions.iter().try_for_each(|&precision| device.expect_precision(precision))?;
        let (mut runs, mut seen) = (Vec::new(), HashSet::new());
        for case in self.cases(&device)? {
            for precision in precisions.iter().map(|&asked| case.precision(&device, asked)) {
                if seen.insert(format!("{case} {precision}")) {
                    runs.push((case.clone(), precision));
                }
            }
        }
        Ok(Plan { device, runs })
    }

    /// Cases are chosen by their usual shapes, and then reshaped. So some may repeat.
    fn cases(&self, device: &Device) -> Result<Vec<Case>> {
        let sizes = if self.tiny { &[TINY][..] } else { &[BART_BASE, BART_LARGE] };
        let mut cases: Vec<Case> = sizes.iter().flat_map(|size| size.cases(device)).collect();
        if !self.cache.is_empty() {
            let with = |case: &Case, cache| Case::with_cold(case, matches!(cache, Cache::Cold));
            cases = cases
                .iter()
                .flat_map(|case| self.cache.iter().map(|&cache| with(case, cache)))
                .collect();
        }
        let whole = self.filter.join(" ");
        let is_exact = cases.iter().any(|case| case.to_string() == whole);
        cases.retain(|case| {
            let name = case.to_string();
            if is_exact {
                name == whole
            } else {
                self.filter.iter().all(|word| name.contains(word))
            }
        });
        ensure!(!cases.is_empty(), "no case's name contains `{}`", self.filter.join("` and `"));
        cases.retain(|case| !self.skip.iter().any(|word| case.to_string().contains(word)));
        ensure!(!cases.is_empty(), "--skip leaves no case");

        for (name, size) in &self.shape {
            let dimensions = cases.iter_mut().flat_map(|case| &mut case.dimensions);
            let changed =
                dimensions.filter(|(own, _)| own == name).map(|own| own.1 = *size).count();
            ensure!(changed > 0, "no chosen case has the dimension `{name}`: --list shows theirs");
        }
        for case in &cases {
            case.validate().map_err(|cause| anyhow!("{case}: {cause}"))?;
        }
        Ok(cases)
    }
}
