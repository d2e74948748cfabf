//! A sentence as the encoder reads it.

use std::sync::Arc;

use anyhow::Result;

use super::Config;
use crate::Tokenizer;
use crate::syntax::{Node, Parse};

#[derive(Clone, Debug, Default)]
pub struct Source {
    /// Framed.
    pub tokens: Vec<u32>,
    /// What DepGCN reads: the sentence's parse, and each token's place in it.
    pub(crate) parse: Arc<Parse>,
    pub(crate) nodes: Vec<Node>,
}

impl Source {
    pub fn new(text: &str, tokenizer: &Tokenizer, config: &Config) -> Result<Self> {
        Ok(Self { tokens: config.frame(&tokenizer.encode(text)?), ..Self::default() })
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
