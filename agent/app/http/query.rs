//! `POST /api/v1/query`.

use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use lagline_systems::net::access::Caller;

use super::body::BODY_TIMEOUT;
use super::{App, Refusal, off_thread};
use crate::sql::{Failure, FailureKind, MAX_QUERY_BYTES, QueryAnswer, SqlCall, SqlClient, StatementResult};

/// The body is SQL, or `{"sql": ...}`. The answer is the last statement's.
pub(super) async fn post(
    State(app): State<Arc<App>>,
    Extension(Caller(namespace)): Extension<Caller>,
    body: Body,
) -> Result<Response, Refusal> {
    let bad = |cause: &str| Refusal(StatusCode::BAD_REQUEST, cause.to_owned());
    let mut client = app.sql.client(namespace);
    // The body, and its text.
    client.hold(2 * MAX_QUERY_BYTES).map_err(refusal)?;
    let body = tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, MAX_QUERY_BYTES)).await;
    let body =
        body.map_err(|_| Refusal(StatusCode::REQUEST_TIMEOUT, "the body did not arrive within 30 seconds".to_owned()))?;
    let body = body.map_err(|_| Refusal(StatusCode::PAYLOAD_TOO_LARGE, Failure::too_long().1))?;
    let mut sql =
        lagline_systems::util::text_file::decode(&body).map_err(|problem| bad(&format!("the query is {problem}")))?;
    if sql.trim_start().starts_with('{') {
        let request: serde_json::Value = serde_json::from_str(&sql).unwrap_or_default();
        sql = request["sql"]
            .as_str()
            .ok_or_else(|| bad("a JSON body must be an object with the text under `sql`"))?
            .to_owned();
    }
    drop(body);
    let last = app.sql.run(&mut client, SqlCall { sql, ..SqlCall::default() }).await.pop();
    let StatementResult { command, columns, rows, .. } =
        last.ok_or_else(|| bad("there is no statement"))?.map_err(refusal)?;
    off_thread(move || {
        let json = serde_json::to_string(&QueryAnswer { command, columns, rows }).unwrap_or_default() + "\n";
        client.hold_only(json.len());
        ([(CONTENT_TYPE, "application/json")], Bytes::from_owner(Unread { json, _client: client })).into_response()
    })
    .await
}

/// An answer, which is charged to its client until the last of it has been sent.
struct Unread {
    json: String,
    _client: SqlClient,
}

impl AsRef<[u8]> for Unread {
    fn as_ref(&self) -> &[u8] {
        self.json.as_bytes()
    }
}

fn refusal(Failure(cause, message): Failure) -> Refusal {
    let status = match cause {
        FailureKind::Invalid | FailureKind::Deadline | FailureKind::Limit | FailureKind::Retyped => {
            StatusCode::BAD_REQUEST
        }
        FailureKind::Forbidden | FailureKind::Disabled => StatusCode::FORBIDDEN,
        FailureKind::Busy => StatusCode::SERVICE_UNAVAILABLE,
    };
    Refusal(status, message)
}
