//! A sentence as the encoder reads it.

use std::sync::Arc;

use anyhow::Result;

use super::Config;
use crate::Tokenizer;
use crate::syntax::{Node, Parse};

#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The model's prefix and the sentence, framed.
    pub tokens: Vec<u32>,
    /// The sentence alone, framed, if there is a prefix.
    pub(crate) without_prefix: Option<Vec<u32>>,
    /// What DepGCN reads: the sentence's parse, and each token's place in it.
    pub(crate) parse: Arc<Parse>,
    pub(crate) nodes: Vec<Node>,
}

impl Source {
    pub fn new(text: &str, tokenizer: &Tokenizer, config: &Config) -> Result<Self> {
        let frame = |text: &str| anyhow::Ok(config.frame(&tokenizer.encode(text)?));
        Ok(Self {
            // As one text, since the prefix's last space belongs to the sentence's first token.
            tokens: frame(&[&config.prefix, text].concat())?,
            without_prefix: (!config.prefix.is_empty()).then(|| frame(text)).transpose()?,
            ..Self::default()
        })
    }

    /// What the decoder would write to change nothing, and so its draft.
    pub fn copy(&self) -> &[u32] {
        self.without_prefix.as_ref().unwrap_or(&self.tokens)
    }

    /// Adds the `parse` of `text`, which this source was made from.
    pub fn add_parse(
        &mut self,
        text: &str,
        parse: Arc<Parse>,
        tokenizer: &Tokenizer,
    ) -> Result<()> {
        let pieces = tokenizer.starts(text)?;
        let opening = (self.tokens.len() > pieces.len() + 1).then_some(Node::Opening);
        let words = pieces.into_iter().map(|start| parse.node_at(start));
        self.nodes = opening.into_iter().chain(words).chain([Node::Root]).collect();
        self.parse = parse;
        Ok(())
    }
}
