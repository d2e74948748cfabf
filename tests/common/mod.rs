//! Running the executable.
// Each test file uses only some of these.
#![allow(dead_code)]

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

pub const TINY_BART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tiny-bart");

/// The executable, blind to any GPU, so that tests give the same results on every machine.
pub fn emend() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_emend"));
    command.env("CUDA_VISIBLE_DEVICES", "");
    command
}

/// Returns standard output.
#[track_caller]
pub fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Asserts exit status 1, no output, and one error message that contains `cause`.
#[track_caller]
pub fn fails(command: &mut Command, cause: &str) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let message = String::from_utf8_lossy(&stderr);
    assert_eq!(status.code(), Some(1), "{message}");
    assert!(message.contains(cause) && message.matches("error: ").count() == 1, "{message}");
    assert!(stdout.is_empty());
}

/// The executable with the CUDA simulator in place of a driver.
pub fn simulated() -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda-sim/run"));
    command.arg(env!("CARGO_BIN_EXE_emend")).env_remove("CUDA_VISIBLE_DEVICES");
    command
}

/// A folder with the tiny BART and the parser's layers that go on top of it.
pub fn tiny_parser() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let fixtures =
        ["tiny-bart", "tiny-parser"].map(|name| Path::new(TINY_BART).with_file_name(name));
    for file in fixtures.iter().flat_map(|path| fs::read_dir(path).unwrap()).map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    folder
}
