//! A connection's status, its lag, and when its next success is due.

use std::time::Duration;

use lagline_core::view::{RunView, Runs};
use lagline_core::words::{counted, duration};
use lagline_core::{
    Assessment, Basis, Behind, Cause, Expectations, Finding, FindingCode, Freshness, LagWords, Opinion, Outcome,
    PolledRuns, Reading, Status, Time,
};

use super::super::job::JobStatus;
use super::{Connection, EndedRun, LONGEST_WAIT, OpenJob, run_id};

/// An orchestrator reports its counts this often.
const REPORT_EVERY: Duration = Duration::from_secs(10);
/// Airbyte spreads the starts of syncs out, and pods take time to start.
const LEAST_SLACK: Duration = Duration::from_secs(30 * 60);

const LAG: LagWords = LagWords {
    caught_up: "nothing is pending",
    behind: "the age of the oldest pending record",
    unwatched: "the pending records were emitted before the attempt was first polled",
};

impl Connection {
    pub fn assess(&self, at: Freshness, expected: &Expectations) -> Assessment {
        let now = at.now().unwrap_or_default();
        let opinion = match at {
            Freshness::Fresh(_) if self.ended_job.is_none() => Opinion::pending("its jobs have yet to be read"),
            Freshness::Fresh(_) => self.judge(now, expected),
            _ if self.listing.is_paused => Opinion::vacant("Airbyte cannot be polled, and the connection was paused"),
            _ => Opinion::blind("Airbyte cannot be polled"),
        };
        let cause = self.failure.clone().map(|cause| Cause { text: self.failure_text.clone(), ..cause });
        let runs = PolledRuns {
            streams: self.streams.views(),
            runs: self.runs(),
            errors: self.errors.clone(),
            through: self.last_success.map_or(Time::UNKNOWN, |(start, _)| start),
            success_every: self.success_every(now, opinion.status),
        };
        Assessment {
            counts: Some(self.streams.total()),
            runs: Some(Box::new(runs)),
            findings: self.findings(),
            ..Assessment::new(Opinion { cause, ..opinion })
        }
    }

    fn judge(&self, now: Time, expected: &Expectations) -> Opinion {
        let (status, reason) = match &self.job {
            Some(job) => self.at_work(job, expected),
            None => self.at_rest(),
        };
        let resolution = REPORT_EVERY + self.interval.min(LONGEST_WAIT);
        Opinion {
            basis: Basis { consumer: true, runs: true, ..Basis::default() },
            resolution,
            ..Opinion::new(status, reason, self.lag(status, now))
        }
    }

    /// As of the last read, since connections can have to take turns.
    fn at_work(&self, job: &OpenJob, expected: &Expectations) -> (Status, String) {
        let OpenJob { id, status, .. } = job;
        if self.failure.is_some() {
            let next = if *status == JobStatus::Incomplete { "will try again" } else { "has made no progress yet" };
            return (Status::Failed, format!("the last attempt failed, and job {id} {next}"));
        }
        let attempt = job.attempt.as_ref();
        let wait = self.read_at.elapsed(attempt.map_or(job.created, |it| it.progress_at.max(it.started)));
        let total = attempt.map(|attempt| attempt.counts.total()).unwrap_or_default();
        if wait > expected.stall_after.unwrap_or(LONGEST_WAIT) {
            (Status::Stalled, format!("job {id} is {status}, and has moved no records for {}", duration(wait)))
        } else if total.emitted == 0 {
            (Status::Unknown, format!("job {id} is {status}, and has emitted nothing yet"))
        } else if attempt.is_some_and(|attempt| attempt.is_unproven) {
            (Status::Unknown, format!("job {id} is {status}, and has not been seen to move a record yet"))
        } else {
            (Status::Ok, format!("job {id} is running, with {} pending", counted(total.pending(), "record")))
        }
    }

    fn at_rest(&self) -> (Status, String) {
        let paused = if self.listing.is_paused { ", and the connection is paused" } else { "" };
        match self.last_run.as_ref().map(|run| (run.outcome, run.records)) {
            Some((Outcome::Cancelled, _)) if self.failure.is_some() => {
                (Status::Failed, format!("the last run was cancelled while it was in trouble{paused}"))
            }
            Some((Outcome::Failed, _)) => (Status::Failed, format!("the last run failed{paused}")),
            _ if self.listing.is_paused => (Status::Standby, "the connection is paused".to_owned()),
            Some((Outcome::Cancelled, _)) => (Status::Unknown, "the last run was cancelled".to_owned()),
            Some((Outcome::Completed, records)) => {
                let with = records.map(|records| format!(" with {} committed", counted(records, "record")));
                (Status::Finished, format!("the last run completed{}", with.unwrap_or_default()))
            }
            None => (Status::Unknown, "it has never run".to_owned()),
        }
    }

    fn lag(&self, status: Status, now: Time) -> Reading {
        let attempt = self.job.as_ref().and_then(|job| job.attempt.as_ref());
        match attempt.and_then(|attempt| attempt.positions.behind(self.read_at)) {
            Some(behind) if status == Status::Ok || !matches!(behind, Behind::No) => behind.reading(&LAG),
            _ => match self.last_success.and_then(|(start, _)| now.since(start)) {
                Some(age) if status.is_down() && (!self.listing.is_paused || self.job.is_some()) => {
                    Reading::at_most(age, "the time since the last run that completed began")
                }
                _ => Reading::unknown("no records are moving"),
            },
        }
    }

    /// The longest gap of its schedule, and the time that a run needs. What was not its fault is added on.
    fn success_every(&self, now: Time, status: Status) -> Option<Duration> {
        let gap = self.listing.longest_gap.filter(|_| !self.listing.is_paused && self.ended_job.is_some())?;
        let Some((start, end)) = self.last_success else {
            // A first sync can take days, and nothing is known of how long it should.
            let started = self.job.as_ref().filter(|job| status == Status::Ok && job.outcome_before.is_none());
            return Some(gap + LEAST_SLACK + started.map_or(Duration::ZERO, |job| now.elapsed(job.created)));
        };
        let slack = (end.elapsed(start) * 2).max(LEAST_SLACK);
        let usual = self.rescheduled_at.elapsed(end) + gap + slack;
        let is_on_time = self
            .job
            .as_ref()
            .is_some_and(|job| job.created.elapsed(end) <= usual && job.outcome_before == Some(Outcome::Completed));
        Some(if is_on_time && status == Status::Ok { usual.max(now.elapsed(end) + slack) } else { usual })
    }

    fn runs(&self) -> Runs {
        let count = |outcome| self.outcomes.get(&outcome).copied().unwrap_or(0);
        let current = self.job.as_ref().and_then(|job| Some((job.id, job.attempt.as_ref()?)));
        let ended = |run: &EndedRun| RunView {
            id: Some(run.id.clone()),
            outcome: Some(run.outcome),
            start: run.start.wall(),
            end: run.end.wall(),
            records: run.records,
        };
        Runs {
            completed: count(Outcome::Completed),
            failed: count(Outcome::Failed),
            cancelled: count(Outcome::Cancelled),
            current: current.map(|(job, attempt)| RunView {
                id: Some(run_id(job, attempt.number)),
                outcome: None,
                start: attempt.started.wall(),
                end: None,
                records: None,
            }),
            last: self.last_run.as_ref().map(ended),
            recent: self.recent_runs.iter().map(ended).collect(),
            last_success: self.last_success.and_then(|(_, end)| end.wall()),
        }
    }

    fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        if self.streams.is_inexact {
            let message = "An attempt ended without reporting its last counts, or jobs went by unread, so counts may \
                be short.";
            findings.push(Finding::new(FindingCode::UncountedRecords, "attempts", message));
        }
        if self.streams.has_overflow() {
            let message =
                "Streams past the limit are counted together as _overflow. Raise limits.streams to see them apart.";
            findings.push(Finding::new(FindingCode::StreamLimit, "attempts", message));
        }
        if self.listing.schedule.is_some() && self.listing.longest_gap.is_none() {
            let message = "This schedule cannot be read, or will not fire twice more, so a missed sync cannot page. Set \
                the pipeline's success_every.";
            findings.push(Finding::new("schedule_unknown", "schedule", message));
        }
        findings
    }
}
