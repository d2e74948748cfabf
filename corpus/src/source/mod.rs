//! Training corpora: each is loaded once, and then gives every epoch its pairs.

mod chinese;
mod marked;
mod read;
mod spec;
#[cfg(test)]
mod tests;
mod treebank;

use emend_text::language::Language;
pub use emend_text::lines::Error;
use emend_text::tokenized::detokenize;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use self::marked::Marked;
use self::read::Record;
pub use self::spec::{Format, SourceSpec};
pub use self::treebank::Treebank;
use crate::noise::Noiser;

/// A sentence that may have errors, and its correction.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Pair {
    pub source: String,
    pub target: String,
}

/// A corpus in memory. It holds at least one sentence.
pub struct Source {
    spec: SourceSpec,
    sentences: Vec<Sentence>,
}

struct Sentence {
    target: String,
    errors: Errors,
}

/// Where the erroneous side of a sentence comes from.
enum Errors {
    Synthesised,
    Recorded(String),
    Marked(Marked),
}

/// What a random generator is for. Each purpose has its own sequence.
#[derive(Clone, Copy)]
enum Purpose {
    Order,
    Errors,
}

impl Source {
    /// Reads the files, leaving out sentences with an empty side or a length out of bounds.
    pub fn load(spec: &SourceSpec) -> Result<Self, Error> {
        spec.check().map_err(|fault| Error::in_file(&spec.path, fault))?;
        let records = read::records(spec)?;
        let found = records.len();
        let sentences: Vec<Sentence> =
            records.into_iter().filter_map(|record| Sentence::new(record, spec)).collect();
        if sentences.is_empty() {
            let cause = match found {
                0 => "no sentences found; check `path` and `format`".to_owned(),
                _ => format!("all {found} sentences are empty or outside `min_words`..`max_words`"),
            };
            return Err(Error::in_file(&spec.path, cause));
        }
        Ok(Self { spec: spec.clone(), sentences })
    }

    /// How many pairs every epoch has.
    pub fn pairs_per_epoch(&self) -> usize {
        self.spec.take.unwrap_or(self.sentences.len())
    }

    /// Whether a sentence has the same errors in every epoch that draws it.
    pub fn has_fixed_errors(&self) -> bool {
        self.spec.noise_rate().is_none_or(|rate| rate == 0.0)
            && self.spec.keep.is_none_or(|keep| keep == 0.0 || keep == 1.0)
    }

    /// Every correct sentence, whatever an epoch draws.
    pub fn targets(&self) -> impl Iterator<Item = &str> {
        self.sentences.iter().map(|sentence| sentence.target.as_str())
    }

    /// The pairs of `epoch`, counted from 0. They depend on nothing but the two arguments, so a
    /// resumed run sees the same data.
    pub fn pairs(&self, seed: u64, epoch: u64) -> Vec<Pair> {
        let noiser =
            Noiser::new(self.spec.noise_rate().unwrap_or(0.0)).in_language(self.spec.language);
        let epoch = self.spec.first_like(epoch);
        let keep = self.spec.keep.unwrap_or(1.0);
        let mut rng = generator(seed, Purpose::Errors, epoch);
        let pair = |Sentence { target, errors }: &Sentence| {
            let source = match errors {
                Errors::Synthesised => noiser.corrupt(target, &mut rng),
                Errors::Recorded(source) => source.clone(),
                Errors::Marked(marked) => {
                    normalize(&marked.render(|| rng.random_bool(keep)), &self.spec)
                }
            };
            Pair { source, target: target.clone() }
        };
        draw(&self.sentences, self.spec.take, seed, epoch).map(pair).collect()
    }
}

/// The items of `epoch`: its stretch of an endless series of shuffled passes.
fn draw<T>(items: &[T], take: Option<usize>, seed: u64, epoch: u64) -> impl Iterator<Item = &T> {
    let (take, total) = (take.unwrap_or(items.len()), items.len() as u64);
    let drawn_before = epoch.wrapping_mul(take as u64);
    let shuffled = move |pass| {
        let mut order: Vec<&T> = items.iter().collect();
        order.shuffle(&mut generator(seed, Purpose::Order, pass));
        order
    };
    (drawn_before / total..).flat_map(shuffled).skip((drawn_before % total) as usize).take(take)
}

impl Sentence {
    fn new(record: Record, spec: &SourceSpec) -> Option<Self> {
        let (target, errors) = match record {
            Record::Correct(target) => (target, Errors::Synthesised),
            Record::Pair { source, .. } if source.trim().is_empty() => return None,
            Record::Pair { source, target } => (target, Errors::Recorded(normalize(&source, spec))),
            Record::Marked(marked) => (marked.render(|| false), Errors::Marked(marked)),
        };
        let target = normalize(&target, spec);
        let errors = if spec.noise.is_some() { Errors::Synthesised } else { errors };
        let words = match spec.language {
            Language::English => target.split_whitespace().count(),
            Language::Chinese => emend_text::chinese::characters(&target).count(),
        };
        (words > 0 && spec.admits_length(words)).then_some(Self { target, errors })
    }
}

/// Text as the model meets it at run time: untokenised, with straight quotes and single spaces.
fn normalize(text: &str, spec: &SourceSpec) -> String {
    if spec.language == Language::Chinese {
        return chinese::normalize(text, spec);
    }
    let spaced = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let prose = if spec.is_tokenized() { detokenize(&spaced) } else { spaced };
    prose.replace(['‘', '’'], "'").replace(['“', '”'], "\"")
}

fn generator(seed: u64, purpose: Purpose, round: u64) -> ChaCha8Rng {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    key[8] = purpose as u8;
    let mut rng = ChaCha8Rng::from_seed(key);
    rng.set_stream(round);
    rng
}
