//! The connections that are watched: what their pipelines are called, and whose jobs are read next.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use lagline_core::{PipelineId, Time, shortened};

use super::api::{ChangedJob, ListedConnection};
use super::config::AirbyteInput;
use super::job::JobStatus;
use super::schedule::ConnectionSchedule;
use super::state::{ConnectionListing, JobCursor};

/// This bounds the requests of a poll. With more syncs running, they take turns.
pub const READS_PER_POLL: usize = 50;
/// A job's change can become visible after later ones have.
const OVERLAP: Duration = Duration::from_secs(60);
/// It leaves room for a namespace, and for a part of the id.
const MAX_NAME_BYTES: usize = 160;

pub struct RosterEntry {
    pub pipeline: PipelineId,
    pub listing: ConnectionListing,
    /// The poll that last tried to read its jobs, from 1.
    tried_in: u64,
    /// Its jobs have changed, or have yet to be read.
    is_due: bool,
    pub has_failed: bool,
}

#[derive(Default)]
pub struct Roster {
    pub entries: BTreeMap<String, RosterEntry>,
    /// Paging can skip a connection when another is deleted, so each outlasts one listing that misses it.
    last_listing: Vec<ListedConnection>,
    /// Cron schedules are slow to work out, and many connections share one.
    gaps: BTreeMap<ConnectionSchedule, Option<Duration>>,
    /// The last list of changed jobs, and the server's time of the newest.
    changes: BTreeMap<u64, JobStatus>,
    last_change: Option<Time>,
}

impl Roster {
    pub fn relist(&mut self, mut listed: Vec<ListedConnection>, input: &AirbyteInput, now: Time) {
        let ids: BTreeSet<String> = listed.iter().map(|connection| connection.connection_id.clone()).collect();
        // The pages have no fixed order, so a connection that comes twice has taken the place of another.
        let has_skipped = ids.len() < listed.len();
        let mut earlier = std::mem::replace(&mut self.last_listing, listed.clone());
        earlier.retain(|connection| !ids.contains(&connection.connection_id));
        self.last_listing.extend(earlier.iter().filter(|_| has_skipped).cloned());
        listed.extend(earlier);
        listed.retain(|connection| connection.status != "deprecated");
        // Of connections with one name, the oldest keeps it.
        listed.sort_by(|a, b| (a.created_at, &a.connection_id).cmp(&(b.created_at, &b.connection_id)));
        listed.dedup_by(|a, b| a.connection_id == b.connection_id);
        self.gaps.retain(|schedule, _| listed.iter().any(|connection| connection.schedule == *schedule));
        let mut before = std::mem::take(&mut self.entries);
        let mut taken = BTreeSet::new();
        for connection in listed {
            let Some(pipeline) = names(&connection, input).find(|name| taken.insert(name.clone())) else { continue };
            let schedule = &connection.schedule;
            let listing = ConnectionListing {
                connection_id: shortened(&connection.connection_id).into_owned(),
                is_paused: connection.status != "active",
                schedule: schedule.text().map(|text| shortened(text).into_owned()),
                longest_gap: *self.gaps.entry(schedule.clone()).or_insert_with(|| schedule.longest_gap(now)),
            };
            let entry = match before.remove(&connection.connection_id).filter(|entry| entry.pipeline == pipeline) {
                Some(entry) => RosterEntry { listing, ..entry },
                None => RosterEntry { pipeline, listing, tried_in: 0, is_due: true, has_failed: false },
            };
            self.entries.insert(connection.connection_id, entry);
        }
    }

    pub fn changes_since(&self) -> Option<Time> {
        self.last_change.map(|last| last.minus(OVERLAP))
    }

    /// Returns the connections that are not listed, and have a new job.
    pub fn note_changes(&mut self, jobs: Vec<ChangedJob>, is_whole: bool) -> BTreeSet<String> {
        let mut strangers = BTreeSet::new();
        for job in jobs.iter().filter(|job| self.changes.get(&job.job_id) != Some(&job.status)) {
            match self.entries.get_mut(&job.connection_id) {
                Some(entry) => entry.is_due = true,
                None => drop(strangers.insert(job.connection_id.clone())),
            }
        }
        self.entries.values_mut().for_each(|entry| entry.is_due |= !is_whole);
        let times = jobs.iter().filter_map(|job| Time::parse(job.last_updated_at.as_ref()?.as_bytes()));
        self.last_change = self.last_change.max(times.max());
        self.changes = jobs.into_iter().map(|job| (job.job_id, job.status)).collect();
        strangers
    }

    /// Those that are due or running, longest unread first. One other comes too, in case a change was missed.
    /// `cursors` has the pipelines that there is room for.
    pub fn take_turns(&mut self, cursors: &BTreeMap<PipelineId, JobCursor>, poll: u64) -> Vec<(String, Option<u64>)> {
        let with_cursor =
            self.entries.iter_mut().filter_map(|(id, entry)| Some((id, *cursors.get(&entry.pipeline)?, entry)));
        let (mut wanted, others): (Vec<_>, Vec<_>) =
            with_cursor.partition(|(_, cursor, entry)| entry.is_due || cursor.is_running);
        wanted.sort_by_key(|(_, _, entry)| entry.tried_in);
        // At the start all are due. The running syncs and those that have yet to be read share the turns.
        let (known, unread): (Vec<_>, Vec<_>) =
            wanted.into_iter().partition(|(_, cursor, entry)| cursor.is_running || entry.tried_in > 0);
        let kept_for_unread = unread.len().min(READS_PER_POLL / 2);
        let spare = others.into_iter().min_by_key(|(_, _, entry)| entry.tried_in);
        let turns = known.into_iter().take(READS_PER_POLL - kept_for_unread).chain(unread).chain(spare);
        let mark = |(id, cursor, entry): (&String, JobCursor, &mut RosterEntry)| {
            entry.tried_in = poll;
            (id.clone(), cursor.ended)
        };
        turns.take(READS_PER_POLL).map(mark).collect()
    }

    pub fn note_read(&mut self, connection: &str, has_worked: bool) {
        if let Some(entry) = self.entries.get_mut(connection) {
            entry.is_due = !has_worked;
            entry.has_failed = !has_worked;
        }
    }
}

/// The names that its pipeline may have, best first.
fn names(connection: &ListedConnection, input: &AirbyteInput) -> impl Iterator<Item = PipelineId> {
    let id = &connection.connection_id;
    let prefix = input.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
    let alias = input.aliases.get(id).map(|alias| alias.strip_prefix(&prefix).unwrap_or(alias));
    // A slash would begin a namespace.
    let name = alias.unwrap_or(&connection.name).trim().replace('/', "-");
    let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
    let choices = [name.to_owned(), format!("{name} ({})", &id[..id.floor_char_boundary(8)]), id.clone()];
    let first = if name.is_empty() { 2 } else { 0 };
    choices.into_iter().skip(first).filter_map(move |name| format!("{prefix}{name}").parse().ok())
}
