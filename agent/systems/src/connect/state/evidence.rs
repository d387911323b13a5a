//! What is seen of one connector. `RUNNING` proves nothing: a connector says so while its database or its
//! broker is down, and while its task has failed.

use std::time::Duration;

use lagline_core::words::{counted, duration};
use lagline_core::{
    Backlog, Basis, Cause, ErrorClass, Evidence, Expectations, Fault, Finding, Opinion, Side, Sight, Status, Stretch,
    Symptom, Threshold, Wait, judge,
};

use super::connector::WatchedConnector;
use super::halt::Halt;
use crate::connect::sample::{COMMIT_WITHIN, Coverage, UnitState};

pub const THRESHOLDS: &[Threshold] = &[HALT, UNACKNOWLEDGED, SNAPSHOT, UNSTORED, UNCOMMITTED];

/// A rebalance, or a retry of Debezium's, takes about 10 seconds.
const GRACE: Duration = Duration::from_secs(30);
const HALT: Threshold = Threshold::stall("A connector has had no task, no worker or no connection.", GRACE);
const UNACKNOWLEDGED: Threshold =
    Threshold::stall("A source connector holds records, and the broker has acknowledged none.", GRACE);
/// The query for a large table can take this long to give its first row.
const SNAPSHOT: Threshold = Threshold::stall("A connector has read no row of its snapshot.", Duration::from_mins(15));
/// Offsets are only asked for at some polls.
const UNSTORED: Threshold =
    Threshold::stall("A source connector has read changes, and has stored no offset.", Duration::from_secs(150));
const UNCOMMITTED: Threshold =
    Threshold::stall("A sink connector holds records, and has committed none.", COMMIT_WITHIN);
/// A sink's minute between commits, and a poll.
const SINK_SLACK: Duration = Duration::from_secs(70);
const FULL_QUEUE: f64 = 0.9;

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum ConnectorFinding {
    MetricsMissing,
}

impl WatchedConnector {
    pub fn opinion(&self, expected: &Expectations) -> Opinion {
        let sample = &self.sample;
        let judged = judge(self.evidence(), expected);
        // A slot has no consumer until the snapshot is over, and the worker's log shows less of it than this.
        let is_copying = judged.status == Status::Ok && self.is_snapshotting();
        Opinion {
            streams: true,
            slack: if sample.is_sink() { SINK_SLACK } else { Duration::ZERO },
            stretch: self.stretch(),
            sight: match judged.status {
                Status::Unknown if sample.coverage == Coverage::Failed => Sight::Blind,
                _ if judged.cause.is_none() && self.is_empty() => Sight::Drained,
                _ => Sight::Clear,
            },
            basis: Basis {
                consumer: !sample.is_sink() || judged.status != Status::Idle,
                snapshot: is_copying,
                runs: is_copying,
                ..judged.basis
            },
            cause: judged.cause.map(|cause| cause.about(&sample.name)),
            ..judged
        }
    }

    fn stretch(&self) -> Stretch {
        if self.sample.is_sink() {
            return Stretch::FromBroker;
        }
        let fill = self.sample.reader.and_then(|reader| reader.fill());
        Stretch::ToBroker { in_flight: self.wait().map(|wait| wait.oldest), is_backed_up: fill >= Some(FULL_QUEUE) }
    }

    fn evidence(&self) -> Evidence {
        let plain = Evidence::new(Some(format!("connector {}", self.sample.name)), self.backlog(), self.lag());
        match (self.stated_fault(), self.halt()) {
            (Some(fault), _) => Evidence { fault: Some(fault), ..plain },
            (None, Some(halt)) => {
                Evidence { fault: Some(Fault::Doubt(halt.symptom.clone())), waits: vec![halt], ..plain }
            }
            (None, None) => {
                Evidence { waits: self.waits(), slope: self.trend.slope().filter(|_| !self.is_snapshotting()), ..plain }
            }
        }
    }

    /// What the REST API says outright.
    fn stated_fault(&self) -> Option<Fault> {
        let Some(status) = &self.sample.status else {
            let symptom =
                Symptom::new("does not exist").because(Side::Process, ErrorClass::Missing, "connector_missing");
            return Some(Fault::Terminal(symptom));
        };
        if let Some(cause) = &self.failure {
            let phrase = match status.tasks.iter().filter(|task| task.state == UnitState::Failed).count() {
                0 => "has failed, and stays so until it is restarted".to_owned(),
                failed => format!("has {}, which Connect does not restart", counted(failed as u64, "failed task")),
            };
            let cause = Cause { since: self.failed_since, ..cause.clone() };
            return Some(Fault::Terminal(Symptom::new(phrase).caused_by(cause)));
        }
        self.sample.units().find_map(|unit| {
            let (phrase, code) = match unit.state {
                UnitState::Paused => ("is paused", "connector_paused"),
                UnitState::Stopped => ("is stopped", "connector_stopped"),
                _ => return None,
            };
            Some(Fault::Paused(Symptom::new(phrase).because(Side::Process, ErrorClass::Config, code)))
        })
    }

    fn halt(&self) -> Option<Wait> {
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
        let cause = Cause { since: Some(since), ..Cause::found(side, class, halt.into()) };
        Some(Symptom::new(format!("{what} for {}", duration(lasted))).caused_by(cause).after(lasted, &HALT))
    }

    fn waits(&self) -> Vec<Wait> {
        let wait = |what: &str, waited: Duration, threshold, side: Side, code: &str| {
            let symptom = Symptom::new(format!("{what} for {}", duration(waited)));
            symptom.because(side, ErrorClass::Timeout, code).after(waited, threshold)
        };
        let standstill = self.standstill();
        if self.sample.is_sink() {
            return vec![wait(
                "holds records, and has committed none",
                standstill,
                &UNCOMMITTED,
                Side::Storage,
                "no_commit",
            )];
        }
        let what = "holds records, and the broker has acknowledged none";
        let mut waits = vec![wait(what, standstill, &UNACKNOWLEDGED, Side::Storage, "no_acknowledgement")];
        if self.is_snapshotting() && self.sample.reader.is_some_and(|reader| reader.queue.is_some()) {
            let unread = self.polled_at.elapsed(self.read_at);
            waits.push(wait("has read no row of its snapshot", unread, &SNAPSHOT, Side::Source, "snapshot_stuck"));
        } else if let Some(unstored) = self.unstored_since.map(|since| self.polled_at.elapsed(since)) {
            waits.push(wait("has read changes, and stored no offset", unstored, &UNSTORED, Side::Storage, "no_commit"));
        }
        waits
    }

    fn backlog(&self) -> Backlog {
        let sample = &self.sample;
        let is_connected = sample.reader.is_some_and(|reader| reader.is_connected);
        let has_finished = sample.traits.is_snapshot_only && sample.reader.is_some_and(|it| it.has_taken_snapshot);
        if self.is_snapshotting() && (sample.reader.is_some() || self.is_busy()) {
            Backlog::Waiting("is taking a snapshot".to_owned())
        } else if has_finished && self.is_empty() {
            Backlog::Empty("has taken its snapshot, and does not stream".to_owned())
        } else if self.is_busy() {
            // Its queues can be empty while the source has much more.
            Backlog::Waiting("is delivering records".to_owned())
        } else if self.is_empty() && is_connected {
            Backlog::Empty("is connected, and holds no change".to_owned())
        } else if self.is_empty() && sample.is_sink() {
            Backlog::Empty("has committed all that it has fetched".to_owned())
        } else if sample.in_flight().is_some_and(|count| count > 0 || is_connected) {
            Backlog::Waiting("holds records".to_owned())
        } else {
            Backlog::Unproven(format!("says RUNNING, which proves nothing, and {}", self.blind_spot()))
        }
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
