//! `emend selftest`

use std::io::{self, Write};

use anyhow::{Result, ensure};

use crate::options::DeviceOptions;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    device: DeviceOptions,
}

pub fn run(args: Args) -> Result<()> {
    let device = args.device.device()?;
    let mut out = io::stdout().lock();
    writeln!(out, "device: {device}")?;
    let (mut passed, mut failed) = (0, 0);
    for outcome in device.selftest() {
        let (verdict, count) =
            if outcome.passed() { ("ok", &mut passed) } else { ("FAILED", &mut failed) };
        *count += 1;
        writeln!(
            out,
            "{:<30} {verdict:<6} error {:.1e} (limit {:.0e})",
            outcome.name, outcome.error, outcome.tolerance
        )?;
    }
    writeln!(out, "{passed} passed, {failed} failed")?;
    ensure!(failed == 0, "{failed} kernel checks failed on {device}");
    Ok(())
}
