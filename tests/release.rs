//! The release archive, made from the executable under test and a tiny model.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod common;

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use common::{TINY_BART, fails, succeeds};
use tempfile::tempdir;

fn build(out: &Path, glibc: &str) -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/release/build"));
    command.args(["--executable", env!("CARGO_BIN_EXE_emend"), "--glibc", glibc, "--out"]).arg(out);
    command.args(["--", "--model", TINY_BART, "--threads", "1"]);
    command
}

#[test]
fn the_unpacked_archive_corrects_text_and_has_its_manuals_and_licences() {
    let (out, prefix) = (tempdir().unwrap(), tempdir().unwrap());
    fails(&mut build(out.path(), "2.3"), "which is newer than 2.3");
    let archive = succeeds(&mut build(out.path(), "2.99"));
    let unpack = ["--strip-components=1", "-xf", archive.trim_end()];
    succeeds(Command::new("tar").args(unpack).current_dir(&prefix));

    let path = |name: &str| prefix.path().join(name);
    fs::write(path("input"), "He need a car.\n").unwrap();
    let mut emend = Command::new(path("bin/emend"));
    emend.env_clear().current_dir(&prefix).stdin(File::open(path("input")).unwrap());
    assert_eq!(succeeds(emend.args(["correct", "--threads=1"])), "He needs a car.\n");
    for (file, text) in [
        ("share/man/man1/emend.1", "emend\\-correct(1)"),
        ("share/man/man1/emend-correct.1", "\\-\\-beam"),
        ("share/bash-completion/completions/emend", "--beam"),
        ("share/zsh/site-functions/_emend", "--beam"),
        ("share/fish/vendor_completions.d/emend.fish", "-l beam"),
        ("share/doc/emend/crate-licences.txt", "\nring v"),
        ("share/doc/emend/assets/parser/README.md", "CC BY-SA"),
        ("lib/systemd/system/emend.service", "emend serve"),
    ] {
        assert!(fs::read_to_string(path(file)).unwrap().contains(text), "{file}");
    }
}
