//! What an entry's heartbeat and watermarks say of the pipeline, and of each table.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::words::duration;
use lagline_core::{
    Assessment, Basis, Expectations, Finding, Opinion, PollFailure, Proof, Reading, Route, SampledTable, Sight, Status,
    Time, Update, judge,
};
use serde::{Deserialize, Serialize};

use super::ComparisonFinding;
use super::lag::TableLag;
use crate::comparisons::sample::{SampledName, Samples, Watermark};

const MAX_FINDINGS: usize = 16;
/// Samples are believed for so many intervals, and a minute.
const INTERVALS_BELIEVED: u32 = 3;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gauges {
    heartbeat: Option<TableLag>,
    tables: BTreeMap<String, Table>,
    #[serde(skip)]
    sampled_at: Time,
    #[serde(skip)]
    failure: Option<PollFailure>,
    #[serde(skip)]
    route: Route,
    #[serde(skip)]
    slowed_to: Option<Duration>,
    /// There was no room for some of its tables.
    #[serde(skip)]
    is_cut_short: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    schema: Option<String>,
    name: String,
    travels_with_heartbeat: bool,
    watermark: Option<TableLag>,
    /// Why its watermark cannot be read.
    #[serde(skip)]
    failure: Option<String>,
}

impl Gauges {
    pub fn len(&self) -> usize {
        self.tables.len()
    }

    pub fn observe(&mut self, samples: Result<Samples, Box<PollFailure>>, route: Route, update: &mut Update<'_>) {
        let now = update.moment.now.unwrap_or_default();
        let unbroken = self.failure.is_none() && !update.moment.after_gap;
        let samples = match samples {
            Ok(samples) => samples,
            Err(failure) => return failure.join(&mut self.failure, Some(now)),
        };
        self.failure = None;
        (self.sampled_at, self.route, self.slowed_to) = (now, route, samples.slowed_to);
        self.heartbeat = samples.heartbeat.map(|sample| {
            let mut lag = self.heartbeat.take().unwrap_or_default();
            lag.observe(sample, now, unbroken);
            lag
        });
        self.is_cut_short = samples.tables.len() > update.stream_allowance();
        let mut before = std::mem::take(&mut self.tables);
        for (full_name, (SampledName { schema, name, travels_with_heartbeat }, found)) in
            samples.tables.into_iter().take(update.stream_allowance())
        {
            let known = before.remove(&full_name).and_then(|table| table.watermark);
            let (watermark, failure) = match found {
                Watermark::None => (None, None),
                Watermark::Skipped => (known, None),
                Watermark::Failed(why) => (None, Some(why)),
                Watermark::Read(sample) => {
                    let mut lag = known.unwrap_or_default();
                    lag.observe(sample, now, unbroken && samples.slowed_to.is_none());
                    (Some(lag), None)
                }
            };
            self.tables.insert(full_name, Table { schema, name, travels_with_heartbeat, watermark, failure });
        }
    }

    pub fn assess(&self, interval: Duration, now: Time, expected: &Expectations) -> Assessment {
        let is_late = now.elapsed(self.sampled_at) > interval * INTERVALS_BELIEVED + Duration::from_mins(1);
        if self.failure.is_some() || is_late {
            let mut opinion = Opinion::stale();
            if let Some(PollFailure { cause, message }) = &self.failure {
                (opinion.cause, opinion.reason) = (Some(cause.clone()), format!("the last poll failed: {message}"));
            }
            return Assessment::new(opinion);
        }
        // In a broker, or in a job that loads one table after another, it can overtake rows.
        let in_order = self.heartbeat.as_ref().filter(|_| self.route == Route::Unknown);
        Assessment {
            proof: in_order
                .filter(|_| self.heartbeat_covers_all())
                .map(|heartbeat| Proof::committed(heartbeat.through()))
                .unwrap_or_default(),
            sampled_tables: self.tables.values().map(|table| self.sampled(table, in_order)).collect(),
            findings: self.findings(),
            ..Assessment::new(self.opinion(interval, expected))
        }
    }

    fn heartbeat_covers_all(&self) -> bool {
        self.heartbeat.is_some() && !self.is_cut_short && self.tables.values().all(|table| table.travels_with_heartbeat)
    }

    /// The worst status and the greatest lag. A watermark that is level and still says nothing.
    fn opinion(&self, interval: Duration, expected: &Expectations) -> Opinion {
        let expected = Expectations { has_runs: expected.has_runs || self.route == Route::Runs, ..*expected };
        let of_watermarks =
            self.tables.iter().filter_map(|(name, it)| Some(it.watermark.as_ref()?.evidence(Some(name))));
        let mut each: Vec<Opinion> = of_watermarks.map(|evidence| judge(evidence, &expected)).collect();
        each.retain(|opinion| opinion.status != Status::Unknown);
        each.extend(self.heartbeat.iter().map(|heartbeat| judge(heartbeat.evidence(None), &expected)));
        let Some(worst) = each.iter().min_by_key(|it| (it.status == Status::Unknown, it.status)) else {
            return Opinion::vacant("no watermark is behind, which does not prove that nothing is");
        };
        let mut lag = each.iter().map(|it| it.lag).max_by_key(|it| it.lag).unwrap_or(worst.lag);
        if let Some(figure) = lag.lag.filter(|_| self.heartbeat.is_some() && !self.heartbeat_covers_all()) {
            lag = Reading::at_least(figure, "some tables are not known to travel with the heartbeat");
        }
        Opinion {
            lag,
            resolution: self.slowed_to.unwrap_or(interval),
            streams: self.heartbeat.is_some() && self.route != Route::Runs,
            sight: if worst.status == Status::Unknown { Sight::Partial } else { Sight::Clear },
            // Between two beats, a consumer that has just hung looks idle.
            basis: Basis { consumer: worst.status != Status::Idle, ..worst.basis },
            ..worst.clone()
        }
    }

    fn sampled(&self, table: &Table, in_order: Option<&TableLag>) -> SampledTable {
        let (own, in_order) = (table.watermark.as_ref(), in_order.filter(|_| table.travels_with_heartbeat));
        let readings = own.map(|it| it.reading(false)).into_iter().chain(in_order.map(|it| it.reading(true)));
        let own_through = own.filter(|_| self.route == Route::Unknown).map(TableLag::through);
        SampledTable {
            schema: table.schema.clone(),
            name: table.name.clone(),
            lag: readings.max_by_key(|it| it.lag).unwrap_or(Reading::unknown("")),
            last_arrival: own.map(|it| it.last_arrival).unwrap_or_default(),
            through: own_through.unwrap_or_default(),
        }
    }

    fn findings(&self) -> Vec<Finding> {
        let stopped = self.heartbeat.as_ref().and_then(TableLag::silence).map(|_| {
            let message =
                "It does not rise at the source, so it gives no lag and no fence. Check the job that writes it.";
            Finding::new(ComparisonFinding::HeartbeatStopped, "heartbeat", message)
        });
        let slow = self.slowed_to.map(|rest| {
            let message = format!(
                "They are slow to read, so that is done only every {}. Index them at both ends.",
                duration(rest)
            );
            Finding::new(ComparisonFinding::WatermarkSlow, "watermarks", message)
        });
        let unread = self.tables.iter().filter_map(|(name, table)| {
            let message = format!("Its watermark cannot be read: {}.", table.failure.as_ref()?);
            Some(Finding::new(ComparisonFinding::WatermarkUnread, name, message))
        });
        stopped.into_iter().chain(slow).chain(unread.take(MAX_FINDINGS)).collect()
    }
}
