//! Whether one log has been counted twice, because it came by two routes or to two agents.
//!
//! Each log leaves a trail. Two logs are taken to be different only if their trails prove it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::read::naming::Workload;
use crate::types::event::{Event, Kind};
use crate::types::time::Time;

pub const DOUBT: &str = "Counts came from two logs that may be one, so they may be doubled. Let each log arrive once: \
    from its file at one agent, by OTLP, or through `exec` or `wrap`. Different logs are told apart by their pods, \
    their streams and counts, or the times that their lines state.";

const MAX_TRAILS: usize = 16;
/// The lengths of the periods that are summed up, as powers of two of a second. Each reaches 16 times as far back.
const SCALES: [u32; 5] = [0, 4, 8, 12, 16];
const PERIODS_KEPT: usize = 8;
/// Lines are out of order by this much, and a job's events are stamped this much later than its lines.
const MARGIN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Route {
    #[default]
    File,
    Forwarded,
    /// Of posts, only a job's leave a trail. They retell its output, in other events and with other times.
    Posted,
}

/// How an event came.
pub(crate) struct Reader<'a> {
    pub route: Route,
    pub input: u64,
    /// When the line was written at the latest, by the agent's clock or the file's.
    pub written: Time,
    pub workload: Option<&'a Workload>,
}

/// What one log has counted for a pipeline, in brief.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Trail {
    id: u64,
    route: Route,
    /// The hash of its pod's and container's names.
    container: Option<u64>,
    /// One bit for each stream, by its hash, and one for each pair of a stream and a count.
    streams: u64,
    counts: [u64; 4],
    first: Time,
    last: Time,
    /// When its first and its last count reached its file or the agent. A job goes by that clock, and not by its lines.
    written: [Time; 2],
    /// Some count was a program's own tally, of records that another may have seen pass.
    has_tallies: bool,
    /// Some count came with no time that a copy would have too.
    is_untimed: bool,
    /// It stands for several.
    is_sum: bool,
    /// For each scale, the sum of the hashes of the counts in each of the last periods that had any.
    digests: [Vec<(i64, u32)>; SCALES.len()],
    /// The other trails that it has been seen to differ from, which its digests will not show for ever.
    unlike: Vec<u64>,
}

/// The one that was last added to comes last.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Trails {
    all: Vec<Trail>,
    /// For the jobs and for the logs that no longer fit, all in one. These are compared only with the other kind.
    earlier: [Trail; 2],
    /// It holds even once the trails no longer show it.
    has_overlapped: bool,
}

impl Trails {
    /// `line_time` is the event's own time, or else that of the envelope around its line.
    #[inline]
    pub fn follow(&mut self, event: &Event<'_, '_>, line_time: Option<Time>, reader: &Reader<'_>) {
        let (stream, count) = match &event.kind {
            Kind::Records(records) => (records.stream.hash(), records.count),
            Kind::Written { stream, count, .. } => (stream.hash(), *count),
            Kind::Totals(totals) => (totals.stream.hash(), totals.emitted),
            Kind::Flush(flush) => (0, flush.count),
            Kind::Start { serial: true, .. } if reader.route == Route::Posted => {
                let started = event.time.unwrap_or_default();
                return self.open(Trail { id: run_id(event), first: started, ..Trail::of(reader) });
            }
            _ => return,
        };
        if reader.workload.is_some_and(|workload| workload.is_counted_elsewhere) {
            return;
        }
        let id = if reader.route == Route::Posted { run_id(event) } else { reader.input };
        match self.all.iter().rposition(|trail| trail.id == id) {
            Some(index) => self.all[index..].rotate_left(1),
            None if reader.route == Route::Posted => return,
            None => self.open(Trail { id, ..Trail::of(reader) }),
        }
        // A sender may stamp a line with the time at which it read it.
        let time = if reader.route == Route::Forwarded { event.time } else { line_time };
        let Some(trail) = self.all.last_mut() else { return };
        trail.has_tallies |= matches!(&event.kind, Kind::Records(records) if !records.commits_shown);
        trail.written = [trail.written[0].known().unwrap_or(reader.written), reader.written];
        trail.add(stream, count, time);
    }

    #[cold]
    fn open(&mut self, trail: Trail) {
        if self.all.iter().any(|known| known.id == trail.id) {
            return;
        }
        if self.all.len() >= MAX_TRAILS {
            let oldest = self.all.remove(0);
            self.has_overlapped |= self.all.iter().any(|other| other.is_doubtful_beside(&oldest));
            self.earlier[usize::from(oldest.is_job())].absorb(&oldest);
            self.all.iter_mut().for_each(|other| other.unlike.retain(|id| *id != oldest.id));
        }
        self.all.push(trail);
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, &Trail, &Trail)> {
        let earlier = |index: usize| self.all[..index].iter().chain(&self.earlier);
        self.all.iter().enumerate().flat_map(move |(index, one)| earlier(index).map(move |other| (index, one, other)))
    }

    pub fn remember_verdicts(&mut self) {
        let has_copy = self.pairs().any(|(_, one, other)| !one.is_unlike(other) && one.counts_agree(other));
        self.has_overlapped |= has_copy;
        let found = self.pairs().filter(|(_, one, other)| !one.is_unlike(other) && one.counts_differ(other));
        for (index, other) in found.map(|(index, _, other)| (index, other.id)).collect::<Vec<_>>() {
            self.all[index].unlike.push(other);
        }
    }

    pub fn may_overlap(&self) -> bool {
        self.has_overlapped || self.pairs().any(|(_, one, other)| one.is_doubtful_beside(other))
    }

    pub fn view(&self) -> Vec<Trail> {
        self.all
            .iter()
            .chain(&self.earlier)
            .filter(|trail| trail.streams != 0)
            .map(|it| Trail { unlike: Vec::new(), ..it.clone() })
            .collect()
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }
}

fn run_id(event: &Event<'_, '_>) -> u64 {
    xxh3_64(event.run.as_deref().unwrap_or_default().as_bytes())
}

impl Trail {
    fn of(reader: &Reader<'_>) -> Trail {
        let container = |it: &Workload| xxh3_64_with_seed(it.container.as_bytes(), xxh3_64(it.pod.as_bytes()));
        Trail { route: reader.route, container: reader.workload.map(container), ..Trail::default() }
    }

    #[inline]
    fn add(&mut self, stream: u64, count: u64, time: Option<Time>) {
        self.streams |= 1 << (stream % 64);
        let bit = stream.wrapping_add(count) % 256;
        self.counts[bit as usize / 64] |= 1 << (bit % 64);
        let Some(time) = time else { return self.is_untimed = true };
        self.first = self.first.known().map_or(time, |first| first.min(time));
        self.last = self.last.max(time);
        if !self.has_digests() {
            return;
        }
        let hash = xxh3_64_with_seed(&time.nanos().to_le_bytes(), stream ^ count) as u32;
        for (periods, scale) in self.digests.iter_mut().zip(SCALES) {
            let period = period_of(time, scale);
            let earlier = periods.iter().rposition(|(known, _)| *known <= period);
            match earlier.map(|index| &mut periods[index]) {
                Some((known, sum)) if *known == period => *sum = sum.wrapping_add(hash),
                _ => {
                    periods.insert(earlier.map_or(0, |index| index + 1), (period, hash));
                    periods.drain(..periods.len().saturating_sub(PERIODS_KEPT));
                }
            }
        }
    }

    /// A container's name says more.
    fn has_digests(&self) -> bool {
        !self.is_job() && !self.is_sum && self.container.is_none() && !self.is_untimed
    }

    fn is_unlike(&self, other: &Trail) -> bool {
        self.unlike.contains(&other.id) || other.unlike.contains(&self.id)
    }

    fn is_job(&self) -> bool {
        self.route == Route::Posted
    }

    fn absorb(&mut self, other: &Trail) {
        let earliest = |one: Time, other: Time| one.known().into_iter().chain(other.known()).min().unwrap_or_default();
        *self = Trail {
            route: other.route,
            streams: self.streams | other.streams,
            first: earliest(self.first, other.first),
            last: self.last.max(other.last),
            written: [earliest(self.written[0], other.written[0]), self.written[1].max(other.written[1])],
            is_untimed: self.is_untimed || other.is_untimed,
            is_sum: true,
            ..Trail::default()
        };
    }

    /// Within one agent, a route tells its own logs apart, unless their counts show otherwise.
    fn is_doubtful_beside(&self, other: &Trail) -> bool {
        self.may_be(other) && (self.route != other.route || self.is_job() || self.counts_agree(other))
    }

    /// Whether the two may hold some of the same lines.
    pub(crate) fn may_be(&self, other: &Trail) -> bool {
        let jobs = [self, other].iter().filter(|trail| trail.is_job()).count();
        let span = |trail: &Trail| match jobs {
            0 => (trail.first, trail.last),
            _ => (trail.first.min(trail.written[0]), trail.last.max(trail.written[1])),
        };
        let ends_before = |one: &Trail, other: &Trail| span(one).1.plus(MARGIN) < span(other).0;
        let is_timed = !self.is_untimed && !other.is_untimed;
        let are_different = self.streams & other.streams == 0
            || jobs != 1 && (self.is_sum || other.is_sum)
            || jobs == 2 && self.has_tallies == other.has_tallies
            || jobs == 0 && self.counts.iter().zip(other.counts).all(|(ours, theirs)| ours & theirs == 0)
            || self.container.zip(other.container).is_some_and(|(one, other)| one != other)
            || is_timed && (ends_before(self, other) || ends_before(other, self))
            || self.is_unlike(other)
            || self.counts_differ(other);
        !are_different
    }

    /// A copy with a gap differs in a few periods, and two workers agree in a few by chance.
    fn counts_differ(&self, other: &Trail) -> bool {
        let (equal, different) = self.compare_periods(other);
        different > 1 + 3 * equal
    }

    fn counts_agree(&self, other: &Trail) -> bool {
        let (equal, different) = self.compare_periods(other);
        equal > 2 + 3 * different
    }

    /// In how many of the periods that both cover their counts are equal, and in how many they differ.
    fn compare_periods(&self, other: &Trail) -> (usize, usize) {
        let (first, last) = (self.first.max(other.first).plus(MARGIN), self.last.min(other.last).minus(MARGIN));
        if first >= last || !self.has_digests() || !other.has_digests() {
            return (0, 0);
        }
        let (mut equal, mut different) = (0, 0);
        for ((ours, theirs), scale) in self.digests.iter().zip(&other.digests).zip(SCALES) {
            let remembered_from = |periods: &[(i64, u32)]| periods.iter().rev().nth(PERIODS_KEPT - 1).map(|it| it.0);
            let oldest = remembered_from(ours).max(remembered_from(theirs)).unwrap_or(i64::MIN);
            let whole_in_both = oldest.max(period_of(first, scale) + 1)..period_of(last, scale);
            let mut gaps = BTreeMap::<i64, u32>::new();
            for (period, sum) in ours.iter().chain(theirs).filter(|(period, _)| whole_in_both.contains(period)) {
                *gaps.entry(*period).or_default() ^= sum;
            }
            equal += gaps.values().filter(|gap| **gap == 0).count();
            different += gaps.values().filter(|gap| **gap != 0).count();
        }
        (equal, different)
    }
}

fn period_of(time: Time, scale: u32) -> i64 {
    (time.nanos() / 1_000_000_000) >> scale
}
