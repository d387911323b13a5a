//! The comparison of rows, against a simulated pipeline that lags, stalls and replays while its source is written.

use std::collections::{BTreeMap, BTreeSet};
use std::task::{Context, Waker};
use std::time::Duration;

use lagline_core::Time;
use lagline_core::compare::*;

const SEEDS: u64 = 150;
/// Keys below this are written all the time: toggled, counted up, deleted and inserted again.
const HOT: u32 = 12;
const NUMBER: Field = Field { kind: Kind::Integer, meaning: Meaning::Number, null_as: None };

/// A row's two columns, and its version.
type Stored = ([u32; 2], u64);

struct World {
    random: fastrand::Rng,
    millis: u64,
    source: BTreeMap<u32, Stored>,
    destination: BTreeMap<u32, Vec<Stored>>,
    /// Each change with its time. The destination has applied so many of them, and confirmed so many.
    log: Vec<(u64, u32, Option<[u32; 2]>)>,
    applied: usize,
    confirmed: usize,
    lag: u64,
    stalled_until: u64,
    may_replay: bool,
    versions: u64,
    has_versions: [bool; 2],
    has_fence: bool,
    is_ordered_alike: bool,
    /// The destination never takes the second column of this hot row.
    spoilt: Option<u32>,
    reads_left: u64,
    slowest_read: u64,
    rows_read: u64,
    found: BTreeMap<u32, (Flaw, bool)>,
    bookmark: Option<Bookmark>,
    result: Option<Comparison>,
}

impl World {
    fn new(seed: u64, rows: u32) -> World {
        let mut random = fastrand::Rng::with_seed(seed);
        let source: BTreeMap<u32, Stored> =
            (0..rows).map(|nth| (if nth < HOT { nth } else { nth * 2 }, ([nth, 0], 0))).collect();
        World {
            destination: source.iter().map(|(key, row)| (*key, vec![*row])).collect(),
            source,
            lag: [0, 200, 3000, 12_000][random.usize(..4)],
            has_versions: [random.u8(..4) > 0, random.bool()],
            has_fence: random.u8(..6) > 0,
            is_ordered_alike: random.bool(),
            may_replay: random.bool(),
            random,
            millis: 0,
            log: Vec::new(),
            applied: 0,
            confirmed: 0,
            stalled_until: 0,
            versions: 0,
            spoilt: None,
            reads_left: u64::MAX,
            slowest_read: 400,
            rows_read: 0,
            found: BTreeMap::new(),
            bookmark: None,
            result: None,
        }
    }

    /// In rows at rest, whose keys end in 0 or 1.
    fn plant(&mut self, count: usize) -> BTreeMap<u32, Flaw> {
        let last = *self.source.keys().last().unwrap();
        let keys: BTreeSet<u32> = (0..count).map(|_| self.random.u32(3..=last / 10) * 10).collect();
        let plant = |key: u32| {
            let (kind, rows) = (self.random.u8(..4), self.destination.get_mut(&key).unwrap());
            match kind {
                0 => rows.clear(),
                1 => rows[0].0[1] = 7,
                2 => rows.push(rows[0]),
                _ => drop(self.destination.insert(key + 1, vec![([0, 0], 0)])),
            }
            [(key, Flaw::Missing), (key, Flaw::Changed), (key, Flaw::Extra), (key + 1, Flaw::Extra)][usize::from(kind)]
        };
        keys.into_iter().map(plant).collect()
    }

    fn pass_time(&mut self, millis: u64) {
        let until = self.millis + millis;
        while self.millis < until {
            self.millis = until.min(self.millis + self.random.u64(1..40));
            self.write();
            if self.random.u16(..3000) == 0 {
                self.stalled_until = self.millis + self.random.u64(..40_000);
            }
            // After a restart it may apply again what it has confirmed already.
            if self.random.u16(..500) == 0 && std::mem::take(&mut self.may_replay) {
                (self.applied, self.stalled_until) = (self.random.usize(..=self.applied), 0);
                self.apply(1);
                self.stalled_until = self.millis + 5000;
            }
            self.apply(usize::MAX);
        }
    }

    fn write(&mut self) {
        let is_hot = self.random.bool();
        let key =
            if is_hot { self.random.u32(..HOT) } else { self.random.u32(3..self.source.len() as u32 / 4) * 10 + 2 };
        let old = self.source.get(&key).map(|(values, _)| *values);
        let new = match (key % 3, old) {
            (_, None) => Some([key, 0]),
            (0, Some([first, second])) => Some([first, second ^ 1]),
            (1, Some([first, second])) => Some([first + 1, second]),
            _ => None,
        };
        self.versions += 1;
        match new {
            Some(values) => self.source.insert(key, (values, self.versions)),
            None => self.source.remove(&key),
        };
        self.log.push((self.millis, key, new));
    }

    fn apply(&mut self, most: usize) {
        let is_due = |change: &&(u64, _, _)| change.0 + self.lag <= self.millis && self.stalled_until <= self.millis;
        for (_, key, mut values) in self.log[self.applied..].iter().take_while(is_due).take(most).copied() {
            values.iter_mut().filter(|_| self.spoilt == Some(key)).for_each(|values| values[1] = 7);
            (self.applied, self.versions) = (self.applied + 1, self.versions + 1);
            self.destination.insert(key, values.map(|values| (values, self.versions)).into_iter().collect());
        }
        self.confirmed = self.confirmed.max(self.applied);
    }

    fn compare(&mut self) -> Comparison {
        let tables = vec![("t".to_owned(), self.bookmark.clone())];
        let passing = pass(self, tables, Duration::from_mins(2));
        assert!(Box::pin(passing).as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready());
        self.result.take().unwrap()
    }
}

fn number(key: &Key) -> u32 {
    std::str::from_utf8(key.parts().next().unwrap()).unwrap().parse().unwrap()
}

impl Ends for World {
    type Fence = usize;

    fn now(&self) -> Time {
        Time::from_nanos(1_790_000_000_000_000_000).plus(Duration::from_millis(self.millis))
    }

    async fn rest(&mut self, time: Duration) {
        self.pass_time(time.as_millis() as u64);
    }

    async fn open(&mut self, _: usize) -> Result<Layout, String> {
        Ok(Layout {
            columns: vec!["a".into(), "b".into()],
            is_ordered_alike: self.is_ordered_alike,
            ..Layout::default()
        })
    }

    async fn check_layout(&mut self, _: usize) -> Result<(), String> {
        Ok(())
    }

    async fn read(&mut self, _: usize, end: End, rows: Selection<'_>, wanted: Wanted) -> Result<Page, String> {
        self.reads_left = self.reads_left.checked_sub(1).ok_or("the connection was lost")?;
        let took = self.random.u64(1..self.slowest_read);
        self.pass_time(took);
        let under = |key: u32| match end {
            End::Source => self.source.get(&key).map(|row| (key, *row)).into_iter().collect::<Vec<_>>(),
            End::Destination => self.destination.get(&key).into_iter().flatten().map(|row| (key, *row)).collect(),
        };
        let found: Vec<(u32, Stored)> = match rows {
            Selection::Keys(keys) => keys.iter().flat_map(|key| under(number(key))).collect(),
            Selection::Range { after, through, limit } => {
                let place =
                    |key: u32| if end == End::Source || self.is_ordered_alike { key } else { key.reverse_bits() };
                let (after, through) =
                    (after.map(number).map(place), through.map_or(u32::MAX, |key| place(number(key))));
                let all: Vec<&u32> =
                    if end == End::Source { self.source.keys().collect() } else { self.destination.keys().collect() };
                let mut keys: Vec<u32> = all
                    .into_iter()
                    .copied()
                    .filter(|key| Some(place(*key)) > after && place(*key) <= through)
                    .collect();
                keys.sort_by_key(|key| place(*key));
                keys.into_iter().flat_map(under).take(limit).collect()
            }
        };
        self.rows_read += if end == End::Source && wanted != Wanted::Keys { found.len() as u64 } else { 0 };
        let values = &[NUMBER; 2][..if wanted == Wanted::Keys { 0 } else { 2 }];
        let mut reader = RowReader::new(&[NUMBER], values, wanted == Wanted::Columns);
        let read = |(key, (columns, version)): (u32, Stored)| {
            let version = self.has_versions[end as usize].then_some(version);
            let cells = [key].into_iter().chain(columns.into_iter().take(values.len())).map(u64::from).chain(version);
            let cells: Vec<String> = cells.map(|cell| cell.to_string()).collect();
            reader.read(cells.iter().map(|cell| Some(cell.as_bytes()))).unwrap()
        };
        Ok(Page { rows: found.into_iter().map(read).collect(), took: Duration::from_millis(took) })
    }

    async fn take_fence(&mut self) -> Result<usize, String> {
        Ok(self.log.len())
    }

    async fn passages(&mut self, _: &[usize], fence: &usize) -> Result<Vec<Passage>, String> {
        Ok(vec![match self.confirmed >= *fence {
            _ if !self.has_fence => Passage::Unfenced("there is no fence".to_owned()),
            true => Passage::Passed(0),
            false => Passage::Awaited { why: "it is behind".to_owned(), patience: Duration::from_mins(5) },
        }])
    }

    async fn is_source_still(&mut self, since: &usize) -> bool {
        self.log.len() == *since
    }

    fn has_slow_fences(&self) -> bool {
        false
    }

    fn tell(&mut self, _: usize, news: News<'_>) {
        match news {
            News::Fault(fault) => assert_eq!(self.found.insert(number(fault.key), (fault.flaw, fault.is_proven)), None),
            News::Progress { bookmark, .. } => self.bookmark = bookmark.or(self.bookmark.take()),
            News::Ended(comparison) => self.result = Some(comparison),
            News::Waiting { .. } => {}
        }
    }
}

#[test]
fn no_sound_row_is_accused_and_every_fault_in_a_row_at_rest_is_found() {
    // Set it for a longer run.
    let seeds = option_env!("LAGLINE_TEST_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let mut world = World::new(seed, 1500);
        let planted = world.plant(seed as usize % 20);
        world.pass_time(15_000);
        let result = world.compare();
        let is_provable = |key: &u32| {
            world.has_fence && world.has_versions[0] && world.source.contains_key(key)
                || world.has_fence && world.has_versions[1] && !world.destination[key].is_empty()
        };
        for (key, flaw) in &planted {
            assert_eq!(
                world.found.remove(key),
                Some((*flaw, is_provable(key))),
                "seed {seed}, key {key}: {}",
                result.reason
            );
        }
        // Without a proof a sound row can look overdue, but only one that is written all the time.
        assert!(
            world.found.iter().all(|(key, (_, is_proven))| !is_proven && *key < HOT),
            "seed {seed}: {:?}",
            world.found
        );
        assert_eq!(result.differing() as usize, planted.len() + world.found.len(), "seed {seed}");
        assert_eq!(result.verdict == RowVerdict::Matches, result.differing() == 0, "seed {seed}");
    }
}

/// With a fence and versions, and no replay.
fn orderly(seed: u64, rows: u32) -> World {
    World { has_fence: true, has_versions: [true; 2], may_replay: false, ..World::new(seed, rows) }
}

#[test]
fn a_stuck_column_of_a_row_that_never_rests_is_overdue() {
    for seed in 0..10 {
        let mut world = World { spoilt: Some(1), ..orderly(seed, 300) };
        world.pass_time(60_000);
        let result = world.compare();
        assert_eq!(
            (world.found.get(&1).map(|it| it.0), &result.columns["b"]),
            (Some(Flaw::Changed), &1),
            "seed {seed}"
        );
    }
}

#[test]
fn a_fence_that_is_never_passed_proves_nothing() {
    let mut world = World { lag: u64::MAX / 2, ..orderly(1, 300) };
    world.plant(5);
    let result = world.compare();
    assert_eq!((result.verdict, &*result.reason, result.missing), (RowVerdict::Unknown, "it is behind", None));
}

#[test]
fn more_faults_than_fit_in_memory_are_all_counted() {
    let mut world = World { is_ordered_alike: true, ..orderly(2, 300) };
    world.destination.extend((100_000..160_000).map(|key| (key, vec![([0, 0], 0)])));
    assert_eq!(world.compare().extra, Some(60_000));
}

#[test]
fn a_pass_goes_on_from_its_bookmark() {
    let mut world = World { is_ordered_alike: true, lag: 0, slowest_read: 20_000, ..orderly(3, 12_000) };
    world.destination.remove(&23_990);
    world.reads_left = 70;
    assert_eq!(world.compare().verdict, RowVerdict::Unknown);
    let before = std::mem::take(&mut world.rows_read);
    world.reads_left = u64::MAX;
    let result = world.compare();
    assert_eq!((result.missing, result.complete), (Some(1), true));
    assert!(world.rows_read < 11_000, "{before} and {}", world.rows_read);
    assert!(result.rows.unwrap().abs_diff(world.source.len() as u64) < 1000);
}
