//! The files that came before `tokenizer.json`, converted to its contents.
//!
//! emend frames sentences itself. A `post_processor` is for other readers of a saved model.

mod byte_pairs;
mod sentence_piece;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::hub::Folder;
use crate::pretrained::{TokenizerFile, parse_file};
use crate::word_piece;

const OPTIONS_FILE: &str = "tokenizer_config.json";
const ADDED_FILE: &str = "added_tokens.json";

/// The part of [`OPTIONS_FILE`] that every kind of tokenizer has.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    added_tokens_decoder: BTreeMap<u32, Added>,
}

#[derive(Deserialize)]
struct Added {
    content: String,
    #[serde(default)]
    special: bool,
}

/// `None` if the folder has none of those files.
pub(crate) fn convert_in(folder: &Folder) -> Result<Option<TokenizerFile>> {
    let (path, mut json) = if let Some(path) = folder.optional_file("vocab.txt")? {
        let options = json_or_default(folder, OPTIONS_FILE)?;
        let convert = |bytes: &[u8]| word_piece::from_lines(str::from_utf8(bytes)?, options);
        (path.clone(), parse_file(&path, convert)?)
    } else if let Some(path) = folder.optional_file("vocab.json")? {
        let (merges, options) =
            (folder.file("merges.txt")?, json_or_default(folder, OPTIONS_FILE)?);
        (path.clone(), byte_pairs::convert(&path, &merges, options)?)
    } else if let Some(path) = folder.optional_file("spiece.model")? {
        let options = json_or_default(folder, OPTIONS_FILE)?;
        (path.clone(), parse_file(&path, |bytes| sentence_piece::convert(bytes, options))?)
    } else {
        return Ok(None);
    };
    add_later_tokens(&mut json, folder)?;
    Ok(Some(TokenizerFile { name: path.display().to_string(), bytes: json.to_string().into() }))
}

fn json_or_default<T: DeserializeOwned + Default>(folder: &Folder, name: &str) -> Result<T> {
    let Some(path) = folder.optional_file(name)? else { return Ok(T::default()) };
    parse_file(&path, |bytes| Ok(serde_json::from_slice(bytes)?))
}

/// Tokens that a fine-tuner added are listed apart, in one or both of two files.
fn add_later_tokens(tokenizer: &mut Value, folder: &Folder) -> Result<()> {
    let mut later = json_or_default::<Options>(folder, OPTIONS_FILE)?.added_tokens_decoder;
    for (content, id) in json_or_default::<BTreeMap<String, u32>>(folder, ADDED_FILE)? {
        later.entry(id).or_insert(Added { content, special: false });
    }
    let mut tokens: Vec<Value> = serde_json::from_value(tokenizer["added_tokens"].take())?;
    for (id, Added { content, special }) in later {
        if tokens.iter().all(|known| known["content"] != content) {
            tokens.push(added_token(id as usize, &content, special));
        }
    }
    tokenizer["added_tokens"] = tokens.into();
    Ok(())
}

/// A token that is never split. A `special` one stands for no text.
fn added_token(id: usize, content: &str, special: bool) -> Value {
    json!({
        "id": id, "content": content, "special": special,
        "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
    })
}
