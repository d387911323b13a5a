//! A queue's marks, in order. Those in the middle of a long queue are packed into blocks, which take a third of the
//! memory and go into a snapshot as they are.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{DeserializeSeed, Error, SeqAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::Bytes;

use super::mark::{Load, Mark, pack, unpack};
use crate::types::tally::Tally;

const BLOCK: usize = if cfg!(test) { 2 } else { 32 };
/// Up to this many marks are saved as a plain list.
const FEW: usize = BLOCK / 2;

#[derive(Debug, Default)]
pub(super) struct Marks<T> {
    /// It is empty only if there are no later ones.
    front: VecDeque<Mark<T>>,
    later: Option<Box<Later<T>>>,
}

#[derive(Debug)]
struct Later<T> {
    blocks: VecDeque<Block>,
    /// Too few for a block.
    back: Vec<Mark<T>>,
}

/// [`BLOCK`] marks, and the sum of their loads.
#[derive(Debug)]
struct Block {
    bytes: Box<[u8]>,
    tally: Tally,
}

impl Block {
    fn of<T: Load>(marks: &[Mark<T>]) -> Block {
        // Shrinking the buffer in place would leave a hole behind each block.
        let bytes = Box::from(pack(marks.iter()).as_slice());
        Block { bytes, tally: marks.iter().map(|mark| mark.load.tally()).sum() }
    }

    fn marks<T: Load>(&self) -> Vec<Mark<T>> {
        let mut marks = Vec::with_capacity(BLOCK);
        unpack(&self.bytes, |mark| marks.push(mark));
        marks
    }

    /// Returns whether to go on.
    fn change<T: Load>(&mut self, change: impl FnOnce(&mut Vec<Mark<T>>) -> bool) -> bool {
        if self.tally == Tally::default() {
            return true;
        }
        let mut marks = self.marks();
        let goes_on = change(&mut marks);
        *self = Block::of(&marks);
        goes_on
    }
}

impl<T: Load> Marks<T> {
    pub fn len(&self) -> usize {
        self.front.len() + self.later.as_ref().map_or(0, |later| later.blocks.len() * BLOCK + later.back.len())
    }

    pub fn is_empty(&self) -> bool {
        self.front.is_empty()
    }

    fn blocks(&self) -> impl DoubleEndedIterator<Item = &Block> {
        self.later.iter().flat_map(|later| &later.blocks)
    }

    fn back(&self) -> &[Mark<T>] {
        self.later.as_ref().map_or(&[], |later| later.back.as_slice())
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Cow<'_, Mark<T>>> {
        let middle = self.blocks().flat_map(Block::marks::<T>).map(Cow::Owned);
        self.front.iter().map(Cow::Borrowed).chain(middle).chain(self.back().iter().map(Cow::Borrowed))
    }

    /// The loads, of which neighbours may be added up.
    pub fn tallies(&self) -> impl Iterator<Item = Tally> {
        let own = |mark: &Mark<T>| mark.load.tally();
        self.front.iter().map(own).chain(self.blocks().map(|block| block.tally)).chain(self.back().iter().map(own))
    }

    pub fn first_with_records(&self) -> Option<Mark<T>> {
        let has_records = |mark: &Mark<T>| mark.load.tally().records > 0;
        let find = |mark: &Mark<T>| has_records(mark).then(|| mark.clone());
        let in_blocks = || self.blocks().find(|block| block.tally.records > 0)?.marks().into_iter().find(has_records);
        self.front.iter().find_map(find).or_else(in_blocks).or_else(|| self.back().iter().find_map(find))
    }

    pub fn first_mut(&mut self) -> Option<&mut Mark<T>> {
        self.front.front_mut()
    }

    /// Changes loads for as long as `change` returns true. Those that hold nothing may be left out.
    pub fn change_oldest_first(&mut self, mut change: impl FnMut(&mut T) -> bool) -> bool {
        let mut change = |mark: &mut Mark<T>| change(&mut mark.load);
        self.front.iter_mut().all(&mut change)
            && self.later.as_mut().is_none_or(|later| {
                later.blocks.iter_mut().all(|block| block.change::<T>(|marks| marks.iter_mut().all(&mut change)))
                    && later.back.iter_mut().all(&mut change)
            })
    }

    /// As [`Marks::change_oldest_first`], from the other end.
    pub fn change_newest_first(&mut self, mut change: impl FnMut(&mut T) -> bool) -> bool {
        let mut change = |mark: &mut Mark<T>| change(&mut mark.load);
        self.later.as_mut().is_none_or(|later| {
            let mut blocks = later.blocks.iter_mut().rev();
            later.back.iter_mut().rev().all(&mut change)
                && blocks.all(|block| block.change::<T>(|marks| marks.iter_mut().rev().all(&mut change)))
        }) && self.front.iter_mut().rev().all(&mut change)
    }

    pub fn push_back(&mut self, mark: Mark<T>) {
        // Doubling would waste up to half, in each of thousands of streams.
        if self.later.is_none() && self.front.len() < BLOCK {
            if self.front.len() == self.front.capacity() {
                self.front.reserve_exact(self.front.len() / 8 + 2);
            }
            return self.front.push_back(mark);
        }
        let later = self.later.get_or_insert_with(|| Box::new(Later { blocks: VecDeque::new(), back: Vec::new() }));
        if later.back.len() == later.back.capacity() {
            later.back.reserve_exact(BLOCK.div_ceil(4));
        }
        later.back.push(mark);
        if later.back.len() == BLOCK {
            later.blocks.push_back(Block::of(&std::mem::take(&mut later.back)));
        }
    }

    pub fn push_front(&mut self, mark: Mark<T>) {
        self.front.reserve_exact(1);
        self.front.push_front(mark);
    }

    /// Takes the first, if its place is no later than `seq`.
    pub fn pop_through(&mut self, seq: u64) -> Option<Mark<T>> {
        let mark = self.front.pop_front_if(|mark| mark.seq <= seq)?;
        if self.front.is_empty()
            && let Some(later) = &mut self.later
        {
            self.front = match later.blocks.pop_front() {
                Some(block) => block.marks().into(),
                None => self.later.take().map(|later| later.back).unwrap_or_default().into(),
            };
        }
        Some(mark)
    }

    pub fn shrink(&mut self) {
        shrink(&mut self.front);
        self.later.iter_mut().for_each(|later| shrink(&mut later.blocks));
    }
}

fn shrink<T>(items: &mut VecDeque<T>) {
    if items.capacity() > 4 * items.len() + 8 {
        items.shrink_to(2 * items.len());
    }
}

impl<T: Load + Serialize> Serialize for Marks<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if self.later.is_none() && self.front.len() <= FEW {
            return self.front.serialize(out);
        }
        let mut list = out.serialize_seq(Some(2 + self.later.as_ref().map_or(0, |later| later.blocks.len())))?;
        list.serialize_element(Bytes::new(&pack(self.front.iter())))?;
        self.blocks().try_for_each(|block| list.serialize_element(Bytes::new(&block.bytes)))?;
        list.serialize_element(Bytes::new(&pack(self.back().iter())))?;
        list.end()
    }
}

impl<'de, T: Load + Deserialize<'de>> Deserialize<'de> for Marks<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Marks<T>, D::Error> {
        input.deserialize_seq(SavedList(Marks { front: VecDeque::new(), later: None }))
    }
}

struct SavedList<T>(Marks<T>);

/// One mark, or any number of packed ones.
struct SavedItem<'m, T>(&'m mut Marks<T>);

impl<'de, T: Load + Deserialize<'de>> Visitor<'de> for SavedList<T> {
    type Value = Marks<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of pending checkpoints")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Marks<T>, A::Error> {
        while items.next_element_seed(SavedItem(&mut self.0))?.is_some() {}
        Ok(self.0)
    }
}

impl<'de, T: Load + Deserialize<'de>> DeserializeSeed<'de> for SavedItem<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de, T: Load + Deserialize<'de>> Visitor<'de> for SavedItem<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a pending checkpoint, or a block of them")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, fields: A) -> Result<(), A::Error> {
        Mark::<T>::deserialize(SeqAccessDeserializer::new(fields)).map(|mark| self.0.push_back(mark))
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<(), E> {
        unpack(bytes, |mark| self.0.push_back(mark)).ok_or_else(|| E::custom("malformed checkpoints"))
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU64;

    use proptest::array::{uniform3, uniform6};
    use proptest::collection::vec;
    use proptest::prelude::*;
    use serde::de::DeserializeOwned;

    use super::*;
    use crate::ledger::mark::{Closed, Label};
    use crate::types::key::Key;
    use crate::types::time::Time;

    fn number() -> impl Strategy<Value = u64> {
        prop_oneof![0..3_u64, any::<u64>(), Just(u64::MAX), Just(1_u64 << 63)]
    }

    fn time(nanos: u64) -> Time {
        Time::from_nanos(nanos.cast_signed())
    }

    fn tally([records, bytes, oldest]: [u64; 3]) -> Tally {
        Tally { records, bytes, oldest: time(oldest) }
    }

    fn mark<T>([seq, id, state, count, opened, made]: [u64; 6], load: T) -> Mark<T> {
        let label = Label::new(Key { id: NonZeroU64::new(id), state: NonZeroU64::new(state) }, count.checked_sub(1));
        Mark::new(seq, label, time(opened), time(made), load)
    }

    fn save(value: &impl Serialize) -> Vec<u8> {
        rmp_serde::to_vec_named(value).unwrap()
    }

    fn plainly<T: Load + Serialize>(marks: &Marks<T>) -> Vec<u8> {
        save(&marks.iter().collect::<Vec<_>>())
    }

    fn check_saving<T: Load + Serialize + DeserializeOwned>(plain: Vec<Mark<T>>, latest: Time) {
        let load = |saved: &[u8]| rmp_serde::from_read::<_, Marks<T>>(saved).unwrap();
        let (old, new) = (save(&plain), save(&load(&save(&plain))));
        assert_eq!(plainly(&load(&new)), old);
        let rewound: Vec<Mark<T>> = latest.as_latest_in(|| rmp_serde::from_slice(&old).unwrap());
        assert_eq!(plainly(&latest.as_latest_in(|| load(&new))), save(&rewound));
    }

    #[test]
    fn they_load_as_a_plain_list_does_even_after_a_step_of_the_clock() {
        let rows = vec((uniform6(number()), uniform3(number()), vec((any::<u32>(), number()), 0..4)), 0..12);
        proptest!(crate::testing::seeded(100), |(rows in rows, latest in number())| {
            check_saving(rows.iter().map(|row| mark(row.0, tally(row.1))).collect(), time(latest));
            check_saving(rows.iter().map(|row| mark(row.0, Closed::from_slice(&row.2))).collect(), time(latest));
        });
    }

    #[test]
    fn they_behave_as_a_plain_queue_does() {
        proptest!(crate::testing::seeded(100), |(steps in vec((0..10_u8, uniform3(0..3_u64)), 0..60))| {
            let (mut marks, mut plain) = (Marks::<Tally>::default(), VecDeque::<Mark<Tally>>::new());
            for (seq, (kind, numbers)) in (1..).zip(steps) {
                let new = mark([seq, seq, 0, 0, 1, seq], tally(numbers));
                let taking = |mut left: u64| move |load: &mut Tally| {
                    left -= load.remove(left);
                    left > 0
                };
                let mut take = taking(1 + 3 * numbers[0]);
                match kind {
                    0 | 1 => assert_eq!(save(&marks.pop_through(seq)), save(&plain.pop_front())),
                    2 => assert_eq!(marks.change_oldest_first(take), plain.iter_mut().all(|it| take(&mut it.load))),
                    3 => assert_eq!(marks.change_newest_first(take), plain.iter_mut().rev().all(|it| take(&mut it.load))),
                    4 => _ = (marks.push_front(new), plain.push_front(new)),
                    _ => _ = (marks.push_back(new), plain.push_back(new)),
                }
                prop_assert_eq!((marks.len(), plainly(&marks)), (plain.len(), save(&plain)));
                prop_assert_eq!(marks.tallies().sum::<Tally>(), plain.iter().map(|it| it.load).sum::<Tally>());
                prop_assert_eq!(save(&marks.first_with_records()), save(&plain.iter().find(|it| it.load.records > 0)));
                prop_assert_eq!(save(&marks.first_mut()), save(&plain.front()));
            }
        });
    }

    #[test]
    fn malformed_bytes_are_refused() {
        for bytes in [&[2_u8, 0, 0][..], &[0x80; 40]] {
            let saved = save(&[Bytes::new(bytes)]);
            assert!(rmp_serde::from_slice::<Marks<Tally>>(&saved).is_err());
            assert!(rmp_serde::from_slice::<Marks<Closed>>(&saved).is_err());
        }
    }
}
