//! Sentences in, the model's versions of them out.

use anyhow::{Result, ensure};
use emend_engine::{Device, Pass, Precision};
use emend_models::{Bart, Loader, Pretrained, Tokenizer, Tuning};
use emend_text::rewrite::{Piece, Rewrite};

use crate::search::{self, Hypothesis, Search, Session};

/// The longest sentence, in subword tokens. Correctors train on far shorter ones.
const MAX_SOURCE_TOKENS: usize = 200;
// A batch's limits are set by memory: with bart-base, each token's keys and values take 36 KB.
const BATCH_SOURCE_TOKENS: usize = 1536;
const BATCH_CACHE_ROWS: usize = 5120;

/// A loaded model. A sentence's result never depends on the sentences sent with it.
pub struct Generator {
    model: Bart,
    tokenizer: Tokenizer,
    device: Device,
    precision: Precision,
}

impl Generator {
    /// `model` is `default`, a folder or a hub name.
    pub fn load(model: &str, device: &Device, precision: Precision) -> Result<Self> {
        let files = Pretrained::open(model, None)?;
        let mut loader = Loader::new(&files, device, precision, Tuning::Frozen)?;
        let model = Bart::load(&mut loader, files.config())?;
        loader.finish()?;
        Ok(Self { model, tokenizer: files.tokenizer()?, device: device.clone(), precision })
    }

    /// Whether the sentence is short enough for the model.
    pub fn fits(&self, sentence: &str) -> bool {
        self.source_tokens(sentence).is_ok()
    }

    fn source_tokens(&self, sentence: &str) -> Result<Vec<u32>> {
        let config = self.model.config();
        let source = config.frame(&self.tokenizer.encode(sentence)?);
        let limit = MAX_SOURCE_TOKENS.min(config.max_position_embeddings - 1);
        ensure!(
            source.len() <= limit,
            "a sentence has {} tokens, and the limit is {limit}",
            source.len()
        );
        Ok(source)
    }

    /// Each sentence's `search.nbest` best rewrites, best first.
    pub fn rewrite(&self, sentences: &[&str], search: &Search) -> Result<Vec<Vec<Rewrite>>> {
        search.check()?;
        let sources: Vec<Vec<u32>> =
            sentences.iter().map(|sentence| self.source_tokens(sentence)).collect::<Result<_>>()?;
        // Sentences of one length finish together, which keeps a batch full to its end.
        let mut order: Vec<usize> = (0..sources.len()).collect();
        order.sort_by_key(|&index| sources[index].len());

        let mut rewrites = vec![Vec::new(); sources.len()];
        let mut waiting = &order[..];
        while !waiting.is_empty() {
            let (size, cache_rows) =
                self.next_batch(waiting.iter().map(|&index| sources[index].len()), search);
            let batch;
            (batch, waiting) = waiting.split_at(size);
            let batch_sources: Vec<&[u32]> =
                batch.iter().map(|&index| &sources[index][..]).collect();
            let pass = Pass::inference(&self.device, self.precision);
            // One size of cache for nearly all batches, so that its buffers are reused.
            let session = Session::start(
                &self.model,
                pass,
                &batch_sources,
                cache_rows.max(BATCH_CACHE_ROWS),
            )?;
            for (&index, found) in batch.iter().zip(search.run(session)?) {
                rewrites[index] =
                    found.iter().map(|hypothesis| self.spell(hypothesis)).collect::<Result<_>>()?;
            }
        }
        Ok(rewrites)
    }

    /// How many of the next sentences make a batch, and the cache rows that they may need.
    fn next_batch(&self, lengths: impl Iterator<Item = usize>, search: &Search) -> (usize, usize) {
        let (mut size, mut tokens, mut rows) = (0, 0, 0);
        for length in lengths.take(search.batch_size.unwrap_or(usize::MAX)) {
            let needed = search.beam * search::length_limit(self.model.config(), length);
            if size > 0
                && (tokens + length > BATCH_SOURCE_TOKENS || rows + needed > BATCH_CACHE_ROWS)
            {
                break;
            }
            (size, tokens, rows) = (size + 1, tokens + length, rows + needed);
        }
        (size, rows)
    }

    fn spell(&self, hypothesis: &Hypothesis) -> Result<Rewrite> {
        let ids: Vec<u32> = hypothesis.tokens.iter().map(|choice| choice.token).collect();
        let (text, ends) = self.tokenizer.decode(&ids)?;
        let pieces = hypothesis
            .tokens
            .iter()
            .zip(ends)
            .map(|(choice, end)| Piece { end, log_prob: choice.log_prob });
        Ok(Rewrite {
            text,
            pieces: pieces.collect(),
            score: hypothesis.score(),
            finished: hypothesis.finished,
        })
    }
}
