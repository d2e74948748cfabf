//! What DepGCN needs to know of a parsed sentence.

use bytemuck::{Pod, Zeroable};
use half::f16;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct ParsedWord {
    /// Its byte offset in the sentence.
    pub start: u32,
    /// Counted from 1, with 0 for the root.
    pub head: u32,
    /// A place in the parser's list of relations.
    pub relation: u32,
    /// The best relation outside S, R and M.
    pub ordinary_relation: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parse {
    words: Vec<ParsedWord>,
    /// For each word, the probability of each head, the root first.
    arcs: Vec<f16>,
}

/// What a token stands for in its sentence's graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Node {
    /// BART's `<s>`, which has no arcs.
    Opening,
    /// A word, by its index.
    Word(u32),
    /// The closing `</s>`.
    Root,
}

impl Parse {
    /// `arcs` has a row for each word, with the probability of the root and then of each word as
    /// its head.
    pub fn new(words: Vec<ParsedWord>, arcs: impl IntoIterator<Item = f32>) -> Self {
        let arcs: Vec<f16> = arcs.into_iter().map(f16::from_f32).collect();
        assert_eq!(arcs.len(), words.len() * (words.len() + 1));
        Self { words, arcs }
    }

    pub fn words(&self) -> &[ParsedWord] {
        &self.words
    }

    /// `word` is an index, and `head` counts as [`ParsedWord::head`] does.
    pub fn probability(&self, word: usize, head: usize) -> f32 {
        self.arcs[word * (self.words.len() + 1) + head].to_f32()
    }

    /// The word that holds this byte of the sentence, or else the last before it.
    pub(crate) fn node_at(&self, offset: usize) -> Node {
        match self.words.partition_point(|word| word.start as usize <= offset) {
            0 => Node::Root,
            count => Node::Word(count as u32 - 1),
        }
    }

    /// Appends the parse in this machine's byte order.
    pub fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend((self.words.len() as u32).to_ne_bytes());
        bytes.extend(bytemuck::cast_slice(&self.words));
        bytes.extend(bytemuck::cast_slice(&self.arcs));
    }

    /// Takes what [`Parse::write`] wrote from the front of `bytes`.
    pub fn read(bytes: &mut &[u8]) -> Option<Self> {
        fn take<T: Pod>(bytes: &mut &[u8], count: usize) -> Option<Vec<T>> {
            let own = bytes.split_off(..count.checked_mul(size_of::<T>())?)?;
            Some(own.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
        }
        let count = take::<u32>(bytes, 1)?[0] as usize;
        Some(Self { words: take(bytes, count)?, arcs: take(bytes, count * (count + 1))? })
    }
}
