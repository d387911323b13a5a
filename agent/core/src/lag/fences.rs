//! Proves that all which was written before some moment has passed some place. A lag only estimates that.

use crate::types::time::Time;

const MAX_FENCES: usize = 16;

/// Where a head has stood, each time with a moment from before it was read. Oldest first.
#[derive(Debug, Default)]
pub struct Fences(Vec<(u64, Time)>);

impl Fences {
    pub fn note(&mut self, head: u64, asked_at: Time) {
        match self.0.last() {
            // A head that goes back belongs to another history.
            Some((last, _)) if head < *last => self.0.clear(),
            Some((last, _)) if head == *last => drop(self.0.pop()),
            _ => {}
        }
        if self.0.len() == MAX_FENCES {
            // The one whose neighbours are closest, so that the gaps stay even.
            let gap = |index: &usize| self.0[index + 1].1.elapsed(self.0[index - 1].1);
            self.0.remove((1..MAX_FENCES - 1).min_by_key(gap).unwrap_or(0));
        }
        self.0.push((head, asked_at));
    }

    /// All that was written before this moment lies at or before `position`. It is unknown if no fence does.
    pub fn passed_by(&self, position: u64) -> Time {
        self.0.iter().rfind(|(head, _)| *head <= position).map_or(Time::UNKNOWN, |(_, asked_at)| *asked_at)
    }

    /// The same, and forgets the older fences, which a consumer at `position` has no more use for.
    pub fn advance(&mut self, position: u64) -> Time {
        let passed = self.0.partition_point(|(head, _)| *head <= position);
        self.0.drain(..passed.saturating_sub(1));
        self.passed_by(position)
    }
}

/// Two stages in a row. What the first is seen to have passed on, the second has from that moment.
#[derive(Debug, Default)]
pub struct Relay(Fences);

impl Relay {
    /// Each stage has passed on all that reached it before its time. Returns that time for both together.
    pub fn through(&mut self, first: Time, second: Time, now: Time) -> Time {
        let rank = |time: Time| time.nanos().unsigned_abs();
        if first > self.0.passed_by(u64::MAX) {
            self.0.note(rank(now), first);
        }
        self.0.advance(rank(second))
    }
}

#[test]
fn a_consumer_that_stays_far_behind_still_passes_fences() {
    let (mut fences, mut through) = (Fences::default(), Time::UNKNOWN);
    for second in 1..1000_u64 {
        fences.note(10 * second, Time::from_nanos(second as i64));
        through = fences.advance((10 * second).saturating_sub(2000));
        assert!(through.nanos() as u64 <= second.saturating_sub(200));
    }
    assert!(through.nanos() > 750, "{through:?}");
}

#[test]
fn two_stages_prove_no_more_than_has_passed_both() {
    let (mut random, time) = (fastrand::Rng::with_seed(1), Time::from_nanos);
    // A record is written at every moment. This is when each of them passed the first stage.
    let (mut relay, mut passed_at, mut second, mut through) = (Relay::default(), vec![0], 0, Time::UNKNOWN);
    for now in 1..2000 {
        passed_at.resize(random.usize(passed_at.len()..=now as usize), now);
        second = if random.u8(..30) == 0 { random.i64(second..=now) } else { second };
        through = relay.through(time(passed_at.len() as i64), time(second), time(now));
        assert!(through.nanos() <= passed_at.partition_point(|at| *at <= second) as i64, "{now}");
    }
    assert!(through.nanos() > 1700, "{through:?}");
}
