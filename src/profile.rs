//! `--profile FILE`

use std::fmt::{self, Write as _};
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use emend_engine::profile::{self, Clock, MOST_SLICES, OPENING, Summary, Total};
use emend_text::lines;
use emend_text::output::visible_lines;
use emend_train::Place;

const TOP_KERNELS: usize = 12;

/// Runs a `command`, under the profiler if there is a `path` for the trace.
pub fn around(path: Option<&Path>, command: impl FnOnce() -> Result<()>) -> Result<()> {
    let Some(path) = path.map(own_path) else { return command() };
    let fault = || format!("cannot write the trace {}", path.display());
    create(&path).and_then(|file| Ok(profile::start(file)?)).with_context(fault)?;
    let outcome = command();
    let summary = profile::finish().with_context(fault);
    if let Ok(summary) = &summary {
        // One write, since a run's processes may share standard error.
        let _ = io::stderr().write_all(describe(summary, &path)?.as_bytes());
    }
    outcome.and(summary.map(drop))
}

/// Among several processes, rank 1 turns `trace.json` into `trace.rank1.json`.
fn own_path(path: &Path) -> PathBuf {
    // `train` itself reports a launcher's faulty variables, and other commands ignore them.
    let rank = Place::from_environment().ok().flatten().map_or(0, |place| place.rank);
    match (rank, path.extension()) {
        (0, _) => path.into(),
        (_, Some(end)) => path.with_extension(format!("rank{rank}.{}", end.display())),
        (_, None) => path.with_extension(format!("rank{rank}")),
    }
}

/// Replaces nothing but an older trace, since `correct --profile essay.txt` is an easy slip.
fn create(path: &Path) -> Result<File> {
    let is_special = fs::metadata(path).is_ok_and(|found| !found.is_file());
    ensure!(!is_special && !lines::is_stdin(path), "--profile takes an ordinary file");
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    // Some network file systems have no locks; only a lock that is held stops the command.
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        bail!("another process is writing it");
    }
    let mut start = Vec::new();
    (&file).take(OPENING.len() as u64).read_to_end(&mut start)?;
    ensure!(
        start.is_empty() || start == OPENING.as_bytes(),
        "the file exists and is not one of emend's traces: choose another name"
    );
    file.set_len(0)?;
    Ok(file)
}

fn describe(summary: &Summary, path: &Path) -> Result<String, fmt::Error> {
    let mut text = String::new();
    for (clock, mut kernels) in summary.kernels() {
        let seconds: f64 = kernels.iter().map(|(_, total)| total.time.as_secs_f64()).sum();
        if clock == Clock::Simulator {
            kernels.sort_by_key(|&(name, total)| (u64::MAX - total.calls, name));
            writeln!(text, "kernels on the simulator, which is no GPU and so has no times:")?;
            writeln!(text, "{:<20} {:>9}", "kernel", "calls")?;
        } else {
            let device = if clock == Clock::Gpu { "GPU" } else { "CPU" };
            let elapsed = summary.elapsed.as_secs_f64();
            writeln!(
                text,
                "kernels on the {device} took {seconds:.3} s in all, in a run of {elapsed:.3} s:"
            )?;
            writeln!(
                text,
                "kernel                   calls   total ms   share    mean µs    GOP/s"
            )?;
        }
        for &(name, total) in kernels.iter().take(TOP_KERNELS) {
            let times =
                if clock == Clock::Simulator { String::new() } else { times(total, seconds) };
            writeln!(text, "{name:<20} {:>9}{times}", total.calls)?;
        }
    }
    write!(text, "the trace is in {}", visible_lines(&path.display().to_string()))?;
    if summary.left_out > 0 {
        write!(text, ", with the first {MOST_SLICES} slices; {} are left out", summary.left_out)?;
    }
    Ok(text + "\n")
}

fn times(Total { calls, time, operations }: Total, all_seconds: f64) -> String {
    let seconds = time.as_secs_f64();
    let (share, mean) = (100.0 * seconds / all_seconds, 1e6 * seconds / calls as f64);
    let columns = format!(" {:>10.2} {share:>6.1}% {mean:>10.1}", 1e3 * seconds);
    match operations {
        0 => columns,
        _ => format!("{columns} {:>8.1}", operations as f64 / seconds / 1e9),
    }
}
