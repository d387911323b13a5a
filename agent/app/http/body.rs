//! Takes in the body of a post, within the limits on size, memory and time.

use std::io::Read;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use axum::http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use lagline_systems::net::quota::Lease;
use lagline_systems::util::codec::GZIP_MAGIC;

use super::Refusal;

pub(super) const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// Reads the body, paying for each piece out of the memory that all requests share.
pub(super) async fn receive(
    headers: &HeaderMap,
    body: Body,
    limit: usize,
    held: &mut Lease,
) -> Result<Vec<u8>, Refusal> {
    if headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "gzip" && encoding != "identity") {
        return Err(Refusal(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "the only Content-Encoding understood is gzip".to_owned(),
        ));
    }
    if headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok()) > Some(limit) {
        return Err(too_large(limit));
    }
    let timed_out = |_| Refusal(StatusCode::REQUEST_TIMEOUT, "the body did not arrive within 30 seconds".to_owned());
    tokio::time::timeout(BODY_TIMEOUT, collect(body, limit, held)).await.map_err(timed_out)?
}

async fn collect(mut body: Body, limit: usize, held: &mut Lease) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| Refusal(StatusCode::BAD_REQUEST, "the body broke off".to_owned()))?;
        let piece = frame.into_data().unwrap_or_default();
        if bytes.len() + piece.len() > limit {
            return Err(too_large(limit));
        }
        held.grow(piece.len()).then_some(()).ok_or_else(busy)?;
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes)
}

/// Its size once it is unzipped, with which an archive ends.
pub(super) fn stated_size(body: &[u8]) -> usize {
    let trailer = body.last_chunk().filter(|_| body.starts_with(&GZIP_MAGIC));
    trailer.map_or(body.len(), |size| u32::from_le_bytes(*size) as usize)
}

pub(super) fn unzipped(body: Vec<u8>, limit: usize) -> Result<Vec<u8>, Refusal> {
    if !body.starts_with(&GZIP_MAGIC) {
        return Ok(body);
    }
    let mut plain = Vec::new();
    let read = flate2::read::MultiGzDecoder::new(&body[..]).take(limit as u64 + 1).read_to_end(&mut plain);
    read.map_err(|error| Refusal(StatusCode::BAD_REQUEST, format!("the gzip data is damaged: {error}")))?;
    if plain.len() > limit { Err(too_large(limit)) } else { Ok(plain) }
}

fn too_large(limit: usize) -> Refusal {
    Refusal(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the request is larger than the limit of {limit} bytes (limits.request_bytes)"),
    )
}

pub(super) fn busy() -> Refusal {
    Refusal(StatusCode::TOO_MANY_REQUESTS, "the agent is busy; send the request again".to_owned())
}

pub(super) fn not_durable() -> Refusal {
    Refusal(StatusCode::SERVICE_UNAVAILABLE, "the state directory cannot be written; its disk may be full".to_owned())
}

pub(super) fn shutting_down() -> Refusal {
    Refusal(StatusCode::SERVICE_UNAVAILABLE, "the agent is shutting down".to_owned())
}
