//! Every path, and what all answers have in common.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use serde_json::json;

use crate::reply::{self, Refusal};
use crate::{App, guard, languagetool, metrics, native};

/// The page loads nothing from elsewhere, and runs no script that found its way into a text.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub fn router(app: App) -> Router {
    let app = Arc::new(app);
    let refuse =
        |status, message| async move |uri: Uri| Refusal::new(status, message).at(uri.path());
    Router::new()
        .route("/", file("text/html; charset=utf-8", include_str!("../page/index.html")))
        .route("/page.css", file("text/css; charset=utf-8", include_str!("../page/page.css")))
        .route("/page.js", file("text/javascript; charset=utf-8", include_str!("../page/page.js")))
        .route("/openapi.json", file(reply::JSON, include_str!("../openapi.json")))
        .route("/v1/correct", post(native::correct))
        .route("/v1/parse", post(native::parse))
        .route("/v2/check", get(languagetool::check).post(languagetool::check))
        .route("/v2/languages", get(languagetool::languages))
        .route("/v2/maxtextlength", get(languagetool::max_text_length))
        .route("/v2/info", get(languagetool::info))
        .route("/v2/healthcheck", get(languagetool::health))
        .route("/health", get(health))
        .route("/metrics", get(read_metrics))
        .fallback(refuse(StatusCode::NOT_FOUND, "there is no such path"))
        .method_not_allowed_fallback(refuse(StatusCode::METHOD_NOT_ALLOWED, "wrong method"))
        .layer(guard::cors(app.access.clone()))
        .layer(from_fn_with_state(app.clone(), guard::admit))
        .layer(from_fn_with_state(app.clone(), finish))
        .with_state(app)
}

fn file(media_type: &'static str, text: &'static str) -> MethodRouter<Arc<App>> {
    get(([(CONTENT_TYPE, media_type)], text))
}

async fn finish(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let (started, route) = (Instant::now(), request.extensions().get::<MatchedPath>().cloned());
    let mut response = next.run(request).await;
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    app.metrics.count_request(route, response.status(), started.elapsed());
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn health(State(app): State<Arc<App>>) -> Response {
    let mut report =
        json!({ "status": "ok", "device": app.device, "version": env!("CARGO_PKG_VERSION") });
    let Some(fault) = app.fault.get() else { return reply::json(&report) };
    (report["status"], report["error"]) = (json!("failed"), json!(fault));
    (StatusCode::SERVICE_UNAVAILABLE, reply::json(&report)).into_response()
}

async fn read_metrics(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    app.access.check_key(&headers, None)?;
    Ok(([(CONTENT_TYPE, metrics::MEDIA_TYPE)], app.metrics.text()).into_response())
}
