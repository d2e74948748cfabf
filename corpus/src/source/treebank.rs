//! A treebank as a parser's training data.

use emend_text::language::Language;
use emend_text::tree::Tree;
use emend_text::tree::conll::{self, Columns};

use super::{Error, Purpose, SourceSpec, chinese, draw, generator, read};
use crate::noise::Noiser;

/// CoNLL-U or CoNLL-X files in memory. It holds at least one tree.
pub struct Treebank {
    spec: SourceSpec,
    trees: Vec<Tree>,
}

impl Treebank {
    /// Reads the files, leaving out trees with a length out of bounds.
    pub fn load(spec: &SourceSpec) -> Result<Self, Error> {
        spec.check().map_err(|fault| Error::in_file(&spec.path, fault))?;
        let mut trees = Vec::new();
        for path in read::files(&spec.path)? {
            trees.extend(conll::read(&path, Columns::All)?);
        }
        if spec.language == Language::Chinese {
            trees = trees.into_iter().map(|tree| chinese::character_tree(tree, spec)).collect();
        }
        trees.retain(|tree| spec.admits_length(tree.words.len()));
        if trees.is_empty() {
            let cause = "no trees found; check `path`, `min_words` and `max_words`";
            return Err(Error::in_file(&spec.path, cause));
        }
        Ok(Self { spec: spec.clone(), trees })
    }

    pub fn trees(&self) -> &[Tree] {
        &self.trees
    }

    /// The trees of `epoch`, each with its words after `noise` has put errors into them.
    pub fn with_errors(&self, seed: u64, epoch: u64) -> Vec<(&Tree, Tree)> {
        let (language, epoch) = (self.spec.language, self.spec.first_like(epoch));
        let noiser = self.spec.noise.map(|rate| Noiser::new(rate).in_language(language));
        let mut rng = generator(seed, Purpose::Errors, epoch);
        let mut written = |tree: &Tree| {
            let text = match language {
                Language::English => {
                    tree.text().map_or_else(|| tree.forms().join(" "), str::to_owned)
                }
                Language::Chinese => tree.forms().concat(),
            };
            // Where our tokens are not the treebank's, the difference would pass for an error.
            match noiser.filter(|_| language.tree(&text).forms() == tree.forms()) {
                Some(noiser) => language.tree(&noiser.corrupt(&text, &mut rng)),
                None => Tree::from_forms(tree.forms()),
            }
        };
        draw(&self.trees, self.spec.take, seed, epoch).map(|tree| (tree, written(tree))).collect()
    }
}
