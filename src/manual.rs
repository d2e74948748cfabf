//! `emend completions` and `emend man`: the command line's help, for shells and for `man`.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Command;

#[derive(clap::Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub struct Man {
    /// The folder to write to, such as ~/.local/share/man/man1
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn completions(args: Completions, mut emend: Command) -> Result<()> {
    // The generator panics if its output is closed.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut emend, "emend", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub fn man(Man { out }: Man, emend: Command) -> Result<()> {
    let written = fs::create_dir_all(&out).and_then(|()| clap_mangen::generate_to(emend, &out));
    written.with_context(|| format!("cannot write to {}", out.display()))
}
