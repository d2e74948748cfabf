//! N-gram language models: Kneser-Ney training, ARPA files and a mapped binary form.
//!
//! Training and the ARPA reader both fill a growing `Trie`. That is packed into an `Image` of hash
//! tables, which is what queries read and what the binary file holds.

mod arpa;
mod image;
mod kneser_ney;
mod model;
mod table;
mod trie;

pub use kneser_ney::Counts;
pub use model::LanguageModel;

/// The longest n-grams that a model may hold.
pub const MAX_ORDER: usize = 10;

const BEGIN: &str = "<s>";
const END: &str = "</s>";
const UNKNOWN: &str = "<unk>";

/// What ARPA files write for the logarithm of zero.
const LOG_ZERO: f32 = -99.0;

/// An n-gram's two numbers, as base-10 logarithms.
#[derive(Clone, Copy, Default)]
struct Weights {
    /// Of the last word, after the others.
    prob: f32,
    /// Charged when this n-gram is the context of a word that never followed it.
    backoff: f32,
}

/// The words of `sentence` without any boundary marks, since every sentence is given its own.
fn without_boundaries<'a>(sentence: &[&'a str]) -> impl Iterator<Item = &'a str> {
    sentence.iter().copied().filter(|&word| word != BEGIN && word != END)
}
