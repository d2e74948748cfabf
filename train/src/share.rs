//! Dividing an update's pairs among the ranks.
//!
//! The batches are laid end to end and cut into one stretch for each rank, with about the same
//! number of tokens. So the update is the same for any number of ranks, and no rank ever holds
//! more than one batch.

use std::ops::Range;

use crate::data::{Batch, Example};

/// The pairs of one batch that fall to one rank. There is at least one.
pub(crate) struct Part<'a> {
    /// The batch's number in its update.
    pub index: u64,
    pub batch: &'a Batch,
    pub pairs: Range<usize>,
}

pub(crate) fn parts(batches: &[Batch], rank: usize, ranks: usize) -> Vec<Part<'_>> {
    let work = |(source, target): &Example| source.len() + target.len();
    let total: usize = batches.iter().flatten().map(work).sum();
    let mut before = 0;
    // A pair goes to the rank whose stretch holds its middle.
    let mut owner = |pair| {
        let middle = before + work(pair) / 2;
        before += work(pair);
        middle * ranks / total
    };
    let part = |(index, batch)| {
        let batch: &Batch = batch;
        let owners: Vec<usize> = batch.iter().map(&mut owner).collect();
        let [start, end] = [rank, rank + 1].map(|rank| owners.partition_point(|&of| of < rank));
        (start < end).then_some(Part { index, batch, pairs: start..end })
    };
    (0..).zip(batches).filter_map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_has_one_owner_and_the_work_is_even() {
        let batches: Vec<Batch> = [&[3, 9, 2, 4][..], &[8], &[2, 2, 5]]
            .map(|lengths| lengths.iter().map(|&n| (vec![0; n], vec![1; n])).collect())
            .into();
        for ranks in 1..12 {
            let mut all = Vec::new();
            for rank in 0..ranks {
                let parts = parts(&batches, rank, ranks).into_iter();
                let share: Batch = parts.flat_map(|part| part.batch[part.pairs].to_vec()).collect();
                assert!(share.iter().map(|pair| pair.0.len()).sum::<usize>() <= 35 / ranks + 9);
                all.extend(share);
            }
            assert_eq!(all, batches.concat());
        }
    }
}
