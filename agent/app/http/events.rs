//! `POST /api/v1/events`.

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use lagline_core::{Post, Problem};
use lagline_systems::net::access::Caller;
use lagline_systems::net::client::TOO_MANY_PIPELINES;
use lagline_systems::util::codec::GZIP_MAGIC;
use tokio::sync::oneshot;

use super::body::{busy, not_durable, shutting_down};
use super::intake::{Admission, to_the_end};
use super::{App, Refusal, json};
use crate::engine::{Answer, Command, Request};

/// A post of this size is parsed sooner than it is handed to another thread.
const SMALL_BYTES: usize = 4096;

pub(super) async fn post(
    State(app): State<Arc<App>>,
    Extension(Caller(namespace)): Extension<Caller>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    // Keys are kept apart by namespace, so that one tenant cannot use up another's.
    let key = headers.get("idempotency-key").filter(|key| !key.is_empty());
    let key = key.map(|key| {
        lagline_systems::util::codec::hash(
            &[namespace.as_deref().unwrap_or_default().as_bytes(), b"/", key.as_bytes()].concat(),
        )
    });
    let (admission, body) = app.intake.admit(namespace.as_deref(), &headers, body).await?;
    to_the_end(take(app, admission, body, key, namespace)).await
}

async fn take(
    app: Arc<App>,
    admission: Admission,
    body: Vec<u8>,
    key: Option<u64>,
    namespace: Option<String>,
) -> Result<Response, Refusal> {
    let (mut admission, post) = if body.len() <= SMALL_BYTES && !body.starts_with(&GZIP_MAGIC) {
        (admission, parse(&body, namespace.as_deref())?)
    } else {
        let (_turn, namespace) = (app.intake.turn(namespace.as_deref()).await, namespace.clone());
        app.intake.decode(admission, body, move |body| parse(body, namespace.as_deref())).await?
    };
    admission.pay_for(post.lines().len())?;
    let events = post.events();
    let (answer, answered) = oneshot::channel();
    app.engine.commands.try_send(Command::Post(Request { post, key, namespace, answer })).map_err(|_| busy())?;
    match answered.await {
        Ok(Answer::Applied) => Ok(json(&serde_json::json!({"accepted": events, "repeated": false}))),
        Ok(Answer::Repeated) => Ok(json(&serde_json::json!({"accepted": 0, "repeated": true}))),
        Ok(Answer::TooManyPipelines) => {
            let answer =
                serde_json::json!({"error": Problem::TooManyPipelines.to_string(), "code": TOO_MANY_PIPELINES});
            Ok((StatusCode::PAYLOAD_TOO_LARGE, json(&answer)).into_response())
        }
        Ok(Answer::JournalFull) => Err(Refusal(
            StatusCode::TOO_MANY_REQUESTS,
            "the journal is full, and no snapshot can be written to empty it".to_owned(),
        )),
        Ok(Answer::NotDurable) => Err(not_durable()),
        Err(_) => Err(shutting_down()),
    }
}

fn parse(body: &[u8], namespace: Option<&str>) -> Result<Post, Refusal> {
    Post::parse(body, namespace).map_err(|error| {
        let status =
            if error.problem == Problem::ForeignNamespace { StatusCode::FORBIDDEN } else { StatusCode::BAD_REQUEST };
        Refusal(status, error.to_string())
    })
}
