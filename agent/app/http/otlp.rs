//! `POST /v1/logs` and `POST /v1/traces`.

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use lagline_systems::net::access::Caller;
use lagline_systems::util::codec::hash;
use opentelemetry_proto::tonic::collector::logs::v1::{ExportLogsPartialSuccess, ExportLogsServiceResponse};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTracePartialSuccess, ExportTraceServiceResponse};
use prost::Message;
use serde_json::json;
use tokio::sync::oneshot;

use super::body::{not_durable, shutting_down};
use super::intake::{Admission, to_the_end};
use super::{App, Refusal};
use crate::engine::{Command, Delivered, DeliveryRequest};
use crate::input::otlp::{BodyFault, OtlpBatch, OtlpEncoding, OtlpSignal, Rejections};

const PROTOBUF: &str = "application/x-protobuf";

pub(super) async fn logs(app: State<Arc<App>>, caller: Extension<Caller>, headers: HeaderMap, body: Body) -> Response {
    take(app.0, OtlpSignal::Logs, caller.0, &headers, body).await.unwrap_or_else(|refusal| refuse(&headers, refusal))
}

pub(super) async fn traces(
    app: State<Arc<App>>,
    caller: Extension<Caller>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    take(app.0, OtlpSignal::Traces, caller.0, &headers, body).await.unwrap_or_else(|refusal| refuse(&headers, refusal))
}

fn encoding_of(headers: &HeaderMap) -> Option<OtlpEncoding> {
    match headers.get(CONTENT_TYPE)?.to_str().ok()?.split(';').next()?.trim().to_ascii_lowercase().as_str() {
        PROTOBUF | "application/protobuf" => Some(OtlpEncoding::Protobuf),
        "application/json" => Some(OtlpEncoding::Json),
        _ => None,
    }
}

async fn take(
    app: Arc<App>,
    signal: OtlpSignal,
    Caller(namespace): Caller,
    headers: &HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let encoding = encoding_of(headers).ok_or_else(|| {
        Refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, format!("the Content-Type must be {PROTOBUF} or application/json"))
    })?;
    let (admission, body) = app.intake.admit(namespace.as_deref(), headers, body).await?;
    let (rejections, is_durable) = to_the_end(apply(app, (signal, encoding), namespace, admission, body)).await?;
    if let Some(is_durable) = is_durable {
        is_durable.await.map_err(|_| shutting_down())?.then_some(()).ok_or_else(not_durable)?;
    }
    Ok(accept(signal, encoding, rejections))
}

/// Also returns what will say whether it is durable, unless it held nothing for the engine.
async fn apply(
    app: Arc<App>,
    (signal, encoding): (OtlpSignal, OtlpEncoding),
    namespace: Option<String>,
    admission: Admission,
    body: Vec<u8>,
) -> Result<(Rejections, Option<oneshot::Receiver<bool>>), Refusal> {
    // It is held to the last piece, so the engine has one piece of a namespace at a time, and has them in order.
    let _turn = app.intake.turn(namespace.as_deref()).await;
    let (limit, allowed) = (app.intake.limit, namespace.clone());
    let parse = move |body: &[u8]| {
        let batch = OtlpBatch::parse(signal, encoding, body, allowed.as_deref(), limit).map_err(refusal_of)?;
        // OTLP has no idempotency key, but a retry has the same bytes.
        Ok((batch, hash(format!("{allowed:?} {signal:?} {}", hash(body)).as_bytes())))
    };
    let decoding = app.intake.otlp_decoding.lock().await;
    let (mut admission, (batch, key)) = app.intake.decode(admission, body, parse).await?;
    drop(decoding);
    if batch.is_foreign {
        let cause = "the Resource names a namespace that this input may not write to";
        return Err(Refusal(StatusCode::FORBIDDEN, cause.to_owned()));
    }
    admission.pay_for(batch.bytes)?;
    let (mut all, mut last) = (batch.rejections.clone(), None);
    for piece in batch.into_pieces(key) {
        let (answer, answered) = oneshot::channel();
        app.engine.send(Command::Deliver(DeliveryRequest { piece, namespace: namespace.clone(), answer })).await;
        let Delivered { rejections, is_durable } =
            answered.await.map_err(|_| shutting_down())?.ok_or_else(not_durable)?;
        all.add(rejections.count, rejections.cause);
        last = Some(is_durable);
    }
    Ok((all, last))
}

fn refusal_of(fault: BodyFault) -> Refusal {
    match fault {
        BodyFault::Invalid(cause) => Refusal(StatusCode::BAD_REQUEST, cause),
        BodyFault::Swells => Refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            "the request would take too much memory once decoded; send smaller batches, or raise limits.request_bytes"
                .to_owned(),
        ),
    }
}

fn accept(signal: OtlpSignal, encoding: OtlpEncoding, Rejections { count, cause }: Rejections) -> Response {
    let rejected = i64::try_from(count).ok().filter(|count| *count > 0);
    let error_message = cause;
    if encoding == OtlpEncoding::Json {
        let key = if signal == OtlpSignal::Logs { "rejectedLogRecords" } else { "rejectedSpans" };
        let partial = |count: i64| json!({"partialSuccess": {key: count.to_string(), "errorMessage": error_message}});
        return super::json(&rejected.map_or_else(|| json!({}), partial));
    }
    let body = match signal {
        OtlpSignal::Logs => {
            let partial = |rejected_log_records| ExportLogsPartialSuccess { rejected_log_records, error_message };
            ExportLogsServiceResponse { partial_success: rejected.map(partial) }.encode_to_vec()
        }
        OtlpSignal::Traces => {
            let partial = |rejected_spans| ExportTracePartialSuccess { rejected_spans, error_message };
            ExportTraceServiceResponse { partial_success: rejected.map(partial) }.encode_to_vec()
        }
    };
    ([(CONTENT_TYPE, PROTOBUF)], body).into_response()
}

/// OTLP wants the cause as a `google.rpc.Status`, in the encoding of the request.
pub(super) fn refuse(headers: &HeaderMap, Refusal(status, message): Refusal) -> Response {
    // Senders do not retry a 408, and nothing of the request was applied.
    let status = if status == StatusCode::REQUEST_TIMEOUT { StatusCode::SERVICE_UNAVAILABLE } else { status };
    let mut response = match encoding_of(headers) {
        Some(OtlpEncoding::Protobuf) => {
            let body = tonic_types::Status { message, ..Default::default() }.encode_to_vec();
            (status, [(CONTENT_TYPE, PROTOBUF)], body).into_response()
        }
        _ => (status, super::json(&json!({"message": message}))).into_response(),
    };
    if matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
        response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}
