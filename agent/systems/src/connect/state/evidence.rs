//! What is seen of one connector. `RUNNING` proves nothing: a connector says so while its database or its
//! broker is down, and while its task has failed.

use std::time::Duration;

use lagline_core::words::{counted, duration};
use lagline_core::{
    Backlog, Basis, Cause, ErrorClass, Evidence, Expectations, Fault, Liveness, Opinion, Setting, Side, Sight, Status,
    Stretch, Symptom, Threshold, Wait, judge,
};

use super::binlog::ServerMatch;
use super::connector::{ConnectorRole, HEARTBEAT_SLACK, WatchedConnector};
use super::halt::Halt;
use crate::connect::sample::{COMMIT_WITHIN, Coverage, ReaderKind, UnitState};

pub const THRESHOLDS: &[Threshold] =
    &[HALT, UNACKNOWLEDGED, SNAPSHOT, UNSTORED, UNREAD, BINLOG_SILENCE, STREAM_SILENCE, UNCOMMITTED];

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
const UNREAD: Threshold = Threshold {
    most: Duration::from_secs(90),
    ..Threshold::stall("A source connector has a binlog to read, and has read none of it.", GRACE)
};
/// By default, the server sends a heartbeat every 48 seconds.
const BINLOG_SILENCE: Threshold = silence("A source connector has heard nothing from MySQL or MariaDB.", 55, 55);
/// An election takes about 12 seconds.
const STREAM_SILENCE: Threshold = silence("A source connector has heard nothing from MongoDB.", 30, 15);
const UNCOMMITTED: Threshold =
    Threshold::stall("A sink connector holds records, and has committed none.", COMMIT_WITHIN);
/// A sink's minute between commits, and a poll.
const SINK_SLACK: Duration = Duration::from_secs(70);
const FULL_QUEUE: f64 = 0.9;

/// The rhythm is that of the heartbeats which the connector's config asks for. The times are in seconds.
const fn silence(words: &'static str, default: u64, floor: u64) -> Threshold {
    let (default, floor) = (Duration::from_secs(default), Duration::from_secs(floor));
    Threshold { words, default, most: Duration::from_hours(1), settings: &[Setting::SilentAfter], floor }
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
        if self.role == ConnectorRole::Sink {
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
            (None, None) => Evidence {
                waits: self.unread().into_iter().chain(self.waits()).collect(),
                liveness: self.silence().map_or(Liveness::Unquestioned, Liveness::Quiet),
                slope: self.trend.slope().filter(|_| !self.is_snapshotting()),
                ..plain
            },
        }
    }

    /// What the REST API says outright.
    fn stated_fault(&self) -> Option<Fault> {
        let Some(status) = &self.sample.status else {
            let phrase = if self.was_down.is_some() { "has been deleted" } else { "does not exist" };
            let symptom = Symptom::new(phrase).because(Side::Process, ErrorClass::Missing, "connector_missing");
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
        // The minute that it takes to be sure of that must not page.
        if self.was_switched_off && self.is_unlisted {
            return Some(Fault::Doubt(Symptom::new("was switched off, and seems to have been deleted")));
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
        // Debezium gives up a connection that has been silent for a while, and that while belongs to the outage.
        let unnoticed = self.pulse.quiet(since).filter(|quiet| halt == Halt::NotConnected && self.is_overdue(*quiet));
        let since = since.minus(unnoticed.unwrap_or_default());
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

    fn unread(&self) -> Option<Wait> {
        let waited = self.quiet().filter(|_| self.binlog.is_behind())?.min(self.binlog.unread_for(self.polled_at));
        let phrase = format!("is behind its source's binlog, and has read none of it for {}", duration(waited));
        // A heartbeat would yet show that it reads another server, and a snapshot can make it pause.
        let is_sure = self.binlog.server == ServerMatch::Same && self.sample.reader?.snapshot.is_none();
        let usual = if is_sure { Duration::ZERO } else { UNREAD.most };
        Some(Wait { usual, ..not_reading(phrase).after(waited, &UNREAD) })
    }

    fn silence(&self) -> Option<Wait> {
        let (quiet, heartbeat) = self.quiet().zip(self.sample.traits.heartbeat)?;
        let phrase =
            format!("says that it is connected, but has heard nothing from its database for {}", duration(quiet));
        let threshold = if self.sample.traits.kind == ReaderKind::Binlog { &BINLOG_SILENCE } else { &STREAM_SILENCE };
        Some(Wait { usual: heartbeat + HEARTBEAT_SLACK, ..not_reading(phrase).after(quiet, threshold) })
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
        } else if is_connected && self.binlog.is_behind() {
            Backlog::Waiting("is behind its source's binlog".to_owned())
        } else if self.has_missed_heartbeat() && self.binlog.behind(self.polled_at).is_none() {
            Backlog::Unproven("says that it is connected, but its database is late in answering".to_owned())
        } else if is_connected && self.may_have_backlog() {
            let phrase = "was behind when it last read a change, and may still be".to_owned();
            if self.lag().lag.is_some() { Backlog::Waiting(phrase) } else { Backlog::Unproven(phrase) }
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
        self.sample.in_flight().is_some() && self.sample.holds_nothing()
    }
}

/// A reader that hangs, a link that is silent and a frozen database all look alike.
fn not_reading(phrase: String) -> Symptom {
    Symptom::new(phrase).because(None, ErrorClass::Timeout, "not_reading")
}
