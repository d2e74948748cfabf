//! `emend bench` on models

mod common;

use std::fs;

use common::{TINY_BART, emend, fails, succeeds, tiny_parser};
use serde_json::Value;

#[test]
fn decoding_is_timed_and_its_output_shown() {
    let input = tempfile::NamedTempFile::new().unwrap();
    let mut command = emend();
    command.args(["bench", "decode", "--device", "cpu", "--model", TINY_BART]).arg(input.path());
    fails(&mut command, "no sentences");

    fs::write(&input, "He see a dog.\n").unwrap();
    assert!(succeeds(&mut command).contains("sentences/s"));
    let report = succeeds(command.args(["--json", "--beam", "2", "--rounds", "3"]));
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["outputs"][0], "He sees a dog.");
    assert!(report["seconds"].as_f64() > Some(0.0) && report["tokens"][0].as_u64() > Some(4));
    let too_wide = emend().args(["bench", "decode", "--beam", "100"]).output().unwrap();
    assert_eq!(too_wide.status.code(), Some(2));
}

#[test]
fn parsing_is_timed() {
    let input = tempfile::NamedTempFile::new().unwrap();
    let (mut command, parser) = (emend(), tiny_parser());
    command.args(["bench", "parse", "--json", "--model"]).args([parser.path(), input.path()]);
    fails(&mut command, "no sentences");

    fs::write(&input, "He see a dog .\n\nGo\n").unwrap();
    let report: Value = serde_json::from_str(&succeeds(&mut command)).unwrap();
    assert!(report["seconds"].as_f64() > Some(0.0));
    assert_eq!([&report["sentences"], &report["words"]], [2, 6]);
    assert_eq!(report["precision"], "int8");
}
