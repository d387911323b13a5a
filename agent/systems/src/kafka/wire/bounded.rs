//! Bounds the memory that decoding a reply takes.
//!
//! `kafka-protocol` reserves room for an array if the reply has one byte left for each item, and an item can take over
//! 200 bytes. So a reply of 32 MiB could ask for 7 GiB at once, or fill more than 1 GiB with empty items.

use std::ops::Range;

use bytes::{Buf, Bytes};
use kafka_protocol::protocol::buf::{ByteBuf, NotEnoughBytesError};

/// It is enough for the metadata of 130,000 partitions with three replicas.
const MAX_FIELDS: usize = 2_000_000;
/// Of one array, such as a broker's groups.
const MAX_ITEMS: usize = 150_000;

/// A reply that seems to end once too many fields have been read from it.
pub struct BoundedReply {
    rest: Bytes,
    fields_left: usize,
}

impl BoundedReply {
    pub fn new(frame: Bytes) -> BoundedReply {
        BoundedReply { rest: frame, fields_left: MAX_FIELDS }
    }
}

/// Numbers are read through this, and the length of an array is checked against it.
impl Buf for BoundedReply {
    fn remaining(&self) -> usize {
        self.rest.len().min(self.fields_left).min(MAX_ITEMS)
    }

    fn chunk(&self) -> &[u8] {
        &self.rest[..self.remaining()]
    }

    fn advance(&mut self, length: usize) {
        self.fields_left = self.fields_left.saturating_sub(1);
        self.rest.advance(length);
    }
}

/// Strings and batches share the frame's memory, so each is one field however long it is.
impl ByteBuf for BoundedReply {
    fn peek_bytes(&mut self, range: Range<usize>) -> Bytes {
        self.rest.slice(range)
    }

    fn get_bytes(&mut self, length: usize) -> Bytes {
        self.fields_left = self.fields_left.saturating_sub(1);
        self.rest.split_to(length)
    }

    fn try_get_bytes(&mut self, length: usize) -> Result<Bytes, NotEnoughBytesError> {
        if length <= self.rest.len() { Ok(self.get_bytes(length)) } else { Err(NotEnoughBytesError) }
    }
}

#[cfg(test)]
mod tests {
    use bytes::BufMut;

    use super::super::*;
    use super::*;

    /// Replies of version 4, which begin with the correlation and the time of throttling.
    fn read<M: Message>(message: M, parts: &[&[u8]]) -> anyhow::Result<M::Reply> {
        message.read_reply(4, 0, [&[0; 8], &parts.concat()[..]].concat().into())
    }

    fn array(count: usize, item: &[u8]) -> Vec<u8> {
        [&(count as i32).to_be_bytes(), &item.repeat(count)[..]].concat()
    }

    #[test]
    fn a_large_cluster_is_read_up_to_the_limit_on_fields() {
        let metadata = |topics: usize| {
            let three_nodes = array(3, &[0; 4]);
            let partition = [&[0; 10], &three_nodes[..], &three_nodes].concat();
            let topic = [&[0; 5], &array(1000, &partition)[..]].concat();
            read(ClusterMetadata { topics: None }, &[&[0; 10], &array(topics, &topic)])
        };
        assert!(metadata(130).is_ok());
        assert!(metadata(200).is_err());
    }

    #[test]
    fn no_room_is_reserved_for_too_many_items() {
        let refusal = read(Fetch { ranges: Vec::new() }, &[&array(MAX_ITEMS + 1, &[0xff])]).unwrap_err();
        assert!(refusal.to_string().contains("exceeds the remaining frame"), "{refusal}");
    }

    #[test]
    fn batches_are_read_however_long_they_are() {
        let mut partition = vec![0; 26];
        partition.put_slice(&array(2 * MAX_FIELDS, &[0]));
        let topic = [&[0; 2], &array(1, &partition)[..]].concat();
        let asked = (PartitionId { topic: "".into(), index: 0 }, FetchRange { from: 0, max_bytes: 1 });
        let reply = read(Fetch { ranges: vec![asked] }, &[&array(1, &topic)]).unwrap();
        assert_eq!(reply[0].1.unwrap().bytes, 2 * MAX_FIELDS);
    }
}
