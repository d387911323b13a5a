//! The state directory: one SQLite file with the last snapshot, and a journal of what was posted since.

mod high_water;
mod migrate;
mod parts;
mod sections;
mod snapshot;
mod tree;

use std::fs::{File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use lagline_core::Time;
use lagline_systems::util::clock;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::high_water::WriteCounts;
use self::migrate::FORMAT_VERSION;
use self::sections::Contents;
pub use self::sections::SectionWriter;
use self::snapshot::Untouchable;
pub use self::snapshot::decode;

const DATABASE: &str = "state.db";
/// Exists only between a final snapshot and the next start. It is a file because removing one works on a full disk.
const CLEAN_MARK: &str = "stopped-cleanly";
const WRITES: &str = "writes";
const SCHEMA: &str = "
    CREATE TABLE snapshot (part INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, data BLOB NOT NULL);
    CREATE TABLE journal (seq INTEGER PRIMARY KEY, arrival INTEGER NOT NULL, key INTEGER, checksum INTEGER NOT NULL, events BLOB NOT NULL);
    CREATE TABLE notes (name TEXT PRIMARY KEY, data BLOB NOT NULL);";

/// One posted request.
pub struct Entry<'a> {
    pub arrival: Time,
    pub key: Option<u64>,
    pub events: &'a [u8],
}

#[derive(Clone, Copy, Debug, Default)]
pub struct StoreHealth {
    pub writable: bool,
    pub resumable_epoch: u64,
    /// The time and size of the last snapshot.
    pub snapshot: Option<(std::time::Duration, u64)>,
    pub journal_bytes: u64,
}

pub struct Store {
    folder: PathBuf,
    /// `None` while a full disk has kept the file from being created.
    db: Option<Connection>,
    /// What the last snapshot left, unless that failed or was another process's.
    contents: Option<Contents>,
    writes: WriteCounts,
    /// Writes that had been made durable, and are gone all the same.
    pub lost: Option<WriteCounts>,
    pub journal_bytes: u64,
    /// Posts that only the next snapshot will hold.
    pub unjournalled_posts: u64,
    pub stopped_cleanly: bool,
    _lock: File,
}

#[derive(Debug)]
pub struct InUse(PathBuf);

impl std::fmt::Display for InUse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "another agent is using the state directory {}", self.0.display())
    }
}

impl std::error::Error for InUse {}

/// Makes the directory if need be, and holds it for as long as the file is open.
pub fn lock(folder: &Path) -> anyhow::Result<File> {
    let lock = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).and_then(|()| File::open(folder));
    let lock = lock.with_context(|| format!("cannot use {} as the state directory", folder.display()))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => bail!(InUse(folder.to_owned())),
        locked => locked.with_context(|| format!("cannot lock {}", folder.display()))?,
    }
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK)
        .with_context(|| format!("cannot write to {}", folder.display()))?;
    Ok(lock)
}

impl Store {
    /// Locks the directory, and returns its snapshot with the journal replayed into it.
    pub fn open<S: DeserializeOwned + Default>(
        folder: &Path,
        replay: impl Fn(&mut S, Entry<'_>),
    ) -> anyhow::Result<(Store, S)> {
        let lock = lock(folder)?;
        let mut store = Store {
            folder: folder.to_owned(),
            db: None,
            contents: None,
            writes: WriteCounts::default(),
            lost: None,
            journal_bytes: 0,
            unjournalled_posts: 0,
            stopped_cleanly: false,
            _lock: lock,
        };
        let path = folder.join(DATABASE);
        let state = match path.exists().then(|| store.load(&path, replay)) {
            None => S::default(),
            Some(Ok(state)) => state,
            Some(Err(error)) if is_damage(&error) => {
                let kept = store.set_aside()?;
                tracing::warn!(
                    "{} is corrupt ({error:#}). It is kept as {kept}, and counting starts afresh",
                    path.display()
                );
                S::default()
            }
            Some(Err(error)) => return Err(error.context(format!("cannot open {}", path.display()))),
        };
        if store.db.is_none() {
            store.writes.mark(folder);
        }
        store.lost = store.writes.lost(folder);
        store.stopped_cleanly = std::fs::remove_file(folder.join(CLEAN_MARK)).is_ok();
        Ok((store, state))
    }

    fn load<S: DeserializeOwned + Default>(
        &mut self,
        path: &Path,
        replay: impl Fn(&mut S, Entry<'_>),
    ) -> anyhow::Result<S> {
        ensure!(path.metadata().is_ok_and(|metadata| metadata.len() > 0), "it is empty");
        let db = connect(path)?;
        // Until it is known to be sound, closing it must not write to it.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        let version = db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
        if version > FORMAT_VERSION {
            let message =
                format!("it has format version {version}, from a newer lagline; this one reads up to {FORMAT_VERSION}");
            return Err(Untouchable(message).into());
        }
        ensure!(version > 0, "it has no format version");
        let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        ensure!(verdict == "ok", "it fails SQLite's check");
        let mut state = snapshot::read(&db, version)?;
        let mut journal_bytes = 0;
        let mut writes: WriteCounts = read_note(&db, WRITES).unwrap_or_default();
        {
            let mut query = db.prepare("SELECT arrival, key, checksum, events FROM journal ORDER BY seq")?;
            let mut rows = query.query([])?;
            while let Some(row) = rows.next()? {
                let events = row.get_ref(3)?.as_blob()?;
                ensure!(checksum(events) == row.get::<_, i64>(2)?, "the journal fails its checksum");
                let key = row.get::<_, Option<i64>>(1)?.map(i64::cast_unsigned);
                replay(&mut state, Entry { arrival: Time::from_nanos(row.get(0)?), key, events });
                journal_bytes += events.len() as u64;
                writes.posts += 1;
            }
        }
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        self.db = Some(db);
        self.journal_bytes = journal_bytes;
        self.writes = writes;
        Ok(state)
    }

    /// Renames the state file, and returns its new name.
    fn set_aside(&self) -> anyhow::Result<String> {
        let kept = format!("{DATABASE}.corrupt-{}", clock::now().format("%Y%m%dT%H%M%S%.3fZ"));
        for ending in ["-wal", ""] {
            let from = self.folder.join(format!("{DATABASE}{ending}"));
            if from.exists() {
                std::fs::rename(&from, self.folder.join(format!("{kept}{ending}")))
                    .with_context(|| format!("cannot set {} aside", from.display()))?;
            }
        }
        Ok(kept)
    }

    /// The file is made under another name, so that one without its tables can only be a damaged one.
    fn db(&mut self) -> anyhow::Result<&mut Connection> {
        if self.db.is_none() {
            let draft = self.folder.join("state.new");
            let path = self.folder.join(DATABASE);
            if !path.exists() {
                for leftover in [&draft, &self.folder.join(format!("{DATABASE}-wal"))] {
                    let _ = std::fs::remove_file(leftover);
                }
                Connection::open(&draft)?.execute_batch(&format!(
                    "PRAGMA journal_mode = OFF; {SCHEMA} PRAGMA user_version = {FORMAT_VERSION}"
                ))?;
                File::open(&draft)?.sync_all()?;
                std::fs::rename(&draft, &path)?;
                File::open(&self.folder)?.sync_all()?;
            }
            self.db = Some(connect(&path)?);
        }
        let db = self.db.as_mut().ok_or_else(|| anyhow!("the state file is not open"))?;
        db.pragma_update(None, "journal_mode", "WAL")?;
        db.pragma_update(None, "synchronous", "FULL")?;
        Ok(db)
    }

    /// Makes a group of requests durable, with one sync for all of them.
    pub fn append<'a>(&mut self, entries: impl Iterator<Item = Entry<'a>>) -> anyhow::Result<()> {
        let mut writes = self.writes;
        let transaction = self.db()?.transaction()?;
        let mut bytes = 0;
        for Entry { arrival, key, events } in entries {
            let mut insert = transaction.prepare_cached("INSERT INTO journal VALUES (NULL, ?, ?, ?, ?)")?;
            insert.execute((arrival.nanos(), key.map(u64::cast_signed), checksum(events), events))?;
            bytes += events.len() as u64;
            writes.posts += 1;
        }
        transaction.commit()?;
        self.note_writes(writes);
        self.journal_bytes += bytes;
        Ok(())
    }

    /// Brings the snapshot up to date, states its format and empties the journal, in one transaction. Returns the
    /// snapshot's size.
    pub fn snapshot(&mut self, save: impl FnOnce(&mut SectionWriter<'_>) -> anyhow::Result<()>) -> anyhow::Result<u64> {
        let own = self.contents.take();
        let writes =
            WriteCounts { snapshots: self.writes.snapshots + 1, posts: self.writes.posts + self.unjournalled_posts };
        let has_journal = self.journal_bytes > 0;
        let transaction = self.db()?.transaction()?;
        if own.is_none() {
            transaction.pragma_update(None, "user_version", u32::try_from(FORMAT_VERSION)?)?;
        }
        if own.is_none() || has_journal {
            transaction.execute("DELETE FROM journal", [])?;
        }
        let mut sections = SectionWriter::new(&transaction, own)?;
        save(&mut sections)?;
        let contents = sections.finish()?;
        write_note(&transaction, WRITES, &writes)?;
        transaction.commit()?;
        self.note_writes(writes);
        self.journal_bytes = 0;
        self.unjournalled_posts = 0;
        Ok(self.contents.insert(contents).bytes())
    }

    /// Makes the next snapshot look at every section, whatever its owner says.
    pub fn compare_all(&mut self) {
        self.contents = None;
    }

    fn note_writes(&mut self, writes: WriteCounts) {
        self.writes = writes;
        writes.mark(&self.folder);
    }

    /// Saves a small value that no replay could rebuild. It outlives the process, but is not synced.
    pub fn save_note(&mut self, name: &str, value: &impl Serialize) -> anyhow::Result<()> {
        let db = self.db()?;
        db.pragma_update(None, "synchronous", "NORMAL")?;
        write_note(db, name, value)
    }

    pub fn note<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        read_note(self.db.as_ref()?, name)
    }

    #[cfg(test)]
    pub fn fail_writes(&mut self, fails: bool) {
        self.db.as_ref().unwrap().pragma_update(None, "query_only", fails).unwrap();
    }

    /// Call after the last snapshot, when nothing more will be shown.
    pub fn mark_clean(&self) {
        let _ = File::create(self.folder.join(CLEAN_MARK));
    }
}

fn write_note(db: &Connection, name: &str, value: &impl Serialize) -> anyhow::Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO notes VALUES (?1, ?2) ON CONFLICT DO UPDATE SET data = ?2")?;
    insert.execute((name, rmp_serde::to_vec_named(value)?))?;
    Ok(())
}

fn read_note<T: DeserializeOwned>(db: &Connection, name: &str) -> Option<T> {
    let data: Vec<u8> = db.query_row("SELECT data FROM notes WHERE name = ?", [name], |row| row.get(0)).ok()?;
    rmp_serde::from_slice(&data).ok()
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    // With one user there is no need for shared memory, which a full disk would deny.
    db.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
    db.pragma_update(None, "journal_size_limit", 8 << 20)?;
    Ok(db)
}

/// Whether the fault is in the file, and not in the disk or the permissions.
fn is_damage(error: &anyhow::Error) -> bool {
    let code = error.chain().find_map(|cause| cause.downcast_ref::<rusqlite::Error>()?.sqlite_error_code());
    !error.is::<Untouchable>()
        && matches!(code, None | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown))
}

fn checksum(bytes: &[u8]) -> i64 {
    lagline_systems::util::codec::hash(bytes).cast_signed()
}
