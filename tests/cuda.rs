//! The executable on a simulated GPU, against itself on the CPU.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::{TINY_BART, emend, fails, simulated, succeeds};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

const SENTENCES: &str = "He see a dog.\nWe likes the dog and the cat see a book.\nThey\nzq xj\n";

struct Input(TempDir);

impl Input {
    fn new(text: &str) -> Self {
        let folder = tempdir().unwrap();
        fs::write(folder.path().join("input"), text).unwrap();
        Self(folder)
    }

    fn correct(&self, mut emend: Command, options: &str) -> Command {
        emend.args(["correct", "--plain", "--lines", "--model", TINY_BART]);
        emend.args(options.split_whitespace()).arg(self.0.path().join("input"));
        emend
    }
}

fn with(variable: &str, value: &str) -> Command {
    let mut command = simulated();
    command.env(variable, value);
    command
}

#[test]
fn every_kernel_passes_in_both_thread_orders() {
    // 8.6 has the least shared memory of the GPUs with bf16.
    for (order, capability) in [("forward", "8.6"), ("reverse", "9.0")] {
        let mut command = with("CUDA_SIM_ORDER", order);
        command.env("CUDA_SIM_CAPABILITY", capability).args(["selftest", "--device", "cuda"]);
        let report = succeeds(&mut command);
        for case in ["attention backward bf16", "cross_entropy backward bf16", "beam_update"] {
            assert!(report.contains(case), "{report}");
        }
    }
}

#[test]
fn f32_output_equals_the_cpus() {
    let input = Input::new(SENTENCES);
    for search in
        ["", "--no-draft", "--batch-size 1", "--beam 3 --nbest 3", "--beam 5 --batch-size 3"]
    {
        let options = |device| format!("--precision f32 --device {device} {search}");
        assert_eq!(
            succeeds(&mut input.correct(simulated(), &options("cuda"))),
            succeeds(&mut input.correct(emend(), &options("cpu"))),
            "{search}"
        );
    }
}

/// JSON has each edit's confidence, which depends on every logit.
#[test]
fn bf16_output_does_not_depend_on_the_batch_or_the_draft() {
    let input = Input::new(SENTENCES);
    let run =
        |options| succeeds(&mut input.correct(simulated(), &format!("--format json {options}")));
    let expected = run("--device cuda");
    assert!(expected.contains("He sees a dog."), "{expected}");
    assert_eq!(run("--device cuda:0 --precision bf16 --no-draft --batch-size 1"), expected);
}

#[test]
fn auto_says_which_device_it_chose() {
    let input = Input::new("He see a dog.\n");
    let note = |command, options| {
        let output = input.correct(command, options).output().unwrap();
        assert_eq!(output.stdout, b"He sees a dog.\n");
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(note(simulated(), "").contains("using cuda:0 (CUDA simulator"));
    assert!(note(with("CUDA_SIM_CAPABILITY", "7.5"), "").contains("using cuda:0"));
    assert!(note(with("CUDA_SIM_DRIVER", "11080"), "").contains("using the CPU, since the NVIDIA"));
    assert!(note(with("CUDA_SIM_MEMORY", "100000"), "").contains("CPU, since the GPU is out of"));
    assert!(!note(with("CUDA_SIM_DEVICES", "0"), "").contains("using"));
    assert!(!note(simulated(), "--precision int8").contains("using"));
}

#[test]
fn an_unusable_gpu_is_named_with_the_minimum() {
    let input = Input::new(SENTENCES);
    for (command, options, cause) in [
        (with("CUDA_SIM_DRIVER", "12020"), "cuda", "for CUDA 12.2: emend needs one for CUDA 12.4"),
        (with("CUDA_SIM_DEVICES", "0"), "cuda", "sees no GPU"),
        (with("CUDA_SIM_CAPABILITY", "6.1"), "cuda", "capability 6.1: emend needs 7.0"),
        (with("CUDA_SIM_CAPABILITY", "7.5"), "cuda --precision bf16", "7.5: bf16 needs 8.0"),
        (with("CUDA_SIM_DEVICES", "2"), "cuda:2", "no device cuda:2: the driver sees 2"),
        (simulated(), "cuda:-1", "there is no device `cuda:-1`"),
        (simulated(), "cuda --precision int8", "int8 runs only on the CPU"),
        (with("CUDA_SIM_MEMORY", "100000"), "cuda", "the GPU is out of memory"),
    ] {
        fails(&mut input.correct(command, &format!("--device {options}")), cause);
    }
}

#[test]
fn without_a_driver_the_minimum_is_named() {
    if let Err(emend_engine::GpuError::NoDriver) = emend_engine::gpu_count() {
        let cause = "no NVIDIA driver is installed: emend needs one for CUDA 12.4";
        fails(emend().args(["selftest", "--device", "cuda"]), cause);
    } else {
        eprintln!("skipped: this machine has a driver");
    }
}

#[test]
fn a_batch_shrinks_to_fit_in_memory() {
    // The cache for all of these would take more than the whole device.
    let input = Input::new(&"He see a dog.\n".repeat(40));
    let mut command = input.correct(with("CUDA_SIM_MEMORY", "900000"), "--device cuda");
    assert_eq!(succeeds(&mut command), "He sees a dog.\n".repeat(40));
}

struct Training(TempDir);

impl Training {
    fn new(model: &str) -> Self {
        let folder = tempdir().unwrap();
        let pairs =
            "He sees a dog.\tHe sees a cat.\nWe like the dog.\tWe like the cat.\nA\tA cat.\n";
        fs::write(folder.path().join("pairs.tsv"), pairs).unwrap();
        let stage = "[[stage]]\ndata = [{ format = 'tsv', path = 'pairs.tsv' }]\nepochs = 4\n\
                     batch_tokens = 16\nlearning_rate = 1e-3\ndropout = 0.1\n";
        for (name, stages) in [("first", 1), ("both", 2)] {
            let recipe =
                format!("[model]\nbase = '{TINY_BART}'\n{model}\n{}", stage.repeat(stages));
            fs::write(folder.path().join(name), recipe).unwrap();
        }
        Self(folder)
    }

    fn command(&self, mut emend: Command, recipe: &str, out: &str, options: &str) -> Command {
        emend.current_dir(self.0.path()).args(["train", recipe, "--out", out]);
        emend.args(options.split_whitespace());
        emend
    }

    /// Every loss in the folder's log.
    fn run(&self, recipe: &str, out: &str, options: &str) -> Vec<f64> {
        succeeds(&mut self.command(simulated(), recipe, out, options));
        losses(&self.0.path().join(out))
    }
}

fn losses(folder: &Path) -> Vec<f64> {
    let log = fs::read_to_string(folder.join("log.jsonl")).unwrap();
    log.lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).unwrap()["loss"].as_f64())
        .collect()
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert!(expected.len() >= 8 && actual.len() == expected.len());
    let worst = actual.iter().zip(expected).map(|(a, e)| (a / e - 1.0).abs()).fold(0.0, f64::max);
    eprintln!("the losses differ by at most {worst:.1e}");
    assert!(worst < tolerance, "{actual:?} against {expected:?}");
}

#[test]
fn training_follows_the_cpus_loss_curve() {
    for model in ["", "lora = { rank = 4, alpha = 8 }"] {
        let training = Training::new(model);
        let expected = training.run("first", "cpu", "--device cpu --precision f32");
        assert_close(
            &training.run("first", "f32", "--device cuda --precision f32"),
            &expected,
            1e-4,
        );
        assert_close(&training.run("first", "bf16", "--device cuda"), &expected, 3e-2);
    }
}

#[test]
fn a_run_moves_between_devices() {
    let training = Training::new("");
    let expected = training.run("both", "whole", "--device cpu --precision f32");
    for [first, second] in [["cpu", "cuda"], ["cuda", "cpu"]] {
        training.run("first", first, &format!("--device {first} --precision f32"));
        let moved = training.run("both", first, &format!("--device {second} --precision f32"));
        assert_close(&moved, &expected, 1e-4);
    }
}

#[test]
fn a_training_batch_that_does_not_fit_names_the_setting() {
    let training = Training::new("");
    let small = with("CUDA_SIM_MEMORY", "1400000");
    fails(&mut training.command(small, "first", "out", "--device cuda"), "lower batch_tokens");
}
