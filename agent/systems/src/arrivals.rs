//! For tests. Holds what a poller proves against a source and a consumer that go on while a poll asks them.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use lagline_core::{Expectations, Time, Tracker, Update};

use crate::polling::{PollStamp, PolledSystem, SystemStates};

const VALID_FOR: Duration = Duration::from_secs(15);
/// A poller may allow this much for commits that its source's head does not have yet.
const MARGIN: Duration = Duration::from_secs(1);

/// What one poll finds, in rows since the start.
#[derive(Clone, Copy)]
pub struct Positions {
    pub head: u64,
    pub received: u64,
    pub committed: u64,
}

struct World {
    random: Rng,
    now: Time,
    written_at: Vec<Time>,
    received: u64,
    committed: u64,
}

impl World {
    fn go_on(&mut self) {
        self.now = self.now.plus(Duration::from_millis(self.random.choice([1, 300, 5000, 20_000]).unwrap()));
        match self.random.u8(..8) {
            0..3 => self.written_at.push(self.now),
            3 | 4 => self.received = self.random.u64(self.received..=self.written_at.len() as u64),
            5 => self.committed = self.random.u64(self.committed..=self.received),
            6 => self.received = self.committed,
            _ => {}
        }
    }

    /// The two ends are asked in either order, and the answers take their time.
    fn poll(&mut self) -> Positions {
        let first = self.positions();
        self.go_on();
        let second = self.positions();
        self.go_on();
        let (source, consumer) = if self.random.bool() { (first, second) } else { (second, first) };
        Positions { head: source.head, ..consumer }
    }

    fn positions(&self) -> Positions {
        Positions { head: self.written_at.len() as u64, received: self.received, committed: self.committed }
    }
}

/// `poller` makes what folds polls into a state. It is made anew whenever the agent restarts.
pub fn assert_wait_is_never_early<S: PolledSystem<Detail: Default>, Fold>(poller: impl Fn() -> Fold)
where
    Fold: FnMut(&mut S::State, Positions, &mut Update<'_>),
{
    for seed in 0..100 {
        let start = Time::from_nanos(1_790_000_000_000_000_000);
        let random = Rng::with_seed(seed);
        let mut world = World { random, now: start, written_at: vec![start], received: 0, committed: 0 };
        let (mut tracker, mut all, mut fold) = (Tracker::default(), SystemStates::<S::State>::default(), poller());
        let id = "p".parse().unwrap();
        for step in 0..=80 {
            let (began, is_last) = (world.now, step == 80);
            if is_last {
                (world.received, world.committed) = (world.positions().head, world.positions().head);
            }
            let found = if is_last { world.positions() } else { world.poll() };
            let stamp = PollStamp { system: S::SYSTEM, now: Some(world.now), began, valid_for: VALID_FOR };
            let mut states = all.of_input("server", &mut tracker, stamp);
            match world.random.u8(..12) {
                0 if !is_last => states.fail(&id),
                1 if !is_last => {
                    all = rmp_serde::from_slice(&rmp_serde::to_vec_named(&all).unwrap()).unwrap();
                    fold = poller();
                }
                _ => states.update(&id, |state, update| fold(state, found, update)).unwrap(),
            }
            let Some((_, state, at, _)) = all.iter(Some(world.now)).next() else { continue };
            let assessment = S::assess(state, at, &Expectations::default(), &mut Default::default());
            tracker.take_assessments(BTreeMap::from([(id.clone(), vec![(S::SYSTEM, assessment)])]));
            tracker.tick(world.now, |_| Expectations::default());
            let proven = tracker.views()[0].has_arrived(None, start).ok();
            match world.written_at.get(world.committed as usize) {
                Some(oldest_missing) => assert!(proven <= Some(*oldest_missing), "seed {seed}, step {step}"),
                None => assert!(!is_last || proven >= Some(began.minus(MARGIN)), "seed {seed} proves only {proven:?}"),
            }
        }
    }
}
