//! A loopback HTTP server that answers as a test tells it to, and records what it was asked.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub headers: HashMap<String, String>,
}

pub struct Reply {
    head: String,
    body: Vec<u8>,
    stalls: bool,
}

impl Reply {
    pub fn new(status: u16) -> Reply {
        let head = format!("HTTP/1.1 {status} Status\r\nconnection: close\r\n");
        Reply { head, body: Vec::new(), stalls: false }
    }

    /// Accepts the request and never answers.
    pub fn silence() -> Reply {
        Reply { head: String::new(), body: Vec::new(), stalls: true }
    }

    pub fn header(mut self, name: &str, value: &str) -> Reply {
        self.head += &format!("{name}: {value}\r\n");
        self
    }

    pub fn body(self, body: &[u8]) -> Reply {
        self.header("content-length", &body.len().to_string()).unmeasured_body(body)
    }

    /// A body that leaves the declared length, if there is one, as it is.
    pub fn unmeasured_body(self, body: &[u8]) -> Reply {
        Reply { body: body.to_vec(), ..self }
    }

    /// Keeps the connection open after the body.
    pub fn then_stall(self) -> Reply {
        Reply { stalls: true, ..self }
    }
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(mut answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&requests);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let request = read_request(&stream);
                log.lock().unwrap().push(request.clone());
                // A client is free to hang up.
                send(&stream, &request, answer(&request)).ok();
            }
        });
        Server { url, requests }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> Request {
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
    let first = lines.next().unwrap();
    let words: Vec<&str> = first.split(' ').collect();
    let headers = lines
        .map_while(|line| line.split_once(": ").map(|(k, v)| (k.to_lowercase(), v.to_owned())))
        .collect();
    Request { method: words[0].to_owned(), path: words[1].to_owned(), headers }
}

fn send(mut stream: &TcpStream, request: &Request, reply: Reply) -> io::Result<()> {
    if !reply.head.is_empty() {
        stream.write_all(format!("{}\r\n", reply.head).as_bytes())?;
    }
    if request.method == "GET" {
        stream.write_all(&reply.body)?;
    }
    if reply.stalls {
        io::copy(&mut stream, &mut io::sink())?;
    }
    Ok(())
}
