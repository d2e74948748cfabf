//! Where training trees come from: a treebank or a teacher, and then projection.

use anyhow::{Context, Result};
use emend_corpus::source::{Format, Pair, Source, SourceSpec, Treebank};
use emend_infer::{Parser, Relations};
use emend_text::language::Language;
use emend_text::tree::Tree;
use emend_text::tree::project::{align_and_project, project_characters};

use crate::team::fingerprint;

/// Pairs that the teacher parses at once. Trees are far larger than the examples made from them.
pub(super) const PAIRS_AT_ONCE: usize = 4096;

pub(super) enum Corpus {
    Trees(Treebank),
    /// A teacher parses their correct sides.
    Pairs(Source),
}

impl Corpus {
    pub fn load(spec: &SourceSpec) -> Result<Self> {
        Ok(match spec.format {
            Format::Conllu => Self::Trees(Treebank::load(spec)?),
            _ => Self::Pairs(Source::load(spec)?),
        })
    }

    /// The trees that are in its files.
    pub fn gold_trees(&self) -> &[Tree] {
        match self {
            Self::Trees(treebank) => treebank.trees(),
            Self::Pairs(_) => &[],
        }
    }

    pub fn fingerprint(&self) -> u64 {
        match self {
            Self::Trees(treebank) => {
                treebank.trees().iter().fold(0, |all, tree| fingerprint((all, tree.forms())))
            }
            Self::Pairs(source) => (source.pairs(0, 0).into_iter())
                .fold(0, |all, pair| fingerprint((all, pair.source, pair.target))),
        }
    }

    /// Hands `take` each tree of an epoch, over the words as they were written.
    pub fn for_each_tree(
        &self,
        teacher: Option<&Parser>,
        language: Language,
        [seed, epoch]: [u64; 2],
        take: &mut dyn FnMut(Tree) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Trees(treebank) => (treebank.with_errors(seed, epoch).into_iter())
                .filter_map(|(correct, written)| project_onto(correct, written, language))
                .try_for_each(take),
            Self::Pairs(source) => {
                source.pairs(seed, epoch).chunks(PAIRS_AT_ONCE).try_for_each(|pairs| {
                    project_pairs(teacher, pairs)?.into_iter().flatten().try_for_each(&mut *take)
                })
            }
        }
    }
}

/// For each pair, the teacher's tree of its correct side, projected onto the other.
pub(super) fn project_pairs(teacher: Option<&Parser>, pairs: &[Pair]) -> Result<Vec<Option<Tree>>> {
    let teacher = teacher.context("there is no teacher")?;
    let language = teacher.language();
    let mut correct: Vec<Tree> = pairs.iter().map(|pair| language.tree(&pair.target)).collect();
    teacher.parse(&mut correct, Relations::Ordinary)?;
    let project =
        |(tree, pair): (&Tree, &Pair)| project_onto(tree, language.tree(&pair.source), language);
    Ok(correct.iter().zip(pairs).map(project).collect())
}

/// `None` if a side is empty, or both are too long to align.
fn project_onto(correct: &Tree, written: Tree, language: Language) -> Option<Tree> {
    match language {
        Language::English => align_and_project(correct, &written.forms()).ok(),
        Language::Chinese => project_characters(correct, &written.forms()).ok(),
    }
}
