//! Dividing an update's examples among the ranks.
//!
//! The batches are laid end to end and cut into one stretch for each rank, with about the same
//! number of tokens. So the update is the same for any number of ranks, and no rank ever holds
//! more than one batch.

use std::ops::Range;

use crate::data::Batch;
use crate::task::Example;

/// The examples of one batch that fall to one rank. There is at least one.
pub(crate) struct Part<'a, E> {
    /// The batch's number in its update.
    pub index: u64,
    pub batch: &'a Batch<E>,
    pub examples: Range<usize>,
}

pub(crate) fn parts<'a, E: Example>(
    batches: &'a [Batch<E>],
    rank: usize,
    ranks: usize,
) -> Vec<Part<'a, E>> {
    let total: usize = batches.iter().flatten().map(E::work).sum();
    let mut before = 0;
    // An example goes to the rank whose stretch holds its middle.
    let mut owner = |example: &E| {
        let middle = before + example.work() / 2;
        before += example.work();
        middle * ranks / total
    };
    let part = |(index, batch): (u64, &'a Batch<E>)| {
        let owners: Vec<usize> = batch.iter().map(&mut owner).collect();
        let [start, end] = [rank, rank + 1].map(|rank| owners.partition_point(|&of| of < rank));
        (start < end).then_some(Part { index, batch, examples: start..end })
    };
    (0..).zip(batches).filter_map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_has_one_owner_and_the_work_is_even() {
        let batches: Vec<Batch<(Vec<u32>, Vec<u32>)>> = [&[3, 9, 2, 4][..], &[8], &[2, 2, 5]]
            .map(|lengths| lengths.iter().map(|&n| (vec![0; n], vec![1; n])).collect())
            .into();
        for ranks in 1..12 {
            let mut all = Vec::new();
            for rank in 0..ranks {
                let parts = parts(&batches, rank, ranks).into_iter();
                let share: Batch<_> =
                    parts.flat_map(|part| part.batch[part.examples].to_vec()).collect();
                assert!(share.iter().map(|pair| pair.0.len()).sum::<usize>() <= 35 / ranks + 9);
                all.extend(share);
            }
            assert_eq!(all, batches.concat());
        }
    }
}
