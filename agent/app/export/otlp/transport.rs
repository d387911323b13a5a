//! Sends one request over HTTP or gRPC, and says what the OTLP rules make of the answer.

use std::io::Read;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use lagline_systems::net;
use lagline_systems::util::scalar::Protocol;
use lagline_systems::util::terminal::{Throttle, plain};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use prost::Message;
use reqwest::StatusCode;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, RETRY_AFTER, TE};
use tonic::Code;
use tonic_types::StatusExt;

use super::Target;

const MAX_RESPONSE_BYTES: usize = 4 << 20;
/// Of the reason that a collector gives.
const MAX_REASON_BYTES: usize = 300;
/// A shorter word of a header is no secret, and hiding it would garble the reason.
const SHORTEST_SECRET: usize = 8;

#[derive(Debug, PartialEq)]
pub(super) enum Delivery {
    /// The request must not be sent again.
    Settled(FinalAnswer),
    Retry {
        after: Option<Duration>,
        cause: String,
    },
}

#[derive(Debug, PartialEq)]
pub(super) enum FinalAnswer {
    /// The collector took the request, but for so many items. It may also give a reason as a mere warning.
    Accepted {
        rejected: u64,
        reason: String,
    },
    Refused(String),
}

impl FinalAnswer {
    pub fn rejected(&self, sent: u64) -> u64 {
        if let FinalAnswer::Accepted { rejected, .. } = self { sent.min(*rejected) } else { sent }
    }
}

/// A message that is compressed and framed once, for every attempt.
#[derive(Clone)]
pub(super) struct Body {
    bytes: Bytes,
    is_gzipped: bool,
}

pub(super) struct Transport {
    client: reqwest::Client,
    pub target: Target,
}

impl Transport {
    pub fn new(target: Target) -> anyhow::Result<Transport> {
        Ok(Transport {
            client: net::client(&target.url, &target.tls, target.timeout, target.protocol == Protocol::Grpc)?,
            target,
        })
    }

    pub fn prepare(&self, message: Vec<u8>) -> Body {
        let message = if self.target.gzip { lagline_systems::util::codec::gzip(&message) } else { message };
        self.frame(message.into(), self.target.gzip)
    }

    pub fn frame(&self, message: Bytes, is_gzipped: bool) -> Body {
        let bytes = match self.target.protocol {
            Protocol::Http => message,
            Protocol::Grpc => {
                [&[u8::from(is_gzipped)][..], &(message.len() as u32).to_be_bytes(), &message].concat().into()
            }
        };
        Body { bytes, is_gzipped }
    }

    /// Logs whatever the collector had to say against a request of so many items.
    pub fn warn_of(&self, answer: &FinalAnswer, sent: u64, items: &str, warnings: &mut Throttle) {
        let (url, FinalAnswer::Accepted { reason, .. } | FinalAnswer::Refused(reason)) = (&self.target.url, answer);
        match (answer.rejected(sent), reason.as_str()) {
            (0, "") => {}
            (0, _) => warnings.warn(|| format!("{url} took the {items}, with a warning: {reason}")),
            (rejected, "") => {
                warnings.warn(|| format!("{url} refused {rejected} of {sent} {items}, and gave no reason"))
            }
            (rejected, _) => warnings.warn(|| format!("{url} refused {rejected} of {sent} {items}: {reason}")),
        }
    }

    pub async fn send(&self, body: Body) -> Delivery {
        let mut delivery = self.exchange(body).await;
        let (Delivery::Retry { cause: reason, .. }
        | Delivery::Settled(FinalAnswer::Accepted { reason, .. } | FinalAnswer::Refused(reason))) = &mut delivery;
        *reason = fit_for_log(reason, &self.target.headers);
        delivery
    }

    async fn exchange(&self, body: Body) -> Delivery {
        let request = self.client.post(self.target.url.0.clone()).headers(self.target.headers.clone()).body(body.bytes);
        let (request, encoding_header) = match self.target.protocol {
            Protocol::Http => (request.header(CONTENT_TYPE, "application/x-protobuf"), CONTENT_ENCODING.as_str()),
            Protocol::Grpc => {
                (request.header(CONTENT_TYPE, "application/grpc").header(TE, "trailers"), "grpc-encoding")
            }
        };
        let request = if body.is_gzipped { request.header(encoding_header, "gzip") } else { request };
        let (head, body) = match request.send().await {
            Ok(response) => hyper::Response::from(response).into_parts(),
            Err(error) => return Delivery::Retry { after: None, cause: net::cause(error) },
        };
        let body = Limited::new(body, MAX_RESPONSE_BYTES).collect().await.unwrap_or_default();
        if self.target.protocol == Protocol::Http || head.status != StatusCode::OK {
            return judge_http(head.status, &head.headers, &body.to_bytes());
        }
        let status = tonic::Status::from_header_map(body.trailers().unwrap_or(&head.headers));
        judge_grpc(status, &body.to_bytes())
    }
}

/// One short line, without the credentials that a collector may quote when it refuses them.
fn fit_for_log(reason: &str, headers: &HeaderMap) -> String {
    let words = headers.values().filter_map(|value| value.to_str().ok()).flat_map(str::split_whitespace);
    let secrets = words.filter(|word| word.len() >= SHORTEST_SECRET);
    let reason = secrets.fold(reason.to_owned(), |reason, secret| reason.replace(secret, "[hidden]"));
    let kept = &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)];
    let line = kept.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("{}{}", plain(&line), if kept.len() < reason.len() { "…" } else { "" })
}

fn with_reason(status: String, reason: &str) -> String {
    if reason.trim().is_empty() { status } else { format!("{status}: {reason}") }
}

/// OTLP asks for a `Status` message. Proxies and some stores answer in text.
fn reason_in(headers: &HeaderMap, body: &[u8]) -> String {
    let body = unzipped(body);
    if headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/x-protobuf"))
        && let Ok(status) = tonic_types::Status::decode(&body[..])
    {
        return status.message;
    }
    String::from_utf8(body).unwrap_or_default()
}

fn judge_http(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Delivery {
    let cause = || with_reason(format!("HTTP {status}"), &reason_in(headers, body));
    match status.as_u16() {
        200..300 => accepted(body),
        429 | 502 | 503 | 504 => Delivery::Retry { after: retry_after(headers), cause: cause() },
        _ => Delivery::Settled(FinalAnswer::Refused(cause())),
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.parse().ok().map(Duration::from_secs).or_else(until_date)
}

fn judge_grpc(status: Option<tonic::Status>, body: &[u8]) -> Delivery {
    let Some(status) = status else {
        return Delivery::Retry { after: None, cause: "the answer had no gRPC status".to_owned() };
    };
    let after = status.get_details_retry_info().and_then(|info| info.retry_delay);
    let cause = with_reason(format!("gRPC status {:?}", status.code()), status.message());
    match status.code() {
        Code::Ok => accepted(body.get(5..).unwrap_or_default()),
        Code::Cancelled
        | Code::DeadlineExceeded
        | Code::Aborted
        | Code::OutOfRange
        | Code::Unavailable
        | Code::DataLoss => Delivery::Retry { after, cause },
        Code::ResourceExhausted if after.is_some() => Delivery::Retry { after, cause },
        _ => Delivery::Settled(FinalAnswer::Refused(cause)),
    }
}

/// The answers for spans and for metrics have the same fields, under other names.
fn accepted(message: &[u8]) -> Delivery {
    let answer = ExportTraceServiceResponse::decode(&unzipped(message)[..]).unwrap_or_default();
    let partial = answer.partial_success.unwrap_or_default();
    let rejected = partial.rejected_spans.max(0).unsigned_abs();
    Delivery::Settled(FinalAnswer::Accepted { rejected, reason: partial.error_message })
}

/// Servers often compress their answer as the request was.
fn unzipped(message: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    let read = flate2::read::GzDecoder::new(message).take(MAX_RESPONSE_BYTES as u64).read_to_end(&mut plain);
    if read.is_ok() { plain } else { message.to_vec() }
}

#[cfg(test)]
mod tests {
    use tonic_types::ErrorDetails;

    use super::*;

    #[test]
    fn only_the_listed_http_statuses_are_retried() {
        let retried = (300..600).filter(|code| {
            matches!(judge_http(StatusCode::from_u16(*code).unwrap(), &HeaderMap::new(), b""), Delivery::Retry { .. })
        });
        assert_eq!(retried.collect::<Vec<_>>(), [429, 502, 503, 504]);
    }

    #[test]
    fn a_reason_is_one_short_line_without_credentials() {
        let headers = HeaderMap::from_iter([(reqwest::header::AUTHORIZATION, "Bearer s3cr3t-token".parse().unwrap())]);
        assert_eq!(fit_for_log("bad Bearer\n s3cr3t-token\x1b\n", &headers), r"bad Bearer [hidden]\u{1b}");
        assert_eq!(fit_for_log(&"é".repeat(1000), &headers), "é".repeat(150) + "…");
        assert_eq!(reason_in(&headers, &lagline_systems::util::codec::gzip(b"no such tenant")), "no such tenant");
    }

    #[test]
    fn exhaustion_is_retried_only_with_retry_info() {
        let delay = Some(Duration::from_secs(40));
        let told = tonic::Status::with_error_details(Code::ResourceExhausted, "", ErrorDetails::with_retry_info(delay));
        assert!(matches!(judge_grpc(Some(told), b""), Delivery::Retry { after, .. } if after == delay));
        assert!(matches!(judge_grpc(Some(tonic::Status::resource_exhausted("")), b""), Delivery::Settled(_)));
        assert!(matches!(judge_grpc(Some(tonic::Status::unavailable("")), b""), Delivery::Retry { after: None, .. }));
    }
}
