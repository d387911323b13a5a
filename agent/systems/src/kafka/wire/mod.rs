//! The few messages of Kafka's protocol that lagline sends, none of which joins a group or writes.

mod batches;
mod bounded;
mod messages;

use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::ensure;
use bytes::Bytes;
use kafka_protocol::messages::{ApiKey, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

pub use self::batches::FirstOwed;
use self::bounded::BoundedReply;
pub use self::messages::*;

/// A request, and what lagline keeps of its reply.
pub trait Message: Sync {
    const KEY: ApiKey;
    /// Those that lagline speaks. Each broker gets the newest that it offers.
    const VERSIONS: RangeInclusive<i16>;
    type Request: Encodable + HeaderVersion;
    type Response: Decodable + HeaderVersion;
    type Reply: Send;

    fn request(&self) -> Self::Request;
    fn reply(&self, response: Self::Response) -> anyhow::Result<Self::Reply>;

    /// With its length and its header.
    fn frame(&self, version: i16, correlation: i32) -> anyhow::Result<Vec<u8>> {
        let header = RequestHeader::default()
            .with_request_api_key(Self::KEY as i16)
            .with_request_api_version(version)
            .with_correlation_id(correlation)
            .with_client_id(Some("lagline".into()));
        let mut body: Vec<u8> = Vec::new();
        header.encode(&mut body, Self::Request::header_version(version))?;
        self.request().encode(&mut body, version)?;
        Ok([&i32::try_from(body.len())?.to_be_bytes(), &body[..]].concat())
    }

    /// `frame` is without its length.
    fn read_reply(&self, version: i16, correlation: i32, frame: Bytes) -> anyhow::Result<Self::Reply> {
        let mut frame = BoundedReply::new(frame);
        let header = ResponseHeader::decode(&mut frame, Self::Response::header_version(version))?;
        ensure!(header.correlation_id == correlation, "it answers another request");
        self.reply(Self::Response::decode(&mut frame, version)?)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartitionId {
    pub topic: Arc<str>,
    pub index: i32,
}

/// One of Kafka's error codes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KafkaError(pub i16);

impl KafkaError {
    pub const UNKNOWN_TOPIC: KafkaError = KafkaError(3);
    pub const LEADER_NOT_AVAILABLE: KafkaError = KafkaError(5);
    pub const TOPIC_DENIED: KafkaError = KafkaError(29);
    pub const GROUP_DENIED: KafkaError = KafkaError(30);
    pub const GROUP_NOT_FOUND: KafkaError = KafkaError(69);

    fn check(code: i16) -> Answer<()> {
        if code == 0 { Ok(()) } else { Err(KafkaError(code)) }
    }
}

pub type Answer<T> = Result<T, KafkaError>;
