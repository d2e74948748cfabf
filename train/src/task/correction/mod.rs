//! Training a corrector to rewrite a sentence as its correction, with or without its syntax.

mod parses;
mod vocabulary;

use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use emend_corpus::source::{Source as Corpus, SourceSpec};
use emend_engine::{Loss, Pass, profile};
use emend_models::seq2seq::Source;
use emend_models::syntax::{Config, DepGcn};
use emend_models::{Loader, Pretrained, Seq2Seq, Tokenizer};

use super::{Example, Task};
use crate::Recipe;
use crate::data::{Batch, Epoch, derive_seed};
use crate::recipe::Stage;
use crate::run::Run;
use crate::team::fingerprint;
use parses::Parses;
pub(crate) use vocabulary::{base, untrained_transformer};

#[derive(Clone, Debug)]
pub(crate) struct Pair {
    source: Source,
    /// Framed.
    target: Vec<u32>,
}

/// Trees are left out, since GPUs of two kinds may round their probabilities differently.
impl Hash for Pair {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.source.tokens, &self.target).hash(state);
    }
}

impl Example for Pair {
    fn length(&self) -> usize {
        self.source.tokens.len().max(self.target.len())
    }

    fn work(&self) -> usize {
        self.source.tokens.len() + self.target.len()
    }

    fn targets(&self) -> usize {
        self.target.len()
    }
}

pub(crate) struct Correction<'a> {
    recipe: &'a Recipe,
    model: Seq2Seq,
    tokenizer: Tokenizer,
    /// If the model has a DepGCN.
    parses: Option<RefCell<Parses>>,
    /// For each stage.
    training: Vec<Vec<Corpus>>,
    validation: Vec<Vec<Batch<Pair>>>,
}

pub(super) fn read(recipe: &Recipe, specs: &[SourceSpec]) -> Result<Vec<Corpus>> {
    specs.iter().map(|spec| Ok(Corpus::load(&recipe.locate(spec))?)).collect()
}

/// The DepGCN to train and its parser: the recipe's, or else the base's own.
fn choose_syntax(recipe: &Recipe, base: &Pretrained) -> Result<Option<(Config, Pretrained)>> {
    let Some(syntax) = recipe.model.new_syntax() else { return base.syntax() };
    ensure!(
        base.syntax_config().is_none(),
        "the base has a DepGCN already: leave out [model.syntax]"
    );
    let parser = Pretrained::open(&syntax.parser, None)?;
    let config = parser.parser_config();
    let config = config.with_context(|| format!("{} is not a parser", syntax.parser))?;
    recipe.expect_language(&syntax.parser, config.language())?;
    Ok(Some((Config::new(syntax.settings, config.relations.clone()), parser)))
}

impl<'a> Correction<'a> {
    pub fn load(run: Run<'a>, files: &Pretrained, loader: &mut Loader) -> Result<Self> {
        let recipe = run.recipe;
        let tokenizer = files.tokenizer()?;
        recipe.expect_language("the model's vocabulary", tokenizer.language())?;
        let stages = || recipe.stages.iter();
        let training = stages().map(|stage| read(recipe, &stage.data)).collect::<Result<_>>()?;
        let validation: Vec<_> =
            stages().map(|stage| read(recipe, &stage.validation)).collect::<Result<_>>()?;

        let (mut model, mut parses) = (Seq2Seq::load(loader, files.config()?)?, None);
        if let Some((config, parser)) = choose_syntax(recipe, files)? {
            let syntax = DepGcn::load(loader, &config, files.config()?, recipe.seed)?;
            model = model.with_syntax(Some(syntax));
            parses = Some(Parses::open(run, &parser)?.into());
            loader.carry(parser);
        }
        ensure!(
            parses.is_some() || !recipe.model.frozen,
            "nothing would learn: a frozen model needs [model.syntax]"
        );
        let mut task = Self { recipe, model, tokenizer, parses, training, validation: Vec::new() };
        for (stage, corpora) in stages().zip(validation) {
            task.validation.push(match corpora.is_empty() {
                true => Vec::new(),
                false => task.mix(&corpora, stage, recipe.seed, 0).context("validation")?.batches,
            });
        }
        Ok(task)
    }

    fn mix(&self, corpora: &[Corpus], stage: &Stage, seed: u64, epoch: u64) -> Result<Epoch<Pair>> {
        let _scope = profile::scope("make batches");
        let config = self.model.config();
        let limit = stage.max_tokens.min(config.max_position_embeddings);
        let (mut examples, mut texts) = (Vec::new(), Vec::new());
        for (index, corpus) in (0..).zip(corpora) {
            for pair in corpus.pairs(derive_seed(seed, &[index]), epoch) {
                let source = Source::new(&pair.source, &self.tokenizer, config)?;
                let target = config.frame(&self.tokenizer.encode(&pair.target)?);
                examples.push(Pair { source, target });
                texts.push(pair.source);
            }
        }
        if let Some(parses) = &self.parses {
            let kept = examples.iter_mut().zip(&texts).filter(|(pair, _)| pair.length() <= limit);
            let (pairs, texts): (Vec<_>, Vec<_>) = kept.map(|(pair, text)| (pair, &**text)).unzip();
            let parses = parses.borrow_mut().of(&texts)?;
            for ((pair, text), parse) in pairs.into_iter().zip(texts).zip(parses) {
                pair.source.add_parse(text, parse, &self.tokenizer)?;
            }
        }
        Epoch::new(examples, limit, stage.batch_tokens, seed, epoch)
    }
}

impl Task for Correction<'_> {
    type Example = Pair;

    fn fingerprint(&self) -> u64 {
        let pairs = self.training.iter().flatten().flat_map(|corpus| corpus.pairs(0, 0));
        let start =
            fingerprint((&self.validation, self.parses.as_ref().map(|p| p.borrow().parser_id)));
        pairs.fold(start, |so_far, pair| fingerprint((so_far, pair.source, pair.target)))
    }

    fn begin_stage(&mut self, stage: usize) -> Result<Vec<Batch<Pair>>> {
        Ok(self.validation[stage].clone())
    }

    fn epoch(&self, stage: usize, seed: u64, epoch: u64) -> Result<Epoch<Pair>> {
        self.mix(&self.training[stage], &self.recipe.stages[stage], seed, epoch)
    }

    fn loss(
        &self,
        pass: &mut Pass,
        batch: &[Pair],
        part: Range<usize>,
        objective: Loss,
    ) -> Result<f64> {
        let pairs: Vec<_> = batch.iter().map(|pair| (&pair.source, &pair.target[..])).collect();
        Ok(self.model.loss_of_part(pass, &pairs, part, objective)?)
    }
}
