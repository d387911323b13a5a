//! Pauses that are proved afterwards to have kept changes waiting. While it lasts, a freeze looks like idleness.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::types::error::Side;
use crate::types::time::Time;
use crate::types::work::{Effort, Work};

/// A shorter wait is what a large batch takes.
pub(crate) const SHORTEST_FREEZE: Duration = Duration::from_secs(10);
/// The figure that proves a freeze can come a few commits after it.
const PROVED_WITHIN: Duration = Duration::from_secs(30);
/// A system may state a figure just before the commit that it belongs to.
const STATED_AHEAD: Duration = Duration::from_secs(2);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Freezes {
    /// The latest long time without progress.
    pause: Option<(Time, Time)>,
    lags: Waits,
    /// How long its batches were busy.
    works: Waits,
    /// When long work last ended, what most of it went to, and how long that took.
    longest_work: Option<(Time, Side, Duration)>,
}

pub(super) struct Freeze {
    pub start: Time,
    pub end: Time,
    pub side: Option<Side>,
}

/// One measure of how long changes have waited. A figure proves something only if it stands out from those before it,
/// since a wrong clock or a slow rhythm of commits raises them all.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Waits {
    /// One for each of the latest commits, in seconds.
    usual: [Option<f32>; 5],
    /// The figure since the last progress.
    latest: Option<f32>,
    /// When a figure last stood out, and since when it says that changes had waited.
    proof: Option<(Time, Time)>,
}

impl Waits {
    #[inline]
    fn note(&mut self, wait: Duration, now: Time) -> bool {
        self.latest = Some(wait.as_secs_f32());
        wait >= SHORTEST_FREEZE && self.weigh(wait, now)
    }

    #[cold]
    fn weigh(&mut self, wait: Duration, now: Time) -> bool {
        let mut known = self.usual.map(|wait| wait.unwrap_or(f32::INFINITY));
        known.sort_unstable_by(f32::total_cmp);
        let median = Duration::try_from_secs_f32(known[self.usual.iter().flatten().count() / 2]).ok();
        let Some(usual) = median.filter(|usual| wait.saturating_sub(*usual) >= SHORTEST_FREEZE.max(*usual)) else {
            return false;
        };
        self.proof = Some((now, now.minus(wait - usual)));
        true
    }

    #[inline]
    fn settle(&mut self) {
        if let Some(latest) = self.latest.take() {
            let [a, b, c, d, _] = self.usual;
            self.usual = [Some(latest), a, b, c, d];
        }
    }
}

impl Freezes {
    /// Progress at `now`, after that at `before`. Like the next two, it returns whether to ask for [`Self::proved`].
    #[inline]
    pub fn progress(&mut self, before: Time, now: Time) -> bool {
        self.lags.settle();
        self.works.settle();
        let has_paused = now.elapsed(before) >= SHORTEST_FREEZE;
        if has_paused {
            self.pause = Some((before, now));
        }
        has_paused
    }

    #[inline]
    pub fn lag(&mut self, lag: Duration, now: Time) -> bool {
        self.lags.note(lag, now)
    }

    /// `effort` has no idle time in it. Where the storage is not timed, the program's own work may be the storage's.
    #[inline]
    pub fn work(&mut self, effort: &Effort, storage_untimed: bool, now: Time) -> bool {
        let is_long = effort.busy().saturating_add(effort.on(Work::Waiting)) >= SHORTEST_FREEZE / 2;
        if is_long {
            let own = if storage_untimed { Duration::ZERO } else { effort.on(Work::Cpu) };
            let source = effort.on(Work::Waiting).saturating_add(effort.on(Work::Source));
            let parts = [(Side::Source, source), (Side::Process, own), (Side::Storage, effort.on(Work::Storage))];
            self.longest_work = parts.into_iter().max_by_key(|(_, time)| *time).map(|(side, time)| (now, side, time));
        }
        self.works.note(effort.busy(), now) || is_long
    }

    /// The part of the latest pause in which changes are known to have waited, if that is long.
    pub fn proved(&self) -> Option<Freeze> {
        let (from, end) = self.pause?;
        let belongs = |at: Time| at.plus(STATED_AHEAD) >= end && at.elapsed(end) <= PROVED_WITHIN;
        let proofs = [self.lags.proof, self.works.proof].into_iter().flatten().filter(|(at, _)| belongs(*at));
        let start = proofs.map(|(_, since)| since).min()?.max(from);
        let length = end.elapsed(start);
        let explains =
            |(at, _, time): &(Time, Side, Duration)| belongs(*at) && *time >= length / 2 && at.elapsed(end) < *time;
        (length >= SHORTEST_FREEZE).then(|| Freeze {
            start,
            end,
            side: self.longest_work.filter(explains).map(|work| work.1),
        })
    }
}
