//! One case's results, as `--json` prints them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use emend_engine::Device;
use emend_engine::bench::{self, Case, Measurement, Roofline, Timing};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub operation: String,
    pub backward: bool,
    pub dimensions: BTreeMap<String, usize>,
    pub cold: bool,
    pub device: String,
    /// If so, the seconds are the simulator's, and there are no rates.
    pub simulated: bool,
    pub precision: String,
    pub seconds: f64,
    pub spread: f64,
    pub error: f64,
    pub operations: usize,
    pub bytes: usize,
    pub peak_bytes: usize,
    #[serde(flatten)]
    pub rates: Option<Rates>,
    pub occupancy: Vec<Occupancy>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Rates {
    pub operations_per_second: f64,
    pub bytes_per_second: f64,
    pub compute_ceiling: f64,
    pub memory_ceiling: f64,
    pub main_memory_ceiling: f64,
    pub roofline_share: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Occupancy {
    pub kernel: String,
    pub blocks: usize,
    pub threads: usize,
    pub limit: f64,
    pub filled: f64,
}

impl Rates {
    fn new(operations: usize, bytes: usize, seconds: f64, roofline: Roofline) -> Self {
        let [operations_per_second, bytes_per_second] =
            [operations, bytes].map(|n| n as f64 / seconds);
        Self {
            operations_per_second,
            bytes_per_second,
            compute_ceiling: roofline.compute,
            memory_ceiling: roofline.memory,
            main_memory_ceiling: roofline.main_memory,
            roofline_share: (operations_per_second / roofline.compute)
                .max(bytes_per_second / roofline.memory),
        }
    }

    /// Which ceiling is the nearer.
    pub fn bound(&self) -> &'static str {
        let computing = self.operations_per_second / self.compute_ceiling;
        if computing > self.bytes_per_second / self.memory_ceiling { "compute" } else { "memory" }
    }
}

impl Record {
    pub fn new(case: &Case, device: &Device, measured: Measurement) -> Self {
        let Measurement { profile, timing: Timing { median, spread }, roofline } = measured;
        let launch = |&bench::Occupancy { kernel, blocks, threads, limit, filled }| Occupancy {
            kernel: kernel.into(),
            blocks,
            threads,
            limit,
            filled,
        };
        let rates = Rates::new(profile.operations, profile.bytes, median, roofline);
        Self {
            name: case.to_string(),
            operation: case.operation.into(),
            backward: case.backward,
            dimensions: case.dimensions.iter().map(|&(name, size)| (name.into(), size)).collect(),
            cold: case.cold,
            device: device.to_string(),
            simulated: device.is_simulated(),
            precision: profile.precision.to_string(),
            seconds: median,
            spread,
            error: profile.error,
            operations: profile.operations,
            bytes: profile.bytes,
            peak_bytes: profile.peak_bytes,
            rates: (!device.is_simulated()).then_some(rates),
            occupancy: profile.occupancy.iter().map(launch).collect(),
        }
    }
}

/// Reads saved output, or several runs' end to end.
pub fn read(path: &Path) -> Result<Vec<Record>> {
    let file = path.display();
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {file}"))?;
    let stream = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let records: Vec<Record> = stream
        .into_iter()
        .collect::<Result<_, _>>()
        .with_context(|| format!("{file} is not the output of `bench kernels --json`"))?;
    ensure!(!records.is_empty(), "{file} has no cases");
    for Record { name, seconds, spread, .. } in &records {
        ensure!(*seconds > 0.0 && *spread >= 0.0, "{file}: `{name}` has an impossible time");
    }
    Ok(records)
}
