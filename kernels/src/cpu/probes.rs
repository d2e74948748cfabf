//! Loops that do nothing but multiply, or nothing but read. Their rates are the machine's ceilings.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use super::Cpu;
use super::isa::Level;
use crate::Precision;

/// One stream of addresses does not keep enough reads in flight.
const STREAMS: usize = 4;
/// Words that a stream reads at a time: two cache lines.
const RUN: usize = 32;

impl Cpu {
    /// Does `rounds` of the instructions that a product in `precision` uses, in registers and on
    /// every thread. Returns the operations done, a multiply-add being two.
    pub fn probe_arithmetic(&self, precision: Precision, rounds: usize) -> usize {
        let (probe, multiplications): (unsafe fn(usize), usize) =
            match (self.isa.level(), precision) {
                (Level::Portable, Precision::Int8) => (portable_integers, 12 * 8),
                (Level::Portable, _) => (portable_floats, 12 * 4),
                #[cfg(target_arch = "x86_64")]
                (Level::Avx2, Precision::Int8) => (x86::avx2_integers, 12 * 16),
                #[cfg(target_arch = "x86_64")]
                (Level::Avx2, _) => (x86::avx2_floats, 12 * 8),
                #[cfg(target_arch = "x86_64")]
                (Level::Avx512 { .. }, Precision::Int8) => (x86::avx512_integers, 24 * 64),
                #[cfg(target_arch = "x86_64")]
                (Level::Avx512 { bf16: true }, Precision::Bf16) => (x86::avx512_bf16, 24 * 32),
                #[cfg(target_arch = "x86_64")]
                (Level::Avx512 { .. }, _) => (x86::avx512_floats, 24 * 16),
            };
        // SAFETY: the probe was chosen by an `Isa`, which proves that it can run.
        self.pool.for_each(self.threads(), |_| unsafe { probe(rounds) });
        2 * multiplications * rounds * self.threads()
    }

    /// Each thread reads its own part of `words`, `passes` times. Returns the wrapping sum.
    pub fn probe_reading(&self, words: &[u32], passes: usize) -> u32 {
        let share = words.len().div_ceil(self.threads()).next_multiple_of(STREAMS * RUN);
        let total = AtomicU32::new(0);
        self.pool.for_each(self.threads(), |thread| {
            let part = words.chunks(share).nth(thread).unwrap_or_default();
            for _ in 0..passes {
                let sum = self.isa.vectorised(
                    #[inline(always)]
                    || sum_in_streams(black_box(part)),
                );
                total.fetch_add(sum, Ordering::Relaxed);
            }
        });
        total.into_inner()
    }
}

#[inline(always)]
fn sum_in_streams(words: &[u32]) -> u32 {
    let length = words.len() / (STREAMS * RUN);
    let (runs, rest) = words.split_at(length * STREAMS * RUN);
    let (runs, _) = runs.as_chunks::<RUN>();
    let mut sums = [0u32; RUN];
    for index in 0..length {
        // Or the compiler would vectorise across this loop, with gathers.
        black_box(());
        for stream in 0..STREAMS {
            for (sum, word) in sums.iter_mut().zip(&runs[stream * length + index]) {
                *sum = sum.wrapping_add(*word);
            }
        }
    }
    black_box(sums).iter().chain(rest).fold(0, |sum, word| sum.wrapping_add(*word))
}

/// Advances `CHAINS` independent sums, which are enough to hide an instruction's latency and few
/// enough to stay in registers. The compiler cannot see that they are equal.
#[inline(always)]
fn chains<T: Copy, const CHAINS: usize>(rounds: usize, operand: T, step: impl Fn(T, T) -> T) {
    let (mut sums, operand) = (black_box([operand; CHAINS]), black_box(operand));
    for _ in 0..rounds {
        for sum in &mut sums {
            *sum = step(*sum, operand);
        }
    }
    black_box(sums.map(|sum| sum));
}

fn portable_floats(rounds: usize) {
    chains::<[f32; 4], 12>(rounds, [0.5; 4], |sums, x| {
        std::array::from_fn(|lane| sums[lane] * x[lane] + x[lane])
    });
}

fn portable_integers(rounds: usize) {
    chains::<[i16; 8], 12>(rounds, [3; 8], |sums, x| {
        std::array::from_fn(|lane| sums[lane].wrapping_mul(x[lane]).wrapping_add(x[lane]))
    });
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::chains;

    #[target_feature(enable = "avx2,fma")]
    pub fn avx2_floats(rounds: usize) {
        chains::<_, 12>(rounds, _mm256_set1_ps(0.3), |sums, x| _mm256_fmadd_ps(x, x, sums));
    }

    /// The product takes in the sums, or the compiler would lift it out of the loop.
    #[target_feature(enable = "avx2")]
    pub fn avx2_integers(rounds: usize) {
        chains::<_, 12>(rounds, _mm256_set1_epi16(3), |sums, x| {
            _mm256_add_epi32(x, _mm256_madd_epi16(sums, x))
        });
    }

    #[target_feature(enable = "avx512f")]
    pub fn avx512_floats(rounds: usize) {
        chains::<_, 24>(rounds, _mm512_set1_ps(0.3), |sums, x| _mm512_fmadd_ps(x, x, sums));
    }

    #[target_feature(enable = "avx512f,avx512bf16")]
    pub fn avx512_bf16(rounds: usize) {
        chains::<_, 24>(rounds, _mm512_set1_ps(0.3), |sums, x| {
            // SAFETY: any 64 bytes are a vector of bf16.
            let pairs = unsafe { transmute::<__m512, __m512bh>(x) };
            _mm512_dpbf16_ps(sums, pairs, pairs)
        });
    }

    #[target_feature(enable = "avx512f,avx512vnni")]
    pub fn avx512_integers(rounds: usize) {
        chains::<_, 24>(rounds, _mm512_set1_epi8(3), |sums, x| _mm512_dpbusd_epi32(sums, x, x));
    }
}

#[cfg(test)]
mod tests {
    use crate::cpu::{Cpu, Isa};

    #[test]
    fn the_reading_probe_reads_every_word_in_every_pass() {
        for (isa, threads) in Isa::available().into_iter().zip([3, 1, 2, 3]) {
            let cpu = Cpu::new(isa, threads).unwrap();
            for count in [1, 128, 1001] {
                let words: Vec<u32> = (1..=count).collect();
                assert_eq!(cpu.probe_reading(&words, 2), count * (count + 1), "{isa}");
            }
        }
    }
}
