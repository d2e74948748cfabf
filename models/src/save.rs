//! Writing a model as a folder that transformers, PEFT and emend all load.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::architecture::Architecture;
use crate::bert::classifier;
use crate::pretrained::{CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE};
use crate::seq2seq::{self, Layers};
use crate::tensor_file::{self, Entry, Storage, TensorFile};
use crate::{Lora, Parameters, Pretrained, adapter, atomic, bart, parser, syntax};

/// Older configurations carry these, and bart-base's are for summaries: they forbid a corrector
/// from repeating what its input repeats.
const GENERATION_KEYS: [&str; 9] = [
    "early_stopping",
    "forced_bos_token_id",
    "forced_eos_token_id",
    "length_penalty",
    "max_length",
    "min_length",
    "no_repeat_ngram_size",
    "num_beams",
    "task_specific_params",
];

impl Parameters {
    /// Saves an adapter if these are LoRA factors, and otherwise a whole model.
    pub fn save(&self, origin: &Pretrained, folder: &Path, storage: Storage) -> Result<()> {
        for parameter in self.all.iter().filter(|_| storage == Storage::F16) {
            let fits =
                parameter.tensor.to_vec()?.iter().all(|x| x.abs() <= half::f16::MAX.to_f32());
            ensure!(fits, "{} has grown too large to save as f16", parameter.name);
        }
        let write = |file: &str, heads: bool| {
            let chosen = self.all.iter().filter(|p| p.is_head() == heads);
            let entries =
                chosen.map(|p| Entry::tensor(p.name.clone(), &p.shape, &p.tensor, storage));
            tensor_file::write(&folder.join(file), entries.collect(), ("format", "pt"))
        };
        if let Some(heads) = &self.heads {
            write(heads.weights_file, true)?;
            save_json(folder, heads.config_file, &heads.config)?;
        }
        if let Some(parser) = &self.parser {
            parser.copy_once(&folder.join(syntax::PARSER_FOLDER))?;
        }
        if self.keeps_base {
            return origin.copy_once(folder);
        }
        write(self.weights_file(), false)?;
        origin.describe(folder, self.lora, self.classifies)
    }

    /// Takes back the values that [`Parameters::save`] wrote.
    pub fn restore(&self, folder: &Path) -> Result<()> {
        let open = |name| TensorFile::open(&folder.join(name));
        let weights = open(self.weights_file())?;
        let heads = self.heads.as_ref().map(|heads| open(heads.weights_file)).transpose()?;
        self.learning().try_for_each(|p| {
            let file = heads.as_ref().filter(|_| p.is_head()).unwrap_or(&weights);
            Ok(p.tensor.assign(&file.read(&p.name, &p.shape)?)?)
        })
    }

    /// The name of the file that holds the saved values.
    pub fn weights_file(&self) -> &'static str {
        match &self.heads {
            Some(heads) if self.keeps_base => heads.weights_file,
            _ if self.lora.is_some() => adapter::WEIGHTS_FILE,
            _ => WEIGHTS_FILE,
        }
    }
}

impl Pretrained {
    /// Writes the files that make a folder with weights into an adapter, given `lora`, or else into
    /// a whole model. The one that marks it as a model comes last.
    fn describe(&self, folder: &Path, lora: Option<Lora>, classifies: bool) -> Result<()> {
        if let Some(lora) = lora {
            let mut config = lora.config_json(self);
            if classifies {
                classifier::mark_adapter_config(&mut config);
            }
            return save_json(folder, adapter::CONFIG_FILE, &config);
        }
        atomic::write_bytes(&folder.join(TOKENIZER_FILE), &self.tokenizer.bytes)?;
        match &self.architecture {
            Architecture::Seq2Seq(config) => {
                if matches!(&config.layers, Layers::Bart(bart) if bart.family == bart::Family::Bart)
                    && !self.tokenizer()?.language().is_english()
                {
                    let mut options = tokenizer_config(&self.tokenizer.bytes);
                    options["tokenizer_class"] = json!("BertTokenizer");
                    save_json(folder, "tokenizer_config.json", &options)?;
                }
                save_json(folder, "generation_config.json", &generation_config(self, config))?
            }
            Architecture::Bert(_) => save_json(
                folder,
                "tokenizer_config.json",
                &tokenizer_config(&self.tokenizer.bytes),
            )?,
        }
        let mut config = model_config(self);
        if classifies {
            classifier::mark_config(&mut config);
        }
        save_json(folder, CONFIG_FILE, &config)
    }

    /// Copies the weights byte for byte, without any DepGCN, unless `folder` has them already.
    fn copy_once(&self, folder: &Path) -> Result<()> {
        if [CONFIG_FILE, adapter::CONFIG_FILE].iter().any(|name| folder.join(name).exists()) {
            return Ok(());
        }
        let copy =
            |name, file: &TensorFile| atomic::write_bytes(&folder.join(name), &file.contents()?);
        if let Some(heads) = &self.heads {
            copy(parser::WEIGHTS_FILE, &heads.tensors)?;
            save_json(folder, parser::CONFIG_FILE, &json!(heads.config))?;
        }
        match &self.adapter {
            Some(adapter) => copy(adapter::WEIGHTS_FILE, &adapter.tensors)?,
            None => copy(WEIGHTS_FILE, self.weights.file().context("the model is untrained")?)?,
        }
        self.describe(folder, self.adapter.as_ref().map(|adapter| adapter.lora), false)
    }
}

fn save_json(folder: &Path, name: &str, value: &Value) -> Result<()> {
    atomic::write_bytes(&folder.join(name), format!("{value:#}\n").as_bytes())
}

fn model_config(origin: &Pretrained) -> Value {
    let mut config = origin.config_json.clone();
    if let Some(config) = config.as_object_mut() {
        config.retain(|key, _| {
            !GENERATION_KEYS.contains(&key.as_str())
                && !["_name_or_path", "torch_dtype"].contains(&key.as_str())
        });
        config.insert("dtype".into(), json!("float32"));
        let class = match &origin.architecture {
            Architecture::Seq2Seq(corrector) => match &corrector.layers {
                Layers::T5(_) => "T5ForConditionalGeneration",
                Layers::Bart(bart::Config { family: bart::Family::Transformer, .. }) => {
                    "FSMTForConditionalGeneration"
                }
                Layers::Bart(_) => {
                    // CTranslate2's converter needs this, though transformers no longer writes it.
                    config.insert("normalize_before".into(), json!(false));
                    "BartForConditionalGeneration"
                }
            },
            Architecture::Bert(encoder) => encoder.family.class(),
        };
        config.insert("architectures".into(), json!([class]));
    }
    config
}

/// Unless told otherwise, transformers lowercases for WordPiece whatever `tokenizer.json` says.
fn tokenizer_config(tokenizer: &[u8]) -> Value {
    let tokenizer: Value = serde_json::from_slice(tokenizer).unwrap_or_default();
    json!({ "do_lower_case": tokenizer["normalizer"]["lowercase"] == true })
}

fn generation_config(origin: &Pretrained, config: &seq2seq::Config) -> Value {
    json!({
        "bos_token_id": origin.config_json.get("bos_token_id"),
        "eos_token_id": config.eos_token_id,
        "pad_token_id": origin.config_json.get("pad_token_id"),
        "decoder_start_token_id": config.prompt().start,
        "forced_bos_token_id": config.prompt().opening,
        "max_length": config.max_position_embeddings,
        "early_stopping": true,
        "length_penalty": 1.0,
        "no_repeat_ngram_size": 0,
    })
}
