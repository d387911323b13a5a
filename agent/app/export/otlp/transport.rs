//! Sends one request over HTTP or gRPC, and says what the OTLP rules make of the answer.

use std::io::Read;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use prost::Message;
use reqwest::StatusCode;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, RETRY_AFTER, TE};
use tonic::Code;
use tonic_types::StatusExt;

use super::Target;
use crate::net;
use crate::util::scalar::Protocol;

const MAX_RESPONSE_BYTES: usize = 4 << 20;

#[derive(Debug, PartialEq)]
pub(super) enum Delivery {
    /// The collector took the request, but for so many spans. They must not be sent again.
    Accepted {
        rejected: u64,
    },
    Retry {
        after: Option<Duration>,
        cause: String,
    },
    Refused(String),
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

    /// Compresses and frames a message once, for every attempt.
    pub fn prepare(&self, message: Vec<u8>) -> Bytes {
        let message = if self.target.gzip { crate::util::codec::gzip(&message) } else { message };
        match self.target.protocol {
            Protocol::Http => message.into(),
            Protocol::Grpc => {
                [&[u8::from(self.target.gzip)][..], &(message.len() as u32).to_be_bytes(), &message].concat().into()
            }
        }
    }

    pub async fn send(&self, body: Bytes) -> Delivery {
        let request = self.client.post(self.target.url.0.clone()).headers(self.target.headers.clone()).body(body);
        let (request, encoding_header) = match self.target.protocol {
            Protocol::Http => (request.header(CONTENT_TYPE, "application/x-protobuf"), CONTENT_ENCODING.as_str()),
            Protocol::Grpc => {
                (request.header(CONTENT_TYPE, "application/grpc").header(TE, "trailers"), "grpc-encoding")
            }
        };
        let request = if self.target.gzip { request.header(encoding_header, "gzip") } else { request };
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

fn judge_http(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Delivery {
    let cause = format!("HTTP {status}");
    match status.as_u16() {
        200..300 => accepted(body),
        429 | 502 | 503 | 504 => Delivery::Retry { after: retry_after(headers), cause },
        _ => Delivery::Refused(cause),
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
    let cause = format!("gRPC status {:?}", status.code());
    match status.code() {
        Code::Ok => accepted(body.get(5..).unwrap_or_default()),
        Code::Cancelled
        | Code::DeadlineExceeded
        | Code::Aborted
        | Code::OutOfRange
        | Code::Unavailable
        | Code::DataLoss => Delivery::Retry { after, cause },
        Code::ResourceExhausted if after.is_some() => Delivery::Retry { after, cause },
        _ => Delivery::Refused(cause),
    }
}

fn accepted(message: &[u8]) -> Delivery {
    // Servers often compress their answer as the request was.
    let mut plain = Vec::new();
    let unzipped =
        flate2::read::GzDecoder::new(message).take(MAX_RESPONSE_BYTES as u64).read_to_end(&mut plain).is_ok();
    let partial =
        ExportTraceServiceResponse::decode(if unzipped { &plain } else { message }).unwrap_or_default().partial_success;
    Delivery::Accepted { rejected: partial.map_or(0, |partial| partial.rejected_spans.max(0).unsigned_abs()) }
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
    fn exhaustion_is_retried_only_with_retry_info() {
        let delay = Some(Duration::from_secs(40));
        let told = tonic::Status::with_error_details(Code::ResourceExhausted, "", ErrorDetails::with_retry_info(delay));
        assert!(matches!(judge_grpc(Some(told), b""), Delivery::Retry { after, .. } if after == delay));
        assert!(matches!(judge_grpc(Some(tonic::Status::resource_exhausted("")), b""), Delivery::Refused(_)));
        assert!(matches!(judge_grpc(Some(tonic::Status::unavailable("")), b""), Delivery::Retry { after: None, .. }));
    }
}
