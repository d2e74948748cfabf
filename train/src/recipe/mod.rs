//! A recipe: the TOML file that says what to train, on what, and how.

pub(crate) mod document;
mod model;
mod rerank;
mod split;
mod stage;
mod test_set;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use emend_corpus::source::SourceSpec;
use emend_engine::{Device, Precision};
use emend_models::parser::Sizes;
use emend_text::language::Language;
use serde::Deserialize;
use toml::Value;

pub(crate) use model::Model;
pub(crate) use rerank::{LanguageModel, Rerank};
pub(crate) use stage::Stage;
pub(crate) use test_set::{Kind, TestSet};

/// A recipe's `[classifier]` table, which has no keys.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Classifier {}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    #[serde(default)]
    pub(crate) seed: u64,
    /// With these, an [`Experiment`](crate::Experiment) trains one model for each.
    pub(crate) seeds: Option<Vec<u64>>,
    /// All the seeds start from one run of the recipe that `model.base` names.
    #[serde(default)]
    pub(crate) shared_base: bool,
    /// `auto`, or a [`Precision`].
    pub precision: Option<String>,
    /// `en` or `zh`: that of the data, and of the model that it trains.
    #[serde(default)]
    pub(crate) language: Language,
    data_dir: Option<PathBuf>,
    #[serde(default)]
    pub(crate) model: Model,
    /// With this table, the recipe trains a parser on the base's encoder.
    pub(crate) parser: Option<Sizes>,
    /// With this table, the recipe trains the base to tell correct sentences from erroneous ones.
    pub(crate) classifier: Option<Classifier>,
    /// With this table, the recipe trains nothing itself, and makes a re-ranker of what others do.
    pub(crate) rerank: Option<Rerank>,
    #[serde(default, rename = "stage")]
    pub(crate) stages: Vec<Stage>,
    #[serde(default, rename = "test")]
    pub(crate) tests: Vec<TestSet>,
    // `document` consumes these three. They are listed so that their mistakes get a line number.
    #[serde(rename = "extends")]
    _extends: Option<PathBuf>,
    #[serde(rename = "unset")]
    _unset: Option<Vec<String>>,
    #[serde(rename = "every_stage")]
    _every_stage: Option<Stage>,
    /// Relative paths start here.
    #[serde(skip)]
    folder: PathBuf,
}

impl Recipe {
    /// Reads a recipe, then applies settings such as `stage.0.epochs=3`.
    pub fn load(path: &Path, settings: &[String]) -> Result<Self> {
        Ok(Self::load_with_tree(path, settings)?.0)
    }

    pub(crate) fn load_with_tree(path: &Path, settings: &[String]) -> Result<(Self, Value)> {
        let mut tree = document::read(path, &[])?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let recipe = Self::from_tree(&mut tree, folder, settings);
        Ok((recipe.with_context(|| path.display().to_string())?, tree))
    }

    pub(crate) fn from_tree(tree: &mut Value, folder: &Path, settings: &[String]) -> Result<Self> {
        // Before the settings too, so that they are not blamed for what the files lack.
        tree.clone().try_into::<Self>()?;
        for setting in settings {
            document::set(tree, setting).with_context(|| format!("--set {setting}"))?;
        }
        let recipe = Self { folder: folder.into(), ..tree.clone().try_into().context("--set")? };
        ensure!(
            recipe._extends.is_none() && recipe._unset.is_none() && recipe._every_stage.is_none(),
            "--set takes every_stage.KEY=VALUE, and neither extends nor unset"
        );
        ensure!(
            recipe.seeds.is_none() || tree.get("seed").is_none(),
            "set seed or seeds, not both"
        );
        if let Some(rerank) = &recipe.rerank {
            rerank.check(&recipe).context("[rerank]")?;
            return recipe.check_experiment().map(|()| recipe);
        }
        ensure!(!recipe.stages.is_empty(), "there is no [[stage]]");
        for stage in &recipe.stages {
            stage.check().with_context(|| format!("stage `{}`", stage.name))?;
        }
        recipe.model.check(recipe.parser.is_some())?;
        ensure!(
            recipe.model.prefix.is_none()
                || (recipe.parser.is_none() && recipe.classifier.is_none()),
            "model.prefix is for correctors"
        );
        recipe.check_parser()?;
        recipe.check_classifier()?;
        recipe.check_experiment()?;
        Ok(recipe)
    }

    fn check_experiment(&self) -> Result<()> {
        if let Some(seeds) = &self.seeds {
            let distinct = BTreeSet::from_iter(seeds).len();
            ensure!(distinct == seeds.len().max(1), "seeds must list some seeds, each once");
        }
        let mut stems = BTreeSet::new();
        for test in &self.tests {
            test.check(self.parser.is_some(), self.language)
                .with_context(|| format!("test `{}`", test.name))?;
            ensure!(stems.insert(test.file_stem()), "two tests are named like `{}`", test.name);
        }
        Ok(())
    }

    fn check_classifier(&self) -> Result<()> {
        let model = &self.model;
        for (key, is_set) in [
            ("[parser]", self.parser.is_some()),
            ("[[test]]", !self.tests.is_empty()),
            ("model.transformer", model.transformer.is_some()),
            ("model.syntax", model.syntax.is_some()),
            ("model.frozen", model.frozen),
            ("model.add_characters", model.add_characters),
        ] {
            ensure!(!is_set || self.classifier.is_none(), "{key} does not go with [classifier]");
        }
        Ok(())
    }

    fn check_parser(&self) -> Result<()> {
        let Some(sizes) = self.parser else {
            let is_taught = self.stages.iter().any(|stage| stage.teacher.is_some());
            ensure!(!is_taught, "teacher needs [parser]");
            return Ok(());
        };
        let first = &self.stages[0];
        ensure!(
            first.teacher.is_some() || !first.needs_teacher(),
            "stage `{}` has text without trees: name a teacher, or put a stage of treebanks first",
            first.name
        );
        sizes.check()
    }

    /// Fails unless `found`, the language of the model called `what`, is the recipe's.
    pub(crate) fn expect_language(&self, what: &str, found: Language) -> Result<()> {
        let wanted = self.language;
        ensure!(found == wanted, "{what} is for {found}, but the recipe's `language` is {wanted}");
        Ok(())
    }

    pub(crate) fn precision_on(&self, device: &Device) -> Result<Precision> {
        let has_frozen_weights = self.model.has_frozen_weights();
        let precision = match self.precision.as_deref() {
            None | Some("auto") => match device.training_precision() {
                Precision::Int8 if !has_frozen_weights => Precision::F32,
                fastest => fastest,
            },
            Some(name) => name.parse().map_err(anyhow::Error::msg)?,
        };
        device.expect_precision(precision)?;
        ensure!(
            precision != Precision::Int8 || has_frozen_weights,
            "int8 training is for LoRA's frozen weights: use f32 or bf16"
        );
        Ok(precision)
    }

    /// The source with its paths made usable from the working directory.
    pub(crate) fn locate(&self, source: &SourceSpec) -> SourceSpec {
        let mut source = SourceSpec { language: self.language, ..source.clone() };
        source.map_paths(|path| self.locate_path(path));
        source
    }

    pub(crate) fn locate_path(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(document::DATA_DIR) {
            Ok(inside) => self.data_dir.as_deref().unwrap_or(Path::new("data")).join(inside),
            Err(_) => self.folder.join(path),
        }
    }

    /// All that decides the weights up to the end of a stage. Later stages may still change.
    pub(crate) fn settings_through(&self, stage: usize) -> serde_json::Value {
        let stages: Vec<&Stage> = self.stages.iter().take(stage + 1).collect();
        serde_json::json!({ "seed": self.seed, "model": self.model, "parser": self.parser, "stage": stages })
    }

    /// All that the processes of one run must agree on.
    pub(crate) fn shared_settings(&self) -> String {
        format!("{:?}", (self.seed, &self.model, self.parser, &self.classifier, &self.stages))
    }
}

#[cfg(test)]
mod tests {
    use emend_models::Lora;

    use super::*;

    const RECIPE: &str = r#"
        data_dir = "corpora"
        [model]
        base = "facebook/bart-base"
        [[stage]]
        data = [{ format = "tsv", path = "$data_dir/a.tsv" }, { format = "tsv", path = "b.tsv" }]
    "#;

    fn parse(text: &str, settings: &[&str]) -> Result<Recipe, String> {
        let settings: Vec<String> = settings.iter().map(|&setting| setting.into()).collect();
        let folder = Path::new("recipes");
        document::parse(text, folder, &[])
            .and_then(|mut tree| Recipe::from_tree(&mut tree, folder, &settings))
            .map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn settings_reach_tables_and_arrays() {
        let settings =
            ["stage.0.epochs=3", "data_dir=2024", "model.lora.rank=2", "model.lora.alpha=4"];
        let recipe = parse(RECIPE, &settings).unwrap();
        assert_eq!(recipe.stages[0].epochs, Some(3));
        assert_eq!(recipe.model.lora, Some(Lora { rank: 2, alpha: 4.0 }));
        let paths: Vec<_> =
            recipe.stages[0].data.iter().map(|source| recipe.locate(source).path).collect();
        assert_eq!(paths, [Path::new("2024/a.tsv"), Path::new("recipes/b.tsv")]);
    }

    #[test]
    fn a_warm_up_share_is_of_the_nearer_limit() {
        let warmup = |limit| {
            let settings = ["stage.0.warmup_share=0.1", "stage.0.epochs=10", limit];
            parse(RECIPE, &settings).unwrap().stages[0].warmup(30)
        };
        assert_eq!(["stage.0.max_steps=900", "stage.0.max_steps=50"].map(warmup), [30, 5]);
    }

    #[test]
    fn mistakes_are_named() {
        let in_file = parse(&format!("{RECIPE}\nlearning_rat = 1"), &[]).unwrap_err();
        assert!(in_file.contains("line 8") && in_file.contains("learning_rat"), "{in_file}");
        for (setting, message) in [
            ("stage.0.epoch=3", "unknown field `epoch`"),
            ("stage.1.epochs=3", "index below 1"),
            ("stage.0.dropout=1", "dropout must be"),
            ("stage.0.warmup_share=10", "warmup_share must be"),
            ("stage.0.epsilon=0", "epsilon must be"),
            ("stage.0.accumulate=0", "accumulate must be"),
            ("stage.0.patience=2", "need validation data"),
            ("seed", "KEY=VALUE"),
            ("seeds=[1, 1]", "each once"),
            ("seeds=[]", "each once"),
            ("every_stage.epochs=0", "epochs must be"),
            ("extends=other.toml", "neither extends"),
            ("test=[{name='a', kind='gleu', source='b'}]", "needs `refs`"),
            ("test=[{name='a', kind='cherrant', gold='b'}]", "its kind is not for"),
            ("test=[{name='a', kind='ged', gold='b'}]", "a parser is tested by ged"),
        ] {
            let error = parse(RECIPE, &[setting]).unwrap_err();
            assert!(error.contains(message), "{setting}: {error}");
        }
    }
}
