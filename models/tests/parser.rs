//! The parser's scores, loss and gradients, against PyTorch's on the tiny fixture.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use emend_engine::{Device, Gradients, Isa, Loss, Pass, Precision};
use emend_models::parser::{Gold, Sentence, Tags};
use emend_models::tensor_file::TensorFile;
use emend_models::{BiaffineParser, Loader, Parameters, Pretrained, Tuning};
use serde_json::Value;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures").join(name)
}

struct Fixture {
    device: Device,
    model: BiaffineParser,
    parameters: Parameters,
    examples: Vec<(Sentence, Vec<Gold>)>,
    expected: TensorFile,
}

impl Fixture {
    fn load(tuning: Tuning, precision: Precision) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        for file in fs::read_dir(fixture("tiny-bart"))?.chain(fs::read_dir(fixture("tiny-parser"))?)
        {
            let file = file?;
            fs::copy(file.path(), folder.path().join(file.file_name()))?;
        }
        let device = Device::cpu(Isa::best(), 2)?;
        let files = Pretrained::open(&folder.path().display().to_string(), None)?;
        let (pieces, config) = (files.pieces()?, files.parser_config().unwrap());
        let mut loader = Loader::new(&files, &device, precision, tuning)?;
        let model = BiaffineParser::load(&mut loader, &files, &pieces, config, 0)?;
        let parameters = loader.finish()?;

        let example = |json: &Value| {
            let forms: Vec<&str> = json["text"].as_str().unwrap().split(' ').collect();
            let gold = |word: usize| {
                let answer = |key: &str| json[key][word].as_u64().map(|place| place as u32);
                let tags =
                    Tags { upos: answer("upos"), xpos: answer("xpos"), lemma: answer("lemma") };
                Gold { head: answer("head").unwrap(), relation: answer("relation"), tags }
            };
            (Sentence::new(&pieces, &forms).unwrap(), (0..forms.len()).map(gold).collect())
        };
        let sentences: Vec<Value> =
            serde_json::from_slice(&fs::read(fixture("tiny-parser/sentences.json"))?)?;
        let examples = sentences.iter().map(example).collect();
        let expected = TensorFile::open(&fixture("tiny-parser/expected.safetensors"))?;
        Ok(Self { device, model, parameters, examples, expected })
    }

    fn loss(&self, pass: &mut Pass, part: Range<usize>) -> Result<f64> {
        let examples: Vec<_> =
            self.examples.iter().map(|(words, gold)| (words, &gold[..])).collect();
        let objective = Loss { label_smoothing: 0.0, gradient_scale: 1.0 };
        Ok(self.model.loss_of_part(pass, &examples, part, objective)?)
    }

    fn arc_log_probs(&self, part: Range<usize>) -> Result<Vec<f32>> {
        let pass = &mut Pass::inference(&self.device, Precision::F32);
        let sentences: Vec<_> = self.examples[part].iter().map(|(words, _)| words).collect();
        let reading = self.model.read(pass, &sentences)?;
        Ok(self.model.arc_log_probs(pass, &reading)?.to_vec()?)
    }

    /// The error is measured against the tensor's own norm.
    fn assert_matches(&self, name: &str, shape: &[usize], ours: &[f32]) -> Result<()> {
        let theirs = self.expected.read(name, shape)?;
        let error: f32 = ours.iter().zip(&theirs).map(|(a, b)| (a - b).powi(2)).sum();
        let norm: f32 = theirs.iter().map(|b| b * b).sum();
        assert!(error.sqrt() <= 1e-3 * norm.sqrt(), "{name}: {error} against {norm}");
        Ok(())
    }
}

#[test]
fn the_loss_and_its_gradients_match_pytorch() -> Result<()> {
    let fixture = Fixture::load(Tuning::Full, Precision::F32)?;
    let mut pass = Pass::training(&fixture.device, Precision::F32, 0.0, 0);
    fixture.assert_matches("loss", &[1], &[fixture.loss(&mut pass, 0..4)? as f32])?;
    let mut gradients = Gradients::new(&fixture.device);
    pass.backward(&mut gradients)?;
    let recorded = fixture.parameters.learning().filter(|p| fixture.expected.contains(&p.name));
    let mut checked = 0;
    for parameter in recorded {
        let gradient = gradients.of(&parameter.tensor).unwrap().to_vec()?;
        fixture.assert_matches(&parameter.name, &parameter.shape, &gradient)?;
        checked += 1;
    }
    assert_eq!(checked, fixture.expected.tensor_names().len() - ["loss", "arc_log_probs"].len());
    Ok(())
}

#[test]
fn arc_probabilities_match_pytorch() -> Result<()> {
    let fixture = Fixture::load(Tuning::Frozen, Precision::F32)?;
    let log_probs = fixture.arc_log_probs(0..4)?;
    fixture.assert_matches("arc_log_probs", &[log_probs.len()], &log_probs)
}

#[test]
fn a_sentences_scores_do_not_depend_on_its_batch() -> Result<()> {
    let fixture = Fixture::load(Tuning::Frozen, Precision::Int8)?;
    let alone = (0..4).map(|index| fixture.arc_log_probs(index..index + 1));
    assert_eq!(alone.collect::<Result<Vec<_>>>()?.concat(), fixture.arc_log_probs(0..4)?);
    Ok(())
}

#[test]
fn parts_of_a_batch_get_the_dropout_of_the_whole() -> Result<()> {
    let fixture = Fixture::load(Tuning::Full, Precision::F32)?;
    let loss =
        |part| fixture.loss(&mut Pass::training(&fixture.device, Precision::F32, 0.3, 7), part);
    assert!((loss(0..1)? + loss(1..4)? - loss(0..4)?).abs() < 1e-3);
    Ok(())
}
