use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::lines::Error;
use crate::score::Counts;
use crate::score::errant::Score;

/// Each alignment's edits, as `type old>new`.
fn lists_with(source: &str, target: &str, tables: &Tables) -> Vec<String> {
    let (source, target) = (tokens(source), tokens(target));
    let show = |piece: &Piece| {
        let (old, new) = (&source[piece.source.clone()], &target[piece.target.clone()]);
        format!("{} {}>{}", piece.error_type(), old.concat(), new.concat())
    };
    let lists = edit_lists(&source, &target, tables).unwrap();
    lists.iter().map(|edits| edits.iter().map(show).collect::<Vec<_>>().join(", ")).collect()
}

fn lists(source: &str, target: &str) -> Vec<String> {
    lists_with(source, target, &Tables::default())
}

fn lines(text: &str) -> Vec<String> {
    text.lines().map(str::to_owned).collect()
}

fn score(hypothesis: &str, gold: &str) -> Result<Score, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, gold).unwrap();
    Gold::read(file.path(), Tables::default())?.score(&lines(hypothesis), Path::new("hyp"))
}

/// Correct, proposed and gold edits, for each sentence.
fn counts(hypothesis: &str, gold: &str) -> Vec<[usize; 3]> {
    let sentences = score(hypothesis, gold).unwrap().sentences.into_iter();
    sentences.map(|Counts { correct, proposed, gold }| [correct, proposed, gold]).collect()
}

fn load(thesaurus: &[u8], confusions: &str) -> Result<Tables, Error> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("cilin.txt"), thesaurus).unwrap();
    std::fs::write(folder.path().join("confusion_dict.txt"), confusions).unwrap();
    Tables::load(folder.path())
}

#[test]
fn runs_become_one_edit_of_each_type() {
    assert_eq!(lists("我喜欢猫", "我非常喜欢猫"), ["M >非常"]);
    assert_eq!(lists("他已经走了", "他走了"), ["R 已经>"]);
    assert_eq!(lists("请给我水", "请给我一杯茶"), ["S 水>一杯茶"]);
    assert_eq!(lists("我饭吃了", "我吃饭了"), ["W 饭吃>吃饭"]);
    assert_eq!(lists("吃了", "[缺失成分] 吃了"), ["M >[缺失成分]"]);
}

#[test]
fn moved_text_is_one_edit_unless_it_is_punctuation() {
    assert_eq!(lists("猫在后面追着狗", "狗在后面追着猫"), ["W 猫在后面追着狗>狗在后面追着猫"]);
    assert_eq!(
        lists("我们去图书馆明天", "明天我们去图书馆"),
        ["W 我们去图书馆明天>明天我们去图书馆"]
    );
    assert_eq!(
        lists("我们去图书馆明天", "后天我们去图书馆"),
        ["W 我们去图书馆明天>后天我们去图书馆"]
    );
    assert_eq!(lists("我们去图书馆也", "都我们去图书馆"), ["M >都, R 也>"]);
    assert_eq!(lists("，我们去图书馆", "我们去图书馆，"), ["R ，>, M >，"]);
}

#[test]
fn ties_give_several_lists_and_sound_breaks_them() {
    assert_eq!(lists("猫和", "和狗"), ["R 猫>, M >狗"]);
    assert_eq!(lists("猫狗猫", "狗猫狗").len(), 2);
    // Two substitutions cost less than a deletion and an insertion only if they sound alike.
    assert_eq!(lists("他她", "她它"), ["S 他她>她它"]);
}

#[test]
fn loaded_tables_change_the_costs() {
    let (thesaurus, ..) = encoding_rs::GBK.encode("Aa01A01= 猫 小猫 和\r\nAa01B02# 狗\r\n");
    let by_meaning = load(&thesaurus, "一 二").unwrap();
    assert_eq!(lists_with("猫和", "和狗", &by_meaning), ["S 猫和>和狗"]);
    let by_form = load("\u{feff}Aa01A01= 一\n\n".as_bytes(), "和 狗 猫\n").unwrap();
    assert_eq!(lists_with("猫和", "和狗", &by_form), ["S 猫和>和狗"]);
}

#[test]
fn bad_tables_are_refused() {
    for (thesaurus, confusions, expected) in [
        (&b"\xff\xff"[..], "一 二", "cilin.txt: neither GBK nor UTF-8"),
        ("Aa01A01= 一\n二 三".as_bytes(), "一 二", "cilin.txt, line 2: a line starts with a code"),
        ("Aa01A01= 一".as_bytes(), "", "confusion_dict.txt: lists no characters"),
    ] {
        let message = load(thesaurus, confusions).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn characters_have_readings_and_homophones() {
    assert_eq!(pinyin::readings('长'), ["zhang", "chang"]);
    assert!(pinyin::readings('a').is_empty());
    let alike: String = pinyin::homophones('在').collect();
    assert!(alike.contains('再') && !alike.contains(['在', '載']), "{alike}");
}

#[test]
fn the_longest_phrase_decides_the_simplified_form() {
    assert_eq!(simplify("乾隆說a天氣乾燥"), "乾隆说a天气干燥");
}

#[test]
fn long_sentences_are_bounded_or_refused() {
    let long = "猫".repeat(5_000);
    assert_eq!(lists(&format!("我{long}"), "我"), [format!("R {long}>")]);
    assert!(edit_lists(&tokens(&format!("我{long}")), &tokens(&long), &Tables::default()).is_err());
    let refusal = changes(&tokens(&long), &tokens(&"狗".repeat(300)), &Tables::default());
    assert_eq!(refusal, Err(TooLong { original: 5_000, target: 300 }));

    let with_ties = |count: usize, tie: &str| -> String {
        ('一'..)
            .take(4 * count)
            .collect::<Vec<_>>()
            .chunks(4)
            .map(|gap| String::from_iter(gap) + tie)
            .collect()
    };
    assert_eq!(lists(&with_ties(3, "猫狗猫"), &with_ties(3, "狗猫狗")).len(), 8);
    assert_eq!(lists(&with_ties(25, "猫狗猫"), &with_ties(25, "狗猫狗")).len(), 1);
}

#[test]
fn rows_give_their_corrections() {
    let text = lines("\n7\t好\t没有错误\t无法标注\t很好 \t\nb\t坏");
    let rows = mucgec::parse(&text, Path::new("f")).unwrap();
    assert_eq!(rows[0].corrections().collect::<Vec<_>>(), ["好", "很好"]);
    assert_eq!((rows[1].line, &*rows[1].id, rows[1].targets.len()), (3, "b", 0));
}

const GOLD: &str =
    "1\t他在见了我\t他再见了我\t他又见到了我\n2\t很 好\t没有错误\n3\t天书\t无法标注\n";

#[test]
fn each_sentence_counts_by_its_best_reference() {
    assert_eq!(counts("他又见了我\n很好\n天", GOLD), [[1, 1, 2], [0, 0, 0], [0, 0, 0]]);
    assert_eq!(counts("他 再見了我\n\n天书\n\n", GOLD), [[1, 1, 1], [0, 1, 0], [0, 0, 0]]);
}

#[test]
fn an_unannotated_reference_among_others_accepts_only_no_change() {
    let gold = "1\t天书\t无法标注\t一本天书啊";
    assert_eq!(counts("天书", gold), [[0, 0, 0]]);
    assert_eq!(counts("天", gold), [[0, 1, 1]]);
}

#[test]
fn an_edit_counts_once_for_each_alignment_that_has_it() {
    assert_eq!(counts("猫狗猫在这里啊", "1\t猫狗猫在这里\t狗猫狗在这里啊"), [[2, 2, 6]]);
}

#[test]
fn columns_and_m2_score_like_bare_lines() {
    let to_m2 = |text| -> String {
        let rows = mucgec::parse(&lines(text), Path::new("f")).unwrap();
        let block = |row| Annotated::from_row(row, &Tables::default()).unwrap().to_string();
        rows.iter().map(block).collect()
    };
    let columns = "1\t他在见了我\t他又见我\n2\t很好\t好\n3\t天书\t书";
    let expected = score("他又见我\n好\n书", GOLD).unwrap();
    for hypothesis in [columns, &to_m2(columns)] {
        for gold in [GOLD, &to_m2(GOLD)] {
            assert_eq!(score(hypothesis, gold).unwrap(), expected);
        }
    }
}

#[test]
fn faults_name_their_line_and_cause() {
    for (hypothesis, gold, expected) in [
        ("好", "", "no sentences"),
        ("好", "好", "line 1: expected an ID"),
        ("好", "好\t很好", "line 1: the first column must be an ID"),
        ("好", "\"1\"\t\"好\"\t\"很好\"", "line 1: the columns are quoted"),
        ("好", "\n1\t好", "line 2: no correction follows"),
        ("好", "S 很好", "sentence 1 is in words"),
        ("好", GOLD, "hyp: line counts differ: 1 in the hypothesis, 3"),
        ("1\t他在见了我\t他", GOLD, "hyp: sentence counts differ"),
        ("1\t好\t很好", "1\t坏\t好", "hyp, line 1: the second column is not sentence 1"),
    ] {
        let message = score(hypothesis, gold).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn every_list_turns_the_source_into_the_target(
        source in "[他她在再猫，a]{0,14}",
        target in "[他她在再猫，a]{0,14}",
    ) {
        let (source, target) = (tokens(&source), tokens(&target));
        let lists = edit_lists(&source, &target, &Tables::default()).unwrap();
        for edits in &lists {
            let mut result = source.clone();
            for edit in edits.iter().rev() {
                let new = &target[edit.target.clone()];
                prop_assert_ne!(&source[edit.source.clone()], new);
                result.splice(edit.source.clone(), new.iter().copied());
            }
            prop_assert_eq!(&result, &target);
        }
        let first = lists[0].iter().cloned().map(|Piece { source, target, .. }| Change { source, target });
        prop_assert_eq!(changes(&source, &target, &Tables::default()).unwrap(), Vec::from_iter(first));
    }
}
