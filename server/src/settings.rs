//! Who may use a server, and how much of it.

use std::time::Duration;

#[derive(Clone, Default)]
pub struct Access {
    /// What a client must present to have text read, or to see the metrics.
    pub key: Option<String>,
    /// Other origins whose pages may call the server, as `https://example.org`, or `*` for all.
    pub origins: Vec<String>,
    /// Names that a `Host` header may have, beside the loopback's own. A server on another address
    /// checks that header only if there are some.
    pub hosts: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// The longest text in one request.
    pub text_bytes: usize,
    /// The most short texts that are waiting or in progress, and apart from them the most long ones.
    pub queue_requests: usize,
    /// The most bytes in all those long texts. One text of the greatest length always fits.
    pub queue_bytes: usize,
    /// How long a request may wait for its answer.
    pub answer: Duration,
    /// How long a client may take over its headers or its body, or pause in reading the answer.
    pub stall: Duration,
    /// How many sentences' results are remembered.
    pub cache_sentences: usize,
}

impl Limits {
    /// Sized for the default model on two cores.
    pub const DEFAULT: Self = Self {
        text_bytes: 2_000_000,
        queue_requests: 256,
        queue_bytes: 4_000_000,
        answer: Duration::from_secs(900),
        stall: Duration::from_secs(30),
        cache_sentences: 20_000,
    };

    /// A form spends up to three bytes on one of text. The rest is for annotations.
    pub(crate) fn body_bytes(&self) -> usize {
        4 * self.text_bytes + crate::body::SMALL_BYTES
    }

    pub(crate) fn upload_bytes(&self) -> usize {
        8 * self.body_bytes()
    }
}
