//! A model's files: a base model, and perhaps an adapter over it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::Tokenizer;
use crate::adapter::{self, Adapter, AdapterConfig, Lora};
use crate::architecture::Architecture;
use crate::built_in::{self, BuiltIn};
use crate::bundle::Bundle;
use crate::grow::Grown;
use crate::hub::Folder;
use crate::packed_cache::CacheKey;
use crate::parser::{self, Heads};
use crate::seq2seq::Config;
use crate::syntax::SyntaxFiles;
use crate::tensor_file::{Checkpoint, TensorFile};
use crate::untrained::Untrained;
use crate::{old_tokenizer, syntax};

pub(crate) const CONFIG_FILE: &str = "config.json";
pub(crate) const TOKENIZER_FILE: &str = "tokenizer.json";
pub(crate) const WEIGHTS_FILE: &str = "model.safetensors";

pub struct Pretrained {
    /// The base model's hub name or absolute path, and its pinned commit: what an adapter records.
    pub(crate) base: String,
    pub(crate) revision: Option<String>,
    pub(crate) architecture: Architecture,
    pub(crate) config_json: Value,
    pub(crate) tokenizer: TokenizerFile,
    pub(crate) weights: BaseWeights,
    pub(crate) adapter: Option<Adapter>,
    pub(crate) heads: Option<Heads>,
    pub(crate) syntax: Option<SyntaxFiles>,
    /// Finds the weights in packed form, if they are worth keeping so.
    pub(crate) cache_key: Option<CacheKey>,
}

/// The contents of a `tokenizer.json`, and what messages call it.
pub(crate) struct TokenizerFile {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl TokenizerFile {
    fn open(folder: &Folder) -> Result<Self> {
        if folder.optional_file(TOKENIZER_FILE)?.is_none()
            && let Some(converted) = old_tokenizer::convert_in(folder)?
        {
            return Ok(converted);
        }
        let path = folder.file(TOKENIZER_FILE)?;
        let bytes = parse_file(&path, |bytes| Ok(bytes.to_vec()))?;
        Ok(Self { name: path.display().to_string(), bytes })
    }
}

pub(crate) enum BaseWeights {
    Stored(TensorFile),
    Grown(Grown),
    Random(Untrained),
}

impl BaseWeights {
    pub fn file(&self) -> Option<&TensorFile> {
        match self {
            Self::Stored(file) | Self::Grown(Grown { file, .. }) => Some(file),
            Self::Random(_) => None,
        }
    }

    pub fn read(&self, tensor: &str, shape: &[usize]) -> Result<Vec<f32>> {
        match self {
            Self::Stored(file) => file.read(tensor, shape),
            Self::Grown(grown) => grown.read(tensor, shape),
            Self::Random(untrained) => Ok(untrained.read(tensor, shape)),
        }
    }
}

impl Pretrained {
    /// Opens a built-in model, a folder or a hub name, downloading what is missing. In a
    /// [`Bundle`], the built-in names stand for its models.
    pub fn open(name: &str, revision: Option<&str>) -> Result<Self> {
        if let Some(bundle) = Bundle::holding(name)? {
            return bundle.model(name);
        }
        if let Some(model) = BuiltIn::named(name) {
            let (config, lora) = parse_adapter_config(model.adapter_config)?;
            let adapter = Some(Adapter { lora, tensors: model.adapter_tensors()? });
            let folder = Folder::on_hub(&config.base_model_name_or_path)?;
            let files = Self::from_base(folder, config.revision, adapter, model.heads()?, true)?;
            return Ok(Self { syntax: model.syntax()?, ..files });
        }
        let folder = pinned(Folder::locate(name)?, revision);
        Ok(Self { syntax: SyntaxFiles::open(&folder)?, ..Self::in_folder(folder, revision)? })
    }

    pub(crate) fn in_folder(folder: Folder, revision: Option<&str>) -> Result<Self> {
        let heads = Heads::open(&folder)?;
        let Some(path) = folder.optional_file(adapter::CONFIG_FILE)? else {
            return Self::from_base(folder, revision.map(str::to_owned), None, heads, true);
        };
        let (config, lora) = parse_file(&path, parse_adapter_config)?;
        let tensors = Checkpoint::ADAPTER.open(&folder)?.0;
        let base = Folder::locate_recorded(&config.base_model_name_or_path)
            .with_context(|| format!("cannot open the base model that {} names", path.display()))?;
        Self::from_base(
            base,
            config.revision,
            Some(Adapter { lora, tensors }),
            heads,
            folder.is_on_hub(),
        )
        .map(|files| files.with_prefix(config.emend_prefix.as_deref()))
    }

    /// Only published weights are cached. Local ones change with every training run, and each
    /// would leave a packed copy behind.
    fn from_base(
        folder: Folder,
        revision: Option<String>,
        adapter: Option<Adapter>,
        heads: Option<Heads>,
        published: bool,
    ) -> Result<Self> {
        let folder = pinned(folder, revision.as_deref());
        let (architecture, config_json) =
            parse_file(&folder.file(CONFIG_FILE)?, Architecture::parse)?;
        let tokenizer = TokenizerFile::open(&folder)?;
        let (weights, paths) = Checkpoint::MODEL.open(&folder)?;
        let cache_key = match published && folder.is_on_hub() {
            true => Some(cache_key(&paths, adapter.as_ref(), heads.as_ref())?),
            false => None,
        };
        Ok(Self {
            base: folder.portable_name()?,
            revision,
            architecture,
            config_json,
            tokenizer,
            weights: BaseWeights::Stored(weights),
            adapter,
            heads,
            syntax: None,
            cache_key,
        })
    }

    /// Whether the default parser needs no download that this model does not: they have the same
    /// base, or are in the same bundle.
    pub fn has_default_base(&self) -> Result<bool> {
        if let Some(bundle) = Bundle::running()? {
            return Ok(bundle.has_parser());
        }
        let (config, _) = parse_adapter_config(built_in::PARSER.adapter_config)?;
        Ok(self.base == config.base_model_name_or_path)
    }

    /// Fails if saving a model in `folder` would replace or be hidden by a file there.
    pub fn expect_none_in(folder: &Path) -> Result<()> {
        for name in [
            WEIGHTS_FILE,
            CONFIG_FILE,
            TOKENIZER_FILE,
            adapter::WEIGHTS_FILE,
            adapter::CONFIG_FILE,
            parser::WEIGHTS_FILE,
            parser::CONFIG_FILE,
            syntax::WEIGHTS_FILE,
            syntax::CONFIG_FILE,
            syntax::PARSER_FOLDER,
        ] {
            let taken = folder.join(name).exists();
            ensure!(
                !taken,
                "{} already holds a model's {name}: choose a new folder",
                folder.display()
            );
        }
        Ok(())
    }

    /// The configuration of a model that can write text, which an encoder alone cannot.
    pub fn config(&self) -> Result<&Config> {
        match &self.architecture {
            Architecture::Seq2Seq(config) => Ok(config),
            Architecture::Bert(_) => {
                bail!("{} has no decoder: it can be a parser's encoder, not a corrector", self.base)
            }
        }
    }

    /// The size of the model's adapter, if it has one.
    pub fn lora(&self) -> Option<Lora> {
        self.adapter.as_ref().map(|adapter| adapter.lora)
    }

    /// `None` unless the model is a parser.
    pub fn parser_config(&self) -> Option<&parser::Config> {
        self.heads.as_ref().map(|heads| &heads.config)
    }

    /// Tells one parser from another. `None` unless the model is a parser.
    pub fn parser_fingerprint(&self) -> Option<u128> {
        // No training of its encoder leaves these as they were.
        Some(xxh3_128(&self.heads.as_ref()?.tensors.contents().ok()?))
    }

    pub fn tokenizer(&self) -> Result<Tokenizer> {
        let checked = || {
            let tokenizer = Tokenizer::from_json(&self.tokenizer.bytes)?;
            let (tokens, rows) = (tokenizer.vocab_size(), self.architecture.vocab_size());
            ensure!(tokenizer.fits(rows), "it has {tokens} tokens, but the model has only {rows}");
            Ok(tokenizer)
        };
        checked().with_context(|| self.tokenizer.name.clone())
    }
}

fn pinned(folder: Folder, revision: Option<&str>) -> Folder {
    match revision {
        None | Some("main") => folder,
        Some(revision) => folder.at_revision(revision),
    }
}

pub(crate) fn parse_file<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    parse(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
        .with_context(|| path.display().to_string())
}

fn parse_adapter_config(bytes: &[u8]) -> Result<(AdapterConfig, Lora)> {
    let config: AdapterConfig = serde_json::from_slice(bytes)?;
    let lora = config.lora()?;
    Ok((config, lora))
}

/// The hub's cache names a file by its content's hash, so the base's real path stands in for
/// hashing half a gigabyte at every start.
fn cache_key(
    weights: &[PathBuf],
    adapter: Option<&Adapter>,
    heads: Option<&Heads>,
) -> Result<CacheKey> {
    let mut hash = Xxh3::new();
    for path in weights {
        let path = fs::canonicalize(path)?;
        // Where links cannot be made, the file sits in a folder named after its commit.
        path.iter().rev().take(2).for_each(|part| hash.update(part.as_encoded_bytes()));
    }
    if let Some(adapter) = adapter {
        hash.update(&adapter.lora.scale().to_le_bytes());
        hash.update(&adapter.tensors.contents()?);
    }
    if let Some(heads) = heads {
        hash.update(&heads.tensors.contents()?);
    }
    Ok(CacheKey::OnDisk(hash.digest128()))
}
