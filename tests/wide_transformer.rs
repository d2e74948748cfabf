//! The Transformer of Kaneko et al. (2019) with one layer. Neither its width of 500 nor its heads'
//! width of 50 is a multiple of any tile, and its embeddings start from word vectors.

mod common;

use std::fs;
use std::process::Command;

use common::{emend, fails, succeeds};
use emend_models::Pretrained;
use emend_models::tensor_file::TensorFile;
use tempfile::{TempDir, tempdir};

const WIDTH: usize = 500;
const RECIPE: &str = "
[model]
transformer = { layers = 1, width = 500, heads = 10, feed_forward = 70, embeddings = 'words.vec' }
[[stage]]
data = [{ format = 'tsv', path = 'pairs.tsv' }]
learning_rate = 5e-4
label_smoothing = 0.0
";

fn dog() -> Vec<f32> {
    (0..WIDTH).map(|index| 0.06 * (index as f32).sin()).collect()
}

fn workshop() -> TempDir {
    let folder = tempdir().unwrap();
    let values: Vec<String> = dog().iter().map(f32::to_string).collect();
    for (name, text) in [
        ("recipe.toml", RECIPE),
        ("pairs.tsv", "I dog\tI dog.\nA dog\tA dog!\n"),
        ("input.txt", "I dog\nA dog\n"),
        ("words.vec", &format!("1 {WIDTH}\ndog {}\n", values.join(" "))),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

fn run(mut emend: Command, folder: &TempDir, arguments: &str) -> Command {
    emend.current_dir(folder).args(arguments.split(' '));
    emend
}

#[test]
fn embeddings_start_from_the_word_vectors_or_the_file_is_refused() {
    let folder = workshop();
    let train = "train recipe.toml --set stage.0.learning_rate=0 --out";
    succeeds(&mut run(emend(), &folder, &format!("{train} out")));
    let out = folder.path().join("out");
    let tokenizer = Pretrained::open(out.to_str().unwrap(), None).unwrap().tokenizer().unwrap();
    let weights = TensorFile::open(&out.join("model.safetensors")).unwrap();
    let shape = [tokenizer.vocab_size(), WIDTH];
    let table = weights.read("model.decoder.embed_tokens.weight", &shape).unwrap();
    let given = (0..).zip(table.chunks(WIDTH)).filter(|(_, row)| *row == dog());
    assert_eq!(Vec::from_iter(given.map(|(id, _)| id)), tokenizer.encode(" dog").unwrap());

    fails(
        &mut run(emend(), &folder, &format!("{train} narrow --set model.transformer.width=40")),
        "words.vec, line 1: the vectors have width 500, but the model has width 40",
    );
    fs::write(folder.path().join("words.vec"), "1 500\ndog 0.1 0.2").unwrap();
    fails(&mut run(emend(), &folder, &format!("{train} cut")), "words.vec, line 2: expected");
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn it_trains_and_decodes_alike_on_both_devices() {
    let folder = workshop();
    let output = |arguments: String| succeeds(&mut run(common::simulated(), &folder, &arguments));
    let first_step = |device: &str, precision: &str, steps: u32| {
        let out = format!("{device}-{precision}");
        output(format!(
            "train recipe.toml --set stage.0.epochs={steps} --out {out} --device {device} --precision {precision}"
        ));
        let log = fs::read_to_string(folder.path().join(out).join("log.jsonl")).unwrap();
        let mut events = log.lines().map(|line| line.parse::<serde_json::Value>().unwrap());
        let step = events.find(|event| event["event"] == "step").unwrap();
        ["loss", "gradient_norm"].map(|key| step[key].as_f64().unwrap())
    };
    let expected = first_step("cpu", "f32", 15);
    for (precision, tolerance) in [("f32", 1e-4), ("bf16", 2e-2)] {
        let found = first_step("cuda", precision, 1);
        let is_close = found.iter().zip(expected).all(|(a, b)| (a / b - 1.0).abs() < tolerance);
        assert!(is_close, "{precision}: {found:?} against {expected:?}");
    }
    for device in ["cpu", "cpu --precision bf16 --beam 2", "cuda", "cuda --precision f32 --beam 2"]
    {
        let correct =
            format!("correct --plain --lines --model cpu-f32 input.txt --device {device}");
        assert_eq!(output(correct), "I dog.\nA dog!\n", "{device}");
    }
}
