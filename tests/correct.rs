//! `emend correct` from end to end. The model has random weights, so these tests are about what
//! must hold whatever a model writes.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;

const MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tiny-bart");

fn start(args: &[&str]) -> Child {
    Command::new(env!("CARGO_BIN_EXE_emend"))
        .args(["correct", "--model", MODEL])
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn run(args: &[&str], input: &[u8]) -> Output {
    let mut child = start(args);
    // A run that refuses its arguments or input stops reading.
    child.stdin.take().unwrap().write_all(input).ok();
    child.wait_with_output().unwrap()
}

fn correct(args: &[&str], input: &str) -> String {
    let output = run(args, input.as_bytes());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn assert_fails(output: &Output, status: i32, cause: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{message}");
    assert!(message.contains(cause), "{message}");
    assert!(output.stdout.is_empty());
}

#[test]
fn a_babbling_model_cannot_damage_a_document() {
    let document = "\u{feff}# Our trip\r\n\r\nWe walked to the old\r\nmill with `map.txt` 🙂.  \r\n```\r\ncode\r\n```";
    assert_eq!(correct(&[], document), document);
    assert_eq!(correct(&["--format", "diff"], document), "");
    assert_eq!(correct(&[], ""), "");
}

#[test]
fn json_edits_turn_the_source_into_the_text_output() {
    let input = "Él go home.\n\nIt rain.\n";
    let text = correct(&["--plain", "--lines"], input);
    let json = correct(&["--plain", "--lines", "--format", "json"], input);
    assert_eq!(json.lines().count(), 3);
    for ((report, source), expected) in json.lines().zip(input.lines()).zip(text.lines()) {
        let report: Value = serde_json::from_str(report).unwrap();
        let mut patched = source.to_owned();
        for edit in report["edits"].as_array().unwrap().iter().rev() {
            let offset = |key: &str| edit[key].as_u64().unwrap() as usize;
            patched.replace_range(
                offset("start")..offset("end"),
                edit["replacement"].as_str().unwrap(),
            );
        }
        assert_eq!([&report["source"], &report["corrected"]], [source, expected]);
        assert_eq!(patched, expected);
    }
}

#[test]
fn output_does_not_depend_on_the_run_the_batch_or_the_draft() {
    let input = "It rain.\n\nThe boats is late again.\n \t\nNo.\n".repeat(3);
    let run = |extra: &[&str]| correct(&[&["--plain", "--lines"], extra].concat(), &input);
    let expected = run(&[]);
    let blanks = |text: &str| {
        text.lines().skip(1).step_by(5).chain(text.lines().skip(3).step_by(5)).collect::<String>()
    };
    assert_eq!((expected.lines().count(), blanks(&expected)), (15, blanks(&input)));
    for extra in [
        &[][..],
        &["--batch-size", "1"],
        &["--batch-size", "4"],
        &["--no-draft"],
        &["--threads", "1"],
    ] {
        assert_eq!(run(extra), expected, "{extra:?}");
    }
}

#[test]
fn each_line_has_its_place_in_every_format() {
    let input = "It rain .\n\nWe goes .";
    assert_eq!(correct(&["--tokenized", "--plain", "--nbest", "2"], input).lines().count(), 6);
    let m2 = correct(&["--tokenized", "--format", "m2"], input);
    assert_eq!(
        m2.lines().filter_map(|line| line.strip_prefix("S ")).collect::<Vec<_>>(),
        ["It rain .", "", "We goes ."]
    );
}

#[test]
fn several_files_are_read_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("numbers.txt");
    fs::write(&path, "1").unwrap();
    let path = path.to_str().unwrap();
    assert_eq!(correct(&["--lines", path, "-", path], "2\n"), "1\n2\n1");
    assert_eq!(correct(&["--format", "json", path, "-"], "").lines().count(), 2);
}

#[test]
fn bad_input_is_refused_before_any_output() {
    let folder = tempfile::tempdir().unwrap();
    let [good, bad, missing] =
        ["good", "bad", "missing"].map(|name| folder.path().join(name).display().to_string());
    fs::write(&good, "Fine.\n").unwrap();
    fs::write(&bad, b"Fine.\ncaf\xe9\n").unwrap();
    assert_fails(&run(&[&good, &bad], b""), 1, "bad, line 2: not valid UTF-8");
    assert_fails(&run(&[&good, &missing], b""), 1, "missing: ");
    assert_fails(&run(&[], b"\xff\xfeA\0"), 1, "standard input, line 1: not valid UTF-8");
    assert_fails(&run(&["--format", "json"], &vec![b'\n'; 50_000_001]), 1, "limited to 50 MB");
}

#[test]
fn wrong_usage_has_status_2() {
    assert_fails(&run(&["--lines", "--beam", "2", "--nbest", "3"], b""), 2, "larger than --beam");
    assert_fails(&run(&["--nbest", "2"], b""), 2, "--nbest needs");
    assert_fails(&run(&["--threshold", "50"], b""), 2, "from 0 to 1");
    assert_fails(&run(&["--batch-size", "0"], b""), 2, "--batch-size");
}

#[test]
fn a_line_is_answered_at_once_and_a_closed_pipe_ends_quietly() {
    let mut child = start(&[]);
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(b"1.\n").unwrap();
    let mut answer = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut answer).unwrap();
    assert_eq!(answer, "1.\n");

    // Standard input stays open, so only the failed write can end the run.
    stdin.write_all(b"2.\n").unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
