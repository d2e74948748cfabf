//! The loss and every gradient, against PyTorch's on the tiny fixtures.

use std::path::Path;

use emend_engine::{Device, Gradients, Isa, Loss, Pass, Precision};
use emend_models::seq2seq::{Run, Source};
use emend_models::tensor_file::TensorFile;
use emend_models::{Loader, Lora, Parameters, Pretrained, Seq2Seq, Tuning};
use serde_json::Value;

const LORA: Tuning = Tuning::Lora { lora: Lora { rank: 4, alpha: 8.0 }, seed: 0 };

struct Fixture {
    device: Device,
    precision: Precision,
    model: Seq2Seq,
    parameters: Parameters,
    pairs: Vec<(Source, Vec<u32>)>,
    expected: Value,
    expected_folder: String,
}

impl Fixture {
    fn load(name: &str, tuning: Tuning, isa: Isa, precision: Precision) -> Self {
        // The adapter names its base by a path from the repository's root.
        std::env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).unwrap();
        let device = Device::cpu(isa, 2).unwrap();
        let files = Pretrained::open(&format!("tests/fixtures/{name}"), None).unwrap();
        let mut loader = Loader::new(&files, &device, precision, tuning).unwrap();
        let model = Seq2Seq::load(&mut loader, files.config().unwrap()).unwrap();
        let parameters = loader.finish().unwrap();

        let expected_folder = format!("tests/fixtures/{}-expected", name.trim_end_matches("-lora"));
        let expected = std::fs::read(format!("{expected_folder}/expected.json")).unwrap();
        let expected: Value = serde_json::from_slice(&expected).unwrap();
        let tokenizer = files.tokenizer().unwrap();
        let frame = |text: &Value| {
            Source::new(text.as_str().unwrap(), &tokenizer, files.config().unwrap()).unwrap()
        };
        let pairs = expected["pairs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|pair| (frame(&pair["source"]), frame(&pair["target"]).copy().to_vec()))
            .collect();
        Self { device, precision, model, parameters, pairs, expected, expected_folder }
    }

    fn loss(&self, pass: &mut Pass) -> emend_engine::Result<f64> {
        let tokens: usize = self.pairs.iter().map(|(_, target)| target.len()).sum();
        let pairs: Vec<_> =
            self.pairs.iter().map(|(source, target)| (source, &target[..])).collect();
        let objective = Loss { label_smoothing: 0.1, gradient_scale: 1.0 / tokens as f32 };
        Ok(self.model.loss(pass, &pairs, objective)? / tokens as f64)
    }

    fn loss_and_gradients(&self, dropout: f32) -> (f64, Gradients) {
        let mut pass = Pass::training(&self.device, self.precision, dropout, 7);
        let loss = self.loss(&mut pass).unwrap();
        let mut gradients = Gradients::new(&self.device);
        pass.backward(&mut gradients).unwrap();
        (loss, gradients)
    }

    /// Each tensor's error is measured against its own norm.
    fn assert_matches_pytorch(&self, prefix: &str, tolerance: f32) {
        let (loss, gradients) = self.loss_and_gradients(0.0);
        let expected_loss = self.expected[format!("{prefix}loss")].as_f64().unwrap();
        assert!((loss - expected_loss).abs() < tolerance.into(), "{loss} against {expected_loss}");

        let path = format!("{}/{prefix}gradients.safetensors", self.expected_folder);
        let file = TensorFile::open(Path::new(&path)).unwrap();
        assert_eq!(self.parameters.learning().count(), file.tensor_names().len());
        for parameter in self.parameters.learning() {
            let expected = file.read(&parameter.name, &parameter.shape).unwrap();
            let actual = gradients.of(&parameter.tensor).unwrap().to_vec().unwrap();
            let error =
                actual.iter().zip(&expected).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt();
            // A key's bias has no effect, so its gradient is rounding noise.
            let norm = expected.iter().map(|x| x * x).sum::<f32>().sqrt().max(0.02);
            assert!(
                error < tolerance * norm,
                "{} in {}: {error} of {norm}",
                parameter.name,
                self.precision
            );
        }
    }
}

#[test]
fn f32_training_matches_pytorch() {
    for isa in Isa::available() {
        for model in ["tiny-bart", "tiny-transformer", "tiny-t5", "tiny-flan-t5"] {
            Fixture::load(model, Tuning::Full, isa, Precision::F32)
                .assert_matches_pytorch("", 1e-4);
        }
        for adapter in ["tiny-bart-lora", "tiny-flan-t5-lora"] {
            Fixture::load(adapter, LORA, isa, Precision::F32).assert_matches_pytorch("lora_", 1e-4);
        }
    }
}

#[test]
fn every_logit_of_t5_matches_pytorch() -> anyhow::Result<()> {
    for name in ["tiny-t5", "tiny-flan-t5"] {
        let Fixture { device, model, pairs, expected_folder, .. } =
            Fixture::load(name, Tuning::Frozen, Isa::best(), Precision::F32);
        let mut pass = Pass::inference(&device, Precision::F32);
        let (mut found, tokens) = (Vec::new(), model.config().vocab_size);
        for (source, target) in &pairs {
            let memory = model.encode(&mut pass, &[source])?;
            let read = model.config().prompt().draft(target);
            let run = Run { source: 0, tokens: &read, cache_rows: &[] };
            let hidden = model.decode(&mut pass, &[run], &memory, None)?;
            found.extend(pass.ensemble_top_k(model.logits(&hidden), &[], tokens)?.to_vec()?);
        }
        let file = TensorFile::open(Path::new(&format!("{expected_folder}/logits.safetensors")))?;
        let expected = file.read("log_probs", &[found.len() / tokens, tokens])?;
        for (found, expected) in found.chunks(tokens).zip(expected.chunks(tokens)) {
            for choice in found {
                let error = choice.log_prob - expected[choice.token as usize];
                assert!(error.abs() < 1e-3, "{name}: {choice:?} is off by {error}");
            }
        }
    }
    Ok(())
}

#[test]
fn lower_precisions_stay_close() {
    Fixture::load("tiny-bart", Tuning::Full, Isa::best(), Precision::Bf16)
        .assert_matches_pytorch("", 0.2);
    Fixture::load("tiny-bart-lora", LORA, Isa::available()[0], Precision::Int8)
        .assert_matches_pytorch("lora_", 0.3);
}

#[test]
fn a_merged_adapter_gives_the_adapters_loss_and_no_gradient() {
    let fixture = Fixture::load("tiny-bart-lora", Tuning::Frozen, Isa::best(), Precision::F32);
    let (loss, _) = fixture.loss_and_gradients(0.0);
    assert!((loss - fixture.expected["lora_loss"].as_f64().unwrap()).abs() < 1e-4);
    assert_eq!(fixture.parameters.learning().count(), 0);
}

#[test]
fn the_gradient_under_dropout_is_the_slope_of_the_loss() {
    const NUDGE: f32 = 1e-3;
    let fixture = Fixture::load("tiny-bart", Tuning::Full, Isa::best(), Precision::F32);
    let (loss, gradients) = fixture.loss_and_gradients(0.2);
    assert!(
        (loss - fixture.expected["loss"].as_f64().unwrap()).abs() > 0.01,
        "nothing was dropped"
    );
    let norm = gradients
        .norm(fixture.parameters.learning().map(|parameter| &parameter.tensor))
        .unwrap() as f32;
    let loss_after_moving = |distance: f32| {
        for parameter in fixture.parameters.learning() {
            let gradient = gradients.of(&parameter.tensor).unwrap().to_vec().unwrap();
            let moved: Vec<f32> = parameter
                .tensor
                .to_vec()
                .unwrap()
                .iter()
                .zip(gradient)
                .map(|(w, g)| w + distance * g / norm)
                .collect();
            parameter.tensor.assign(&moved).unwrap();
        }
        fixture.loss_and_gradients(0.2).0 as f32
    };
    let slope = (loss_after_moving(NUDGE) - loss_after_moving(-2.0 * NUDGE)) / (2.0 * NUDGE);
    assert!((slope / norm - 1.0).abs() < 0.01, "{slope} against {norm}");
}
