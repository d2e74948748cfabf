//! The results as a table for each device, a row at a time.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use super::record::Record;

const NAME_WIDTH: usize = 70;

#[derive(Default)]
pub struct Table {
    device: Option<String>,
    /// The ceilings that the rows so far have met, for the table's foot.
    compute: BTreeMap<String, f64>,
    main_memory: Option<f64>,
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{:.1} µs", 1e6 * seconds),
        _ => format!("{:.2} ms", 1e3 * seconds),
    }
}

fn write_line(out: &mut impl Write, name: &str, cells: [&str; 8], last: &str) -> Result<()> {
    let [precision, median, spread, operations, bytes, share, bound, peak] = cells;
    let line = format!(
        "{name:<NAME_WIDTH$} {precision:<4} {median:>10} {spread:>6} {operations:>8} {bytes:>7} \
         {share:>5} {bound:<7} {peak:>7}  {last}"
    );
    writeln!(out, "{}", line.trim_end())
}

impl Table {
    pub fn write_row(&mut self, out: &mut impl Write, record: &Record) -> Result<()> {
        if self.device.as_ref() != Some(&record.device) {
            self.start(out, record)?;
        }
        let [median, spread, operations, bytes, share, bound] = match record.rates {
            Some(rates) => {
                self.compute.insert(record.precision.clone(), rates.compute_ceiling);
                self.main_memory = Some(rates.main_memory_ceiling);
                [
                    duration(record.seconds),
                    format!("{:.1}%", 100.0 * record.spread),
                    format!("{:.1}", rates.operations_per_second / 1e9),
                    format!("{:.1}", rates.bytes_per_second / 1e9),
                    format!("{:.0}%", 100.0 * rates.roofline_share),
                    rates.bound().into(),
                ]
            }
            None => ["-"; 6].map(String::from),
        };
        let peak = format!("{:.1}", record.peak_bytes as f64 / 1e6);
        let launches = record.occupancy.iter();
        let launches: Vec<_> = launches
            .map(|launch| format!("{} {:.0}%", launch.kernel, 100.0 * launch.filled))
            .collect();
        let cells =
            [&record.precision, &median, &spread, &operations, &bytes, &share, &bound, &peak];
        write_line(out, &record.name, cells.map(String::as_str), &launches.join(", "))
    }

    fn start(&mut self, out: &mut impl Write, first: &Record) -> Result<()> {
        if self.device.is_some() {
            self.finish(out)?;
            writeln!(out)?;
        }
        self.device = Some(first.device.clone());
        let warning =
            if first.simulated { ", whose times mean nothing and are left out" } else { "" };
        writeln!(out, "device: {}{warning}", first.device)?;
        let titles = ["type", "median", "spread", "GFLOP/s", "GB/s", "roof", "bound", "peak MB"];
        write_line(out, "case", titles, if first.occupancy.is_empty() { "" } else { "occupancy" })
    }

    pub fn finish(&mut self, out: &mut impl Write) -> Result<()> {
        let Self { compute, main_memory: Some(memory), .. } = std::mem::take(self) else {
            return Ok(());
        };
        write!(out, "ceilings:")?;
        for (precision, rate) in compute {
            write!(out, " {precision} {:.0} GFLOP/s,", rate / 1e9)?;
        }
        writeln!(out, " main memory {:.1} GB/s", memory / 1e9)
    }
}
