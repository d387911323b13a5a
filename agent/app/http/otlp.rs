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

use super::body::{busy, not_durable, receive, reserve, shutting_down, unzipped};
use super::{App, Refusal, off_thread};
use crate::engine::{Command, DeliveryRequest};
use crate::input::otlp::{BodyFault, OtlpBatch, OtlpEncoding, OtlpSignal, Rejections};

const PROTOBUF: &str = "application/x-protobuf";

pub(super) async fn logs(app: State<Arc<App>>, caller: Extension<Caller>, headers: HeaderMap, body: Body) -> Response {
    take(&app, OtlpSignal::Logs, caller.0, &headers, body).await.unwrap_or_else(|refusal| refuse(&headers, refusal))
}

pub(super) async fn traces(
    app: State<Arc<App>>,
    caller: Extension<Caller>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    take(&app, OtlpSignal::Traces, caller.0, &headers, body).await.unwrap_or_else(|refusal| refuse(&headers, refusal))
}

fn encoding_of(headers: &HeaderMap) -> Option<OtlpEncoding> {
    match headers.get(CONTENT_TYPE)?.to_str().ok()?.split(';').next()?.trim().to_ascii_lowercase().as_str() {
        PROTOBUF | "application/protobuf" => Some(OtlpEncoding::Protobuf),
        "application/json" => Some(OtlpEncoding::Json),
        _ => None,
    }
}

async fn take(
    app: &App,
    signal: OtlpSignal,
    Caller(namespace): Caller,
    headers: &HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let encoding = encoding_of(headers).ok_or_else(|| {
        Refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, format!("the Content-Type must be {PROTOBUF} or application/json"))
    })?;
    let limit = app.request_bytes;
    let [mut held, mut parsed] = [(); 2].map(|()| app.request_memory.lease(namespace.clone()));
    let body = receive(headers, body, limit, &mut held).await?;
    let turn = app.otlp_decoding.clone().lock_owned().await;
    let (delivery, key) = off_thread(move || {
        // The turn goes with the work, which carries on if the caller leaves.
        let _turn = turn;
        let body = unzipped(body, limit)?;
        let delivery = OtlpBatch::parse(signal, encoding, &body, namespace.as_deref(), limit).map_err(refusal_of)?;
        // OTLP has no idempotency key, but a retry has the same bytes.
        let key = hash(format!("{namespace:?} {signal:?} {}", hash(&body)).as_bytes());
        let key = delivery.is_timed.then_some(key);
        Ok((delivery, key))
    })
    .await??;
    drop(held);
    let mut rejections = delivery.rejections.clone();
    if delivery.is_foreign {
        let cause = "the Resource names a namespace that this input may not write to";
        return Err(Refusal(StatusCode::FORBIDDEN, cause.to_owned()));
    }
    if !delivery.is_empty() {
        reserve(&mut parsed, delivery.bytes.min(limit))?;
        let (answer, answered) = oneshot::channel();
        let request = DeliveryRequest { delivery, key, answer };
        app.engine.commands.try_send(Command::Deliver(request)).map_err(|_| busy())?;
        let unread = answered.await.map_err(|_| shutting_down())?.ok_or_else(not_durable)?;
        rejections.add(unread.count, unread.cause);
    }
    Ok(accept(signal, encoding, rejections))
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
