//! Kafka's primitive types. No length in a reply is trusted.

use std::sync::Arc;

use bytes::{Buf, BufMut, TryGetError};

/// Bounds the memory of a decoded reply, whose items can be far larger than their bytes.
const MAX_ITEMS: usize = 500_000;

#[derive(Debug, PartialEq)]
pub struct Malformed;

impl From<TryGetError> for Malformed {
    fn from(_: TryGetError) -> Malformed {
        Malformed
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartitionId {
    pub topic: Arc<str>,
    pub index: i32,
}

pub struct ReplyReader<'a> {
    rest: &'a [u8],
    items: usize,
}

impl<'a> ReplyReader<'a> {
    pub fn new(bytes: &'a [u8]) -> ReplyReader<'a> {
        ReplyReader { rest: bytes, items: 0 }
    }

    pub fn i16(&mut self) -> Result<i16, Malformed> {
        Ok(self.rest.try_get_i16()?)
    }

    pub fn i32(&mut self) -> Result<i32, Malformed> {
        Ok(self.rest.try_get_i32()?)
    }

    pub fn i64(&mut self) -> Result<i64, Malformed> {
        Ok(self.rest.try_get_i64()?)
    }

    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        self.rest.split_off(..length).ok_or(Malformed)
    }

    /// A null is read as empty, here and below.
    pub fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.i32()?;
        self.take(usize::try_from(length).unwrap_or(0))
    }

    pub fn string(&mut self) -> Result<&'a str, Malformed> {
        let length = self.i16()?;
        self.text(usize::try_from(length).unwrap_or(0))
    }

    pub fn array<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T, Malformed>) -> Result<Vec<T>, Malformed> {
        let count = self.i32()?;
        self.repeat(usize::try_from(count).unwrap_or(0), item)
    }

    /// Passes over an array of 32-bit numbers.
    pub fn skip_numbers(&mut self) -> Result<(), Malformed> {
        let count = self.i32()?;
        self.take(usize::try_from(count).unwrap_or(0).saturating_mul(4)).map(drop)
    }

    /// An array of topics, each with an array of partitions that start with their index.
    pub fn by_partition<T>(
        &mut self,
        mut item: impl FnMut(&mut Self, &PartitionId) -> Result<T, Malformed>,
    ) -> Result<Vec<(PartitionId, T)>, Malformed> {
        let topics = self.array(|reply| {
            let topic: Arc<str> = reply.string()?.into();
            reply.array(|reply| {
                let id = PartitionId { topic: topic.clone(), index: reply.i32()? };
                item(reply, &id).map(|item| (id, item))
            })
        })?;
        Ok(topics.into_iter().flatten().collect())
    }

    pub fn compact_string(&mut self) -> Result<&'a str, Malformed> {
        let length = self.varint()?;
        self.text(length.saturating_sub(1))
    }

    pub fn compact_array<T>(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        let count = self.varint()?;
        self.repeat(count.saturating_sub(1), item)
    }

    pub fn skip_tagged_fields(&mut self) -> Result<(), Malformed> {
        for _ in 0..self.varint()? {
            let (_tag, length) = (self.varint()?, self.varint()?);
            self.take(length)?;
        }
        Ok(())
    }

    fn varint(&mut self) -> Result<usize, Malformed> {
        prost::decode_length_delimiter(&mut self.rest).map_err(|_| Malformed)
    }

    fn text(&mut self, length: usize) -> Result<&'a str, Malformed> {
        str::from_utf8(self.take(length)?).map_err(|_| Malformed)
    }

    fn repeat<T>(
        &mut self,
        count: usize,
        mut item: impl FnMut(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        self.items = self.items.saturating_add(count);
        if self.items > MAX_ITEMS {
            return Err(Malformed);
        }
        (0..count).map(|_| item(self)).collect()
    }
}

#[derive(Default)]
pub struct RequestWriter(Vec<u8>);

impl RequestWriter {
    pub fn i8(&mut self, number: i8) -> &mut RequestWriter {
        self.0.put_i8(number);
        self
    }

    pub fn i16(&mut self, number: i16) -> &mut RequestWriter {
        self.0.put_i16(number);
        self
    }

    pub fn i32(&mut self, number: i32) -> &mut RequestWriter {
        self.0.put_i32(number);
        self
    }

    pub fn i64(&mut self, number: i64) -> &mut RequestWriter {
        self.0.put_i64(number);
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut RequestWriter {
        self.i32(bytes.len() as i32).0.put_slice(bytes);
        self
    }

    /// One that is too long to be a name in Kafka is cut.
    pub fn string(&mut self, text: &str) -> &mut RequestWriter {
        let text = &text[..text.floor_char_boundary(i16::MAX as usize)];
        self.i16(text.len() as i16).0.put_slice(text.as_bytes());
        self
    }

    pub fn array<T>(
        &mut self,
        items: &[T],
        item: impl for<'e> Fn(&'e mut RequestWriter, &T) -> &'e mut RequestWriter,
    ) -> &mut RequestWriter {
        items.iter().fold(self.i32(items.len() as i32), item)
    }

    /// The partitions of one topic must be next to each other.
    pub fn by_partition<T>(
        &mut self,
        items: &[(PartitionId, T)],
        item: impl for<'e> Fn(&'e mut RequestWriter, &T) -> &'e mut RequestWriter,
    ) -> &mut RequestWriter {
        let topics: Vec<_> = items.chunk_by(|a, b| a.0.topic == b.0.topic).collect();
        self.array(&topics, |out, partitions| {
            out.string(&partitions[0].0.topic).array(partitions, |out, (id, value)| item(out.i32(id.index), value))
        })
    }

    pub fn into_frame(self) -> Vec<u8> {
        [&(self.0.len() as i32).to_be_bytes(), &self.0[..]].concat()
    }
}
