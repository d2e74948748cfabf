//! The hash table that holds one level's n-grams. A look-up mostly reads a single cache line.
//!
//! An n-gram is known by its slot. A word's key is a hash of its spelling; a longer n-gram's key is
//! the slots of its context and its last word, which is exact and can be spelt out again.

use xxhash_rust::xxh3::xxh3_64;

use crate::Weights;

const SLOTS: usize = 4;
const EMPTY: u64 = 0;

/// One cache line: four keys, filled from the left, then their weights.
pub type Bucket = [[u64; SLOTS]; 2];

/// The buckets that `count` n-grams fill to two thirds, if 32 bits can number their slots.
pub fn buckets_for(count: u64) -> Option<usize> {
    let slots = u32::try_from(count.checked_add(count / 2)?).ok()?;
    Some(slots.checked_add(SLOTS as u32)? as usize / SLOTS)
}

pub fn word_key(word: &str) -> u64 {
    xxh3_64(word.as_bytes()).max(EMPTY + 1)
}

pub fn gram_key(context: u32, word: u32) -> u64 {
    !(u64::from(context) << 32 | u64::from(word))
}

/// The context and the word that [`gram_key`] was given.
pub fn split_key(key: u64) -> (u32, u32) {
    ((!key >> 32) as u32, !key as u32)
}

/// The first of `len` buckets in which to look for `key`.
fn home(key: u64, len: usize) -> usize {
    // 2^64 over the golden ratio. Folding the product lets every bit of the key reach the top.
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    let product = u128::from(key) * u128::from(MULTIPLIER);
    let hash = (product as u64 ^ (product >> 64) as u64).wrapping_mul(MULTIPLIER);
    ((u128::from(hash) * len as u128) >> 64) as usize
}

/// Stores a key and returns its slot, unless the key is there already or there is no room.
pub fn insert(buckets: &mut [Bucket], key: u64, weights: Weights) -> Option<u32> {
    let home = home(key, buckets.len());
    for index in (home..buckets.len()).chain(0..home) {
        let [keys, values] = &mut buckets[index];
        if keys.contains(&key) {
            break;
        }
        if let Some(lane) = keys.iter().position(|&stored| stored == EMPTY) {
            keys[lane] = key;
            values[lane] = bytemuck::cast([weights.prob, weights.backoff]);
            return Some((index * SLOTS + lane) as u32);
        }
    }
    None
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub slot: u32,
    pub weights: Weights,
}

/// At least one bucket. Whatever bytes they hold, no method panics or fails to end.
#[derive(Clone, Copy)]
pub struct Table<'a>(pub &'a [Bucket]);

impl Table<'_> {
    /// Starts fetching the buckets of `keys`. No branch depends on these loads, so the processor
    /// waits for them all at once, where a series of look-ups would wait for each in turn.
    pub fn prefetch(self, keys: impl Iterator<Item = u64>) {
        let loads = keys.map(|key| self.0[home(key, self.0.len())][0][0]);
        std::hint::black_box(loads.fold(0, |all, load| all ^ load));
    }

    #[inline]
    pub fn find(self, key: u64) -> Option<Entry> {
        let mut index = home(key, self.0.len());
        for _ in 0..self.0.len() {
            let keys = &self.0[index][0];
            // A mask costs one unpredictable branch, where a search would cost four.
            let hits = (0..SLOTS).fold(0, |hits, lane| hits | u32::from(keys[lane] == key) << lane);
            if hits != 0 {
                return Some(self.entry(index * SLOTS + hits.trailing_zeros() as usize));
            }
            if keys[SLOTS - 1] == EMPTY {
                break;
            }
            index = if index + 1 == self.0.len() { 0 } else { index + 1 };
        }
        None
    }

    pub fn key(self, slot: u32) -> Option<u64> {
        let [keys, _] = self.0.get(slot as usize / SLOTS)?;
        Some(keys[slot as usize % SLOTS]).filter(|&key| key != EMPTY)
    }

    pub fn slots(self) -> usize {
        self.0.len() * SLOTS
    }

    /// The filled slots, in order.
    pub fn entries(self) -> impl Iterator<Item = Entry> {
        let filled = (0..self.slots()).filter(move |&slot| self.key(slot as u32).is_some());
        filled.map(move |slot| self.entry(slot))
    }

    fn entry(self, slot: usize) -> Entry {
        let [prob, backoff]: [f32; 2] = bytemuck::cast(self.0[slot / SLOTS][1][slot % SLOTS]);
        Entry { slot: slot as u32, weights: Weights { prob, backoff } }
    }
}
