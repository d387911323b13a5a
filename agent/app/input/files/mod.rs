//! Follows the files that globs match. It polls, which works on every file system and uses up no inotify instances.

mod chain;
mod ends;
mod folders;
mod listing;
mod log;
#[cfg(test)]
mod model;
mod overlap;
mod reader;
mod renames;
pub mod rotation;
mod selection;
#[cfg(test)]
pub mod testing;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::Metadata;
use std::io;
use std::ops::Bound;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lagline_core::view::LineCounts;
use lagline_core::{Clock, Input, Naming, PipelineId, Source, Time, Tracker};
use lagline_systems::util::clock;
use lagline_systems::util::terminal::{Throttle, plain_path};
use serde::{Deserialize, Serialize};

use self::folders::{ScannedFolders, folder_of};
use self::listing::Listings;
use self::log::Log;
pub use self::selection::Selection;
use super::{Discovery, InputHealth};
use crate::store::SectionWriter;

/// Small enough to stay in the processor's cache between the read and the decoding.
pub const CHUNK_BYTES: usize = 128 << 10;
/// A log is remembered for this many scans after its files have gone, in case they were only out of reach.
const SCANS_REMEMBERED: u32 = 600;
/// Looking at quiet logs may take one part in this many of the time, which slows it only with thousands of them.
const GLANCE_SHARE: u32 = 250;
const LONGEST_BETWEEN_GLANCES: Duration = Duration::from_millis(2500);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct InputTotals {
    lines: LineCounts,
    gaps: u64,
    #[serde(skip)]
    failure: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tailer {
    /// By the real path of the live file.
    logs: BTreeMap<PathBuf, Log>,
    /// By input.
    totals: BTreeMap<String, InputTotals>,
    /// The real path of each path that a glob matched, and the inode that it had then.
    #[serde(skip)]
    resolved: Resolved,
    #[serde(skip)]
    scanned: Option<ScannedFolders>,
    #[serde(skip)]
    next_glance: Option<Instant>,
    /// From before the last scan or glance, and the one before that.
    #[serde(skip)]
    looked_at: [Time; 2],
    /// Until a scan or a turn may have changed them.
    #[serde(skip)]
    discoveries: Option<Arc<[Discovery]>>,
    #[serde(skip)]
    listings: Listings,
    #[serde(skip)]
    buffer: Vec<u8>,
    /// The log after which the last turn ran out of memory. The next goes on from there, so no log is starved.
    #[serde(skip)]
    interrupted_at: Option<PathBuf>,
    /// What the last scan could not follow.
    #[serde(skip)]
    passed_over: Vec<Discovery>,
    #[serde(skip)]
    news: ReadNews,
}

type Resolved = HashMap<OsString, (u64, PathBuf)>;

/// A file that a glob matched.
struct Found {
    path: PathBuf,
    live: PathBuf,
    /// `None` while the log has only rotated files.
    metadata: Option<Metadata>,
}

/// What reading has to tell.
#[derive(Default)]
struct ReadNews {
    bad_lines: Throttle,
    bad_files: Throttle,
    /// Lines have been counted, or found to be lost.
    must_save: bool,
    /// The pipelines of logs that have lost input.
    damaged: Option<BTreeSet<PipelineId>>,
}

impl Tailer {
    /// Stands in for a scan with the same selections, if no folder has changed. Returns whether it could.
    pub fn glance(&mut self) -> bool {
        let now = clock::now();
        let is_same = self.scanned.as_ref().is_some_and(ScannedFolders::are_unchanged);
        let began = clock::instant();
        if is_same && self.next_glance.is_none_or(|next| began >= next) {
            for (path, log) in self.logs.iter_mut().filter(|(_, log)| log.unmatched == 0) {
                log.note_live_file(log.chain.live_metadata(path), now);
            }
            self.looked_at = [now; 2];
            self.next_glance = Some(began + (clock::since(began) * GLANCE_SHARE).min(LONGEST_BETWEEN_GLANCES));
        }
        is_same
    }

    /// Looks for new files, and forgets logs that are gone.
    /// `inputs` names those that exist even while they select nothing.
    pub fn scan(&mut self, selections: &[Selection], inputs: &[&str], max_logs: usize, tracker: &mut Tracker) {
        self.looked_at = [clock::now(), self.looked_at[0]];
        // A link's folder is not that of its file.
        let mut homes: Vec<&Path> = self.logs.keys().map(|live| folder_of(live)).collect();
        homes.dedup_by_key(|folder| folder.as_os_str());
        let folders = homes.into_iter().map(Path::to_owned).chain(selections.iter().flat_map(Selection::folders));
        let folders = ScannedFolders::before_scan(folders.collect());
        let known_logs = self.logs.len();
        self.discoveries = None;
        self.logs.values_mut().for_each(|log| (log.unmatched, log.dormant) = (log.unmatched.saturating_add(1), false));
        let aliases: BTreeSet<PathBuf> = self.logs.values().flat_map(|log| log.chain.aliases.iter().cloned()).collect();
        let mut followed =
            self.logs.values().filter(|log| self.totals.contains_key(&log.input) && !log.is_finished()).count();
        let mut known = std::mem::take(&mut self.resolved);
        let mut failures: BTreeMap<&str, Option<String>> = inputs.iter().map(|input| (*input, None)).collect();
        self.passed_over.clear();
        self.listings = Listings::default();
        for selection in selections {
            let failure = failures.entry(&selection.input).or_default();
            let glob = selection.glob.as_str();
            let mut found_any = false;
            for path in selection.matches(selections) {
                let found = path.and_then(|path| self.resolve(path, &mut known));
                found_any |= !matches!(found, Ok(None));
                match found {
                    Ok(Some(Found { live, .. })) if aliases.contains(&live) => {}
                    Ok(Some(Found { live, .. })) if followed >= max_logs && !self.logs.contains_key(&live) => {
                        *failure =
                            Some(format!("more than {max_logs} files match (limits.files), so some are not read"));
                        self.passed_over.push(selection.skipped(&live.to_string_lossy(), "it is past limits.files"));
                    }
                    Ok(Some(found)) => followed += usize::from(self.follow(found, selection)),
                    Ok(None) => {}
                    Err(error) => {
                        *failure = Some(format!("its files cannot be listed: {}", error.kind()));
                        self.passed_over.push(selection.skipped(glob, &error.to_string()));
                    }
                }
            }
            if !found_any && selection.naming.workload.is_none() {
                self.passed_over.push(selection.skipped(glob, "no file matches it"));
                if !self.totals.contains_key(&selection.input) {
                    tracing::info!("no file matches {glob} yet");
                }
            }
        }
        self.totals.retain(|input, _| failures.contains_key(input.as_str()));
        for (input, failure) in failures {
            let totals = self.totals.entry(input.to_owned()).or_default();
            if let Some(failure) = failure.as_ref().filter(|_| failure != totals.failure) {
                self.news.bad_files.warn(|| format!("{input}: {failure}"));
            }
            totals.failure = failure;
        }
        let is_settled =
            self.logs.len() == known_logs && self.logs.values().all(|log| !(1..=2).contains(&log.unmatched));
        self.let_go_of_unmatched(tracker);
        let is_whole = self.totals.values().all(|totals| totals.failure.is_none());
        self.scanned = folders.filter(|_| is_settled && is_whole).map(|it| it.after_scan(self.scanned.as_ref()));
    }

    /// A log with only rotated files is between a rotation and its next write, which may continue its last line.
    fn let_go_of_unmatched(&mut self, tracker: &mut Tracker) {
        let mut has_rotations = |path: &Path| self.listings.rotations(path).is_ok_and(|found| !found.is_empty());
        for (path, log) in self.logs.iter_mut().filter(|(_, log)| log.unmatched > 0) {
            if !self.totals.contains_key(&log.input) {
                // Its place is kept, so that nothing counts twice should the input be configured again.
                log.chain.close();
            } else if log.is_finished() && (log.unmatched >= SCANS_REMEMBERED || !has_rotations(path)) {
                log.chain.close();
                tracker.read(&mut log.source, Input::End, live_clock(clock::now()));
                log.account(path, &mut self.totals, &mut self.news);
            }
        }
        let configured = |log: &Log| self.totals.contains_key(&log.input);
        self.logs.retain(|path, log| {
            log.unmatched < SCANS_REMEMBERED
                || configured(log) && !log.is_finished()
                || path.exists()
                || has_rotations(path)
        });
    }

    /// Whether every log has been read to its end at least once.
    pub fn has_caught_up(&self) -> bool {
        self.logs.values().all(|log| log.caught_up || !self.totals.contains_key(&log.input))
    }

    /// Whether lines have been counted or lost since the last [`Tailer::take_must_save`].
    pub fn has_news(&self) -> bool {
        self.news.must_save
    }

    pub fn take_must_save(&mut self) -> bool {
        std::mem::take(&mut self.news.must_save)
    }

    pub fn save(&mut self, key: &str, out: &mut SectionWriter<'_>) -> anyhow::Result<()> {
        for (path, log) in &mut self.logs {
            out.put_if(std::mem::take(&mut log.has_changed), &[key, "logs", &path.to_string_lossy()], log)?;
        }
        out.put(&[key, "totals"], &self.totals)
    }

    /// Each with the flag that says that it has changed.
    pub fn sources(&mut self) -> impl Iterator<Item = (&mut Source, &mut bool)> {
        self.logs.values_mut().map(|log| (&mut log.source, &mut log.has_changed))
    }

    pub fn take_damaged(&mut self) -> Option<BTreeSet<PipelineId>> {
        self.news.damaged.take()
    }

    pub fn forget_retired(&mut self, tracker: &Tracker) {
        self.discoveries = None;
        for log in self.logs.values_mut() {
            log.has_changed |= log.source.pipelines().any(|pipeline| !tracker.contains(pipeline));
            tracker.forget_retired(&mut log.source);
        }
    }

    /// Follows links once per file, so that a log is read once however many names it has.
    fn resolve(&mut self, path: PathBuf, known: &mut Resolved) -> io::Result<Option<Found>> {
        let metadata = match std::fs::metadata(&path) {
            Ok(metadata) if metadata.is_file() => Some(metadata),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            // Between a rotation and the next write, a log has only its rotated files.
            Err(_) if self.listings.rotations(&path).is_ok_and(|rotations| !rotations.is_empty()) => None,
            _ => return Ok(None),
        };
        let inode = metadata.as_ref().map_or(0, Metadata::ino);
        let live = match known.remove(path.as_os_str()).or_else(|| self.resolved.remove(path.as_os_str())) {
            Some((before, live)) if before == inode => live,
            _ => path.canonicalize().or_else(|_| real_path_of_absent(&path))?,
        };
        self.resolved.insert(path.clone().into(), (inode, live.clone()));
        Ok(Some(Found { path, live, metadata }))
    }

    /// Returns whether the log is new.
    fn follow(&mut self, Found { path, live, metadata }: Found, selection: &Selection) -> bool {
        let (known, [now, looked_before]) = (self.logs.len(), self.looked_at);
        let log = self.logs.entry(live).or_insert_with_key(|live| {
            tracing::info!("following {}", plain_path(&path));
            let id = lagline_systems::util::codec::hash(live.as_os_str().as_encoded_bytes());
            let mut source = Source::new(id, Naming { stem: rotation::stem(&path), ..Naming::default() });
            // It may have been written elsewhere, or have been there before a glob matched it.
            let created = metadata.as_ref().and_then(|it| it.created().ok()).map(clock::from_system);
            source.written_after = created.map_or(looked_before, |created| created.min(looked_before));
            Log { source, unmatched: 1, busy: true, ..Log::default() }
        });
        if std::mem::take(&mut log.unmatched) > 0 {
            log.select(selection);
        }
        log.note_live_file(metadata, now);
        self.logs.len() > known
    }

    /// A pod's sources, if all that they hold has been read.
    pub fn read_through(&self, pod_uid: &str) -> Option<Vec<&Source>> {
        self.logs_of(pod_uid).map(|log| (log.caught_up && !log.busy).then_some(&log.source)).collect()
    }

    /// The pipelines that a pod's logs have spoken for.
    pub fn pipelines_of(&self, pod_uid: &str) -> BTreeSet<PipelineId> {
        self.logs_of(pod_uid).flat_map(|log| log.source.pipelines()).cloned().collect()
    }

    pub fn has_log_of(&self, pod_uid: &str, container: &str) -> bool {
        self.logs_of(pod_uid).filter_map(|log| log.source.naming.workload.as_ref()).any(|it| it.container == container)
    }

    fn logs_of(&self, pod_uid: &str) -> impl Iterator<Item = &Log> {
        let is_its =
            move |log: &&Log| log.source.naming.workload.as_ref().is_some_and(|workload| workload.uid == pod_uid);
        self.logs.values().filter(is_its)
    }

    pub fn discoveries(&mut self) -> Arc<[Discovery]> {
        let followed = self.logs.iter().filter(|(_, log)| log.unmatched == 0).map(|(path, log)| Discovery {
            kind: "file".to_owned(),
            name: path.to_string_lossy().into_owned(),
            namespace: log.source.naming.namespace.clone(),
            read: log.failure.is_none(),
            failing: log.failure.is_some(),
            pipelines: log.source.pipelines().map(ToString::to_string).collect(),
            reason: match (&log.failure, log.source.pipelines().next()) {
                (Some(failure), _) => format!("it cannot be read: {failure}"),
                (_, Some(_)) => format!("the input {} selects it", log.input),
                (_, None) => format!("the input {} selects it, but nothing in it has been recognised", log.input),
            },
            node: None,
        });
        self.discoveries.get_or_insert_with(|| followed.chain(self.passed_over.iter().cloned()).collect()).clone()
    }

    /// Makes the next turn look at every log that may have changed, not only the busy ones. Returns whether there
    /// is one. If not, none will be before the next scan or glance.
    pub fn wake(&mut self) -> bool {
        let mut has_woken = false;
        for log in self.logs.values_mut() {
            log.busy = !log.dormant && self.totals.contains_key(&log.input) && !log.is_finished();
            has_woken |= log.busy;
        }
        has_woken
    }

    /// Gives each busy log one turn. Returns whether any has more to read.
    pub fn turn(&mut self, tracker: &mut Tracker) -> bool {
        if !self.logs.values().any(|log| log.busy) {
            return false;
        }
        self.discoveries = None;
        self.buffer.resize(CHUNK_BYTES, 0);
        let mut switched = Vec::new();
        let mut held = self.shed_unfinished_lines(tracker);
        let mut uncompared = 0;
        let start = self.interrupted_at.take().map_or(Bound::Unbounded, Bound::Excluded);
        for (path, log) in self.logs.range_mut((start, Bound::Unbounded)).filter(|(_, log)| log.busy) {
            held -= log.source.held_bytes();
            if log.turn(path, &mut self.buffer, &mut self.listings, tracker, &mut self.totals, &mut self.news) {
                switched.push(path.clone());
            }
            held += log.source.held_bytes();
            uncompared += log.counted.fresh;
            if held > room_for_lines(tracker) || tracker.logs_overflow() || uncompared > overlap::LINES_OF_ALL {
                self.interrupted_at = Some(path.clone());
                break;
            }
        }
        if uncompared > 0 {
            self.look_for_overlaps(tracker);
        }
        self.merge_renamed(&switched);
        self.logs.values().any(|log| log.busy)
    }

    /// The longest of the namespace that holds the most go first, so that endless lines cost no other log its own.
    /// Returns the size of the rest.
    fn shed_unfinished_lines(&mut self, tracker: &mut Tracker) -> usize {
        let mut held: usize = self.logs.values().map(|log| log.source.held_bytes()).sum();
        while held > room_for_lines(tracker) {
            let mut by_namespace = BTreeMap::<_, usize>::new();
            for Log { source, .. } in self.logs.values() {
                *by_namespace.entry(&source.naming.namespace).or_default() += source.held_bytes();
            }
            let most = by_namespace.into_iter().max_by_key(|(_, held)| *held).and_then(|(name, _)| name.clone());
            let its_logs = self.logs.iter_mut().filter(|(_, log)| log.source.naming.namespace == most);
            let Some((path, log)) = its_logs.max_by_key(|(_, log)| log.source.held_bytes()) else { break };
            held -= log.source.held_bytes();
            log.source.give_up_held();
            tracker.note_lost_input(&mut log.source);
            log.account(path, &mut self.totals, &mut self.news);
        }
        held
    }

    pub fn health(&self) -> Vec<InputHealth> {
        let failing: BTreeMap<&String, &String> =
            self.logs.values().filter_map(|log| Some((&log.input, log.failure.as_ref()?))).collect();
        let health = |(name, totals): (&String, &InputTotals)| {
            let unreadable = failing.get(name).map(|failure| format!("a file cannot be read: {failure}"));
            let failure = unreadable.as_deref().or(totals.failure.as_deref());
            InputHealth { lines: totals.lines, gaps: totals.gaps, ..InputHealth::new(name, failure) }
        };
        self.totals.iter().map(health).collect()
    }
}

/// For the unfinished lines of all logs together. However low the limit on a line, each file has room for a usual one.
fn room_for_lines(tracker: &Tracker) -> usize {
    tracker.settings.limits.line_bytes.saturating_mul(2).max(8 << 20)
}

/// Opening a named pipe would otherwise wait for its other end.
pub fn never_waiting() -> std::fs::OpenOptions {
    let mut options = std::fs::OpenOptions::new();
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, rustix::fs::OFlags::NONBLOCK.bits().cast_signed());
    options
}

/// A line with no time of its own is no newer than its file, so an old log does not look alive.
fn live_clock(written: Time) -> Clock {
    let now = clock::now();
    Clock::Live { now, written: written.min(now) }
}

fn real_path_of_absent(path: &Path) -> io::Result<PathBuf> {
    let absolute = std::path::absolute(path)?;
    Ok(absolute.parent().unwrap_or(&absolute).canonicalize()?.join(path.file_name().unwrap_or_default()))
}
