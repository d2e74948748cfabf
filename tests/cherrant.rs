//! `emend edits --lang zh` and `score cherrant`, from end to end.

mod common;

use std::fs;
use std::process::Command;

use common::{emend, fails, succeeds};
use serde_json::Value;
use tempfile::TempDir;

const GOLD: &str = "1\t他在见\t他再见\t无法标注\n2\t猫和\t和狗\t没有错误\n";

fn files() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let too_long = format!("{GOLD}3\t{}\t{}\n", "猫".repeat(1_001), "狗".repeat(1_000));
    for (name, text) in [
        ("gold", GOLD),
        ("source", "\u{feff}他 在见\r\n猫和\r\n\r\n"),
        ("first", "他再見\n和狗\n"),
        ("second", "无法标注\n猫和\n"),
        ("long", &too_long),
        ("cilin.txt", "Aa01A01= 猫 和 狗\n"),
        ("confusion_dict.txt", "一 二\n"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

fn command(folder: &TempDir, args: &str) -> Command {
    let mut command = emend();
    command.args(args.split(' ')).current_dir(folder);
    command
}

#[test]
fn columns_and_bare_lines_give_the_same_m2() {
    let expected = "\
        S 他 在 见\n\
        T0-A0 他 再 见\n\
        A 1 2|||S|||再|||REQUIRED|||-NONE-|||0\n\
        T1 无法标注\n\
        A -1 -1|||NA|||-NONE-|||REQUIRED|||-NONE-|||1\n\n\
        S 猫 和\n\
        T0-A0 和 狗\n\
        A 0 1|||R|||-NONE-|||REQUIRED|||-NONE-|||0\n\
        A 2 2|||M|||狗|||REQUIRED|||-NONE-|||0\n\
        T1 没有错误\n\
        A -1 -1|||noop|||-NONE-|||REQUIRED|||-NONE-|||1\n\n";
    let folder = files();
    for inputs in [
        "gold",
        "source --target first second",
        "gold --target first second",
        "source --target gold",
    ] {
        let args = format!("edits --lang zh --source {inputs}");
        assert_eq!(succeeds(&mut command(&folder, &args)), expected, "{inputs}");
    }
}

#[test]
fn the_tables_cut_both_hypothesis_and_gold() {
    let folder = files();
    for (option, edits, substitutions) in [("", 3, 1), (" --tables .", 2, 2)] {
        let args = format!("score cherrant --hyp first --gold gold --json{option}");
        let score: Value = serde_json::from_str(&succeeds(&mut command(&folder, &args))).unwrap();
        assert_eq!(score["f"], 1.0);
        assert_eq!(score["gold"], edits);
        assert_eq!(score["types"]["S"]["correct"], substitutions);
    }
}

#[test]
fn bad_input_prints_one_error_and_nothing_else() {
    let folder = files();
    for (args, cause) in [
        ("edits --lang zh --source long", "long, line 3: too long to align"),
        ("edits --lang zh --source source", "source has no columns of corrections"),
        (
            "edits --lang zh --source long --target first",
            "line counts differ: 3 in long, 2 in first",
        ),
        ("edits --source source --target first --tables .", "--tables is for Chinese"),
        ("score cherrant --hyp first --gold long", "long, line 3: too long to align"),
        ("score cherrant --hyp first --gold gold --tables nowhere", "cilin.txt"),
    ] {
        fails(&mut command(&folder, args), cause);
    }
}
