//! `spiece.model`: T5's SentencePiece unigram model (Kudo, 2018), which is a protocol buffer.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::Message;
use serde::Deserialize;
use serde_json::{Value, json};

use super::added_token;

const END: &str = "</s>";
const UNIGRAM: i32 = 1;
/// Kinds of piece.
const UNKNOWN: i32 = 2;
const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;

/// The fields of `sentencepiece_model.proto` that decide how text is encoded.
#[derive(Message)]
struct Model {
    #[prost(message, repeated, tag = "1")]
    pieces: Vec<Piece>,
    #[prost(message, optional, tag = "2")]
    trainer: Option<Trainer>,
    #[prost(message, optional, tag = "3")]
    normaliser: Option<Normaliser>,
}

#[derive(Message)]
struct Piece {
    #[prost(string, tag = "1")]
    text: String,
    #[prost(float, tag = "2")]
    score: f32,
    #[prost(int32, tag = "3")]
    kind: i32,
}

#[derive(Message)]
struct Trainer {
    #[prost(int32, optional, tag = "3", default = "1")]
    model_type: Option<i32>,
    #[prost(bool, tag = "35")]
    byte_fallback: bool,
}

#[derive(Message)]
struct Normaliser {
    #[prost(bytes = "vec", tag = "2")]
    character_map: Vec<u8>,
    #[prost(bool, optional, tag = "3", default = "true")]
    add_dummy_prefix: Option<bool>,
}

/// The settings of transformers' `T5Tokenizer`, with its defaults.
#[derive(Deserialize)]
#[serde(default)]
pub(super) struct Options {
    extra_ids: u16,
}

impl Default for Options {
    fn default() -> Self {
        Self { extra_ids: 100 }
    }
}

pub(super) fn convert(bytes: &[u8], options: Options) -> Result<Value> {
    const DAMAGED: &str = "it is truncated or is not a SentencePiece model";
    let Model { mut pieces, trainer, normaliser } = Model::decode(bytes).context(DAMAGED)?;
    // These come last, so they are missing from a file that ends between two pieces.
    let (trainer, normaliser) = trainer.zip(normaliser).context(DAMAGED)?;
    ensure!(
        trainer.model_type() == UNIGRAM && !trainer.byte_fallback && normaliser.add_dummy_prefix(),
        "only a unigram model with a dummy prefix and no byte fallback, as T5's is, is supported"
    );
    let unknown = pieces.iter().position(|piece| piece.kind == UNKNOWN);
    let unknown = unknown.context("it has no piece for unknown text")?;

    // The sentinels of T5's pretraining follow the pieces, counting down.
    for text in (0..options.extra_ids).rev().map(|number| format!("<extra_id_{number}>")) {
        if pieces.iter().all(|piece| piece.text != text) {
            pieces.push(Piece { text, score: 0.0, kind: CONTROL });
        }
    }
    let added = pieces.iter().enumerate().filter_map(|(id, Piece { text, kind, .. })| {
        let is_whole = [UNKNOWN, CONTROL, USER_DEFINED].contains(kind);
        is_whole.then(|| added_token(id, text, *kind != USER_DEFINED))
    });
    let normaliser = Some(normaliser.character_map).filter(|map| !map.is_empty()).map(
        |map| json!({ "type": "Precompiled", "precompiled_charsmap": BASE64_STANDARD.encode(map) }),
    );
    let spaces = json!({
        "type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": true,
    });
    let vocabulary = Vec::from_iter(pieces.iter().map(|piece| json!([piece.text, piece.score])));
    Ok(json!({
        "version": "1.0",
        "added_tokens": Vec::from_iter(added),
        "normalizer": normaliser,
        "pre_tokenizer": {
            "type": "Sequence", "pretokenizers": [{ "type": "WhitespaceSplit" }, spaces],
        },
        "post_processor": pieces.iter().position(|piece| piece.text == END).map(framing),
        "decoder": spaces,
        "model": { "type": "Unigram", "unk_id": unknown, "vocab": vocabulary },
    }))
}

/// Each sequence ends with the token `end`.
fn framing(end: usize) -> Value {
    let [first, second] = ["A", "B"].map(|id| json!({ "Sequence": { "id": id, "type_id": 0 } }));
    let closing = json!({ "SpecialToken": { "id": END, "type_id": 0 } });
    json!({
        "type": "TemplateProcessing",
        "single": [first, closing],
        "pair": [first, closing, second, closing],
        "special_tokens": { END: { "id": END, "ids": [end], "tokens": [END] } },
    })
}
