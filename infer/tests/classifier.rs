//! The classifier against transformers, on what `make_tiny_classifiers.py` recorded.

use std::path::Path;
use std::{env, fs};

use emend_engine::{Device, Gradients, Isa, Loss, Pass, Precision};
use emend_infer::Classifier;
use emend_models::tensor_file::{Storage, TensorFile};
use emend_models::{BertClassifier, Loader, Lora, Parameters, Pretrained, Tuning};
use serde_json::Value;

const FAMILIES: [&str; 3] = ["bert", "roberta", "electra"];
const LORA: Tuning = Tuning::Lora { lora: Lora { rank: 2, alpha: 4.0 }, seed: 0 };
const LOSS: Loss = Loss { label_smoothing: 0.0, gradient_scale: 1.0 };

struct Fixture {
    folder: String,
    expected: Value,
    device: Device,
}

impl Fixture {
    fn open(family: &str) -> Self {
        // The adapters name their bases by paths from the repository's root.
        env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).unwrap();
        let folder = format!("tests/fixtures/tiny-classifiers/{family}");
        let expected = read_json(&Path::new(&folder).join("expected.json"));
        Self { folder, expected, device: Device::cpu(Isa::best(), 2).unwrap() }
    }

    fn list(&self, key: &str) -> impl Iterator<Item = &Value> {
        self.expected[key].as_array().unwrap().iter()
    }

    fn sentences(&self) -> Vec<&str> {
        self.list("sentences").map(|text| text.as_str().unwrap()).collect()
    }

    fn assert_scored_alike_by(&self, model: &str) {
        let classifier = Classifier::load(model, &self.device, Precision::F32).unwrap();
        let found = classifier.log_probs(&self.sentences()).unwrap();
        assert_eq!(found.len(), self.list("log_probs").count());
        for (found, expected) in found.into_iter().zip(self.list("log_probs")) {
            let error = f64::from(found) - expected.as_f64().unwrap();
            assert!(error.abs() < 1e-5, "{model}: {found}, not {expected}");
        }
    }

    fn for_training(&self, tuning: Tuning) -> (Pretrained, BertClassifier, Parameters) {
        let files = Pretrained::open(&self.folder, None).unwrap();
        let mut loader = Loader::new(&files, &self.device, Precision::F32, tuning).unwrap();
        let model = BertClassifier::load(&mut loader, &files, 0).unwrap();
        let parameters = loader.finish().unwrap();
        (files, model, parameters)
    }

    /// Sums over the parts between `cuts`.
    fn gradients(&self, model: &BertClassifier, dropout: f32, cuts: &[usize]) -> Gradients {
        let framed: Vec<_> = self.sentences().iter().map(|s| model.frame(s).unwrap()).collect();
        let labels = self.list("labels").map(|label| label == 1);
        let examples: Vec<_> = framed.iter().map(Vec::as_slice).zip(labels).collect();
        let mut gradients = Gradients::new(&self.device);
        for cut in cuts.windows(2) {
            let mut pass = Pass::training(&self.device, Precision::F32, dropout, 3);
            model.loss_of_part(&mut pass, &examples, cut[0]..cut[1], LOSS).unwrap();
            pass.backward(&mut gradients).unwrap();
        }
        gradients
    }
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[track_caller]
fn assert_close(name: &str, found: &[f32], expected: &[f32]) {
    let reach = expected.iter().fold(0.01, |most: f32, x| most.max(x.abs()));
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 2e-4 * reach), "{name}");
}

#[test]
fn log_probabilities_match_transformers() {
    for fixture in FAMILIES.map(Fixture::open) {
        fixture.assert_scored_alike_by(&fixture.folder);
    }
}

#[test]
fn gradients_match_transformers_under_its_names() {
    let adapted = FAMILIES.map(|family| (family, LORA, "lora_gradients"));
    for (family, tuning, stem) in adapted.into_iter().chain([("bert", Tuning::Full, "gradients")]) {
        let fixture = Fixture::open(family);
        let (_, model, parameters) = fixture.for_training(tuning);
        let gradients = fixture.gradients(&model, 0.0, &[0, 4]);
        let path = format!("{}/{stem}.safetensors", fixture.folder);
        let expected = TensorFile::open(path.as_ref()).unwrap();
        // ELECTRA's projection of its embeddings gets factors here, and got none from PEFT.
        let shared = || parameters.learning().filter(|p| !p.name.contains("embeddings_project"));
        assert_eq!(shared().count(), expected.tensor_names().len(), "{path}");
        for parameter in shared() {
            let found = gradients.of(&parameter.tensor).unwrap().to_vec().unwrap();
            let expected = expected.read(&parameter.name, &parameter.shape).unwrap();
            assert_close(&parameter.name, &found, &expected);
        }
    }
}

#[test]
fn the_parts_of_a_batch_get_the_whole_batchs_dropout() {
    let fixture = Fixture::open("roberta");
    let (_, model, parameters) = fixture.for_training(LORA);
    let both = [&[0, 4][..], &[0, 1, 4]].map(|cuts| fixture.gradients(&model, 0.2, cuts));
    for parameter in parameters.learning() {
        let [whole, parts] =
            both.each_ref().map(|sums| sums.of(&parameter.tensor).unwrap().to_vec().unwrap());
        assert_close(&parameter.name, &parts, &whole);
    }
}

#[test]
fn a_saved_classifier_says_what_it_is_and_scores_as_before() {
    let fixture = Fixture::open("bert");
    for (tuning, file, key, expected) in [
        (Tuning::Full, "config.json", "/architectures/0", "BertForSequenceClassification"),
        (LORA, "adapter_config.json", "/task_type", "SEQ_CLS"),
    ] {
        let (folder, (files, _, parameters)) =
            (tempfile::tempdir().unwrap(), fixture.for_training(tuning));
        parameters.save(&files, folder.path(), Storage::F32).unwrap();
        assert_eq!(read_json(&folder.path().join(file)).pointer(key).unwrap(), expected);
        fixture.assert_scored_alike_by(folder.path().to_str().unwrap());
    }
}

#[test]
fn a_score_depends_on_no_other_sentence() {
    let fixture = Fixture::open("bert");
    // More tokens than one batch takes, with repeats.
    let long = fixture.sentences()[4];
    let numbered: Vec<String> = (0..18).map(|number| format!("{number} {long}")).collect();
    let mut sentences = fixture.sentences().repeat(2);
    sentences.extend(numbered.iter().map(String::as_str));
    let classifier = Classifier::load(&fixture.folder, &fixture.device, Precision::Int8).unwrap();
    let together = classifier.log_probs(&sentences).unwrap();
    for (sentence, score) in sentences.iter().zip(together) {
        assert_eq!(classifier.log_probs(&[sentence]).unwrap(), [score], "{sentence}");
    }
    assert!(classifier.log_probs(&[]).unwrap().is_empty());
}

#[test]
fn other_models_are_refused() {
    let device = Fixture::open("bert").device;
    for (name, cause) in [("tiny-bert", "not a classifier"), ("tiny-bart", "RoBERTa or ELECTRA")] {
        let outcome = Classifier::load(&format!("tests/fixtures/{name}"), &device, Precision::F32);
        let message = format!("{:#}", outcome.err().unwrap());
        assert!(message.contains(name) && message.contains(cause), "{message}");
    }
}
