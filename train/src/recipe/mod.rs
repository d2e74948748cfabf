//! A recipe: the TOML file that says what to train, on what, and how.

mod model;
mod stage;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use emend_corpus::source::SourceSpec;
use emend_engine::{Device, Precision};
use emend_models::parser::Sizes;
use serde::Deserialize;
use toml::{Table, Value};

pub(crate) use model::Model;
pub(crate) use stage::Stage;

/// A path that starts with this is inside the recipe's `data_dir`.
const DATA_DIR: &str = "$data_dir";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    #[serde(default)]
    pub(crate) seed: u64,
    /// `auto`, or a [`Precision`].
    pub precision: Option<String>,
    data_dir: Option<PathBuf>,
    pub(crate) model: Model,
    /// With this table, the recipe trains a parser on the base's encoder.
    pub(crate) parser: Option<Sizes>,
    #[serde(rename = "stage")]
    pub(crate) stages: Vec<Stage>,
    /// Relative paths start here.
    #[serde(skip)]
    folder: PathBuf,
}

impl Recipe {
    /// Reads a recipe, then applies settings such as `stage.0.epochs=3`.
    pub fn load(path: &Path, settings: &[String]) -> Result<Self> {
        let text = emend_text::lines::read(path)?.join("\n");
        let mut recipe =
            Self::parse(&text, settings).with_context(|| path.display().to_string())?;
        recipe.folder = path.parent().unwrap_or(Path::new("")).to_owned();
        Ok(recipe)
    }

    fn parse(text: &str, settings: &[String]) -> Result<Self> {
        // From the text first, so that a mistake in the file is reported with its line.
        toml::from_str::<Self>(text)?;
        let mut tree = Value::Table(text.parse()?);
        for setting in settings {
            apply(&mut tree, setting).with_context(|| format!("--set {setting}"))?;
        }
        let recipe: Self = tree.try_into().context("--set")?;
        ensure!(!recipe.stages.is_empty(), "there is no [[stage]]");
        for stage in &recipe.stages {
            stage.check().with_context(|| format!("stage `{}`", stage.name))?;
        }
        recipe.model.check()?;
        recipe.check_parser()?;
        Ok(recipe)
    }

    fn check_parser(&self) -> Result<()> {
        let Some(sizes) = self.parser else {
            let parses =
                |stage: &Stage| stage.teacher.is_some() || stage.head_learning_rate.is_some();
            ensure!(
                !self.stages.iter().any(parses),
                "teacher and head_learning_rate need [parser]"
            );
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
        let mut source = source.clone();
        source.map_paths(|path| match path.strip_prefix(DATA_DIR) {
            Ok(inside) => self.data_dir.as_deref().unwrap_or(Path::new("data")).join(inside),
            Err(_) => self.folder.join(path),
        });
        source
    }

    /// All that decides the weights up to the end of a stage. Later stages may still change.
    pub(crate) fn settings_through(&self, stage: usize) -> serde_json::Value {
        let stages: Vec<&Stage> = self.stages.iter().take(stage + 1).collect();
        serde_json::json!({ "seed": self.seed, "model": self.model, "parser": self.parser, "stage": stages })
    }

    /// All that the processes of one run must agree on.
    pub(crate) fn shared_settings(&self) -> String {
        format!("{:?}", (self.seed, &self.model, self.parser, &self.stages))
    }
}

/// Sets one dotted key. Arrays are indexed by number, and a value that is not TOML is a string.
fn apply(tree: &mut Value, setting: &str) -> Result<()> {
    let (key, value) = setting.split_once('=').context("expected KEY=VALUE")?;
    let mut place = tree;
    for part in key.trim().split('.') {
        place = match place {
            Value::Table(table) => table.entry(part).or_insert(Value::Table(Table::new())),
            Value::Array(items) => {
                let count = items.len();
                let item = part.parse::<usize>().ok().and_then(|index| items.get_mut(index));
                item.with_context(|| format!("`{part}` must be an index below {count}"))?
            }
            _ => bail!("`{part}` is inside something that has no parts"),
        };
    }
    *place = match (value.trim().parse(), &*place) {
        (Ok(Value::String(text)), _) => Value::String(text),
        (_, Value::String(_)) | (Err(_), _) => Value::String(value.trim().to_owned()),
        (Ok(value), _) => value,
    };
    Ok(())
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
        Recipe::parse(text, &settings).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn settings_reach_tables_and_arrays() {
        let settings =
            ["stage.0.epochs=3", "data_dir=2024", "model.lora.rank=2", "model.lora.alpha=4"];
        let recipe = Recipe { folder: "recipes".into(), ..parse(RECIPE, &settings).unwrap() };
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
        ] {
            let error = parse(RECIPE, &[setting]).unwrap_err();
            assert!(error.contains(message), "{setting}: {error}");
        }
    }
}
