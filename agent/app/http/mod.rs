//! The agent's routes.

mod body;
mod events;
mod guard;
mod intake;
mod orders;
mod otlp;
mod query;
mod reading;
mod scrape;
mod server;
mod turns;

use std::sync::Arc;

use axum::Router;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use lagline_systems::net::access::Guard;
use tokio::sync::watch;

use self::guard::Audience;
use self::intake::Intake;
pub use self::server::serve;
use self::turns::Turns;
use crate::cluster::Cluster;
use crate::engine::Handle;
use crate::export::orders::Action;
use crate::sql;

struct App {
    engine: Handle,
    cluster: Cluster,
    guard: watch::Receiver<Guard>,
    on_loopback: bool,
    sql: Arc<sql::Service>,
    intake: Intake,
    reading: Turns,
}

type Route = (&'static str, Audience, MethodRouter<Arc<App>>);

/// Every route. The answer for an unknown path lists them, and `tests/tenants.rs` visits each one of that list.
fn routes() -> Vec<Route> {
    vec![
        ("/", Audience::TokenHolders, get(reading::page)),
        ("/api/v1/report", Audience::TokenHolders, get(reading::report)),
        ("/api/v1/discovery", Audience::TokenHolders, get(reading::discovery)),
        ("/api/v1/events", Audience::TokenHolders, post(events::post)),
        ("/api/v1/acknowledge", Audience::TokenHolders, orders::route(|_| Ok(Action::Acknowledge))),
        ("/api/v1/mute", Audience::TokenHolders, orders::route(orders::read_mute)),
        ("/api/v1/unmute", Audience::TokenHolders, orders::route(|_| Ok(Action::Unmute))),
        ("/api/v1/forget", Audience::TokenHolders, orders::route(|_| Ok(Action::Forget))),
        ("/api/v1/query", Audience::TokenHolders, post(query::post)),
        ("/v1/logs", Audience::TokenHolders, post(otlp::logs)),
        ("/v1/traces", Audience::TokenHolders, post(otlp::traces)),
        ("/metrics", Audience::Scrapers, get(scrape::metrics)),
        ("/healthz", Audience::Anyone, get(reading::alive)),
        ("/readyz", Audience::Anyone, get(reading::ready)),
    ]
}

pub fn router(
    engine: Handle,
    cluster: Cluster,
    guard: watch::Receiver<Guard>,
    on_loopback: bool,
    sql: Arc<sql::Service>,
    request_bytes: usize,
) -> Router {
    let app = Arc::new(App {
        engine,
        cluster,
        guard,
        on_loopback,
        sql,
        intake: Intake::new(request_bytes),
        reading: Turns::default(),
    });
    let add = |router: Router<_>, (path, audience, handler): Route| {
        router.route(path, handler.layer(from_fn_with_state((app.clone(), audience), guard::require_token)))
    };
    let router = routes().into_iter().fold(Router::new(), add).fallback(reading::lost);
    router.layer(from_fn_with_state(app.clone(), guard::refuse_foreign)).with_state(app)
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
