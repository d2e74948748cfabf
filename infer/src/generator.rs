//! Sentences in, the model's versions of them out.

use anyhow::{Result, ensure};
use emend_engine::{Device, Error, Pass, Precision};
use emend_models::bart::Source;
use emend_models::syntax::DepGcn;
use emend_models::{Bart, Loader, Pretrained, Tokenizer, Tuning};
use emend_text::language::Language;
use emend_text::rewrite::{Piece, Rewrite};

use crate::Parser;
use crate::batch::{Limits, Need};
use crate::search::{self, Hypothesis, Search, Session};

/// The longest sentence, in subword tokens. Correctors train on far shorter ones.
const MAX_SOURCE_TOKENS: usize = 200;

/// A loaded model. A sentence's result never depends on the sentences sent with it.
pub struct Generator {
    model: Bart,
    tokenizer: Tokenizer,
    /// A SynGEC model's.
    parser: Option<Parser>,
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
        let (config, mut parser, mut syntax) = (files.config()?, None, None);
        let corrector = Bart::load(&mut loader, config)?;
        if let Some((settings, files)) = files.syntax()? {
            syntax = Some(DepGcn::load(&mut loader, &settings, config, 0)?);
            parser = Some(Parser::from_files(&files, model, device, precision)?);
        }
        loader.finish()?;
        let model = corrector.with_syntax(syntax);
        Ok(Self { model, tokenizer: files.tokenizer()?, parser, device: device.clone(), precision })
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    pub fn language(&self) -> Language {
        self.tokenizer.language()
    }

    /// What the model writes to copy `text`: nothing, if its tokenizer cannot take it.
    pub fn reading(&self, text: &str) -> String {
        self.tokenizer.reading(text).unwrap_or_default()
    }

    /// Whether the model parses each sentence, and reads its tree.
    pub fn has_syntax(&self) -> bool {
        self.parser.is_some()
    }

    /// Whether the sentence is short enough for the model.
    pub fn fits(&self, sentence: &str) -> bool {
        self.source(sentence).is_ok()
    }

    fn source(&self, sentence: &str) -> Result<Source> {
        let config = self.model.config();
        let source = Source::new(sentence, &self.tokenizer, config)?;
        let tokens = source.tokens.len();
        let limit = MAX_SOURCE_TOKENS.min(config.max_position_embeddings - 1);
        ensure!(tokens <= limit, "a sentence has {tokens} tokens, and the limit is {limit}");
        Ok(source)
    }

    fn sources(&self, sentences: &[&str]) -> Result<Vec<Source>> {
        let mut sources: Vec<Source> =
            sentences.iter().map(|sentence| self.source(sentence)).collect::<Result<_>>()?;
        if let Some(parser) = &self.parser {
            let parses = parser.parse_for_graphs(sentences)?;
            for ((source, sentence), parse) in sources.iter_mut().zip(sentences).zip(parses) {
                source.add_parse(sentence, parse.into(), &self.tokenizer)?;
            }
        }
        Ok(sources)
    }

    /// Each sentence's `search.nbest` best rewrites, best first.
    pub fn rewrite(&self, sentences: &[&str], search: &Search) -> Result<Vec<Vec<Rewrite>>> {
        search.check()?;
        let (beam, tokens) = (search.beam, self.model.config().vocab_size);
        ensure!(2 * beam <= tokens, "a beam of {beam} is too wide for a vocabulary of {tokens}");
        let sources = self.sources(sentences)?;
        // Sentences of one length finish together, which keeps a batch full to its end.
        let mut order: Vec<usize> = (0..sources.len()).collect();
        order.sort_by_key(|&index| sources[index].tokens.len());

        let mut rewrites = vec![Vec::new(); sources.len()];
        let mut limits = if self.device.is_gpu() { Limits::GPU } else { Limits::CPU };
        limits.sentences = search.batch_size.unwrap_or(limits.sentences);
        let mut waiting = &order[..];
        while !waiting.is_empty() {
            let needs =
                waiting.iter().map(|&index| sources[index].tokens.len()).map(|tokens| Need {
                    tokens,
                    cache_rows: beam * search::length_limit(self.model.config(), tokens),
                });
            let (size, cache_rows) = limits.next_batch(needs);
            let batch: Vec<&Source> =
                waiting[..size].iter().map(|&index| &sources[index]).collect();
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
            score: hypothesis.score(self.model.config().prompt()),
            finished: hypothesis.finished,
        })
    }
}
