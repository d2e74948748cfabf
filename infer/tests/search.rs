//! Decoding on the tiny fixture: the same as transformers, and the same however it is scheduled.

use emend_engine::{Device, Isa, Precision};
use emend_infer::{Generator, Search};
use serde_json::Value;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures");
/// The first starts its outputs with two tokens, and the second with one.
const MODELS: [&str; 2] = ["tiny-bart", "tiny-transformer"];

fn load(model: &str, device: Device, precision: Precision) -> Generator {
    Generator::load(&format!("{FIXTURES}/{model}"), &device, precision).unwrap()
}

fn generator(isa: Isa, threads: usize, precision: Precision) -> Generator {
    load(MODELS[0], Device::cpu(isa, threads).unwrap(), precision)
}

fn generations_of(model: &str) -> Vec<Value> {
    let json = std::fs::read(format!("{FIXTURES}/{model}-expected/expected.json")).unwrap();
    serde_json::from_slice::<Value>(&json).unwrap()["generations"].as_array().unwrap().clone()
}

fn generations() -> Vec<Value> {
    generations_of(MODELS[0])
}

fn sources(generations: &[Value]) -> Vec<&str> {
    generations.iter().map(|case| case["source"].as_str().unwrap()).collect()
}

#[test]
fn f32_matches_transformers_at_beams_1_and_5() {
    for (isa, model) in Isa::available().into_iter().flat_map(|isa| MODELS.map(|m| (isa, m))) {
        let cases = generations_of(model);
        let generator = load(model, Device::cpu(isa, 2).unwrap(), Precision::F32);
        let greedy = generator.rewrite(&sources(&cases), &Search::default()).unwrap();
        let beams = generator
            .rewrite(&sources(&cases), &Search { beam: 5, nbest: 5, ..Search::default() })
            .unwrap();
        for ((case, greedy), beams) in cases.iter().zip(greedy).zip(beams) {
            assert_eq!(greedy[0].text, case["greedy"]);
            assert_eq!(Value::from_iter(beams.iter().map(|beam| beam.text.clone())), case["beam5"]);
            for (beam, score) in beams.iter().zip(case["beam5_scores"].as_array().unwrap()) {
                assert!((f64::from(beam.score) - score.as_f64().unwrap()).abs() < 1e-4, "{beam:?}");
            }
        }
    }
}

/// Rewrites hold every token's log-probability, and each of those depends on all its row's logits.
#[test]
fn no_bit_depends_on_the_batch_the_draft_or_the_threads() {
    let cases = generations();
    let mut sentences = sources(&cases);
    let long = "She sees the dog and the dog sees a cat and ".repeat(5);
    sentences.extend(["", " ", "</s>", "zq 🙂 xj", &long]);
    for isa in Isa::available() {
        for precision in Precision::ALL {
            let [alone, shared] = [1, 3].map(|threads| generator(isa, threads, precision));
            for beam in [1, 3] {
                let plainest = Search { beam, nbest: beam, batch_size: Some(1), draft: false };
                let expected = alone.rewrite(&sentences, &plainest).unwrap();
                for batch_size in [Some(1), Some(4), None] {
                    let search = Search { batch_size, draft: true, ..plainest };
                    assert_eq!(
                        shared.rewrite(&sentences, &search).unwrap(),
                        expected,
                        "{isa} {precision} {search:?}"
                    );
                }
            }
        }
    }
}

/// A model that drops a sentence's tail makes the end token one of the guesses.
#[test]
fn a_draft_never_runs_past_the_end() {
    let cases = generations();
    let tails = [".", " . .", " the", " a dog.", "!?", " today and"];
    let with_tails = |source| tails.map(|tail| format!("{source}{tail}"));
    let sentences: Vec<String> = sources(&cases).into_iter().flat_map(with_tails).collect();
    let sentences: Vec<&str> = sentences.iter().map(String::as_str).collect();
    for model in MODELS {
        let generator = load(model, Device::cpu(Isa::best(), 1).unwrap(), Precision::F32);
        let [drafted, plain] = [true, false].map(|draft| {
            let search = Search { batch_size: Some(1), draft, ..Search::default() };
            generator.rewrite(&sentences, &search).unwrap()
        });
        for ((drafted, plain), sentence) in drafted.iter().zip(&plain).zip(&sentences) {
            assert_eq!(drafted, plain, "{model}: {sentence}");
        }
    }
}

/// A search for all of the beam's hypotheses never stops early.
#[test]
fn stopping_once_the_best_are_settled_changes_none_of_them() {
    let (cases, generator) = (generations(), generator(Isa::best(), 2, Precision::Int8));
    let mut sentences = sources(&cases);
    sentences.extend(["", "zq xj", "dog the a see", "He see"]);
    let search = |nbest| Search { beam: 8, nbest, ..Search::default() };
    let whole = generator.rewrite(&sentences, &search(8)).unwrap();
    for nbest in [1, 3] {
        let expected: Vec<_> = whole.iter().map(|list| &list[..nbest]).collect();
        assert_eq!(generator.rewrite(&sentences, &search(nbest)).unwrap(), expected);
    }
}

/// One generator serves them all, so a graph or buffer left by one call would spoil the next.
#[test]
#[ignore = "needs a GPU; the next test runs it on the simulator"]
fn a_gpu_matches_the_cpu_as_the_search_changes() {
    let searches = [(1, 5), (5, 2), (1, 2), (2, 5), (5, 3), (1, 1)];
    assert_gpu_matches_cpu(MODELS[0], &searches);
    assert_gpu_matches_cpu(MODELS[1], &searches[..2]);
}

fn assert_gpu_matches_cpu(model: &str, beams_and_batches: &[(usize, usize)]) {
    let cases = generations();
    let [gpu, cpu] = [Device::cuda(0), Device::cpu(Isa::best(), 1)]
        .map(|device| load(model, device.unwrap(), Precision::F32));
    let mut sentences = sources(&cases)[..3].to_vec();
    sentences.extend(["", "zq 🙂 xj"]);
    for &(beam, batch_size) in beams_and_batches {
        let search = Search { beam, nbest: beam, batch_size: Some(batch_size), draft: true };
        let [found, expected] =
            [&gpu, &cpu].map(|g| g.rewrite(&sentences, &search).unwrap().concat());
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(expected) {
            assert_eq!((&found.text, found.finished), (&expected.text, expected.finished));
            assert!((found.score - expected.score).abs() < 1e-4, "{search:?}: {found:?}");
        }
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn the_simulator_matches_the_cpu_as_the_search_changes() {
    let simulator = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/cuda-sim/run");
    let mut command = std::process::Command::new(simulator);
    command.arg(std::env::current_exe().unwrap()).args(["--ignored", "a_gpu_matches"]);
    let output = command.env_remove("CUDA_VISIBLE_DEVICES").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
}

#[test]
fn input_beyond_one_batch_comes_back_in_order() {
    let cases = generations();
    let generator = generator(Isa::best(), 2, Precision::Int8);
    let once = generator.rewrite(&sources(&cases), &Search::default()).unwrap();
    let repeated = generator.rewrite(&sources(&cases).repeat(30), &Search::default()).unwrap();
    assert_eq!(repeated, vec![once; 30].concat());
}

#[test]
fn a_sentence_that_is_too_long_is_refused_and_not_cut() {
    let generator = generator(Isa::best(), 1, Precision::Int8);
    let [longest, too_long] = [125, 126].map(|words| " dog".repeat(words));
    assert!(generator.fits(&longest) && !generator.fits(&too_long));
    for beam in [1, 2] {
        assert!(generator.rewrite(&[&longest], &Search { beam, ..Search::default() }).is_ok());
    }
    let error = generator.rewrite(&[&too_long], &Search::default()).unwrap_err();
    assert_eq!(error.to_string(), "a sentence has 128 tokens, and the limit is 127");
}
