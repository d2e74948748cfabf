//! A growing set of n-grams, each of which is three numbers whatever its length.
//!
//! Level 0 holds single words, level 1 pairs, and so on. An n-gram's id is its place in its level.
//! Its context and its suffix are always present, one level down.

use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64;

#[derive(Clone, Copy)]
pub struct Gram {
    /// All but the last word. For a single word this is the empty n-gram, 0.
    pub context: u32,
    pub word: u32,
    /// All but the first word, likewise.
    pub suffix: u32,
}

#[derive(Default)]
struct Level {
    grams: Vec<Gram>,
    ids: HashTable<u32>,
}

impl Level {
    fn push(&mut self, gram: Gram) -> u32 {
        let id = self.grams.len() as u32;
        self.grams.push(gram);
        let hash_of = |&id: &u32| {
            let gram = self.grams[id as usize];
            hash(gram.context, gram.word)
        };
        if self.ids.len() == self.ids.capacity() {
            // Left to grow by itself, the table would read `grams` in a random order.
            self.ids = HashTable::with_capacity(2 * self.ids.len());
            for earlier in 0..id {
                self.ids.insert_unique(hash_of(&earlier), earlier, hash_of);
            }
        }
        self.ids.insert_unique(hash_of(&id), id, hash_of);
        id
    }
}

fn hash(context: u32, word: u32) -> u64 {
    xxh3_64(bytemuck::bytes_of(&[context, word]))
}

pub struct Trie {
    words: Vec<Box<str>>,
    /// Level 0 is indexed by spelling, and the others by context and word.
    levels: Vec<Level>,
}

impl Trie {
    pub fn new(order: usize) -> Self {
        Self { words: Vec::new(), levels: (0..order).map(|_| Level::default()).collect() }
    }

    pub fn order(&self) -> usize {
        self.levels.len()
    }

    pub fn grams(&self, level: usize) -> &[Gram] {
        &self.levels[level].grams
    }

    pub fn find_word(&self, word: &str) -> Option<u32> {
        let is_word = |&id: &u32| &*self.words[id as usize] == word;
        self.levels[0].ids.find(xxh3_64(word.as_bytes()), is_word).copied()
    }

    /// The id of `word`, which is added if it is new.
    pub fn intern_word(&mut self, word: &str) -> u32 {
        self.find_word(word).unwrap_or_else(|| {
            let id = self.words.len() as u32;
            self.words.push(word.into());
            let hash_of = |&id: &u32| xxh3_64(self.words[id as usize].as_bytes());
            self.levels[0].ids.insert_unique(hash_of(&id), id, hash_of);
            self.levels[0].grams.push(Gram { context: 0, word: id, suffix: 0 });
            id
        })
    }

    pub fn find(&self, level: usize, context: u32, word: u32) -> Option<u32> {
        if level == 0 {
            return Some(word);
        }
        let Level { grams, ids } = &self.levels[level];
        let is_gram = |&id: &u32| {
            let gram = grams[id as usize];
            (gram.context, gram.word) == (context, word)
        };
        ids.find(hash(context, word), is_gram).copied()
    }

    /// The id of `context` followed by `word`. A new n-gram is added, after any suffix that is new.
    pub fn intern(&mut self, level: usize, context: u32, word: u32) -> u32 {
        self.find(level, context, word).unwrap_or_else(|| {
            let shorter_context = self.grams(level - 1)[context as usize].suffix;
            let suffix = self.intern(level - 1, shorter_context, word);
            self.levels[level].push(Gram { context, word, suffix })
        })
    }

    /// The words and each level's n-grams, without the memory that finding them takes.
    pub fn into_parts(self) -> (Vec<Box<str>>, Vec<Vec<Gram>>) {
        (self.words, self.levels.into_iter().map(|level| level.grams).collect())
    }
}
