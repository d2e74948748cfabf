//! `emend bench`

mod common;

use std::fs;
use std::process::Command;

use common::{TINY_BART, emend, fails, succeeds, tiny_parser};
use serde_json::Value;

fn tiny_kernels(mut emend: Command, options: &str) -> Command {
    emend.args(["bench", "kernels", "--tiny"]).args(options.split_whitespace());
    emend
}

/// The cases' names, once each is seen to have a time.
fn timed_cases(emend: Command, options: &str) -> Vec<String> {
    let report = succeeds(tiny_kernels(emend, options).arg("--json"));
    let name = |line| {
        let case: Value = serde_json::from_str(line).unwrap();
        assert!(case["seconds"].as_f64() > Some(0.0) && case["spread"].is_f64(), "{case}");
        case["name"].as_str().unwrap().to_owned()
    };
    report.lines().map(name).collect()
}

#[test]
fn kernels_are_timed_forward_and_backward() {
    let names = timed_cases(emend(), "--device cpu").join("\n");
    for operation in ["attention", "cross_entropy", "biaffine_arcs", "biaffine_labels", "gcn"] {
        for passes in ["forward", "forward+backward"] {
            assert!(names.contains(&format!("{operation} {passes} tiny")), "{names}");
        }
    }
}

/// The simulator refuses a graph that allocates or waits for the host.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn every_kernel_is_timed_on_a_simulated_gpu() {
    let names = timed_cases(common::simulated(), "--device cuda");
    assert!(timed_cases(emend(), "--device cpu").iter().all(|name| names.contains(name)));
    assert!(names.iter().any(|name| name.starts_with("matmul_alone")));
}

#[test]
fn a_filter_chooses_cases() {
    let table = succeeds(&mut tiny_kernels(emend(), "--device cpu cross_entropy backward"));
    assert!(table.starts_with("device: cpu") && table.lines().count() == 2, "{table}");
    fails(
        &mut tiny_kernels(emend(), "--device cpu nonsense"),
        "no case's name contains `nonsense`",
    );
}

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
