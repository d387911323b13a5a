//! The agent's routes.

mod events;
mod guard;
mod query;
mod server;

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::header::{
    ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_SECURITY_POLICY, CONTENT_TYPE, RETRY_AFTER, VARY,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use lagline_core::view::LineCounts;
use tokio::sync::watch;

pub use self::server::serve;
use crate::engine::Handle;
use crate::export::metrics::encode;
use crate::export::report::Report;
use crate::export::{View, page};
use crate::net::access::{Caller, Guard};
use crate::net::quota::Quota;
use crate::sql;

/// Posts in flight may hold this many times the largest request between them.
const REQUESTS_IN_MEMORY: usize = 4;

struct App {
    engine: Handle,
    guard: watch::Receiver<Guard>,
    on_loopback: bool,
    sql: Arc<sql::Service>,
    request_bytes: usize,
    request_memory: Quota,
}

impl App {
    /// An empty report would read as there being no pipelines.
    async fn current_view(&self) -> Result<Arc<View>, Refusal> {
        let replaying = || {
            Refusal(
                StatusCode::SERVICE_UNAVAILABLE,
                "the agent is still reading the input that waited at its start".to_owned(),
            )
        };
        Some(self.engine.current().await).filter(|view| view.ready).ok_or_else(replaying)
    }
}

pub fn router(
    engine: Handle,
    guard: watch::Receiver<Guard>,
    on_loopback: bool,
    sql: Arc<sql::Service>,
    request_bytes: usize,
) -> Router {
    let request_memory = Quota::new(request_bytes.saturating_mul(REQUESTS_IN_MEMORY));
    let app = Arc::new(App { engine, guard, on_loopback, sql, request_bytes, request_memory });
    Router::new()
        .route("/", get(page))
        .route("/api/v1/report", get(report))
        .route("/api/v1/discovery", get(discovery))
        .route("/api/v1/events", post(events::post))
        .route("/api/v1/query", post(query::post))
        .route_layer(from_fn_with_state(app.clone(), guard::require_token))
        .route("/metrics", get(metrics))
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(ready))
        .fallback(|| async { Refusal(StatusCode::NOT_FOUND, "there is no such route".to_owned()) })
        .layer(from_fn_with_state(app.clone(), guard::refuse_foreign))
        .with_state(app)
}

/// An error status, with its cause as JSON.
struct Refusal(StatusCode, String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.0, json(&serde_json::json!({"error": self.1}))).into_response();
        if matches!(self.0, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}

fn json(value: &impl serde::Serialize) -> Response {
    ([(CONTENT_TYPE, "application/json")], serde_json::to_string(value).unwrap_or_default() + "\n").into_response()
}

/// Keeps long work from delaying other requests.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|_| Refusal(StatusCode::INTERNAL_SERVER_ERROR, "internal error".to_owned()))
}

async fn metrics(State(app): State<Arc<App>>, headers: HeaderMap) -> Result<Response, Refusal> {
    let view = app.engine.current().await;
    let kind = [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8"), (VARY, "Accept-Encoding")];
    off_thread(move || {
        let [plain, gzipped] = &view.exposition;
        if !accepts_gzip(&headers) {
            return (kind, plain.get_or_init(|| encode(&view).into()).clone()).into_response();
        }
        let body = gzipped.get_or_init(|| crate::util::codec::gzip(encode(&view).as_bytes()).into());
        (kind, [(CONTENT_ENCODING, "gzip")], body.clone()).into_response()
    })
    .await
}

fn accepts_gzip(headers: &HeaderMap) -> bool {
    let mut offers = headers
        .get_all(ACCEPT_ENCODING)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','));
    offers.any(|offer| {
        let (coding, weight) = offer.split_once(';').unwrap_or((offer, "q=1"));
        coding.trim().eq_ignore_ascii_case("gzip") && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
}

async fn ready(State(app): State<Arc<App>>) -> Result<&'static str, Refusal> {
    app.current_view().await.map(|_| "ready\n")
}

/// Runs `show` on the part of the report that a caller may see.
fn visible<T>(view: &View, caller: &Caller, show: impl FnOnce(&Report) -> T) -> T {
    let Caller(namespace @ Some(_)) = caller else { return show(&view.report) };
    let theirs = view.report.pipelines.iter().filter(|pipeline| pipeline.workload_namespace == *namespace);
    // The agent's own counts would tell of other namespaces.
    let lines = theirs.clone().map(|pipeline| pipeline.lines).sum();
    show(&Report {
        input: LineCounts { lines, recognized: lines, ..LineCounts::default() },
        pipelines: theirs.cloned().collect(),
    })
}

async fn discovery(
    State(app): State<Arc<App>>,
    Extension(Caller(namespace)): Extension<Caller>,
) -> Result<Response, Refusal> {
    let view = app.current_view().await?;
    let theirs = view
        .discoveries
        .iter()
        .flat_map(|found| found.iter())
        .filter(|found| namespace.is_none() || found.namespace == namespace);
    Ok(json(&theirs.collect::<Vec<_>>()))
}

async fn report(State(app): State<Arc<App>>, Extension(caller): Extension<Caller>) -> Result<Response, Refusal> {
    let view = app.current_view().await?;
    off_thread(move || visible(&view, &caller, json)).await
}

async fn page(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    Query(wanted): Query<page::Wanted>,
) -> Result<Response, Refusal> {
    let view = app.engine.current().await;
    let headers = [
        (CONTENT_TYPE, "text/html; charset=utf-8"),
        (CONTENT_SECURITY_POLICY, page::POLICY.as_str()),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    off_thread(move || {
        let live = |report: &Report| page::live(report, &view, caller.0.as_deref(), &wanted, crate::util::clock::now());
        match visible(&view, &caller, live) {
            Ok(html) => (headers, html).into_response(),
            Err(page::NotFound(html)) => (StatusCode::NOT_FOUND, headers, html).into_response(),
        }
    })
    .await
}
