//! Spells of trouble: when each began and ended, and what it came to.

mod onset;
mod open;
pub(crate) mod summary;
mod toll;
pub(crate) mod view;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::onset::UsualLag;
use self::open::OpenIncident;
use self::toll::Toll;
use self::view::Incident;
use crate::attainment::Standing;
use crate::diagnose::bottleneck::Sample;
use crate::lag::Reading;
use crate::types::error::Cause;
use crate::types::status::Status;
use crate::types::time::Time;

pub(crate) const MAX_INCIDENTS: usize = 100;
/// A pipeline that is held back for memory may still keep this many.
const FEW_INCIDENTS: usize = 10;
/// A recovery must hold for this long. Trouble that returns sooner is the same incident.
pub(crate) const HOLD: Duration = Duration::from_secs(60);

/// What one judgement shows.
pub(crate) struct Observation<'a> {
    pub now: Time,
    pub status: Status,
    pub trouble: Option<Trouble>,
    pub lag: Reading,
    /// The highest lag that came and went since the last judgement.
    pub passing_lag: Option<Duration>,
    pub cause: Option<&'a Cause>,
    /// Nothing shows that anything else is or was wrong.
    pub cause_holds: bool,
    /// Against its objective, muted or not.
    pub standing: Standing,
    /// `None` where records are not counted, as is the next.
    pub committed: Option<u64>,
    pub dropped: Option<u64>,
    /// The code of each loss that it shows, and until when that went on.
    pub losses: &'a [(&'static str, Time)],
    /// All that the pipeline has had, and those of its present streak.
    pub restarts: [u64; 2],
    /// Its first progress since it was last judged to be down.
    pub resumed: Option<Time>,
    /// Its pod has left the node.
    pub has_departed: bool,
    /// Its process has shut down, or its run was cancelled.
    pub has_stopped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trouble {
    Down { since: Time },
    OverObjective,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Incidents {
    /// Oldest first. Views share them.
    ended: Vec<Arc<Incident>>,
    open: Option<Box<OpenIncident>>,
    total: u64,
    usual: UsualLag,
    /// The records that had been committed, and dropped, when it was last seen to be well.
    counts_when_well: (Option<u64>, Option<u64>),
    /// How many of those that have ended have yet to become spans.
    #[serde(skip)]
    untraced: usize,
}

impl Incidents {
    pub fn observe(&mut self, seen: &Observation<'_>, is_full: bool) {
        if self.open.as_mut().is_some_and(|open| open.note_unseen_recovery(seen)) {
            self.end_if_over(seen.now);
        }
        if self.open.is_none() {
            self.usual.observe(seen);
            let is_well = seen.committed != self.counts_when_well.0 || seen.status >= Status::Idle;
            if is_well && seen.trouble.is_none() && !self.usual.is_raised() {
                self.counts_when_well = (seen.committed, seen.dropped);
            }
            if let Some(trouble) = seen.trouble {
                self.open = Some(self.begin(trouble, seen));
                let room = if is_full { self.ended.len().clamp(FEW_INCIDENTS, MAX_INCIDENTS) } else { MAX_INCIDENTS };
                self.ended.drain(..self.len().saturating_sub(room));
            }
        }
        self.open.iter_mut().for_each(|open| open.observe(seen, self.usual.limit()));
        self.end_if_over(seen.now);
    }

    fn end_if_over(&mut self, now: Time) {
        if let Some(open) = self.open.take_if(|open| open.is_over(now)) {
            self.ended.push(Arc::new(open.incident(now)));
            self.counts_when_well.1 = open.toll.dropped_in_all();
            self.untraced += 1;
            self.usual.start_over(now);
        }
    }

    fn begin(&mut self, trouble: Trouble, seen: &Observation<'_>) -> Box<OpenIncident> {
        let onset = self.usual.take_onset();
        let start = match trouble {
            Trouble::Down { since } => since,
            Trouble::OverObjective => {
                onset.as_ref().map_or(seen.now, |onset| onset.since).min(self.usual.overlooked_since(seen))
            }
        };
        let last_end = self.ended.last().and_then(|incident| incident.end).unwrap_or_default();
        self.total += 1;
        let mut open = OpenIncident::new(start.max(last_end), onset.map(|onset| onset.work).unwrap_or_default(), seen);
        open.toll = Toll::after_dropping(self.counts_when_well.1.unwrap_or(0));
        Box::new(open)
    }

    /// Work that was timed, which may explain a lag.
    #[inline]
    pub fn weigh(&mut self, sample: Sample) {
        match &mut self.open {
            Some(open) => open.weigh(sample),
            None => self.usual.weigh(sample),
        }
    }

    /// What time alone can decide, and a restart must not decide again.
    pub fn verdicts(&self) -> impl PartialEq + use<> {
        (self.total, self.open.as_ref().map(|open| (open.recovered(), open.toll.losses.len())))
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Whether the last judgement found an outage.
    pub fn is_down(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.is_down())
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn len(&self) -> usize {
        self.ended.len() + usize::from(self.open.is_some())
    }

    /// Oldest first.
    pub fn view(&self, now: Time) -> Vec<Arc<Incident>> {
        self.ended.iter().cloned().chain(self.open(now).map(Arc::new)).collect()
    }

    pub fn open(&self, now: Time) -> Option<Incident> {
        self.open.as_ref().map(|open| open.incident(now))
    }

    /// Those that have ended since the last call.
    pub fn take_untraced(&mut self) -> Vec<Arc<Incident>> {
        self.ended[self.ended.len().saturating_sub(std::mem::take(&mut self.untraced))..].to_vec()
    }
}
