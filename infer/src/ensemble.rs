//! The models that decode together. Most often there is only one.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use emend_engine::{Device, Precision, profile};
use emend_models::seq2seq::{Config, Source};
use emend_models::syntax::DepGcn;
use emend_models::{Loader, Pretrained, Seq2Seq, Tokenizer, Tuning};

use crate::Parser;

/// The longest sentence, in subword tokens, with any prefix. Correctors train on far shorter ones.
const MAX_SOURCE_TOKENS: usize = 200;

fn source_limit(config: &Config) -> usize {
    MAX_SOURCE_TOKENS.min(config.max_position_embeddings - 1)
}

pub(crate) struct Member {
    pub model: Seq2Seq,
    tokenizer: Tokenizer,
    /// Which of the ensemble's parsers a SynGEC model reads.
    parser: Option<usize>,
}

impl Member {
    pub fn source(&self, sentence: &str) -> Result<Source> {
        let config = self.model.config();
        let source = Source::new(sentence, &self.tokenizer, config)?;
        let tokens = source.tokens.len();
        let limit = source_limit(config);
        ensure!(tokens <= limit, "a sentence has {tokens} tokens, and the limit is {limit}");
        Ok(source)
    }
}

pub(crate) struct Ensemble {
    /// Never empty. They share a vocabulary and a framing, and may differ in all else.
    pub members: Vec<Member>,
    /// Each once, however many members read its trees.
    parsers: Vec<Parser>,
}

/// A corrector's files, checked but not yet loaded.
fn open(name: &str, prefix: Option<&str>) -> Result<(Pretrained, Tokenizer)> {
    let files = Pretrained::open(name, None)?.with_prefix(prefix);
    ensure!(files.parser_config().is_none(), "{name} is a parser, not a corrector");
    let (config, tokenizer) = (files.config()?, files.tokenizer()?);
    let (tokens, limit) = (tokenizer.encode(&config.prefix)?.len(), source_limit(config) / 2);
    ensure!(tokens <= limit, "the prefix has {tokens} tokens, and the limit is {limit}");
    Ok((files, tokenizer))
}

fn expect_alike(a: &(Pretrained, Tokenizer), b: &(Pretrained, Tokenizer)) -> Result<()> {
    let configs = [a.0.config()?, b.0.config()?];
    let [first, second] = configs.map(|config| config.vocab_size);
    ensure!(first == second, "their vocabularies differ: {first} tokens and {second}");
    ensure!(a.1.has_vocabulary_of(&b.1), "their vocabularies differ, though not in size");
    let [first, second] = configs.map(|config| (config.prompt().tokens(), config.eos_token_id));
    ensure!(first == second, "they start or end a sentence with different tokens");
    Ok(())
}

impl Ensemble {
    pub fn load(
        names: &[&str],
        prefix: Option<&str>,
        device: &Device,
        precision: Precision,
    ) -> Result<Self> {
        ensure!(!names.is_empty(), "an ensemble needs at least one model");
        let opened = names.iter().map(|name| open(name, prefix)).collect::<Result<Vec<_>>>()?;
        for (name, other) in names.iter().zip(&opened).skip(1) {
            expect_alike(&opened[0], other)
                .with_context(|| format!("{} and {name} cannot be an ensemble", names[0]))?;
        }

        let (mut members, mut parsers, mut fingerprints) = (Vec::new(), Vec::new(), Vec::new());
        for (name, (files, tokenizer)) in names.iter().zip(opened) {
            let mut loader = Loader::new(&files, device, precision, Tuning::Frozen)?;
            let (config, mut parser, mut syntax) = (files.config()?, None, None);
            let corrector = Seq2Seq::load(&mut loader, config)?;
            if let Some((settings, files)) = files.syntax()? {
                syntax = Some(DepGcn::load(&mut loader, &settings, config, 0)?);
                // Hashing a parser would only delay a lone model's start.
                let fingerprint = (names.len() > 1).then(|| files.parser_fingerprint());
                if !fingerprints.contains(&fingerprint) {
                    parsers.push(Parser::from_files(&files, name, device, precision)?);
                    fingerprints.push(fingerprint);
                }
                parser = fingerprints.iter().position(|known| *known == fingerprint);
            }
            loader.finish()?;
            members.push(Member { model: corrector.with_syntax(syntax), tokenizer, parser });
        }
        Ok(Self { members, parsers })
    }

    pub fn tokenizer(&self) -> &Tokenizer {
        &self.members[0].tokenizer
    }

    /// That of the member with the fewest positions, which limit them all.
    pub fn config(&self) -> &Config {
        let configs = self.members.iter().map(|member| member.model.config());
        configs.fold(self.members[0].model.config(), |a, b| {
            std::cmp::min_by_key(a, b, |config| config.max_position_embeddings)
        })
    }

    /// Each member's, where it has one.
    pub fn prefixes(&self) -> impl Iterator<Item = &str> {
        let prefixes = self.members.iter().map(|member| &*member.model.config().prefix);
        prefixes.filter(|prefix| !prefix.is_empty())
    }

    pub fn has_syntax(&self) -> bool {
        !self.parsers.is_empty()
    }

    pub fn fits(&self, sentence: &str) -> bool {
        self.members.iter().all(|member| member.source(sentence).is_ok())
    }

    /// For each sentence, what each member reads.
    pub fn sources(&self, sentences: &[&str]) -> Result<Vec<Vec<Source>>> {
        let _scope = profile::scope("prepare");
        let read = |sentence: &&str| self.members.iter().map(|m| m.source(sentence)).collect();
        let mut sources: Vec<Vec<Source>> = sentences.iter().map(read).collect::<Result<_>>()?;
        for (index, parser) in self.parsers.iter().enumerate() {
            let parses = parser.parse_for_graphs(sentences)?.into_iter().map(Arc::new);
            for ((sources, sentence), parse) in sources.iter_mut().zip(sentences).zip(parses) {
                for (source, member) in sources.iter_mut().zip(&self.members) {
                    if member.parser == Some(index) {
                        source.add_parse(sentence, parse.clone(), &member.tokenizer)?;
                    }
                }
            }
        }
        Ok(sources)
    }
}
