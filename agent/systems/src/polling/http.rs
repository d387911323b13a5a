//! Requests of the pollers that speak HTTP. No error quotes a reply, which can hold settings and rows.

use anyhow::{Context, anyhow, ensure};
use lagline_core::ErrorClass;
use reqwest::{RequestBuilder, Response};
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::PollError;
use crate::net;

/// A list of connections or connectors holds all of their settings.
const MAX_REPLY_BYTES: usize = 32 << 20;
const MAX_LINE_BYTES: usize = 1 << 20;
/// A reply of JSON may have so many members and items for each object that it may have.
const ITEMS_PER_OBJECT: usize = 8;
/// Any reply may be held up to this size, and only two of all pollers' beyond it.
const SMALL_REPLY_BYTES: usize = 1 << 20;
static LARGE_REPLIES: Semaphore = Semaphore::const_new(2);

/// What has arrived of a reply that is needed whole.
#[derive(Default)]
pub struct HeldReply {
    bytes: Vec<u8>,
    place: Option<SemaphorePermit<'static>>,
}

impl HeldReply {
    /// It may wait for other replies to be done with, which their timeouts see to.
    pub async fn push(&mut self, piece: &[u8]) {
        if self.place.is_none() && self.bytes.len() + piece.len() > SMALL_REPLY_BYTES {
            self.place = LARGE_REPLIES.acquire().await.ok();
        }
        self.bytes.extend_from_slice(piece);
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

/// Puts together the lines of a reply that arrives in pieces.
#[derive(Default)]
pub struct WholeLines(Vec<u8>);

impl WholeLines {
    /// Hands on the lines that this piece ends, with their newlines.
    pub fn push(&mut self, piece: &[u8], take: impl FnOnce(&[u8]) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let whole = piece.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| self.0.len() + end + 1);
        self.0.extend_from_slice(piece);
        take(&self.0[..whole])?;
        self.0.drain(..whole);
        Ok(())
    }

    /// The line that has yet to end.
    pub fn rest(&self) -> &[u8] {
        &self.0
    }
}

/// The body of a successful reply.
struct Pieces {
    response: Response,
    bytes: usize,
}

pub async fn send(request: RequestBuilder) -> anyhow::Result<Response> {
    request.send().await.map_err(|error| {
        let (class, message) = match error.is_timeout() {
            true => (ErrorClass::Timeout, "it did not answer in time"),
            false => (ErrorClass::Unreachable, "it cannot be reached"),
        };
        anyhow!(net::cause(error)).context(PollError::new(class, message).of_server())
    })
}

pub fn refusal(status: u16, class: ErrorClass, message: &str) -> PollError {
    PollError::new(class, format!("{message} (HTTP {status})")).with_code(status.to_string())
}

impl Pieces {
    fn of(response: Response) -> Result<Pieces, PollError> {
        let (class, message) = match response.status().as_u16() {
            200 => return Ok(Pieces { response, bytes: 0 }),
            401 | 403 => (ErrorClass::Denied, "it needs other credentials"),
            300..=399 | 404 => (ErrorClass::Missing, "it has no such route or object; check `url`"),
            502..=504 => (ErrorClass::Unreachable, "it is not available"),
            _ => (ErrorClass::Unknown, "it answered with an error"),
        };
        Err(refusal(response.status().as_u16(), class, message))
    }

    async fn next(&mut self) -> anyhow::Result<Option<bytes::Bytes>> {
        let broken = || PollError::new(ErrorClass::Timeout, "its reply broke off, or is over 32 MiB");
        let piece = self.response.chunk().await.map_err(|_| broken())?;
        self.bytes += piece.as_ref().map_or(0, bytes::Bytes::len);
        ensure!(self.bytes <= MAX_REPLY_BYTES, broken());
        Ok(piece)
    }
}

/// Hands on a reply's text as it arrives, some whole lines at a time.
pub async fn lines(response: Response, mut take: impl FnMut(&str) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let (mut pieces, mut lines) = (Pieces::of(response)?, WholeLines::default());
    while let Some(piece) = pieces.next().await? {
        lines.push(&piece, |whole| take(&String::from_utf8_lossy(whole)))?;
        let long = || PollError::new(ErrorClass::Exhausted, "its reply has a line of over 1 MiB");
        ensure!(lines.rest().len() <= MAX_LINE_BYTES, long());
    }
    take(&String::from_utf8_lossy(lines.rest()))
}

/// Two bytes of JSON can become a struct of hundreds, so a reply of more than `most_objects` is not parsed.
pub async fn json<T: DeserializeOwned>(response: Response, most_objects: usize) -> anyhow::Result<T> {
    let (mut pieces, mut reply) = (Pieces::of(response)?, HeldReply::default());
    while let Some(piece) = pieces.next().await? {
        reply.push(&piece).await;
    }
    let (objects, items) = count_values(reply.bytes());
    let most_items = most_objects * ITEMS_PER_OBJECT;
    ensure!(
        objects <= most_objects && items <= most_items,
        PollError::new(
            ErrorClass::Exhausted,
            format!("its reply has over {most_objects} objects or {most_items} values")
        )
    );
    let unknown = || PollError::new(ErrorClass::Config, "its reply has a form that lagline does not know");
    let place = |error: serde_json::Error| anyhow!("at line {}, column {}", error.line(), error.column());
    serde_json::from_slice(reply.bytes()).map_err(place).with_context(unknown)
}

/// Its objects, and its members and items.
fn count_values(json: &[u8]) -> (usize, usize) {
    let (mut objects, mut items, mut is_quoted, mut bytes) = (0, 0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => _ = bytes.next(),
            b'{' if !is_quoted => objects += 1,
            b',' | b'[' if !is_quoted => items += 1,
            _ => {}
        }
    }
    (objects, items)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn values_are_counted_outside_of_text() {
        assert_eq!(count_values(br#"{"a{,": [{}, "\",[", 1], "b\\": {}}"#), (3, 4));
    }

    #[tokio::test]
    async fn a_third_large_reply_waits_and_a_small_one_does_not() {
        let large = vec![0; SMALL_REPLY_BYTES + 1];
        let [mut first, mut second, mut third, mut small] = [(); 4].map(|()| HeldReply::default());
        first.push(&large).await;
        second.push(&large).await;
        assert!(third.push(&large).now_or_never().is_none());
        assert!(small.push(&large[1..]).now_or_never().is_some());
        drop(first);
        third.push(&large).await;
    }
}
