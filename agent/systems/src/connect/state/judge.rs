//! One connector's status, cause and findings. `RUNNING` proves nothing: a connector says so while its database or its
//! broker is down, and while its task has failed.

use std::time::Duration;

use lagline_core::words::{counted, duration};
use lagline_core::{Cause, ErrorClass, Expectations, Finding, PolledStatus, Side, Status, Stretch, Weight};

use super::connector::WatchedConnector;
use super::halt::Halt;
use crate::connect::sample::{COMMIT_WITHIN, Coverage, UnitState};

/// A rebalance, or a retry of Debezium's, takes about 10 seconds.
const GRACE: Duration = Duration::from_secs(30);
/// The query for a large table can take this long to give its first row.
const SNAPSHOT_PATIENCE: Duration = Duration::from_mins(15);
/// Offsets are only asked for at some polls.
const STORE_WITHIN: Duration = Duration::from_secs(150);
/// A sink's minute between commits, and a poll.
const SINK_SLACK: Duration = Duration::from_secs(70);
const FULL_QUEUE: f64 = 0.9;

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum ConnectorFinding {
    MetricsMissing,
}

struct ConnectorTrouble {
    status: Status,
    what: String,
    cause: Cause,
}

impl ConnectorTrouble {
    fn new(
        status: Status,
        what: impl Into<String>,
        side: Option<Side>,
        class: ErrorClass,
        code: &str,
    ) -> ConnectorTrouble {
        ConnectorTrouble { status, what: what.into(), cause: Cause::found(side, class, code) }
    }
}

impl WatchedConnector {
    pub fn judge(&self, expected: &Expectations) -> (PolledStatus, Option<Cause>) {
        let (sample, slope) = (&self.sample, self.trend.slope());
        let trouble = self.stated_trouble().or_else(|| self.halted(expected)).or_else(|| self.stall(expected));
        let (status, what, cause) = match trouble {
            Some(ConnectorTrouble { status, what, cause }) => (status, what, Some(cause.about(&sample.name))),
            None => {
                let (status, what) = self.health(slope);
                (status, what, None)
            }
        };
        let is_sound = cause.is_none();
        let stretch = match sample.is_sink() {
            true => Stretch::FromBroker,
            false => Stretch::ToBroker {
                in_flight: self.wait().map(|wait| wait.oldest),
                is_backed_up: sample.reader.and_then(|reader| reader.fill()).is_some_and(|fill| fill >= FULL_QUEUE),
            },
        };
        let polled = PolledStatus {
            slope,
            stretch,
            streams: true,
            is_blind: status == Status::Unknown && sample.coverage == Coverage::Failed,
            is_drained: is_sound && self.is_empty(),
            sees_consumer: !sample.is_sink() || status != Status::Idle,
            // A slot has no consumer until the snapshot is over.
            weight: if status == Status::Ok && self.is_snapshotting() { Weight::Decisive } else { Weight::Ordinary },
            slack: if sample.is_sink() { SINK_SLACK } else { Duration::ZERO },
            ..PolledStatus::new(status, format!("connector {} {what}", sample.name), self.lag())
        };
        (polled, cause)
    }

    /// What the REST API says outright.
    fn stated_trouble(&self) -> Option<ConnectorTrouble> {
        let process = Some(Side::Process);
        let Some(status) = &self.sample.status else {
            return Some(ConnectorTrouble::new(
                Status::Failed,
                "does not exist",
                process,
                ErrorClass::Missing,
                "connector_missing",
            ));
        };
        if let Some(cause) = &self.failure {
            let what = match status.tasks.iter().filter(|task| task.state == UnitState::Failed).count() {
                0 => "has failed, and stays so until it is restarted".to_owned(),
                failed => format!("has {}, which Connect does not restart", counted(failed as u64, "failed task")),
            };
            return Some(ConnectorTrouble {
                status: Status::Failed,
                what,
                cause: Cause { since: self.failed_since, ..cause.clone() },
            });
        }
        self.sample.units().find_map(|unit| {
            let (what, code) = match unit.state {
                UnitState::Paused => ("is paused", "connector_paused"),
                UnitState::Stopped => ("is stopped", "connector_stopped"),
                _ => return None,
            };
            Some(ConnectorTrouble::new(Status::Silent, what, process, ErrorClass::Config, code))
        })
    }

    fn halted(&self, expected: &Expectations) -> Option<ConnectorTrouble> {
        let (halt, since) = self.halts.current?;
        let lasted = self.polled_at.elapsed(since);
        let (what, side, class) = match halt {
            Halt::NoTasks => ("has had no tasks", Some(Side::Process), ErrorClass::Config),
            Halt::Unassigned => ("has been waiting for a worker", Some(Side::Process), ErrorClass::Crashed),
            // A worker that cannot reach its brokers stops its tasks, and cannot say so.
            Halt::TaskGone => {
                ("says RUNNING, but its worker has not been running its task", None, ErrorClass::Unreachable)
            }
            Halt::NotConnected => (
                "says RUNNING, but has not been connected to its database",
                Some(Side::Source),
                ErrorClass::Unreachable,
            ),
        };
        let status = if lasted > expected.stall_after.unwrap_or(GRACE) { Status::Stalled } else { Status::Unknown };
        let cause = Cause { since: Some(since), ..Cause::found(side, class, halt.into()) };
        Some(ConnectorTrouble { status, what: format!("{what} for {}", duration(lasted)), cause })
    }

    fn stall(&self, expected: &Expectations) -> Option<ConnectorTrouble> {
        let over = |wait: Duration, usual| (wait > expected.stall_after.unwrap_or(usual)).then(|| duration(wait));
        let stalled = |what, side, code| {
            Some(ConnectorTrouble::new(Status::Stalled, what, Some(side), ErrorClass::Timeout, code))
        };
        if self.sample.is_sink() {
            let wait = over(self.standstill(), COMMIT_WITHIN)?;
            return stalled(format!("holds records, and has committed none for {wait}"), Side::Storage, "no_commit");
        }
        if let Some(wait) = over(self.standstill(), GRACE) {
            let what = format!("holds records, and the broker has acknowledged none for {wait}");
            return stalled(what, Side::Storage, "no_acknowledgement");
        }
        if self.is_snapshotting() && self.sample.reader.is_some_and(|reader| reader.queue.is_some()) {
            let wait = over(self.polled_at.elapsed(self.read_at), SNAPSHOT_PATIENCE)?;
            return stalled(format!("has read no row of its snapshot for {wait}"), Side::Source, "snapshot_stuck");
        }
        let wait = over(self.polled_at.elapsed(self.unstored_since?), STORE_WITHIN)?;
        stalled(format!("has read changes, and stored no offset for {wait}"), Side::Storage, "no_commit")
    }

    fn health(&self, slope: Option<f64>) -> (Status, String) {
        let sample = &self.sample;
        let is_connected = sample.reader.is_some_and(|reader| reader.is_connected);
        let is_seen_at_work = sample.in_flight().is_some_and(|count| count > 0 || is_connected);
        let has_finished = sample.traits.is_snapshot_only && sample.reader.is_some_and(|it| it.has_taken_snapshot);
        let (status, what) = match slope {
            _ if self.is_snapshotting() && (sample.reader.is_some() || self.is_busy()) => {
                (Status::Ok, "is taking a snapshot")
            }
            _ if has_finished && self.is_empty() => (Status::Idle, "has taken its snapshot, and does not stream"),
            _ if !self.is_busy() && self.is_empty() && is_connected => {
                (Status::Idle, "is connected, and holds no change")
            }
            _ if !self.is_busy() && self.is_empty() && sample.is_sink() => {
                (Status::Idle, "has committed all that it has fetched")
            }
            _ if !self.is_busy() && !is_seen_at_work => {
                return (Status::Unknown, format!("says RUNNING, which proves nothing, and {}", self.blind_spot()));
            }
            Some(slope) if slope > 0.0 => (Status::FallingBehind, "is behind, and its lag is rising"),
            Some(_) => (Status::CatchingUp, "is behind, and its lag is falling"),
            None if self.is_busy() => (Status::Ok, "is delivering records"),
            None => (Status::Ok, "holds records"),
        };
        (status, what.to_owned())
    }

    /// Nothing is in flight, or queued.
    fn is_empty(&self) -> bool {
        let queue = self.sample.reader.and_then(|reader| reader.queue);
        self.sample.in_flight() == Some(0) && queue.is_none_or(|queue| queue.waiting == 0)
    }

    fn blind_spot(&self) -> &'static str {
        let sample = &self.sample;
        match (sample.coverage, sample.in_flight().is_some(), sample.reader.is_some()) {
            (Coverage::NoMetrics, ..) => "no `metrics` are configured",
            (Coverage::Failed, false, false) => "its worker's metrics cannot be read",
            (Coverage::Partial, false, false) => "its worker is not among those under `metrics`; set `each_worker`",
            (_, false, false) => "the metrics have nothing of it",
            (_, false, true) => "the metrics lack Connect's half, which shows what is in flight",
            _ if sample.lacks_reader() => "the metrics lack Debezium's half, which shows that it is connected",
            _ => "its metrics do not show whether its source has more",
        }
    }

    pub fn finding(&self) -> Option<Finding> {
        (self.sample.lacks_metrics() && self.sample.is_running() && self.halts.current.is_none()).then(|| {
            let message = format!("Some of its outages cannot be told from idleness, since {}.", self.blind_spot());
            Finding::new(ConnectorFinding::MetricsMissing, &self.sample.name, message)
        })
    }
}
