//! The adapters inside the executable. Their base model is downloaded.

use anyhow::Result;

use crate::parser::{self, Heads};
use crate::syntax::SyntaxFiles;
use crate::tensor_file::TensorFile;

/// The name of the built-in corrector.
pub const DEFAULT_MODEL: &str = "default";
/// The name of the built-in parser.
pub const DEFAULT_PARSER: &str = "gopar";

/// The name of the built-in corrector with DepGCN.
pub const DEFAULT_SYNGEC: &str = "syngec";

/// The contents of a model's files.
pub(crate) struct BuiltIn {
    pub adapter_config: &'static [u8],
    adapter_weights: &'static [u8],
    /// A parser's configuration and weights.
    heads: Option<[&'static [u8]; 2]>,
    /// DepGCN's, over the built-in parser.
    syntax: Option<[&'static [u8]; 2]>,
}

static CORRECTOR: BuiltIn = BuiltIn {
    adapter_config: include_bytes!("../../assets/corrector/adapter_config.json"),
    adapter_weights: include_bytes!("../../assets/corrector/adapter_model.safetensors"),
    heads: None,
    syntax: None,
};

static SYNGEC: BuiltIn = BuiltIn {
    syntax: Some([
        include_bytes!("../../assets/syntax/syntax.json"),
        include_bytes!("../../assets/syntax/syntax.safetensors"),
    ]),
    ..CORRECTOR
};

pub(crate) static PARSER: BuiltIn = BuiltIn {
    adapter_config: include_bytes!("../../assets/parser/adapter_config.json"),
    adapter_weights: include_bytes!("../../assets/parser/adapter_model.safetensors"),
    heads: Some([
        include_bytes!("../../assets/parser/parser.json"),
        include_bytes!("../../assets/parser/parser.safetensors"),
    ]),
    syntax: None,
};

impl BuiltIn {
    pub fn named(name: &str) -> Option<&'static Self> {
        match name {
            DEFAULT_MODEL => Some(&CORRECTOR),
            DEFAULT_PARSER => Some(&PARSER),
            DEFAULT_SYNGEC => Some(&SYNGEC),
            _ => None,
        }
    }

    pub fn adapter_tensors(&self) -> Result<TensorFile> {
        TensorFile::embedded("the built-in adapter", self.adapter_weights)
    }

    pub fn syntax(&self) -> Result<Option<SyntaxFiles>> {
        self.syntax.map(|[config, weights]| SyntaxFiles::embedded(config, weights)).transpose()
    }

    pub fn heads(&self) -> Result<Option<Heads>> {
        let Some([config, weights]) = self.heads else { return Ok(None) };
        let tensors = TensorFile::embedded("the built-in parser", weights)?;
        Ok(Some(Heads { config: parser::Config::parse(config)?, tensors }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parsers_files_belong_together() -> Result<()> {
        let Heads { config, tensors } = PARSER.heads()?.unwrap();
        let label_outputs = config.relations.len() * (config.sizes.label_width + 1);
        tensors.read("parser.labels.product.bias", &[label_outputs])?;
        assert!(PARSER.adapter_tensors()?.tensor_names().iter().all(|n| n.contains(".encoder.")));
        Ok(())
    }

    #[test]
    fn depgcn_reads_the_parsers_relations() -> Result<()> {
        let SyntaxFiles { config, tensors, .. } = SYNGEC.syntax()?.unwrap();
        assert_eq!(config.relations, PARSER.heads()?.unwrap().config.relations);
        tensors
            .read("syntax.labels", &[config.relations.len() + 1, config.settings.width.unwrap()])?;
        Ok(())
    }
}
