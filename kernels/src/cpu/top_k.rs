//! The vocabulary projection, fused with the search for each row's likeliest tokens.
//!
//! Logits exist only a block at a time. The vocabulary is cut into a fixed number of parts; each
//! keeps a running maximum, sum of exponentials and shortlist for every row, and the parts are
//! merged in order. So the result does not depend on which thread took which part.
//!
//! A part's `k`th best logit is a floor that the whole row's `k` best must reach. Later parts
//! start from it, and nearly all of their logits then need no look beyond one comparison.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::lanes::{LANES, Lanes, with_lanes};
use super::matmul::{BLOCK_WIDTH, BlockRow, MAX_BAND_ROWS};
use super::matmul::{add_to_block_row, load_block_row, store_block_row};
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

/// One row's progress through one part.
#[derive(Clone, Copy)]
struct Scan<V> {
    most: f32,
    /// Σ exp(logit − most), lane by lane.
    sums: V,
    /// No logit below this is among the best.
    floor: f32,
}

impl<V: Lanes> Scan<V> {
    #[inline(always)]
    fn absorb(&mut self, mut logits: BlockRow<V>, tokens: Range<usize>, best: &mut [Candidate]) {
        if tokens.len() < BLOCK_WIDTH {
            let mut values = [0.0; BLOCK_WIDTH];
            store_block_row(logits, &mut values);
            logits = load_block_row(&values[..tokens.len()], f32::NEG_INFINITY);
        }
        let [a, b, c, d] = logits;
        let highest = a.max(b).max(c.max(d));
        if highest.at_least(V::splat(self.floor)) != 0 {
            for (first, lanes) in tokens.step_by(LANES).zip(logits) {
                let (values, mut left) = (lanes.to_array(), lanes.at_least(V::splat(self.floor)));
                while left != 0 {
                    let lane = left.trailing_zeros() as usize;
                    offer(best, Candidate { token: (first + lane) as u32, log_prob: values[lane] });
                    left &= left - 1;
                }
            }
            self.floor = self.floor.max(best[best.len() - 1].log_prob);
        }
        if highest.at_least(V::splat(self.most)) != 0 {
            let most = math::max(&highest.to_array());
            self.sums = self.sums * V::splat(self.most - most).exp();
            self.most = most;
        }
        let most = V::splat(self.most);
        let low = (a - most).exp() + (b - most).exp();
        self.sums = self.sums + (low + ((c - most).exp() + (d - most).exp()));
    }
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
        let product = self.product(x, vocabulary, [0..rows, 0..x.columns()]);
        let mut normalisers = vec![Normaliser::EMPTY; PARTS * rows];
        let mut shortlists = vec![VACANT; PARTS * rows * k];
        let floors: Vec<_> = (0..rows).map(|_| AtomicU32::new(f32::MIN.to_bits())).collect();

        let shared = (Disjoint::new(&mut normalisers), Disjoint::new(&mut shortlists));
        self.pool.for_each(product.bands() * PARTS, |task| {
            let (band, part) = (product.band(task / PARTS), task % PARTS);
            let own = part * rows + band.start..part * rows + band.end;
            // SAFETY: each task has its own rows of its own part.
            let (results, shortlists) =
                unsafe { (shared.0.part(own.clone()), shared.1.part(own.start * k..own.end * k)) };
            with_lanes!(self.isa, V => {
                let mut scans = [Scan { most: f32::MIN, sums: V::splat(0.0), floor: 0.0 }; MAX_BAND_ROWS];
                for (scan, floor) in scans.iter_mut().zip(&floors[band.clone()]) {
                    scan.floor = f32::from_bits(floor.load(Relaxed));
                }
                product.sweep::<V>(
                    band.clone(),
                    (part, PARTS),
                    #[inline(always)]
                    |row, outputs, mut logits| {
                        if let Some(bias) = bias {
                            add_to_block_row(&mut logits, &bias[outputs.clone()]);
                        }
                        if let Some(kept) = &kept {
                            let place = row * tokens + outputs.start..row * tokens + outputs.end;
                            // SAFETY: each block of a row is swept once, by one task.
                            store_block_row(logits, unsafe { kept.part(place) });
                        }
                        let row = row - band.start;
                        scans[row].absorb(logits, outputs, &mut shortlists[row * k..][..k]);
                    },
                );
                for ((result, floor), scan) in results.iter_mut().zip(&floors[band]).zip(&scans) {
                    let sum = math::sum_of(&scan.sums.to_array(), |x| x);
                    *result = Normaliser { most: scan.most, sum };
                    // Any part's floor is valid, so a race only changes the speed.
                    floor.store(scan.floor.to_bits(), Relaxed);
                }
            });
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
