//! What the model is given, and in which order.

use std::net::Shutdown;

use emend_server::Limits;

use crate::client::Pending;
use crate::scripted::Scripted;

fn document(sentences: usize) -> String {
    (0..sentences).map(|day| format!("He walk home on day {day}. ")).collect()
}

/// Holds the model in a sentence so long that it does not seem slow, which would shrink its batches.
fn occupy(server: &Scripted) -> Pending {
    let pending = server.client.ask(&format!("It is {}.", "unquestionably ".repeat(30)));
    server.batch();
    pending
}

#[test]
fn waiting_requests_share_a_batch_and_stopping_finishes_them() {
    let mut server = Scripted::held(Limits::DEFAULT);
    let client = server.client;
    let first = occupy(&server);
    let texts = ["He walk in.", "He walk out.", "He walk up."];
    let others = texts.map(|text| client.ask(text));
    client.await_metric("queued_requests", 4);
    server.stopper.stop();
    server.release_all();

    let mut batch = server.batch();
    batch.sort();
    assert_eq!(batch, texts);
    first.reply().json();
    for (pending, text) in others.into_iter().zip(texts) {
        assert_eq!(pending.reply().json()["corrected"], text.replace("walk", "walks"));
    }
    assert!(server.ends_well());
}

#[test]
fn a_short_text_overtakes_a_long_one_on_a_single_line() {
    let mut server = Scripted::held(Limits::DEFAULT);
    let (client, text) = (server.client, document(1000));
    let long = client.ask(&text);
    assert!(server.batch().len() < 100);
    let short = client.ask("He walk home.");
    client.await_metric("queued_requests", 2);
    server.release();
    assert_eq!(server.batch(), ["He walk home."]);
    server.release();
    assert_eq!(short.reply().json()["corrected"], "He walks home.");

    assert_eq!(client.metric("queued_requests"), 1);
    server.release_all();
    assert_eq!(long.reply().json()["corrected"], text.replace("walk", "walks"));
}

#[test]
fn long_texts_share_their_turns() {
    let mut server = Scripted::held(Limits::DEFAULT);
    let _first = server.client.ask(&document(1000));
    server.batch();
    let _second = server.client.ask(&document(1000).replace("day", "night"));
    server.client.await_metric("queued_requests", 2);
    server.release_all();
    let nights = |batch: &[String]| batch.iter().filter(|one| one.contains("night")).count();
    let batch = server.batches.iter().find(|batch| nights(batch) > 0).unwrap();
    assert!(batch.len().abs_diff(2 * nights(&batch)) <= 1, "{batch:?}");
}

#[test]
fn work_for_a_client_that_has_gone_is_dropped() {
    let mut server = Scripted::held(Limits::DEFAULT);
    let client = server.client;
    let gone = client.ask(&document(1000));
    server.batch();
    gone.0.shutdown(Shutdown::Write).unwrap();
    assert_eq!(gone.rest(), "");
    server.release_all();
    client.await_metric("queued_requests", 0);
    client.await_metric("abandoned_requests_total", 1);
    assert_eq!(server.batches.try_iter().count(), 0);
}

#[test]
fn only_edited_sentences_are_checked_again() {
    let read = |server: &Scripted, text: &str| {
        assert_eq!(server.client.corrected(text), text.replace("walk", "walks"));
        server.batches.try_iter().flatten().collect::<Vec<_>>()
    };
    let (text, server) = (document(200), Scripted::free(Limits::DEFAULT));
    assert_eq!(read(&server, &text).len(), 200);
    let edited = "\n\n".to_owned() + &text.replace("day 7.", "that day.");
    assert_eq!(read(&server, &edited), ["He walk home on that day."]);

    for cache_sentences in [0, 5] {
        let server = Scripted::free(Limits { cache_sentences, ..Limits::DEFAULT });
        read(&server, &text);
        assert_eq!(server.client.metric("cache_sentences"), cache_sentences as u64);
        assert_eq!(read(&server, &document(1)).len(), 1);
    }
}

#[test]
fn the_cache_keeps_each_writers_style() {
    let server = Scripted::free(Limits::DEFAULT);
    for mark in ['’', '\'', '’'] {
        let corrected = server.client.corrected(&format!("It{mark}s late. We dont mind."));
        assert_eq!(corrected, format!("It{mark}s late. We don{mark}t mind."));
    }
}

#[test]
fn a_text_that_breaks_the_model_fails_alone() {
    let mut server = Scripted::held(Limits::DEFAULT);
    let client = server.client;
    let _first = occupy(&server);
    let waiting = ["It panics.", "He walk home.", "It fails."].map(|text| client.ask(text));
    client.await_metric("queued_requests", 4);
    server.release_all();
    assert_eq!(server.batch().len(), 3);
    assert_eq!(waiting.map(|pending| pending.reply().status), [500, 200, 500]);
    client.get("/health").expect(200, "\"device\":\"script\"");
}

#[test]
fn health_fails_after_a_device_fault() {
    let server = Scripted::free(Limits::DEFAULT);
    let client = server.client;
    client.ask("It faults.").reply().expect(503, "the device has failed");
    client.get("/health").expect(503, "it fell over");
    client.get("/v2/healthcheck").expect(503, "Error: ");
    client.ask("He walk home.").reply().expect(503, "the device has failed");
    assert_eq!((client.metric("device_failed"), server.batches.try_iter().count()), (1, 1));
}
