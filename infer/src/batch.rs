//! How many sentences are decoded, or encoded, together.

use std::ops::Range;

use emend_engine::Device;

const CPU_ENCODER_TOKENS: usize = 1024;
const GPU_ENCODER_TOKENS: usize = 8192;

/// Memory sets these: with bart-base, each token's keys and values take 36 KB.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub sentences: usize,
    source_tokens: usize,
    pub cache_rows: usize,
    /// Every sentence takes as many rows, and steps, as the batch's longest.
    fixed_shape: bool,
}

/// What one sentence takes.
pub(crate) struct Need {
    pub tokens: usize,
    pub cache_rows: usize,
}

impl Limits {
    pub const CPU: Self =
        Self { sentences: usize::MAX, source_tokens: 1536, cache_rows: 5120, fixed_shape: false };
    pub const GPU: Self =
        Self { sentences: usize::MAX, source_tokens: 8192, cache_rows: 65536, fixed_shape: true };

    /// How many of the next sentences, which come shortest first, make a batch, and the cache rows
    /// that they may need.
    pub fn next_batch(&self, waiting: impl Iterator<Item = Need>) -> (usize, usize) {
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

/// Runs an encoder on sequences of these `lengths`, a range at a time. They are packed without
/// padding, so sorting them by length would save nothing.
pub(crate) fn in_batches(
    device: &Device,
    lengths: &[usize],
    mut run: impl FnMut(Range<usize>) -> emend_engine::Result<()>,
) -> anyhow::Result<()> {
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
        assert_eq!(batch(Limits::CPU, &[100; 9]), (5, 5000));
        assert_eq!(batch(Limits::CPU, &[600, 600]), (1, 6000));
    }
}
