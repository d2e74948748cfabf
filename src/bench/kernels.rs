//! `emend bench kernels`

mod choice;
mod compare;
mod plot;
mod record;
mod table;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use emend_engine::bench::{BEYOND_CACHES, Bench};
use emend_models::atomic;
use emend_text::output::visible_lines;

use crate::output::Output;
use choice::{Choice, Plan};
use compare::Baseline;
use record::Record;
use table::Table;

/// What stands for main memory with `--tiny`, which tests the command and measures nothing useful.
const TINY_COLD_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    /// Name the chosen cases and their dimensions, and run nothing
    #[arg(long, conflicts_with_all = ["json", "plot", "compare", "calls", "load"])]
    list: bool,
    /// Print one JSON object for each case
    #[arg(long)]
    json: bool,
    /// Draw the roofline plot as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Compare with an earlier run's --json output, and fail if a case got slower
    #[arg(long, value_name = "OLD.json")]
    compare: Option<PathBuf>,
    /// A change counts if it is more than this plus both runs' spreads
    #[arg(long, value_name = "PERCENT", default_value_t = 5, requires = "compare")]
    tolerance: u16,
    /// Report on saved --json output, and run nothing
    #[arg(long, value_name = "NEW.json", conflicts_with = "Choice")]
    load: Option<PathBuf>,
    /// Check one case and call it N more times, with no timing or probes: for perf or ncu
    #[arg(long, value_name = "N", conflicts_with_all = ["json", "plot", "compare", "load"])]
    calls: Option<usize>,
}

pub fn run(args: Args) -> Result<()> {
    let baseline = args.compare.as_deref().map(Baseline::read).transpose()?;
    let (mut out, mut table, mut records) = (Output::guarded(), Table::default(), Vec::new());
    let mut report = |record: Record| -> Result<()> {
        match args.json {
            true => writeln!(out, "{}", serde_json::to_string(&record)?)?,
            false => table.write_row(&mut out, &record)?,
        }
        records.push(record);
        Ok(out.flush()?)
    };

    if let Some(path) = &args.load {
        record::read(path)?.into_iter().try_for_each(&mut report)?;
    } else {
        let plans = args.choice.plans()?;
        let cold_bytes = if args.choice.tiny { TINY_COLD_BYTES } else { BEYOND_CACHES };
        if args.list {
            return list(&plans[0]);
        } else if let Some(calls) = args.calls {
            return call_alone(&plans, cold_bytes, calls);
        }
        let is_simulated = plans[0].device.is_simulated();
        ensure!(!is_simulated || args.plot.is_none(), "the simulator has no roofline to plot");
        for Plan { device, runs } in plans {
            let mut bench = Bench::new(&device, cold_bytes);
            for (case, precision) in runs {
                let measured = bench.measure(&case, precision);
                let measured = measured.with_context(|| format!("{case}, in {precision}"))?;
                report(Record::new(&case, &device, measured))?;
            }
        }
    }
    table.finish(&mut out)?;
    out.flush()?;

    if let Some(path) = &args.plot {
        atomic::write_bytes(path, plot::draw(&records)?.as_bytes())?;
    }
    let Some(baseline) = baseline else { return Ok(()) };
    let tolerance = f64::from(args.tolerance) / 100.0;
    let (changes, verdict) = baseline.compare(&records, tolerance);
    // Standard output stays valid JSON.
    if args.json {
        io::stderr().write_all(visible_lines(&changes).as_bytes())?;
    } else {
        out.write_all(changes.as_bytes())?;
        out.flush()?;
    }
    verdict
}

fn list(plan: &Plan) -> Result<()> {
    let mut lines: Vec<String> = Vec::new();
    for (case, _) in &plan.runs {
        let sizes = case.dimensions.iter().map(|(name, size)| format!("{name}={size}"));
        lines.push(format!("{:<70} {}\n", case.to_string(), sizes.collect::<Vec<_>>().join(",")));
    }
    lines.dedup();
    Ok(io::stdout().write_all(lines.concat().as_bytes())?)
}

fn call_alone(plans: &[Plan], cold_bytes: usize, calls: usize) -> Result<()> {
    let count: usize = plans.iter().map(|plan| plan.runs.len()).sum();
    ensure!(count == 1, "--calls takes one case, and {count} are chosen: give a name from --list");
    let (device, (case, precision)) = (&plans[0].device, &plans[0].runs[0]);
    let profile = Bench::new(device, cold_bytes).repeat(case, *precision, calls);
    let error = profile.with_context(|| case.to_string())?.error;
    let done = format!("checked (error {error:.1e}), then called {calls} times");
    Ok(writeln!(io::stdout(), "{case}, in {precision} on {device}: {done}")?)
}
