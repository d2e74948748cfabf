use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::*;

/// Loads the source that a recipe's `table` describes, from a folder with these files.
fn load(table: &str, files: &[(&str, &str)]) -> Result<Source, Error> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let mut spec: SourceSpec = toml::from_str(&table.replace("; ", "\n")).unwrap();
    spec.map_paths(|path| folder.path().join(path));
    Source::load(&spec)
}

/// The first epoch of the one file `text`, as sorted `source > target` strings.
fn pairs_of(options: &str, text: &str) -> Vec<String> {
    sorted_pairs(&load(&format!("path = 'a'; {options}"), &[("a", text)]).unwrap())
}

fn sorted_pairs(source: &Source) -> Vec<String> {
    let show = |pair: &Pair| format!("{} > {}", pair.source, pair.target);
    let mut pairs: Vec<String> = source.pairs(1, 0).iter().map(show).collect();
    pairs.sort();
    pairs
}

#[test]
fn m2_is_detokenised_and_follows_one_annotator() {
    let text = "S He do n't go .\n\
                A 1 2|||R|||does|||REQUIRED|||-NONE-|||0\n\
                A 1 2|||R|||did|||REQUIRED|||-NONE-|||1\n\n\
                S Yes .\n";
    assert_eq!(pairs_of("format = 'm2'", text), ["He don't go. > He doesn't go.", "Yes. > Yes."]);
    assert_eq!(pairs_of("format = 'm2'; annotator = 1", text), ["He don't go. > He didn't go."]);
}

#[test]
fn tsv_from_a_spreadsheet_reads_like_a_clean_one() {
    let text = "\u{feff}Source\tTarget\r\n\t\r\n“It’s  a owl” \t“It’s an owl”\t\r\nlost\t\r\n";
    assert_eq!(pairs_of("format = 'tsv'", text), [r#""It's a owl" > "It's an owl""#]);
    let quoted = [r#""Say ""hi""""#; 2].join("\t");
    assert_eq!(pairs_of("format = 'tsv'", &quoted), [r#"Say "hi" > Say "hi""#]);
}

#[test]
fn parallel_files_pair_up_line_for_line() {
    let files = [("a", "I is\n\nwe am\n"), ("b", "I am\n\nwe are\n\n")];
    let source = load("format = 'parallel'; path = 'a'; target = 'b'", &files).unwrap();
    assert_eq!(sorted_pairs(&source), ["I is > I am", "we am > we are"]);
}

#[test]
fn clean_text_comes_from_a_column_or_a_treebank() {
    let options = "format = 'text'; noise = 0; column = 2; tokenized = true";
    assert_eq!(pairs_of(options, "7\tYes , please .\n"), ["Yes, please. > Yes, please."]);
    let treebank = "# sent_id = 1\n# text = A = B\n# text_en = no\n1\tA\n";
    assert_eq!(pairs_of("format = 'conllu'; noise = 0", treebank), ["A = B > A = B"]);
}

#[test]
fn word_bounds_are_inclusive() {
    let options = "format = 'text'; noise = 0; min_words = 2; max_words = 3";
    assert_eq!(pairs_of(options, "a\na b\na b c\na b c d\n"), ["a b > a b", "a b c > a b c"]);
}

#[test]
fn marked_errors_are_kept_corrected_or_replaced() {
    let text = "# A comment {\n\nHe {go|goes} to {|the} park{,|} daily.\n";
    let correct = "He goes to the park daily.";
    assert_eq!(pairs_of("format = 'marked'", text), [format!("He go to park, daily. > {correct}")]);
    for options in ["format = 'marked'; keep = 0", "format = 'marked'; noise = 0"] {
        assert_eq!(pairs_of(options, text), [format!("{correct} > {correct}")]);
    }
    let mixes = pairs_of("format = 'marked'; keep = 0.5; take = 200", text);
    assert_eq!(BTreeSet::from_iter(mixes).len(), 8);
}

#[test]
fn a_folder_gives_its_data_files() {
    let files = [("b", "b\tB"), ("a", "a\tA"), ("README.md", "Notes"), (".DS_Store", "\0")];
    let source = load("format = 'tsv'; path = '.'", &files).unwrap();
    assert_eq!(sorted_pairs(&source), ["a > A", "b > B"]);
}

#[test]
fn draws_walk_through_the_source_before_repeating() {
    let text: String = (0..10).map(|n| format!("x\t{n}\n")).collect();
    let source = load("format = 'tsv'; path = 'a'; take = 4", &[("a", &text)]).unwrap();
    let drawn: Vec<_> = (0..5).flat_map(|epoch| source.pairs(3, epoch)).map(|p| p.target).collect();
    assert_eq!(drawn.len(), 20);
    assert_ne!(drawn[..10], drawn[10..]);
    for pass in drawn.chunks(10) {
        assert_eq!(BTreeSet::from_iter(pass).len(), 10);
    }
}

#[test]
fn errors_are_fresh_for_each_seed_and_epoch_and_repeatable() {
    let text = "The children have been playing in the garden since the morning.\n";
    let source = load("format = 'text'; path = 'a'; take = 30", &[("a", text)]).unwrap();
    assert_eq!(source.pairs(1, 2), source.pairs(1, 2));
    assert_ne!(source.pairs(1, 2), source.pairs(1, 3));
    assert_ne!(source.pairs(1, 2), source.pairs(2, 2));
    assert!(source.pairs(1, 2).iter().all(|pair| pair.target == text.trim()));
}

#[test]
fn faults_name_their_place_and_cause() {
    for (options, text, expected) in [
        ("format = 'tsv'", "a\tb\na;b\n", "a, line 2: expected 2 tab-separated columns, found 1"),
        ("format = 'tsv'", "1\ta\tb\n", "a, line 1: expected 2 tab-separated columns, found 3"),
        ("format = 'text'; column = 2", "a\n", "a, line 1: expected 2 tab-separated columns"),
        ("format = 'tsv'", "target\tsource\n", "a, line 1: the source must be the first"),
        ("format = 'text'", "a\rb\r", "a: lines end in CR alone"),
        ("format = 'marked'", "\n{a|b\n", "a, line 2: a { is not closed"),
        ("format = 'm2'; annotator = 4", "S a\n", "a: no sentence has annotator 4"),
        ("format = 'conllu'", "Plain text.\n", "a, line 1: expected 2 tab-separated columns"),
        ("format = 'conllu'", "1\tWord\n", "a: no sentences found"),
        ("format = 'text'; min_words = 9", "a\nb\n", "a: all 2 sentences are"),
        ("format = 'parallel'; target = 'b'", "a\nb\n", "a: has 2 lines, but its target"),
        ("format = 'parallel'; target = '.'", "a\n", "equally many files"),
        ("format = 'parallel'", "", "needs `target`"),
        ("format = 'text'; keep = 0.5", "", "`keep` needs format \"marked\""),
        ("format = 'marked'; keep = nan", "", "`keep` must be from 0 to 1"),
        ("format = 'text'; column = 0", "", "`column` counts from 1"),
    ] {
        let loaded = load(&format!("path = 'a'; {options}"), &[("a", text), ("b", "a\n")]);
        let message = loaded.err().expect(options).to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_spec_survives_serialising_and_refuses_unknown_keys() {
    let spec = SourceSpec { take: Some(3), ..SourceSpec::new(Format::M2, Path::new("a")) };
    let table = toml::to_string(&spec).unwrap();
    assert_eq!(toml::from_str::<SourceSpec>(&table).unwrap(), spec);
    let refusal = toml::from_str::<SourceSpec>(&(table + "tkae = 1")).unwrap_err();
    assert!(refusal.to_string().contains("unknown field `tkae`"));
}

#[test]
fn errors_are_fixed_unless_they_are_drawn() {
    for (options, is_fixed) in [
        ("format = 'marked'", true),
        ("format = 'marked'; take = 1", true),
        ("format = 'marked'; keep = 0.5", false),
        ("format = 'marked'; noise = 1", false),
        ("format = 'text'", false),
        ("format = 'text'; noise = 0", true),
    ] {
        let source = load(&format!("path = 'a'; {options}"), &[("a", "He {go|goes}.\n")]).unwrap();
        assert_eq!(source.has_fixed_errors(), is_fixed, "{options}");
    }
}
