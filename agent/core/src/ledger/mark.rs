//! One pending checkpoint, and its packed form.

use std::num::NonZeroU64;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::packed::{Packer, Unpacker};
use super::streams::StreamIndex;
use crate::types::key::Key;
use crate::types::tally::Tally;
use crate::types::time::Time;

/// The packed columns before this one are the mark's own.
const LOAD: usize = 6;

/// What a checkpoint is known by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Label {
    pub key: Key,
    /// The producer's own record count plus one, or zero for none.
    hint: u32,
}

impl Label {
    pub fn new(key: Key, count: Option<u64>) -> Label {
        Label { key, hint: count.map_or(0, |count| (count % u64::from(u32::MAX)) as u32 + 1) }
    }

    pub fn contradicts(self, other: Label) -> bool {
        self.hint != 0 && other.hint != 0 && self.hint != other.hint
    }
}

/// One pending checkpoint. Each of thousands of streams may have dozens, hence the flat fields and the stored tuple.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(from = "StoredMark<T>", into = "StoredMark<T>", bound(serialize = "T: Clone + Serialize"))]
#[serde(deny_unknown_fields)]
pub(super) struct Mark<T> {
    /// Its place among all of the run's checkpoints, from 1.
    pub seq: u64,
    pub key: Key,
    hint: u32,
    filling_ms: u32,
    pub made: Time,
    pub load: T,
}

type StoredMark<T> = (u64, Option<NonZeroU64>, Option<NonZeroU64>, u32, u32, Time, T);

impl<T> From<StoredMark<T>> for Mark<T> {
    fn from((seq, id, state, hint, filling_ms, made, load): StoredMark<T>) -> Mark<T> {
        Mark { seq, key: Key { id, state }, hint, filling_ms, made, load }
    }
}

impl<T> From<Mark<T>> for StoredMark<T> {
    fn from(mark: Mark<T>) -> StoredMark<T> {
        (mark.seq, mark.key.id, mark.key.state, mark.hint, mark.filling_ms, mark.made, mark.load)
    }
}

impl<T> Mark<T> {
    pub fn new(seq: u64, label: Label, opened: Time, made: Time, load: T) -> Mark<T> {
        let filling_ms = u32::try_from(made.elapsed(opened).as_millis()).unwrap_or(u32::MAX);
        Mark { seq, key: label.key, hint: label.hint, filling_ms, made, load }
    }

    /// When its first record was emitted.
    pub fn opened(&self) -> Time {
        self.made.minus(Duration::from_millis(self.filling_ms.into()))
    }

    pub fn without_key(self) -> Mark<T> {
        Mark { key: Key::default(), hint: 0, ..self }
    }

    pub fn without_load(&self) -> Mark<()> {
        Mark { seq: self.seq, key: self.key, hint: self.hint, filling_ms: self.filling_ms, made: self.made, load: () }
    }

    pub fn label(&self) -> Label {
        Label { key: self.key, hint: self.hint }
    }
}

impl<T: Load> Mark<T> {
    fn pack(&self, out: &mut Packer) {
        let [id, state] = [self.key.id, self.key.state].map(|hash| hash.map_or(0, NonZeroU64::get));
        let made = self.made.nanos().cast_unsigned();
        let own: [u64; LOAD] = [self.seq, id, state, self.hint.into(), self.filling_ms.into(), made];
        out.put(0, &own);
        self.load.pack(out);
    }

    fn unpack(input: &mut Unpacker<'_>) -> Option<Mark<T>> {
        let [seq, id, state, hint, filling_ms, made] = input.take(0)?;
        Some(Mark {
            seq,
            key: Key { id: NonZeroU64::new(id), state: NonZeroU64::new(state) },
            hint: hint.try_into().ok()?,
            filling_ms: filling_ms.try_into().ok()?,
            made: Time::loaded(made.cast_signed()),
            load: T::unpack(input)?,
        })
    }
}

pub(super) fn pack<'m, T: Load + 'm>(marks: impl ExactSizeIterator<Item = &'m Mark<T>>) -> Vec<u8> {
    let mut out = Packer::with_capacity(marks.len() * size_of::<Mark<T>>());
    marks.for_each(|mark| mark.pack(&mut out));
    out.finish()
}

/// Returns `None` if the bytes are malformed.
pub(super) fn unpack<T: Load>(bytes: &[u8], mut each: impl FnMut(Mark<T>)) -> Option<()> {
    let mut input = Unpacker::new(bytes);
    while input.bytes_left() > 0 {
        each(Mark::unpack(&mut input)?);
    }
    Some(())
}

/// What a mark carries.
pub(super) trait Load: Clone {
    fn pack(&self, out: &mut Packer);
    fn unpack(input: &mut Unpacker<'_>) -> Option<Self>;
    /// How much it holds.
    fn tally(&self) -> Tally;
}

/// The lanes that a checkpoint over several streams closed, each with the place of its mark there.
pub(super) type Closed = SmallVec<[(StreamIndex, u64); 1]>;

impl Load for Tally {
    fn pack(&self, out: &mut Packer) {
        out.put(LOAD, &[self.records, self.bytes, self.oldest.nanos().cast_unsigned()]);
    }

    fn unpack(input: &mut Unpacker<'_>) -> Option<Tally> {
        let [records, bytes, oldest] = input.take(LOAD)?;
        Some(Tally { records, bytes, oldest: Time::loaded(oldest.cast_signed()) })
    }

    fn tally(&self) -> Tally {
        *self
    }
}

impl Load for Closed {
    fn pack(&self, out: &mut Packer) {
        out.put(LOAD, &[self.len() as u64]);
        self.iter().for_each(|(stream, seq)| out.put(LOAD + 1, &[u64::from(*stream), *seq]));
    }

    fn unpack(input: &mut Unpacker<'_>) -> Option<Closed> {
        let [lanes] = input.take(LOAD)?;
        let mut closed = Closed::with_capacity(input.bytes_left().min(usize::try_from(lanes).ok()?));
        for _ in 0..lanes {
            let [stream, seq] = input.take(LOAD + 1)?;
            closed.push((stream.try_into().ok()?, seq));
        }
        Some(closed)
    }

    fn tally(&self) -> Tally {
        Tally { records: self.len() as u64, ..Tally::default() }
    }
}
