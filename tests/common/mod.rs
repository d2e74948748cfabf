//! Running the executable.

use std::process::{Command, Output};

pub const TINY_BART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tiny-bart");

pub fn emend() -> Command {
    Command::new(env!("CARGO_BIN_EXE_emend"))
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
