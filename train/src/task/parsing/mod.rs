//! Training a parser: an ordinary one on a treebank, and GOPar on projected trees.

mod kept;
mod labels;
mod trees;

use std::cell::RefCell;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use emend_corpus::source::{Pair, SourceSpec};
use emend_engine::{Device, Loss, Pass};
use emend_infer::{Parser, Relations};
use emend_models::parser::{Config, Gold, Sentence, Sizes};
use emend_models::{BiaffineParser, Loader, Pretrained};
use emend_text::score::attachment::Attachment;
use emend_text::tree::Tree;

use super::{Example, Task};
use crate::Recipe;
use crate::data::{Batch, Epoch, derive_seed};
use crate::run::Run;
use crate::team::{Team, fingerprint};
use kept::Kept;
use labels::Places;
use trees::{Corpus, PAIRS_AT_ONCE, project_pairs};

/// Where a run keeps its first stage's model, once a second stage begins.
pub(crate) const TEACHER_FOLDER: &str = "teacher";

/// A copy shares its parts, so keeping one for the next epoch takes no more memory.
#[derive(Clone, Hash)]
pub(crate) struct Annotated {
    sentence: Rc<Sentence>,
    gold: Rc<[Gold]>,
}

impl Example for Annotated {
    /// Its pieces, and the root's.
    fn length(&self) -> usize {
        self.sentence.pieces() + 1
    }

    fn work(&self) -> usize {
        self.length()
    }

    fn targets(&self) -> usize {
        self.gold.len()
    }
}

pub(crate) struct Parsing<'a> {
    recipe: &'a Recipe,
    folder: &'a Path,
    device: &'a Device,
    parser: Parser,
    places: Places,
    /// For each stage.
    training: Vec<Vec<Corpus>>,
    validation: Vec<Vec<Corpus>>,
    /// For the current stage.
    teacher: Option<Parser>,
    kept: RefCell<Kept<Annotated>>,
    validation_trees: Vec<Tree>,
}

impl<'a> Parsing<'a> {
    pub fn load(
        Run { recipe, folder, device, precision, .. }: Run<'a>,
        sizes: Sizes,
        files: &Pretrained,
        loader: &mut Loader,
    ) -> Result<Self> {
        let read = |specs: &[SourceSpec]| -> Result<Vec<Corpus>> {
            specs.iter().map(|spec| Corpus::load(&recipe.locate(spec))).collect()
        };
        let stages = || recipe.stages.iter();
        let training: Vec<_> = stages().map(|stage| read(&stage.data)).collect::<Result<_>>()?;
        let validation = stages().map(|stage| read(&stage.validation)).collect::<Result<_>>()?;
        let config = choose_labels(recipe, sizes, files, &training[0])?;
        let pieces = files.pieces()?;
        let model = BiaffineParser::load(loader, files, &pieces, &config, recipe.seed)?;
        Ok(Self {
            recipe,
            folder,
            device,
            parser: Parser::new(model, pieces, device, precision)?,
            places: Places::new(&config),
            training,
            validation,
            teacher: None,
            kept: RefCell::new(Kept::new()),
            validation_trees: Vec::new(),
        })
    }

    fn example(&self, tree: &Tree) -> Result<Annotated> {
        Ok(Annotated {
            sentence: Rc::new(Sentence::new(self.parser.pieces(), &tree.forms())?),
            gold: tree.words.iter().map(|word| self.places.gold(word)).collect(),
        })
    }

    /// For pairs that later epochs will draw again.
    fn kept_examples(&self, pairs: &[Pair]) -> Result<Vec<Annotated>> {
        self.kept.borrow_mut().examples(pairs, |new| {
            let trees = project_pairs(self.teacher.as_ref(), new)?;
            trees
                .iter()
                .map(|tree| tree.as_ref().map(|tree| self.example(tree)).transpose())
                .collect()
        })
    }

    fn batch(
        &self,
        examples: Vec<Annotated>,
        stage: usize,
        seed: u64,
        epoch: u64,
    ) -> Result<Epoch<Annotated>> {
        let stage = &self.recipe.stages[stage];
        Epoch::new(examples, stage.max_tokens, stage.batch_tokens, seed, epoch)
    }
}

/// Each corpus, with a seed of its own.
fn seeded(corpora: &[Corpus], seed: u64) -> impl Iterator<Item = (&Corpus, u64)> {
    corpora.iter().zip((0..).map(move |index| derive_seed(seed, &[index])))
}

/// A base that is a parser keeps its labels. Otherwise they are those of the first stage's
/// treebanks, or if it has none, of its teacher.
fn choose_labels(
    recipe: &Recipe,
    sizes: Sizes,
    files: &Pretrained,
    first_stage: &[Corpus],
) -> Result<Config> {
    let mut taught = None;
    // Last to first, so that every teacher is found before any training, and the first's is kept.
    for name in recipe.stages.iter().rev().filter_map(|stage| stage.teacher.as_ref()) {
        let config = Pretrained::open(name, None)?.parser_config().cloned();
        let config = config.with_context(|| format!("the teacher {name} is not a parser"))?;
        recipe.expect_language(&format!("the teacher {name}"), config.language())?;
        taught = Some(config);
    }
    if let Some(config) = files.parser_config() {
        recipe.expect_language("the base", config.language())?;
        ensure!(
            config.sizes == sizes,
            "[parser] must match the base, which has {:?}",
            config.sizes
        );
        return Ok(config.clone());
    }
    let trees = first_stage.iter().flat_map(Corpus::gold_trees);
    let words: Vec<_> = trees.flat_map(|tree| &tree.words).collect();
    let config = match taught.filter(|_| words.is_empty()) {
        Some(taught) => Config::new(sizes, taught.relations, taught.tags),
        None => labels::collect(&words, sizes),
    };
    Ok(config.in_language(recipe.language))
}

impl Task for Parsing<'_> {
    type Example = Annotated;

    fn fingerprint(&self) -> u64 {
        let corpora = self.training.iter().chain(&self.validation).flatten();
        fingerprint(corpora.map(Corpus::fingerprint).collect::<Vec<_>>())
    }

    fn begin_stage(&mut self, index: usize) -> Result<Vec<Batch<Annotated>>> {
        let stage = &self.recipe.stages[index];
        (self.teacher, self.validation_trees) = (None, Vec::new());
        self.kept.replace(Kept::new());
        if stage.needs_teacher() {
            let own = self.folder.join(TEACHER_FOLDER);
            let name = stage.teacher.clone().unwrap_or_else(|| own.display().to_string());
            let teacher = Parser::load(&name, self.device, self.device.inference_precision());
            self.teacher = Some(teacher.context("cannot load the teacher")?);
        }
        if stage.validation.is_empty() {
            return Ok(Vec::new());
        }
        for (corpus, seed) in seeded(&self.validation[index], self.recipe.seed) {
            corpus.for_each_tree(
                self.teacher.as_ref(),
                self.recipe.language,
                [seed, 0],
                &mut |tree| {
                    self.validation_trees.push(tree);
                    Ok(())
                },
            )?;
        }
        let examples = self.validation_trees.iter().map(|tree| self.example(tree));
        let epoch = self.batch(examples.collect::<Result<_>>()?, index, self.recipe.seed, 0);
        Ok(epoch.context("validation")?.batches)
    }

    fn epoch(&self, stage: usize, seed: u64, epoch: u64) -> Result<Epoch<Annotated>> {
        let mut examples = Vec::new();
        for (corpus, seed) in seeded(&self.training[stage], seed) {
            match corpus {
                Corpus::Pairs(source) if source.has_fixed_errors() => {
                    for pairs in source.pairs(seed, epoch).chunks(PAIRS_AT_ONCE) {
                        examples.extend(self.kept_examples(pairs)?);
                    }
                }
                _ => corpus.for_each_tree(
                    self.teacher.as_ref(),
                    self.recipe.language,
                    [seed, epoch],
                    &mut |tree| {
                        examples.push(self.example(&tree)?);
                        Ok(())
                    },
                )?,
            }
        }
        self.batch(examples, stage, seed, epoch)
    }

    fn loss(
        &self,
        pass: &mut Pass,
        batch: &[Annotated],
        part: Range<usize>,
        objective: Loss,
    ) -> Result<f64> {
        let examples: Vec<_> = batch.iter().map(|each| (&*each.sentence, &*each.gold)).collect();
        Ok(self.parser.model().loss_of_part(pass, &examples, part, objective)?)
    }

    fn attachments(&self, team: &Team) -> Result<Option<Attachment>> {
        let share = || self.validation_trees.iter().skip(team.rank).step_by(team.ranks);
        let mut parsed: Vec<Tree> = share().cloned().collect();
        self.parser.parse(&mut parsed, Relations::All)?;
        let mut own = Attachment::default();
        parsed.iter().zip(share()).try_for_each(|(parsed, gold)| own.add(parsed, gold))?;
        let counts = team.sum([own.words, own.attached, own.labelled].map(|n| n as f64))?;
        let [words, attached, labelled] = counts.map(|count| count as usize);
        Ok(Some(Attachment { words, attached, labelled }))
    }
}
