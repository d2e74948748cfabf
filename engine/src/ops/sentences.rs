//! The layout of a batch, for operations that relate each word to the others of its sentence.

use std::sync::Arc;

use emend_kernels::{NO_HEAD, Sentence, Strip};

use crate::buffer::Buffer;
use crate::{Device, Error, Result};

/// Where each sentence's rows are, and where its n × n *pairs* are in a list of them all: sentence
/// after sentence, a row for each dependent and a column for each head.
#[derive(Clone)]
pub struct SentencePlan {
    layout: Arc<[Sentence]>,
    pub(crate) strips: Buffer,
}

impl Device {
    /// Sentences of these lengths, end to end. A root, if there is one, counts as a word.
    pub fn sentence_plan(&self, lengths: &[usize]) -> Result<SentencePlan> {
        let layout = Sentence::pack(lengths).ok_or(Error::TooManyPairs)?;
        Ok(SentencePlan {
            strips: self.buffer_of(&Strip::covering(&layout))?,
            layout: layout.into(),
        })
    }
}

impl SentencePlan {
    pub fn rows(&self) -> usize {
        self.layout.last().map_or(0, |last| last.rows().end)
    }

    pub fn pairs(&self) -> usize {
        self.layout.last().map_or(0, |last| last.pairs().end)
    }

    pub(crate) fn layout(&self) -> &[Sentence] {
        &self.layout
    }

    /// Turns each word's head from a place in its sentence into a row number.
    pub(crate) fn head_rows(&self, heads: &[Option<u32>]) -> Result<Vec<u32>> {
        expect_length("the list of heads", heads, self.rows())?;
        let mut rows = Vec::with_capacity(heads.len());
        for sentence in self.layout() {
            for &head in &heads[sentence.rows()] {
                if let Some(head) = head {
                    expect_below(head, sentence.length as usize)?;
                }
                rows.push(head.map_or(NO_HEAD, |head| sentence.first_row + head));
            }
        }
        Ok(rows)
    }
}

pub(super) fn expect_length<T>(what: &'static str, list: &[T], expected: usize) -> Result<()> {
    match list.len() == expected {
        true => Ok(()),
        false => Err(Error::Shape { what, expected: [1, expected], actual: [1, list.len()] }),
    }
}

pub(super) fn expect_below(index: u32, rows: usize) -> Result<()> {
    let index = index as usize;
    if index < rows { Ok(()) } else { Err(Error::Index { index, rows }) }
}
