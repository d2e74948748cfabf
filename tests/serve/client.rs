//! HTTP on a bare socket, so that a test can also break its rules.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// Only a test that has failed waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!((self.status, self.header("content-type")), (200, Some("application/json")));
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn expect(&self, status: u16, words: &str) {
        assert!(self.status == status && self.body.contains(words), "{self:?}");
    }
}

/// A connection whose answer is still to be read.
pub struct Pending(pub TcpStream);

impl Pending {
    /// Everything until the server closes the connection.
    pub fn rest(mut self) -> String {
        let mut text = String::new();
        self.0.read_to_string(&mut text).unwrap();
        text
    }

    pub fn reply(self) -> Reply {
        let text = self.rest();
        let (head, body) = text.split_once("\r\n\r\n").expect("an answer");
        Reply { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }
}

#[derive(Clone, Copy)]
pub struct Client(pub SocketAddr);

impl Client {
    pub fn raw(self, bytes: &[u8]) -> Pending {
        let mut stream = TcpStream::connect(self.0).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(bytes).unwrap();
        Pending(stream)
    }

    /// `line` is a method and a path.
    pub fn send(self, line: &str, headers: &[&str], body: impl AsRef<[u8]>) -> Pending {
        let body = body.as_ref();
        let mut head = format!("{line} HTTP/1.1\r\nContent-Length: {}\r\n", body.len());
        if !headers.iter().any(|header| header.starts_with("Host:")) {
            head += &format!("Host: {}\r\n", self.0);
        }
        head.extend(headers.iter().flat_map(|header| [header, "\r\n"]));
        self.raw(&[head.as_bytes(), b"Connection: close\r\n\r\n", body].concat())
    }

    pub fn get(self, path: &str) -> Reply {
        self.send(&format!("GET {path}"), &[], "").reply()
    }

    pub fn post(self, path: &str, body: impl AsRef<[u8]>) -> Reply {
        self.send(&format!("POST {path}"), &[], body).reply()
    }

    pub fn ask(self, text: &str) -> Pending {
        self.send("POST /v1/correct", &[], json!({ "text": text }).to_string())
    }

    #[track_caller]
    pub fn corrected(self, text: &str) -> String {
        self.ask(text).reply().json()["corrected"].as_str().unwrap().to_owned()
    }

    pub fn check(self, parameters: &[(&str, &str)]) -> Reply {
        self.post("/v2/check", form(&[&[("language", "en-US")], parameters].concat()))
    }

    #[track_caller]
    pub fn metric(self, name: &str) -> u64 {
        let (text, name) = (self.get("/metrics").body, format!("emend_{name} "));
        text.lines().find_map(|line| line.strip_prefix(&name)).expect(&text).parse().unwrap()
    }

    #[track_caller]
    pub fn await_metric(self, name: &str, value: u64) {
        eventually(|| self.metric(name) == value);
    }
}

pub fn form(parameters: &[(&str, &str)]) -> String {
    let encode = |byte: u8| match byte {
        b' ' => "+".to_owned(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let pair = |(name, value): &(&str, &str)| {
        format!("{name}={}", String::from_iter(value.bytes().map(encode)))
    };
    Vec::from_iter(parameters.iter().map(pair)).join("&")
}
