//! T5 and Flan-T5 as correctors, on the tiny fixtures, which were saved with their prefix.

mod common;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::{TINY_BART, emend, fails, succeeds};
use emend_engine::{Device, Isa, Precision};
use emend_infer::{Generator, Search};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

const MODELS: [&str; 2] = ["tiny-t5", "tiny-flan-t5"];
const LORA: &str = "lora = { rank = 4, alpha = 8 }";

fn fixture(name: &str) -> String {
    Path::new(TINY_BART).with_file_name(name).to_str().unwrap().to_owned()
}

fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn generations(model: &str) -> Vec<Value> {
    let expected = read_json(fixture(&format!("{model}-expected/expected.json")));
    expected["generations"].as_array().unwrap().clone()
}

fn sources(cases: &[Value]) -> Vec<&str> {
    cases.iter().map(|case| case["source"].as_str().unwrap()).collect()
}

fn load(models: &[&str], threads: usize, precision: Precision) -> Generator {
    let folders = Vec::from_iter(models.iter().map(|model| fixture(model)));
    let folders = Vec::from_iter(folders.iter().map(String::as_str));
    let device = Device::cpu(Isa::best(), threads).unwrap();
    Generator::load_ensemble(&folders, &device, precision).unwrap()
}

struct Workshop(TempDir);

impl Workshop {
    fn new() -> Self {
        Self(tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, mut emend: Command, arguments: &[&str], input: &str) -> Command {
        fs::write(self.path("input"), input).unwrap();
        emend.current_dir(self.0.path()).args(arguments).args(["--threads", "1", "input"]);
        emend
    }

    /// The score of a sentence's rewrite, which depends on every weight and on the prefix.
    fn score(&self, model: &str, options: &[&str]) -> f64 {
        let decode = ["bench", "decode", "--json", "--precision", "f32", "--model", model];
        let report =
            succeeds(&mut self.run(emend(), &[&decode, options].concat(), "He see a dog."));
        serde_json::from_str::<Value>(&report).unwrap()["scores"][0].as_f64().unwrap()
    }

    /// A fixture with other values in its configuration.
    fn altered(&self, model: &str, changes: Value) -> &'static str {
        let (from, to) = (PathBuf::from(fixture(model)), self.path("altered"));
        fs::create_dir_all(&to).unwrap();
        for file in ["model.safetensors", "tokenizer.json"] {
            fs::copy(from.join(file), to.join(file)).unwrap();
        }
        let mut config = read_json(from.join("config.json"));
        config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        fs::write(to.join("config.json"), config.to_string()).unwrap();
        "altered"
    }

    fn train(&self, emend: Command, (base, model): (&str, &str), options: &str) -> Command {
        let pairs = "He sees a dog.\tHe sees a cat.\nWe like the dog.\tWe like the cat.\n";
        fs::write(self.path("pairs.tsv"), pairs).unwrap();
        let stage = "[[stage]]\ndata = [{ format = 'tsv', path = 'pairs.tsv' }]\nepochs = 5\n\
                     learning_rate = 3e-3\ndropout = 0.1\nlabel_smoothing = 0.0\n";
        let recipe = format!("[model]\nbase = '{}'\n{model}\n{stage}", fixture(base));
        let arguments = Vec::from_iter(["train"].into_iter().chain(options.split_whitespace()));
        self.run(emend, &arguments, &recipe)
    }

    fn losses(&self, out: &str) -> Vec<f64> {
        let log = fs::read_to_string(self.path(out).join("log.jsonl")).unwrap();
        let loss = |line| serde_json::from_str::<Value>(line).unwrap()["loss"].as_f64();
        log.lines().filter_map(loss).collect()
    }
}

#[test]
fn f32_matches_transformers_at_beams_1_and_5_alone_and_with_itself() {
    for models in [&MODELS[..1], &MODELS[1..], &[MODELS[1]; 2]] {
        let (cases, generator) = (generations(models[0]), load(models, 1, Precision::F32));
        let [greedy, beams] = [1, 5].map(|beam| {
            let search = Search { beam, nbest: beam, ..Search::default() };
            generator.rewrite(&sources(&cases), &search).unwrap()
        });
        for ((case, greedy), beams) in cases.iter().zip(greedy).zip(beams) {
            assert_eq!(greedy[0].text, case["greedy"]);
            assert_eq!(Value::from_iter(beams.iter().map(|beam| beam.text.clone())), case["beam5"]);
            for (beam, score) in beams.iter().zip(case["beam5_scores"].as_array().unwrap()) {
                assert!((f64::from(beam.score) - score.as_f64().unwrap()).abs() < 1e-4, "{beam:?}");
            }
        }
    }
}

#[test]
fn no_bit_depends_on_the_batch_the_draft_or_the_threads() {
    let cases = generations(MODELS[0]);
    let long = "She sees the dog and the dog sees a cat and ".repeat(3);
    let sentences = [&sources(&cases)[8..], &["", " ", "</s>", "zq 🙂 xj", &long]].concat();
    for (models, precision) in [&MODELS[..1], &MODELS[1..], &MODELS].into_iter().zip(Precision::ALL)
    {
        let [alone, shared] = [1, 2].map(|threads| load(models, threads, precision));
        for beam in [1, 3] {
            let plainest = Search { beam, nbest: beam, batch_size: Some(1), draft: false };
            let expected = alone.rewrite(&sentences, &plainest).unwrap();
            for batch_size in [Some(1), None] {
                let search = Search { batch_size, draft: true, ..plainest };
                assert_eq!(shared.rewrite(&sentences, &search).unwrap(), expected, "{search:?}");
            }
        }
    }
}

#[test]
fn lower_precisions_correct_with_finite_scores() {
    for (model, precision) in MODELS.into_iter().flat_map(|m| Precision::ALL.map(|p| (m, p))) {
        let found = load(&[model], 1, precision).rewrite(&["He see a dog."], &Search::default());
        let best = &found.unwrap()[0][0];
        assert!(best.text == "He sees a dog." && best.score > -0.1, "{precision}: {best:?}");
    }
}

#[test]
fn what_the_tokenizer_cannot_read_survives_in_every_mode() {
    let kept = ["ﬁnd", "{owl}", "señor", "🙂", "</s>", "…", "https://example.org/~a", "`x < 2^8`"];
    let lines = kept.map(|text| format!("We want {text} in the park.\n")).concat();
    let workshop = Workshop::new();
    for mode in ["", "--lines", "--plain", "--plain --lines --beam 3", "--plain --tokenized"] {
        let model = fixture(MODELS[1]);
        let arguments = ["correct", "--model", &model].into_iter().chain(mode.split_whitespace());
        let input = format!("He see a dog.\n{lines}");
        let output = succeeds(&mut workshop.run(emend(), &Vec::from_iter(arguments), &input));
        assert!(output.starts_with("He sees a dog"), "{mode}: {output}");
        // Tokenised output may put spaces around marks.
        let squeeze = |text: &str| text.replace(' ', "");
        for (line, text) in output.lines().skip(1).zip(kept) {
            let lost =
                |text: &str| text.replace(|c: char| c.is_ascii() && !"{}<~`^".contains(c), "");
            assert_eq!(lost(line), lost(text), "{mode}: {line}");
            assert!(mode.contains("plain") || squeeze(line).contains(&squeeze(text)), "{line}");
        }
        assert_eq!(output.lines().count(), 1 + kept.len());
        assert!(!output.contains("grammar") && !output.contains("<unk>"), "{output}");
    }
}

#[test]
fn the_flag_replaces_the_saved_prefix() {
    let (workshop, model) = (Workshop::new(), fixture(MODELS[0]));
    let bare = workshop.altered(MODELS[0], json!({ "emend_prefix": "" }));
    let [with, without] = [workshop.score(&model, &[]), workshop.score(bare, &[])];
    assert_ne!(with, without);
    assert_eq!(workshop.score(bare, &["--prefix", "grammar: "]), with);
    assert_eq!(workshop.score(&model, &["--prefix", ""]), without);
    let export = ["export", "--model", bare, "--prefix", "grammar: ", "--out", "exported"];
    succeeds(emend().current_dir(workshop.path("")).args(export));
    assert_eq!(workshop.score("exported", &[]), with);
}

/// The tiny BART copies what it reads, and so repeats a prefix that is like its sentences.
#[test]
fn the_prefix_reaches_neither_the_draft_nor_the_output() {
    let (prefix, device) = ("We want a cat and ", Device::cpu(Isa::best(), 1).unwrap());
    let rewrite = |prefix, sentence: &str| {
        let generator = Generator::load_with_prefix(&[TINY_BART], prefix, &device, Precision::F32);
        generator.unwrap().rewrite(&[sentence], &Search::default()).unwrap()[0][0].text.clone()
    };
    assert_eq!(rewrite(None, &format!("{prefix}he see a dog.")), format!("{prefix}he sees a dog."));
    assert_eq!(rewrite(Some(prefix), "he see a dog."), "he sees a dog.");

    let files = emend_models::Pretrained::open(&fixture(MODELS[0]), None).unwrap();
    let (tokenizer, config) = (files.tokenizer().unwrap(), files.config().unwrap());
    let source = emend_models::seq2seq::Source::new("He see.", &tokenizer, config).unwrap();
    let texts = [&source.tokens, source.copy()].map(|ids| tokenizer.decode(ids).unwrap().0);
    assert_eq!(texts, ["grammar: He see.", "He see."]);
}

#[test]
fn a_flan_model_as_transformers_5_saves_it_keeps_its_own_output_embedding() {
    let workshop = Workshop::new();
    let changes = json!({ "tie_word_embeddings": true, "scale_decoder_outputs": false });
    let resaved = workshop.altered(MODELS[1], changes);
    assert_eq!(workshop.score(resaved, &[]), workshop.score(&fixture(MODELS[1]), &[]));
}

#[test]
fn a_tuned_model_remembers_its_prefix_and_exports_with_it() {
    for (base, tuning) in [(MODELS[0], LORA), (MODELS[1], "")] {
        let workshop = Workshop::new();
        let model = format!("prefix = 'help: '\n{tuning}");
        succeeds(&mut workshop.train(emend(), (base, &model), "--out tuned --precision f32"));
        let losses = workshop.losses("tuned");
        assert!(losses[4] < losses[0], "{losses:?}");
        let export = ["export", "--model", "tuned", "--out", "exported"];
        succeeds(emend().current_dir(workshop.path("")).args(export));

        let score = workshop.score("tuned", &[]);
        assert_eq!(workshop.score("tuned", &["--prefix", "help: "]), score);
        assert_ne!(workshop.score("tuned", &["--prefix", "grammar: "]), score);
        assert_ne!(workshop.score(&fixture(base), &["--prefix", "help: "]), score);
        assert_eq!(workshop.score("exported", &[]), score);
    }
}

#[test]
fn what_t5_cannot_do_is_refused_with_its_cause() {
    let (workshop, model) = (Workshop::new(), fixture(MODELS[0]));
    let refuses = |options: &[&str], cause| {
        fails(&mut workshop.run(emend(), &[&["correct"], options].concat(), "He see."), cause);
    };
    for (changes, cause) in [
        (json!({ "feed_forward_proj": "gated-silu" }), "gated-silu"),
        (json!({ "num_heads": 0 }), "num_heads must be from 1"),
        (json!({ "relative_attention_max_distance": 2 }), "max_distance must be from 7"),
        (json!({ "num_layers": 1 }), "which its configuration has no place for"),
        (json!({ "tie_word_embeddings": false }), "no tensor lm_head.weight"),
        (json!({ "emend_prefix": 1 }), "emend_prefix must be a string"),
    ] {
        refuses(&["--model", workshop.altered(MODELS[0], changes)], cause);
    }
    refuses(&["--model", &model, "--prefix", &"dog ".repeat(150)], "and the limit is 100");
    refuses(&["--model", &model, "--model", TINY_BART], "cannot be an ensemble");

    let parser = common::tiny_parser();
    let syntax = format!("[model.syntax]\nparser = '{}'", parser.path().display());
    let mut training = workshop.train(emend(), (MODELS[0], &syntax), "--out tuned");
    fails(&mut training, "a T5 model cannot have a DepGCN");
    let parse = ["parse", "--prefix", "grammar: "];
    assert_eq!(workshop.run(emend(), &parse, "He see.").output().unwrap().status.code(), Some(2));
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod on_the_simulator {
    use super::*;
    use common::simulated;

    fn decode(emend: Command, model: &str, options: &str) -> Value {
        let model = fixture(model);
        let arguments = ["bench", "decode", "--json", "--model", &model];
        let arguments = Vec::from_iter(arguments.into_iter().chain(options.split_whitespace()));
        let input = "He see a dog.\nThe dog see a owl and they need two book at home.\n";
        serde_json::from_str(&succeeds(&mut Workshop::new().run(emend, &arguments, input))).unwrap()
    }

    #[test]
    fn f32_text_equals_the_cpus() {
        for (model, beam) in MODELS.into_iter().zip([1, 3]) {
            let options = |device| format!("--precision f32 --device {device} --beam {beam}");
            let expected = decode(emend(), model, &options("cpu"));
            assert_eq!(
                decode(simulated(), model, &options("cuda"))["outputs"],
                expected["outputs"]
            );
        }
    }

    #[test]
    fn bf16_scores_do_not_depend_on_the_batch_or_the_draft() {
        let [expected, found] = ["--device cuda", "--device cuda --no-draft --batch-size 1"]
            .map(|options| decode(simulated(), MODELS[1], options));
        assert_eq!(expected["outputs"][0], "He sees a dog.");
        assert_eq!(found["scores"], expected["scores"]);
    }

    #[test]
    fn training_follows_the_cpus_loss_curve() {
        for (model, precision, tolerance) in
            [((MODELS[1], ""), "f32", 1e-3), ((MODELS[0], LORA), "bf16", 5e-2)]
        {
            let workshop = Workshop::new();
            succeeds(&mut workshop.train(emend(), model, "--out cpu --precision f32"));
            let options = format!("--out gpu --device cuda --precision {precision}");
            succeeds(&mut workshop.train(simulated(), model, &options));
            let [found, expected] = ["gpu", "cpu"].map(|out| workshop.losses(out));
            assert_eq!([found.len(), expected.len()], [5, 5]);
            let is_close =
                found.iter().zip(&expected).all(|(a, b)| (a / b - 1.0).abs() < tolerance);
            assert!(is_close, "{found:?} against {expected:?}");
        }
    }
}
