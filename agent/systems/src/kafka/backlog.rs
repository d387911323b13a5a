//! What is kept between polls of each partition, and of each group's place in it. None of it is saved, since the
//! brokers can tell it again.

use std::time::Duration;

use lagline_core::{Behind, Positions, Quality, Reading, Time};

use super::sample::{Leap, PartitionBacklog, PartitionSample};
use super::wire::{Commit, PartitionId};

/// Records have stamps of their own, so a coarse history will do. With the step that is being added, it fits in 16.
const HEAD_STEPS: usize = 15;
/// A retention that was observed stands for this many of its own lengths.
const RETENTION_LASTS: u32 = 4;

#[derive(Default)]
pub struct PartitionLog {
    pub start: i64,
    pub end: i64,
    /// How long it keeps a record.
    pub retention: Option<Duration>,
    heads: Positions,
    /// How old the last records to be deleted were, and when they went.
    last_deletion: Option<(Duration, Time)>,
}

impl PartitionLog {
    pub fn observe(&mut self, start: i64, end: i64, now: Time, valid_for: Duration) {
        if now.elapsed(self.heads.head_at()) > valid_for {
            self.heads.note_blind_spot();
        }
        self.heads.observe(Some(position(end)), None, now);
        self.heads.keep_at_most(HEAD_STEPS);
        if start > self.start
            && let Some(Behind::By(age)) = self.heads.behind_at(position(start - 1), now)
        {
            self.last_deletion = Some((age, now));
        }
        (self.start, self.end) = (start, end);
    }

    /// This also shows a limit on size, which no setting turns into a time.
    pub fn observed_retention(&self, now: Time) -> Option<Duration> {
        let (age, at) = self.last_deletion?;
        (now.elapsed(at) < age.saturating_mul(RETENTION_LASTS)).then_some(age)
    }
}

fn position(offset: i64) -> u64 {
    offset.try_into().unwrap_or(0)
}

/// What a look at a partition has shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sighting {
    Record {
        offset: i64,
        stamp_ms: i64,
        quality: Quality,
    },
    /// Nothing is owed before `to`. With `is_held`, an open transaction starts there.
    Clear {
        to: i64,
        is_held: bool,
    },
    /// One offset is left, and its kind cannot be seen.
    LoneOffset,
}

/// One group's place in one partition.
pub struct Bookmark {
    committed: Option<i64>,
    /// Nothing is owed before it. It is past the committed offset if only markers and aborted records lie between.
    pub clear_to: i64,
    /// The last offset before that may be a record after all.
    pub is_doubtful: bool,
    /// When the oldest owed record was appended. It holds until the offset moves.
    oldest: Option<(Time, Quality)>,
    /// The same for an earlier offset, so the present one's is no older.
    earlier: Option<Time>,
    held_since: Option<Time>,
    resting_since: Time,
    has_moved: bool,
    has_epoch: bool,
    /// As of this poll, as is the next.
    leap: Option<Leap>,
    pub look: Look,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    NotYet,
    Tried,
    Needless,
}

impl Bookmark {
    /// Without a commit, a consumer may have started anywhere, so only what comes from now on is taken as owed.
    pub fn new(committed: Option<i64>, log: &PartitionLog, now: Time) -> Bookmark {
        Bookmark {
            committed,
            clear_to: committed.unwrap_or(log.end),
            is_doubtful: false,
            oldest: None,
            earlier: None,
            held_since: None,
            resting_since: now,
            has_moved: false,
            has_epoch: false,
            leap: None,
            look: Look::NotYet,
        }
    }

    pub fn observe_commit(&mut self, commit: Option<Commit>, log: &PartitionLog, now: Time) {
        // Only what was owed can be skipped, and what has been deleted is lost already.
        let (owed_from, since) = (self.clear_to.max(log.start), self.consumed_through(log));
        let had_epoch = self.has_epoch;
        let leap = commit.filter(|it| !it.has_epoch && self.committed.is_some() && it.offset > owed_from);
        let leap = leap.map(|it| Leap { offsets: it.offset.abs_diff(owed_from), since, had_epoch });
        self.observe(commit.map(|it| it.offset), log, now);
        (self.leap, self.has_epoch) = (leap, commit.map_or(had_epoch, |it| it.has_epoch));
    }

    /// The group has consumed all that was appended before this moment.
    fn consumed_through(&self, log: &PartitionLog) -> Time {
        let is_placed = self.committed.map_or(log.start == log.end, |committed| committed <= log.end);
        let clear_to = self.clear_to.saturating_sub(self.is_doubtful.into());
        log.heads.passed(position(clear_to)).0.filter(|_| is_placed).unwrap_or_default()
    }

    pub fn observe(&mut self, committed: Option<i64>, log: &PartitionLog, now: Time) {
        // An offset that has expired, or that an answer leaves out, has delivered nothing.
        let committed = committed.or(self.committed.filter(|_| log.end >= self.clear_to));
        // An offset that goes back has been reset, and an end that does has been truncated.
        if committed < self.committed || log.end < self.clear_to {
            *self = Bookmark::new(committed, log, now);
        }
        self.has_moved = committed != self.committed;
        self.look = Look::NotYet;
        if let Some(offset) = committed.filter(|_| self.has_moved) {
            let clear_to = if self.committed.is_some() { self.clear_to.max(offset) } else { offset };
            let earlier = self.oldest.map(|(at, _)| at).or(self.earlier);
            let is_doubtful = self.is_doubtful && offset < clear_to;
            *self = Bookmark { clear_to, is_doubtful, earlier, has_moved: true, ..Bookmark::new(committed, log, now) };
        }
        // A consumer of transactions rests before their last marker, which retention deletes in the end.
        let was_marker = log.start.saturating_sub(self.clear_to) == 1 && self.oldest.is_none();
        if self.clear_to < log.start && (was_marker || committed.is_none()) {
            (self.clear_to, self.oldest) = (log.start, None);
        }
    }

    pub fn is_overtaken(&self, log: &PartitionLog) -> bool {
        self.clear_to < log.start
    }

    pub fn needs_look(&self, log: &PartitionLog) -> bool {
        self.look == Look::NotYet && self.oldest.is_none() && (log.start..log.end).contains(&self.clear_to)
    }

    /// The age that a look is expected to find. One whose offset rests may be stuck, and one that has used half of its
    /// retention may have the least headroom, so those must be looked at.
    pub fn urgency(&self, log: &PartitionLog, now: Time) -> Duration {
        let expected = match log.heads.behind_at(position(self.clear_to), now) {
            Some(Behind::By(age)) => Some(age),
            _ => self.earlier.map(|at| now.elapsed(at)),
        };
        let is_safe = |age: &Duration| self.has_moved && log.retention.is_none_or(|retention| *age < retention / 2);
        expected.filter(is_safe).unwrap_or(Duration::MAX)
    }

    pub fn age(&self, now: Time) -> Option<Duration> {
        self.oldest.map(|(at, _)| now.elapsed(at))
    }

    pub fn note(&mut self, sighting: Sighting, log: &PartitionLog, now: Time) {
        match sighting {
            Sighting::Record { offset, stamp_ms, quality } => {
                (self.clear_to, self.held_since) = (offset.max(self.clear_to), None);
                let quality = if self.is_doubtful { Quality::LowerBound } else { quality };
                self.oldest = appended_at(stamp_ms, quality, log.heads.passed(position(offset)));
            }
            Sighting::Clear { to, is_held } => {
                let since = self.held_since.filter(|_| to == self.clear_to).unwrap_or(now);
                self.held_since = is_held.then_some(since);
                // The log can have grown since its end was asked for, which is no truncation.
                self.clear_to = to.min(log.end);
            }
            Sighting::LoneOffset => {
                (self.clear_to, self.is_doubtful, self.held_since) = (self.clear_to.saturating_add(1), true, None);
            }
        }
    }

    pub fn sample(&mut self, id: &PartitionId, log: &PartitionLog, now: Time) -> PartitionSample {
        let backlog = self.backlog(log, now);
        if matches!(backlog, PartitionBacklog::Nothing | PartitionBacklog::HeldBack(_)) {
            (self.resting_since, self.earlier) = (now, None);
        }
        // The poll before may be long ago, and nobody can wait for a record that has yet to come.
        if let PartitionBacklog::Owed(Reading { lag: Some(age), .. }) = backlog {
            self.resting_since = self.resting_since.max(now.minus(age));
        }
        PartitionSample {
            id: id.clone(),
            committed: self.committed,
            owed_from: self.committed.unwrap_or(self.clear_to),
            start: log.start,
            end: log.end,
            backlog,
            has_moved: self.has_moved,
            leap: self.leap,
            consumed_through: self.consumed_through(log),
            resting_since: self.resting_since,
            retention: log.retention,
        }
    }

    fn backlog(&self, log: &PartitionLog, now: Time) -> PartitionBacklog {
        let owed = |age, quality, reason| PartitionBacklog::Owed(Reading { lag: Some(age), quality, reason });
        match (self.oldest, self.held_since) {
            _ if self.is_overtaken(log) => PartitionBacklog::Lost { from: self.clear_to },
            _ if self.committed > Some(log.end) => PartitionBacklog::BeyondEnd,
            (Some((at, Quality::Reported)), _) => owed(
                now.elapsed(at),
                Quality::Reported,
                "the age of the oldest record that is owed, by its producer's stamp",
            ),
            (Some((at, quality)), _) => owed(now.elapsed(at), quality, "the age of the oldest record that is owed"),
            (_, Some(since)) if self.clear_to < log.end => PartitionBacklog::HeldBack(since),
            _ if self.clear_to >= log.end => {
                if self.is_doubtful {
                    PartitionBacklog::Doubtful
                } else {
                    PartitionBacklog::Nothing
                }
            }
            _ if self.look == Look::Needless => PartitionBacklog::Younger,
            _ if log.end - self.clear_to == 1 && !self.is_doubtful => PartitionBacklog::Doubtful,
            _ => match log.heads.behind_at(position(self.clear_to), now) {
                Some(Behind::By(age)) => {
                    owed(age, Quality::Interpolated, "the time since the log's end passed the committed offset")
                }
                Some(Behind::AtLeast(age)) => {
                    owed(age, Quality::LowerBound, "the offsets that are owed were there before they were polled")
                }
                _ => PartitionBacklog::Nothing,
            },
        }
    }
}

/// A stamp is usually the producer's word, and can be any time at all. So it is kept between the polls that saw the
/// log's end pass the record.
fn appended_at(
    stamp_ms: i64,
    quality: Quality,
    (after, before): (Option<Time>, Option<Time>),
) -> Option<(Time, Quality)> {
    let stamp = Time::from_nanos(stamp_ms.checked_mul(1_000_000)?).wall()?;
    Some(match (after, before) {
        (Some(after), _) if stamp < after => (after, Quality::Interpolated),
        (None, Some(before)) if stamp > before => (before, Quality::LowerBound),
        (_, Some(before)) if stamp > before => (before, Quality::Interpolated),
        (Some(_), _) if quality == Quality::Reported => (stamp, Quality::Measured),
        _ => (stamp, quality),
    })
}
