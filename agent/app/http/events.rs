//! `POST /api/v1/events`.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use lagline_core::{Post, Problem};
use tokio::sync::oneshot;

use super::{App, Refusal, json, off_thread};
use crate::engine::{Answer, Command, Request};
use crate::net::access::Caller;
use crate::net::client::TOO_MANY_PIPELINES;
use crate::net::quota::Lease;
use crate::util::codec::GZIP_MAGIC;

pub(super) const BODY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn post(
    State(app): State<Arc<App>>,
    Extension(Caller(namespace)): Extension<Caller>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let limit = app.request_bytes;
    if headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "gzip" && encoding != "identity") {
        return Err(Refusal(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "the only Content-Encoding understood is gzip".to_owned(),
        ));
    }
    if headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok()) > Some(limit) {
        return Err(too_large(limit));
    }
    // Keys are kept apart by namespace, so that one tenant cannot use up another's.
    let key = headers.get("idempotency-key").filter(|key| !key.is_empty());
    let key = key.map(|key| {
        crate::util::codec::hash(&[namespace.as_deref().unwrap_or_default().as_bytes(), b"/", key.as_bytes()].concat())
    });
    let timed_out = |_| Refusal(StatusCode::REQUEST_TIMEOUT, "the body did not arrive within 30 seconds".to_owned());
    let [mut held, mut parsed] = [(); 2].map(|()| app.request_memory.lease(namespace.clone()));
    let body = tokio::time::timeout(BODY_TIMEOUT, receive(body, limit, &mut held)).await.map_err(timed_out)??;
    let post = off_thread(move || parse(body, limit, namespace.as_deref())).await??;
    drop(held);
    reserve(&mut parsed, post.lines().len().min(limit))?;
    let events = post.events();
    let (answer, answered) = oneshot::channel();
    app.engine.commands.try_send(Command::Post(Request { post, key, answer })).map_err(|_| busy())?;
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
        Ok(Answer::NotDurable) => Err(Refusal(
            StatusCode::SERVICE_UNAVAILABLE,
            "the state directory cannot be written; its disk may be full".to_owned(),
        )),
        Err(_) => Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, "the agent is shutting down".to_owned())),
    }
}

/// Reads the body, paying for each piece out of the memory that all requests share.
async fn receive(mut body: Body, limit: usize, held: &mut Lease) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| Refusal(StatusCode::BAD_REQUEST, "the body broke off".to_owned()))?;
        let piece = frame.into_data().unwrap_or_default();
        if bytes.len() + piece.len() > limit {
            return Err(too_large(limit));
        }
        reserve(held, piece.len())?;
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes)
}

fn reserve(held: &mut Lease, bytes: usize) -> Result<(), Refusal> {
    held.grow(bytes).then_some(()).ok_or_else(busy)
}

fn parse(mut body: Vec<u8>, limit: usize, namespace: Option<&str>) -> Result<Post, Refusal> {
    if body.starts_with(&GZIP_MAGIC) {
        let mut plain = Vec::new();
        let read = flate2::read::MultiGzDecoder::new(&body[..]).take(limit as u64 + 1).read_to_end(&mut plain);
        read.map_err(|error| Refusal(StatusCode::BAD_REQUEST, format!("the gzip data is damaged: {error}")))?;
        body = plain;
    }
    if body.len() > limit {
        return Err(too_large(limit));
    }
    Post::parse(&body, namespace).map_err(|error| {
        let status =
            if error.problem == Problem::ForeignNamespace { StatusCode::FORBIDDEN } else { StatusCode::BAD_REQUEST };
        Refusal(status, error.to_string())
    })
}

fn too_large(limit: usize) -> Refusal {
    Refusal(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the request is larger than the limit of {limit} bytes (limits.request_bytes)"),
    )
}

fn busy() -> Refusal {
    Refusal(StatusCode::TOO_MANY_REQUESTS, "the agent is busy; send the request again".to_owned())
}
