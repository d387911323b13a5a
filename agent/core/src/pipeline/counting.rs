//! What records, checkpoints and commits do to a pipeline, besides what its ledger does with them.

use std::time::Duration;

use super::{Context, Pipeline, TOLERATED_SKEW};
use crate::lag::{ABSURD_LAG, NORMAL_LAG};
use crate::ledger::{Committed, Posting};
use crate::types::event::{Emission, Marker, NumberedFlush, Progress, Scope, Totals};
use crate::types::finding::{Finding, FindingCode};
use crate::types::loss::Loss;
use crate::types::name::StreamName;
use crate::types::tally::Tally;
use crate::types::time::Time;
use crate::types::words::{counted, grouped};

impl Pipeline {
    /// `stated` is the event's time by its own clock, which the source's time is compared with.
    #[inline]
    pub(super) fn records(&mut self, records: &Emission<'_>, stated: Time, at: Posting<'_>) {
        let now = at.origin.time;
        let age = records.source_time.map_or(Duration::ZERO, |written| self.age_at_source(written, stated));
        self.lag.knows_source_times |= records.source_time.is_some();
        let oldest = if now == Time::UNKNOWN { now } else { now.minus(age) };
        self.lag.late_records = (age > NORMAL_LAG).then_some(oldest);
        self.ledger.emit(at, records, oldest);
        self.data_moved(records.count, now);
        if records.count > 0 && self.life.backlog_since == Time::UNKNOWN {
            self.life.backlog_since = now;
        }
    }

    #[inline]
    fn age_at_source(&mut self, written: Time, emitted: Time) -> Duration {
        let age = emitted.elapsed(written);
        if age > ABSURD_LAG || written == Time::UNKNOWN {
            self.note_skew("A source time is over ten years old, so lag runs from when those records were emitted.");
            return Duration::ZERO;
        }
        if written.elapsed(emitted) > TOLERATED_SKEW {
            self.note_skew("A source time is later than its event, so lag runs from when those records were emitted.");
        }
        age
    }

    pub(super) fn announce(&mut self, progress: &Progress<'_>, at: Posting<'_>) {
        if !self.is_counted_elsewhere() {
            self.ledger.announce(at, progress);
        }
    }

    /// Totals that have risen show what records and commits would have.
    pub(super) fn state_totals(&mut self, totals: &Totals<'_>, at: Posting<'_>) {
        let now = at.origin.time;
        let emitted = self.ledger.emitted_in_run(Some(&totals.stream));
        let (committed, rejected) = self.ledger.state_totals(at, totals);
        self.suspect(Loss::RecordsRejected, &totals.stream, Some(rejected), at);
        if self.ledger.emitted_in_run(Some(&totals.stream)) > emitted.or(Some(0)) {
            self.life.last_data = self.life.last_data.max(now);
        }
        if committed > 0 {
            self.life.last_progress = self.life.last_progress.max(now);
        }
    }

    #[inline]
    pub(super) fn written(
        &mut self,
        stream: &StreamName<'_>,
        count: u64,
        bytes: Option<u64>,
        exact: bool,
        at: Posting<'_>,
    ) {
        let tally = Tally { records: count, bytes: bytes.unwrap_or(0), oldest: Time::UNKNOWN };
        let may_repeat =
            self.system.announces_writes() && self.ledger.flushes.observe_unnumbered(tally, at.origin.input);
        let exact = exact && !may_repeat;
        self.ledger.write(at, stream, tally, bytes.is_some(), exact);
        self.data_moved(count, at.origin.time);
        self.life.commit(at.origin.time);
        if exact {
            self.write_retries.get_or_insert(0);
        } else if !self.findings.has(FindingCode::RetriesUnseen) {
            let message = "A retried write cannot be told from a new one here, and deletes may be left out, so the \
                committed count is approximate.";
            self.findings.note(Finding::new(FindingCode::RetriesUnseen, "ledger", message));
        }
    }

    /// A retry is no progress, since it may fail as well.
    #[inline]
    pub(super) fn flush(&mut self, flush: &NumberedFlush, at: Posting<'_>) {
        let fresh = self.ledger.flushes.observe(flush, at.witness);
        self.ledger.write(at, &StreamName::default(), fresh.tally, flush.bytes.is_some(), true);
        *self.write_retries.get_or_insert(0) += u64::from(fresh.is_retry);
        if !fresh.is_retry {
            self.data_moved(flush.count, at.origin.time);
            self.life.commit(at.origin.time);
        }
    }

    pub(super) fn checkpoint(&mut self, marker: &Marker<'_>, at: Posting<'_>, cx: &mut Context<'_>) {
        let (closed, committed) = self.ledger.checkpoint(at, marker);
        if let Some(claimed) = marker.count.filter(|claimed| *claimed != closed) {
            let message = format!(
                "A state claims {} since the one before it, but {} were seen. The counts here are of the records \
                seen; suspect the source's own counting.",
                counted(claimed, "record"),
                grouped(closed)
            );
            self.note_mismatch(marker, message);
        }
        if let Some(committed) = committed {
            self.committed(&committed, at.run, cx);
        }
    }

    pub(super) fn commit(
        &mut self,
        marker: &Marker<'_>,
        rejected: u64,
        stored: Option<u64>,
        at: Posting<'_>,
        cx: &mut Context<'_>,
    ) {
        // Destinations differ on whether their count includes what they rejected.
        if let Some((sent, stored)) = marker.count.zip(stored)
            && sent != stored
            && sent != stored + rejected
        {
            let message = format!(
                "The destination counted {} for a state that the source gave {}. Records may be lost or doubled \
                between them.",
                counted(stored, "record"),
                grouped(sent)
            );
            self.note_mismatch(marker, message);
            self.suspect(Loss::CountMismatch, &marker.stream(), Some(sent.abs_diff(stored)), at);
        }
        if rejected > 0 {
            self.suspect(Loss::RecordsRejected, &marker.stream(), Some(rejected), at);
        }
        if let Some(committed) = self.ledger.commit(at, marker, rejected) {
            self.committed(&committed, at.run, cx);
        }
    }

    fn note_mismatch(&mut self, marker: &Marker<'_>, message: String) {
        let subject = if let Scope::Stream(stream) = &marker.scope {
            stream.kept().to_string()
        } else {
            "all streams".to_owned()
        };
        self.findings.note(Finding::new(FindingCode::CountMismatch, subject, message));
    }

    fn committed(&mut self, commit: &Committed, run: Option<&str>, cx: &mut Context<'_>) {
        self.life.commit(commit.at);
        self.note_if_drained();
        match self.pending().filter(|pending| pending.records > 0) {
            Some(pending) => pending.age(commit.at).into_iter().for_each(|age| self.lag.know(age, commit.at)),
            None => self.lag.drained(commit.at),
        }
        if let Some(latency) = commit.latency {
            self.commit_latency.observe(latency);
        }
        if let Some(lag) = commit.lag {
            self.lag.note(lag, commit.at);
            self.waited(lag, commit.at);
            self.lag.trend.sample(commit.at, lag);
        }
        self.trace_commit(commit, run, cx);
    }
}
