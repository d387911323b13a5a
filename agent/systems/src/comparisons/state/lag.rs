//! The lag of one heartbeat or watermark: the time since the source was first seen beyond what the destination has.

use std::time::Duration;

use lagline_core::words::duration;
use lagline_core::{
    Backlog, Beats, Behind, Cadence, Cursor, ErrorClass, Evidence, LagWords, Reading, Setting, Symptom, Threshold,
    Time, Wait,
};
use serde::{Deserialize, Serialize};

use crate::comparisons::sample::GaugeSample;

pub const STALL: Threshold = Threshold {
    most: Duration::from_hours(26),
    settings: &[Setting::StallAfter, Setting::SuccessEvery],
    ..Threshold::stall(
        "A heartbeat or a watermark has risen at the source, and not at the destination.",
        Duration::from_secs(90),
    )
};
/// A heartbeat has stopped after this, or after three of its own intervals.
const LEAST_SILENCE: Duration = Duration::from_secs(90);

const WORDS: LagWords = LagWords {
    caught_up: "the destination has the source's last heartbeat",
    behind: "the time since the source was first seen beyond what the destination has",
    unwatched: "the destination was behind already when lagline began to look",
};
const LEVEL: &str = "the watermarks are level, but they do not show deletes or late commits";

/// The values are rows' own, so all that knows them is left out of the saved state.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableLag {
    /// Since when the destination has been behind and still, with a checksum of its value, which a restart goes by.
    stuck: Option<(Time, u16)>,
    waits: Cadence,
    pub last_arrival: Time,
    #[serde(skip)]
    cursor: Cursor,
    #[serde(skip)]
    beats: Beats,
    /// The source's value, and when that last changed.
    #[serde(skip)]
    head: Option<(u64, Time)>,
    #[serde(skip)]
    rises: Cadence,
}

impl TableLag {
    pub fn observe(&mut self, sample: GaugeSample, now: Time, unbroken: bool) {
        let Some(head) = sample.head else { return *self = TableLag::default() };
        let arrived = sample.arrived.unwrap_or(0);
        self.beats.observe(head, sample.arrived, sample.asked_at);
        if self.cursor.observe(head, Some(arrived), now, unbroken) {
            self.last_arrival = now;
            self.waits.note(self.stuck.map_or(Duration::ZERO, |(since, _)| now.elapsed(since)));
        }
        let checksum = xxhash_rust::xxh3::xxh3_64(&arrived.to_le_bytes()) as u16;
        let since = self.stuck.filter(|(_, earlier)| *earlier == checksum).map_or(now, |(since, _)| since);
        self.stuck = (arrived < head).then_some((since, checksum));
        match self.head {
            Some((known, _)) if known == head => {}
            before => {
                before.into_iter().for_each(|(_, at)| self.rises.note(now.elapsed(at)));
                self.head = Some((head, now));
            }
        }
        let lag = self.cursor.if_watched(Some(self.cursor.lateness())).filter(|_| arrived < head);
        self.cursor.sample_trend(now, lag);
    }

    pub fn through(&self) -> Time {
        self.beats.through()
    }

    /// For how long a heartbeat has stood still at the source, if that is too long.
    pub fn silence(&self) -> Option<Duration> {
        let Some((_, rose_at)) = self.head else { return Some(Duration::ZERO) };
        Some(self.cursor.polled_at().elapsed(rose_at)).filter(|it| *it > LEAST_SILENCE.max(self.rises.usual() * 3))
    }

    /// As of its last sample.
    pub fn reading(&self, is_heartbeat: bool) -> Reading {
        let now = self.cursor.polled_at();
        match self.cursor.behind(now) {
            None => Reading::unknown("the source has no value to go by"),
            _ if self.beats.is_foreign() => {
                Reading::unknown("the destination has a value that the source has not reached")
            }
            Some(Behind::No) if !is_heartbeat => Reading::at_least(Duration::ZERO, LEVEL),
            Some(Behind::No) if self.silence().is_some() => Reading::unknown("the heartbeat has stopped at the source"),
            Some(Behind::AtLeast(watched)) => Behind::AtLeast(watched.max(self.waited())).reading(&WORDS),
            Some(behind) => behind.reading(&WORDS),
        }
    }

    fn waited(&self) -> Duration {
        self.stuck.map_or(Duration::ZERO, |(since, _)| self.cursor.polled_at().elapsed(since))
    }

    /// `table` is `None` for a heartbeat.
    pub fn evidence(&self, table: Option<&str>) -> Evidence {
        let lag = self.reading(table.is_none());
        let backlog = match (self.stuck, lag.lag) {
            (Some(_), Some(lag)) => Backlog::Waiting(format!("is {} behind", duration(lag))),
            (_, Some(_)) if table.is_none() => Backlog::Empty("has arrived".to_owned()),
            _ => Backlog::Unproven(format!("proves nothing: {}", lag.reason)),
        };
        let symptom = Symptom::new(format!("has not moved at the destination for {}", duration(self.waited())));
        let symptom = symptom.because(None, ErrorClass::Timeout, "not_arriving").about(table.unwrap_or("heartbeat"));
        let wait = Wait { usual: self.waits.usual() * 2, ..symptom.after(self.waited(), &STALL) };
        let subject = table.map_or("the heartbeat".to_owned(), |table| format!("the watermark of {table}"));
        Evidence {
            waits: self.stuck.map(|_| wait).into_iter().collect(),
            progress: (self.cursor.has_just_moved() && lag.lag.is_some()).then(|| "is arriving".to_owned()),
            slope: self.cursor.slope(),
            ..Evidence::new(Some(subject), backlog, lag)
        }
    }
}
