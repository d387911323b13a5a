//! What is remembered of one connection: its counts, its runs, and how far its jobs have been read.

mod counts;
mod judge;

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::view::Runs;
use lagline_core::{Cause, ErrorClass, Outcome, Positions, Side, Time, Update, keep_last};
use serde::{Deserialize, Serialize};

use self::counts::{AttemptCounts, StreamCounts};
use super::job::{AttemptReport, JobReport, JobStatus, time};

/// What the list of connections says of one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConnectionListing {
    pub connection_id: String,
    pub is_paused: bool,
    pub schedule: Option<String>,
    pub longest_gap: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
pub struct JobCursor {
    /// The newest job that is known to have ended, or 0. `None` until the jobs have been read once.
    pub ended: Option<u64>,
    pub is_running: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Connection {
    pub listing: ConnectionListing,
    /// When it was resumed, or given another schedule.
    rescheduled_at: Time,
    read_at: Time,
    /// The time between the last two reads.
    interval: Duration,
    ended_job: Option<u64>,
    /// When that job was created. By another service's clock, that can be after its last attempt has ended.
    ended_job_created: Time,
    pub job: Option<OpenJob>,
    streams: StreamCounts,
    outcomes: BTreeMap<Outcome, u64>,
    errors: BTreeMap<String, u64>,
    last_run: Option<EndedRun>,
    /// Oldest first.
    recent_runs: Vec<EndedRun>,
    /// When the last run that completed began and ended.
    last_success: Option<(Time, Time)>,
    /// Why the last run went wrong, until a later one makes progress.
    failure: Option<Cause>,
    #[serde(skip)]
    failure_text: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OpenJob {
    pub id: u64,
    pub status: JobStatus,
    created: Time,
    /// How the run before it ended. Its own retries do not change that.
    outcome_before: Option<Outcome>,
    /// Attempts with lower numbers have ended.
    next_attempt: u64,
    pub attempt: Option<OpenAttempt>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OpenAttempt {
    pub number: u64,
    started: Time,
    /// The last read that found a count risen.
    progress_at: Time,
    /// It was old when it was first read, and no count has risen since. Its records may have moved long ago.
    is_unproven: bool,
    counts: AttemptCounts,
    /// Records emitted, against those committed or rejected.
    positions: Positions,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct EndedRun {
    id: String,
    outcome: Outcome,
    start: Time,
    end: Time,
    records: Option<u64>,
}

/// A run that is cancelled after this long without progress was hung, and not called off.
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

impl Connection {
    pub fn cursor(&self) -> JobCursor {
        JobCursor { ended: self.ended_job, is_running: self.job.is_some() }
    }

    pub fn list(&mut self, listing: ConnectionListing, update: &mut Update<'_>) -> JobCursor {
        if listing.connection_id != self.listing.connection_id {
            // Another connection has taken the name. The counts stay, since they must not fall.
            self.abandon_job();
            self.ended_job = None;
            self.last_run = None;
            self.recent_runs.clear();
            self.last_success = None;
            self.failure = None;
        } else if listing != self.listing {
            self.rescheduled_at = update.moment.now.unwrap_or_default();
        }
        self.listing = listing;
        update.holds_streams(self.streams.len());
        self.cursor()
    }

    /// `jobs` are oldest first. Those that had ended before the first read are history: they give the last outcome
    /// and the last success, and are not counted.
    pub fn observe(&mut self, jobs: &[JobReport], has_gap: bool, update: &mut Update<'_>) {
        let now = update.moment.now.unwrap_or_default();
        let is_first_read = self.ended_job.is_none();
        // After a restore of Airbyte's database, its ids go back. A job that began after the last run ended is new.
        let last_end = self.last_run.as_ref().and_then(|run| run.end.max(self.ended_job_created).wall());
        let is_new = |report: &&JobReport| last_end.is_some_and(|end| time(report.job.created_at) > end);
        let before_first_new = jobs.iter().find(is_new).map_or(u64::MAX, |report| report.job.id.saturating_sub(1));
        let known = *self.ended_job.insert(self.ended_job.unwrap_or(0).min(before_first_new));
        if is_first_read {
            // Counting starts here, also after a crash.
            update.must_save();
        }
        self.interval = now.elapsed(self.read_at);
        self.streams.is_inexact |= has_gap;
        for report in jobs.iter().filter(|report| report.job.id > known) {
            if is_first_read && report.job.status.outcome().is_some() {
                let mut history = Connection::default();
                history.follow(report, now, update);
                (self.ended_job, self.ended_job_created) = (history.ended_job, history.ended_job_created);
                self.last_run = history.last_run;
                history.recent_runs.into_iter().for_each(|run| self.list_run(run));
                self.last_success = history.last_success.or(self.last_success);
                self.failure = history.failure;
                self.failure_text = history.failure_text;
            } else {
                self.follow(report, now, update);
            }
        }
        self.read_at = now;
        update.holds_streams(self.streams.len());
    }

    fn follow(&mut self, report: &JobReport, now: Time, update: &mut Update<'_>) {
        let header = &report.job;
        if self.job.as_ref().is_some_and(|job| job.id != header.id) {
            self.abandon_job();
        }
        let created = time(header.created_at);
        let outcome_before = self.last_run.as_ref().map(|run| run.outcome);
        let new =
            OpenJob { id: header.id, status: header.status, created, outcome_before, next_attempt: 0, attempt: None };
        let mut job = self.job.take().unwrap_or(new);
        job.status = header.status;
        let mut attempts: Vec<&AttemptReport> = report.attempts.iter().filter(|it| it.id >= job.next_attempt).collect();
        attempts.sort_by_key(|attempt| attempt.id);
        for attempt in attempts {
            self.follow_attempt(&mut job, attempt, report, now, update);
        }
        let Some(outcome) = header.status.outcome() else { return self.job = Some(job) };
        // It ended before its first attempt, or was cancelled between two.
        let last_outcome = self.last_run.as_ref().filter(|_| job.next_attempt > 0).map(|run| run.outcome);
        if last_outcome.is_none() || outcome == Outcome::Cancelled && last_outcome != Some(outcome) {
            let end = time(header.updated_at);
            let run = EndedRun { id: header.id.to_string(), outcome, start: created, end, records: None };
            let cause = (outcome == Outcome::Failed).then(|| of_platform("job_failed", ErrorClass::Crashed));
            self.end_run(run, cause, update);
        }
        (self.ended_job, self.ended_job_created) = (Some(header.id), created);
    }

    fn follow_attempt(
        &mut self,
        job: &mut OpenJob,
        report: &AttemptReport,
        of: &JobReport,
        now: Time,
        update: &mut Update<'_>,
    ) {
        let is_first_sight = job.attempt.is_none();
        let mut attempt = job.attempt.take().unwrap_or_else(|| self.open_attempt(report, now));
        let outcome = report.outcome(of);
        let (earlier, known_streams) = (attempt.counts.clone(), self.streams.len());
        let before = earlier.total();
        self.streams.raise(&mut attempt.counts, report, outcome, update.stream_allowance());
        if self.streams.len() > known_streams {
            // A stream is shown even if it has no records yet.
            update.must_save();
        }
        let total = attempt.counts.total();
        let end = report.ended_at.map_or(time(of.job.updated_at), time);
        if total != before {
            update.must_save();
            attempt.progress_at = now;
            attempt.is_unproven &= is_first_sight;
            self.failure.take_if(|_| outcome.is_none());
        }
        let committed_at = if outcome.is_some() { Some(end.min(now)) } else { (!attempt.is_unproven).then_some(now) };
        if let Some(at) = committed_at.filter(|_| total.committed > before.committed) {
            update.committed(at);
        }
        for sign in self.streams.note_changes(&earlier, &attempt.counts, attempt.started, committed_at) {
            update.suspect(sign);
        }
        if update.moment.after_gap {
            attempt.positions.note_blind_spot();
        }
        attempt.positions.observe(Some(total.emitted), Some(total.settled()), now);
        let Some(outcome) = outcome else { return job.attempt = Some(attempt) };

        let causes: Vec<Cause> = report.causes().collect();
        // The orchestrator reports its last counts only if it outlives the connectors.
        let is_summed_up = outcome == Outcome::Completed
            || causes.first().is_some_and(|cause| matches!(cause.side, Some(Side::Source | Side::Storage)));
        self.streams.close(&attempt.counts, outcome == Outcome::Completed, is_summed_up);
        if outcome == Outcome::Completed {
            self.streams.note_completed(&attempt.counts, attempt.started, end);
        }
        if let Some(retention) = update.stream_retention().filter(|_| outcome == Outcome::Completed) {
            self.streams.retire_others(&attempt.counts, now, retention);
        }
        let was_hung =
            now.elapsed(attempt.progress_at.max(attempt.started)) > LONGEST_WAIT && self.read_at > attempt.started;
        let cause = match outcome {
            Outcome::Completed => None,
            Outcome::Cancelled => was_hung.then(|| of_platform("cancelled", ErrorClass::Killed)),
            Outcome::Failed => {
                let first = causes.iter().find(|cause| cause.side.is_some()).or(causes.first());
                first.cloned().or_else(|| Some(of_platform("attempt_failed", ErrorClass::Crashed)))
            }
        };
        let records = Some(total.committed).filter(|_| is_summed_up && !attempt.counts.is_empty());
        let id = run_id(job.id, attempt.number);
        self.end_run(EndedRun { id, outcome, start: attempt.started, end, records }, cause, update);
        job.next_attempt = attempt.number.saturating_add(1);
    }

    fn open_attempt(&self, report: &AttemptReport, now: Time) -> OpenAttempt {
        let started = time(report.created_at).min(now);
        let mut positions = Positions::default();
        let is_new = now.elapsed(started) < Duration::from_secs(60);
        // Otherwise nothing shows when its first records were emitted.
        if is_new {
            positions.observe(Some(0), Some(0), started);
        }
        OpenAttempt { number: report.id, started, positions, is_unproven: !is_new, ..OpenAttempt::default() }
    }

    fn end_run(&mut self, run: EndedRun, cause: Option<Cause>, update: &mut Update<'_>) {
        *self.outcomes.entry(run.outcome).or_default() += 1;
        if run.outcome == Outcome::Completed {
            self.last_success = Some((run.start, run.end));
            self.failure = None;
        }
        if let Some(mut cause) = cause {
            let code = cause.code.clone().unwrap_or_default();
            let is_known = self.errors.contains_key(&code) || self.errors.len() < 16;
            *self.errors.entry(if is_known { code } else { "other".to_owned() }).or_default() += 1;
            self.failure_text = cause.text.take().filter(|_| update.keeps_error_text());
            let count = self.failure.as_ref().map_or(0, |earlier| earlier.count) + 1;
            self.failure =
                Some(Cause { count, since: run.end.wall(), place: Some(format!("job {}", run.id)), ..cause });
        }
        self.list_run(run.clone());
        self.last_run = Some(run);
        update.must_save();
    }

    fn list_run(&mut self, run: EndedRun) {
        self.recent_runs.retain(|listed| listed.id != run.id);
        self.recent_runs.push(run);
        keep_last(&mut self.recent_runs, Runs::RECENT);
    }

    /// For a job whose end will never be read.
    fn abandon_job(&mut self) {
        if let Some(attempt) = self.job.take().and_then(|job| job.attempt) {
            self.streams.close(&attempt.counts, false, false);
        }
    }
}

fn run_id(job: u64, attempt: u64) -> String {
    format!("{job}, attempt {attempt}")
}

fn of_platform(code: &str, class: ErrorClass) -> Cause {
    Cause { side: Some(Side::Process), class, code: Some(code.to_owned()), ..Cause::default() }
}
