//! What makes a corrector's folder into SynGEC's: DepGCN's two files, and a parser.

use anyhow::{Context, Result, ensure};

use super::Config;
use crate::hub::Folder;
use crate::pretrained::parse_file;
use crate::tensor_file::TensorFile;
use crate::{DEFAULT_PARSER, Pretrained};

pub(crate) const CONFIG_FILE: &str = "syntax.json";
pub(crate) const WEIGHTS_FILE: &str = "syntax.safetensors";
pub(crate) const PARSER_FOLDER: &str = "parser";
/// Starts the name of each tensor in [`WEIGHTS_FILE`].
pub(crate) const PREFIX: &str = "syntax.";

pub(crate) struct SyntaxFiles {
    pub config: Config,
    pub tensors: TensorFile,
    pub parser: ParserFiles,
}

/// Where the parser is whose trees DepGCN reads.
pub(crate) enum ParserFiles {
    Folder(Folder),
    /// A built-in or bundled model.
    Named(&'static str),
}

impl SyntaxFiles {
    /// `None` if the folder's model has no DepGCN.
    pub fn open(folder: &Folder) -> Result<Option<Self>> {
        let Some(path) = folder.optional_file(CONFIG_FILE)? else { return Ok(None) };
        Ok(Some(Self {
            config: parse_file(&path, Config::parse)?,
            tensors: TensorFile::open(&folder.file(WEIGHTS_FILE)?)?,
            parser: ParserFiles::Folder(folder.inside(PARSER_FOLDER)),
        }))
    }

    pub fn embedded(config: &[u8], weights: &'static [u8]) -> Result<Self> {
        let tensors = TensorFile::embedded("the built-in DepGCN", weights)?;
        Ok(Self {
            config: Config::parse(config)?,
            tensors,
            parser: ParserFiles::Named(DEFAULT_PARSER),
        })
    }
}

impl Pretrained {
    /// `None` unless the model has a DepGCN.
    pub fn syntax_config(&self) -> Option<&Config> {
        self.syntax.as_ref().map(|syntax| &syntax.config)
    }

    /// A SynGEC model's DepGCN, and the parser whose trees it reads.
    pub fn syntax(&self) -> Result<Option<(Config, Pretrained)>> {
        let Some(SyntaxFiles { config, parser, .. }) = &self.syntax else { return Ok(None) };
        let parser = match parser {
            ParserFiles::Folder(folder) => Pretrained::in_folder(folder.clone(), None),
            ParserFiles::Named(name) => Pretrained::open(name, None),
        };
        let parser = parser.context("cannot open the model's parser")?;
        ensure!(
            parser.parser_config().is_some_and(|own| own.relations == config.relations),
            "the model's `{PARSER_FOLDER}` folder holds no parser with the relations in {CONFIG_FILE}"
        );
        Ok(Some((config.clone(), parser)))
    }
}
