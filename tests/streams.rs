//! How commands treat terminals, pipes that pause, and faults that come late in a file.

mod common;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use common::{emend, fails, succeeds, tiny_parser};
use serde_json::Value;
use tempfile::TempDir;

/// An escape sequence, its one-character form, and a change of writing direction.
const COMMANDS: [&str; 3] = ["\x1b[8m", "\u{9b}", "\u{202e}"];

/// The tiny parser's folder, with `text` in the file `input`.
fn folder(text: impl AsRef<[u8]>) -> TempDir {
    let folder = tiny_parser();
    fs::write(folder.path().join("input"), text).unwrap();
    folder
}

fn command(folder: &TempDir, arguments: &str) -> Command {
    let mut command = emend();
    command.args(arguments.split(' ')).current_dir(folder);
    command
}

/// What a terminal is sent, on standard output and standard error.
#[cfg(target_os = "linux")]
fn on_a_terminal(folder: &TempDir, arguments: &str, no_color: &str) -> String {
    let output = Command::new("script")
        .args(["--quiet", "--command", &format!("\"$EMEND\" {arguments}"), "/dev/null"])
        .envs([("EMEND", env!("CARGO_BIN_EXE_emend")), ("TINY_BART", common::TINY_BART)])
        .envs([("CUDA_VISIBLE_DEVICES", ""), ("NO_COLOR", no_color), ("SHELL", "/bin/sh")])
        .current_dir(folder)
        .output();
    String::from_utf8(output.expect("util-linux's `script` provides the terminal").stdout).unwrap()
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_gets_no_commands_from_the_text() {
    let folder = folder(format!("{} He see a dog .\n", COMMANDS.concat()));
    for (arguments, spelling) in [
        ("detect input --model .", r"\u{202e}"),
        ("detect input --model . --tokenized --format labels", r"\u{202e}"),
        ("detect input --model . --format json", r"\u202e"),
        ("parse input --model . --tokenized", r"\u{202e}"),
        ("parse input --model . --format svg", r"\u{202e}"),
        ("project --source input --target input --model .", r"\u{202e}"),
        ("edits --source input --target input --model .", r"\u{202e}"),
        ("correct input --model \"$TINY_BART\" --tokenized --format m2", r"\u{202e}"),
        ("correct input --model \"$TINY_BART\" --format json", r"\u202e"),
        ("edits --source input --target input --lang zh", r"\u{202e}"),
        ("noise input", r"\u{202e}"),
        ("score m2 --hyp input --gold input", r"\u{202e}"),
    ] {
        let shown = on_a_terminal(&folder, arguments, "");
        assert!(shown.contains(spelling), "{arguments}: {shown:?}");
        assert!(!COMMANDS.iter().any(|command| shown.contains(command)), "{arguments}: {shown:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_gets_underlines_unless_colour_is_declined() {
    let folder = folder("He see a dog at the café .\nShe likes cats , and they need it .\n");
    assert!(on_a_terminal(&folder, "detect input --model .", "").contains("\x1b[4;"));
    assert!(!on_a_terminal(&folder, "detect input --model .", "1").contains('\x1b'));
}

#[test]
fn a_program_gets_the_text_undamaged() {
    let word = COMMANDS.concat();
    let folder = folder(&word);
    let printed = |arguments| succeeds(&mut command(&folder, arguments));
    assert!(printed("parse input --model . --tokenized").starts_with(&format!("1\t{word}\t")));
    let report = printed("detect input --model . --format json");
    assert_eq!(serde_json::from_str::<Value>(&report).unwrap()["source"], word);
}

#[test]
fn parse_finds_a_late_fault_before_any_output() {
    let folder = folder(["1\tGo.\n\n".repeat(9000).as_bytes(), b"\xe9\n"].concat());
    for layout in ["", " --lines", " --conllu"] {
        let arguments = format!("parse input --model .{layout}");
        fails(&mut command(&folder, &arguments), "input, line 18001: not valid UTF-8");
    }
}

#[test]
fn a_line_is_answered_while_the_pipe_stays_open() {
    let folder = tiny_parser();
    for arguments in ["parse --lines --model .", "detect --lines --model ."] {
        let mut command = command(&folder, arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        writeln!(child.stdin.as_mut().unwrap(), "He see a dog.").unwrap();
        let (output, (sender, receiver)) = (child.stdout.take().unwrap(), mpsc::channel());
        thread::spawn(move || sender.send(BufReader::new(output).lines().next()));
        let answer = receiver.recv_timeout(Duration::from_secs(60));
        assert!(child.wait().unwrap().success());
        assert!(answer.unwrap().unwrap().unwrap().contains("dog"));
    }
}
