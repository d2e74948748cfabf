//! A recipe as a tree of TOML values: the files that it extends, and `--set`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use toml::{Table, Value};

use super::Recipe;

/// A path that starts with this is inside the recipe's `data_dir`.
pub(crate) const DATA_DIR: &str = "$data_dir";
const EVERY_STAGE: &str = "every_stage";

/// The keys that hold paths to data. A `*` stands for each item of a list.
pub(crate) const DATA_KEYS: [&str; 13] = [
    "model.transformer.embeddings",
    "stage.*.data.*.path",
    "stage.*.data.*.target",
    "stage.*.validation.*.path",
    "stage.*.validation.*.target",
    "rerank.language_model.file",
    "rerank.language_model.data.*.path",
    "rerank.language_model.data.*.target",
    "rerank.tuning.gold",
    "test.*.gold",
    "test.*.source",
    "test.*.refs.*",
    "test.*.tables",
];
pub(crate) const BASE_KEY: &str = "model.base";
pub(crate) const CORRECTORS_KEY: &str = "rerank.correctors.*";
pub(crate) const CLASSIFIER_KEY: &str = "rerank.classifier";
/// The keys that name a model, or a recipe that trains one.
pub(crate) const MODEL_KEYS: [&str; 5] =
    [BASE_KEY, "model.syntax.parser", "stage.*.teacher", CORRECTORS_KEY, CLASSIFIER_KEY];

/// Setting the first of a pair drops an inherited second, which would contradict it.
const RIVALS: [(&str, &str); 8] = [
    ("seed", "seeds"),
    ("seeds", "seed"),
    ("base", "revision"),
    ("base", "transformer"),
    ("transformer", "base"),
    ("transformer", "revision"),
    ("warmup_steps", "warmup_share"),
    ("warmup_share", "warmup_steps"),
];

/// A model's name as a recipe's path and a folder inside its run, if it has that form.
pub(crate) fn split_recipe(name: &str) -> Option<(&Path, &Path)> {
    let is_recipe = |path: &&Path| path.extension().is_some_and(|extension| extension == "toml");
    let recipe = Path::new(name).ancestors().find(is_recipe).filter(|path| !path.is_dir())?;
    Some((recipe, Path::new(name).strip_prefix(recipe).ok()?))
}

/// The strings at a key such as `stage.*.teacher`.
pub(crate) fn strings_at<'a>(tree: &'a mut Value, key: &str) -> Vec<&'a mut String> {
    let step = |values: Vec<&'a mut Value>, part: &str| {
        let inside = |value: &'a mut Value| match part {
            "*" => value.as_array_mut().into_iter().flatten().collect(),
            _ => Vec::from_iter(value.get_mut(part)),
        };
        values.into_iter().flat_map(inside).collect()
    };
    let text =
        |value: &'a mut Value| if let Value::String(text) = value { Some(text) } else { None };
    key.split('.').fold(vec![tree], step).into_iter().filter_map(text).collect()
}

/// The file on top of all that it extends. `heirs` are the files that led to it.
pub(super) fn read(path: &Path, heirs: &[PathBuf]) -> Result<Value> {
    let text = emend_text::lines::read(path)?.join("\n");
    let identity = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    ensure!(!heirs.contains(&identity), "{} extends itself", path.display());
    let folder = path.parent().unwrap_or(Path::new(""));
    parse(&text, folder, &[heirs, &[identity]].concat()).with_context(|| path.display().to_string())
}

pub(super) fn parse(text: &str, folder: &Path, heirs: &[PathBuf]) -> Result<Value> {
    let mut own: Table = text.parse()?;
    let parent = own.remove("extends");
    // From the text, so that a mistake in the file is reported with its line.
    if let Err(error) = toml::from_str::<Recipe>(text) {
        let may_inherit = parent.is_some() && error.message().starts_with("missing field");
        ensure!(may_inherit, error);
    }
    let mut tree = match parent.as_ref().and_then(Value::as_str).map(Path::new) {
        Some(parent) => rebased(read(&folder.join(parent), heirs)?, parent),
        None => Value::Table(Table::new()),
    };
    for key in own.remove("unset").map_or(Ok(Vec::<String>::new()), Value::try_into)? {
        unset(&mut tree, &key).with_context(|| format!("unset `{key}`"))?;
    }
    let mut own = Value::Table(own);
    if let Some(common) = own.as_table_mut().and_then(|own| own.remove(EVERY_STAGE)) {
        stages(&mut tree).try_for_each(|stage| merge(stage, common.clone()))?;
        for stage in stages(&mut own) {
            let particular = std::mem::replace(stage, common.clone());
            merge(stage, particular)?;
        }
    }
    merge(&mut tree, own)?;
    Ok(tree)
}

fn stages(tree: &mut Value) -> impl Iterator<Item = &mut Value> {
    tree.get_mut("stage").and_then(Value::as_array_mut).into_iter().flatten()
}

/// Makes the paths of `parent`'s tree start from the folder of the file that named it.
fn rebased(mut tree: Value, parent: &Path) -> Value {
    let rebase = |path: &mut String| *path = parent.with_file_name(&path).display().to_string();
    for key in DATA_KEYS {
        let paths = strings_at(&mut tree, key).into_iter();
        paths.filter(|path| !Path::new(path).starts_with(DATA_DIR)).for_each(rebase);
    }
    for key in MODEL_KEYS {
        let names = strings_at(&mut tree, key).into_iter();
        names.filter(|name| split_recipe(name).is_some()).for_each(rebase);
    }
    tree
}

/// Tables merge key by key, and stages and tests by name. Anything else is replaced.
fn merge(old: &mut Value, new: Value) -> Result<()> {
    match (old, new) {
        (Value::Table(old), Value::Table(new)) => {
            old.retain(|old, _| !new.keys().any(|new| RIVALS.contains(&(new, old))));
            for (key, value) in new {
                match (old.get_mut(&key), value) {
                    (Some(Value::Array(old)), Value::Array(new))
                        if matches!(&*key, "stage" | "test") && !new.is_empty() =>
                    {
                        merge_by_name(old, new).with_context(|| format!("[[{key}]]"))?;
                    }
                    (Some(old), value) => merge(old, value)?,
                    (None, value) => drop(old.insert(key, value)),
                }
            }
        }
        (old, new) => *old = new,
    }
    Ok(())
}

fn merge_by_name(old: &mut Vec<Value>, new: Vec<Value>) -> Result<()> {
    for item in new {
        let name =
            item.get("name").context("it needs the name of an inherited one, or a new name")?;
        match old.iter_mut().find(|old| old.get("name") == Some(name)) {
            Some(old) => merge(old, item)?,
            None => old.push(item),
        }
    }
    Ok(())
}

/// The place of an item, given its number or its name.
fn position(items: &[Value], part: &str) -> Result<usize> {
    let by_name = || items.iter().position(|item| item.get("name") == Some(&part.into()));
    let by_number = part.parse().ok().filter(|&index| index < items.len());
    (by_number.or_else(by_name))
        .with_context(|| format!("`{part}` must be an index below {}, or a name", items.len()))
}

/// The value at a dotted key, made if it is absent.
fn entry<'a>(tree: &'a mut Value, key: &str) -> Result<&'a mut Value> {
    key.split('.').try_fold(tree, |place, part| match place {
        Value::Table(table) => Ok(table.entry(part).or_insert(Value::Table(Table::new()))),
        Value::Array(items) => position(items, part).map(|index| &mut items[index]),
        _ => bail!("`{part}` is inside something that has no parts"),
    })
}

fn unset(tree: &mut Value, key: &str) -> Result<()> {
    let (holder, last) = match key.rsplit_once('.') {
        Some((outer, last)) => (entry(tree, outer)?, last),
        None => (tree, key),
    };
    let removed = match holder {
        Value::Array(items) => Some(items.remove(position(items, last)?)),
        _ => holder.as_table_mut().and_then(|table| table.remove(last)),
    };
    removed.map(drop).context("no such key is inherited")
}

/// Applies `KEY=VALUE`. A value that is not TOML is a string.
pub(crate) fn set(tree: &mut Value, setting: &str) -> Result<()> {
    if let Some((EVERY_STAGE, setting)) = setting.trim_start().split_once('.') {
        return stages(tree).try_for_each(|stage| set(stage, setting));
    }
    let (key, value) = setting.split_once('=').context("expected KEY=VALUE")?;
    let (key, value) = (key.trim(), value.trim());
    if let (Some(table), "seed" | "seeds") = (tree.as_table_mut(), key) {
        table.retain(|old, _| !RIVALS.contains(&(key, old)));
    }
    let place = entry(tree, key)?;
    *place = match (value.parse(), &*place) {
        (Ok(Value::String(text)), _) => Value::String(text),
        (_, Value::String(_)) | (Err(_), _) => Value::String(value.to_owned()),
        (Ok(value), _) => value,
    };
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PARENT: &str = r#"
        seed = 1
        model = { base = "a/b", revision = "c", lora = { rank = 2, alpha = 4 } }
        every_stage = { epochs = 2, dropout = 0.1 }
        [[stage]]
        name = "one"
        epochs = 3
        data = [{ format = "tsv", path = "one.tsv" }, { format = "tsv", path = "$data_dir/a" }]
        [[stage]]
        name = "two"
        teacher = "parser.toml/teacher"
    "#;

    fn extend(text: &str) -> Result<Value, String> {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("up")).unwrap();
        fs::write(folder.path().join("up/parent.toml"), PARENT).unwrap();
        fs::write(folder.path().join("row.toml"), text).unwrap();
        read(&folder.path().join("row.toml"), &[]).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn a_row_changes_only_what_it_names_and_paths_stay_with_their_file() {
        let row = r#"
            extends = "up/parent.toml"
            unset = ["stage.one.dropout"]
            seeds = [4, 5]
            model = { base = "base.toml", lora = { rank = 8 } }
            every_stage = { accumulate = 2 }
            stage = [{ name = "two", accumulate = 7 }, { name = "three" }]
        "#;
        let expected = r#"
            seeds = [4, 5]
            model = { base = "base.toml", lora = { rank = 8, alpha = 4 } }
            [[stage]]
            name = "one"
            epochs = 3
            accumulate = 2
            data = [{ format = "tsv", path = "up/one.tsv" }, { format = "tsv", path = "$data_dir/a" }]
            [[stage]]
            name = "two"
            teacher = "up/parser.toml/teacher"
            epochs = 2
            dropout = 0.1
            accumulate = 7
            [[stage]]
            name = "three"
            accumulate = 2
        "#;
        assert_eq!(extend(row), Ok(Value::Table(expected.parse().unwrap())));
    }

    #[test]
    fn a_rows_mistakes_are_named() {
        for (text, message) in [
            ("extends = 'row.toml'", "row.toml extends itself"),
            ("extends = 'absent.toml'", "absent.toml"),
            ("extends = 'up/parent.toml'\n[every_stage]\nepoch = 1", "line 3"),
            ("extends = 'up/parent.toml'\nunset = ['model.lor']", "no such key"),
            ("extends = 'up/parent.toml'\n[[stage]]\nepochs = 1", "needs the name"),
        ] {
            let error = extend(text).unwrap_err();
            assert!(error.contains(message), "{text}: {error}");
        }
    }
}
