//! `emend train` with `[classifier]`, on the tiny encoders.

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::{TINY_BART, emend, fails, succeeds};
use emend_engine::{Device, Isa, Precision};
use emend_infer::Classifier;
use tempfile::{TempDir, tempdir};

/// The last pair differs only in case, which the tiny ELECTRA cannot see.
const PAIRS: &str = "he see a dog\the sees a dog\nshe like an owl\tshe likes an owl\n\
                     a cat\ta cat\nDogs\tdogs\n";
const RECIPE: &str = "[classifier]\n[[stage]]\ndata = [{ format = 'tsv', path = 'pairs.tsv' }]\n\
                      epochs = 60\nlearning_rate = 1e-2\nlabel_smoothing = 0.0\n";
const LORA: &str = "model.lora={rank=4, alpha=8}";

fn workshop(base: &str) -> TempDir {
    let (folder, base) = (tempdir().unwrap(), Path::new(TINY_BART).with_file_name(base));
    fs::write(folder.path().join("pairs.tsv"), PAIRS).unwrap();
    let recipe = format!("[model]\nbase = '{}'\n{RECIPE}", base.display());
    fs::write(folder.path().join("recipe.toml"), recipe).unwrap();
    folder
}

fn train(mut emend: Command, folder: &TempDir, out: &str, settings: &[&str]) -> Command {
    emend.current_dir(folder).args(["train", "recipe.toml", "--precision", "f32", "--out", out]);
    emend.args(settings.iter().flat_map(|setting| ["--set", setting]));
    emend
}

fn probabilities(model: &Path) -> Vec<f32> {
    let device = Device::cpu(Isa::best(), 1).unwrap();
    let classifier = Classifier::load(model.to_str().unwrap(), &device, Precision::F32).unwrap();
    let sentences = ["he see a dog", "she like an owl", "he sees a dog", "a cat", "dogs"];
    classifier.log_probs(&sentences).unwrap().into_iter().map(f32::exp).collect()
}

#[test]
fn both_kinds_of_tuning_learn_the_labels() {
    for (base, settings) in [("tiny-bert", &[LORA][..]), ("tiny-electra", &[])] {
        let folder = workshop(base);
        succeeds(&mut train(emend(), &folder, "out", settings));
        let found = probabilities(&folder.path().join("out"));
        let (erroneous, correct) = found.split_at(2);
        assert!(erroneous.iter().all(|&p| p < 0.2), "{base}: {found:?}");
        assert!(correct.iter().all(|&p| p > 0.8), "{base}: {found:?}");
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_gpu_trains_as_the_cpu_does() {
    let folder = workshop("tiny-bert");
    let settings = [LORA, "stage.0.epochs=3", "stage.0.dropout=0.1"];
    let [cpu, gpu] = ["cpu", "cuda"].map(|device| {
        succeeds(train(common::simulated(), &folder, device, &settings).args(["--device", device]));
        probabilities(&folder.path().join(device))
    });
    assert!(cpu.iter().zip(&gpu).all(|(a, b)| (a - b).abs() < 1e-4), "{cpu:?} {gpu:?}");
}

#[test]
fn mistakes_are_named() {
    let folder = workshop("tiny-bart");
    for (setting, cause) in [
        ("seed=1", "a classifier is a BERT, RoBERTa or ELECTRA model"),
        ("model.frozen=true", "model.frozen does not go with [classifier]"),
        ("classifier.labels=3", "unknown field `labels`"),
    ] {
        fails(&mut train(emend(), &folder, "out", &[setting]), cause);
    }
}

#[test]
fn scoring_is_timed_and_its_scores_shown() {
    let folder = workshop("tiny-electra");
    succeeds(&mut train(emend(), &folder, "run", &["stage.0.epochs=1"]));
    fs::write(folder.path().join("input.txt"), "he see a dog\n").unwrap();
    let mut bench = emend();
    bench.current_dir(&folder).args(["bench", "classify", "input.txt", "--json", "--model", "run"]);
    let report = succeeds(bench.args(["--precision", "f32", "--device", "cpu"]));
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let found = report["scores"][0].as_f64().unwrap().exp() as f32;
    assert!((found - probabilities(&folder.path().join("run"))[0]).abs() < 1e-5);
}
