//! A treebank as a parser's training data.

use emend_text::tree::Tree;
use emend_text::tree::conll::{self, Columns};

use super::{Error, Purpose, SourceSpec, draw, generator, read};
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
        let noiser = self.spec.noise.map(Noiser::new);
        let mut rng = generator(seed, Purpose::Errors, epoch);
        let mut written = |tree: &Tree| {
            let text = tree.text().map_or_else(|| tree.forms().join(" "), str::to_owned);
            // Where our tokens are not the treebank's, the difference would pass for an error.
            match noiser.filter(|_| Tree::from_text(&text).forms() == tree.forms()) {
                Some(noiser) => Tree::from_text(&noiser.corrupt(&text, &mut rng)),
                None => Tree::from_forms(tree.forms()),
            }
        };
        draw(&self.trees, self.spec.take, seed, epoch).map(|tree| (tree, written(tree))).collect()
    }
}
