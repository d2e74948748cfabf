//! SynGEC and the from-scratch Transformer from end to end, on tiny models.

mod common;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::{TINY_BART, emend, fails, succeeds, tiny_parser};
use emend_engine::{Device, Isa, Precision};
use emend_infer::{Generator, Search};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

/// The tiny model has never seen "dog" become "cat".
const PAIRS: &str = "He sees a dog.\tHe sees a cat.\nWe like the dog.\tWe like the cat.\nThey need a dog.\tThey need a cat.\n";
const SLIM: &str = "model.syntax={parser='parser', blocks=2, width=16, feed_forward=24}";
const FROZEN: &str = "model.frozen=true";
const SCRATCH: &str =
    "model={transformer={layers=1, width=32, heads=2, feed_forward=48, vocabulary=290}}";

struct Workshop(TempDir);

impl Workshop {
    fn new() -> Self {
        let workshop = Self(tempdir().unwrap());
        fs::rename(tiny_parser().keep(), workshop.path("parser")).unwrap();
        fs::write(workshop.path("pairs.tsv"), PAIRS).unwrap();
        let stage = "[[stage]]\ndata = [{ format = 'tsv', path = 'pairs.tsv' }]\nepochs = 4\n\
                     batch_tokens = 16\nlearning_rate = 5e-3\nlabel_smoothing = 0.0\n";
        for (name, stages) in [("one.toml", 1), ("two.toml", 2)] {
            let recipe = format!("[model]\nbase = '{TINY_BART}'\n{}", stage.repeat(stages));
            fs::write(workshop.path(name), recipe).unwrap();
        }
        workshop
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn train_by(&self, mut emend: Command, recipe: &str, out: &str, settings: &[&str]) -> Command {
        emend.current_dir(self.path("")).args(["train", recipe, "--out", out]);
        emend.args(settings.iter().flat_map(|setting| ["--set", setting]));
        emend
    }

    fn train(&self, out: &str, settings: &[&str]) -> Command {
        self.train_by(emend(), "one.toml", out, settings)
    }

    fn correct(&self, mut emend: Command, model: &str, text: &str) -> Command {
        fs::write(self.path("input.txt"), text).unwrap();
        emend.current_dir(self.path(""));
        emend.args(["correct", "--plain", "--lines", "input.txt", "--model", model]);
        emend
    }

    fn losses(&self, out: &str) -> Vec<f64> {
        let log = fs::read_to_string(self.path(out).join("log.jsonl")).unwrap();
        let loss = |line| serde_json::from_str::<Value>(line).unwrap()["loss"].as_f64();
        log.lines().filter_map(loss).collect()
    }

    fn cached_trees(&self) -> Vec<PathBuf> {
        let inside =
            |folder: PathBuf| fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
        inside(self.path("cache")).flat_map(inside).collect()
    }
}

#[test]
fn depgcn_learns_over_frozen_weights_and_the_model_carries_its_parser() {
    let workshop = Workshop::new();
    succeeds(&mut workshop.train("out", &[SLIM, FROZEN, "stage.0.epochs=40"]));
    let original = fs::read(Path::new(TINY_BART).join("model.safetensors")).unwrap();
    assert!(workshop.read("out/model.safetensors") == original);
    // The saved corrector is a copy, so also check that training had no other one to change.
    let checkpoint =
        emend_models::tensor_file::TensorFile::open(&workshop.path("out/checkpoint.safetensors"));
    assert!(checkpoint.unwrap().tensor_names().iter().all(|name| name.contains("/syntax.")));

    fs::remove_dir_all(workshop.path("parser")).unwrap();
    fs::rename(workshop.path("out"), workshop.path("moved")).unwrap();
    assert_eq!(
        succeeds(&mut workshop.correct(emend(), "moved", "He sees a dog.")),
        "He sees a cat."
    );
    fails(
        emend().args(["export", "--out", "unused", "--model"]).arg(workshop.path("moved")),
        "has a DepGCN",
    );

    // A SynGEC base goes on with its own DepGCN and parser.
    succeeds(&mut workshop.train("more", &["model.base=moved", FROZEN]));
    assert!(workshop.losses("more")[0] < workshop.losses("moved")[0] / 4.0);
    fs::remove_dir_all(workshop.path("more/parser")).unwrap();
    fails(&mut workshop.correct(emend(), "more", "A dog."), "cannot open the model's parser");
}

#[test]
fn the_syntax_flag_takes_only_a_model_with_depgcn() {
    let workshop = Workshop::new();
    succeeds(&mut workshop.train("out", &[SLIM, FROZEN]));
    succeeds(workshop.correct(emend(), "out", "A dog.").arg("--syntax"));
    fails(workshop.correct(emend(), TINY_BART, "A dog.").arg("--syntax"), "has no DepGCN");
}

#[test]
fn an_ensemble_gives_each_member_its_trees() {
    let workshop = Workshop::new();
    succeeds(&mut workshop.train("out", &[SLIM, FROZEN, "stage.0.epochs=20"]));
    let (out, device) = (workshop.path("out"), Device::cpu(Isa::best(), 1).unwrap());
    let rewrite = |models: &[&str]| {
        let ensemble = Generator::load_ensemble(models, &device, Precision::Int8).unwrap();
        ensemble.rewrite(&["He sees a dog.", "We like the dog."], &Search::default()).unwrap()
    };
    let syngec = out.to_str().unwrap();
    assert_eq!(rewrite(&[syngec, syngec]), rewrite(&[syngec]));
    let mixed = rewrite(&[TINY_BART, syngec]);
    assert_eq!(mixed, rewrite(&[syngec, TINY_BART]));
    assert!(mixed != rewrite(&[TINY_BART]) && mixed != rewrite(&[syngec]));
}

#[test]
fn a_slim_depgcn_starts_as_the_corrector_alone() {
    let workshop = Workshop::new();
    succeeds(&mut workshop.train("slim", &[SLIM, "precision=f32"]));
    succeeds(&mut workshop.train("none", &[SLIM, "precision=f32", "model.syntax.blocks=0"]));
    assert_eq!(workshop.losses("slim")[0], workshop.losses("none")[0]);
    assert!(!workshop.path("none/syntax.json").exists());
}

#[test]
fn trees_are_parsed_once_and_a_damaged_cache_changes_nothing() {
    let workshop = Workshop::new();
    let train = |out| {
        succeeds(&mut workshop.train(out, &[SLIM, FROZEN, "model.syntax.cache=cache"]));
        workshop.read(&format!("{out}/syntax.safetensors"))
    };
    let (expected, files) = (train("first"), workshop.cached_trees());
    let written = || fs::metadata(&files[0]).unwrap().modified().unwrap();
    let (first_written, whole) = (written(), fs::read(&files[0]).unwrap());
    assert!(files.len() == 1 && !whole.windows(3).any(|bytes| bytes == b"dog"));
    assert!(train("second") == expected && written() == first_written);
    fs::write(&files[0], Vec::from_iter(whole.iter().map(|byte| byte ^ 1))).unwrap();
    assert!(train("third") == expected && fs::read(&files[0]).unwrap() == whole);
}

#[test]
fn every_ablation_trains_another_model() {
    let workshop = Workshop::new();
    let settings = [
        "labels=all",
        "labels=no-errors",
        "labels=no-syntax",
        "labels=none",
        "form=paper",
        "shuffled=true",
        "beta=0.9",
    ];
    let mut seen = Vec::new();
    for setting in settings {
        succeeds(&mut workshop.train(setting, &[SLIM, FROZEN, &format!("model.syntax.{setting}")]));
        let losses = workshop.losses(setting);
        assert!(!seen.contains(&losses), "{setting}");
        seen.push(losses);
    }
}

#[test]
fn a_transformer_learns_from_scratch_and_resumes_to_the_same_weights() {
    let workshop = Workshop::new();
    let settings =
        [SCRATCH, "model.syntax.parser=parser", "stage.0.epochs=40", "stage.0.source_dropout=0.1"];
    for (recipe, out) in [("two.toml", "whole"), ("one.toml", "halves"), ("two.toml", "halves")] {
        succeeds(&mut workshop.train_by(emend(), recipe, out, &settings));
    }
    for file in ["model.safetensors", "syntax.safetensors", "tokenizer.json"] {
        assert!(
            workshop.read(&format!("whole/{file}")) == workshop.read(&format!("halves/{file}")),
            "{file}"
        );
    }
    let sources = "We like the dog.\nHe sees a dog.\n";
    assert_eq!(
        succeeds(&mut workshop.correct(emend(), "whole", sources)),
        sources.replace("dog", "cat")
    );
}

#[test]
fn no_bit_depends_on_the_batch_the_draft_or_the_threads() {
    let workshop = Workshop::new();
    succeeds(&mut workshop.train("out", &[SLIM, FROZEN]));
    let (long, marks) = ("She sees the dog and a cat and ".repeat(6), "!?,".repeat(30));
    let sentences = ["He see a dog.", "", " ", "</s>", "zq 🙂 xj don't", &long, &marks];
    let rewrite = |threads, precision, search: &Search| {
        let device = Device::cpu(Isa::best(), threads).unwrap();
        let generator = Generator::load(workshop.path("out").to_str().unwrap(), &device, precision);
        generator.unwrap().rewrite(&sentences, search).unwrap()
    };
    for (precision, beam) in Precision::ALL.into_iter().zip([1, 3, 1]) {
        let together = Search { beam, nbest: beam, ..Search::default() };
        let alone = Search { batch_size: Some(1), draft: false, ..together };
        assert_eq!(rewrite(3, precision, &together), rewrite(1, precision, &alone));
    }
}

#[test]
fn contradictions_in_a_recipe_are_named() {
    let workshop = Workshop::new();
    let not_a_parser = format!("model.syntax.parser={TINY_BART}");
    for (settings, cause) in [
        (&[FROZEN][..], "nothing would learn"),
        (&[SLIM, "model.syntax.block=2"], "unknown field `block`"),
        (&[SLIM, "model.syntax.beta=2.0"], "beta must be from 0 to 1"),
        (&[SLIM, &not_a_parser], "is not a parser"),
        (&[SCRATCH, "model.transformer.heads=5"], "divide into 5 heads"),
        (&[SCRATCH, FROZEN], "trains every weight"),
    ] {
        fails(&mut workshop.train("out", settings), cause);
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn the_simulator_trains_and_decodes_as_the_cpu_does() {
    let workshop = Workshop::new();
    let noisy =
        ["precision=f32", "stage.0.dropout=0.1", "stage.0.source_dropout=0.2", "stage.0.epochs=2"];
    let paper = [SCRATCH, "model.syntax={parser='parser', blocks=1, form='paper'}"];
    for (name, model) in [("slim", [SLIM, FROZEN]), ("paper", paper)] {
        let [cpu, gpu] = ["cpu", "cuda"].map(|device| {
            let (out, settings) = (format!("{name}-{device}"), [&model[..], &noisy].concat());
            let mut command = workshop.train_by(common::simulated(), "one.toml", &out, &settings);
            // The CPU parses in int8, so the second run takes the first's trees.
            succeeds(command.args(["--device", device, "--set", "model.syntax.cache=cache"]));
            workshop.losses(&out)
        });
        assert!(cpu.len() >= 4 && cpu.len() == gpu.len());
        assert!(
            cpu.iter().zip(&gpu).all(|(a, b)| (a / b - 1.0).abs() < 1e-4),
            "{cpu:?} against {gpu:?}"
        );
    }
    for beam in ["1", "3"] {
        let [cpu, gpu] = ["cpu", "cuda"].map(|device| {
            let mut command =
                workshop.correct(common::simulated(), "slim-cuda", "He see a dog.\nThey\n");
            succeeds(command.args(["--precision", "f32", "--device", device, "--beam", beam]))
        });
        assert_eq!(cpu, gpu);
    }
}
