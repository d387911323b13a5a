//! Finds the first record that a consumer has yet to get, from the headers of batches. They are never compressed, and
//! hold nothing of the records.

use std::collections::BTreeSet;

use bytes::Buf;

/// The base offset and the length, which does not count them.
const PREFIX_BYTES: usize = 12;
const HEADER_BYTES: usize = 61;

const APPEND_TIME: i16 = 0x08;
const TRANSACTIONAL: i16 = 0x10;
const CONTROL: i16 = 0x20;
/// Compaction has put the time at which to drop tombstones where the first record's time was.
const DELETE_HORIZON: i16 = 0x40;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FirstOwed {
    Record {
        offset: i64,
        stamp_ms: i64,
        /// The broker stamped it, and not the producer.
        is_append_time: bool,
    },
    /// There is none before this offset, and the reply goes no further.
    NoneBefore(i64),
    /// The batches are in a format from before Kafka 0.11.
    Unreadable,
}

struct BatchHeader {
    base_offset: i64,
    length: usize,
    attributes: i16,
    last_offset: i64,
    first_stamp_ms: i64,
    latest_stamp_ms: i64,
    producer: i64,
    records: i32,
}

impl BatchHeader {
    fn read(header: &[u8; HEADER_BYTES]) -> Option<BatchHeader> {
        let mut header: &[u8] = header;
        let base_offset = header.get_i64();
        let length = usize::try_from(header.get_i32()).ok()? + PREFIX_BYTES;
        let (_leader_epoch, magic, _checksum) = (header.get_i32(), header.get_i8(), header.get_i32());
        let (attributes, last_delta) = (header.get_i16(), header.get_i32());
        let (first_stamp_ms, latest_stamp_ms, producer) = (header.get_i64(), header.get_i64(), header.get_i64());
        let (_producer_epoch, _sequence, records) = (header.get_i16(), header.get_i32(), header.get_i32());
        if magic != 2 || length < HEADER_BYTES {
            return None;
        }
        let last_offset = base_offset.saturating_add(last_delta.into());
        Some(BatchHeader {
            base_offset,
            length,
            attributes,
            last_offset,
            first_stamp_ms,
            latest_stamp_ms,
            producer,
            records,
        })
    }

    fn has(&self, attributes: i16) -> bool {
        self.attributes & attributes != 0
    }
}

/// `aborted` holds the producer and the first offset of each aborted transaction. The last batch may be cut short.
pub fn first_owed(mut batches: &[u8], from: i64, mut aborted: BTreeSet<(i64, i64)>) -> FirstOwed {
    let mut clear_to = from;
    while let Some(header) = batches.first_chunk() {
        let Some(batch) = BatchHeader::read(header) else { return FirstOwed::Unreadable };
        batches = batches.get(batch.length..).unwrap_or_default();
        let begun = (batch.producer, i64::MIN)..=(batch.producer, batch.last_offset);
        let is_aborted = batch.has(TRANSACTIONAL) && aborted.range(begun.clone()).next().is_some();
        if batch.has(CONTROL) {
            aborted.extract_if(begun, |_| true).for_each(drop);
        } else if !is_aborted && batch.records > 0 && batch.last_offset >= from {
            // The first record's time is also given for an offset inside the batch, which is a little too early.
            let stamp_ms =
                if batch.has(APPEND_TIME | DELETE_HORIZON) { batch.latest_stamp_ms } else { batch.first_stamp_ms };
            return FirstOwed::Record {
                offset: batch.base_offset.max(from),
                stamp_ms,
                is_append_time: batch.has(APPEND_TIME),
            };
        }
        clear_to = clear_to.max(batch.last_offset.saturating_add(1));
    }
    FirstOwed::NoneBefore(clear_to)
}
