//! A run's lanes, with sums over them that cost the same however many there are.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize, Serializer};

use super::lane::Lane;
use super::streams::StreamIndex;
use crate::types::tally::Tally;
use crate::types::time::Time;

/// Up to this many are quicker to add up each time.
const FEW: usize = if cfg!(test) { 1 } else { 8 };

type ByStream = BTreeMap<StreamIndex, Lane>;

#[derive(Debug, Default, Deserialize)]
#[serde(from = "ByStream")]
pub(super) struct Lanes {
    by_stream: ByStream,
    sums: Option<Box<LaneSums>>,
}

/// Over all lanes but the one that was last handed out to be changed.
#[derive(Debug, Default)]
struct LaneSums {
    left_out: Option<StreamIndex>,
    /// Of the lanes that show their commits: the pending records, and how many lanes have each oldest time.
    pending: u128,
    oldest: BTreeMap<Time, u32>,
    hiding: usize,
    hiding_pending: usize,
}

impl LaneSums {
    fn add(&mut self, lane: &Lane) {
        if lane.commits_hidden {
            self.hiding += 1;
            self.hiding_pending += usize::from(lane.pending > 0);
        } else {
            self.pending += u128::from(lane.pending);
            lane.oldest().known().into_iter().for_each(|time| *self.oldest.entry(time).or_default() += 1);
        }
    }

    fn remove(&mut self, lane: &Lane) {
        if lane.commits_hidden {
            self.hiding -= 1;
            self.hiding_pending -= usize::from(lane.pending > 0);
            return;
        }
        self.pending -= u128::from(lane.pending);
        if let Entry::Occupied(mut lanes) = self.oldest.entry(lane.oldest()) {
            *lanes.get_mut() -= 1;
            if *lanes.get() == 0 {
                lanes.remove();
            }
        }
    }
}

impl Lanes {
    /// Adds the lane if it is new.
    #[inline]
    pub fn open(&mut self, stream: StreamIndex) -> &mut Lane {
        if self.by_stream.len() > FEW {
            self.leave_out(stream);
        }
        self.by_stream.entry(stream).or_default()
    }

    pub fn get_mut(&mut self, stream: StreamIndex) -> Option<&mut Lane> {
        if self.by_stream.len() > FEW {
            self.leave_out(stream);
        }
        self.by_stream.get_mut(&stream)
    }

    pub fn change_each(&mut self, mut change: impl FnMut(StreamIndex, &mut Lane)) {
        self.by_stream.iter_mut().for_each(|(stream, lane)| change(*stream, lane));
        self.sums = sums_of(&self.by_stream);
    }

    pub fn remove(&mut self, streams: &[StreamIndex]) -> Vec<Lane> {
        let removed = streams.iter().filter_map(|stream| self.by_stream.remove(stream)).collect();
        self.sums = sums_of(&self.by_stream);
        removed
    }

    fn leave_out(&mut self, stream: StreamIndex) {
        if self.sums.is_none() {
            self.sums = sums_of(&self.by_stream);
        }
        let Some(sums) = self.sums.as_mut().filter(|sums| sums.left_out != Some(stream)) else { return };
        let before = sums.left_out.replace(stream);
        before.and_then(|before| self.by_stream.get(&before)).into_iter().for_each(|lane| sums.add(lane));
        self.by_stream.get(&stream).into_iter().for_each(|lane| sums.remove(lane));
    }

    /// The lanes that are in no sum.
    fn rest(&self) -> impl Iterator<Item = &Lane> {
        let all = self.sums.is_none().then(|| self.by_stream.values());
        all.into_iter().flatten().chain(self.sums.as_ref().and_then(|sums| self.by_stream.get(&sums.left_out?)))
    }

    /// The records that are known to wait for a commit. Bytes are left out.
    pub fn pending(&self) -> Tally {
        let summed = self.sums.iter().map(|sums| Tally {
            records: u64::try_from(sums.pending).unwrap_or(u64::MAX),
            bytes: 0,
            oldest: sums.oldest.keys().next().copied().unwrap_or_default(),
        });
        let shown = self.rest().filter(|lane| !lane.commits_hidden);
        shown.map(|lane| Tally { records: lane.pending, bytes: 0, oldest: lane.oldest() }).chain(summed).sum()
    }

    pub fn is_known_to_wait(&self) -> bool {
        self.sums.iter().any(|sums| sums.pending > 0)
            || self.rest().any(|lane| lane.pending > 0 && !lane.commits_hidden)
    }

    pub fn may_wait(&self) -> bool {
        self.sums.iter().any(|sums| sums.pending > 0 || sums.hiding_pending > 0)
            || self.rest().any(|lane| lane.pending > 0)
    }

    pub fn hides_commits(&self) -> bool {
        self.sums.iter().any(|sums| sums.hiding > 0) || self.rest().any(|lane| lane.commits_hidden)
    }
}

fn sums_of(lanes: &ByStream) -> Option<Box<LaneSums>> {
    let mut sums = (lanes.len() > FEW).then(Box::<LaneSums>::default)?;
    lanes.values().for_each(|lane| sums.add(lane));
    Some(sums)
}

impl std::ops::Deref for Lanes {
    type Target = ByStream;

    fn deref(&self) -> &ByStream {
        &self.by_stream
    }
}

impl From<ByStream> for Lanes {
    fn from(by_stream: ByStream) -> Lanes {
        Lanes { sums: sums_of(&by_stream), by_stream }
    }
}

impl Serialize for Lanes {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.by_stream.serialize(out)
    }
}

#[test]
fn the_sums_agree_with_adding_up_each_time() {
    use proptest::prelude::*;

    let change = (0..6_u32, 0..4_u8, 0..5_u64, 0..9_i64);
    proptest!(crate::testing::seeded(300), |(changes in proptest::collection::vec(change, 0..60))| {
        let mut lanes = Lanes::default();
        for (stream, kind, records, time) in changes {
            let lane = lanes.open(stream);
            match kind {
                0 => lane.commits_hidden = records == 0,
                1 => _ = lane.commit_oldest(records, 0),
                _ => lane.emit(Tally { records, bytes: 0, oldest: Time::from_nanos(time) }, Time::UNKNOWN),
            }
            let plain = Lanes { by_stream: std::mem::take(&mut lanes.by_stream), sums: None };
            let answers = |lanes: &Lanes| (lanes.pending(), lanes.is_known_to_wait(), lanes.may_wait(), lanes.hides_commits());
            let expected = answers(&plain);
            lanes.by_stream = plain.by_stream;
            prop_assert_eq!(answers(&lanes), expected);
        }
    });
}
