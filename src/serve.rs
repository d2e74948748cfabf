//! `emend serve`

use std::io::{self, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, panic};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use emend_server::{Access, Limits, Models, Server};
use emend_text::segment::Layout;

use crate::correct::CorrectorOptions;
use crate::options::{misuse, note};

/// The key is never an argument, which every user of the host could read.
const KEY_VARIABLE: &str = "EMEND_API_KEY";

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on. Any but a loopback one needs an API key, or --open
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port to listen on; 0 takes a free one
    #[arg(long, default_value_t = 8081)]
    port: u16,
    #[command(flatten)]
    corrector: CorrectorOptions,
    #[command(flatten, next_help_heading = "Access")]
    access: AccessOptions,
    #[command(flatten, next_help_heading = "Limits")]
    limits: LimitOptions,
}

#[derive(clap::Args)]
struct AccessOptions {
    /// Require the API key in this file [default: the value of EMEND_API_KEY, if it is set]
    #[arg(long, value_name = "FILE")]
    api_key_file: Option<PathBuf>,
    /// Serve a public address without an API key
    #[arg(long, conflicts_with = "api_key_file")]
    open: bool,
    /// Let pages of this origin call the server, or those of all with `*`. Repeat it for several
    #[arg(long, value_name = "ORIGIN", value_parser = origin)]
    allow_origin: Vec<String>,
    /// Answer to this name in a Host header, as behind a proxy. Repeat it for several
    #[arg(long, value_name = "NAME", value_parser = host_name)]
    allow_host: Vec<String>,
}

#[derive(clap::Args)]
struct LimitOptions {
    /// The longest text in one request
    #[arg(long, value_name = "BYTES", value_parser = value_parser!(u32).range(1..=50_000_000))]
    #[arg(default_value_t = Limits::DEFAULT.text_bytes as u32)]
    max_text: u32,
    /// The most short texts waiting or in progress, and the most long ones
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value_t = Limits::DEFAULT.queue_requests as u32)]
    max_queue: u32,
    /// The most bytes in those long texts together; never less than --max-text
    #[arg(long, value_name = "BYTES", default_value_t = Limits::DEFAULT.queue_bytes as u32)]
    max_queue_bytes: u32,
    /// How long a request may wait for its answer
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value_t = Limits::DEFAULT.answer.as_secs() as u32)]
    timeout: u32,
    /// How long a client may take over its headers or its body, or pause in reading the answer
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value_t = Limits::DEFAULT.stall.as_secs() as u32)]
    stall_timeout: u32,
    /// How many sentences' results to remember; 0 turns the cache off
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=10_000_000))]
    #[arg(default_value_t = Limits::DEFAULT.cache_sentences as u32)]
    cache: u32,
}

fn origin(text: &str) -> Result<String, &'static str> {
    let text = text.trim_end_matches('/');
    let is_origin = text.split_once("://").is_some_and(|(_, host)| !host.contains(['/', '*']));
    (is_origin || text == "*")
        .then(|| text.to_owned())
        .ok_or("expected * or a scheme and a host, as in https://example.org")
}

fn host_name(text: &str) -> Result<String, &'static str> {
    let has_port = text.rsplit(']').next().is_some_and(|end| end.contains(':'));
    (!has_port && !text.contains(['/', '*']))
        .then(|| text.to_owned())
        .ok_or("expected a name without a scheme or a port, as in example.org")
}

impl AccessOptions {
    fn get(self, address: SocketAddr) -> Result<Access> {
        let key = self.key()?;
        if key.is_none() && !self.open && !address.ip().to_canonical().is_loopback() {
            misuse(format!(
                "other machines can reach {}: give an API key with --api-key-file or \
                 {KEY_VARIABLE}, or add --open",
                address.ip()
            ));
        }
        Ok(Access { key, origins: self.allow_origin, hosts: self.allow_host })
    }

    fn key(&self) -> Result<Option<String>> {
        let (text, source) = match (&self.api_key_file, env::var_os(KEY_VARIABLE)) {
            (Some(path), _) => {
                let name = path.display().to_string();
                (fs::read_to_string(path).with_context(|| name.clone())?, name)
            }
            (None, Some(value)) => (value.to_string_lossy().into_owned(), KEY_VARIABLE.to_owned()),
            (None, None) => return Ok(None),
        };
        let key = text.trim_start_matches('\u{feff}').trim();
        ensure!(
            !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic()),
            "{source}: an API key is one word of ASCII letters, digits and marks"
        );
        Ok(Some(key.to_owned()))
    }
}

impl LimitOptions {
    fn get(&self) -> Limits {
        Limits {
            text_bytes: self.max_text as usize,
            queue_requests: self.max_queue as usize,
            queue_bytes: self.max_queue_bytes as usize,
            answer: Duration::from_secs(self.timeout.into()),
            stall: Duration::from_secs(self.stall_timeout.into()),
            cache_sentences: self.cache as usize,
        }
    }
}

pub fn run(Args { host, port, mut corrector, access, limits }: Args) -> Result<()> {
    let reranker = corrector.settle(NonZeroUsize::MIN)?;
    let failure = || format!("cannot listen on {host}, port {port}");
    let mut addresses =
        (host.trim_matches(['[', ']']), port).to_socket_addrs().with_context(failure)?;
    let address = addresses.next().with_context(failure)?;
    let server = Server::bind(address, access.get(address)?, limits.get()).with_context(failure)?;

    let (corrector, parser) =
        corrector.load(reranker, Layout::Prose, NonZeroUsize::MIN, |_| true)?;
    // Settings that no text can work with fail here, and the first client does not wait for pages.
    corrector.correct("It works. 可以用。")?;
    let device = corrector.rewriter.device().to_string();

    // A panic's message may quote a user's text.
    panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        let _ = writeln!(io::stderr(), "error: a bug at {place}");
    }));
    #[cfg(unix)]
    server.stop_on_signals()?;
    note(format_args!("listening on http://{}", server.address()?));
    Ok(server.run(&Models { corrector, parser, device })?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_address_is_served_with_a_key_or_openly() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "secret").unwrap();
        let access = |api_key_file, open| {
            let options =
                AccessOptions { api_key_file, open, allow_origin: vec![], allow_host: vec![] };
            options.get(([0, 0, 0, 0], 0).into())
        };
        assert_eq!(access(Some(file.path().into()), false).unwrap().key.unwrap(), "secret");
        assert!(access(None, true).is_ok());
    }
}
