//! A Hudi table, as its timeline shows it. Each instant counts once, however often it is listed.

mod files;
mod forecast;
mod instant;
mod judge;
mod metadata;
mod summary;
#[cfg(test)]
mod tests;
mod timeline;
pub mod view;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use lagline_core::view::{Bytes, Records};
use lagline_core::{Operation, PollMoment, Time, Update};
use serde::{Deserialize, Serialize};

use self::files::{Counting, Files};
use self::instant::{Instant, Profile, Retired, Written, fingerprint, group_hash};
pub use self::metadata::{FileWrite, Listing, Metadata, TableSettings, UnreadFile};
use self::timeline::{Action, Listed, Stage, WriterClock};
pub use self::timeline::{Stamp, TimelineFile};
use self::view::{Changes, TableView};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableState {
    version: u32,
    merge_on_read: bool,
    settings: TableSettings,
    has_archive: bool,
    /// The writer's zone in seconds east of UTC, as the files' times show it, and whether the config says otherwise.
    offset: Option<i64>,
    zone_is_wrong: bool,
    instants: BTreeMap<Stamp, Instant>,
    retired: Retired,
    oldest: Option<Stamp>,
    files: Files,
    totals: TableTotals,
    /// The workload of the newest write.
    last_write: Option<(Stamp, Profile)>,
    /// Files that the last listing asked for, and that have not come yet.
    awaited: usize,
    /// Worked out when it is first asked for after a change.
    #[serde(skip)]
    view: OnceCell<Arc<TableView>>,
}

/// Table services are in none of the first three.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TableTotals {
    commits: u64,
    changes: Changes,
    bytes: u64,
    services: BTreeMap<String, u64>,
    /// Records that a write planned and did not change, and those of writes that never completed.
    dropped: u64,
    abandoned: u64,
    /// Instants left the timeline, or may have, before they were read.
    missed: bool,
    last_rollback: Option<Rollback>,
    newest_commit: Option<Time>,
    /// Deltacommits since a compaction was last planned and completed.
    uncompacted: u64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rollback {
    id: Stamp,
    undone: Vec<Stamp>,
    had_been_counted: bool,
    seen: Time,
}

impl TableState {
    /// Returns the files to read, oldest first.
    pub fn list(&mut self, listing: &Listing, moment: PollMoment) -> Vec<UnreadFile> {
        let now = moment.now;
        let listed = timeline::instants(&listing.files);
        let clock = WriterClock::of(&listed, listing.zone.as_ref());
        let has_new_archive = self.version != 0 && !self.has_archive && listing.has_archive;
        self.take_facts(listing, clock.inferred);
        self.zone_is_wrong = clock.contradicts_config;
        self.retire(&listed, has_new_archive);
        if self.oldest.is_none() {
            self.oldest = listed.keys().next().copied();
            self.files.partial = listing.has_archive;
        }
        // After a failed poll, what is new may not be recent.
        let arrival = now.filter(|_| !moment.after_gap);
        let mut wanted = Vec::new();
        for (id, listed) in &listed {
            let is_new = !self.instants.contains_key(id);
            let instant = self.instants.entry(*id).or_insert_with(|| Instant {
                action: listed.action,
                counted: self.retired.contains(*id),
                seen: now.unwrap_or_default(),
                ..Instant::default()
            });
            let mut times = clock.times(*id, listed);
            // Without a zone, what completes between two polls is still dated, to within a poll.
            let has_just_completed = instant.is_pending() && listed.stage() == Stage::Completed && !instant.counted;
            times.completed = times.completed.or(instant.times.completed).or(arrival.filter(|_| has_just_completed));
            times.started = times.started.or(instant.times.started);
            times.duration = times.duration.or(instant.times.duration);
            if is_new || (instant.stage, instant.times) != (listed.stage(), times) {
                instant.stage = listed.stage();
                instant.times = times;
                self.view.take();
            }
            wanted.extend(instant.unread(listed).map(|(stage, file)| UnreadFile {
                file: file.clone(),
                id: *id,
                stage,
            }));
        }
        self.awaited = wanted.len();
        wanted
    }

    fn take_facts(&mut self, listing: &Listing, offset: Option<i64>) {
        let known = (self.version, self.merge_on_read, self.settings, self.has_archive, self.offset);
        if known == (listing.version, listing.merge_on_read, listing.settings, listing.has_archive, offset) {
            return;
        }
        self.version = listing.version;
        self.merge_on_read = listing.merge_on_read;
        self.settings = listing.settings;
        self.has_archive = listing.has_archive;
        self.offset = offset;
        self.view.take();
    }

    /// `has_new_archive`: the timeline has been listed before, and had none then.
    fn retire(&mut self, listed: &BTreeMap<Stamp, Listed<'_>>, has_new_archive: bool) {
        let newest_write =
            self.instants.iter().rfind(|(_, it)| it.action.writes_files() && it.counted).map(|(id, _)| *id);
        for (id, gone) in self.instants.extract_if(.., |id, _| !listed.contains_key(id)) {
            if gone.counted {
                self.retired.insert(id);
            } else {
                self.totals.abandoned = self.totals.abandoned.saturating_add(gone.planned_records());
                self.totals.missed |= !gone.is_pending() && gone.ingests();
            }
            self.view.take();
        }
        // Archival takes the oldest first, so while the newest known write remains, none after it has gone unseen.
        let may_be_undone =
            |id| listed.range(id..).any(|(_, it)| matches!(it.action, Action::Rollback | Action::Restore));
        if newest_write.map_or(has_new_archive, |id| !listed.contains_key(&id) && !may_be_undone(id)) {
            self.totals.missed |= self.has_archive;
            self.work_out_files_again();
        }
    }

    fn work_out_files_again(&mut self) {
        self.files.forget_groups(self.has_archive);
        self.last_write = None;
        self.view.take();
        for instant in self.instants.values_mut().filter(|instant| instant.action.writes_files()) {
            instant.read_again();
            instant.folded = false;
        }
    }

    pub fn read(&mut self, wanted: &UnreadFile, outcome: Result<Metadata, String>, update: &mut Update<'_>) {
        self.awaited = self.awaited.saturating_sub(1);
        self.view.take();
        let Some(instant) = self.instants.get_mut(&wanted.id) else { return };
        instant.read[wanted.stage as usize] = Some(fingerprint(&wanted.file));
        let metadata = match outcome {
            Ok(metadata) if metadata.is_empty && wanted.stage == Stage::Completed && instant.has_content() => {
                instant.unreadable = Some("it is empty".to_owned());
                return;
            }
            Ok(metadata) => metadata,
            Err(cause) => {
                instant.unreadable = Some(cause).filter(|_| wanted.stage == Stage::Completed);
                return;
            }
        };
        instant.learn_operation(&metadata);
        if wanted.stage == Stage::Completed {
            return self.complete(wanted.id, metadata, update);
        }
        instant.holds.extend(metadata.planned.iter().map(|file_id| group_hash(file_id)));
        if wanted.stage == Stage::Inflight && instant.ingests() && instant.profile.is_none() {
            instant.profile = Some(Profile::of(&metadata));
        }
        if instant.profile.is_some() {
            update.must_save();
        }
    }

    fn complete(&mut self, id: Stamp, metadata: Metadata, update: &mut Update<'_>) {
        let Some(instant) = self.instants.get_mut(&id) else { return };
        let (written, is_empty) = (Written::of(&metadata), metadata.is_empty);
        let is_first = !std::mem::replace(&mut instant.counted, true);
        let is_new = std::mem::replace(&mut instant.was_empty, is_empty) | is_first;
        let was_folded = std::mem::replace(&mut instant.folded, !is_empty);
        instant.replaces = metadata.replaced.iter().any(|(_, file_ids)| !file_ids.is_empty());
        let ingests = instant.ingests();
        let planned = instant.planned_records();
        instant.times.duration = instant.times.duration.or(metadata.duration);
        instant.written = instant.action.writes_files().then_some(written);
        instant.unreadable = None;
        instant.profile = None;
        instant.holds.clear();
        if is_new {
            self.totals.count(instant, written, planned, is_first);
            update.must_save();
            instant.times.completed.filter(|_| ingests).into_iter().for_each(|at| update.committed(at));
            match (is_empty, ingests) {
                (true, _) => {}
                (false, true) => update.batch(&operation(id, instant), written.changes.total(), written.bytes),
                (false, false) => update.upkeep(&operation(id, instant)),
            }
        }
        if is_new && instant.is_compaction() {
            let is_later_write = |it: &&Instant| it.action == Action::DeltaCommit && it.ingests() && it.counted;
            self.totals.uncompacted = self.instants.range(id..).map(|(_, it)| it).filter(is_later_write).count() as u64;
        } else if is_new && matches!(instant.action, Action::Rollback | Action::Restore) {
            self.roll_back(id, &metadata.rolled_back, update.moment.now);
        }
        if ingests && self.last_write.as_ref().is_none_or(|(last, _)| *last <= id) {
            self.last_write = Some((id, Profile::of(&metadata)));
        }
        if metadata.operation.as_deref() == Some("INSERT_OVERWRITE_TABLE") {
            self.files.partial = false;
        }
        for (path, file_ids) in metadata.replaced {
            self.files.replace(&path, file_ids);
        }
        let counting = Counting { partition: ingests && is_new, groups: ingests && !was_folded };
        if !metadata.writes.is_empty() && !was_folded {
            // It is read out of turn if it was late or damaged, and a later instant may have replaced its files.
            let later = self.instants.range_mut(id..).skip(1).map(|(_, instant)| instant);
            later.filter(|instant| instant.replaces).for_each(Instant::read_again);
        }
        for (path, writes) in metadata.writes {
            self.files.write(id, &path, writes, counting, self.oldest.unwrap_or_default());
        }
    }

    /// A commit that had been counted stays in the totals, which cannot fall. Its files must go, and the versions
    /// that they replaced are known only from reading the timeline again.
    fn roll_back(&mut self, id: Stamp, undone: &[Stamp], now: Option<Time>) {
        let was_counted = |id: &Stamp| self.retired.contains(*id) || self.instants.get(id).is_some_and(|it| it.counted);
        let had_been_counted = undone.iter().any(was_counted);
        if had_been_counted {
            self.work_out_files_again();
        }
        let seen = self.instants.get(&id).and_then(|it| it.times.completed).or(now).unwrap_or_default();
        self.totals.last_rollback =
            Some(Rollback { id, undone: undone.iter().copied().take(5).collect(), had_been_counted, seen });
    }

    /// Whether every completed write on the timeline has been read into the files.
    fn is_whole(&self) -> bool {
        let is_unread =
            |it: &Instant| !it.is_pending() && it.action.writes_files() && it.read[Stage::Completed as usize].is_none();
        !self.instants.values().any(is_unread)
    }

    fn unreadable(&self) -> impl Iterator<Item = (Stamp, &Instant, &str)> {
        self.instants.iter().filter_map(|(id, instant)| Some((*id, instant, instant.unreadable.as_deref()?)))
    }

    fn counts(&self) -> (Records, Bytes) {
        let TableTotals { changes, dropped, abandoned, missed, bytes, .. } = self.totals;
        let pending = self.instants.values().map(Instant::planned_records).fold(0, u64::saturating_add);
        let is_behind = self.instants.values().any(|it| !it.is_pending() && it.ingests() && !it.counted);
        let exact = !missed && !is_behind && self.totals.last_rollback.is_none();
        let records = Records {
            emitted: Some([pending, dropped, abandoned].into_iter().fold(changes.total(), u64::saturating_add)),
            committed: Some(changes.total()),
            pending: Some(pending).filter(|_| !self.instants.values().any(Instant::is_open_ended)),
            dropped: Some(dropped),
            abandoned: Some(abandoned),
            exact: Some(exact),
            committed_at_most: exact.then_some(changes.total()),
        };
        (records, Bytes { emitted: None, committed: Some(bytes) })
    }

    pub fn view(&self) -> &Arc<TableView> {
        self.view.get_or_init(|| Arc::new(summary::view(self)))
    }
}

impl TableTotals {
    fn count(&mut self, instant: &Instant, written: Written, planned: u64, is_first: bool) {
        let once = u64::from(is_first);
        if !instant.ingests() {
            *self.services.entry(instant.service_name().to_owned()).or_default() += once;
            return;
        }
        self.commits += once;
        self.changes.add(written.changes);
        self.bytes = self.bytes.saturating_add(written.bytes);
        self.dropped = self.dropped.saturating_add(planned.saturating_sub(written.changes.total()));
        self.newest_commit = self.newest_commit.max(instant.times.completed);
        self.uncompacted += once * u64::from(instant.action == Action::DeltaCommit);
    }
}

fn operation(id: Stamp, instant: &Instant) -> Operation {
    let phases = match (instant.times.planning, instant.times.duration) {
        (_, None) => Vec::new(),
        (_, Some(whole)) if !instant.ingests() => vec![(instant.service_name(), whole)],
        (None, Some(whole)) => vec![("commit", whole)],
        (Some(planning), Some(whole)) => vec![("planning", planning), ("writing", whole.saturating_sub(planning))],
    };
    Operation { id: id.0, name: id.to_string(), end: instant.times.completed, phases }
}
