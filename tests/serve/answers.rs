//! The native API against the command line.

use std::{fs, thread};

use serde_json::{Value, json};

use crate::common::{TINY_BART, emend, succeeds, tiny_parser};
use crate::process::Process;

const TEXTS: [&str; 6] = [
    "He see a dog.",
    "\u{feff}# Our trip\r\n\r\n\t- She like a apple.  \r\n\r\nThey want two\r\ncat. We need the the book today.",
    "The cat wants egg 🙂. Das ist nicht mein Hund und ich auch nicht.\n```\nHe see a dog.\n```\n",
    "See https://example.org/a_b?q=teh and `cfg[\"n\"] < 2^8`. They don’t like a owl. He see a dog.",
    " \n",
    "",
];

/// Prefers the candidate with the fewest new words.
const RERANKER: &str =
    "format_version = 1\nbeam = 3\nplain = false\nspelling = true\nper_word = false
[weights]\ncorrector = 1\nlanguage_model = 0\nclassifier = 0
substitutions = 0\ndeletions = 0\ninsertions = -99\nlength = 0";

fn command_line(arguments: &[&str], text: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    succeeds(emend().args(arguments).args(["--threads", "1"]).arg(file.path()))
}

#[test]
fn corrections_are_the_command_lines_under_each_flag() {
    let folder = tiny_parser();
    let parser = folder.path().to_str().unwrap();
    let reranker = folder.path().join("reranker.toml");
    fs::write(&reranker, RERANKER).unwrap();
    let mut seen = Vec::new();
    for flags in [
        &["--parser", parser][..],
        &["--beam", "3", "--threshold", "0.99", "--precision", "f32"],
        &["--plain"],
        &["--rerank", reranker.to_str().unwrap()],
    ] {
        let correct = [&["correct", "--format", "json", "--model", TINY_BART], flags].concat();
        let expected: Vec<Value> =
            TEXTS.map(|text| serde_json::from_str(&command_line(&correct, text)).unwrap()).into();
        assert!(!seen.contains(&expected), "{flags:?} change nothing");

        // The texts share batches, and the second time round they come from the cache.
        let server = Process::start(flags);
        for _ in 0..2 {
            let answers = TEXTS.map(|text| {
                let (client, body) = (server.client, json!({ "text": text, "types": true }));
                thread::spawn(move || client.post("/v1/correct", body.to_string()).json())
            });
            for (answer, expected) in answers.into_iter().zip(&expected) {
                let mut answer = answer.join().unwrap();
                answer.as_object_mut().unwrap().remove("sentences").unwrap();
                for edit in answer["edits"].as_array_mut().unwrap() {
                    edit.as_object_mut().unwrap().remove("message").unwrap();
                }
                assert_eq!(&answer, expected, "{flags:?}");
            }
        }
        assert!(server.client.metric("cache_hits_total") > 0);
        seen.push(expected);
    }
}

#[test]
fn types_are_left_out_unless_asked_for() {
    let server = Process::start(&[]);
    let edit =
        |body: Value| server.client.post("/v1/correct", body.to_string()).json()["edits"][0].take();
    assert_eq!(edit(json!({ "text": TEXTS[0], "types": true }))["type"], "R:OTHER");
    let bare = edit(json!({ "text": TEXTS[0] }));
    assert_eq!([&bare["replacement"], &bare["type"]], [&json!("sees"), &Value::Null]);
    server.client.post("/v1/parse", r#"{"text":"Hi."}"#).expect(501, "--parser");
}

#[test]
fn trees_are_the_command_lines() {
    let folder = tiny_parser();
    let parser = folder.path().to_str().unwrap();
    let server = Process::start(&["--parser", parser]);
    let parse = |body: Value| server.client.post("/v1/parse", body.to_string());
    let text = "🙂 He see a dog.\n\nWe <script>alert(1)</script> can't\r\ngo.";
    for (format, flags) in [("conllu", &[][..]), ("svg", &[]), ("conllu", &["--no-error-labels"])] {
        let arguments = [&["parse", "--model", parser, "--format", format], flags].concat();
        let body = json!({ "text": text, "format": format, "error_labels": flags.is_empty() });
        assert_eq!(parse(body).body, command_line(&arguments, text));
    }
    let picture = parse(json!({ "text": text, "format": "svg" }));
    assert_eq!(picture.header("content-type"), Some("image/svg+xml"));
    assert!(picture.body.contains("&lt;") && !picture.body.contains("<script"));

    let second = &parse(json!({ "text": text })).json()["sentences"][1];
    assert_eq!([&second["start"], &second["end"]], [text.find("We").unwrap(), text.len()]);
    assert_eq!(second["words"][0]["form"], "We");

    let rule = format!("Totals follow {} and they looks fine.", "=~".repeat(1500));
    let tree = parse(json!({ "text": rule })).json()["sentences"][0]["words"].take();
    assert_eq!(tree.as_array().unwrap().iter().filter(|word| word["head"] == 0).count(), 1);
    parse(json!({ "text": "and so on ".repeat(500) })).expect(413, "a sentence is over 4096");
    parse(json!({ "text": "Go. ".repeat(20_000) })).expect(413, "over 50000");
}

#[test]
fn a_chinese_model_serves_chinese() {
    let model = format!("{TINY_BART}-chinese");
    let mut command = emend();
    command.args(["serve", "--port", "0", "--threads", "1", "--model", &model]);
    let server = Process::spawn(command.env_remove("EMEND_API_KEY"));
    let text = "他说：“我在 K9 Café 买了了一个。”";
    assert_eq!(server.client.corrected(text), command_line(&["correct", "--model", &model], text));
    assert_eq!(server.client.get("/v2/languages").json()[0]["longCode"], "zh-CN");
    server.client.check(&[("text", text)]).expect(400, "one of zh-CN");
}

#[test]
#[cfg(target_os = "linux")]
fn a_repetitive_log_is_finished_on_the_same_threads() {
    let server = Process::start(&["--max-text", "100000"]);
    let (client, line) = (server.client, "at worker.run(task.rs:17) retry 3 of 9\n");
    client.ask(&line.repeat(50_000)).reply().expect(413, "bytes long");
    let log = client.ask(&line.repeat(2000));
    assert_eq!(client.corrected("He see a dog."), "He sees a dog.");
    assert_eq!(server.threads(), 2);
    assert_eq!(log.reply().json()["corrected"], line.repeat(2000));
}
