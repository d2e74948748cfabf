//! What a model's benchmark found, as lines of text or as one JSON object.

use std::fs;
use std::io::{self, Write};

use anyhow::Result;
use emend_engine::bench::compute_ceiling;
use emend_engine::{Device, Precision, profile};
use serde_json::{Value, json};

pub struct Figures {
    device: Device,
    precision: Precision,
    record: Value,
    lines: Vec<String>,
}

impl Figures {
    /// To be made as soon as the work ends, since it reads the peak of memory.
    pub fn new(device: &Device, precision: Precision) -> Self {
        let (host, gpu) = (peak_host_bytes(), device.peak_gpu_bytes());
        let record = json!({
            "device": device.to_string(),
            "precision": precision.to_string(),
            "simulated": device.is_simulated(),
            "peak_bytes": host,
            "peak_gpu_bytes": gpu,
        });
        let peaks = [(host, ""), (gpu, " on the GPU")].into_iter().filter_map(|(bytes, place)| {
            bytes.map(|bytes| format!("peak memory{place}: {:.1} MB", bytes as f64 / 1e6))
        });
        let device_line = format!("device: {device}, precision: {precision}");
        let lines = [device_line].into_iter().chain(peaks).collect();
        Self { device: device.clone(), precision, record, lines }
    }

    /// Adds the `fields` of a JSON object.
    pub fn fields(&mut self, fields: Value) {
        for (name, value) in fields.as_object().into_iter().flatten() {
            self.record[name] = value.clone();
        }
    }

    pub fn line(&mut self, line: String) {
        self.lines.push(line);
    }

    /// For what follows from a time. The simulator's are null, lest they be taken for a GPU's.
    pub fn timed(&mut self, fields: Value, line: String) {
        if self.device.is_simulated() {
            let names = fields.as_object().into_iter().flat_map(|fields| fields.keys());
            names.for_each(|name| self.record[name] = Value::Null);
        } else {
            self.fields(fields);
            self.line(line);
        }
    }

    /// There must be at least one sample.
    pub fn latency(&mut self, of: &str, mut seconds: Vec<f64>) {
        seconds.sort_by(f64::total_cmp);
        let all @ [p50, p90, p99, max] = [50, 90, 99, 100].map(|rank| percentile(&seconds, rank));
        let [a, b, c, d] = all.map(|seconds| 1e3 * seconds);
        self.timed(
            json!({ "latency": { "p50": p50, "p90": p90, "p99": p99, "max": max } }),
            format!("latency of {of}: p50 {a:.1} ms, p90 {b:.1} ms, p99 {c:.1} ms, max {d:.1} ms"),
        );
    }

    /// Sets the useful `operations`, which took `seconds`, against the device's measured ceiling.
    pub fn share_of_limit(&mut self, operations: f64, seconds: f64) -> Result<()> {
        let _scope = profile::scope("ceiling");
        let ceiling = match self.device.is_simulated() {
            true => f64::NAN,
            false => compute_ceiling(&self.device, self.precision)?,
        };
        let rate = operations / seconds;
        self.fields(json!({ "operations": operations }));
        self.timed(
            json!({ "ceiling": ceiling, "share_of_limit": rate / ceiling }),
            format!(
                "{:.1}% of the arithmetic limit: {:.1} of {:.1} GOP/s",
                100.0 * rate / ceiling,
                rate / 1e9,
                ceiling / 1e9
            ),
        );
        Ok(())
    }

    pub fn print(mut self, as_json: bool) -> Result<()> {
        if self.device.is_simulated() {
            self.line("the simulator is no GPU, and so has no times".into());
        }
        let text = if as_json { self.record.to_string() } else { self.lines.join("\n") };
        Ok(writeln!(io::stdout(), "{text}")?)
    }
}

/// By nearest rank: the least sample that `percent` in a hundred do not exceed.
fn percentile(sorted: &[f64], percent: usize) -> f64 {
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}

/// The most that the process has had resident, mapped weights included. Only Linux tells.
fn peak_host_bytes() -> Option<usize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(1024 * kibibytes.parse::<usize>().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_one_of_the_samples() {
        let samples: Vec<f64> = (1..=20).map(f64::from).collect();
        assert_eq!([50, 90, 99, 100].map(|rank| percentile(&samples, rank)), [10., 18., 20., 20.]);
        assert_eq!(percentile(&[7.0], 50), 7.0);
    }
}
