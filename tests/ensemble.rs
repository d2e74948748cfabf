//! Repeating `--model`, on the tiny models.

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::{TINY_BART, emend, fails, succeeds};
use emend_engine::{Device, Isa, Loss, Pass, Precision};
use emend_infer::{Generator, Search};
use emend_models::seq2seq::Source;
use emend_models::{Loader, Pretrained, Seq2Seq, Tuning};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

const SENTENCES: [&str; 4] = ["He see a dog.", "We likes the dog and the cat.", "They", "zq xj"];

fn cpu(threads: usize) -> Device {
    Device::cpu(Isa::best(), threads).unwrap()
}

/// The tiny BART, with the two texts swapped in one of its files.
fn altered(file: &str, [a, b]: [&str; 2]) -> TempDir {
    let folder = tempdir().unwrap();
    for name in ["config.json", "tokenizer.json", "model.safetensors"] {
        fs::copy(Path::new(TINY_BART).join(name), folder.path().join(name)).unwrap();
    }
    let text = fs::read_to_string(folder.path().join(file)).unwrap();
    assert!(text.contains(a));
    let swapped = text.replace(a, "\0").replace(b, a).replace('\0', b);
    fs::write(folder.path().join(file), swapped).unwrap();
    folder
}

/// A model that disagrees with the tiny BART.
fn rival() -> TempDir {
    altered("config.json", ["\"gelu\"", "\"relu\""])
}

/// The texts and scores that `bench decode` gives.
fn decode(mut emend: Command, models: &[&str], options: &str) -> (Value, Vec<f64>) {
    let input = tempfile::NamedTempFile::new().unwrap();
    fs::write(&input, SENTENCES.join("\n")).unwrap();
    emend.args(["bench", "decode", "--json"]).arg(input.path()).args(options.split_whitespace());
    emend.args(models.iter().flat_map(|model| ["--model", model]));
    let report: Value = succeeds(&mut emend).parse().unwrap();
    (report["outputs"].clone(), serde_json::from_value(report["scores"].clone()).unwrap())
}

/// Each token's probability in `target`, from the training loss of longer and longer prefixes.
fn probabilities(model: &str, source: &str, target: &str) -> Vec<f64> {
    let (files, device) = (Pretrained::open(model, None).unwrap(), cpu(1));
    let (config, tokenizer) = (files.config().unwrap(), files.tokenizer().unwrap());
    let mut loader = Loader::new(&files, &device, Precision::F32, Tuning::Frozen).unwrap();
    let model = Seq2Seq::load(&mut loader, config).unwrap();
    let source = Source::new(source, &tokenizer, config).unwrap();
    let target = config.frame(&tokenizer.encode(target).unwrap());
    let loss = |end: usize| {
        let objective = Loss { label_smoothing: 0.0, gradient_scale: 1.0 };
        let mut pass = Pass::inference(&device, Precision::F32);
        model.loss(&mut pass, &[(&source, &target[..end])], objective).unwrap()
    };
    (1..target.len()).map(|end| (loss(end) - loss(end + 1)).exp()).collect()
}

#[test]
fn each_step_has_the_mean_of_the_probabilities() {
    let rival = rival();
    let models = [TINY_BART, rival.path().to_str().unwrap()];
    let ensemble = Generator::load_ensemble(&models, &cpu(1), Precision::F32).unwrap();
    let mut disagreement: f64 = 0.0;
    for beam in [1, 3] {
        let found = ensemble.rewrite(&SENTENCES[..2], &Search { beam, ..Search::default() });
        for (source, found) in SENTENCES.iter().zip(found.unwrap()) {
            let [a, b] = models.map(|model| probabilities(model, source, &found[0].text));
            assert_eq!(found[0].pieces.len(), a.len());
            for ((piece, a), b) in found[0].pieces.iter().zip(a).zip(b) {
                assert!((f64::from(piece.log_prob).exp() - (a + b) / 2.0).abs() < 1e-4);
                disagreement = disagreement.max((a - b).abs());
            }
        }
    }
    assert!(disagreement > 0.05, "the models are too alike to show which mean is taken");
}

#[test]
fn copies_of_a_model_equal_it_and_no_bit_depends_on_the_schedule() {
    let rival = rival();
    for precision in Precision::ALL {
        let load = |models: &[&str], threads| {
            Generator::load_ensemble(models, &cpu(threads), precision).unwrap()
        };
        let (pair, three) = ([TINY_BART, rival.path().to_str().unwrap()], [TINY_BART; 3]);
        for (alone, shared) in
            [(load(&three[..1], 1), load(&three, 3)), (load(&pair, 1), load(&pair, 3))]
        {
            for beam in [1, 3] {
                let plainest = Search { beam, nbest: beam, batch_size: Some(1), draft: false };
                let fastest = Search { batch_size: None, draft: true, ..plainest };
                assert_eq!(
                    shared.rewrite(&SENTENCES, &fastest).unwrap(),
                    alone.rewrite(&SENTENCES, &plainest).unwrap(),
                    "{precision}, beam {beam}"
                );
            }
        }
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_gpu_decodes_an_ensemble_as_the_cpu_does() {
    let rival = rival();
    for search in ["--beam 1", "--beam 3"] {
        let [cpu, gpu] = ["cpu", "cuda"].map(|device| {
            let options = format!("{search} --precision f32 --device {device}");
            decode(common::simulated(), &[TINY_BART, rival.path().to_str().unwrap()], &options)
        });
        assert_eq!(cpu.0, gpu.0);
        assert!(cpu.1.iter().zip(&gpu.1).all(|(a, b)| (a - b).abs() < 1e-4), "{cpu:?} {gpu:?}");
    }
    let copies = |count| decode(common::simulated(), &vec![TINY_BART; count], "--device cuda");
    assert_eq!(copies(2), copies(1));
}

#[test]
fn models_that_mean_other_things_by_their_tokens_are_refused() {
    let start = ["\"decoder_start_token_id\": 2", "\"decoder_start_token_id\": 0"];
    let (reordered, reframed) =
        (altered("tokenizer.json", ["\"#\":", "\"$\":"]), altered("config.json", start));
    for (other, cause) in [
        (Path::new("tests/fixtures/tiny-bart-chinese"), "their vocabularies differ: "),
        (reordered.path(), "their vocabularies differ, though not in size"),
        (reframed.path(), "start or end a sentence with different tokens"),
    ] {
        fails(emend().args(["correct", "--model", TINY_BART, "--model"]).arg(other), cause);
    }
}

#[test]
fn parsers_make_no_ensemble() {
    let output = emend().args(["parse", "--model", "a", "--model", "b"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
}
