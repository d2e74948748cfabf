//! Chinese from end to end, on a tiny BART that is laid out as the published Chinese ones are.

mod common;

use std::fs;
use std::process::Command;

use common::{TINY_BART, emend, fails, succeeds};
use emend_engine::{Device, Isa, Precision};
use emend_infer::{Corrector, Generator, Search};
use emend_models::Pretrained;
use emend_text::chinese::{is_han, is_mark};
use emend_text::segment::{Layout, Mode};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const BART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tiny-bart-chinese");

/// Of words, in traditional script, with spaces for tabs.
const TREEBANK: &str = "\
1 我們 _ PRON PRP _ 2 nsubj _ _
2 買 _ VERB VV _ 0 root _ _
3 書 _ NOUN NN _ 2 dobj _ _
4 。 _ PUNCT . _ 2 punct _ _
";
const PAIRS: &str = "1\t我们买买书。\t我们买书。\n2\t“他看猫。”\t没有错误\n";

/// A working directory that is laid out as the recipes expect.
struct Workshop(TempDir);

impl Workshop {
    fn new() -> Self {
        let (workshop, treebank) = (Self(tempdir().unwrap()), TREEBANK.replace(' ', "\t"));
        for part in ["train", "dev"] {
            workshop.write(&format!("data/ud/chinese_gsd_v1/zh-ud-{part}.conllu"), &treebank);
            workshop.write(&format!("data/nasgec/nasgec.exam.{part}.para"), PAIRS);
        }
        workshop.write("data/mucgec/MuCGEC_dev.txt", PAIRS);
        workshop
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// In `arguments`, `$bart` is the tiny model and `$recipes` the Chinese recipes' folder.
    fn command(&self, arguments: &str) -> Command {
        let recipes = format!("{ROOT}/recipes/chinese");
        let expand = |text: &str| text.replace("$bart", BART).replace("$recipes", &recipes);
        let mut command = emend();
        command.current_dir(self.0.path()).args(arguments.split_whitespace().map(expand));
        command
    }

    fn run(&self, arguments: &str) -> String {
        succeeds(&mut self.command(arguments))
    }

    /// Trains `parser` for `steps` in each stage, on the sentences as they are.
    fn train_gopar(&self, steps: usize) {
        self.run(&format!(
            "train $recipes/gopar.toml --out parser --set model.base=$bart \
             --set parser={{mixed_layers=1,arc_width=16,label_width=8}} \
             --set every_stage.max_steps={steps} --set every_stage.epochs={steps} \
             --set every_stage.validation=[] --set every_stage.head_learning_rate=3e-2 \
             --set stage.0.data.0.take=2 --set stage.1.data.0.take=1 --set stage.1.data.1.take=2 \
             --set stage.1.data.0.noise=0"
        ));
    }
}

fn generator() -> Generator {
    Generator::load(BART, &Device::cpu(Isa::best(), 1).unwrap(), Precision::F32).unwrap()
}

/// Each word's `form/head/relation`.
fn arcs(conllu: &str) -> String {
    let rows = conllu.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    Vec::from_iter(rows.filter_map(|row| Some([*row.get(1)?, row[6], row[7]].join("/")))).join(" ")
}

#[test]
fn tokens_and_decoding_match_transformers() {
    let cases = fs::read(format!("{BART}/expected.json")).unwrap();
    let files = Pretrained::open(BART, None).unwrap();
    for case in serde_json::from_slice::<Vec<Value>>(&cases).unwrap() {
        let text = case["text"].as_str().unwrap();
        let ids = files.config().unwrap().frame(&files.tokenizer().unwrap().encode(text).unwrap());
        assert_eq!(json!(ids), case["ids"]);
        let ours = &generator().rewrite(&[text], &Search::default()).unwrap()[0][0].text;
        let theirs = case["greedy"].as_str().unwrap().replace(' ', "").replace("[UNK]", "\u{fffd}");
        assert_eq!(format!("[SEP][CLS]{ours}[SEP]"), theirs);
    }
}

#[test]
fn a_chinese_model_corrects_chinese_and_an_english_one_passes_it() {
    let (workshop, text) = (Workshop::new(), "𠮷说，“他在 Café 看了了 USB 书”。\r\n");
    workshop.write("essay.txt", text);
    for options in ["", "--lines", "--plain", "--plain --lines --beam 3", "--tokenized"] {
        let corrected = workshop.run(&format!("correct essay.txt --model $bart {options}"));
        assert_eq!(corrected, text.replace("了了", "了"), "{options}");
    }
    let json = |command: &mut Command| serde_json::from_str::<Value>(&succeeds(command)).unwrap();
    let correct = || workshop.command("correct essay.txt --format json --model");
    assert_eq!(json(correct().arg(BART))["edits"][0]["type"], "R");
    assert_eq!(json(correct().arg(TINY_BART))["unchecked"][0]["reason"], "not_english");
}

#[test]
fn no_candidate_of_a_confused_model_damages_what_is_not_chinese() {
    let parts =
        ["我", "了了", "书", "猫", "𠮷", "。", "“", " ", "\n", "USB", "Café", "[UNK]", "3.5"];
    let kept = |text: &str| text.replace(|c| "我他她买看了书车在说。，".contains(c), "");
    let (mut corrector, mut rng) = (Corrector::new(generator()), ChaCha8Rng::seed_from_u64(1));
    corrector.search = Search { beam: 4, nbest: 4, ..Search::default() };
    let mut edits = 0;
    for _ in 0..60 {
        let text: String = (0..10).map(|_| *parts.choose(&mut rng).unwrap()).collect();
        let layout = *[Layout::Prose, Layout::Lines, Layout::Tokenized].choose(&mut rng).unwrap();
        corrector.mode = Mode { layout, plain: rng.random() };
        let correction = corrector.correct(&text).unwrap();
        for rank in 0..4 {
            let unspaced = |text: &str| kept(text).replace(' ', "");
            assert_eq!(unspaced(&correction.corrected_at(rank)), unspaced(&text), "{text:?}");
            for edit in correction.edits_at(rank) {
                assert!(edit.replacement.chars().all(|c| is_han(c) || is_mark(c)), "{edit:?}");
                edits += 1;
            }
        }
    }
    assert!(edits > 60, "{edits}");
}

#[test]
fn a_gopar_learns_characters_from_a_treebank_of_words() {
    let workshop = Workshop::new();
    workshop.train_gopar(120);
    workshop.write("wrong.txt", "我们买买书。\n");
    workshop.write("right.txt", "我们 买书。\n");
    let tree = "我/2/app 们/3/nsubj 买/0/root 书/3/dobj 。/3/punct";
    for layout in ["", "--lines", "--tokenized"] {
        assert_eq!(arcs(&workshop.run(&format!("parse right.txt --model parser {layout}"))), tree);
        let marked = workshop.run(&format!("detect wrong.txt --model parser {layout}"));
        assert!(
            marked.contains("买[R]") && marked.replace("[R]", "") == "我们买买书。\n",
            "{marked}"
        );
    }
    let words = TREEBANK.replace(' ', "\t").replace('們', "们").replace('買', "买");
    workshop.write("words.conllu", &words.replace('書', "书"));
    assert_eq!(arcs(&workshop.run("parse words.conllu --conllu --model parser")), tree);
    let project = "project --source wrong.txt --target right.txt --model parser";
    let projected = workshop.run(project);
    assert_eq!(arcs(&projected).matches("/R").count(), 1, "{projected}");
    assert_eq!(arcs(&workshop.run(&format!("{project} --trees words.conllu"))), arcs(&projected));
}

#[test]
fn the_recipes_go_from_treebank_and_pairs_to_scores() {
    let workshop = Workshop::new();
    workshop.train_gopar(2);
    workshop.write("essay.txt", "我在 Café 买书。");
    let small = "--set model.transformer={layers=1,width=16,heads=2,feed_forward=16} \
        --set stage.0.epochs=2 --set test.0.beam=2";
    for (name, parser) in [("transformer", ""), ("syngec", "--set model.syntax.parser=parser")] {
        let row =
            workshop.run(&format!("train $recipes/{name}.toml --out {name} {small} {parser}"));
        assert!(row.contains("MuCGEC dev"), "{row}");
        assert!(workshop.run(&format!("correct essay.txt --model {name}")).contains(" Café "));
    }
    let english = "train $recipes/syngec.toml --out other --set model.syntax.parser";
    let parser = common::tiny_parser();
    let arguments = format!("{english}={} {small}", parser.path().display());
    fails(&mut workshop.command(&arguments), "is for English");
}

#[test]
fn missing_characters_are_added_and_learned() {
    let workshop = Workshop::new();
    let recipe = format!(
        "language = 'zh'\nmodel = {{ base = '{BART}', add_characters = true }}\n[[stage]]\n\
         epochs = 60\nlearning_rate = 1e-2\ndropout = 0\n\
         data = [{{ format = 'tsv', path = 'pairs.tsv' }}]"
    );
    workshop.write("grow.toml", &recipe);
    workshop.write("pairs.tsv", "他看毛。\t他看猫。\n");
    workshop.write("essay.txt", "他看毛。\n");
    workshop.run("train grow.toml --out grown");
    assert_eq!(workshop.run("correct essay.txt --model grown"), "他看猫。\n");
    let size = |model: &str| Pretrained::open(model, None).unwrap().config().unwrap().vocab_size;
    assert_eq!(size(workshop.0.path().join("grown").to_str().unwrap()), size(BART) + 2);

    let train = |setting| workshop.command(&format!("train grow.toml --out other --set {setting}"));
    fails(&mut train("model.lora={rank=2,alpha=2}"), "add_characters needs");
    fails(&mut train("language=en"), "is for Chinese");
}
