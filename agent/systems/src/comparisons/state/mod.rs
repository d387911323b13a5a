//! What is remembered of one entry. It holds counts and names, and never a key or a value.

mod freshness;
mod lag;
mod verdicts;

use std::time::Duration;

use lagline_core::compare::MOST_BYTES;
use lagline_core::{Assessment, Expectations, Finding, Opinion, PollFailure, Route, Stretch, Threshold, Time, Update};
use serde::{Deserialize, Serialize};

use self::freshness::Gauges;
pub use self::verdicts::RETRY_AFTER;
use self::verdicts::Verdicts;
use crate::comparisons::sample::{Agenda, PassNews, Samples};

pub const THRESHOLDS: &[Threshold] = &[lag::STALL];

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rhythm {
    /// Between the starts of passes.
    pub every: Duration,
    /// Between polls.
    pub interval: Duration,
}

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum ComparisonFinding {
    HeartbeatStopped,
    RowsUnchecked,
    WatermarkSlow,
    WatermarkUnread,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Compared {
    rhythm: Rhythm,
    verdicts: Verdicts,
    /// `None` without a heartbeat or a watermark.
    gauges: Option<Gauges>,
    /// A pass is due, and has waited for memory since then.
    #[serde(skip)]
    queued_since: Option<Time>,
}

impl Compared {
    pub fn observe(
        &mut self,
        rhythm: Rhythm,
        samples: Option<Result<Samples, Box<PollFailure>>>,
        route: Route,
        update: &mut Update<'_>,
    ) {
        self.rhythm = rhythm;
        match samples {
            Some(samples) => self.gauges.get_or_insert_default().observe(samples, route, update),
            None => self.gauges = None,
        }
    }

    pub fn hear(&mut self, news: PassNews, update: &mut Update<'_>) {
        self.verdicts.hear(news, update);
    }

    /// `None` unless a pass is to begin, as one is at `list_at` even if no table is due.
    pub fn agenda(&mut self, list_at: Time, update: &Update<'_>) -> Option<Agenda> {
        let now = update.moment.now.unwrap_or_default();
        let is_due = list_at <= now || self.verdicts.is_any_due(self.rhythm.every, now);
        // It leaves as much again, so that passes never hold back the pipelines' own growth.
        let has_room = update.spare_bytes >= 2 * MOST_BYTES;
        self.queued_since = (is_due && !has_room).then(|| self.queued_since.unwrap_or(now));
        (is_due && has_room).then(|| self.verdicts.agenda(self.rhythm.every))
    }

    pub fn tables(&self) -> usize {
        self.verdicts.len().max(self.gauges.as_ref().map_or(0, Gauges::len))
    }

    pub fn assess(&self, now: Time, expected: &Expectations) -> Assessment {
        let mut assessment = match &self.gauges {
            Some(gauges) => gauges.assess(self.rhythm.interval, now, expected),
            None => {
                Assessment::new(Opinion::vacant("only its rows are compared; a heartbeat would show whether it moves"))
            }
        };
        assessment.opinion.stretch = Stretch::EndToEnd;
        assessment.comparisons = self.verdicts.view(self.rhythm.every, now);
        assessment.findings.extend(self.verdicts.findings());
        if self.queued_since.is_some_and(|since| now.elapsed(since) > self.rhythm.every) {
            let message = "The agent's memory budget has no room for a pass. Raise limits.state_bytes.";
            assessment.findings.push(Finding::new(ComparisonFinding::RowsUnchecked, "agent", message));
        }
        assessment
    }
}
