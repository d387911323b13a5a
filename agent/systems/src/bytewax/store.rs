//! Reads a recovery folder. It takes no write lock, which would crash the flow, and creates or changes no file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use lagline_core::Time;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags, OptionalExtension};

use super::pickle;
use super::state::{PositionView, RecoveryView};

const MAX_WORKERS: u32 = 65_536;
const MAX_STEPS: usize = 1000;
const MAX_POSITIONS: usize = 10_000;
const ATTEMPTS: usize = 3;

/// `is_wanted` selects the steps whose positions are read.
pub fn read(folder: &Path, is_wanted: &dyn Fn(&str) -> bool) -> anyhow::Result<RecoveryView> {
    let (mut outcome, mut epochs) = (read_once(folder, is_wanted), BTreeSet::new());
    for _ in 1..ATTEMPTS {
        match &outcome {
            Ok((view, collected)) if *collected < Some(view.resume_epoch) => break,
            Ok((view, _)) => drop(epochs.insert(view.resume_epoch)),
            Err(_) => {}
        }
        std::thread::sleep(Duration::from_millis(50));
        outcome = read_once(folder, is_wanted);
    }
    let (view, collected) = outcome?;
    let epoch = view.resume_epoch;
    ensure!(
        collected <= Some(epoch) || epochs != BTreeSet::from([epoch]),
        "snapshots have been collected past the resume epoch {epoch}, so Bytewax will refuse to start: the files are from different moments"
    );
    Ok(if collected < Some(epoch) {
        view
    } else {
        RecoveryView { positions: Vec::new(), positions_partial: true, ..view }
    })
}

pub fn parts(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).context("cannot list the folder")?.flatten();
    let is_part = |name: &str| name.starts_with("part-") && name.ends_with(".sqlite3");
    let mut parts: Vec<PathBuf> =
        entries.filter(|it| it.file_name().to_str().is_some_and(is_part)).map(|it| it.path()).collect();
    parts.sort();
    Ok(parts)
}

/// Also says up to which epoch snapshots have been collected. The files are committed one by one, so the flow can collect a
/// snapshot between the reading of the frontiers and of that snapshot.
fn read_once(folder: &Path, is_wanted: &dyn Fn(&str) -> bool) -> anyhow::Result<(RecoveryView, Option<u64>)> {
    let (paths, mut progress) = (parts(folder)?, StoreProgress::default());
    ensure!(!paths.is_empty(), "there is no part-N.sqlite3, so this is not a Bytewax recovery folder");
    for path in &paths {
        inside(path, |db| progress.read(db))?;
    }
    let (mut view, mut collected) = (progress.resume()?, None);
    let mut snapshots =
        Snapshots { before: view.resume_epoch.try_into()?, is_wanted, newest: BTreeMap::new(), closed_at: None };
    for path in &paths {
        collected = collected.max(inside(path, |db| snapshots.read(db))?);
    }
    view.durable_at = snapshots.closed_at;
    view.positions_partial = snapshots.newest.len() >= MAX_POSITIONS;
    let kept = snapshots
        .newest
        .into_iter()
        .filter_map(|((step, key), (_, state))| Some(PositionView { step, key, position: state? }));
    view.positions = kept.collect();
    Ok((view, collected))
}

/// Runs `work` in one short read transaction.
fn inside<T>(path: &Path, work: impl FnOnce(&Connection) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let has = |suffix: &str| path.with_extension(format!("sqlite3-{suffix}")).exists();
    let (has_wal, has_index) = (has("wal"), has("shm"));
    // A plain read-only connection would create the missing files, and as another user lock the flow out of them.
    let access = match (has_wal, has_index) {
        (false, _) => "immutable=1",
        (true, true) => "readonly_shm=1",
        (true, false) => "vfs=unix-none",
    };
    let attempt = || {
        let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let db = Connection::open_with_flags(
            format!("file:{name}?{access}"),
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
        )?;
        db.busy_timeout(Duration::from_millis(200))?;
        if has_wal && !has_index {
            // This keeps the WAL's index in memory. That VFS takes no locks at all.
            db.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
        }
        db.execute_batch("PRAGMA trusted_schema = OFF; BEGIN")?;
        let found = work(&db)?;
        ensure!(
            (has("wal"), has("shm")) == (has_wal, has_index),
            "the flow started or stopped while it was being read"
        );
        anyhow::Ok(found)
    };
    attempt().with_context(|| format!("cannot read {}", path.file_name().unwrap_or_default().to_string_lossy()))
}

/// Rows are hashed over the files, so only all of them together say where the flow would resume.
#[derive(Default)]
struct StoreProgress {
    parts: BTreeSet<u32>,
    part_counts: BTreeSet<u32>,
    /// The latest execution: its number, its workers, and the epoch that it began with.
    execution: Option<(u32, u32, i64)>,
    /// By execution and worker.
    frontiers: BTreeMap<(u32, u32), i64>,
}

impl StoreProgress {
    fn read(&mut self, db: &Connection) -> anyhow::Result<()> {
        let (index, count) = db.query_row("SELECT part_index, part_count FROM parts", [], |row| row.try_into())?;
        self.parts.insert(index);
        self.part_counts.insert(count);
        let latest = "SELECT ex_num, worker_count, resume_epoch FROM exs ORDER BY ex_num DESC LIMIT 1";
        self.execution = self.execution.max(db.query_row(latest, [], |row| row.try_into()).optional()?);
        let fronts = "SELECT ex_num, worker_index, worker_frontier FROM fronts WHERE ex_num = (SELECT max(ex_num) FROM fronts) LIMIT ?";
        for row in db.prepare(fronts)?.query_map([MAX_WORKERS], |row| row.try_into())? {
            let (execution, worker, frontier) = row?;
            let known = self.frontiers.entry((execution, worker)).or_insert(frontier);
            *known = frontier.max(*known);
        }
        Ok(())
    }

    fn resume(&self) -> anyhow::Result<RecoveryView> {
        let [count] = self.part_counts.iter().copied().collect::<Vec<_>>()[..] else {
            bail!("the files disagree on how many there are, so they come from different stores");
        };
        if let Some(missing) = (0..count).find(|index| !self.parts.contains(index)) {
            bail!(
                "part-{missing}.sqlite3 is missing: the resume epoch needs all {count} files of the store in one folder"
            );
        }
        let Some((number, workers, began)) = self.execution else {
            return Ok(RecoveryView { resume_epoch: 1, ..RecoveryView::default() });
        };
        ensure!((1..=MAX_WORKERS).contains(&workers), "the store names {workers} workers, and 65,536 is the limit");
        let frontier = |worker| u64::try_from(self.frontiers.get(&(number, worker)).copied().unwrap_or(began));
        let frontiers: Vec<u64> =
            (0..workers).map(frontier).collect::<Result<_, _>>().context("an epoch is negative")?;
        Ok(RecoveryView {
            next_execution: u64::from(number) + 1,
            resume_epoch: frontiers.iter().copied().min().unwrap_or(1),
            restarts: number.into(),
            frontiers,
            ..RecoveryView::default()
        })
    }
}

/// The epoch of a key's newest snapshot, and its state: `None` if discarded, and inside if it is not an integer.
type Newest = (i64, Option<Option<i64>>);

struct Snapshots<'a> {
    before: i64,
    is_wanted: &'a dyn Fn(&str) -> bool,
    newest: BTreeMap<(String, String), Newest>,
    /// When the last epoch before the resume epoch was written.
    closed_at: Option<Time>,
}

impl Snapshots<'_> {
    /// Returns the epoch up to which snapshots have been collected.
    fn read(&mut self, db: &Connection) -> anyhow::Result<Option<u64>> {
        // Stepping through the primary key passes over the millions of rows that a stateful step can have.
        let mut next_step = db.prepare("SELECT min(step_id) FROM snaps WHERE step_id > ?")?;
        let mut step = String::new();
        for _ in 0..MAX_STEPS {
            let Some(next) = next_step.query_row([&step], |row| row.get(0))? else { break };
            step = next;
            if (self.is_wanted)(&step) {
                self.read_step(db, &step)?;
            }
        }
        let collected: Option<i64> = db.query_row("SELECT max(commit_epoch) FROM commits", [], |row| row.get(0))?;
        Ok(collected.and_then(|epoch| epoch.try_into().ok()))
    }

    fn read_step(&mut self, db: &Connection, step: &str) -> anyhow::Result<()> {
        let newest = "
            SELECT substr(state_key, 1, 256), max(snap_epoch), substr(ser_change, 1, ?3), unixepoch(created_at) FROM snaps
            WHERE step_id = ?1 AND snap_epoch < ?2 GROUP BY state_key LIMIT ?4";
        let room = MAX_POSITIONS.saturating_sub(self.newest.len());
        for row in db
            .prepare(newest)?
            .query_map((step, self.before, pickle::MAX_BYTES as i64 + 1, room as i64), |row| row.try_into())?
        {
            let (key, epoch, state, written): (String, i64, Option<Vec<u8>>, Option<i64>) = row?;
            let found = (epoch, state.map(|state| pickle::integer(&state)));
            let known = self.newest.entry((step[..step.floor_char_boundary(256)].to_owned(), key)).or_insert(found);
            *known = found.max(*known);
            let written =
                written.filter(|_| epoch + 1 == self.before).and_then(|seconds| seconds.checked_mul(1_000_000_000));
            self.closed_at = self.closed_at.max(written.and_then(|nanos| Time::from_nanos(nanos).wall()));
        }
        Ok(())
    }
}
