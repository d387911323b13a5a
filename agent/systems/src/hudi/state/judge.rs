//! A table's status, lag and findings.

use std::time::Duration;

use lagline_core::view::Bottleneck;
use lagline_core::words::{bytes, counted, duration, grouped};
use lagline_core::{
    ABSURD_LAG, Assessment, Basis, Expectations, Finding, FindingCode, Freshness, Opinion, Quality, Reading, Status,
    Time, Verdict,
};

use super::instant::Instant;
use super::timeline::{Action, Stage, Stamp};
use super::view::TableView;
use super::{TableState, summary};

/// A commit this recent means that the table is being written, whatever its rhythm.
const RECENT: Duration = Duration::from_secs(15 * 60);
const TOLERATED_SKEW: Duration = Duration::from_secs(60);
const ROLLBACK_SHOWN_FOR: Duration = Duration::from_secs(24 * 3600);
/// So many writes or rollbacks in a row without a commit are a writer that keeps failing.
const RETRY_LOOP: usize = 3;
const AMPLIFIED: u64 = 10;
/// Below this many rows, rewriting a file costs no more than opening it.
const ROWS_WORTH_SAVING: u64 = 10_000;
/// Of each kind.
const MAX_FINDINGS: usize = 10;

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum TableFinding {
    CompactionBacklog,
    FilesPartial,
    Rollback,
    SmallFiles,
    StuckInstant,
    UnreadableInstant,
    WriteAmplification,
    WriteErrors,
}

impl TableState {
    pub fn assess(&self, at: Freshness, expected: &Expectations) -> Assessment {
        let has_been_listed = self.version != 0;
        let counts = has_been_listed.then(|| self.counts());
        if at.is_stale() {
            return Assessment { counts, ..Assessment::new(Opinion::stale()) };
        }
        let evidence = "a timeline does not tell reading from computing or writing".to_owned();
        Assessment {
            counts,
            bottleneck: Some(Bottleneck::new(Verdict::Unknown, evidence)),
            findings: self.findings(at.now()),
            ..Assessment::new(self.status(at.now(), expected))
        }
    }

    /// `now` is `None` for a saved table.
    fn status(&self, now: Option<Time>, expectations: &Expectations) -> Opinion {
        if self.awaited > 0 && !self.is_whole() {
            return Opinion::pending("its timeline is being read");
        }
        let last_write = self.writes().next_back().map(|(id, _)| id);
        let since_last_write = || self.instants.iter().filter(move |(id, _)| Some(**id) > last_write);
        let newest = since_last_write().rfind(|(_, it)| it.is_pending() && it.ingests());
        let under_way = newest.filter(|(_, it)| !it.is_open_ended());
        let under_way = under_way.and_then(|(id, instant)| Some((id, self.age(*id, instant, now)?)));
        // A writer that keeps failing always has a young write under way.
        let attempts: Vec<_> =
            since_last_write().filter(|(_, it)| it.ingests() || it.action == Action::Rollback).collect();
        let failing_for = attempts.first().filter(|_| attempts.len() >= RETRY_LOOP);
        let failing_for = failing_for.and_then(|(id, instant)| self.age(**id, instant, now)).unwrap_or_default();
        let patience = expectations.stall_after.unwrap_or(self.settings.stuck_after);
        let quiet = now.and_then(|now| now.since(self.last_commit()?));
        let (status, reason) = match (under_way, quiet) {
            (Some((id, age)), _) if age > patience => {
                (Status::Stalled, format!("the write {id} has been pending for {}", duration(age)))
            }
            (Some(_), _) if failing_for > patience => (
                Status::Stalled,
                format!("writes have been started for {}, and none has completed", duration(failing_for)),
            ),
            _ if now.is_none() => {
                (Status::Unknown, "a saved table does not show whether it is still written".to_owned())
            }
            (_, Some(quiet)) if expectations.silent_after.is_some_and(|limit| quiet > limit) => {
                (Status::Silent, format!("nothing has been committed for {}", duration(quiet)))
            }
            (Some((_, age)), _) => (Status::Ok, format!("a write has been under way for {}", duration(age))),
            (_, None) if last_write.is_none() => (Status::Unknown, "nothing has been committed yet".to_owned()),
            (_, None) => (Status::Unknown, "its last commit cannot be dated; set the writer's `timezone`".to_owned()),
            (_, Some(quiet)) if quiet <= RECENT.max(self.usual_interval() * 3) => {
                (Status::Ok, format!("last commit {} ago", duration(quiet)))
            }
            (_, Some(quiet)) => (
                Status::Unknown,
                format!("nothing has been committed for {}, and idle looks the same as stuck here", duration(quiet)),
            ),
        };
        let lag = self.lag(now);
        // The lag also grows while there is nothing to write, so any of it may be too much.
        let resolution = lag.lag.unwrap_or_default();
        Opinion { resolution, basis: Basis::default(), ..Opinion::new(status, reason, lag) }
    }

    fn writes(&self) -> impl DoubleEndedIterator<Item = (Stamp, &Instant)> {
        self.instants.iter().filter(|(_, it)| it.ingests() && !it.is_pending()).map(|(id, it)| (*id, it))
    }

    /// Version 6 dates a completion only by its file, so in a copy the start has to stand in.
    fn last_commit(&self) -> Option<Time> {
        let dated = |instant: &Instant| instant.times.completed.or(instant.times.started);
        match self.writes().next_back() {
            Some((_, newest)) => dated(newest).and(self.writes().filter_map(|(_, it)| dated(it)).max()),
            None => self.totals.newest_commit,
        }
    }

    fn usual_interval(&self) -> Duration {
        let recent: Vec<Stamp> = self.writes().rev().take(6).map(|(id, _)| id).collect();
        let mut intervals: Vec<Duration> = recent.windows(2).filter_map(|pair| pair[0].since(pair[1])).collect();
        intervals.sort_unstable();
        intervals.get(intervals.len().saturating_sub(1) / 2).copied().unwrap_or_default()
    }

    fn lag(&self, now: Option<Time>) -> Reading {
        let known = |lag, reason| Reading { lag: Some(lag), quality: Quality::Reported, reason };
        let Some(committed) = self.last_commit() else {
            let is_empty = self.totals.commits == 0;
            return Reading::unknown(if is_empty {
                "nothing has been committed yet"
            } else {
                "the writer's time zone is not known"
            });
        };
        let end = now.unwrap_or(committed);
        let age =
            |event: Time| end.since(event).filter(|age| *age <= ABSURD_LAG && event.elapsed(end) <= TOLERATED_SKEW);
        let ages = || {
            self.writes()
                .rev()
                .filter_map(|(_, it)| it.written)
                // A delete has no row, and so usually no event time.
                .filter(|it| it.changes.total() > it.changes.deletes || age(it.newest_event).is_some())
                .map(|it| age(it.newest_event))
        };
        // If the newest write has no event time that can be right, older ones say nothing of how fresh the table is.
        match ages().next().flatten().and(ages().flatten().min()) {
            _ if committed.elapsed(end) > TOLERATED_SKEW => Reading::unknown("the last commit is dated in the future"),
            Some(age) => known(age, "the age of the newest event that has been committed"),
            None if now.is_none() => {
                Reading::unknown("a saved table has no present, and this one tracks no event times")
            }
            None => known(
                end.elapsed(committed),
                "the time since the last commit, which also grows while nothing is written",
            ),
        }
    }

    /// How long it has been pending, at least. A saved table's present is its newest instant.
    fn age(&self, id: Stamp, instant: &Instant, now: Option<Time>) -> Option<Duration> {
        let by_timeline = || self.instants.keys().next_back()?.since(id);
        match (now, instant.times.started) {
            (Some(now), Some(started)) => now.since(started),
            (Some(now), None) => now.since(instant.seen).max(by_timeline()),
            (None, _) => by_timeline(),
        }
    }

    fn findings(&self, now: Option<Time>) -> Vec<Finding> {
        let mut findings: Vec<Finding> = self.stuck(now).take(MAX_FINDINGS).collect();
        findings.extend(self.unreadable().take(MAX_FINDINGS).map(|(id, _, cause)| {
            let message = format!(
                "Its file cannot be read, so it is in no figure here: {cause}. It is read again if it changes."
            );
            Finding::new(TableFinding::UnreadableInstant, id.to_string(), message)
        }));
        findings.extend(self.rollback(now));
        findings.extend(self.of_files(self.view()));
        findings.extend(self.of_writes());
        if self.totals.missed {
            let message = "Instants left the timeline before they were read, so the counts may be short. Poll more often than the writer archives.";
            findings.push(Finding::new(FindingCode::InputLost, "timeline", message));
        }
        if self.zone_is_wrong {
            let message = "The files' own times show another zone than the one that is configured, and were used instead. Check `timezone`.";
            findings.push(Finding::new(FindingCode::ClockSkew, "timezone", message));
        }
        findings
    }

    fn stuck(&self, now: Option<Time>) -> impl Iterator<Item = Finding> {
        self.instants.iter().filter(|(_, it)| it.is_pending()).filter_map(move |(id, instant)| {
            let age = self.age(*id, instant, now).filter(|age| *age > self.settings.stuck_after)?;
            let (what, advice) = match instant.stage {
                _ if instant.is_open_ended() => {
                    ("write", "That is normal for an idle Flink writer. For any other, check that it still runs.")
                }
                _ if instant.ingests() => {
                    ("write", "If its writer has died, the next write or clean should roll it back.")
                }
                Stage::Requested => (
                    instant.service_name(),
                    "It was planned and never started: check that a job runs this table's services.",
                ),
                _ => (instant.service_name(), "If its job has died, run it again."),
            };
            let message = format!(
                "This {what} has been {} for {}, and holds back archival. {advice}",
                instant.stage,
                duration(age)
            );
            Some(Finding::new(TableFinding::StuckInstant, id.to_string(), message))
        })
    }

    fn rollback(&self, now: Option<Time>) -> Option<Finding> {
        let last = self.totals.last_rollback.as_ref();
        let last = last.filter(|it| now.is_none_or(|now| now.elapsed(it.seen) < ROLLBACK_SHOWN_FOR))?;
        let undone: Vec<String> = last.undone.iter().map(Stamp::to_string).collect();
        let undone = if undone.is_empty() { "A write".to_owned() } else { undone.join(", ") };
        let effect = match last.had_been_counted {
            true => "Its records had been counted, and stay in the committed count.",
            false => "What it held cannot be seen any more, so the committed count is not exact.",
        };
        let message = format!("{undone} was rolled back. {effect} The writer's log says why.");
        Some(Finding::new(TableFinding::Rollback, last.id.to_string(), message))
    }

    fn of_files(&self, view: &TableView) -> Vec<Finding> {
        let settings = self.settings;
        let crowded = view.partitions.iter().filter(|it| it.small_files > settings.small_files.into());
        let mut crowded: Vec<_> =
            if view.small_files > settings.small_files.into() { crowded.collect() } else { Vec::new() };
        crowded.sort_by_key(|partition| std::cmp::Reverse(partition.small_files));
        let small = crowded.into_iter().take(MAX_FINDINGS).map(|partition| {
            let message = format!(
                "{} of its {} are under {}, and each costs a reader a request. Cluster the partition, and write with upsert or insert, which pack small files; bulk_insert does not.",
                grouped(partition.small_files),
                counted(partition.base_files, "base file"),
                bytes(settings.small_below()),
            );
            Finding::new(TableFinding::SmallFiles, if partition.path.is_empty() { "table" } else { &partition.path }, message)
        });
        let mut findings: Vec<Finding> = small.collect();
        if let Some(behind) = view
            .commits_since_compaction
            .filter(|n| *n > settings.compact_after.saturating_mul(2) && view.log_bytes > 0)
        {
            let waiting =
                self.instants.values().filter(|it| it.is_pending() && it.action == Action::Compaction).count();
            let advice = match waiting {
                0 => "None is planned: turn on hoodie.compact.inline, or schedule compactions from another job."
                    .to_owned(),
                _ => format!("{} planned: check the job that runs them.", counted(waiting as u64, "compaction")),
            };
            let message = format!(
                "{} since the last compaction, where {} are expected, and readers merge {} of log files. {advice}",
                counted(behind, "deltacommit"),
                settings.compact_after,
                bytes(view.log_bytes),
            );
            findings.push(Finding::new(TableFinding::CompactionBacklog, "table", message));
        }
        if self.files.partial {
            let message = "Older instants are archived, so files that have not been written since are not counted. The file counts are lower bounds, and the forecast may pack fewer files than the writer will.";
            findings.push(Finding::new(TableFinding::FilesPartial, "table", message));
        }
        findings
    }

    fn of_writes(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        let (rows, changes) = summary::recent_rows_and_changes(self);
        if rows >= ROWS_WORTH_SAVING && changes > 0 && rows / changes >= AMPLIFIED {
            let advice = match self.merge_on_read {
                true => {
                    "Inserts are being packed into small files: commit less often, or lower hoodie.parquet.small.file.limit."
                }
                false => {
                    "Each change copies its whole file: commit less often, lower hoodie.parquet.max.file.size, or use a merge-on-read table."
                }
            };
            let message =
                format!("The latest commits wrote {} to change {}. {advice}", counted(rows, "row"), grouped(changes));
            findings.push(Finding::new(TableFinding::WriteAmplification, "table", message));
        }
        if let Some((id, errors)) =
            self.writes().rev().find_map(|(id, it)| Some((id, it.written?.errors)).filter(|it| it.1 > 0))
        {
            let message = format!(
                "It was committed although {} could not be written. The writer's log says why.",
                counted(errors, "record")
            );
            findings.push(Finding::new(TableFinding::WriteErrors, id.to_string(), message));
        }
        findings
    }
}
