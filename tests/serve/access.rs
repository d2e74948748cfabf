//! Hosts, origins and the API key. The foreign names are only ever header values.

use std::fs;

use crate::common::{emend, fails};
use crate::process::{Process, serve};

const CHECK: &str = "GET /v2/check?language=en&text=Hi";
const ALLOWED: &str = "access-control-allow-origin";

#[test]
fn only_the_servers_own_hosts_are_answered() {
    let server = Process::start(&["--allow-host", "Emend.test"]);
    let status =
        |line, host: &str| server.client.send(line, &[&format!("Host: {host}")], "").reply().status;
    for host in ["localhost", "LOCALHOST:8081", "127.0.0.1:1", "[::1]:8081", "emend.test:443"] {
        assert_eq!(status(CHECK, host), 200, "{host}");
    }
    for host in ["other.test", "localhost.other.test", "127.0.0.1.other.test", "192.0.2.1", ""] {
        let statuses = [CHECK, "GET /", "GET /metrics", "GET /none"].map(|line| status(line, host));
        assert_eq!(statuses, [403; 4], "{host}");
    }
}

#[test]
fn other_origins_get_nothing_unless_allowed() {
    let server = Process::start(&["--allow-origin", "https://friend.test/"]);
    let send = |line, headers: &[&str]| server.client.send(line, headers, "").reply();
    let preflight =
        |origin| send("OPTIONS /v1/correct", &[origin, "Access-Control-Request-Method: POST"]);
    for origin in ["Origin: https://other.test", "Origin: null", "Origin: http://127.0.0.1:1"] {
        for reply in [send(CHECK, &[origin]), preflight(origin)] {
            reply.expect(403, "--allow-origin");
            assert_eq!(reply.header(ALLOWED), None);
        }
    }
    send(CHECK, &["Sec-Fetch-Site: cross-site"]).expect(403, "Error: ");
    let linked = send("GET /", &["Sec-Fetch-Site: cross-site"]);
    linked.expect(200, "<textarea");
    assert!(linked.header("content-security-policy").unwrap().contains("default-src 'none'"));
    assert_eq!(server.client.metric("batch_sentences_count"), 0);

    let friend = "Origin: https://friend.test";
    for reply in [send(CHECK, &[friend, "Sec-Fetch-Site: cross-site"]), preflight(friend)] {
        assert_eq!((reply.status, reply.header(ALLOWED)), (200, Some("https://friend.test")));
    }
    assert_eq!(send(CHECK, &[&format!("Origin: http://{}", server.client.0)]).status, 200);

    let open = Process::start(&["--allow-origin", "*"]);
    let reply = open.client.send(CHECK, &["Origin: https://other.test"], "").reply();
    assert_eq!(reply.header(ALLOWED), Some("https://other.test"));
}

#[test]
fn a_key_is_needed_for_text_and_metrics() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "\u{feff}s3cret\r\n").unwrap();
    let from_file = Process::start(&["--api-key-file", file.path().to_str().unwrap()]);
    let from_variable = Process::spawn(serve(emend(), &[]).env("EMEND_API_KEY", "s3cret"));
    for client in [from_file.client, from_variable.client] {
        let status = |line, header| client.send(line, &[header], r#"{"text":""}"#).reply().status;
        for line in [CHECK, "POST /v1/correct", "POST /v1/parse", "GET /metrics"] {
            for wrong in ["Accept: */*", "Authorization: Bearer s3cre", "Authorization: Basic ="] {
                assert_eq!(status(line, wrong), 401, "{line} {wrong}");
            }
            for right in ["Authorization: Bearer s3cret", "Authorization: Basic bWU6czNjcmV0"] {
                assert_eq!(status(line, right), if line.ends_with("parse") { 501 } else { 200 });
            }
        }
        client.check(&[("text", "Hi"), ("apiKey", "s3cret")]).json();
        client.check(&[("text", "Hi"), ("apiKey", "")]).expect(401, "Error: the API key");
        for path in ["/", "/health", "/v2/languages"] {
            assert_eq!(client.get(path).status, 200);
        }
    }
}

#[test]
fn unsafe_settings_are_refused() {
    for (flags, cause) in [
        (["--host", "0.0.0.0"], "or add --open"),
        (["--allow-origin", "friend.test"], "a scheme and a host"),
        (["--allow-host", "friend.test:80"], "without a scheme or a port"),
    ] {
        let output = serve(emend(), &flags).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
    fails(serve(emend(), &[]).env("EMEND_API_KEY", " "), "EMEND_API_KEY: an API key is one word");
    fails(&mut serve(emend(), &["--api-key-file", "no-such-file"]), "no-such-file: ");
}
