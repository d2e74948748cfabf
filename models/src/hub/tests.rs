mod server;

use std::thread;
use std::time::Duration;

use tempfile::{TempDir, tempdir};

use super::*;
use server::{Reply, Request, Server};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const OTHER_COMMIT: &str = "ffffffffffffffffffffffffffffffffffffffff";
const FILE: &str = "model.safetensors";
const CONTENTS: &[u8] = b"hello world";
const SHA256: &str = "b94d27b9934d3e08a52e52d7da7dabfac484efe37a5380ee9088f7ace2efcde9";

/// A hub with one file, which can be read from any offset.
fn hub(request: &Request) -> Reply {
    if !request.path.ends_with(FILE) {
        return Reply::new(404);
    }
    let (status, start) = match request.headers.get("range") {
        Some(range) => (206, range["bytes=".len()..range.len() - 1].parse().unwrap()),
        None => (200, 0),
    };
    let reply = Reply::new(status).header("x-repo-commit", COMMIT);
    reply.header("etag", &format!("\"{SHA256}\"")).body(&CONTENTS[start..])
}

/// A hub whose first download goes wrong.
fn hub_failing_once(failure: Reply) -> Server {
    let mut failure = Some(failure);
    Server::start(move |request| {
        failure.take_if(|_| request.method == "GET").unwrap_or_else(|| hub(request))
    })
}

fn settings(server: &Server, home: &TempDir) -> Settings {
    let lookup = |name: &str| match name {
        "HF_HOME" => Some(home.path().into()),
        "HF_ENDPOINT" => Some(format!("{}/", server.url).into()),
        "HF_TOKEN" => Some("secret".into()),
        _ => None,
    };
    Settings::from_variables(lookup, None).unwrap()
}

fn folder_with(settings: Settings) -> Folder {
    Folder(Source::Hub(Box::new(Repository::new("owner/name", settings))))
}

fn folder(server: &Server, home: &TempDir) -> Folder {
    folder_with(settings(server, home))
}

fn assert_has_file(folder: &Folder) {
    assert_eq!(fs::read(folder.file(FILE).unwrap()).unwrap(), CONTENTS);
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, cause: &str) {
    let message = format!("{:#}", result.err().expect("an error"));
    assert!(message.contains(cause), "{message}");
}

#[test]
fn a_directory_gives_its_own_files() {
    let directory = tempdir().unwrap();
    fs::write(directory.path().join(FILE), CONTENTS).unwrap();
    let folder = Folder::locate(directory.path().to_str().unwrap()).unwrap().at_revision(COMMIT);
    assert_has_file(&folder);
    assert_eq!(folder.optional_file("config.json").unwrap(), None);
    assert_fails(folder.file("config.json"), "config.json not found in");
}

#[test]
fn a_mistyped_path_is_not_a_hub_name() {
    for path in ["", "model", "./model", "../model", "/model", "~/model", "a/b/c", "a/b/", "src/x"]
    {
        assert_fails(Folder::locate(path), "no such folder");
    }
    assert_fails(Folder::locate("Cargo.toml"), "is a file");
    assert!(is_hub_name("Some_one/t5-v1.1"));
}

#[test]
fn a_download_fills_the_standard_cache_and_happens_once() {
    let (server, home) = (Server::start(hub), tempdir().unwrap());
    let path = folder(&server, &home).file(FILE).unwrap();

    let root = home.path().join("hub/models--owner--name");
    assert_eq!(path, root.join("snapshots").join(COMMIT).join(FILE));
    assert_eq!(fs::read(root.join("blobs").join(SHA256)).unwrap(), CONTENTS);
    assert_eq!(fs::read_to_string(root.join("refs/main")).unwrap(), COMMIT);

    assert_has_file(&folder(&server, &home));
    assert_has_file(&folder(&server, &home).at_revision(COMMIT));
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_deleted_blob_is_downloaded_again() {
    let (server, home) = (Server::start(hub), tempdir().unwrap());
    let folder = folder(&server, &home);
    fs::remove_file(folder.file(FILE).unwrap().canonicalize().unwrap()).unwrap();
    assert_has_file(&folder);
}

#[test]
fn a_pinned_folder_takes_only_its_commit() {
    let (server, home) = (Server::start(hub), tempdir().unwrap());
    assert_has_file(&folder(&server, &home).at_revision(COMMIT));
    assert!(server.requests().iter().all(|request| request.path.contains(COMMIT)));
    assert_fails(folder(&server, &home).at_revision(OTHER_COMMIT).file(FILE), "the hub offers");
    assert_fails(folder(&server, &home).at_revision("..").file(FILE), "not a full commit hash");
}

#[test]
fn absence_is_remembered() {
    let (server, home) = (Server::start(hub), tempdir().unwrap());
    let folder = folder(&server, &home);
    assert_has_file(&folder);
    for _ in 0..2 {
        assert_eq!(folder.optional_file("extra.json").unwrap(), None);
        assert_eq!(server.requests().len(), 3);
    }
    assert_fails(folder.file("extra.json"), "extra.json not found in owner/name");
}

#[test]
fn offline_mode_uses_only_the_cache() {
    let (server, home) = (Server::start(hub), tempdir().unwrap());
    let offline = folder_with(Settings { offline: true, ..settings(&server, &home) });
    assert_fails(offline.file(FILE), "HF_HUB_OFFLINE");
    assert_fails(offline.clone().at_revision(COMMIT).optional_file(FILE), "HF_HUB_OFFLINE");

    assert_has_file(&folder(&server, &home));
    assert_has_file(&offline);
    assert_eq!(offline.optional_file("extra.json").unwrap(), None);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_silent_hub_times_out() {
    let (server, home) = (Server::start(|_| Reply::silence()), tempdir().unwrap());
    let lookup_timeout = Duration::from_millis(50);
    let folder = folder_with(Settings { lookup_timeout, ..settings(&server, &home) });
    assert_fails(folder.file(FILE), "model.safetensors of owner/name: cannot reach http://127.");
}

#[test]
fn a_stalled_download_times_out() {
    let stall = Reply::new(200).body(CONTENTS).unmeasured_body(b"hello").then_stall();
    let (server, home) = (hub_failing_once(stall), tempdir().unwrap());
    let download_timeout = Duration::from_millis(100);
    let impatient = folder_with(Settings { download_timeout, ..settings(&server, &home) });
    assert_fails(impatient.file(FILE), "timeout");
    assert_has_file(&folder(&server, &home));
}

#[test]
fn a_short_download_is_continued() {
    let cut = Reply::new(200).body(CONTENTS).unmeasured_body(b"hello");
    let unmeasured = Reply::new(200).unmeasured_body(b"hello");
    for (failure, cause) in [(cut, "the download stopped"), (unmeasured, "5 bytes instead of 11")] {
        let (server, home) = (hub_failing_once(failure), tempdir().unwrap());
        assert_fails(folder(&server, &home).file(FILE), cause);
        assert_has_file(&folder(&server, &home));
        assert_eq!(server.requests().last().unwrap().headers["range"], "bytes=5-");
    }
}

#[test]
fn a_server_that_cannot_resume_starts_again() {
    let home = tempdir().unwrap();
    let failing = hub_failing_once(Reply::new(200).unmeasured_body(b"hello"));
    assert_fails(folder(&failing, &home).file(FILE), "5 bytes");
    assert_has_file(&folder(&hub_failing_once(Reply::new(200).body(CONTENTS)), &home));
}

#[test]
fn a_corrupt_download_is_discarded() {
    let corrupt = Reply::new(200).body(b"jello world");
    let (server, home) = (hub_failing_once(corrupt), tempdir().unwrap());
    assert_fails(folder(&server, &home).file(FILE), "checksum");
    assert_has_file(&folder(&server, &home));
}

#[test]
fn simultaneous_first_runs_download_once() {
    let (server, home) = (Server::start(hub), tempdir().unwrap());
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_has_file(&folder(&server, &home)));
        }
    });
    assert_eq!(server.requests().iter().filter(|request| request.method == "GET").count(), 1);
}

#[test]
fn the_token_stays_with_the_hub() {
    let storage = Server::start(|_| Reply::new(200).body(CONTENTS));
    let location = format!("{}/signed", storage.url);
    let server = Server::start(move |request| match request.path.strip_prefix("/owner") {
        Some(rest) => Reply::new(307).header("location", &format!("/renamed{rest}")),
        None => Reply::new(302)
            .header("location", &location)
            .header("x-repo-commit", COMMIT)
            .header("x-linked-etag", SHA256)
            .header("x-linked-size", "11")
            .body(b"Found. Redirecting."),
    });
    let home = tempdir().unwrap();
    assert_has_file(&folder(&server, &home));
    assert!(server.requests().iter().all(|sent| sent.headers["authorization"] == "Bearer secret"));
    assert!(!storage.requests()[0].headers.contains_key("authorization"));
}

#[test]
fn refusals_and_strange_answers_name_their_cause() {
    type Answer = fn(&Request) -> Reply;
    let cases: [(Answer, &str); 6] = [
        (|_| Reply::new(401), "set HF_TOKEN"),
        (|_| Reply::new(404).header("x-error-code", "RepoNotFound"), "check the model's name"),
        (|_| Reply::new(503), "try again later"),
        (|_| Reply::new(302).header("location", "/again"), "redirected more than"),
        (|_| Reply::new(200).body(b"Sign in to this network"), "does not answer like"),
        (|_| Reply::new(200).header("x-repo-commit", COMMIT).header("etag", "../x"), "answer like"),
    ];
    for (answer, cause) in cases {
        let home = tempdir().unwrap();
        assert_fails(folder(&Server::start(answer), &home).optional_file(FILE), cause);
        assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
    }
}

#[test]
fn a_file_name_cannot_leave_the_snapshot() {
    let (server, home) = (Server::start(hub), tempdir().unwrap());
    assert_fails(folder(&server, &home).file("../model.safetensors"), "invalid file name");
    assert_eq!(
        fs::read(folder(&server, &home).file(&format!("a/{FILE}")).unwrap()).unwrap(),
        CONTENTS
    );
}
