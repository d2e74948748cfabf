//! A connection between rank 0 and another process. It carries lines of JSON, never tensors.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A host that loses power closes no sockets, so a long silence has to count as death.
pub(super) const SILENCE_LIMIT: Duration = Duration::from_secs(60);
/// A stranger cannot fill the memory with one endless line.
const LINE_LIMIT: u64 = 1 << 16;

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Hello { job: String, version: String, rank: usize, ranks: usize },
    Welcome { ticket: Vec<u8> },
    Alive,
    Failed { cause: String },
    Finished,
}

pub(super) struct Link(BufReader<TcpStream>);

impl Link {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(false)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(SILENCE_LIMIT))?;
        stream.set_write_timeout(Some(SILENCE_LIMIT))?;
        Ok(Self(BufReader::new(stream)))
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self(BufReader::new(self.0.get_ref().try_clone()?)))
    }

    /// A broken connection is left for [`Link::receive`] to report.
    pub fn send(&mut self, message: &Message) {
        if let Ok(line) = serde_json::to_string(message) {
            let _ = self.0.get_mut().write_all((line + "\n").as_bytes());
        }
    }

    pub fn receive(&mut self) -> io::Result<Message> {
        let mut line = String::new();
        self.0.by_ref().take(LINE_LIMIT).read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}
