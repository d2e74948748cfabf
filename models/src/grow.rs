//! Adding the characters that a Chinese checkpoint lacks to its vocabulary and its embeddings.

use anyhow::{Context, Result, ensure};
use emend_text::chinese::{is_han, is_mark};
use serde_json::Value;

use crate::architecture::Architecture;
use crate::pretrained::BaseWeights;
use crate::tensor_file::TensorFile;
use crate::word_piece::{CharacterCounts, UNKNOWN};
use crate::{Pretrained, untrained};

/// Stored weights, read as if they were for a larger vocabulary.
pub(crate) struct Grown {
    pub file: TensorFile,
    pub stored_tokens: usize,
}

impl Grown {
    /// A new token's output bias is zero. Its embedding is near the mean of the others, so that
    /// it takes little probability from them until it is trained.
    pub fn read(&self, tensor: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let stored = self.stored_tokens;
        let is_embedding = ["shared", "embed_tokens", "lm_head"].iter().any(|n| tensor.contains(n));
        match *shape {
            [1, tokens] if tensor == "final_logits_bias" => {
                let mut bias = self.file.read(tensor, &[1, stored])?;
                bias.resize(tokens, 0.0);
                Ok(bias)
            }
            [tokens, width] if is_embedding => {
                let mut rows = self.file.read(tensor, &[stored, width])?;
                let mut mean = vec![0.0; width];
                for row in rows.chunks(width) {
                    mean.iter_mut().zip(row).for_each(|(sum, x)| *sum += x / stored as f32);
                }
                let noise = untrained::first_values("new tokens", &[tokens - stored, width], 0);
                rows.extend(noise.iter().zip(mean.iter().cycle()).map(|(x, mean)| mean + x));
                Ok(rows)
            }
            _ => self.file.read(tensor, shape),
        }
    }
}

impl Pretrained {
    /// Gives a token to each Chinese character or mark in `seen` that is unknown to the model.
    pub fn with_characters(mut self, seen: &CharacterCounts) -> Result<Self> {
        let (tokenizer, stored_tokens) = (self.tokenizer()?, self.config()?.vocab_size);
        ensure!(!tokenizer.language().is_english(), "{} has no Chinese vocabulary", self.base);
        let mut json: Value = serde_json::from_slice(&self.tokenizer.bytes)?;
        let vocabulary = json["model"]["vocab"].as_object_mut().context("it is not WordPiece")?;
        let mut tokens = stored_tokens;
        for character in seen.ranked().into_iter().filter(|&c| is_han(c) || is_mark(c)) {
            let token = character.to_string();
            let is_unknown = tokenizer.encode(&token)? == tokenizer.id_of(UNKNOWN).as_slice();
            if is_unknown && !vocabulary.contains_key(&token) {
                vocabulary.insert(token, tokens.into());
                tokens += 1;
            }
        }
        self.tokenizer.bytes = json.to_string().into_bytes();
        for key in ["vocab_size", "src_vocab_size", "tgt_vocab_size"] {
            self.config_json.get_mut(key).into_iter().for_each(|size| *size = tokens.into());
        }
        (self.architecture, _) = Architecture::parse(self.config_json.to_string().as_bytes())?;
        if let BaseWeights::Stored(file) = self.weights {
            self.weights = BaseWeights::Grown(Grown { file, stored_tokens });
        }
        Ok(Self { cache_key: None, ..self })
    }
}
