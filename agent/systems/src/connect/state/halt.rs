//! Notices that a connector does not run, although it has neither failed nor been told to stop. Most of the evidence is
//! metrics that were there and have gone.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::Time;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::connect::sample::{BeanName, COMMIT_WITHIN, ConnectorSample, Coverage, Namesake, UnitState};

/// A connection that lasts longer is no retry that is about to fail.
const RETRY_WITHIN: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Halt {
    NoTasks,
    Unassigned,
    /// The status topic still says that it runs.
    TaskGone,
    /// Debezium also drops its metrics while it waits to try again.
    NotConnected,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HaltWatch {
    /// Why it seems not to run, and since when it has for any reason.
    pub current: Option<(Halt, Time)>,
    /// The worker on which each half of the metrics was last seen.
    tasks_seen_on: BTreeMap<u32, String>,
    reader_seen_on: Option<String>,
    most_reader_parts: usize,
    retries: Option<Retries>,
    /// A hash of the name that its beans should have. The exporter's rules may not keep those of another name.
    bean_name: Option<u64>,
    /// When the beans of that name could last have been another connector's.
    shared_at: Time,
    /// It has a reason to run without beans, or has been seen to.
    may_lack_beans: bool,
    /// Since when its tasks have been seen without the reader, and how many records they had taken at the last poll.
    readerless: Option<(Time, u64)>,
}

/// Connections that were lost in quick succession, with nothing delivered between them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Retries {
    since: Time,
    last_lost: Time,
    has_relapsed: bool,
}

impl HaltWatch {
    pub fn observe(&mut self, sample: &ConnectorSample, has_moved: bool, now: Time) {
        self.note_bean_name(sample, now);
        self.note_sightings(sample, now);
        let unseen_flow = self.follow_readerless(sample, now);
        // Records that flow prove that it is the exporter's rules which have changed.
        let doubted_since = unseen_flow.or(self.current.filter(|_| has_moved).map(|(_, since)| since));
        let is_disproved = doubted_since.is_some_and(|since| now.elapsed(since) > COMMIT_WITHIN);
        if sample.coverage == Coverage::NoMetrics || is_disproved {
            (self.tasks_seen_on, self.reader_seen_on) = Default::default();
        }
        let since = self.current.map_or(now, |(_, since)| since);
        let found = self.find(sample).filter(|halt| *halt != Halt::NotConnected || unseen_flow.is_none());
        let has_moved = has_moved || unseen_flow.is_some();
        self.retries = match (found, self.retries) {
            (Some(Halt::NotConnected), None) => Some(Retries { since, last_lost: now, has_relapsed: false }),
            (Some(Halt::NotConnected), Some(retries)) => {
                let has_relapsed = retries.has_relapsed || self.current.is_none();
                Some(Retries { last_lost: now, has_relapsed, ..retries })
            }
            (None, Some(retries)) if !has_moved && now.elapsed(retries.last_lost) <= RETRY_WITHIN => Some(retries),
            _ => None,
        };
        let relapse = self.retries.filter(|retries| retries.has_relapsed);
        self.current = relapse.map(|retries| (Halt::NotConnected, retries.since)).or(found.map(|halt| (halt, since)));
    }

    /// It has lately lost its connection, and has delivered nothing since.
    pub fn may_be_retrying(&self) -> bool {
        self.retries.is_some()
    }

    fn note_bean_name(&mut self, sample: &ConnectorSample, now: Time) {
        let Some(BeanName { prefix, tags }) = &sample.traits.beans else { return };
        let hash = xxh3_64(format!("{prefix} {tags:?}").as_bytes());
        let is_renamed = self.bean_name.replace(hash).is_some_and(|before| before != hash);
        if sample.namesake == Namesake::Running {
            self.shared_at = now;
        }
        if is_renamed || sample.namesake == Namesake::Running {
            (self.reader_seen_on, self.most_reader_parts) = Default::default();
        }
        self.may_lack_beans |= sample.namesake != Namesake::None;
    }

    /// If it has taken records between two polls that both lacked its reader, returns since when that has been lacking.
    fn follow_readerless(&mut self, sample: &ConnectorSample, now: Time) -> Option<Time> {
        let before = self.readerless.take();
        let taken = sample.taken().filter(|_| sample.lacks_reader())?;
        let (since, taken_before) = before.unwrap_or((now, taken));
        self.readerless = Some((since, taken));
        self.may_lack_beans |= taken > taken_before;
        (taken > taken_before).then_some(since)
    }

    fn note_sightings(&mut self, sample: &ConnectorSample, now: Time) {
        let mut before = std::mem::take(&mut self.tasks_seen_on);
        for task in sample.tasks().iter().filter(|task| task.state == UnitState::Running) {
            let worker = task.records.and(task.worker_id.clone()).or(before.remove(&task.id));
            self.tasks_seen_on.extend(worker.map(|worker| (task.id, worker)));
        }
        // A namesake's beans outlive its tasks by a moment.
        let is_own = now.since(self.shared_at).is_none_or(|ago| ago > RETRY_WITHIN);
        if let Some(reader) = sample.reader.filter(|_| sample.is_running() && is_own) {
            self.may_lack_beans = false;
            self.reader_seen_on = sample.tasks().first().and_then(|task| task.worker_id.clone());
            self.most_reader_parts = self.most_reader_parts.max(reader.parts).min(sample.tasks().len());
        }
    }

    fn find(&self, sample: &ConnectorSample) -> Option<Halt> {
        let status = sample.status.as_ref()?;
        let is_unplaced = |state| matches!(state, UnitState::Unassigned | UnitState::Restarting);
        // Tasks run on while the connector's own instance waits for a worker, but their status can be stale.
        let shows_life = sample.in_flight().is_some() || sample.reader.is_some();
        if status.tasks.iter().any(|task| is_unplaced(task.state)) || is_unplaced(status.connector.state) && !shows_life
        {
            return Some(Halt::Unassigned);
        }
        if status.tasks.is_empty() {
            return (status.connector.state == UnitState::Running).then_some(Halt::NoTasks);
        }
        if !sample.is_running() {
            return None;
        }
        // One half of the metrics shows that the right worker was asked for the other.
        let has_lost_reader = sample.in_flight().is_some()
            && sample.reader.map_or(self.reader_seen_on.is_some(), |reader| reader.parts < self.most_reader_parts);
        let is_unconnected = sample
            .reader
            .is_some_and(|reader| !reader.is_connected && reader.snapshot.is_none() && !sample.traits.is_snapshot_only);
        let is_disconnected = has_lost_reader || is_unconnected;
        let Coverage::Whole { tasks, is_unfiltered } = sample.coverage else {
            let standing = self.current.map(|(halt, _)| halt).filter(|halt| {
                sample.coverage == Coverage::Failed
                    && !shows_life
                    && matches!(halt, Halt::TaskGone | Halt::NotConnected)
            });
            return is_disconnected.then_some(Halt::NotConnected).or(standing);
        };
        let lacks_task = status.tasks.iter().filter(|task| task.records.is_none()).any(|task| {
            tasks && sample.reader.is_some()
                || task.worker_id.is_some() && task.worker_id.as_ref() == self.tasks_seen_on.get(&task.id)
        });
        let has_shown_reader = self.reader_seen_on.is_some() && self.reader_seen_on == status.tasks[0].worker_id;
        // That an exporter keeps the beans of other kinds of connector does not prove that its rules fit this one's.
        let would_show_reader = (is_unfiltered || sample.has_exported_twin) && shows_life && !self.may_lack_beans;
        let owes_reader = sample.traits.beans.is_some() && (has_shown_reader || would_show_reader);
        match lacks_task {
            true => Some(Halt::TaskGone),
            false => (is_disconnected || owes_reader && sample.reader.is_none()).then_some(Halt::NotConnected),
        }
    }
}
