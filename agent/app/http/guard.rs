//! Turns away requests from foreign web pages, and those without the token that they need.

use std::sync::{Arc, OnceLock};

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use lagline_systems::util::scalar::is_loopback_host;

use super::{App, Refusal};

/// A web page can reach a loopback port, directly or by pointing a name of its own at it.
fn is_foreign(headers: &HeaderMap, on_loopback: bool) -> bool {
    let host = headers.get(HOST).map(|host| host.to_str().unwrap_or_default());
    let is_local = |host: &str| host.parse().is_ok_and(|authority: Authority| is_loopback_host(authority.host()));
    let is_ours = |origin: &HeaderValue| {
        origin.to_str().ok().and_then(|origin| origin.split_once("://")).is_some_and(|(_, at)| Some(at) == host)
    };
    on_loopback && !host.is_none_or(is_local) || !headers.get(ORIGIN).is_none_or(is_ours)
}

/// A browser resends a basic password unasked, so that form is good for reading only.
fn offered_token(method: &Method, headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, value) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(value.trim().into());
    }
    let pair = base64::engine::general_purpose::STANDARD.decode(value.trim()).ok()?;
    let password = pair.splitn(2, |byte| *byte == b':').nth(1)?;
    (scheme.eq_ignore_ascii_case("basic") && method.is_safe()).then(|| password.to_vec())
}

fn is_otlp(request: &Request) -> bool {
    request.uri().path().starts_with("/v1/")
}

pub(super) fn refuse(request: &Request, status: StatusCode, cause: &str) -> Response {
    let refusal = Refusal(status, cause.to_owned());
    if is_otlp(request) { super::otlp::refuse(request.headers(), refusal) } else { refusal.into_response() }
}

pub(super) async fn refuse_foreign(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    if is_foreign(request.headers(), app.on_loopback) {
        return refuse(&request, StatusCode::FORBIDDEN, "the request's Host or Origin is not this agent's");
    }
    next.run(request).await
}

/// The namespace of the first caller that was admitted on a connection. Each of its requests carries this.
#[derive(Clone, Default)]
pub(super) struct ConnectionOwner(pub Arc<OnceLock<Option<String>>>);

/// Whom a route answers.
#[derive(Clone, Copy)]
pub(super) enum Audience {
    Anyone,
    Scrapers,
    TokenHolders,
}

pub(super) async fn require_token(
    State((app, audience)): State<(Arc<App>, Audience)>,
    mut request: Request,
    next: Next,
) -> Response {
    let offered = offered_token(request.method(), request.headers()).unwrap_or_default();
    let caller = match audience {
        Audience::Anyone => return next.run(request).await,
        Audience::Scrapers => app.guard.borrow().admit_scraper(&offered, app.on_loopback),
        Audience::TokenHolders => app.guard.borrow().admit(&offered, app.on_loopback),
    };
    let Some(caller) = caller else {
        let cause = match app.guard.borrow().admits_nobody(app.on_loopback) {
            true => "off loopback this needs a token, and the agent has none: set auth.tokens in its config",
            false => "this needs a valid token, as `Authorization: Bearer TOKEN`",
        };
        let challenge = if request.uri().path().starts_with("/api/") || is_otlp(&request) {
            "Bearer"
        } else {
            "Basic realm=\"lagline\""
        };
        return ([(WWW_AUTHENTICATE, challenge)], refuse(&request, StatusCode::UNAUTHORIZED, cause)).into_response();
    };
    if let Some(ConnectionOwner(owner)) = request.extensions().get() {
        owner.get_or_init(|| caller.0.clone());
    }
    request.extensions_mut().insert(caller);
    next.run(request).await
}
