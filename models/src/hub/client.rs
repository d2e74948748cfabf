//! The two HTTP requests that the hub answers: what a file is, and what it holds.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ureq::http::{Method, Request, Response, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::settings::Settings;
use super::{is_commit, is_plain};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 10;

pub struct Client<'a> {
    settings: &'a Settings,
    agent: Agent,
}

/// The hub's answer to a question about one file.
pub enum Lookup {
    Found(RemoteFile),
    /// Some mirrors do not say which commit lacks the file.
    Absent {
        commit: Option<String>,
    },
}

pub struct RemoteFile {
    pub commit: String,
    /// Names the contents: their SHA-256 for a large file, a git hash for a small one.
    pub etag: String,
    pub size: Option<u64>,
}

/// The cause of an error when the hub gave no answer at all.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreachable(String);

impl<'a> Client<'a> {
    pub fn new(settings: &'a Settings) -> Result<Client<'a>> {
        ensure!(
            !settings.offline,
            Unreachable("it is not cached and HF_HUB_OFFLINE is set".into())
        );
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds in seconds"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(provider))
            .build();
        let config = Agent::config_builder()
            .tls_config(tls)
            .user_agent(concat!("emend/", env!("CARGO_PKG_VERSION")))
            .accept_encoding("identity")
            .timeout_resolve(Some(CONNECT_TIMEOUT))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .http_status_as_error(false)
            // Followed by hand, because the hub describes a large file in its redirect.
            .max_redirects(0);
        // Tests talk to a loopback server, whatever proxy the developer has set.
        #[cfg(test)]
        let config = config.proxy(None);
        Ok(Client { settings, agent: config.build().new_agent() })
    }

    /// Asks about the file at `path` under the endpoint.
    pub fn look_up(&self, path: &str) -> Result<Lookup> {
        let response = self.send(Method::HEAD, path, 0)?;
        let commit = header(&response, "x-repo-commit").filter(|commit| is_commit(commit));
        let commit = commit.map(str::to_owned);
        if response.status() == StatusCode::NOT_FOUND
            && matches!(header(&response, "x-error-code"), None | Some("EntryNotFound"))
        {
            return Ok(Lookup::Absent { commit });
        }
        check_status(&response)?;

        let etag = header(&response, "x-linked-etag").or_else(|| header(&response, "etag"));
        let etag = etag.map(|etag| etag.trim_start_matches("W/").trim_matches('"'));
        // Both become file names, so a server must not be free to choose them.
        let (Some(commit), Some(etag)) = (commit, etag.filter(|etag| is_plain(etag))) else {
            bail!("{} does not answer like a Hugging Face hub", self.settings.endpoint);
        };
        let own_length = header(&response, "content-length").filter(|_| !is_redirect(&response));
        let size = header(&response, "x-linked-size").or(own_length);
        let size = size.and_then(|size| size.parse().ok());
        Ok(Lookup::Found(RemoteFile { commit, etag: etag.to_owned(), size }))
    }

    /// Opens the file at `path` from byte `start`, or from byte 0 if the server cannot skip.
    /// Returns the byte that the body starts at.
    pub fn open(&self, path: &str, start: u64) -> Result<(u64, Body)> {
        let response = self.send(Method::GET, path, start)?;
        check_status(&response)?;
        let start = if response.status() == StatusCode::PARTIAL_CONTENT { start } else { 0 };
        Ok((start, response.into_body()))
    }

    fn send(&self, method: Method, path: &str, start: u64) -> Result<Response<Body>> {
        let Settings { endpoint, token, lookup_timeout, download_timeout, .. } = self.settings;
        let is_lookup = method == Method::HEAD;
        let timeout = if is_lookup { *lookup_timeout } else { *download_timeout };
        let mut url = format!("{endpoint}/{path}");
        let hub = origin(&url).with_context(|| format!("HF_ENDPOINT is not a URL: {endpoint}"))?;

        for _ in 0..=MAX_REDIRECTS {
            let server = origin(&url).context("the server redirected to an invalid address")?;
            let mut request = Request::builder().method(&method).uri(&url);
            if let Some(token) = token.as_ref().filter(|_| server == hub) {
                request = request.header("authorization", format!("Bearer {token}"));
            }
            if start > 0 {
                request = request.header("range", format!("bytes={start}-"));
            }
            let request = request.body(()).context("HF_TOKEN has invalid characters")?;
            let request = self.agent.configure_request(request).timeout_per_read(Some(timeout));
            let response = self.agent.run(request.build()).map_err(|error| {
                Unreachable(format!("cannot reach {server} ({error}); check the network"))
            })?;

            if !is_redirect(&response) || is_lookup && header(&response, "x-linked-etag").is_some()
            {
                return Ok(response);
            }
            url = match header(&response, "location") {
                Some(path) if path.starts_with('/') => format!("{server}{path}"),
                location => location.unwrap_or_default().to_owned(),
            };
        }
        bail!("the server redirected more than {MAX_REDIRECTS} times")
    }
}

/// The scheme, host and port of `url`.
fn origin(url: &str) -> Option<String> {
    let url: Uri = url.parse().ok()?;
    Some(format!("{}://{}", url.scheme()?, url.authority()?))
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn is_redirect(response: &Response<Body>) -> bool {
    response.status().is_redirection()
}

fn check_status(response: &Response<Body>) -> Result<()> {
    let status = response.status();
    match status.as_u16() {
        200..=399 => Ok(()),
        401 | 403 | 404 => Err(anyhow!(
            "the hub answered {status}; check the model's name, and set HF_TOKEN if it is private"
        )),
        _ => Err(anyhow!("the hub answered {status}; try again later")),
    }
}
