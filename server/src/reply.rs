//! Answers in JSON, and refusals in each API's own form.

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::json;

pub const JSON: &str = "application/json";

pub fn json(value: &impl Serialize) -> Response {
    let body = serde_json::to_vec(value).expect("every key is a string");
    ([(CONTENT_TYPE, JSON)], body).into_response()
}

/// Why a request gets no answer.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: StatusCode,
    message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn malformed(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn too_long(what: &str, limit: usize) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, format!("{what} is over {limit} bytes long"))
    }

    pub fn busy() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the server is busy; try again shortly")
    }

    pub fn device_fault() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the device has failed; restart the server")
    }

    pub fn internal() -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the server failed on this text")
    }

    /// In the form of the API that `path` belongs to.
    pub fn at(self, path: &str) -> Response {
        if path.starts_with("/v2/") { self.into_plain_text() } else { self.into_response() }
    }

    /// As LanguageTool refuses. Its status for a time-out is 500.
    pub fn into_plain_text(mut self) -> Response {
        if self.status == StatusCode::GATEWAY_TIMEOUT {
            self.status = StatusCode::INTERNAL_SERVER_ERROR;
        }
        self.with_body(format!("Error: {}\n", self.message))
    }

    fn with_body(&self, body: impl IntoResponse) -> Response {
        let mut response = (self.status, body).into_response();
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        let advice = advice.map(|(name, value)| (name, HeaderValue::from_static(value)));
        response.headers_mut().extend(advice);
        response
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        self.with_body(json(&json!({ "error": self.message })))
    }
}
