//! Reading a request's body within the limits on size, time and memory.

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::App;
use crate::reply::Refusal;

/// A body this small is read whatever else is being uploaded.
pub const SMALL_BYTES: usize = 16 * 1024;

pub async fn read(app: &App, mut body: Body) -> Result<Vec<u8>, Refusal> {
    let limit = app.limits.body_bytes();
    let too_long = || Refusal::too_long("the body", limit);
    if body.size_hint().lower() > limit as u64 {
        return Err(too_long());
    }
    let reading = async {
        // Room is taken as bytes arrive, so a client that only promises many holds none.
        let mut room = app.uploads.try_acquire_many(0).map_err(|_| Refusal::busy())?;
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| Refusal::malformed("the body is broken or cut short"))?;
            let Some(data) = frame.data_ref() else { continue };
            bytes.extend_from_slice(data);
            if bytes.len() > limit {
                return Err(too_long());
            } else if bytes.len() > SMALL_BYTES {
                let more = app.uploads.try_acquire_many(data.len() as u32);
                room.merge(more.map_err(|_| Refusal::busy())?);
            }
        }
        Ok(bytes)
    };
    let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive");
    timeout(app.limits.stall, reading).await.map_err(late)?
}

pub async fn read_json<T: DeserializeOwned>(app: &App, body: Body) -> Result<T, Refusal> {
    let text = String::from_utf8(read(app, body).await?)
        .map_err(|_| Refusal::malformed("the body is not valid UTF-8"))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| Refusal::malformed(format!("the body is not the JSON expected: {cause}")))
}
