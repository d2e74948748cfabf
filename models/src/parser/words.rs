//! From the pieces of words to one vector for each word.

use anyhow::ensure;
use emend_engine::{Pass, Result, Tensor, Weights};

use crate::layers::LayerNorm;
use crate::{Encoder, Loader, Pieces};

/// The most tokens that the encoder sees together, framing included.
const WINDOW: usize = 512;

/// A sentence as an encoder's pieces, without framing.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Sentence {
    pieces: Vec<u32>,
    /// The word of each piece, counted from 1.
    owners: Vec<u32>,
}

impl Sentence {
    pub fn new(pieces: &Pieces, words: &[&str]) -> anyhow::Result<Self> {
        let mut sentence = Self::default();
        for (position, word) in (1..).zip(words) {
            sentence.pieces.extend(pieces.of_word(word)?);
            sentence.owners.resize(sentence.pieces.len(), position);
        }
        Ok(sentence)
    }

    pub fn pieces(&self) -> usize {
        self.pieces.len()
    }

    pub fn words(&self) -> usize {
        self.owners.last().map_or(0, |&last| last as usize)
    }

    /// Its words, and the root before them.
    pub(super) fn rows(&self) -> usize {
        self.words() + 1
    }
}

/// A stretch of a sentence that the encoder reads as one sequence.
struct Window {
    tokens: Vec<u32>,
    /// For each token, the row of the batch that it counts towards, if any.
    rows: Vec<Option<u32>>,
}

/// The encoder, and the mix of its last layers.
pub(super) struct Reader {
    encoder: Box<dyn Encoder>,
    /// One for each mixed layer. Their gains are the weights of the mix.
    norms: Vec<LayerNorm>,
    first: u32,
    last: Option<u32>,
}

impl Reader {
    pub fn load(
        loader: &mut Loader,
        encoder: Box<dyn Encoder>,
        pieces: &Pieces,
        layers: usize,
    ) -> anyhow::Result<Self> {
        let (depth, width) = (encoder.depth(), encoder.width());
        ensure!(layers <= depth, "mixed_layers is {layers}, but the encoder has only {depth}");
        ensure!(encoder.max_tokens() >= 4, "the encoder has too few positions for a sentence");
        let norm = |index| loader.head_norm(&format!("mix.{index}"), width, 1.0 / layers as f32);
        let norms = (0..layers).map(norm).collect::<anyhow::Result<_>>()?;
        Ok(Self { encoder, norms, first: pieces.first, last: pieces.last })
    }

    pub fn width(&self) -> usize {
        self.encoder.width()
    }

    /// How many rows the encoder takes for these sentences.
    pub fn tokens(&self, sentences: &[&Sentence]) -> usize {
        self.windows(sentences).iter().map(|window| window.tokens.len()).sum()
    }

    /// A long sentence's windows overlap by half, and a piece counts in the first that has it.
    fn windows(&self, sentences: &[&Sentence]) -> Vec<Window> {
        let framed = WINDOW.min(self.encoder.max_tokens());
        let (size, stride) = (framed - 2, framed / 2);
        let (mut windows, mut root) = (Vec::new(), 0);
        for sentence in sentences {
            let mut covered = 0;
            for start in (0..).step_by(stride) {
                let end = sentence.pieces().min(start + size);
                let pieces = &sentence.pieces[start..end];
                let tokens = [&[self.first], pieces, self.last.as_slice()].concat();
                let mut rows = vec![(start == 0).then_some(root)];
                rows.extend(
                    (start..end).map(|i| (i >= covered).then(|| root + sentence.owners[i])),
                );
                rows.resize(tokens.len(), None);
                windows.push(Window { tokens, rows });
                covered = end;
                if covered == sentence.pieces() {
                    break;
                }
            }
            root += sentence.rows() as u32;
        }
        windows
    }

    /// For each mixed layer, the sum of each word's pieces, as far as they are in `windows`.
    fn sum_pieces(&self, pass: &mut Pass, windows: &[Window], rows: usize) -> Result<Vec<Tensor>> {
        let sequences: Vec<&[u32]> = windows.iter().map(|window| &window.tokens[..]).collect();
        let all = windows.iter().flat_map(|window| &window.rows);
        let (from, to): (Vec<u32>, Vec<u32>) =
            (0..).zip(all).filter_map(|(token, &row)| Some((token, row?))).unzip();
        let (from, to) = (pass.device().indices(&from)?, pass.device().indices(&to)?);
        let states = self.encoder.hidden_states(pass, &sequences, self.norms.len())?;
        let sum = |state| {
            let pieces = pass.embed(&Weights::Dense(state), &from, 1.0)?;
            pass.sum_rows(&pieces, &to, rows)
        };
        states.into_iter().map(sum).collect()
    }

    /// A row for each sentence's root and words. `windows_at_once` bounds the encoder's memory.
    pub fn read(
        &self,
        pass: &mut Pass,
        sentences: &[&Sentence],
        windows_at_once: usize,
    ) -> Result<Tensor> {
        let rows = sentences.iter().map(|sentence| sentence.rows()).sum();
        let windows = self.windows(sentences);
        let (first, rest) = windows.split_at(windows_at_once.min(windows.len()));
        let mut sums = self.sum_pieces(pass, first, rows)?;
        for windows in rest.chunks(windows_at_once) {
            for (sum, more) in sums.iter_mut().zip(self.sum_pieces(pass, windows, rows)?) {
                *sum = pass.add(sum, &more)?;
            }
        }
        // Normalising ignores scale, so the sum of a word's pieces serves as their mean.
        let mut mix = self.norms[0].forward(pass, &sums[0])?;
        for (norm, sum) in self.norms.iter().zip(&sums).skip(1) {
            let layer = norm.forward(pass, sum)?;
            mix = pass.add(&mix, &layer)?;
        }
        Ok(mix)
    }
}
