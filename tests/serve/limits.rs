//! Bad, large, slow and surplus requests, none of which may disturb another.

use std::io::Write;
use std::time::Duration;

use emend_server::Limits;

use crate::client::{Client, Pending, eventually};
use crate::scripted::Scripted;

#[track_caller]
fn assert_works(client: Client) {
    assert_eq!(client.corrected("He walk home."), "He walks home.");
}

#[test]
fn malformed_requests_get_their_cause() {
    let server = Scripted::free(Limits::DEFAULT);
    let client = server.client;
    for (body, cause) in [
        (&b"{\"text\": "[..], "EOF while parsing"),
        (b"", "EOF while parsing"),
        (b"{}", "missing field `text`"),
        (b"{\"text\": 1}", "expected a string"),
        (b"{\"text\": \"\", \"type\": true}", "unknown field `type`"),
        (b"{\"text\": \"\\ud83d\"}", "hex escape"),
        (b"{\"text\": \"caf\xe9\"}", "not valid UTF-8"),
    ] {
        let reply = client.post("/v1/correct", body);
        reply.expect(400, cause);
        assert!(reply.body.starts_with("{\"error\":"));
    }
    client.post("/v1/correct", "\u{feff}{\"text\": \"\"}\r\n").json();
    for (body, cause) in [
        (&b"text=Hi"[..], "`language` is required"),
        (b"language=de-DE&text=Hi", "auto or one of en-US"),
        (b"language=en", "exactly one of `text` and `data`"),
        (b"language=en&text=Hi&data={}", "exactly one of `text` and `data`"),
        (b"language=en&text=100%", "two hex digits"),
        (b"language=en&text=caf%E9", "not valid UTF-8"),
        (b"language=en&text=caf\xe9", "not valid UTF-8"),
        (b"language=en&data={", "not the JSON expected"),
        (b"language=en&data={}", "exactly one of `text` and `annotation`"),
        (b"language=en&data={\"annotation\":[{\"interpretAs\":\"a\"}]}", "an annotation is"),
        (&b"a&".repeat(300), "over 256 parameters"),
    ] {
        let reply = client.post("/v2/check", body);
        reply.expect(400, cause);
        assert!(reply.body.starts_with("Error: "));
    }
    let chunked = b"POST /v1/correct HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n";
    client.raw(chunked).reply().expect(400, "broken");
    client.get("/v2/words").expect(404, "Error: ");
    client.get("/v1/correct").expect(405, "{\"error\":");
    assert_works(client);
}

#[test]
fn oversized_requests_are_refused() {
    let server = Scripted::free(Limits { text_bytes: 20_000, ..Limits::DEFAULT });
    let client = server.client;
    let longest = "é".repeat(10_000);
    assert_eq!(client.corrected(&longest), longest);
    client.check(&[("text", &longest)]).json();
    let longer = longest + ".";
    client.ask(&longer).reply().expect(413, "the text is over 20000 bytes");
    client.check(&[("text", &longer)]).expect(413, "Error: the text");
    let data = format!(r#"{{"annotation":[{{"markup":"","interpretAs":"{longer}"}}]}}"#);
    client.check(&[("data", &data)]).expect(413, "Error: the text");
    client.check(&[("text", ""), ("x", &"y".repeat(70_000))]).expect(413, "the rest of the form");

    // Refused before it is sent, while it is sent, and when its length is not declared.
    let promise = b"POST /v2/check HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n";
    client.raw(promise).reply().expect(413, "the body");
    client.post("/v1/correct", vec![b' '; 10_000_000]).expect(413, "the body");
    let chunks = format!("4000\r\n{}\r\n", " ".repeat(0x4000)).repeat(7);
    let chunked =
        format!("POST /v1/correct HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{chunks}");
    client.raw(chunked.as_bytes()).reply().expect(413, "the body");
    let header = format!("Cookie: {}", "a".repeat(200_000));
    assert_eq!(client.send("GET /", &[&header], "").reply().status, 431);
    assert_works(client);
}

fn stall(client: Client) -> [Pending; 3] {
    let half_body = b"POST /v1/correct HTTP/1.1\r\nContent-Length: 50000\r\n\r\n{\"text\":";
    [&b""[..], b"POST /v1/correct HTTP/1.1\r\nHo", half_body].map(|bytes| client.raw(bytes))
}

#[test]
fn stalled_connections_time_out() {
    let server = Scripted::free(Limits { stall: Duration::from_millis(300), ..Limits::DEFAULT });
    let [silent, half_head, half_body] = stall(server.client);
    assert_eq!([silent.rest(), half_head.rest()], ["", ""]);
    half_body.reply().expect(408, "too long to arrive");
}

#[test]
fn a_client_that_never_reads_is_cut_off() {
    let mut server =
        Scripted::free(Limits { stall: Duration::from_millis(300), ..Limits::DEFAULT });
    // The answers to these are more than the sockets' buffers hold.
    let mut deaf = server.client.raw(&b"GET /page.js HTTP/1.1\r\n\r\n".repeat(2000));
    eventually(|| deaf.0.write_all(b"GET /page.js HTTP/1.1\r\n\r\n").is_err());
    server.stopper.stop();
    assert!(server.ends_well());
}

#[test]
fn stalled_connections_take_no_place_from_others() {
    let limits = Limits { text_bytes: 20_000, queue_requests: 1, ..Limits::DEFAULT };
    let server = Scripted::free(Limits { stall: Duration::from_secs(1000), ..limits });
    let client = server.client;
    let _stalled = [(); 20].map(|()| stall(client));
    let long = "\n".repeat(19_000);
    assert_eq!(client.corrected(&long), long);

    // Uploads that really use up the room for large bodies still leave the small ones theirs.
    let body = " ".repeat(90_000);
    let upload = format!("POST /v2/check HTTP/1.1\r\nContent-Length: 90001\r\n\r\n{body}");
    let mut uploads = Vec::new();
    eventually(|| {
        uploads.push(client.raw(upload.as_bytes()));
        client.post("/v1/correct", &body).status == 503
    });
    assert_works(client);
    uploads.clear();
    eventually(|| client.ask(&long).reply().status == 200);
}

#[test]
fn overload_is_refused_at_once_and_passes() {
    let limits = Limits { queue_requests: 2, text_bytes: 5000, queue_bytes: 0, ..Limits::DEFAULT };
    let mut server = Scripted::held(limits);
    let (client, long) = (server.client, "He walk home. ".repeat(200));
    let admitted = [client.ask("It is one."), client.ask("It is two."), client.ask(&long)];
    client.await_metric("queued_requests", 3);

    // The model is still held, so these cannot have waited for it.
    let refused = client.ask("It is three.").reply();
    assert_eq!((refused.status, refused.header("retry-after")), (503, Some("1")));
    client.check(&[("text", &long)]).expect(503, "Error: the server is busy");
    client.get("/health").expect(200, "\"ok\"");

    server.release_all();
    assert_eq!(admitted.map(|pending| pending.reply().status), [200; 3]);
    assert_eq!([client.metric("queued_requests"), client.metric("queued_bytes")], [0, 0]);
    assert_eq!(client.corrected(&long), long.replace("walk", "walks"));
    assert_works(client);
}

#[test]
fn a_late_answer_times_out_and_its_work_is_dropped() {
    let mut server = Scripted::held(Limits { answer: Duration::from_secs(1), ..Limits::DEFAULT });
    let client = server.client;
    let first = client.ask("It is one.");
    server.batch();
    client.check(&[("text", "It is two.")]).expect(500, "Error: the text was not finished in 1s");
    first.reply().expect(504, "not finished");
    server.release_all();
    client.await_metric("abandoned_requests_total", 1);
    assert_eq!(server.batches.try_iter().count(), 0);
}
