//! Sentences in, the model's versions of them out.

use anyhow::{Result, ensure};
use emend_engine::{Device, Error, Pass, Precision};
use emend_models::{Bart, Loader, Pretrained, Tokenizer, Tuning};
use emend_text::rewrite::{Piece, Rewrite};

use crate::batch::{Limits, Need};
use crate::search::{self, Hypothesis, Search, Session};

/// The longest sentence, in subword tokens. Correctors train on far shorter ones.
const MAX_SOURCE_TOKENS: usize = 200;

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
        device.expect_precision(precision)?;
        let files = Pretrained::open(model, None)?;
        ensure!(files.parser_config().is_none(), "{model} is a parser, not a corrector");
        let mut loader = Loader::new(&files, device, precision, Tuning::Frozen)?;
        let model = Bart::load(&mut loader, files.config()?)?;
        loader.finish()?;
        Ok(Self { model, tokenizer: files.tokenizer()?, device: device.clone(), precision })
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn precision(&self) -> Precision {
        self.precision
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
        let (beam, tokens) = (search.beam, self.model.config().vocab_size);
        ensure!(2 * beam <= tokens, "a beam of {beam} is too wide for a vocabulary of {tokens}");
        let sources: Vec<Vec<u32>> =
            sentences.iter().map(|sentence| self.source_tokens(sentence)).collect::<Result<_>>()?;
        // Sentences of one length finish together, which keeps a batch full to its end.
        let mut order: Vec<usize> = (0..sources.len()).collect();
        order.sort_by_key(|&index| sources[index].len());

        let mut rewrites = vec![Vec::new(); sources.len()];
        let mut limits = if self.device.is_gpu() { Limits::GPU } else { Limits::CPU };
        limits.sentences = search.batch_size.unwrap_or(limits.sentences);
        let mut waiting = &order[..];
        while !waiting.is_empty() {
            let needs = waiting.iter().map(|&index| sources[index].len()).map(|tokens| Need {
                tokens,
                cache_rows: beam * search::length_limit(self.model.config(), tokens),
            });
            let (size, cache_rows) = limits.next_batch(needs);
            let batch: Vec<&[u32]> =
                waiting[..size].iter().map(|&index| &sources[index][..]).collect();
            let pass = Pass::inference(&self.device, self.precision);
            // One size of cache for nearly all batches, so that its buffers are reused.
            let outcome = Session::start(&self.model, pass, &batch)
                .and_then(|session| search.run(session, cache_rows.max(limits.cache_rows)));
            match outcome {
                Err(error)
                    if size > 1 && error.downcast_ref().is_some_and(Error::is_out_of_memory) =>
                {
                    limits.sentences = size / 2;
                }
                outcome => {
                    for (&index, found) in waiting.iter().zip(outcome?) {
                        let spelled = found.iter().map(|hypothesis| self.spell(hypothesis));
                        rewrites[index] = spelled.collect::<Result<_>>()?;
                    }
                    waiting = &waiting[size..];
                }
            }
        }
        Ok(rewrites)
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
