//! Proves arrival by a value that only rises, and that travels in order with the rows, such as a heartbeat's.

use super::fences::Fences;
use crate::types::time::Time;

#[derive(Debug, Default)]
pub struct Beats {
    /// The source's value, and when the last poll that found it began.
    head: Option<(u64, Time)>,
    /// The same moment for the value before that.
    before_head: Time,
    fences: Fences,
    through: Time,
    /// The destination's value, and whether that is one which the source has been seen not to have reached.
    arrived: Option<(u64, bool)>,
}

impl Beats {
    /// `asked_at` is from before the source was read.
    pub fn observe(&mut self, head: u64, arrived: Option<u64>, asked_at: Time) {
        match self.head.replace((head, asked_at)) {
            Some((last, seen_at)) if head > last => {
                // The next beat may have been committing already when the last one was read, so it takes two.
                self.fences.note(head, std::mem::replace(&mut self.before_head, seen_at));
            }
            Some((last, _)) if head < last => (self.before_head, self.fences) = Default::default(),
            _ => {}
        }
        // The destination is read after the source, so only the source's next reading can bear out a higher value.
        let earlier = self.arrived.map(|(value, is_foreign)| (value, is_foreign || value > head));
        self.arrived = arrived.map(|value| (value, earlier == Some((value, true))));
        for (value, _) in
            earlier.into_iter().chain(self.arrived).filter(|(value, is_foreign)| !is_foreign && *value <= head)
        {
            self.through = self.through.max(self.fences.advance(value));
        }
    }

    /// The destination stands at a value that has not come from the source, as after a counter was reset there.
    pub fn is_foreign(&self) -> bool {
        self.arrived.is_some_and(|(_, is_foreign)| is_foreign)
    }

    /// The destination has all that was written before this moment.
    pub fn through(&self) -> Time {
        self.through
    }
}

#[test]
fn it_takes_two_beats_and_starts_afresh_when_they_go_back() {
    let mut beats = Beats::default();
    let polls = [(5, 5), (5, 5), (6, 6), (7, 6), (7, 7), (8, 8), (1, 8), (2, 8), (3, 8), (8, 8), (9, 9)];
    let proven: Vec<i64> = (1..)
        .zip(polls)
        .map(|(at, (head, arrived))| {
            beats.observe(head, Some(arrived), Time::from_nanos(at));
            beats.through().nanos()
        })
        .collect();
    assert_eq!(proven, [0, 0, 0, 0, 2, 3, 3, 3, 3, 3, 9]);
}
