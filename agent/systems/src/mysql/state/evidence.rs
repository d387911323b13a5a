//! What is seen of a replica, for the shared judge.

use std::time::Duration;

use lagline_core::words::{counted, duration};
use lagline_core::{
    Backlog, Behind, Cause, ErrorClass, Evidence, Expectations, Fault, Liveness, Opinion, PollFailure, REPORT_WITHIN,
    Reading, Setting, Side, Sight, Symptom, Threshold, Time, Wait, judge,
};

use super::Replica;
use crate::mysql::sample::{Channel, Role, Thread, ThreadState, class_of};

pub const THRESHOLDS: &[Threshold] = &[APPLIER, LINK, INTERRUPTED];

/// By default a replica tries its source once a minute, so it can take that long to return after a restart.
const RECONNECTS_WITHIN: Duration = Duration::from_secs(75);
const APPLIER: Threshold =
    Threshold::stall("A MySQL replica has received transactions, and has applied none.", Duration::from_secs(30));
const LINK: Threshold =
    Threshold::stall("A MySQL replica's source has transactions, and it has received nothing.", RECONNECTS_WITHIN);
const INTERRUPTED: Threshold = Threshold {
    settings: &[Setting::SilentAfter, Setting::StallAfter],
    ..Threshold::stall("A MySQL replica is stopped, or is not connected to its source.", RECONNECTS_WITHIN)
};

impl Replica {
    pub fn opinion(&self, now: Time, expected: &Expectations) -> Opinion {
        let judged = judge(self.evidence(), expected);
        let is_applying = self.is_recent(self.last.applied_at) && self.last.own_failure.is_none();
        let waited = self.applier_wait().max(self.link.wait(self.last.at));
        Opinion {
            streams: true,
            slack: self.delay(),
            down_for: waited.filter(|_| !self.delay().is_zero()),
            // Under a load, a healthy replica is a little behind at each poll, which must not grow until the next.
            lag: if judged.status.is_down() { self.lag(now) } else { judged.lag },
            // Only lagline is cut off from a source whose transactions still arrive.
            sight: if judged.sight == Sight::Blind && is_applying { Sight::Partial } else { judged.sight },
            cause: judged.cause.map(|cause| cause.about(&self.address)),
            ..judged
        }
    }

    fn evidence(&self) -> Evidence {
        let subject = Some(format!("replica {}", self.address));
        if matches!(self.last.role, Role::Promoted) {
            let backlog = Backlog::Empty("has been promoted, and is now the source".to_owned());
            return Evidence::new(subject, backlog, Reading::interpolated(Duration::ZERO, "it is the source"));
        }
        let plain = Evidence::new(subject, self.backlog(), self.lag(self.last.at));
        if let Some(fault) = self.fault() {
            return Evidence { fault: Some(fault), ..plain };
        }
        Evidence {
            waits: self.waits(),
            liveness: self.interruption().map_or(Liveness::Unquestioned, |symptom| {
                Liveness::Quiet(symptom.after(self.last.at.elapsed(self.interrupted_since), &INTERRUPTED))
            }),
            progress: self.applied.has_just_moved().then(|| "is keeping up".to_owned()),
            work: self.is_at_long_work().then(|| "is applying a large transaction".to_owned()),
            slope: self.applied.slope(),
            ..plain
        }
    }

    fn backlog(&self) -> Backlog {
        match (self.behind(self.last.at), self.transactions_owed()) {
            (None, _) => Backlog::Unproven("has no position in its source's binlog".to_owned()),
            (Some(Behind::No), _) => Backlog::Empty("has applied all that its source has written".to_owned()),
            _ => Backlog::Waiting(self.how_far_behind()),
        }
    }

    fn how_far_behind(&self) -> String {
        self.transactions_owed()
            .map_or("is behind".to_owned(), |owed| format!("is {} behind", counted(owed, "transaction")))
    }

    fn fault(&self) -> Option<Fault> {
        let unseen = |what: &str, side, failure: &PollFailure| {
            let cause = Cause { side: Some(side), ..failure.cause.clone() };
            Fault::Unseen(Symptom::new(format!("{what}: {}", failure.message)).caused_by(cause))
        };
        let failed = |name: &str, side, thread: Thread| {
            let number = thread.error_number.filter(|_| thread.state == ThreadState::Failed)?;
            let symptom = Symptom::new(format!("has stopped, since its {name} failed with error {number}"));
            Some(Fault::Terminal(symptom.caused_by(cause_of(side, number))))
        };
        let of_threads = |channel: &Channel| {
            failed("applier", Side::Storage, channel.applier)
                .or_else(|| failed("receiver", Side::Source, channel.receiver))
        };
        let (own, source) = (self.last.own_failure.as_ref(), self.last.source_failure.as_ref());
        (own.map(|failure| unseen("cannot be polled", Side::Storage, failure)))
            .or_else(|| self.channel().and_then(of_threads))
            .or_else(|| source.map(|failure| unseen("cannot be compared with its source", Side::Source, failure)))
            .or_else(|| self.last.is_ahead.then(rewound))
    }

    /// The applier comes first, since one that is stuck can fill the relay log and so stop the link.
    fn waits(&self) -> Vec<Wait> {
        if self.behind(self.last.at).is_none() {
            return Vec::new();
        }
        let stuck =
            |verb: &str, waited| format!("{}, and has {verb} nothing for {}", self.how_far_behind(), duration(waited));
        let interrupted = self.interruption().and_then(|symptom| symptom.cause);
        let applier = self.applier_wait().map(|waited| {
            let symptom = Symptom::new(stuck("applied", waited));
            let symptom = match self.channel().map(|channel| channel.applier.state) {
                Some(ThreadState::Stopped) => symptom.caused_by(interrupted.clone()),
                _ if self.is_recent(self.last.blocked_at) => Symptom::new(symptom.phrase + "; it waits for a lock")
                    .because(Side::Storage, ErrorClass::Conflict, "applier_blocked"),
                _ => symptom.because(Side::Storage, ErrorClass::Conflict, "applier_stuck"),
            };
            symptom.after(waited, &APPLIER)
        });
        let link = self.link.wait(self.last.at).map(|waited| {
            let cause = interrupted.unwrap_or_else(link_cause);
            Symptom::new(stuck("received", waited)).caused_by(cause).after(waited, &LINK)
        });
        applier.into_iter().chain(link).collect()
    }

    /// For how long it has applied nothing, although something was due.
    fn applier_wait(&self) -> Option<Duration> {
        let (channel, wait) = (self.channel()?, self.applier.wait(self.last.at)?);
        match self.behind(self.last.at)? {
            _ if channel.delay.is_zero() => Some(wait),
            Behind::By(lag) => Some(wait.min(lag.saturating_sub(channel.delay))),
            // The age of what it holds is not known, so its own word has to do.
            _ => (!channel.is_delaying || self.is_recent(self.last.blocked_at)).then_some(wait),
        }
    }

    /// One poll can find an applier at work between two waits for a lock.
    fn is_at_long_work(&self) -> bool {
        let is_linked = self.link.wait(self.last.at) <= Some(REPORT_WITHIN) && self.interruption().is_none();
        let is_unhindered = self.last.polls_at_work > 1 && !self.is_recent(self.last.blocked_at);
        is_linked && is_unhindered && self.applier_wait() > Some(Duration::ZERO)
    }

    fn interruption(&self) -> Option<Symptom> {
        let told = |phrase: &str, code| Symptom::new(phrase).because(Side::Storage, ErrorClass::Config, code);
        let Some(Channel { receiver, applier, .. }) = self.channel() else {
            return Some(told("is not set up to follow a source", "not_a_replica"));
        };
        Some(match (receiver.state, applier.state) {
            (ThreadState::Stopped, _) if let Some(number) = receiver.error_number => {
                Symptom::new("has stopped trying to reach its source").caused_by(cause_of(Side::Source, number))
            }
            (ThreadState::Stopped, ThreadState::Stopped) => told("has been stopped", "replica_stopped"),
            (_, ThreadState::Stopped) => told("has had its applier stopped", "applier_stopped"),
            (ThreadState::Stopped, _) => told("has had its receiver stopped", "receiver_stopped"),
            (ThreadState::Connecting, _) => Symptom::new("is not connected to its source")
                .caused_by(receiver.error_number.map_or_else(link_cause, |number| cause_of(Side::Source, number))),
            _ => return None,
        })
    }

    fn is_recent(&self, time: Time) -> bool {
        self.last.at.since(time).is_some_and(|age| age <= REPORT_WITHIN)
    }
}

fn cause_of(side: Side, error_number: u64) -> Cause {
    Cause::found(Some(side), class_of(error_number), &error_number.to_string())
}

fn rewound() -> Fault {
    let symptom = Symptom::new("is ahead of its source, which must have been reset or restored");
    Fault::Blocking(symptom.because(Side::Source, ErrorClass::Missing, "source_rewound"))
}

fn link_cause() -> Cause {
    Cause::found(Some(Side::Source), ErrorClass::Unreachable, "link_silent")
}
