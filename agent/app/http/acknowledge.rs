//! `POST /api/v1/acknowledge`.

use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, to_bytes};
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use lagline_core::PipelineId;
use lagline_systems::net::access::Caller;
use serde::Deserialize;
use tokio::sync::oneshot;

use super::body::{BODY_TIMEOUT, busy, not_durable, shutting_down};
use super::reading::understood;
use super::{App, Refusal, json};
use crate::cluster::Question;
use crate::engine::{Acknowledgement, Command};
use crate::export::report::Acknowledged;

const MAX_BODY_BYTES: usize = 4096;

#[derive(Deserialize)]
struct Request {
    pipeline: PipelineId,
}

pub(super) async fn post(
    State(app): State<Arc<App>>,
    Extension(Caller(namespace)): Extension<Caller>,
    query: Result<Query<Question>, QueryRejection>,
    body: Body,
) -> Result<Response, Refusal> {
    let id = confined(read_pipeline(body).await?, namespace.as_deref())?;
    let turn = app.reading.take(namespace.as_deref()).await;
    let view = app.view(understood(query)?.local).await?;
    let report = view.report();
    let unknown = || Refusal(StatusCode::NOT_FOUND, format!("the agent knows no pipeline named {id}"));
    let pipeline = report.pipelines.iter().find(|it| it.full_name() == id.as_str()).ok_or_else(unknown)?;
    let standing = pipeline.integrity.signs.iter().filter(|sign| sign.standing).cloned().collect();

    let (own, of_peers) = tokio::join!(acknowledge_here(&app, id.clone()), view.acknowledge_on_peers(&id));
    let of_peers = of_peers.map_err(|node| {
        Refusal(StatusCode::BAD_GATEWAY, format!("{node} has not taken it, and the other agents have; try again"))
    })?;
    let cleared = own?.saturating_add(of_peers);
    turn.spend(move || json(&Acknowledged { cleared, standing })).await
}

async fn read_pipeline(body: Body) -> Result<PipelineId, Refusal> {
    let body = tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, MAX_BODY_BYTES)).await;
    let request = body.ok().and_then(|body| serde_json::from_slice::<Request>(&body.ok()?).ok());
    let expected = r#"the body must be {"pipeline": "NAME"} or {"pipeline": "NAMESPACE/NAME"}"#;
    request.map(|it| it.pipeline).ok_or_else(|| Refusal(StatusCode::BAD_REQUEST, expected.to_owned()))
}

/// As in a post, a name without a namespace is of the token's.
fn confined(id: PipelineId, namespace: Option<&str>) -> Result<PipelineId, Refusal> {
    match (namespace, id.namespace()) {
        (Some(own), None) => {
            format!("{own}/{id}").parse().map_err(|why: &str| Refusal(StatusCode::BAD_REQUEST, why.into()))
        }
        (Some(own), Some(other)) if own != other => {
            Err(Refusal(StatusCode::FORBIDDEN, "this token is confined to another namespace".to_owned()))
        }
        _ => Ok(id),
    }
}

async fn acknowledge_here(app: &App, pipeline: PipelineId) -> Result<usize, Refusal> {
    let (answer, answered) = oneshot::channel();
    app.engine.commands.try_send(Command::Acknowledge(Acknowledgement { pipeline, answer })).map_err(|_| busy())?;
    let (cleared, is_durable) = answered.await.map_err(|_| shutting_down())?.ok_or_else(not_durable)?;
    if !is_durable.await.map_err(|_| shutting_down())? {
        return Err(not_durable());
    }
    app.engine.catch_up().await;
    Ok(cleared)
}
