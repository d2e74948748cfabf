//! Loading, exporting and checking models from the command line.

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::{TINY_BART, emend, fails, succeeds};
use tempfile::{TempDir, tempdir};

const TINY_ADAPTER: &str = "tests/fixtures/tiny-bart-lora";

fn copy_of(model: &str) -> TempDir {
    let copy = tempdir().unwrap();
    for file in fs::read_dir(model).unwrap().map(Result::unwrap) {
        fs::write(copy.path().join(file.file_name()), fs::read(file.path()).unwrap()).unwrap();
    }
    copy
}

fn with_setting(model: &str, file: &str, key: &str, value: serde_json::Value) -> TempDir {
    let copy = copy_of(model);
    let path = copy.path().join(file);
    let mut config: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    config[key] = value;
    fs::write(path, config.to_string()).unwrap();
    copy
}

fn correct(model: impl AsRef<Path>) -> Command {
    let mut command = emend();
    command.arg("correct").arg("--model").arg(model.as_ref());
    command
}

/// Scores as well as text, so that any change to the weights shows.
fn behaviour(model: impl AsRef<Path>) -> String {
    let folder = tempdir().unwrap();
    let input = folder.path().join("input.txt");
    fs::write(&input, "He see a owl.\nThey need two book at home.\n").unwrap();
    succeeds(
        correct(model)
            .args(["--plain", "--lines", "--nbest=2", "--format=json", "--precision=f32"])
            .arg(input),
    )
}

#[test]
fn an_exported_adapter_behaves_as_the_adapter_does() {
    let out = tempdir().unwrap();
    succeeds(emend().args(["export", "--model", TINY_ADAPTER, "--out"]).arg(out.path()));
    assert_eq!(behaviour(out.path()), behaviour(TINY_ADAPTER));
    assert_ne!(behaviour(out.path()), behaviour(TINY_BART));
    let generation = fs::read_to_string(out.path().join("generation_config.json")).unwrap();
    assert!(generation.contains("\"forced_bos_token_id\": 0"), "{generation}");
}

#[test]
fn export_never_replaces_or_hides_behind_a_model() {
    for taken in [TINY_BART, TINY_ADAPTER].map(copy_of) {
        fails(
            emend().args(["export", "--model", TINY_ADAPTER, "--out"]).arg(taken.path()),
            "already holds a model",
        );
    }
}

#[test]
fn json_files_may_start_with_a_byte_order_mark() {
    let model = copy_of(TINY_BART);
    for path in ["config.json", "tokenizer.json"].map(|name| model.path().join(name)) {
        fs::write(&path, format!("\u{feff}{}", fs::read_to_string(&path).unwrap())).unwrap();
    }
    assert_eq!(behaviour(model.path()), behaviour(TINY_BART));
}

#[test]
fn damaged_weights_are_named() {
    let model = copy_of(TINY_BART);
    let path = model.path().join("model.safetensors");
    let whole = fs::read(&path).unwrap();
    for length in [0, 5, 100, whole.len() - 1] {
        fs::write(&path, &whole[..length]).unwrap();
        fails(&mut correct(model.path()), "model.safetensors is truncated");
    }
    fs::write(&path, [&whole[..whole.len() - 4], &f32::NAN.to_le_bytes()].concat()).unwrap();
    fails(&mut correct(model.path()), "not finite");
    fs::remove_file(&path).unwrap();
    fails(&mut correct(model.path()), "model.safetensors not found");
}

#[test]
fn weights_that_do_not_match_their_configuration_are_refused() {
    for (key, value, cause) in [
        ("model_type", "gpt2".into(), "unsupported architecture"),
        ("activation_function", "swish".into(), "unsupported architecture"),
        ("d_model", 80.into(), "the configuration needs [400, 80]"),
        ("encoder_layers", 3.into(), "has no tensor model.encoder.layers.2"),
        ("decoder_layers", 1.into(), "has no place for"),
        ("encoder_attention_heads", 0.into(), "does not divide"),
        ("eos_token_id", 400.into(), "outside a vocabulary"),
    ] {
        fails(&mut correct(with_setting(TINY_BART, "config.json", key, value).path()), cause);
    }
    for (key, value, cause) in [
        ("r", 8.into(), "the configuration needs [8, 40]"),
        ("init_lora_weights", "pissa".into(), "convert the adapter"),
        ("use_dora", true.into(), "use_dora is not supported"),
    ] {
        fails(
            &mut correct(with_setting(TINY_ADAPTER, "adapter_config.json", key, value).path()),
            cause,
        );
    }
}

#[test]
fn a_first_run_without_a_network_says_what_it_needs() {
    let home = tempdir().unwrap();
    let mut command = emend();
    command
        .arg("correct")
        .env("HF_HOME", home.path())
        .env_remove("HF_HUB_CACHE")
        .env("HF_HUB_OFFLINE", "1");
    fails(&mut command, "facebook/bart-base");
}

#[test]
fn selftest_runs_on_the_chosen_instruction_set() {
    let report =
        succeeds(emend().args(["selftest", "--threads", "1"]).env("EMEND_ISA", "portable"));
    assert!(
        report.starts_with("device: cpu (portable, 1 thread)\n") && report.ends_with(" 0 failed\n"),
        "{report}"
    );
    fails(emend().arg("selftest").env("EMEND_ISA", "mmx"), "not `mmx`");
    fails(emend().args(["selftest", "--device", "tpu"]), "no device `tpu`");
}
