use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::chinese::is_editable;
use crate::language::Language;
use crate::output::{Format, Printer};
use crate::rewrite::Piece;
use crate::segment::{Layout, Segmenter};

const PROSE: Mode = Mode { layout: Layout::Prose, plain: false };
const VERBATIM: Mode = Mode { layout: Layout::Lines, plain: true };

/// A tokenizer that folds case and accents, lacks some characters, and drops one.
fn reading(text: &str) -> String {
    let read = |c: char| match c {
        '𠮷' | '“' | '”' | '🙂' => "\u{fffd}".into(),
        'é' => "e".into(),
        '\u{200b}' => String::new(),
        _ => c.to_lowercase().collect::<String>(),
    };
    text.chars().map(read).collect()
}

fn rewrite(text: String, log_prob: f32) -> Rewrite {
    let ends = text.char_indices().map(|(at, c)| at + c.len_utf8()).chain([text.len()]);
    let pieces = ends.map(|end| Piece { end, log_prob }).collect();
    Rewrite { text, pieces, score: log_prob, finished: true }
}

/// `model` gets each sentence as it reads it, and gives an n-best list.
fn correct(text: &str, mode: Mode, model: impl Fn(String) -> Vec<Rewrite>) -> Correction {
    let mut segmenter = Segmenter::new(mode, &|_| true).in_language(Language::Chinese);
    let mut passages = segmenter.push(text.as_bytes()).unwrap();
    passages.extend(segmenter.finish().unwrap());
    let mut whole = Correction::default();
    for passage in passages {
        let read = passage.sentences.iter().map(|one| reading(&one.input));
        let rewrites = read.map(&model).collect::<Vec<_>>().into_iter();
        whole.append(review_chinese(passage, rewrites, mode, Thresholds::default(), &reading));
    }
    whole
}

fn replacing(text: &str, mode: Mode, [old, new]: [&str; 2]) -> Correction {
    correct(text, mode, |read| vec![rewrite(read.replace(' ', "").replace(old, new), 0.0)])
}

#[test]
fn only_the_chinese_changes() {
    for (text, change, expected) in [
        ("𠮷田用 Wi-Fi 看看了“Café”。", ["看看", "看"], "𠮷田用 Wi-Fi 看了“Café”。"),
        ("我在 IKEA 买桌子。", ["ikea", "ikea店"], "我在 IKEA 店买桌子。"),
        ("我住 Rome 很久。", ["住", "住在"], "我住在 Rome 很久。"),
        ("他来了,我走了。", [",", "，"], "他来了，我走了。"),
        ("我 的 的 书。", ["的的", "的"], "我 的 书。"),
        ("我学习在北京。", ["学习在北京", "在北京学习"], "我在北京学习。"),
    ] {
        for mode in [PROSE, VERBATIM] {
            assert_eq!(replacing(text, mode, change).corrected(), expected);
        }
    }
}

#[test]
fn what_the_model_cannot_write_is_never_changed() {
    for (text, change) in [
        ("他姓𠮷，是老师。", ["\u{fffd}", ""]),
        ("他姓王，是老师。", ["王", "\u{fffd}"]),
        ("他姓王，是老师。", ["王", "[UNK]"]),
        ("价格是3.5元。", [".", "。"]),
        ("我有3个4分的题。", ["个", ""]),
        ("他买了USB线。", ["usb", "us的b"]),
        // Without its number, 天 must not move either.
        ("他3天在北京住了。", ["3天在北京住了", "在北京住了3天"]),
    ] {
        for mode in [PROSE, VERBATIM] {
            assert_eq!(replacing(text, mode, change).corrected(), text);
        }
    }
}

#[test]
fn markup_and_titles_survive() {
    let text = "# 我的的家\n\n见 [说明](a.md)，**的**很重要，运行`的的`。\n";
    let model =
        |read: String| vec![rewrite(read.replace("的的家", "的家。").replace("，的", "，"), 0.0)];
    assert_eq!(correct(text, PROSE, model).corrected(), text.replacen("的的", "的", 1));
}

#[test]
fn doubtful_and_wild_rewrites_count_only_when_plain() {
    let text = "我很喜欢的学习中文。";
    let answer = |mode, answer: &str, log_prob| {
        correct(text, mode, |_| vec![rewrite(answer.to_owned(), log_prob)])
    };
    assert_eq!(answer(PROSE, "我很喜欢学习中文。", -2.0).corrected(), text);
    assert_eq!(answer(PROSE, "天气好。", 0.0).unchecked[0].reason, Reason::Unreliable);
    assert_eq!(answer(VERBATIM, "天 气 好 。", -2.0).corrected(), "天气好。");
}

#[test]
fn m2_counts_characters() {
    let mut bytes = Vec::new();
    let mut printer = Printer::new(&mut bytes, "-", Format::M2, Layout::Lines, 1);
    printer.print(replacing("他跑的快。\n", VERBATIM, ["的", "得"])).unwrap();
    printer.finish().unwrap();
    let m2 = String::from_utf8(bytes).unwrap();
    assert!(m2.starts_with("S 他 跑 的 快 。\nA 2 3|||S|||得|||"), "{m2}");
}

/// Splices that turn a sentence into whatever a broken model might write.
fn damage() -> impl Strategy<Value = Vec<(usize, usize, String)>> {
    let junk = "([我的了，。 aB3#\n\u{fffd}]|\\[UNK\\]){0,3}";
    prop::collection::vec((0..40usize, 0..4usize, junk), 0..5)
}

fn damaged(read: &str, splices: &[(usize, usize, String)]) -> Rewrite {
    let mut text: Vec<char> = read.chars().collect();
    for (at, length, new) in splices {
        let start = at % (text.len() + 1);
        text.splice(start..text.len().min(start + length), new.chars());
    }
    rewrite(text.into_iter().collect(), 0.0)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_rewrite_in_any_mode_adds_a_space_or_touches_what_is_not_chinese(
        text in "([我的了书]{1,6}|[，。“” \n,𠮷🙂\u{200b}\u{3000}]|\r\n|USB|é|3\\.5|\\*\\*|`x`|<b>){0,40}",
        nbest in prop::collection::vec(damage(), 1..4),
        layout in prop::sample::select(&[Layout::Prose, Layout::Lines, Layout::Tokenized][..]),
        plain: bool,
    ) {
        let model = |read: String| nbest.iter().map(|splices| damaged(&read, splices)).collect();
        let correction = correct(&text, Mode { layout, plain }, model);
        let fixed = |text: &str| -> String {
            text.chars().filter(|&c| c != ' ' && (!is_editable(c) || "𠮷“”".contains(c))).collect()
        };
        for rank in 0..nbest.len() {
            prop_assert_eq!(fixed(&correction.corrected_at(rank)), fixed(&text));
            for edit in correction.edits_at(rank) {
                prop_assert!(!edit.replacement.contains(char::is_whitespace));
            }
        }
    }

    #[test]
    fn a_plain_line_of_chinese_becomes_the_models_text(
        text in "[我的了书，]{1,30}",
        answer in "[我的了书，。 ]{0,30}",
    ) {
        let correction = correct(&text, VERBATIM, |_| vec![rewrite(answer.clone(), -9.0)]);
        prop_assert_eq!(correction.corrected(), answer.replace(' ', ""));
    }
}
