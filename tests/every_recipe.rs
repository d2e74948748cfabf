//! Every committed recipe runs to its row of results, with tiny models and data in place of its own.

mod common;

use std::fs;
use std::path::{Path, PathBuf};

use common::{TINY_BART, emend, succeeds, tiny_parser};
use emend_train::Recipe;
use tempfile::{TempDir, tempdir};
use toml::{Table, Value, toml};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

const ARPA: &str = "\\data\\\nngram 1=3\n\\1-grams:\n-1 <unk>\n-99 <s>\n-1 </s>\n\\end\\\n";

/// One sentence, in each format that a recipe may read.
struct Language {
    wrong: &'static str,
    right: &'static str,
    /// With spaces for tabs.
    tree: &'static str,
    /// Stands in for every pretrained model.
    fixture: &'static str,
    layers: i64,
}

const ENGLISH: Language = Language {
    wrong: "He see",
    right: "He sees",
    tree: "1 He he PRON PRP _ 2 nsubj _ _\n2 sees see VERB VBZ _ 0 root _ _\n",
    fixture: "tiny-bart",
    layers: 2,
};
const CLASSIFIER: Language = Language { fixture: "tiny-bert", ..ENGLISH };
const CHINESE: Language = Language {
    wrong: "他看看",
    right: "他看",
    tree: "1 他 _ PRON PRP _ 2 nsubj _ _\n2 看 _ VERB VV _ 0 root _ _\n",
    fixture: "tiny-bart-chinese",
    layers: 1,
};

impl Language {
    fn sample(&self, format: &str) -> String {
        let Self { wrong, right, tree, .. } = self;
        match format {
            "tsv" => format!("{wrong}\t{right}\n"),
            "marked" => format!("{{{wrong}|{right}}}\n"),
            "mucgec" | "cherrant" => format!("1\t{wrong}\t{right}\n"),
            "conllu" => format!("# text = {right}\n{}", tree.replace(' ', "\t")),
            // Twice, so that it can be split into halves.
            "m2" | "errant" | "ged" => {
                format!("S {wrong}\nA 0 2|||R:OTHER|||{right}|||REQUIRED|||-NONE-|||0\n").repeat(2)
            }
            _ => format!("{right}\n"),
        }
    }
}

fn recipes_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = paths.flat_map(|path| if path.is_dir() { recipes_in(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|extension| extension == "toml")).collect()
}

/// A re-ranker has one beam for all its sets.
fn forget_beams(recipe: &mut Table) {
    let forget = |set: &mut Value| drop(set.as_table_mut().unwrap().remove("beam"));
    recipe.get_mut("test").and_then(Value::as_array_mut).into_iter().flatten().for_each(forget);
    recipe["rerank"].get_mut("tuning").into_iter().for_each(forget);
}

/// A copy of `recipes/` in which sizes, models and files are small, and all else is as committed.
struct Miniature {
    folder: TempDir,
    parser: TempDir,
}

impl Miniature {
    /// Writes the small version of a recipe, and returns its path.
    fn add(&self, original: &Path) -> PathBuf {
        let mut recipe: Table = fs::read_to_string(original).unwrap().parse().unwrap();
        let is_chinese = original.strip_prefix(ROOT).unwrap().iter().any(|part| part == "chinese");
        let english = if recipe.contains_key("classifier") { &CLASSIFIER } else { &ENGLISH };
        self.shrink(&mut recipe, original, if is_chinese { &CHINESE } else { english });
        if recipe.contains_key("rerank") {
            forget_beams(&mut recipe);
        }
        let copy = self.folder.path().join(original.strip_prefix(ROOT).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(&copy, recipe.to_string()).unwrap();
        copy
    }

    fn shrink(&self, table: &mut Table, recipe: &Path, language: &Language) {
        let text_at = |key| Some(table.get(key)?.as_str()?.to_owned());
        let (format, kind) = (text_at("format"), text_at("kind"));
        let parser = || Value::from(self.parser.path().to_str().unwrap());
        let file = |path: &Value| {
            let path = path.as_str().unwrap();
            let is_there = path.starts_with("$data_dir/") || recipe.with_file_name(path).exists();
            assert!(is_there, "{} names {path}", recipe.display());
            let format = format.as_ref().or(kind.as_ref()).unwrap();
            let file = self.folder.path().join(format!("{}.{format}", language.fixture));
            fs::write(&file, language.sample(format)).unwrap();
            Value::from(file.to_str().unwrap())
        };
        match kind.as_deref() {
            None | Some("ged") => {}
            Some(kind) => {
                table.insert("beam".into(), 1.into());
                table.extend((kind == "errant").then(|| ("parser".into(), parser())));
            }
        }
        let dropped = ["take", "min_words", "column", "tables", "revision", "strata"];
        table.retain(|key, _| !dropped.contains(&key));
        for (key, value) in table.iter_mut() {
            *value = match (key.as_str(), &mut *value) {
                ("path" | "target" | "gold" | "source", path) => file(path),
                ("refs", Value::Array(paths)) => paths.iter().map(file).collect::<Vec<_>>().into(),
                ("seeds", _) => vec![1].into(),
                ("beam", Value::Integer(beam)) => (*beam).min(2).into(),
                ("correctors", names) if names[0].as_str() == Some("default") => {
                    vec![TINY_BART].into()
                }
                ("file", _) => {
                    let file = self.folder.path().join("words.arpa");
                    fs::write(&file, ARPA).unwrap();
                    file.to_str().unwrap().into()
                }
                ("base" | "parser" | "teacher", Value::String(name)) => match name.as_str() {
                    name if name.contains(".toml") => continue,
                    name if name == "gopar" || key != "base" => parser(),
                    _ => format!("{ROOT}/tests/fixtures/{}", language.fixture).into(),
                },
                ("transformer", _) => toml! {
                    layers = 1
                    width = 8
                    heads = 2
                    feed_forward = 8
                    vocabulary = 300
                }
                .into(),
                // A recipe that continues the tiny parser has to repeat its sizes.
                ("mixed_layers", _) => language.layers.into(),
                ("arc_width", _) => 12.into(),
                ("label_width", _) => 5.into(),
                ("width" | "feed_forward", _) => 8.into(),
                (_, Value::Table(inner)) => {
                    self.shrink(inner, recipe, language);
                    continue;
                }
                (_, Value::Array(items)) => {
                    let tables = items.iter_mut().filter_map(Value::as_table_mut);
                    tables.for_each(|inner| self.shrink(inner, recipe, language));
                    continue;
                }
                _ => continue,
            };
        }
    }
}

#[test]
fn every_recipe_loads_and_runs_at_a_reduced_size() {
    let miniature = Miniature { folder: tempdir().unwrap(), parser: tiny_parser() };
    let originals = recipes_in(&Path::new(ROOT).join("recipes"));
    assert!(originals.iter().any(|path| path.ends_with("paper/chinese/bart-gopar.toml")));
    let copies: Vec<PathBuf> = originals.iter().map(|path| miniature.add(path)).collect();
    for (index, (original, copy)) in originals.iter().zip(copies).enumerate() {
        println!("{}", original.display());
        Recipe::load(original, &[]).unwrap();
        let out = miniature.folder.path().join(format!("runs/{index}"));
        let mut train = emend();
        train.arg("train").arg(copy).arg("--out").arg(&out).args(["--threads", "1"]);
        for setting in ["epochs=2", "max_steps=2"] {
            train.args(["--set", &format!("all:every_stage.{setting}")]);
        }
        let row = succeeds(train.env("HF_HUB_OFFLINE", "1"));
        assert_eq!(row.contains("F0.5"), out.join("results.json").exists(), "{row}");
    }
}
