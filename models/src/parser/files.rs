//! The two files that make an encoder's folder, or an adapter's, into a parser.

use anyhow::Result;

use super::Config;
use crate::hub::Folder;
use crate::pretrained::parse_file;
use crate::tensor_file::TensorFile;

pub(crate) const CONFIG_FILE: &str = "parser.json";
pub(crate) const WEIGHTS_FILE: &str = "parser.safetensors";
/// Starts the name of each tensor in [`WEIGHTS_FILE`].
pub(crate) const PREFIX: &str = "parser.";

/// The layers that a parser adds to its encoder.
pub(crate) struct Heads {
    pub config: Config,
    pub tensors: TensorFile,
}

impl Heads {
    /// `None` if the folder's model is not a parser.
    pub fn open(folder: &Folder) -> Result<Option<Self>> {
        let Some(path) = folder.optional_file(CONFIG_FILE)? else { return Ok(None) };
        let config = parse_file(&path, Config::parse)?;
        Ok(Some(Self { config, tensors: TensorFile::open(&folder.file(WEIGHTS_FILE)?)? }))
    }
}
