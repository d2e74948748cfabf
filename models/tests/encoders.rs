//! BERT, RoBERTa and ELECTRA against transformers, on what `make_tiny_encoders.py` recorded.

use std::fs;
use std::path::Path;

use anyhow::Result;
use emend_engine::{Device, Gradients, Isa, Loss, Pass, Precision, Weights};
use emend_models::tensor_file::{Storage, TensorFile};
use emend_models::{Encoder, Loader, Lora, Parameters, Pretrained, Tuning};
use serde::Deserialize;
use serde_json::{Value, json};

const FAMILIES: [&str; 3] = ["tiny-bert", "tiny-roberta", "tiny-electra"];
const LORA: Tuning = Tuning::Lora { lora: Lora { rank: 2, alpha: 4.0 }, seed: 0 };
const CLASSES: usize = 5;

#[derive(Deserialize)]
struct Sentence {
    words: Vec<String>,
    /// Framed by transformers.
    ids: Vec<u32>,
}

/// Sentences, and every layer's output for them.
struct Recording {
    sentences: Vec<Sentence>,
    states: TensorFile,
}

impl Recording {
    fn open(stem: &str) -> Self {
        go_to_root();
        Self {
            sentences: serde_json::from_slice(&fs::read(format!("{stem}.json")).unwrap()).unwrap(),
            states: TensorFile::open(format!("{stem}.safetensors").as_ref()).unwrap(),
        }
    }

    fn of_fixture(name: &str) -> Self {
        Self::open(&format!("tests/fixtures/tiny-encoders-expected/{name}"))
    }

    fn sequences(&self) -> Vec<&[u32]> {
        self.sentences.iter().map(|sentence| &sentence.ids[..]).collect()
    }
}

/// The adapter names its base by a path from the repository's root.
fn go_to_root() {
    std::env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).unwrap();
}

struct Model {
    files: Pretrained,
    device: Device,
    precision: Precision,
    encoder: Box<dyn Encoder>,
    parameters: Parameters,
}

impl Model {
    fn open(name: &str, tuning: Tuning, isa: Isa, precision: Precision) -> Result<Self> {
        go_to_root();
        let (files, device) = (Pretrained::open(name, None)?, Device::cpu(isa, 2)?);
        let mut loader = Loader::new(&files, &device, precision, tuning)?;
        let encoder = files.encoder(&mut loader)?;
        let parameters = loader.finish()?;
        Ok(Self { files, device, precision, encoder, parameters })
    }

    fn fixture(name: &str, tuning: Tuning) -> Self {
        Self::open(&format!("tests/fixtures/{name}"), tuning, Isa::best(), Precision::F32).unwrap()
    }

    fn states(&self, sequences: &[&[u32]], layers: usize) -> Vec<f32> {
        let mut pass = Pass::inference(&self.device, self.precision);
        let states = self.encoder.hidden_states(&mut pass, sequences, layers).unwrap();
        states.iter().flat_map(|state| state.to_vec().unwrap()).collect()
    }

    /// Every layer's output, as computed here and as recorded.
    fn beside(&self, recording: &Recording) -> [Vec<f32>; 2] {
        let (sequences, depth) = (recording.sequences(), self.encoder.depth());
        let shape = [depth, sequences.concat().len(), self.encoder.width()];
        [self.states(&sequences, depth), recording.states.read("hidden", &shape).unwrap()]
    }

    fn assert_spells_like(&self, recording: &Recording) {
        let pieces = self.files.pieces().unwrap();
        for Sentence { words, ids } in &recording.sentences {
            let mut spelled = vec![pieces.first];
            spelled.extend(words.iter().flat_map(|word| pieces.of_word(word).unwrap()));
            assert_eq!(spelled, ids[..ids.len() - 1], "{words:?}");
        }
    }
}

/// NaN counts as the largest.
fn largest_difference([actual, expected]: &[Vec<f32>; 2]) -> f32 {
    assert_eq!(actual.len(), expected.len());
    actual.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap()
}

/// The difference's norm over the expected norm. That has a floor, because a key's bias has no
/// effect and its gradient is rounding noise.
fn relative_error([actual, expected]: &[Vec<f32>; 2]) -> f64 {
    let square = |x: f32| f64::from(x).powi(2);
    let error: f64 = actual.iter().zip(expected).map(|(a, b)| square(a - b)).sum();
    (error / expected.iter().copied().map(square).sum::<f64>().max(1.0)).sqrt()
}

#[test]
fn words_get_the_pieces_that_transformers_gives() {
    for name in FAMILIES {
        Model::fixture(name, Tuning::Frozen).assert_spells_like(&Recording::of_fixture(name));
    }
}

#[test]
fn odd_words_get_pieces_and_never_the_roots() {
    for name in FAMILIES {
        let pieces = Model::fixture(name, Tuning::Frozen).files.pieces().unwrap();
        for word in ["", "\u{200b}", "\0", "[CLS]", "<s>", &"a".repeat(3000), &"-".repeat(3000)] {
            let ids = pieces.of_word(word).unwrap();
            assert!((1..=20).contains(&ids.len()), "{name}: {word:?}");
            assert!(!ids.contains(&pieces.first), "{name}: {word:?}");
        }
    }
}

#[test]
fn hidden_states_match_transformers_however_the_encoder_is_tuned() {
    for name in FAMILIES.into_iter().chain(["tiny-bert-lora"]) {
        let (folder, recording) = (format!("tests/fixtures/{name}"), Recording::of_fixture(name));
        for isa in Isa::available() {
            for tuning in [Tuning::Frozen, Tuning::Full, LORA] {
                let model = Model::open(&folder, tuning, isa, Precision::F32).unwrap();
                let difference = largest_difference(&model.beside(&recording));
                assert!(difference < 2e-5, "{name}, {tuning:?}, {isa:?}: {difference}");
            }
        }
    }
}

#[test]
fn lower_precisions_stay_close_and_ignore_the_batch() {
    for name in FAMILIES {
        let (folder, recording) = (format!("tests/fixtures/{name}"), Recording::of_fixture(name));
        for precision in [Precision::Bf16, Precision::Int8] {
            let model = Model::open(&folder, Tuning::Frozen, Isa::best(), precision).unwrap();
            let error = relative_error(&model.beside(&recording));
            assert!(error < 0.03, "{name} in {precision}: {error}");

            let sequences = recording.sequences();
            let alone = sequences.iter().flat_map(|sequence| model.states(&[sequence], 1));
            assert_eq!(alone.collect::<Vec<_>>(), model.states(&sequences, 1));
        }
    }
}

#[test]
fn the_longest_sequence_uses_the_last_position() {
    for name in FAMILIES {
        let Model { encoder, device, precision, .. } = Model::fixture(name, Tuning::Frozen);
        let fits = |length| {
            let mut pass = Pass::inference(&device, precision);
            encoder.hidden_states(&mut pass, &[&vec![7; length]], 1).is_ok()
        };
        assert_eq!([fits(encoder.max_tokens()), fits(encoder.max_tokens() + 1)], [true, false]);
    }
}

#[test]
fn gradients_match_pytorch() {
    for (name, tuning) in [("tiny-electra", Tuning::Full), ("tiny-bert-lora", LORA)] {
        let (model, recording) = (Model::fixture(name, tuning), Recording::of_fixture(name));
        let path = format!("tests/fixtures/tiny-encoders-expected/{name}-gradients.safetensors");
        let expected = TensorFile::open(path.as_ref()).unwrap();
        let (device, sequences) = (&model.device, recording.sequences());

        let shape = [CLASSES, model.encoder.width()];
        let classifier = expected.read("classifier", &shape).unwrap();
        let classifier = Weights::Dense(device.upload(&classifier, shape).unwrap());
        let labels: Vec<u32> = sequences.concat().iter().map(|id| id % CLASSES as u32).collect();
        let labels = device.indices(&labels).unwrap();
        let mut pass = Pass::training(device, Precision::F32, 0.0, 0);
        let states = model.encoder.hidden_states(&mut pass, &sequences, 1).unwrap();
        let loss = Loss { label_smoothing: 0.0, gradient_scale: 1.0 };
        pass.cross_entropy(&states[0], &classifier, None, &labels, loss).unwrap();
        let mut gradients = Gradients::new(device);
        pass.backward(&mut gradients).unwrap();

        assert_eq!(model.parameters.learning().count() + 1, expected.tensor_names().len());
        for parameter in model.parameters.learning() {
            let error = relative_error(&[
                gradients.of(&parameter.tensor).unwrap().to_vec().unwrap(),
                expected.read(&parameter.name, &parameter.shape).unwrap(),
            ]);
            assert!(error < 1e-4, "{}: {error}", parameter.name);
        }
    }
}

#[test]
fn a_tuned_encoder_is_saved_and_loads_again() {
    for name in FAMILIES {
        let recording = Recording::of_fixture(name);
        for tuning in [Tuning::Full, LORA] {
            let model = Model::fixture(name, tuning);
            for parameter in model.parameters.learning() {
                let values = parameter.tensor.to_vec().unwrap().into_iter().enumerate();
                let moved: Vec<f32> = values.map(|(i, x)| x + 0.05 * (i as f32).sin()).collect();
                parameter.tensor.assign(&moved).unwrap();
            }
            let [tuned, original] = model.beside(&recording);
            assert!(largest_difference(&[tuned.clone(), original]) > 0.05);

            let folder = tempfile::tempdir().unwrap();
            model.parameters.save(&model.files, folder.path(), Storage::F32).unwrap();
            let folder = folder.path().to_str().unwrap();
            let saved = Model::open(folder, Tuning::Frozen, Isa::best(), Precision::F32).unwrap();
            saved.assert_spells_like(&recording);
            let [loaded, _] = saved.beside(&recording);
            assert!(largest_difference(&[loaded, tuned]) < 2e-5, "{name}, {tuning:?}");
        }
    }
}

#[test]
fn a_configuration_that_does_not_fit_is_refused() {
    go_to_root();
    let (fixture, folder) =
        (Path::new("tests/fixtures/tiny-electra"), tempfile::tempdir().unwrap());
    for file in ["model.safetensors", "tokenizer.json"] {
        fs::copy(fixture.join(file), folder.path().join(file)).unwrap();
    }
    let original: Value =
        serde_json::from_slice(&fs::read(fixture.join("config.json")).unwrap()).unwrap();
    for (key, value, cause) in [
        ("model_type", json!("deberta"), "model_type is \"deberta\""),
        ("model_type", json!("bert"), "has no tensor embeddings."),
        ("hidden_act", json!("gelu_new"), "hidden_act is \"gelu_new\""),
        ("position_embedding_type", json!("relative_key"), "not \"absolute\""),
        ("is_decoder", json!(true), "is_decoder is set"),
        ("num_attention_heads", json!(0), "does not divide into 0 heads"),
        ("embedding_size", json!(0), "embedding_size must be above zero"),
        ("embedding_size", json!(16), "the configuration needs [2, 16]"),
        ("layer_norm_eps", json!(-1), "layer_norm_eps must be above zero"),
        ("max_position_embeddings", json!(2), "no room for a sentence"),
        ("num_hidden_layers", json!(2), "holds electra.encoder.layer.2."),
        ("num_hidden_layers", json!(4), "has no tensor encoder.layer.3."),
    ] {
        let mut config = original.clone();
        config[key] = value;
        fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
        let name = folder.path().to_str().unwrap();
        let error = Model::open(name, Tuning::Frozen, Isa::best(), Precision::F32).err().unwrap();
        let message = format!("{error:#}");
        assert!(message.contains(name) && message.contains(cause), "{message}");
    }
}

#[test]
fn an_encoder_is_refused_as_a_corrector() {
    let error = Model::fixture("tiny-bert", Tuning::Frozen).files.config().unwrap_err();
    assert!(error.to_string().contains("tiny-bert has no decoder"), "{error}");
}

#[test]
#[ignore = "downloads two models, and needs `make_tiny_encoders.py --published target/encoders`"]
fn published_checkpoints_match_transformers() {
    for (owner, name) in [("google-bert", "bert-base-cased"), ("FacebookAI", "roberta-base")] {
        let recording = Recording::open(&format!("target/encoders/{name}"));
        for (precision, tolerance) in
            [(Precision::F32, 1e-5), (Precision::Bf16, 0.02), (Precision::Int8, 0.1)]
        {
            let model = format!("{owner}/{name}");
            let model = Model::open(&model, Tuning::Frozen, Isa::best(), precision).unwrap();
            model.assert_spells_like(&recording);
            let states = model.beside(&recording);
            let (largest, relative) = (largest_difference(&states), relative_error(&states));
            println!("{name} in {precision}: largest {largest:.1e}, relative {relative:.1e}");
            assert!(relative < tolerance);
        }
    }
}
