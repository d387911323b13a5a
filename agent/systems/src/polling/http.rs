//! Requests of the pollers that speak HTTP. No error quotes a reply, which can hold settings and rows.

use anyhow::{Context, anyhow};
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use lagline_core::ErrorClass;
use reqwest::{RequestBuilder, Response};
use serde::de::DeserializeOwned;

use super::PollError;
use crate::net;

/// A list of connections or connectors holds all of their settings.
const MAX_REPLY_BYTES: usize = 32 << 20;

pub async fn send(request: RequestBuilder) -> anyhow::Result<Response> {
    request.send().await.map_err(|error| {
        let (class, message) = match error.is_timeout() {
            true => (ErrorClass::Timeout, "it did not answer in time"),
            false => (ErrorClass::Unreachable, "it cannot be reached"),
        };
        anyhow!(net::cause(error)).context(PollError::new(class, message))
    })
}

pub fn refusal(status: u16, class: ErrorClass, message: &str) -> PollError {
    PollError::new(class, format!("{message} (HTTP {status})")).with_code(status.to_string())
}

pub async fn body(response: Response) -> anyhow::Result<Bytes> {
    let (class, message) = match response.status().as_u16() {
        200 => {
            let body = Limited::new(reqwest::Body::from(response), MAX_REPLY_BYTES).collect().await;
            let broken = |_| PollError::new(ErrorClass::Timeout, "its reply broke off, or is over 32 MiB");
            return Ok(body.map_err(broken)?.to_bytes());
        }
        401 | 403 => (ErrorClass::Denied, "it needs other credentials"),
        300..=399 | 404 => (ErrorClass::Missing, "it has no such route or object; check `url`"),
        502..=504 => (ErrorClass::Unreachable, "it is not available"),
        _ => (ErrorClass::Unknown, "it answered with an error"),
    };
    Err(refusal(response.status().as_u16(), class, message).into())
}

pub async fn json<T: DeserializeOwned>(response: Response) -> anyhow::Result<T> {
    let unknown = || PollError::new(ErrorClass::Config, "its reply has a form that lagline does not know");
    let place = |error: serde_json::Error| anyhow!("at line {}, column {}", error.line(), error.column());
    serde_json::from_slice(&body(response).await?).map_err(place).with_context(unknown)
}
