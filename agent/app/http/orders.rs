//! `POST /api/v1/acknowledge`, `mute`, `unmute` and `forget`.

use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, to_bytes};
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{MethodRouter, post};
use lagline_core::{MAX_NAME, PipelineId};
use lagline_systems::net::access::Caller;
use lagline_systems::util::clock;
use lagline_systems::util::scalar::{Interval, Parsed};
use serde::Deserialize;
use tokio::sync::oneshot;

use super::body::{BODY_TIMEOUT, busy, not_durable, shutting_down};
use super::reading::understood;
use super::{App, Refusal, json};
use crate::cluster::Question;
use crate::engine::{Command, Disobeyed, Obeyed, OrderRequest};
use crate::export::orders::{Action, Order, Receipt};

const MAX_BODY_BYTES: usize = 4096;

#[derive(Deserialize)]
pub(super) struct Request {
    pipeline: PipelineId,
    #[serde(rename = "for")]
    length: Option<String>,
    reason: Option<String>,
}

type ReadAction = fn(Request) -> Result<Action, String>;

pub(super) fn route(read_action: ReadAction) -> MethodRouter<Arc<App>> {
    post(async move |State(app), Extension(Caller(namespace)), query: Result<Query<Question>, QueryRejection>, body| {
        let request = read_request(body).await?;
        let pipeline = confined(request.pipeline.clone(), namespace.as_deref())?;
        let action = read_action(request).map_err(|why| Refusal(StatusCode::BAD_REQUEST, why))?;
        carry_out(app, Order { pipeline, action }, namespace, understood(query)?).await
    })
}

pub(super) fn read_mute(Request { length, reason, .. }: Request) -> Result<Action, String> {
    let length = length.ok_or(r#"a mute needs an end, such as "for": "2h""#)?;
    let length = length.parse::<Parsed<Interval>>().map_err(|why| format!("`for`: {why}"))?.get();
    if length.is_zero() {
        return Err("`for` must be longer than zero; unmute ends a mute".to_owned());
    }
    if reason.as_ref().is_some_and(|reason| reason.len() > MAX_NAME) {
        return Err(format!("`reason` may be {MAX_NAME} bytes at most"));
    }
    Ok(Action::Mute { length, reason: reason.filter(|reason| !reason.is_empty()) })
}

async fn carry_out(
    app: Arc<App>,
    order: Order,
    namespace: Option<String>,
    question: Question,
) -> Result<Response, Refusal> {
    let (id, turn) = (&order.pipeline, app.reading.take(namespace.as_deref()).await);
    let view = app.view(question.local).await?;
    let report = view.report();
    let pipeline = report.pipelines.iter().find(|it| it.full_name() == id.as_str());
    // A mute can outlast its pipeline.
    let is_muted = report.marks.iter().any(|mark| mark.pipeline == *id && mark.muted_until.is_some());
    let unheard: Vec<String> =
        report.peers.iter().filter(|it| it.last_answer.is_none()).map(|it| it.node.clone()).collect();
    let may_exist = match order.action {
        Action::Unmute => is_muted,
        Action::Mute { .. } | Action::Forget => !unheard.is_empty(),
        Action::Acknowledge => false,
    };
    if pipeline.is_none() && !may_exist {
        return Err(Refusal(StatusCode::NOT_FOUND, format!("the agent knows no pipeline named {id}")));
    }
    let standing = pipeline.iter().flat_map(|it| &it.integrity.signs).filter(|sign| sign.standing).cloned().collect();

    let own = obey_here(&app, order.clone()).await?;
    let of_peers = app.cluster.pass_on(&view, &order).await;
    let cleared = own.saturating_add(of_peers.cleared);
    let unreached = if pipeline.is_none() { unheard } else { of_peers.unreached };
    if let Some((node, why)) = of_peers.in_the_way {
        return Err(Refusal(
            StatusCode::BAD_GATEWAY,
            format!("only some agents have carried it out. {node} has not: {why}"),
        ));
    }
    let muted_until =
        if let Action::Mute { length, .. } = order.action { Some(clock::now().plus(length)) } else { None };
    turn.spend(move || json(&Receipt { cleared, standing, muted_until, unreached })).await
}

async fn read_request(body: Body) -> Result<Request, Refusal> {
    let body = tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, MAX_BODY_BYTES)).await;
    let request = body.ok().and_then(|body| serde_json::from_slice(&body.ok()?).ok());
    let expected = r#"the body must be {"pipeline": "NAME"} or {"pipeline": "NAMESPACE/NAME"}, and for a mute also have "for": "2h""#;
    request.ok_or_else(|| Refusal(StatusCode::BAD_REQUEST, expected.to_owned()))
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

async fn obey_here(app: &App, order: Order) -> Result<usize, Refusal> {
    let (answer, answered) = oneshot::channel();
    app.engine.commands.try_send(Command::Order(OrderRequest { order, answer })).map_err(|_| busy())?;
    let outcome = answered.await.map_err(|_| shutting_down())?.ok_or_else(not_durable)?;
    let Obeyed { cleared, is_durable } = outcome.map_err(|why| {
        let why = match why {
            Disobeyed::TooManyMutes => "too many pipelines are muted (limits.pipelines or limits.pipelines_per_namespace)",
            Disobeyed::Expected => "the config expects it by name, so it would be back at once; take its key out of `pipelines`, or set `ignore: true`",
        };
        Refusal(StatusCode::CONFLICT, why.to_owned())
    })?;
    if !is_durable.await.map_err(|_| shutting_down())? {
        return Err(not_durable());
    }
    app.engine.catch_up().await;
    Ok(cleared)
}
