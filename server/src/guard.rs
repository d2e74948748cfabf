//! Who is let in: by the host that they name, the page that they come from, and their key.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use subtle::ConstantTimeEq;
use tower_http::cors::{AllowOrigin, CorsLayer};

use crate::reply::Refusal;
use crate::{Access, App};

pub async fn admit(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let (headers, path) = (request.headers(), request.uri().path());
    let checks_host = app.is_loopback || !app.access.hosts.is_empty();
    let fault = if checks_host && !headers.get_all(HOST).iter().all(|host| app.access.is_own(host))
    {
        "this server does not answer to that host name; see --allow-host"
    } else if path != "/" && app.access.is_from_foreign_page(headers) {
        "pages of other origins may not use this server; see --allow-origin"
    } else {
        return next.run(request).await;
    };
    Refusal::new(StatusCode::FORBIDDEN, fault).at(path)
}

pub fn cors(access: Access) -> CorsLayer {
    CorsLayer::new()
        .allow_origin(AllowOrigin::predicate(move |origin, _| access.allows(origin)))
        .allow_methods([Method::GET, Method::POST])
        .allow_headers([AUTHORIZATION, CONTENT_TYPE])
}

impl Access {
    /// A site can point its own name at the loopback, and so share an origin with the server.
    /// Only the `Host` header gives that away.
    fn is_own(&self, host: &HeaderValue) -> bool {
        let Ok(authority) = Authority::try_from(host.as_bytes()) else { return false };
        let name = authority.host();
        let mut names = self.hosts.iter().map(String::as_str).chain(["localhost"]);
        names.any(|own| own.eq_ignore_ascii_case(name))
            || name.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    fn allows(&self, origin: &HeaderValue) -> bool {
        let is_it = |allowed: &str| allowed.as_bytes().eq_ignore_ascii_case(origin.as_bytes());
        self.origins.iter().any(|allowed| allowed == "*" || is_it(allowed))
    }

    /// CORS alone only hides the answer: any page could still post a form, and have it worked on.
    fn is_from_foreign_page(&self, headers: &HeaderMap) -> bool {
        let Some(origin) = headers.get(ORIGIN) else {
            // An image or a script is fetched without an origin.
            let site = headers.get("sec-fetch-site");
            return site.is_some_and(|site| site == "cross-site" || site == "same-site");
        };
        let authority = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        let is_own = authority.zip(headers.get(HOST)).is_some_and(|((_, name), host)| host == name);
        !is_own && !self.allows(origin)
    }

    /// The key may be a bearer token, a basic password, or a form's `parameter`.
    pub(crate) fn check_key(
        &self,
        headers: &HeaderMap,
        parameter: Option<&str>,
    ) -> Result<(), Refusal> {
        let Some(key) = &self.key else { return Ok(()) };
        let header = credential(headers);
        let mut offered = header.as_deref().into_iter().chain(parameter);
        match offered.any(|offer| offer.as_bytes().ct_eq(key.as_bytes()).into()) {
            true => Ok(()),
            false => Err(Refusal::new(StatusCode::UNAUTHORIZED, "the API key is missing or wrong")),
        }
    }
}

fn credential(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
        return Some(pair.split_once(':')?.1.to_owned());
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| value.trim().to_owned())
}
