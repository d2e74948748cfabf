//! Each row's likeliest tokens under the mean of several models' probabilities.
//!
//! A mean needs every member's normaliser first, so here logits are written out, for one run of
//! rows at a time. The mean never exceeds its largest term, which rules out most blocks of tokens
//! without an exponential. It is taken relative to that term, so equal terms give just that term.

use std::cell::Cell;

use super::top_k::{Shift, VACANT, offer};
use super::{Cpu, Packed, math};
use crate::{Candidate, Matrix};

/// With BART's vocabulary, a member's logits for this many rows take 19 MB.
const ROWS_AT_ONCE: usize = 96;
/// Tokens that are ruled out together.
const BLOCK: usize = 128;

thread_local! {
    static SPARE_LOGITS: Cell<Vec<f32>> = const { Cell::new(Vec::new()) };
}

/// One member's input, vocabulary and bias.
type Projection<'a> = (&'a [f32], &'a Packed, Option<&'a [f32]>);

impl Cpu {
    /// As [`Cpu::top_k`], by the mean of the members' probabilities.
    pub fn ensemble_top_k(&self, members: &[Projection], k: usize) -> Vec<Candidate> {
        let (tokens, rows) = (members[0].1.outputs(), members[0].0.len() / members[0].1.depth());
        assert!((1..=tokens).contains(&k), "cannot take {k} candidates");
        let mut spare = SPARE_LOGITS.take();
        spare.resize(spare.len().max(members.len() * ROWS_AT_ONCE.min(rows) * tokens), 0.0);

        let mut best = vec![VACANT; rows * k];
        for (run, best) in best.chunks_mut(ROWS_AT_ONCE * k).enumerate() {
            let (first, count) = (run * ROWS_AT_ONCE, best.len() / k);
            let mut scanned = Vec::with_capacity(members.len());
            for (&(x, vocabulary, bias), logits) in
                members.iter().zip(spare.chunks_mut(count * tokens))
            {
                let depth = vocabulary.depth();
                let x = Matrix::new(&x[first * depth..][..count * depth], depth);
                let (_, shifts) = self.scan_vocabulary(x, vocabulary, bias, 1, Some(logits));
                scanned.push((&*logits, shifts));
            }
            self.pool.for_chunks(best, k, |row, best| {
                let row: Vec<(&[f32], Shift)> = scanned
                    .iter()
                    .map(|(logits, shifts)| (&logits[row * tokens..][..tokens], shifts[row]))
                    .collect();
                self.isa.vectorised(
                    #[inline(always)]
                    || shortlist_by_mean(&row, best),
                );
            });
        }
        SPARE_LOGITS.set(spare);
        best
    }
}

#[inline(always)]
fn shortlist_by_mean(members: &[(&[f32], Shift)], shortlist: &mut [Candidate]) {
    let (tokens, last) = (members[0].0.len(), shortlist.len() - 1);
    for first in (0..tokens).step_by(BLOCK) {
        let block = first..tokens.min(first + BLOCK);
        let mut bound = f32::MIN;
        for (logits, shift) in members {
            bound = bound.max(shift.apply(math::max(&logits[block.clone()])));
        }
        if bound <= shortlist[last].log_prob {
            continue;
        }
        for token in block {
            let terms = members.iter().map(|(logits, shift)| shift.apply(logits[token]));
            let most = terms.clone().fold(f32::MIN, f32::max);
            if most > shortlist[last].log_prob {
                let sum: f32 = terms.map(|term| math::exp(term - most)).sum();
                let log_prob = most + (sum / members.len() as f32).ln();
                offer(shortlist, Candidate { token: token as u32, log_prob });
            }
        }
    }
}
