//! DepGCN's output, loss and gradients, against the direct formula in PyTorch.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use emend_engine::{Device, Gradients, Isa, Loss, Pass, Precision};
use emend_models::seq2seq::Source;
use emend_models::syntax::{DepGcn, Parse, ParsedWord};
use emend_models::tensor_file::TensorFile;
use emend_models::{Loader, Parameters, Pretrained, Seq2Seq, Tuning};
use serde::Deserialize;

const VARIANTS: [&str; 4] = ["code", "paper", "slim", "unlabelled"];

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures").join(name)
}

#[derive(Deserialize)]
struct Case {
    source: String,
    target: String,
    starts: Vec<u32>,
    heads: Vec<u32>,
    relations: Vec<u32>,
    arcs: Vec<Vec<f32>>,
}

impl Case {
    fn parse(&self) -> Parse {
        let word = |index: usize| ParsedWord {
            start: self.starts[index],
            head: self.heads[index],
            relation: self.relations[index],
            ordinary_relation: 0,
        };
        Parse::new((0..self.starts.len()).map(word).collect(), self.arcs.concat())
    }
}

struct Fixture {
    device: Device,
    corrector: Seq2Seq,
    syntax: Option<DepGcn>,
    parameters: Parameters,
    pairs: Vec<(Source, Vec<u32>)>,
    expected: TensorFile,
}

impl Fixture {
    fn load(variant: &str, tuning: Tuning, isa: Isa) -> Result<Self> {
        let (folder, own) = (tempfile::tempdir()?, fixture("tiny-syntax").join(variant));
        for file in fs::read_dir(fixture("tiny-bart"))?.chain(fs::read_dir(&own)?).flatten() {
            fs::copy(file.path(), folder.path().join(file.file_name()))?;
        }
        let files = Pretrained::open(&folder.path().display().to_string(), None)?;
        let (device, config, tokenizer) =
            (Device::cpu(isa, 2)?, files.config()?, files.tokenizer()?);
        let mut loader = Loader::new(&files, &device, Precision::F32, tuning)?;
        let corrector = Seq2Seq::load(&mut loader, config)?;
        let syntax = Some(DepGcn::load(&mut loader, files.syntax_config().unwrap(), config, 0)?);
        let parameters = loader.finish()?;

        let mut pairs = Vec::new();
        let cases = fs::read(fixture("tiny-syntax/pairs.json"))?;
        for case in serde_json::from_slice::<Vec<Case>>(&cases)? {
            let mut source = Source::new(&case.source, &tokenizer, config)?;
            source.add_parse(&case.source, case.parse().into(), &tokenizer)?;
            pairs.push((source, Source::new(&case.target, &tokenizer, config)?.tokens));
        }
        let expected = TensorFile::open(&own.join("expected.safetensors"))?;
        Ok(Self { device, corrector, syntax, parameters, pairs, expected })
    }

    fn joined(self) -> Self {
        Self { corrector: self.corrector.with_syntax(self.syntax), syntax: None, ..self }
    }

    fn loss(&self, pass: &mut Pass, part: Range<usize>) -> Result<f64> {
        let pairs: Vec<_> =
            self.pairs.iter().map(|(source, target)| (source, &target[..])).collect();
        let objective = Loss { label_smoothing: 0.0, gradient_scale: 1.0 };
        Ok(self.corrector.loss_of_part(pass, &pairs, part, objective)?)
    }

    fn assert_matches(&self, name: &str, shape: &[usize], actual: &[f32]) -> Result<()> {
        let expected = self.expected.read(name, shape)?;
        let error: f32 = actual.iter().zip(&expected).map(|(a, b)| (a - b).powi(2)).sum();
        let size: f32 = expected.iter().map(|x| x * x).sum();
        assert!(
            (error / size).sqrt() < 1e-4,
            "{name} in {}: {error} of {size}",
            self.expected.name()
        );
        Ok(())
    }
}

#[test]
fn the_output_matches_pytorch() -> Result<()> {
    for (variant, isa) in
        VARIANTS.iter().flat_map(|v| Isa::available().into_iter().map(move |isa| (v, isa)))
    {
        let fixture = Fixture::load(variant, Tuning::Frozen, isa)?;
        let sources: Vec<&Source> = fixture.pairs.iter().map(|(source, _)| source).collect();
        let rows = sources.iter().map(|source| source.tokens.len()).sum();
        let shape = [rows, fixture.corrector.config().d_model];
        let input = fixture.device.upload(&fixture.expected.read("input", &shape)?, shape)?;
        let pass = &mut Pass::inference(&fixture.device, Precision::F32);
        let output = fixture.syntax.as_ref().unwrap().forward(pass, &input, &sources)?;
        fixture.assert_matches("output", &shape, &output.to_vec()?)?;
    }
    Ok(())
}

#[test]
fn the_loss_and_gradients_match_pytorch_whether_or_not_the_corrector_learns() -> Result<()> {
    for variant in VARIANTS {
        for (tuning, others) in [(Tuning::Heads, 0), (Tuning::Full, 1)] {
            let fixture = Fixture::load(variant, tuning, Isa::best())?.joined();
            let mut pass = Pass::training(&fixture.device, Precision::F32, 0.0, 0);
            fixture.assert_matches("loss", &[1], &[fixture.loss(&mut pass, 0..3)? as f32])?;
            let mut gradients = Gradients::new(&fixture.device);
            pass.backward(&mut gradients)?;

            let mut checked = 0;
            for parameter in
                fixture.parameters.learning().filter(|p| fixture.expected.contains(&p.name))
            {
                let gradient = gradients.of(&parameter.tensor).unwrap().to_vec()?;
                fixture.assert_matches(&parameter.name, &parameter.shape, &gradient)?;
                checked += 1;
            }
            let names = fixture.expected.tensor_names();
            assert_eq!(
                checked,
                names.iter().filter(|name| name.starts_with("syntax.")).count() + others
            );
        }
    }
    Ok(())
}

#[test]
fn the_parts_of_a_batch_keep_its_dropout() -> Result<()> {
    let fixture = Fixture::load("code", Tuning::Full, Isa::best())?.joined();
    let loss = |part| {
        let pass = Pass::training(&fixture.device, Precision::F32, 0.3, 7);
        fixture.loss(&mut pass.with_row_dropout(0.2, 8), part)
    };
    assert!(((loss(0..1)? + loss(1..3)?) / loss(0..3)? - 1.0).abs() < 1e-5);
    Ok(())
}
