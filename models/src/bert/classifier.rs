//! Tells correct sentences from erroneous ones (Kaneko et al., 2019). It is transformers'
//! `...ForSequenceClassification` with two labels, of which the second is "correct".

use std::ops::Range;

use anyhow::{Context, bail};
use emend_engine::{Activation, Loss, Pass, Precision, Result, Tensor, Weights};
use serde_json::{Value, json};

use super::Bert;
use super::config::Family;
use crate::architecture::Architecture;
use crate::layers::Linear;
use crate::{Encoder, Loader, Pretrained, Tokenizer};

const LABELS: [&str; 2] = ["erroneous", "correct"];

pub struct BertClassifier {
    encoder: Bert,
    pooler: Linear,
    output: Linear,
    /// The loss projects its input, and gives a bias no gradient. This passes logits through it.
    identity: Weights,
    tokenizer: Tokenizer,
    /// `[CLS]` and `[SEP]`.
    framing: [u32; 2],
}

impl BertClassifier {
    /// For training, the layers that `files` lack start afresh from `seed`.
    pub fn load(loader: &mut Loader, files: &Pretrained, seed: u64) -> anyhow::Result<Self> {
        let Architecture::Bert(config) = &files.architecture else {
            bail!("a classifier is a BERT, RoBERTa or ELECTRA model, and {} is not", files.base);
        };
        let tokenizer = files.tokenizer()?;
        let special = |names: [&str; 2]| {
            let found = names.iter().find_map(|name| tokenizer.id_of(name));
            found.with_context(|| format!("{} has no {}", files.tokenizer.name, names.join(" or ")))
        };
        let ([pooler, output], width) = (config.family.classifier_layers(), config.hidden_size);
        Ok(Self {
            output: loader.classifier_linear(output, [LABELS.len(), width], seed)?,
            pooler: loader.classifier_linear(pooler, [width, width], seed)?,
            encoder: Bert::load_under(loader, config.family.prefix(), config)?,
            identity: Weights::Frozen(loader.device().freeze_for_training(
                &[1.0, 0.0, 0.0, 1.0],
                [2, 2],
                Precision::F32,
            )?),
            framing: [special(["[CLS]", "<s>"])?, special(["[SEP]", "</s>"])?],
            tokenizer,
        })
    }

    /// The longest sequence that has positions, framing included.
    pub fn max_tokens(&self) -> usize {
        self.encoder.max_tokens()
    }

    /// `[CLS] sentence [SEP]`, however long.
    pub fn frame(&self, sentence: &str) -> anyhow::Result<Vec<u32>> {
        let [first, last] = self.framing;
        Ok([&[first], &self.tokenizer.encode(sentence)?[..], &[last]].concat())
    }

    fn logits(&self, pass: &mut Pass, sequences: &[&[u32]], earlier: &[&[u32]]) -> Result<Tensor> {
        let family = self.encoder.config.family;
        let x = self.encoder.first_states(pass, sequences, earlier)?;
        let x = if family == Family::Bert { x } else { pass.dropout(&x)? };
        let x = self.pooler.forward(pass, &x, None)?;
        let x = match family {
            Family::Bert | Family::Roberta => pass.tanh(&x)?,
            Family::Electra => pass.activate(&x, Activation::Gelu)?,
        };
        let x = pass.dropout(&x)?;
        self.output.forward(pass, &x, None)
    }

    /// log P(correct) of each framed sequence.
    pub fn log_probs(&self, pass: &mut Pass, sequences: &[&[u32]]) -> Result<Vec<f32>> {
        let logits = self.logits(pass, sequences, &[])?.to_vec()?;
        let log_sigmoid = |margin: f32| margin.min(0.0) - (-margin.abs()).exp().ln_1p();
        Ok(logits.chunks(LABELS.len()).map(|row| log_sigmoid(row[1] - row[0])).collect())
    }

    /// The summed loss of some of the examples, under the dropout that they would get in the whole
    /// batch. Each is a framed sequence, and whether it is correct.
    pub fn loss_of_part(
        &self,
        pass: &mut Pass,
        examples: &[(&[u32], bool)],
        part: Range<usize>,
        loss: Loss,
    ) -> Result<f64> {
        let (sequences, labels): (Vec<&[u32]>, Vec<u32>) =
            examples.iter().map(|&(tokens, is_correct)| (tokens, u32::from(is_correct))).unzip();
        let logits = self.logits(pass, &sequences[part.clone()], &sequences[..part.start])?;
        let labels = pass.device().indices(&labels[part])?;
        pass.cross_entropy(&logits, &self.identity, None, &labels, loss)
    }
}

/// Makes an encoder's `config.json` a classifier's.
pub(crate) fn mark_config(config: &mut Value) {
    let class = config["architectures"][0].as_str().unwrap_or_default();
    config["architectures"] = json!([class.replace("Model", "ForSequenceClassification")]);
    config["id2label"] = json!({ "0": LABELS[0], "1": LABELS[1] });
    config["label2id"] = json!({ LABELS[0]: 0, LABELS[1]: 1 });
    config["problem_type"] = json!("single_label_classification");
}

/// Makes an encoder's `adapter_config.json` a classifier's, whose head is stored whole.
pub(crate) fn mark_adapter_config(config: &mut Value) {
    config["task_type"] = json!("SEQ_CLS");
    config["modules_to_save"] = json!(["pooler", "classifier"]);
}
