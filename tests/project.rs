//! `emend project`, end to end.

mod common;

use std::fs;
use std::process::Command;

use common::{emend, fails, succeeds, tiny_parser};
use tempfile::TempDir;

const SOURCE: &str = "She like all the cats .\n\nLost\nWe listen loud music\n";
const TARGET: &str = "She likes cats .\n\n\nWe listen to loud music .\n";
/// The targets' trees, as form/UPOS/head/relation.
const TREES: [&str; 2] = [
    "She/PRON/2/nsubj likes/VERB/0/root cats/NOUN/2/dobj ./PUNCT/2/punct",
    "We/PRON/2/nsubj listen/VERB/0/root to/ADP/2/prep loud/ADJ/5/amod music/NOUN/3/pobj ./PUNCT/2/punct",
];

fn conll(tree: &str) -> String {
    let line = |(id, word): (usize, &str)| {
        let [form, upos, head, relation] = word.split('/').collect::<Vec<_>>().try_into().unwrap();
        format!("{id}\t{form}\t_\t{upos}\t_\t_\t{head}\t{relation}\t_\t_\n")
    };
    (1..).zip(tree.split(' ')).map(line).collect::<String>() + "\n"
}

/// A folder with the files `source`, `target` and `trees`.
struct Files {
    folder: TempDir,
    parser: TempDir,
}

impl Files {
    fn new() -> Self {
        let files = Self { folder: tempfile::tempdir().unwrap(), parser: tiny_parser() };
        files
            .with("source", SOURCE)
            .with("target", TARGET)
            .with("trees", &TREES.map(conll).concat())
    }

    fn with(self, name: &str, text: &str) -> Self {
        fs::write(self.folder.path().join(name), text).unwrap();
        self
    }

    fn project(&self) -> Command {
        let mut command = emend();
        command.args(["project", "--source", "source", "--target", "target", "--model"]);
        command.arg(self.parser.path()).current_dir(&self.folder);
        command
    }

    fn project_trees(&self) -> Command {
        let mut command = self.project();
        command.args(["--trees", "trees"]);
        command
    }
}

#[test]
fn given_trees_are_projected_and_empty_pairs_skipped() {
    let expected = [
        "# sent_id = 1\n# text = She like all the cats .\n",
        &conll("She/PRON/2/nsubj like/_/0/S all/_/4/R the/_/5/R cats/NOUN/2/dobj ./PUNCT/2/punct"),
        "# sent_id = 4\n# text = We listen loud music\n",
        &conll("We/PRON/2/nsubj listen/VERB/0/root loud/ADJ/4/M music/NOUN/2/pobj"),
    ];
    let files = Files::new();
    assert_eq!(succeeds(&mut files.project_trees()), expected.concat());
    let note = String::from_utf8(files.project_trees().output().unwrap().stderr).unwrap();
    assert!(note.contains("skipped: 2; the first is on line 2"), "{note}");

    let files = files.with("source", &format!("\u{feff}{}\r\n", SOURCE.replace('\n', " \r\n")));
    assert_eq!(succeeds(&mut files.project_trees()), expected.concat());
}

#[test]
fn pairs_stay_in_step_across_batches() {
    let files =
        Files::new().with("source", &SOURCE.repeat(128)).with("target", &TARGET.repeat(128));
    let files = files.with("trees", &TREES.map(conll).concat().repeat(128));
    let output = succeeds(&mut files.project_trees());
    assert_eq!(output.matches("\tM\t").count(), 128);
    assert!(output.contains("# sent_id = 512\n# text = We listen"));
}

#[test]
fn a_model_gives_the_trees_that_parse_would_without_error_labels() {
    let files = Files::new();
    let model = files.parser.path().to_str().unwrap();
    let parse = ["parse", "target", "--tokenized", "--no-error-labels", "--model", model];
    let trees = succeeds(emend().args(parse).current_dir(&files.folder));
    let files = files.with("trees", &trees);
    assert_eq!(succeeds(&mut files.project()), succeeds(&mut files.project_trees()));
}

#[test]
fn files_that_do_not_belong_together_are_refused() {
    let trees = TREES.map(conll).concat();
    for (name, text, cause) in [
        ("source", "One line\n", "line counts differ: 1 in source, 4 in target"),
        ("trees", &trees.replace("loud", "soft"), "target, line 4: its tree in trees has other"),
        ("trees", &conll(TREES[0]), "target, line 4: trees has no tree left"),
        ("trees", &trees.repeat(2), "trees has more trees than target has sentences"),
        ("trees", &trees.replace("5\tamod", "4\tamod"), "trees, line 9: the heads form a cycle"),
    ] {
        fails(&mut Files::new().with(name, text).project_trees(), cause);
    }
}

#[test]
fn a_late_fault_in_the_trees_is_found_before_any_output() {
    let files = Files::new().with("source", &SOURCE.repeat(65)).with("target", &TARGET.repeat(65));
    let files = files.with("trees", &TREES.map(conll).concat().repeat(64));
    fails(&mut files.project_trees(), "target, line 257: trees has no tree left");
    fails(&mut files.with("source", "").with("target", "").project_trees(), "has more trees");
}
