//! The routes that show the report: to programs, to peers, and as a page.

use std::sync::Arc;

use axum::Extension;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::header::{ACCEPT, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use lagline_systems::net::access::Caller;
use lagline_systems::util::clock;

use super::{App, Refusal, json, routes};
use crate::cluster::{ClusterView, Question};
use crate::export::page::{self, Fit, Wanted};

impl App {
    pub(super) async fn view(&self, is_local: bool) -> Result<ClusterView, Refusal> {
        if_ready(if is_local { self.cluster.local().await } else { self.cluster.current().await })
    }
}

fn if_ready(view: ClusterView) -> Result<ClusterView, Refusal> {
    view.agent.unready().map_or(Ok(view), |why| Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, why)))
}

pub(super) async fn alive(State(app): State<Arc<App>>) -> Result<&'static str, Refusal> {
    let hangs = || Refusal(StatusCode::SERVICE_UNAVAILABLE, "the agent hangs".to_owned());
    if app.engine.is_beyond_hope().await { Err(hangs()) } else { Ok("ok\n") }
}

pub(super) async fn ready(State(app): State<Arc<App>>) -> Result<&'static str, Refusal> {
    app.view(true).await.map(|_| "ready\n")
}

pub(super) fn understood(query: Result<Query<Question>, QueryRejection>) -> Result<Question, Refusal> {
    query.map(|Query(question)| question).map_err(|rejection| Refusal(StatusCode::BAD_REQUEST, rejection.body_text()))
}

pub(super) async fn discovery(
    State(app): State<Arc<App>>,
    Extension(Caller(namespace)): Extension<Caller>,
    query: Result<Query<Question>, QueryRejection>,
) -> Result<Response, Refusal> {
    let turn = app.reading.take(namespace.as_deref()).await;
    let view = app.view(understood(query)?.local).await?;
    turn.spend(move || json(&view.discoveries(namespace.as_deref()))).await
}

pub(super) async fn report(
    State(app): State<Arc<App>>,
    Extension(Caller(namespace)): Extension<Caller>,
    query: Result<Query<Question>, QueryRejection>,
) -> Result<Response, Refusal> {
    let question = understood(query)?;
    let turn = app.reading.take(namespace.as_deref()).await;
    let view = if question.peer.is_some() {
        let own = app.cluster.local().await;
        // A peer is told in the response itself that this agent hangs.
        if own.agent.overdue().is_some() { own } else { if_ready(own)? }
    } else {
        app.view(question.local).await?
    };
    turn.spend(move || match question.peer {
        Some(_) => json(&app.cluster.response(&view.agent, namespace.as_deref(), &question)),
        None => json(&view.report().confined(namespace.as_deref()).named(question.pipeline.as_deref())),
    })
    .await
}

pub(super) async fn page(
    State(app): State<Arc<App>>,
    Extension(Caller(namespace)): Extension<Caller>,
    Query(pairs): Query<Vec<(String, String)>>,
) -> Result<Response, Refusal> {
    let wanted = Wanted::parse(pairs);
    let turn = app.reading.take(namespace.as_deref()).await;
    let mut view = app.cluster.current().await;
    view.focus_on(wanted.pipeline.as_deref(), namespace.as_deref()).await;
    turn.spend(move || {
        let report = view.report().confined(namespace.as_deref());
        let (fit, document) = page::live(&report, &view.agent, namespace.as_deref(), &wanted, clock::now());
        let status = match fit {
            Fit::Found => StatusCode::OK,
            Fit::Misspelt => StatusCode::BAD_REQUEST,
            Fit::Missing => StatusCode::NOT_FOUND,
        };
        html(status, document)
    })
    .await
}

/// A browser gets a page that leads back. It needs no token, so it shows nothing of the report.
pub(super) async fn lost(uri: Uri, headers: HeaderMap) -> Response {
    let wants_page =
        headers.get(ACCEPT).and_then(|kinds| kinds.to_str().ok()).is_some_and(|kinds| kinds.contains("text/html"));
    match wants_page {
        true => html(StatusCode::NOT_FOUND, page::lost(uri.path())),
        false => {
            let paths: Vec<_> = routes().into_iter().map(|(path, ..)| path).collect();
            let answer = serde_json::json!({"error": "there is no such route", "routes": paths});
            (StatusCode::NOT_FOUND, json(&answer)).into_response()
        }
    }
}

fn html(status: StatusCode, document: String) -> Response {
    let headers = [
        (CONTENT_TYPE, "text/html; charset=utf-8"),
        (CONTENT_SECURITY_POLICY, page::POLICY.as_str()),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (status, headers, document).into_response()
}
