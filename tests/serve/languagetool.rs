//! LanguageTool's API. `tests/clients` also runs a real client against it.

use emend_server::Limits;
use serde_json::{Value, json};

use crate::client::{Reply, form};
use crate::process::Process;
use crate::scripted::Scripted;

/// Each match's offset, length and replacement.
fn matches(reply: &Reply) -> Vec<(usize, usize, String)> {
    let read = |one: &Value| {
        let number = |key: &str| one[key].as_u64().unwrap() as usize;
        let replacement = one["replacements"][0]["value"].as_str().unwrap();
        (number("offset"), number("length"), replacement.to_owned())
    };
    reply.json()["matches"].as_array().unwrap().iter().map(read).collect()
}

/// What an editor has after it accepts every match.
fn applied(document: &str, reply: &Reply) -> String {
    let mut units: Vec<u16> = document.encode_utf16().collect();
    for (offset, length, replacement) in matches(reply).into_iter().rev() {
        assert!(length > 0);
        units.splice(offset..offset + length, replacement.encode_utf16());
    }
    String::from_utf16(&units).unwrap()
}

#[test]
fn offsets_count_utf16_and_every_field_is_there() {
    let server = Scripted::free(Limits::DEFAULT);
    let text = "🎈🎈 The 𝐀 team have a apple.";
    let language = json!({ "name": "English (US)", "code": "en-US", "confidence": 1.0 });
    let mut answer = server.client.check(&[("text", text), ("unknown", "1")]).json();
    assert_eq!(answer["software"].take()["apiVersion"], 1);
    let expected = json!({
        "software": null,
        "warnings": { "incompleteResults": false },
        "language": { "name": "English (US)", "code": "en-US", "detectedLanguage": language },
        "matches": [{
            "message": "This wording seems wrong.",
            "shortMessage": "Wording",
            "replacements": [{ "value": "an" }],
            "offset": 22,
            "length": 1,
            "context": { "text": " team have a apple.", "offset": 11, "length": 1 },
            "sentence": "The 𝐀 team have a apple.",
            "type": { "typeName": "Other" },
            "rule": {
                "id": "R_OTHER",
                "description": "Wording",
                "issueType": "grammar",
                "category": { "id": "GRAMMAR", "name": "Grammar" },
            },
            "ignoreForIncompleteSentence": false,
            "contextForSureMatch": 0,
        }],
        "sentenceRanges": [[5, 30]],
    });
    assert_eq!(answer, expected);
}

#[test]
fn markup_is_counted_and_its_reading_is_not() {
    let server = Scripted::free(Limits::DEFAULT);
    let data = json!({ "annotation": [
        { "markup": "<p>" }, { "text": "The dogs " }, { "markup": "<em>" }, { "text": "barks" },
        { "markup": "</em>" }, { "text": " at night." },
        { "markup": "</p><p title='🙂'>", "interpretAs": "\n\n" },
        { "text": "We want egg and a" }, { "markup": "&nbsp;", "interpretAs": " " },
        { "text": "apple. He wal" }, { "markup": "<br>" }, { "text": "k home." }, { "markup": "</p>" },
    ]});
    let reply = server.client.check(&[("data", &data.to_string())]);
    assert_eq!(matches(&reply)[0], (16, 5, "bark".into()));
    let document = |verb, objects| {
        format!(
            "<p>The dogs <em>{verb}</em> at night.</p><p title='🙂'>We want {objects}&nbsp;apple. He wal<br>k home.</p>"
        )
    };
    assert_eq!(applied(&document("barks", "egg and a"), &reply), document("bark", "an egg and an"));
}

#[test]
fn a_request_from_ltex_ls_is_answered() {
    let server = Process::start(&[]);
    let data = json!({ "annotation": [
        { "markup": "\\section{", "interpretAs": "" }, { "markup": "}\n", "interpretAs": "\n\n" },
        { "text": "He " }, { "markup": "\\emph{" }, { "text": "see" }, { "markup": "}" },
        { "markup": "\n", "interpretAs": " " }, { "text": "a dog." },
    ]});
    let body = form(&[
        ("motherTongue", "de-DE"),
        ("data", &data.to_string()),
        ("level", "picky"),
        ("enabledRules", "PASSIVE_VOICE"),
        ("language", "en-GB"),
    ]);
    // Java's client offers HTTP/2 in its first request.
    let headers = [
        "Connection: Upgrade, HTTP2-Settings",
        "HTTP2-Settings: AAEAAEAAAAIAAAABAAMAAABkAAQBAAAAAAUAAEAA",
        "Upgrade: h2c",
        "Accept: application/json",
        "Content-Type: application/x-www-form-urlencoded",
    ];
    let reply = server.client.send("POST /v2/check", &headers, body).reply();
    let document = "\\section{}\nHe \\emph{see}\na dog.";
    assert_eq!(applied(document, &reply), document.replace("see", "sees"));
    assert_eq!(reply.json()["matches"][0]["sentence"], "He see a dog.");
}

#[test]
fn the_parameters_choose_language_and_rules() {
    let server = Scripted::free(Limits::DEFAULT);
    let (client, text) = (server.client, "We want egg and a apple in the the park.");
    let rules = |parameters: &[(&str, &str)]| {
        let answer = client.check(&[&[("text", text)], parameters].concat()).json();
        let ids = answer["matches"].as_array().unwrap().iter().map(|one| &one["rule"]["id"]);
        String::from_iter(ids.map(|id| &id.as_str().unwrap()[..1]))
    };
    assert_eq!(rules(&[]), "MRU");
    assert_eq!(rules(&[("disabledRules", "X,R_OTHER")]), "MU");
    assert_eq!(rules(&[("disabledCategories", "GRAMMAR"), ("enabledRules", "U_OTHER")]), "U");
    assert_eq!(rules(&[("enabledOnly", "true"), ("enabledRules", "M_OTHER")]), "M");
    assert_eq!(rules(&[("enabledOnly", "true"), ("enabledCategories", "GRAMMAR")]), "MRU");
    assert_eq!(rules(&[("mode", "textLevelOnly")]), "");

    let data = json!({ "text": text, "metaData": {} }).to_string();
    let body = form(&[("data", &data), ("preferredVariants", "de-DE,en-GB")]);
    let reply = client.post("/v2/check?language=auto&c=1", body);
    assert_eq!(reply.json()["language"]["code"], "en-GB");
    assert_eq!(applied(text, &reply), client.corrected(text));
    assert!(matches(&client.get("/v2/check?language=en&text=")).is_empty());

    let first = json!({ "name": "English (US)", "code": "en", "longCode": "en-US" });
    assert_eq!(client.get("/v2/languages").json()[0], first);
    assert_eq!(client.get("/v2/info").json()["software"]["name"], "emend");
    client.get("/v2/healthcheck").expect(200, "OK");
    client.get("/v2/maxtextlength").expect(200, "2000000");
}
