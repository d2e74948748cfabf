//! `vocab.json` with `merges.txt`: the byte-level BPE of BART and RoBERTa.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use super::added_token;
use crate::pretrained::parse_file;

const SPECIAL_TOKENS: [&str; 5] = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"];

type Vocabulary = BTreeMap<String, usize>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Options {
    add_prefix_space: bool,
}

pub(super) fn convert(vocabulary: &Path, merges: &Path, options: Options) -> Result<Value> {
    let vocabulary: Vocabulary =
        parse_file(vocabulary, |bytes| Ok(serde_json::from_slice(bytes)?))?;
    let merges = parse_file(merges, |bytes| parse_merges(str::from_utf8(bytes)?, &vocabulary))?;
    let special = SPECIAL_TOKENS
        .iter()
        .filter_map(|&token| Some(added_token(*vocabulary.get(token)?, token, true)));
    let bytes = json!({
        "type": "ByteLevel", "add_prefix_space": options.add_prefix_space,
        "trim_offsets": true, "use_regex": true,
    });
    let framing = vocabulary.get("<s>").zip(vocabulary.get("</s>")).map(|(first, last)| {
        json!({
            "type": "RobertaProcessing", "cls": ["<s>", first], "sep": ["</s>", last],
            "trim_offsets": true, "add_prefix_space": options.add_prefix_space,
        })
    });
    Ok(json!({
        "version": "1.0",
        "added_tokens": Vec::from_iter(special),
        "pre_tokenizer": bytes,
        "post_processor": framing,
        "decoder": bytes,
        "model": { "type": "BPE", "vocab": vocabulary, "merges": merges },
    }))
}

/// Two tokens on each line. Only the first line can be a comment: `# #` is a merge.
fn parse_merges(text: &str, vocabulary: &Vocabulary) -> Result<Vec<[String; 2]>> {
    let mut merges = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        if line.trim().is_empty() || (number == 1 && line.starts_with("#version")) {
            continue;
        }
        let words = Vec::from_iter(line.split_ascii_whitespace().map(String::from));
        let pair: [String; 2] = (words.try_into().ok())
            .with_context(|| format!("line {number}: expected two tokens and a space"))?;
        for token in pair.iter().chain([&pair.concat()]) {
            if !vocabulary.contains_key(token) {
                bail!("line {number}: {token:?} is not in vocab.json");
            }
        }
        merges.push(pair);
    }
    Ok(merges)
}
