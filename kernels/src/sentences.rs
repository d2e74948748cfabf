//! Where packed sentences lie, for kernels that relate each word to the others of its sentence.
//!
//! Beside its rows, a sentence of n words has an n × n matrix of *pairs*: a row for each dependent
//! and a column for each head. These matrices are packed end to end too.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

/// In a list of head rows, marks a word that has none: the root, or one to be ignored.
pub const NO_HEAD: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Sentence {
    pub first_row: u32,
    pub length: u32,
    pub first_pair: u32,
}

impl Sentence {
    /// Lays sentences end to end, leaving out empty ones. `None` if they have 2³¹ pairs or more.
    pub fn pack(lengths: &[usize]) -> Option<Vec<Self>> {
        let (mut first_row, mut first_pair) = (0, 0i32);
        let place = |&length: &usize| {
            let length = i32::try_from(length).ok()?;
            let sentence = Self { first_row, length: length as u32, first_pair: first_pair as u32 };
            first_pair = first_pair.checked_add(length.checked_mul(length)?)?;
            first_row += sentence.length;
            Some(sentence)
        };
        lengths.iter().filter(|&&length| length > 0).map(place).collect()
    }

    #[inline(always)]
    pub fn rows(&self) -> Range<usize> {
        self.first_row as usize..self.first_row as usize + self.length as usize
    }

    #[inline(always)]
    pub fn pairs(&self) -> Range<usize> {
        self.first_pair as usize..self.first_pair as usize + (self.length as usize).pow(2)
    }

    /// Its part of a packed matrix.
    #[inline(always)]
    pub fn values(&self, width: usize) -> Range<usize> {
        self.rows().start * width..self.rows().end * width
    }
}

/// The rows of a sentence that one CUDA block takes: up to [`Strip::ROWS`], from `offset` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Strip {
    pub sentence: Sentence,
    pub offset: u32,
}

impl Strip {
    /// Most sentences fit in one strip, and a warp has a lane for each row.
    pub const ROWS: usize = 32;

    pub fn covering(sentences: &[Sentence]) -> Vec<Self> {
        let strips = |&sentence: &Sentence| {
            (0..sentence.length).step_by(Self::ROWS).map(move |offset| Self { sentence, offset })
        };
        sentences.iter().flat_map(strips).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strips_cover_every_row_once() {
        let sentences = Sentence::pack(&[1, 0, 32, 33]).unwrap();
        let strips = Strip::covering(&sentences);
        let firsts: Vec<_> = strips.iter().map(|s| s.sentence.first_row + s.offset).collect();
        assert_eq!(firsts, [0, 1, 33, 65]);
        assert_eq!(sentences[2].pairs(), 1025..1025 + 33 * 33);
    }

    #[test]
    fn too_many_pairs_are_refused() {
        assert!(Sentence::pack(&[50_000]).is_none() && Sentence::pack(&[40_000; 2]).is_none());
    }
}
