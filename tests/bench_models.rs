//! `emend bench decode` and `emend bench train`

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::{TINY_BART, emend, fails, succeeds, tiny_parser};
use serde_json::Value;
use tempfile::NamedTempFile;

// The tiny BART's sizes, and the operations that one token costs in each of its parts.
const WIDTH: f64 = 40.0;
const INNER: f64 = 72.0;
const LAYERS: f64 = 2.0;
const SQUARE: f64 = 2.0 * WIDTH * WIDTH;
const FEED_FORWARD: f64 = 4.0 * WIDTH * INNER;
/// With the decoder's keys and values for it.
const SOURCE_TOKEN: f64 = LAYERS * (6.0 * SQUARE + FEED_FORWARD);
const TARGET_TOKEN: f64 = LAYERS * (6.0 * SQUARE + FEED_FORWARD) + 2.0 * WIDTH * 400.0;

fn file_of(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

fn bench(mut emend: Command, model: impl AsRef<Path>, options: &str) -> Command {
    emend.arg("bench").args(options.split_whitespace());
    emend.args(["--threads", "1", "--model"]).arg(model.as_ref());
    emend
}

fn report(command: &mut Command) -> Value {
    serde_json::from_str(&succeeds(command.arg("--json"))).unwrap()
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found / expected - 1.0).abs() < 1e-9, "{found} is not {expected}");
}

/// The figures follow from one another, whatever the machine's speed.
fn assert_consistent(report: &Value) {
    let latencies = ["p50", "p90", "p99", "max"].map(|rank| number(&report["latency"][rank]));
    assert!(latencies[0] > 0.0 && latencies.is_sorted(), "{report}");
    let rate = number(&report["operations"]) / number(&report["seconds"]);
    assert_close(number(&report["share_of_limit"]), rate / number(&report["ceiling"]));
    assert!(report["simulated"] == false && report["peak_gpu_bytes"].is_null());
    assert_eq!(report["peak_bytes"].as_u64() > Some(1 << 20), cfg!(target_os = "linux"));
}

#[test]
fn decoding_counts_each_token_once_whatever_the_draft_or_batch() {
    // The model copies this, so the source is the output and an opening token.
    let input = file_of(&"He sees a dog.\n".repeat(3));
    let decode = |options| report(bench(emend(), TINY_BART, options).arg(input.path()));
    let batched = decode("decode");
    assert_eq!(batched["outputs"][2], "He sees a dog.");
    let tokens = 3.0 * number(&batched["tokens"][0]);
    let sources = (tokens + 3.0) * SOURCE_TOKEN;
    assert_close(number(&batched["operations"]), sources + tokens * TARGET_TOKEN);
    assert_close(number(&batched["tokens_per_second"]), tokens / number(&batched["seconds"]));
    assert_eq!(batched["latency"]["p50"], batched["latency"]["max"], "one batch, one latency");
    assert_consistent(&batched);

    let alone = decode("decode --batch-size 1 --no-draft");
    assert_eq!(
        [&alone["operations"], &alone["outputs"]],
        [&batched["operations"], &batched["outputs"]]
    );
    assert!(number(&alone["latency"]["max"]) < number(&alone["seconds"]));

    let twice = format!("decode --beam 3 --model {TINY_BART}");
    let operations = number(&decode(&twice)["operations"]);
    assert_close(operations, 2.0 * (sources + 3.0 * tokens * TARGET_TOKEN));
}

#[test]
fn full_training_costs_three_forward_passes_and_lora_less() {
    let pairs = file_of(&"\u{feff}It are a dog .\tIt are a dog .\r\n\r\n".repeat(8));
    let train = |options| {
        let options = format!("train --steps 3 --batch-tokens 40 --precision f32 {options}");
        report(bench(emend(), TINY_BART, &options).arg(pairs.path()))
    };
    let (full, lora) = (train("--full"), train("--lora-rank 2"));
    let forward = number(&full["tokens"]) * (SOURCE_TOKEN + TARGET_TOKEN);
    assert_close(number(&full["operations"]), 3.0 * forward);
    assert!((1.9..2.5).contains(&(number(&lora["operations"]) / forward)), "{lora}");

    let adapted = LAYERS * (12.0 * 2.0 * WIDTH + 4.0 * (WIDTH + INNER));
    assert_close(number(&lora["parameters"]), 2.0 * adapted);
    assert!(lora["lora_rank"] == 2 && full["lora_rank"].is_null());
    for report in [full, lora] {
        assert_consistent(&report);
        assert!(report["steps"] == 3 && number(&report["tokens"]) <= 120.0, "{report}");
        assert!(number(&report["loss_after"]) < number(&report["loss_before"]), "{report}");
    }
}

#[test]
fn made_up_sentences_follow_the_seed() {
    let loss = |seed| {
        let options = format!("train --steps 1 --batch-tokens 64 --seed {seed}");
        number(&report(&mut bench(emend(), TINY_BART, &options))["loss_after"])
    };
    let first = loss(1);
    assert!(first == loss(1) && first != loss(2));
}

#[test]
fn any_corrector_trains_and_nothing_is_left_behind() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["tiny-bart-chinese", "tiny-transformer"] {
        let model = Path::new(TINY_BART).with_file_name(name);
        let mut command = bench(emend(), model, "train --steps 2 --batch-tokens 64");
        let text = succeeds(command.current_dir(&folder).env("TMPDIR", folder.path()));
        for figure in ["rank 16", "target tokens/s", "p99", "arithmetic limit"] {
            assert!(text.contains(figure), "{text}");
        }
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn faulty_training_is_refused() {
    let train = |options| bench(emend(), TINY_BART, options);
    let pairs = file_of("He see.\tHe sees.\nNo tab here.\n");
    fails(train("train").arg(pairs.path()), &format!("{}, line 2", pairs.path().display()));
    fails(train("train").arg(file_of("").path()), "no sentences");
    fails(&mut train("train --full --precision int8"), "int8 training is for LoRA");
    fails(&mut bench(emend(), tiny_parser().path(), "train"), "is a parser, not a corrector");
    for misuse in ["train --steps 0", "train --lora-rank 0", "train --full --lora-rank 4"] {
        assert_eq!(train(misuse).output().unwrap().status.code(), Some(2), "{misuse}");
    }
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn the_simulator_does_the_same_work_and_gives_no_times() {
    let input = file_of("He see a dog.\tHe sees a dog.\n");
    for options in ["decode", "train --steps 1", "train --steps 1 --full"] {
        let on = |emend, device| {
            let mut command = bench(emend, TINY_BART, options);
            command.args(["--precision", "f32", "--device", device]).arg(input.path());
            command
        };
        let cpu = report(&mut on(emend(), "cpu"));
        let simulated = report(&mut on(common::simulated(), "cuda"));
        assert_eq!(simulated["operations"], cpu["operations"]);
        assert!(simulated["simulated"] == true && number(&simulated["peak_gpu_bytes"]) > 1e5);
        for timed in ["tokens_per_second", "latency", "ceiling", "share_of_limit"] {
            assert!(simulated[timed].is_null() && !cpu[timed].is_null(), "{timed}");
        }
        if options == "decode" {
            let text = succeeds(&mut on(common::simulated(), "cuda"));
            assert!(text.contains("has no times") && !text.contains("/s"), "{text}");
        }
    }
}
