use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::lines::Error;

const SAMPLE: &str = "\
# sent_id = 1
# text = Don't go
1-2\tDon't\t_\t_\t_\t_\t_\t_\t_\tNote=1
1\tDo\tdo\tAUX\tVB\tMood=Imp\t3\taux\t_\t_
2\tn't\tnot\tPART\tRB\t_\t3\tadvmod:neg\t_\t_
3\tgo\tgo\tVERB\tVB\t_\t0\troot\t_\tSpaceAfter=No

1\t# 1\t#\tSYM\tNN\t_\t0\troot\t_\t_

";

fn parse(text: &str, columns: Columns) -> Result<Vec<Tree>, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    read(file.path(), columns)
}

fn written(trees: &[Tree], write: fn(&mut Vec<u8>, &Tree) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    trees.iter().for_each(|tree| write(&mut bytes, tree).unwrap());
    String::from_utf8(bytes).unwrap()
}

#[test]
fn a_file_is_written_as_it_was_read() {
    let trees = parse(SAMPLE, Columns::All).unwrap();
    assert_eq!(trees[0].forms(), ["Do", "n't", "go"]);
    assert_eq!(trees[0].heads(), [3, 3, 0]);
    assert_eq!(trees[0].text(), Some("Don't go"));
    assert_eq!(trees[0].words[1].universal_relation(), "advmod");
    assert_eq!(written(&trees, write), SAMPLE);
}

#[test]
fn conll_x_has_only_words() {
    let trees = parse(SAMPLE, Columns::All).unwrap();
    let text = written(&trees, write_x);
    assert!(text.starts_with("1\tDo\tdo\tAUX\tVB\tMood=Imp\t3\taux\t_\t_\n2\t"), "{text}");
    assert!(!text.contains("SpaceAfter"));
    assert_eq!(parse(&text, Columns::All).unwrap()[0].heads(), trees[0].heads());
}

#[test]
fn layout_and_the_enhanced_graph_change_nothing() {
    let empty_node = "2.1\tgo\tgo\tVERB\tVB\t_\t_\t_\t3:conj\t_\n3\tgo";
    for text in [
        format!("\u{feff}\n{}", SAMPLE.replace('\n', "\r\n")),
        SAMPLE.replace("\n\n", "\t\n \n\n").replace("\n1-2", "\n\n1-2"),
        SAMPLE.trim_end().to_owned(),
        SAMPLE.replace("3\tgo", empty_node).replace("aux\t_", "aux\t3:aux"),
    ] {
        assert_eq!(parse(&text, Columns::All), parse(SAMPLE, Columns::All), "{text:?}");
    }
}

#[test]
fn forms_need_no_other_column() {
    let trees = parse("1\ta\n2\tb\tx\tx\tx\tx\t99\n", Columns::Forms).unwrap();
    assert_eq!(trees, [Tree::from_forms(["a", "b"])]);
}

#[test]
fn faults_name_their_line_and_cause() {
    for (old, new, expected) in [
        ("\tMood=Imp", "", "line 4: expected 10 tab-separated columns, found 9"),
        ("Mood=Imp", "", "line 4: FEATS is empty"),
        ("3\taux", "_\taux", "line 4: HEAD must be a number, but is \"_\""),
        ("3\taux", "4\taux", "line 4: HEAD is 4, but the sentence's last word is 3"),
        ("3\taux", "0\taux", "line 6: word 3 is a second root"),
        ("3\taux", "1\taux", "line 4: the heads form a cycle through word 1"),
        ("VB\t_\t0", "VB\t_\t2", "line 6: the heads form a cycle through word 3"),
        ("3\tgo", "4\tgo", "line 6: expected word 3, found ID 4"),
        ("3\tgo", "5.1\tgo", "line 6: expected word 3, found ID 5.1"),
        ("3\tgo", "x\tgo", "line 6: ID must look like"),
        ("No\n\n", "No\n", "line 7: expected word 4, or a blank line"),
        ("1-2", "1-4", "line 3: the range 1-4 runs past the end"),
        ("1-2", "1-1", "line 3: the range 1-1 must span"),
        ("2\tn't", "2-3\tn't", "line 5: the range 2-3 overlaps"),
    ] {
        let message = parse(&SAMPLE.replace(old, new), Columns::All).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn damage_gives_an_error_or_trees(at in 0..SAMPLE.len(), cut in 0..3usize, new in "[-.0-4\t\n#]{0,2}") {
        let mut text = SAMPLE.to_owned();
        text.replace_range(at..SAMPLE.len().min(at + cut), &new);
        if let Ok(trees) = parse(&text, Columns::All) {
            let again = parse(&written(&trees, write), Columns::All).unwrap();
            prop_assert!(again.iter().map(|tree| &tree.words).eq(trees.iter().map(|tree| &tree.words)));
        }
    }

    #[test]
    fn no_text_can_break_the_format(text in "[a\t\n\r#]{0,4}a") {
        let tree = Tree { comments: vec![text.clone()], ..Tree::from_forms([text]) };
        let trees = parse(&written(&[tree], write), Columns::All).unwrap();
        prop_assert_eq!((trees.len(), trees[0].words.len()), (1, 1));
    }
}
