//! A model's bytes, which are the same in memory and in the binary file.
//!
//! | Part | Content |
//! |---|---|
//! | Header | Sixteen little-endian 64-bit fields, named below |
//! | Tables | One for each level, sized by its number of n-grams |
//! | Spellings | The words in the order of their slots, each ended by a line feed |

use std::fs::File;
use std::ops::{Deref, Range};

use anyhow::{Context, Result, ensure};
use memmap2::{Mmap, MmapMut};
use xxhash_rust::xxh3::xxh3_64;

use crate::table::{self, Bucket, Table};
use crate::trie::Gram;
use crate::{MAX_ORDER, Weights};

pub const MAGIC: &[u8; 8] = b"\x89emendLM";
const FORMAT_VERSION: u64 = 1;

type Header = [u64; 16];
const HEADER_LEN: usize = size_of::<Header>();
const VERSION: usize = 1;
const ORDER: usize = 2;
const SPELLINGS_LEN: usize = 3;
const COUNTS: Range<usize> = 4..4 + MAX_ORDER;
const BODY_CHECKSUM: usize = 14;
const HEADER_CHECKSUM: usize = 15;

const _: () = assert!(cfg!(target_endian = "little") && COUNTS.end == BODY_CHECKSUM);

fn header_checksum(header: &Header) -> u64 {
    xxh3_64(bytemuck::cast_slice(&header[..HEADER_CHECKSUM]))
}

/// Where the parts lie. Every table starts on a cache line.
struct Layout {
    tables: Vec<Range<usize>>,
    spellings: Range<usize>,
}

impl Layout {
    /// `None` if the header's sizes are impossible.
    fn of(header: &Header) -> Option<Self> {
        let mut end = HEADER_LEN;
        let mut take = |len: usize| {
            let start = end;
            end = start.checked_add(len)?;
            Some(start..end)
        };
        let counts = header[COUNTS].get(..header[ORDER] as usize).filter(|c| !c.is_empty())?;
        let tables = counts
            .iter()
            .map(|&count| take(table::buckets_for(count)?.checked_mul(size_of::<Bucket>())?))
            .collect::<Option<_>>()?;
        Some(Self { tables, spellings: take(header[SPELLINGS_LEN] as usize)? })
    }
}

/// A map of its own, or part of a larger one.
pub trait Bytes: Deref<Target = [u8]> + Send + Sync + 'static {}

impl<T: Deref<Target = [u8]> + Send + Sync + 'static> Bytes for T {}

pub struct Image {
    bytes: Box<dyn Bytes>,
    header: Header,
    layout: Layout,
}

impl Image {
    /// Packs a trie's parts and their weights, freeing each level once it is done.
    pub fn pack(
        words: &[Box<str>],
        levels: Vec<Vec<Gram>>,
        weights: Vec<Vec<Weights>>,
    ) -> Result<Self> {
        let mut header = Header::default();
        header[0] = u64::from_le_bytes(*MAGIC);
        header[VERSION] = FORMAT_VERSION;
        header[ORDER] = levels.len() as u64;
        header[SPELLINGS_LEN] = words.iter().map(|word| word.len() as u64 + 1).sum();
        for (count, grams) in header[COUNTS].iter_mut().zip(&levels) {
            *count = grams.len() as u64;
        }
        let layout = Layout::of(&header).context("there are too many n-grams of one length")?;
        let mut bytes = MmapMut::map_anon(layout.spellings.end).context("out of memory")?;
        // Only a hint: the tables are read at random, which small pages make slow.
        #[cfg(target_os = "linux")]
        let _ = bytes.advise(memmap2::Advice::HugePage);

        let (mut word_slots, mut shorter_slots) = (Vec::new(), Vec::new());
        for (level, (grams, weights)) in levels.into_iter().zip(weights).enumerate() {
            let key = |gram: &Gram| match level {
                0 => table::word_key(&words[gram.word as usize]),
                _ => table::gram_key(
                    shorter_slots[gram.context as usize],
                    word_slots[gram.word as usize],
                ),
            };
            let buckets = bytemuck::cast_slice_mut(&mut bytes[layout.tables[level].clone()]);
            shorter_slots = fill(buckets, grams.iter().map(key).zip(weights))?;
            if level == 0 {
                word_slots = shorter_slots.clone();
            }
        }
        let mut by_slot: Vec<_> = word_slots.iter().zip(words).collect();
        by_slot.sort_unstable_by_key(|&(slot, _)| slot);
        let spellings: String = by_slot.iter().flat_map(|&(_, word)| [word, "\n"]).collect();
        bytes[layout.spellings.clone()].copy_from_slice(spellings.as_bytes());

        header[BODY_CHECKSUM] = xxh3_64(&bytes[HEADER_LEN..]);
        header[HEADER_CHECKSUM] = header_checksum(&header);
        bytes[..HEADER_LEN].copy_from_slice(bytemuck::bytes_of(&header));
        Ok(Self { bytes: Box::new(bytes.make_read_only()?), header, layout })
    }

    /// Maps a file that starts with [`MAGIC`], reading only its header.
    pub fn map(file: &File) -> Result<Self> {
        // SAFETY: model files are replaced by renaming, and are not rewritten in place while mapped.
        Self::new(unsafe { Mmap::map(file) }?)
    }

    /// As [`Self::map`], for a file's contents.
    pub fn new(bytes: impl Bytes) -> Result<Self> {
        ensure!(bytes.as_ptr().cast::<Bucket>().is_aligned(), "it does not start on a cache line");
        let header = bytes.get(..HEADER_LEN).context("truncated: it ends within its header")?;
        let header: Header = bytemuck::pod_read_unaligned(header);
        let version = header[VERSION];
        ensure!(
            version == FORMAT_VERSION,
            "format version {version}, but this emend reads version {FORMAT_VERSION}"
        );
        let layout = Layout::of(&header)
            .filter(|_| header[HEADER_CHECKSUM] == header_checksum(&header))
            .context("its header is damaged")?;
        let (expected, found) = (layout.spellings.end, bytes.len());
        let fault = if found < expected { "truncated" } else { "damaged" };
        ensure!(found == expected, "{fault}: expected {expected} bytes, found {found}");
        Ok(Self { bytes: Box::new(bytes), header, layout })
    }

    /// Reads every byte, to find the damage that [`Self::map`] cannot see.
    pub fn verify(&self) -> Result<()> {
        let is_intact = xxh3_64(&self.bytes[HEADER_LEN..]) == self.header[BODY_CHECKSUM];
        ensure!(is_intact, "damaged: its contents do not match their checksum");
        Ok(())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The number of n-grams at each level.
    pub fn counts(&self) -> &[u64] {
        &self.header[COUNTS][..self.layout.tables.len()]
    }

    pub fn table(&self, level: usize) -> Table<'_> {
        Table(bytemuck::cast_slice(&self.bytes[self.layout.tables[level].clone()]))
    }

    /// The word in each slot of level 0.
    pub fn words(&self) -> Result<Vec<Option<&str>>> {
        let spellings = str::from_utf8(&self.bytes[self.layout.spellings.clone()])?;
        let mut words = vec![None; self.table(0).slots()];
        for (entry, word) in self.table(0).entries().zip(spellings.split_terminator('\n')) {
            words[entry.slot as usize] = Some(word);
        }
        Ok(words)
    }
}

/// Inserts `entries` and returns their slots.
fn fill(
    buckets: &mut [Bucket],
    mut entries: impl ExactSizeIterator<Item = (u64, Weights)>,
) -> Result<Vec<u32>> {
    // Enough to keep the memory system busy, and few enough to stay in the nearest cache.
    const BATCH: usize = 64;

    let mut slots = Vec::with_capacity(entries.len());
    while entries.len() > 0 {
        let batch: Vec<_> = entries.by_ref().take(BATCH).collect();
        Table(buckets).prefetch(batch.iter().map(|&(key, _)| key));
        for (key, weights) in batch {
            let slot = table::insert(buckets, key, weights);
            slots.push(slot.context("two words have the same 64-bit hash")?);
        }
    }
    Ok(slots)
}
