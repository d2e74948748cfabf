//! The vocabulary projection, fused with the search for each row's likeliest tokens.
//!
//! Logits exist only a block at a time. The vocabulary is cut into a fixed number of parts; each
//! keeps a running maximum, sum of exponentials and shortlist for every row, and the parts are
//! merged in order. So the result does not depend on which thread took which part.

use super::matmul::MAX_BAND_ROWS;
use super::{Cpu, Disjoint, Packed, math};
use crate::{Candidate, Matrix};

const PARTS: usize = 16;

/// An online log-sum-exp: `sum` is Σ exp(logit − most).
#[derive(Clone, Copy)]
struct Normaliser {
    most: f32,
    sum: f32,
}

impl Normaliser {
    const EMPTY: Self = Self { most: f32::MIN, sum: 0.0 };

    #[inline(always)]
    fn raise_to(&mut self, most: f32) {
        if most > self.most {
            *self = Self { most, sum: self.sum * math::exp(self.most - most) };
        }
    }
}

/// Turns one row's logits into log-probabilities.
#[derive(Clone, Copy)]
pub(super) struct Shift {
    most: f32,
    log_sum: f32,
}

impl Shift {
    #[inline(always)]
    pub fn apply(self, logit: f32) -> f32 {
        logit - self.most - self.log_sum
    }
}

pub(super) const VACANT: Candidate = Candidate { token: 0, log_prob: f32::NEG_INFINITY };

/// Inserts into a list sorted best first. Of equal scores, the earlier stays ahead.
#[inline(always)]
pub(super) fn offer(shortlist: &mut [Candidate], candidate: Candidate) {
    let mut place = shortlist.len() - 1;
    if candidate.log_prob > shortlist[place].log_prob {
        while place > 0 && candidate.log_prob > shortlist[place - 1].log_prob {
            shortlist[place] = shortlist[place - 1];
            place -= 1;
        }
        shortlist[place] = candidate;
    }
}

#[inline(always)]
fn absorb(
    logits: &mut [f32],
    first_token: usize,
    normaliser: &mut Normaliser,
    shortlist: &mut [Candidate],
) {
    let most = math::max(logits);
    if most > shortlist[shortlist.len() - 1].log_prob {
        for (token, &logit) in (first_token as u32..).zip(&*logits) {
            offer(shortlist, Candidate { token, log_prob: logit });
        }
    }
    normaliser.raise_to(most);
    for logit in &mut *logits {
        *logit = math::exp(*logit - normaliser.most);
    }
    normaliser.sum += math::sum_of(logits, |x| x);
}

impl Cpu {
    /// The `k` best entries of each row of `log_softmax(x·Wᵀ + bias)`, best first. Rows may have up
    /// to 4,096 values.
    pub fn top_k(
        &self,
        x: Matrix,
        vocabulary: &Packed,
        bias: Option<&[f32]>,
        k: usize,
    ) -> Vec<Candidate> {
        self.scan_vocabulary(x, vocabulary, bias, k, None).0
    }

    /// [`Cpu::top_k`], with each row's shift. The logits are written to `kept`, if it is given.
    pub(super) fn scan_vocabulary(
        &self,
        x: Matrix,
        vocabulary: &Packed,
        bias: Option<&[f32]>,
        k: usize,
        kept: Option<&mut [f32]>,
    ) -> (Vec<Candidate>, Vec<Shift>) {
        assert!((1..=vocabulary.outputs()).contains(&k), "cannot take {k} candidates");
        let (rows, tokens) = (x.rows(), vocabulary.outputs());
        assert!(kept.as_ref().is_none_or(|kept| kept.len() == rows * tokens));
        let kept = kept.map(Disjoint::new);
        let product = self.product(x, vocabulary, 0..x.columns());
        let mut normalisers = vec![Normaliser::EMPTY; PARTS * rows];
        let mut shortlists = vec![VACANT; PARTS * rows * k];

        let shared = (Disjoint::new(&mut normalisers), Disjoint::new(&mut shortlists));
        self.pool.for_each(product.bands() * PARTS, |task| {
            let (band, part) = (product.band(task / PARTS), task % PARTS);
            let own = part * rows + band.start..part * rows + band.end;
            // SAFETY: each task has its own rows of its own part.
            let (results, shortlists) =
                unsafe { (shared.0.part(own.clone()), shared.1.part(own.start * k..own.end * k)) };
            // Written for every block, so kept off the cache lines that other threads use.
            let mut normalisers = [Normaliser::EMPTY; MAX_BAND_ROWS];
            self.isa.vectorised(
                #[inline(always)]
                || {
                    product.sweep(
                        band.clone(),
                        (part, PARTS),
                        #[inline(always)]
                        |row, first, logits| {
                            if let Some(bias) = bias {
                                math::add_scaled(logits, 1.0, &bias[first..]);
                            }
                            if let Some(kept) = &kept {
                                let start = row * tokens + first;
                                // SAFETY: each block of a row is swept once, by one task.
                                unsafe { kept.part(start..start + logits.len()) }
                                    .copy_from_slice(logits);
                            }
                            let row = row - band.start;
                            absorb(
                                logits,
                                first,
                                &mut normalisers[row],
                                &mut shortlists[row * k..][..k],
                            );
                        },
                    )
                },
            );
            results.copy_from_slice(&normalisers[..band.len()]);
        });

        let (mut best, mut shifts) = (vec![VACANT; rows * k], Vec::with_capacity(rows));
        for (row, best) in best.chunks_exact_mut(k).enumerate() {
            let mut total = Normaliser::EMPTY;
            for at in (0..PARTS).map(|part| part * rows + row) {
                total.raise_to(normalisers[at].most);
                total.sum += normalisers[at].sum * math::exp(normalisers[at].most - total.most);
                shortlists[at * k..][..k].iter().for_each(|&candidate| offer(best, candidate));
            }
            let shift = Shift { most: total.most, log_sum: total.sum.ln() };
            best.iter_mut().for_each(|entry| entry.log_prob = shift.apply(entry.log_prob));
            shifts.push(shift);
        }
        (best, shifts)
    }
}
