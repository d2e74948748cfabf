//! A re-ranker from its recipe to `correct --rerank`, on the tiny models.

mod common;

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;

use common::{TINY_BART, emend, fails, succeeds, tiny_parser};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

const STAGE: &str = "stage = [{ max_steps = 2, data = [{ format = 'tsv', path = 'pairs.tsv' }] }]";
const RERANK: &str = r#"
test = [{ name = "Other", kind = "gleu", source = "source", refs = ["text"] }]
[rerank]
correctors = ["corrector.toml"]
classifier = "classifier.toml"
language_model = { order = 3, data = [{ format = "text", path = "text" }] }
tuning = { name = "Dev", kind = "m2", gold = "gold.m2" }
beam = 3
restarts = 2
"#;
/// The model mends every verb, but this annotator wants `see` left alone.
const GOLD: &str = "\
S He see a dog .
S She see a cat today .
S
S He want a book .
A 1 2|||R:VERB:SVA|||wants|||REQUIRED|||-NONE-|||0
S She like a bird here .
A 1 2|||R:VERB:SVA|||likes|||REQUIRED|||-NONE-|||0
";
const SOURCE: &str =
    "He see a dog .\nShe see a cat today .\n\nHe want a book .\nShe like a bird here .\n";

struct Workshop(TempDir);

impl Workshop {
    fn new() -> Self {
        let (workshop, bert) = (Self(tempdir().unwrap()), TINY_BART.replace("bart", "bert"));
        for (name, text) in [
            ("rerank.toml", RERANK),
            ("corrector.toml", &format!("seeds = [1, 2]\nmodel.base = '{TINY_BART}'\n{STAGE}")),
            ("classifier.toml", &format!("classifier = {{}}\nmodel.base = '{bert}'\n{STAGE}")),
            ("pairs.tsv", "He need a car.\tHe needs a car.\n"),
            ("gold.m2", GOLD),
            ("source", SOURCE),
            ("text", &SOURCE.replace("want", "wants").replace("like", "likes")),
        ] {
            fs::write(workshop.path(name), text).unwrap();
        }
        workshop
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn emend(&self, arguments: &str) -> Command {
        let mut emend = emend();
        emend.current_dir(&self.0).args(arguments.split_whitespace()).args(["--threads", "1"]);
        emend
    }

    fn train(&self, options: &str) -> Command {
        self.emend(&format!("train rerank.toml --out runs/tmu {options}"))
    }

    fn cache(&self) -> Vec<(PathBuf, SystemTime)> {
        let files = fs::read_dir(self.path("runs/tmu/cache")).unwrap().map(Result::unwrap);
        let dated = files.map(|file| (file.path(), file.metadata().unwrap().modified().unwrap()));
        let mut dated = Vec::from_iter(dated);
        dated.sort();
        dated
    }
}

/// The last figure of a system's line.
fn score(row: &str, system: &str) -> f64 {
    let line = row.lines().find(|line| line.starts_with(system)).expect(row);
    line.rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_recipe_tunes_a_reranker_that_correct_reproduces_after_it_is_moved() {
    let workshop = Workshop::new();
    let row = succeeds(&mut workshop.train(""));
    assert_eq!(score(&row, "Dev, full system"), 100.0, "{row}");
    assert_eq!(score(&row, "Dev, no BERT"), 100.0, "{row}");
    for system in ["no re-ranking", "corrector alone", "one model"] {
        assert!(score(&row, &format!("Dev, {system}")) < 60.0, "{row}");
    }
    assert!(score(&row, "Other, no language model") > 0.0, "{row}");

    let (cache, file) = (workshop.cache(), workshop.read("runs/tmu/reranker.toml"));
    assert_eq!(succeeds(&mut workshop.train("")), row);
    assert_eq!(workshop.read("runs/tmu/reranker.toml"), file);
    succeeds(&mut workshop.train("--set rerank.per_word=false"));
    assert_ne!(workshop.read("runs/tmu/reranker.toml"), file);
    assert_eq!(workshop.cache(), cache, "retuning ran a model");

    fs::rename(workshop.path("runs/tmu"), workshop.path("moved")).unwrap();
    fs::remove_dir_all(workshop.path("runs")).unwrap();
    fs::remove_dir_all(workshop.path("moved/cache")).unwrap();
    let correct = |options: &str| {
        let models = "--model moved/corrector-1 --model moved/corrector-2";
        workshop.emend(&format!(
            "correct --tokenized source {models} --rerank moved/reranker.toml {options}"
        ))
    };
    let expected = workshop.read("moved/tests/dev.full-system.txt");
    assert_eq!(succeeds(&mut correct("")), expected);
    assert_eq!(succeeds(&mut correct("--beam 3 --batch-size 1")), expected);

    let json = succeeds(&mut correct("--format json --nbest 9"));
    let first: Value = serde_json::from_str(json.lines().next().unwrap()).unwrap();
    let candidates = first["nbest"][0]["candidates"].as_array().unwrap();
    assert_eq!(candidates[0]["text"], "He see a dog .");
    let mended = candidates.iter().find(|one| one["text"] == "He sees a dog .").unwrap();
    assert!(mended["total"].as_f64() < candidates[0]["total"].as_f64());
    assert_eq!(mended["features"]["substitutions"], 1.0);
    for model in ["corrector", "language_model", "classifier"] {
        assert!(mended["features"][model].as_f64().unwrap() < 0.0, "{mended}");
    }

    fs::remove_file(workshop.path("moved/classifier/model.safetensors")).unwrap();
    fails(&mut correct(""), "the re-ranker's classifier");
    fs::remove_file(workshop.path("moved/language-model.bin")).unwrap();
    fails(&mut correct(""), "its language_model is missing");
    for (text, cause) in [
        (file.replace("format_version = 1", "format_version = 2"), "its format_version is 2"),
        (file.replace("beam = 3", "beam = 'wide'"), "line 2"),
        (
            file.replace("language_model = \"", "# \""),
            "a weight for language_model, but names none",
        ),
        (RERANK.to_owned(), "it is not a re-ranker"),
    ] {
        fs::write(workshop.path("moved/reranker.toml"), text).unwrap();
        fails(&mut correct(""), cause);
    }
}

#[test]
fn errant_tunes_on_one_half_and_the_other_tests() {
    let (workshop, parser) = (Workshop::new(), tiny_parser());
    let set = |half| {
        let (parser, split) = (parser.path().display(), format!("{{ half = '{half}' }}"));
        format!(
            "{{ name = '{half}', kind = 'errant', gold = 'gold.m2', parser = '{parser}', split = {split} }}"
        )
    };
    let (first, second) = (set("first"), set("second"));
    let parts = format!(
        "correctors = ['{TINY_BART}']\nbeam = 2\nlanguage_model.data = [{{ format = 'text', path = 'text' }}]"
    );
    let recipe = format!("test = [{second}]\n[rerank]\ntuning = {first}\n{parts}");
    fs::write(workshop.path("rerank.toml"), recipe).unwrap();
    fs::write(workshop.path("gold.m2"), GOLD.repeat(4)).unwrap();

    let row = succeeds(&mut workshop.train(""));
    assert!(score(&row, "first, full system") > score(&row, "first, no re-ranking"), "{row}");
    assert!(!row.contains("BERT") && !row.contains("one model"), "{row}");
    let half = workshop.read("runs/tmu/tests/second.gold.m2");
    assert_eq!(half.lines().filter(|line| line.starts_with('S')).count(), 10);
    fails(&mut workshop.train("--set test.0.split.seed=2"), "has the sentences that tune");
}

#[test]
fn a_recipes_faults_are_found_before_any_training() {
    let workshop = Workshop::new();
    for (setting, cause) in [
        ("rerank.classifier=corrector.toml", "it does not train a classifier"),
        ("rerank.correctors=['classifier.toml']", "it does not train a corrector"),
        ("rerank.classifier=absent", "absent is no recipe or folder"),
        ("rerank.tuning.gold=absent.m2", "these files are missing"),
        ("rerank.tuning.kind=gleu", "must be m2 or errant"),
        ("rerank.threshold=2", "threshold must be from 0 to 1"),
        ("rerank.language_model={file='text'}", "rerank.language_model: text"),
        ("model.base=default", "it takes no [model]"),
    ] {
        fails(&mut workshop.train(&format!("--set {setting}")), cause);
    }
    assert!(!workshop.path("runs/store").exists());
}
