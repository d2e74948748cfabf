//! Opening, querying and saving a model.

use std::f64::consts::LN_10;
use std::fs::{self, File};
use std::io::{BufWriter, Read, Write};
use std::ops::Deref;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use emend_text::lines;

use crate::image::{Image, MAGIC};
use crate::table::{Entry, gram_key, word_key};
use crate::{BEGIN, END, UNKNOWN, arpa, without_boundaries};

/// A back-off n-gram model. Threads may share it.
pub struct LanguageModel {
    image: Image,
    begin: Entry,
    end: Entry,
    unknown: Entry,
}

/// An n-gram of the model that ends at `position` in a sentence.
#[derive(Clone, Copy)]
struct Match {
    position: usize,
    entry: Entry,
}

impl LanguageModel {
    pub(crate) fn new(image: Image) -> Result<Self> {
        let find = |word| {
            image.table(0).find(word_key(word)).with_context(|| format!("the model has no {word}"))
        };
        Ok(Self { begin: find(BEGIN)?, end: find(END)?, unknown: find(UNKNOWN)?, image })
    }

    /// Maps a binary model, or reads an ARPA file, which may be a pipe or `-`.
    pub fn open(path: &Path) -> Result<Self> {
        let name = || lines::display_name(path);
        let image = match map_if_binary(path).with_context(name)? {
            Some(image) => image,
            None => arpa::read(path)?,
        };
        Self::new(image).with_context(name)
    }

    /// Uses the contents of a binary file where they lie, which must be on a cache line.
    pub fn from_bytes(bytes: impl Deref<Target = [u8]> + Send + Sync + 'static) -> Result<Self> {
        Self::new(Image::new(bytes)?)
    }

    /// The contents of its binary file.
    pub fn bytes(&self) -> &[u8] {
        self.image.bytes()
    }

    /// Checks all of a binary file against its checksum. Opening it checks only header and length.
    pub fn verify(&self) -> Result<()> {
        self.image.verify()
    }

    /// How many n-grams there are of one word, of two, and so on up to the model's order.
    pub fn counts(&self) -> &[u64] {
        self.image.counts()
    }

    /// The natural logarithm of a sentence's probability, from `<s>` up to and including `</s>`.
    pub fn log_prob(&self, words: &[&str]) -> f64 {
        self.word_log_probs(words).sum()
    }

    /// The terms of [`Self::log_prob`]: one for each word, and one for `</s>`.
    pub fn word_log_probs(&self, words: &[&str]) -> impl Iterator<Item = f64> + use<> {
        let words = self.look_up(words);
        let mut scores: Vec<f32> = words.iter().map(|word| word.weights.prob).collect();
        let mut matches: Vec<Match> =
            words.iter().zip(0..).map(|(&entry, position)| Match { position, entry }).collect();
        let mut candidates = Vec::with_capacity(words.len());

        // The whole sentence climbs one level at a time, so that its look-ups can overlap.
        for level in 1..self.counts().len() {
            candidates.clear();
            for (index, context) in matches.iter().enumerate() {
                let position = context.position + 1;
                let Some(word) = words.get(position) else { break };
                scores[position] += context.entry.weights.backoff;
                // An n-gram can exist only if both its context and its suffix do.
                if matches.get(index + 1).is_some_and(|suffix| suffix.position == position) {
                    candidates.push((position, gram_key(context.entry.slot, word.slot)));
                }
            }
            let table = self.image.table(level);
            table.prefetch(candidates.iter().map(|&(_, key)| key));
            matches.clear();
            for &(position, key) in &candidates {
                if let Some(entry) = table.find(key) {
                    scores[position] = entry.weights.prob;
                    matches.push(Match { position, entry });
                }
            }
        }
        scores.into_iter().skip(1).map(|score| f64::from(score) * LN_10)
    }

    /// The entries of `<s>`, each word and `</s>`.
    fn look_up(&self, words: &[&str]) -> Vec<Entry> {
        let table = self.image.table(0);
        let mut keys = Vec::with_capacity(words.len());
        keys.extend(without_boundaries(words).map(word_key));
        table.prefetch(keys.iter().copied());
        let entries = keys.iter().map(|&key| table.find(key).unwrap_or(self.unknown));
        [self.begin].into_iter().chain(entries).chain([self.end]).collect()
    }

    pub fn write_binary(&self, path: &Path) -> Result<()> {
        replace(path, |out| Ok(out.write_all(self.image.bytes())?))
    }

    pub fn write_arpa(&self, path: &Path) -> Result<()> {
        // Text has no checksum, so damage would pass unseen from here on.
        self.verify()?;
        replace(path, |out| arpa::write(&self.image, out))
    }
}

/// Tells the formats apart by their first bytes. `None` leaves the input to the ARPA reader.
fn map_if_binary(path: &Path) -> Result<Option<Image>> {
    if lines::is_stdin(path) || !path.is_file() {
        return Ok(None);
    }
    let file = File::open(path)?;
    let mut start = Vec::new();
    (&file).take(MAGIC.len() as u64).read_to_end(&mut start)?;
    match start.as_slice() {
        start if start == MAGIC => Image::map(&file).map(Some),
        b"mmap lm " => bail!("this is KenLM's binary format; give the ARPA file it was built from"),
        [0x1f, 0x8b, ..] => bail!("this is a gzip file; decompress it first"),
        _ => Ok(None),
    }
}

/// Writes beside `path` and then renames, so that nobody sees half a model and anybody who has
/// mapped the old one keeps it.
fn replace(path: &Path, write: impl FnOnce(&mut BufWriter<File>) -> Result<()>) -> Result<()> {
    let cannot_write = || format!("cannot write {}", path.display());
    ensure!(path.is_file() || !path.exists(), "{}: it is not a plain file", cannot_write());
    // A link is followed, not replaced.
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut partial = target.clone().into_os_string();
    partial.push(format!(".{}.partial", std::process::id()));
    let mut out = BufWriter::new(File::create(&partial).with_context(cannot_write)?);
    let written = write(&mut out).and_then(|()| {
        out.into_inner()?.sync_all()?;
        Ok(fs::rename(&partial, &target)?)
    });
    if written.is_err() {
        let _ = fs::remove_file(&partial);
    }
    written.with_context(cannot_write)
}
