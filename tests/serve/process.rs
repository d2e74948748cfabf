//! The executable as a server: starting, logging and stopping.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStderr, Command, Stdio};

use crate::client::{Client, Pending};
use crate::common::{TINY_BART, emend, fails};

pub fn serve(mut emend: Command, flags: &[&str]) -> Command {
    emend.args(["serve", "--port", "0", "--threads", "1", "--model", TINY_BART]).args(flags);
    emend.env_remove("EMEND_API_KEY");
    emend
}

pub struct Process {
    child: Child,
    log: BufReader<ChildStderr>,
    pub client: Client,
}

impl Process {
    pub fn start(flags: &[&str]) -> Self {
        Self::spawn(&mut serve(emend(), flags))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut log, mut notes) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        let address = loop {
            assert!(log.read_line(&mut notes).unwrap() > 0, "{notes}");
            if let Some((_, address)) = notes.split_once("listening on http://") {
                break address.trim().parse().unwrap();
            }
        };
        Self { child, log, client: Client(address) }
    }

    fn terminate(&self) {
        let kill = format!("kill -TERM {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    fn read_note(&mut self) -> String {
        let mut line = String::new();
        self.log.read_line(&mut line).unwrap();
        line
    }

    /// The exit status, and all that has been printed and not yet read.
    fn finish(&mut self) -> (Option<i32>, String) {
        let mut printed = String::new();
        self.log.read_to_string(&mut printed).unwrap();
        self.child.stdout.take().unwrap().read_to_string(&mut printed).unwrap();
        (self.child.wait().unwrap().code(), printed)
    }

    #[cfg(target_os = "linux")]
    pub fn threads(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap().count()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A request that the server has begun to read, as its `100 Continue` shows.
fn begin_request(client: Client, length: usize) -> Pending {
    let head = format!(
        "POST /v1/correct HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {length}\r\n\r\n"
    );
    let mut pending = client.raw(head.as_bytes());
    let mut interim = [0; 25];
    pending.0.read_exact(&mut interim).unwrap();
    assert!(interim.starts_with(b"HTTP/1.1 100 "));
    pending
}

#[test]
fn sigterm_finishes_the_requests_in_flight() {
    let mut server = Process::start(&["--stall-timeout", "1000"]);
    let client = server.client;
    assert!(client.0.ip().is_loopback());
    let body = r#"{"text":"He see a dog."}"#;
    let idle = client.raw(b"");
    let mut in_flight = begin_request(client, body.len());
    server.terminate();
    assert!(server.read_note().contains("finishing"));
    assert_eq!(idle.rest(), "");
    in_flight.0.write_all(body.as_bytes()).unwrap();
    assert_eq!(in_flight.reply().json()["corrected"], "He sees a dog.");
    assert_eq!(server.finish(), (Some(0), String::new()));
}

#[test]
fn a_second_signal_drops_them() {
    let mut server = Process::start(&["--stall-timeout", "1000"]);
    let in_flight = begin_request(server.client, 99);
    server.terminate();
    server.read_note();
    server.terminate();
    assert_eq!(in_flight.rest(), "");
    assert_eq!(server.finish(), (Some(1), "error: stopped with requests in flight\n".into()));
}

#[test]
fn no_text_is_logged_or_counted() {
    let mut server = Process::start(&[]);
    let client = server.client;
    client.corrected("He see a Quokka.");
    client.get("/v2/check?language=en&text=Quokka").json();
    client.get("/Quokka").expect(404, "");
    client.post("/v1/correct", r#"{"types": "Quokka"}"#).expect(400, "");
    client.check(&[("data", "Quokka")]).expect(400, "");
    client.send("GET /", &["Host: Quokka"], "").reply().expect(403, "");
    client.raw(b"Quokka \x01\r\n\r\n").reply().expect(400, "");
    assert_eq!(client.metric(r#"requests_total{route="/v2/check",status="400"}"#), 1);
    assert!(!client.get("/metrics").body.contains("Quokka"));
    server.terminate();
    assert_eq!(server.finish(), (Some(0), "note: finishing the requests in flight\n".into()));
}

#[test]
fn a_taken_port_is_named() {
    let server = Process::start(&[]);
    let port = server.client.0.port().to_string();
    fails(emend().args(["serve", "--model", TINY_BART, "--port", &port]), &format!("port {port}"));
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn health_names_the_gpu_that_answers() {
    let server = Process::spawn(&mut serve(crate::common::simulated(), &["--device", "cuda"]));
    assert_eq!(server.client.corrected("He see a dog."), "He sees a dog.");
    server.client.get("/health").expect(200, "cuda:0 (CUDA simulator");
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_bundle_serves_its_models_on_either_device() {
    use crate::common::{succeeds, tiny_parser};

    let (folder, parser) = (tempfile::tempdir().unwrap(), tiny_parser());
    let (bundle, mut make) = (folder.path().join("emend"), emend());
    make.args(["bundle", "--threads", "1", "--model", TINY_BART, "--parser"]).arg(parser.path());
    succeeds(make.arg("--out").arg(&bundle));
    drop(parser);

    let mut bare = Command::new(&bundle);
    bare.env_clear();
    let mut simulated = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda-sim/run"));
    simulated.arg(&bundle).env_remove("CUDA_VISIBLE_DEVICES").env_remove("EMEND_API_KEY");
    for (mut command, device) in [(bare, "cpu"), (simulated, "cuda")] {
        command.args(["serve", "--port", "0", "--threads", "1", "--device", device]);
        let server = Process::spawn(command.current_dir(&folder));
        assert_eq!(server.client.corrected("He see a dog."), "He sees a dog.");
        server.client.post("/v1/parse", r#"{"text":"He see."}"#).expect(200, "see");
        server.client.get("/health").expect(200, device);
    }
}
