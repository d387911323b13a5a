//! The few messages of Kafka's protocol that lagline sends, none of which joins a group or writes.
//!
//! They are decoded by hand because the `kafka-protocol` crate reserves memory for whatever length a reply states, so
//! that a reply of 14 bytes aborts the process.

mod batches;
mod codec;
mod messages;

pub use self::batches::FirstOwed;
pub use self::codec::{Malformed, PartitionId, ReplyReader, RequestWriter};
pub use self::messages::*;

/// A request, in the one version that lagline speaks.
pub trait Message: Sync {
    const KEY: i16;
    const NAME: &str;
    type Reply: Send;

    fn version(&self) -> i16;
    fn encode(&self, out: &mut RequestWriter);
    fn decode(&self, reply: &mut ReplyReader<'_>) -> Result<Self::Reply, Malformed>;

    /// With its length and its header.
    fn frame(&self, correlation: i32) -> Vec<u8> {
        let mut out = RequestWriter::default();
        out.i16(Self::KEY).i16(self.version()).i32(correlation).string("lagline");
        self.encode(&mut out);
        out.into_frame()
    }

    /// `frame` is without its length.
    fn read_reply(&self, correlation: i32, frame: &[u8]) -> Result<Self::Reply, Malformed> {
        let mut reply = ReplyReader::new(frame);
        if reply.i32()? == correlation { self.decode(&mut reply) } else { Err(Malformed) }
    }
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
