//! How many sentences are decoded, or encoded, together.

use std::ops::Range;
use std::sync::Mutex;

use anyhow::Result;
use emend_engine::{Device, Error};

/// Batches that a CPU decodes at once. More would gain a little speed, and cost a batch's memory each.
const BATCHES_AT_ONCE: usize = 4;
const CPU_ENCODER_TOKENS: usize = 1024;
const GPU_ENCODER_TOKENS: usize = 8192;

/// Memory sets these: with bart-base, each token's keys and values take 36 KB.
#[derive(Clone, Copy)]
struct Limits {
    sentences: usize,
    source_tokens: usize,
    cache_rows: usize,
    /// Every sentence takes as many rows, and steps, as the batch's longest.
    fixed_shape: bool,
}

/// What one sentence takes.
#[derive(Clone, Copy)]
pub(crate) struct Need {
    pub tokens: usize,
    pub cache_rows: usize,
}

impl Limits {
    const CPU: Self =
        Self { sentences: usize::MAX, source_tokens: 768, cache_rows: 2560, fixed_shape: false };
    const GPU: Self =
        Self { sentences: usize::MAX, source_tokens: 8192, cache_rows: 65536, fixed_shape: true };

    /// How many of the next sentences, which come shortest first, make a batch, and the cache rows
    /// that they may need.
    fn next_batch(&self, waiting: impl Iterator<Item = Need>) -> (usize, usize) {
        let (mut size, mut tokens, mut rows, mut shortest) = (0, 0, 0, usize::MAX);
        for next in waiting.take(self.sentences) {
            shortest = shortest.min(next.tokens);
            let all_rows =
                next.cache_rows + if self.fixed_shape { size * next.cache_rows } else { rows };
            let is_full = tokens + next.tokens > self.source_tokens || all_rows > self.cache_rows;
            let is_uneven = self.fixed_shape && next.tokens > 2 * shortest + 16;
            if size > 0 && (is_full || is_uneven) {
                break;
            }
            (size, tokens, rows) = (size + 1, tokens + next.tokens, all_rows);
        }
        (size, rows)
    }
}

/// Gives `decode` the indices of each batch's sentences, and its cache rows. The answers come back in
/// the order of `needs`. A `batch_size` is the most sentences in progress at any time.
pub(crate) fn decode_in_batches<T: Send>(
    device: &Device,
    needs: Vec<Need>,
    batch_size: Option<usize>,
    decode: impl Fn(&[usize], usize) -> Result<Vec<T>> + Sync,
) -> Result<Vec<T>> {
    // Sentences of one length finish together, which keeps a batch full to its end.
    let mut order: Vec<usize> = (0..needs.len()).collect();
    order.sort_by_key(|&index| needs[index].tokens);
    let mut limits = if device.is_gpu() { Limits::GPU } else { Limits::CPU };
    limits.sentences = batch_size.unwrap_or(limits.sentences);
    let next_batch =
        |limits: Limits, waiting: &[usize]| limits.next_batch(waiting.iter().map(|&i| needs[i]));
    let is_single = batch_size.is_some() || next_batch(limits, &order).0 == order.len();

    let waiting = Mutex::new(&order[..]);
    let take = |limits| {
        let mut waiting = waiting.lock().expect("no panic while it is held");
        let size = next_batch(limits, &waiting).0;
        waiting.split_off(..size).filter(|batch| !batch.is_empty())
    };
    let work = || -> Result<Vec<(usize, T)>> {
        let (mut limits, mut answers) = (limits, Vec::new());
        while let Some(mut rest) = take(limits) {
            while !rest.is_empty() {
                let (size, rows) = next_batch(limits, rest);
                // One size of cache for nearly all batches, so that its buffers are reused.
                match decode(&rest[..size], rows.max(limits.cache_rows)) {
                    Err(error)
                        if size > 1
                            && error.downcast_ref().is_some_and(Error::is_out_of_memory) =>
                    {
                        limits.sentences = size / 2;
                    }
                    outcome => {
                        answers.extend(rest.iter().copied().zip(outcome?));
                        rest = &rest[size..];
                    }
                }
            }
        }
        Ok(answers)
    };
    let mut answers = Vec::with_capacity(needs.len());
    for share in device.side_by_side(if is_single { 1 } else { BATCHES_AT_ONCE }, work) {
        answers.extend(share?);
    }
    answers.sort_by_key(|&(index, _)| index);
    Ok(answers.into_iter().map(|(_, answer)| answer).collect())
}

/// Runs an encoder on sequences of these `lengths`, a range at a time. They are packed without
/// padding, so sorting them by length would save nothing.
pub(crate) fn in_batches(
    device: &Device,
    lengths: &[usize],
    mut run: impl FnMut(Range<usize>) -> emend_engine::Result<()>,
) -> Result<()> {
    let mut limit = if device.is_gpu() { GPU_ENCODER_TOKENS } else { CPU_ENCODER_TOKENS };
    let mut done = 0;
    while done < lengths.len() {
        let mut tokens = 0;
        let fits = |length: &&usize| {
            tokens += **length;
            tokens <= limit
        };
        let batch = done..done + lengths[done..].iter().take_while(fits).count().max(1);
        match run(batch.clone()) {
            Err(error) if batch.len() > 1 && error.is_out_of_memory() => limit /= 2,
            outcome => {
                outcome?;
                done = batch.end;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn batch(limits: Limits, lengths: &[usize]) -> (usize, usize) {
        limits.next_batch(lengths.iter().map(|&tokens| Need { tokens, cache_rows: 10 * tokens }))
    }

    #[test]
    fn a_fixed_shape_counts_every_sentence_as_the_longest() {
        assert_eq!(batch(Limits::CPU, &[10, 10, 30, 150]), (4, 2000));
        assert_eq!(batch(Limits::GPU, &[10, 10, 30, 150]), (3, 900));
    }

    #[test]
    fn a_batch_keeps_its_limits_but_always_has_a_sentence() {
        assert_eq!(batch(Limits::CPU, &[100; 9]), (2, 2000));
        assert_eq!(batch(Limits::CPU, &[600, 600]), (1, 6000));
    }
}
