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
    let device = args.device.device(None)?;
    let mut out = io::stdout().lock();
    writeln!(out, "device: {device}")?;
    let (mut passed, mut failed) = (0, 0);
    for outcome in device.selftest() {
        let (verdict, count) =
            if outcome.passed() { ("ok", &mut passed) } else { ("FAILED", &mut failed) };
        *count += 1;
        let detail = match &outcome.error {
            Ok(error) => format!("error {error:.1e} (limit {:.0e})", outcome.tolerance),
            Err(cause) => cause.to_string(),
        };
        writeln!(out, "{:<30} {verdict:<6} {detail}", outcome.name)?;
    }
    writeln!(out, "{passed} passed, {failed} failed")?;
    ensure!(failed == 0, "{failed} kernel checks failed on {device}");
    Ok(())
}
