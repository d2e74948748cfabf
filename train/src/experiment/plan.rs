//! From a recipe and those that it names to a list of runs.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use toml::Value;

use super::digest;
use super::rerank::{Part, Parts};
use super::store::Store;
use crate::Recipe;
use crate::recipe::document::{
    BASE_KEY, CLASSIFIER_KEY, CORRECTORS_KEY, DATA_KEYS, MODEL_KEYS, split_recipe, strings_at,
};
use crate::task::TEACHER_FOLDER;

/// These belong to the machine, so a `--set` of one reaches every recipe.
const MACHINE_KEYS: [&str; 2] = ["data_dir", "precision"];

/// A recipe, with those that have to be trained before it.
pub(super) struct Node {
    /// Its file's name, without `.toml`.
    pub name: String,
    pub recipe: Recipe,
    folder: PathBuf,
    tree: Value,
    /// By the text that names them.
    needs: HashMap<String, Node>,
}

impl Node {
    pub fn load(path: &Path, settings: &[String]) -> Result<Self> {
        let root = Self::load_after(path, settings, &[])?;
        for setting in settings {
            let known = |name| name == "all" || root.all().iter().any(|node| node.name == name);
            if let Some(name) = addressee(setting).0.filter(|&name| !known(name)) {
                bail!("--set {setting}: no recipe of this experiment is called {name}.toml");
            }
        }
        Ok(root)
    }

    /// `dependents` are the recipes that wait for this one.
    fn load_after(path: &Path, settings: &[String], dependents: &[PathBuf]) -> Result<Self> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let own = settings.iter().map(|setting| addressee(setting)).filter(|(to, setting)| {
            let key = setting.split('=').next().unwrap_or_default().trim();
            let by_default = dependents.is_empty() || MACHINE_KEYS.contains(&key);
            to.map_or(by_default, |to| to == "all" || to == name)
        });
        let own: Vec<String> = own.map(|(_, setting)| setting.to_owned()).collect();
        let (recipe, mut tree) = Recipe::load_with_tree(path, &own)?;
        let identity = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        ensure!(!dependents.contains(&identity), "{} needs itself", path.display());
        let dependents = [dependents, &[identity]].concat();

        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        let mut needs = HashMap::new();
        for key in MODEL_KEYS {
            for model in strings_at(&mut tree, key) {
                let Some((file, inside)) = split_recipe(model) else { continue };
                let needed = Self::load_after(&folder.join(file), settings, &dependents)
                    .and_then(|needed| needed.expect_to_give(inside, key))
                    .with_context(|| format!("{} needs {model}", path.display()))?;
                needs.insert(model.clone(), needed);
            }
        }
        Ok(Self { name, recipe, folder, tree, needs })
    }

    /// Fails unless its run will have a model in the folder `inside`, of the kind that `key` names.
    fn expect_to_give(self, inside: &Path, key: &str) -> Result<Self> {
        let Recipe { parser: sizes, classifier, rerank, stages, .. } = &self.recipe;
        let (kind, is_given) = match key {
            BASE_KEY => ("model", true),
            CORRECTORS_KEY => ("corrector", sizes.is_none() && classifier.is_none()),
            CLASSIFIER_KEY => ("classifier", classifier.is_some()),
            _ => ("parser", sizes.is_some()),
        };
        ensure!(is_given && rerank.is_none(), "it does not train a {kind}");
        let has_teacher = sizes.is_some() && stages.len() > 1;
        ensure!(
            inside == Path::new("") || (has_teacher && inside == Path::new(TEACHER_FOLDER)),
            "only /{TEACHER_FOLDER} can follow a recipe, and only a parser's of two stages or more"
        );
        Ok(self)
    }

    /// Whether it uses nothing that makes a recipe an experiment.
    pub fn is_one_run(&self) -> bool {
        let Recipe { seeds, tests, rerank, .. } = &self.recipe;
        self.needs.is_empty() && seeds.is_none() && tests.is_empty() && rerank.is_none()
    }

    /// This recipe first, then all that it needs.
    pub fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.needs.values().flat_map(Self::all)).collect()
    }

    /// What the recipe has at any of the keys.
    pub fn strings<'a>(&self, keys: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let mut tree = self.tree.clone();
        let at = |key| Vec::from_iter(strings_at(&mut tree, key).into_iter().map(|s| s.clone()));
        keys.into_iter().flat_map(at).collect()
    }

    /// The models that it reads and that no recipe trains.
    pub fn outside_models(&self) -> Vec<String> {
        self.strings(MODEL_KEYS).into_iter().filter(|name| !self.needs.contains_key(name)).collect()
    }

    fn seeds(&self) -> Vec<u64> {
        self.recipe.seeds.clone().unwrap_or_else(|| vec![self.recipe.seed])
    }
}

/// `gopar:seed=1` as `gopar` and `seed=1`.
fn addressee(setting: &str) -> (Option<&str>, &str) {
    match setting.split_once(':') {
        Some((name, rest)) if !name.contains('=') => (Some(name.trim()), rest),
        _ => (None, setting),
    }
}

/// One run of one recipe.
pub(super) struct Job {
    pub name: String,
    /// With one seed, and folders in place of the recipes that it named.
    pub recipe: Recipe,
    pub folder: PathBuf,
    /// A digest of all that decides its model: settings, seed, data and prerequisites.
    pub key: String,
    /// The keys of its own prerequisites.
    pub needs: Vec<String>,
    pub is_prerequisite: bool,
    pub outside_models: Vec<String>,
}

pub(super) struct Planner<'a> {
    store: &'a Store,
    jobs: Vec<Job>,
    digests: digest::Inputs,
}

impl<'a> Planner<'a> {
    pub fn jobs(root: &Node, out: &Path, store: &'a Store) -> Result<Vec<Job>> {
        let mut planner = Self { store, jobs: Vec::new(), digests: digest::Inputs::default() };
        for seed in root.seeds() {
            let folder = match root.recipe.seeds {
                Some(_) => out.join(format!("seed-{seed}")),
                None => out.to_owned(),
            };
            planner.add(root, seed, Some(folder))?;
        }
        Ok(planner.jobs)
    }

    /// The runs that train a re-ranker's parts, and where those will be.
    pub fn parts(root: &Node, store: &'a Store) -> Result<(Vec<Job>, Parts)> {
        let mut planner = Self { store, jobs: Vec::new(), digests: digest::Inputs::default() };
        let mut models = |key, most_seeds| -> Result<Vec<Part>> {
            let mut parts = Vec::new();
            for name in root.strings([key]) {
                let Some(needed) = root.needs.get(&name) else {
                    parts.push(Part { name, is_trained_here: false });
                    continue;
                };
                for seed in needed.seeds().into_iter().take(most_seeds) {
                    let name = planner.add(needed, seed, None)?.folder.display().to_string();
                    parts.push(Part { name, is_trained_here: true });
                }
            }
            Ok(parts)
        };
        let correctors = models(CORRECTORS_KEY, usize::MAX)?;
        let classifier = models(CLASSIFIER_KEY, 1)?.pop();
        Ok((planner.jobs, Parts { correctors, classifier }))
    }

    /// Lists a run after those that it needs. Without a `folder`, it is one for the store.
    fn add(&mut self, node: &Node, seed: u64, folder: Option<PathBuf>) -> Result<&Job> {
        let (mut tree, mut identity) = (node.tree.clone(), node.tree.clone());
        let mut needs = Vec::new();
        for key in MODEL_KEYS {
            let both = strings_at(&mut tree, key).into_iter().zip(strings_at(&mut identity, key));
            for (model, identity) in both {
                let Some((needed, (_, inside))) = node.needs.get(model).zip(split_recipe(model))
                else {
                    *identity = self.digests.of_model(model)?;
                    continue;
                };
                // Each seed has a base of its own, but all read the same trees.
                let is_own = key == BASE_KEY && !node.recipe.shared_base;
                let seed = if is_own { seed } else { needed.seeds()[0] };
                let job = self.add(needed, seed, None)?;
                needs.push(job.key.clone());
                *identity = format!("{}/{}", job.key, inside.display());
                *model = PathBuf::from_iter(job.folder.iter().chain(inside)).display().to_string();
            }
        }
        forget_all_but_the_model(&mut identity);
        for key in DATA_KEYS {
            for path in strings_at(&mut identity, key) {
                *path = self.digests.of_data(&node.recipe.locate_path(Path::new(path)))?;
            }
        }
        let key = digest::of_text(&serde_json::to_string(&(seed, identity))?);
        let is_prerequisite = folder.is_none();
        let listed = self.jobs.iter().position(|job| is_prerequisite && job.key == key);
        if let Some(index) = listed {
            return Ok(&self.jobs[index]);
        }
        if let Some(syntax) = syntax_of(&mut tree) {
            syntax.entry("cache").or_insert(self.store.trees().display().to_string().into());
        }
        self.jobs.push(Job {
            name: node.name.clone(),
            recipe: Recipe::from_tree(&mut tree, &node.folder, &[format!("seed={seed}")])?,
            folder: folder.unwrap_or_else(|| self.store.folder_for(&node.name, &key)),
            key,
            needs,
            is_prerequisite,
            outside_models: node.outside_models(),
        });
        Ok(&self.jobs[self.jobs.len() - 1])
    }
}

fn syntax_of(tree: &mut Value) -> Option<&mut toml::Table> {
    tree.get_mut("model")?.get_mut("syntax")?.as_table_mut()
}

/// Removes the settings that say where and how a run is done, and not what it learns.
fn forget_all_but_the_model(tree: &mut Value) {
    let forget = |table: Option<&mut toml::Table>, keys: &[&str]| {
        table.into_iter().for_each(|table| table.retain(|key, _| !keys.contains(&key)));
    };
    forget(tree.as_table_mut(), &[&MACHINE_KEYS[..], &["seed", "seeds", "test"]].concat());
    forget(syntax_of(tree), &["cache"]);
    for stage in tree.get_mut("stage").and_then(Value::as_array_mut).into_iter().flatten() {
        forget(stage.as_table_mut(), &["checkpoint_every"]);
    }
}
