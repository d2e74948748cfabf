//! `emend train` from end to end, on the tiny model.

mod common;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use common::{TINY_BART, emend, fails, succeeds};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

const LORA: &str = "model.lora={rank=4, alpha=8}";

/// The tiny model has never seen "dog" become "cat".
const PAIRS: &str = "He sees a dog.\tHe sees a cat.\nWe like the dog.\tWe like the cat.\nThey need a dog.\tThey need a cat.\n";

const STAGE: &str = r#"
[[stage]]
data = [{ format = "tsv", path = "pairs.tsv" }]
epochs = 20
batch_tokens = 16
learning_rate = 3e-3
checkpoint_every = 3
"#;

struct Workshop(TempDir);

impl Workshop {
    fn new(stages: &str) -> Self {
        let workshop = Self(tempdir().unwrap());
        fs::write(workshop.path("pairs.tsv"), PAIRS).unwrap();
        workshop.write_recipe(stages);
        workshop
    }

    fn write_recipe(&self, stages: &str) {
        fs::write(self.path("recipe.toml"), format!("[model]\nbase = '{TINY_BART}'\n{stages}"))
            .unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn train(&self, out: &str, settings: &[&str]) -> Command {
        let mut command = emend();
        command.arg("train").arg(self.path("recipe.toml")).arg("--out").arg(self.path(out));
        command.args(settings.iter().flat_map(|setting| ["--set", setting]));
        command
    }

    fn correct(&self, model: &str, sentence: &str) -> String {
        fs::write(self.path("input.txt"), sentence).unwrap();
        succeeds(
            emend()
                .args(["correct", "--plain", "--lines", "--model"])
                .args([self.path(model), self.path("input.txt")]),
        )
    }

    /// One field of each complete log line of one kind.
    fn logged(&self, out: &str, event: &str, field: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.path(out).join("log.jsonl")).unwrap_or_default();
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.filter(|line| line["event"] == event).map(|line| line[field].clone()).collect()
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }
}

#[test]
fn both_kinds_of_tuning_learn_a_new_correction() {
    let workshop = Workshop::new(STAGE);
    succeeds(&mut workshop.train("full", &[]));
    succeeds(&mut workshop.train("lora", &[LORA, "model.save_as=f16", "stage.0.epochs=40"]));
    for model in ["full", "lora"] {
        assert_eq!(workshop.correct(model, "He sees a dog."), "He sees a cat.", "{model}");
    }
}

#[test]
fn a_killed_run_resumes_to_the_same_weights() {
    let noisy = "dropout = 0.1\nvalidation = [{ format = 'tsv', path = 'pairs.tsv' }]\n";
    let synthetic = STAGE.replace(r#""tsv", path = "pairs.tsv""#, r#""text", path = "clean.txt""#);
    let workshop = Workshop::new(&[STAGE, noisy, &synthetic].concat());
    fs::write(workshop.path("clean.txt"), "He sees a dog.\nThey need two books at home.\n")
        .unwrap();
    for (settings, weights) in
        [(&[][..], "model.safetensors"), (&[LORA], "adapter_model.safetensors")]
    {
        let (whole, broken) = (format!("whole-{weights}"), format!("broken-{weights}"));
        succeeds(workshop.train(&whole, settings).arg("--threads=1"));
        let losses = workshop.logged(&whole, "step", "loss");

        for steps in [losses.len() / 5, losses.len() * 4 / 5] {
            let mut run = workshop.train(&broken, settings).stderr(Stdio::null()).spawn().unwrap();
            while workshop.logged(&broken, "step", "loss").len() < steps
                && run.try_wait().unwrap().is_none()
            {
                std::thread::yield_now();
            }
            run.kill().unwrap();
            run.wait().unwrap();
        }
        succeeds(workshop.train(&broken, settings).arg("--threads=3"));
        assert_eq!(workshop.logged(&broken, "step", "loss"), losses);
        assert_eq!(
            workshop.logged(&broken, "epoch", "epoch"),
            workshop.logged(&whole, "epoch", "epoch")
        );
        assert!(
            workshop.read(&format!("{broken}/{weights}"))
                == workshop.read(&format!("{whole}/{weights}"))
        );
    }
}

#[test]
fn a_run_takes_a_new_stage_but_not_a_changed_one() {
    let workshop = Workshop::new(STAGE);
    succeeds(&mut workshop.train("grown", &[LORA]));
    fails(&mut workshop.train("grown", &[LORA, "stage.0.dropout=0.1"]), "another stage.0.dropout");
    workshop.write_recipe(&STAGE.repeat(2));
    for out in ["grown", "fresh"] {
        succeeds(&mut workshop.train(out, &[LORA]));
    }
    assert!(
        workshop.read("grown/adapter_model.safetensors")
            == workshop.read("fresh/adapter_model.safetensors")
    );
}

#[test]
fn accumulated_batches_make_the_same_update_as_one_large_batch() {
    let workshop = Workshop::new(STAGE);
    let common = ["precision=f32", "stage.0.epochs=4"];
    succeeds(workshop.train("large", &common).args(["--set", "stage.0.batch_tokens=100"]));
    succeeds(workshop.train("small", &common).args([
        "--set",
        "stage.0.batch_tokens=1",
        "--set",
        "stage.0.accumulate=3",
    ]));
    let [large, small] = ["large", "small"].map(|out| workshop.logged(out, "step", "loss"));
    assert_eq!((large.len(), small.len()), (4, 4));
    for (large, small) in large.iter().zip(small) {
        assert!(
            (large.as_f64().unwrap() - small.as_f64().unwrap()).abs() < 1e-3,
            "{large} against {small}"
        );
    }
}

#[test]
fn early_stopping_keeps_the_best_model() {
    let workshop = Workshop::new(&format!("{STAGE}schedule = 'constant'"));
    // Training pulls away from this, so the first validation is the best.
    fs::write(workshop.path("contrary.tsv"), "He sees a dog.\tHe sees a dog.\n").unwrap();
    succeeds(&mut workshop.train(
        "stopped",
        &["stage.0.validation=[{format='tsv', path='contrary.tsv'}]", "stage.0.patience=2"],
    ));
    assert_eq!(workshop.logged("stopped", "validation", "best"), [true, false, false]);
    assert_eq!(workshop.logged("stopped", "stage_end", "stopped_early"), [true]);
    succeeds(&mut workshop.train("short", &["stage.0.epochs=1"]));
    assert!(workshop.read("stopped/model.safetensors") == workshop.read("short/model.safetensors"));
}

#[test]
fn a_loss_that_is_not_finite_stops_the_run_and_spares_the_checkpoint() {
    for (precision, tuning) in
        [("precision=f32", "seed=0"), ("precision=bf16", "seed=0"), ("precision=int8", LORA)]
    {
        let workshop = Workshop::new(STAGE);
        let settings =
            [precision, tuning, "stage.0.learning_rate=1e30", "stage.0.checkpoint_every=1"];
        fails(&mut workshop.train("out", &settings), "not finite after step 1");
        let first_loss = workshop.logged("out", "step", "loss");
        // Resuming finds good weights, and gets as far again.
        fails(&mut workshop.train("out", &settings), "not finite after step 1");
        assert_eq!(workshop.logged("out", "start", "resumed"), [false, true]);
        assert_eq!(workshop.logged("out", "step", "loss"), first_loss);
        succeeds(&mut workshop.train("out", &settings[..2]));
    }
}

#[test]
fn mistakes_stop_the_run_before_it_writes() {
    let workshop = Workshop::new(&format!("{STAGE}learning_rat = 1"));
    fails(&mut workshop.train("out", &[]), "unknown field `learning_rat`");
    workshop.write_recipe(&STAGE.repeat(2));
    fails(&mut workshop.train("out", &["stage.1.data.0.path=missing.tsv"]), "missing.tsv");
    fails(&mut workshop.train("out", &["precision=int8"]), "int8 training is for LoRA");
    assert!(!workshop.path("out").exists());

    succeeds(emend().args(["export", "--model", TINY_BART, "--out"]).arg(workshop.path("taken")));
    fails(&mut workshop.train("taken", &[]), "already holds a model");
    assert!(!workshop.path("taken/log.jsonl").exists());
    fs::write(workshop.path("log.jsonl"), "someone's notes").unwrap();
    fails(&mut workshop.train("", &[]), "is not emend's");
    assert_eq!(workshop.read("log.jsonl"), b"someone's notes");
}

#[test]
fn a_rerun_clears_leftovers_and_notices_a_missing_model() {
    let workshop = Workshop::new(STAGE);
    succeeds(&mut workshop.train("out", &[]));
    let leftover = workshop.path("out/.emend-partial-abc");
    fs::write(&leftover, "").unwrap();
    succeeds(&mut workshop.train("out", &[]));
    assert!(!leftover.exists());
    fs::remove_file(workshop.path("out/model.safetensors")).unwrap();
    fails(&mut workshop.train("out", &[]), "is gone");
}

#[test]
fn quoted_cells_are_unwrapped_and_old_line_endings_refused() {
    let workshop = Workshop::new(STAGE);
    let quoted: String =
        PAIRS.lines().map(|row| format!("\"{}\"\r\n", row.replace('\t', "\"\t\""))).collect();
    succeeds(&mut workshop.train("plain", &["stage.0.epochs=1"]));
    fs::write(workshop.path("pairs.tsv"), quoted).unwrap();
    succeeds(&mut workshop.train("quoted", &["stage.0.epochs=1"]));
    assert_eq!(workshop.logged("quoted", "step", "loss"), workshop.logged("plain", "step", "loss"));
    fs::write(workshop.path("pairs.tsv"), "S It rain .\r\rS It rains .\r").unwrap();
    fails(&mut workshop.train("m2", &["stage.0.data.0.format=m2"]), "CR alone");
}
