//! A MongoDB source: the first watched change after the checkpoint, and how much oplog is left before it.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, bail, ensure};
use lagline_core::{ErrorClass, NORMAL_LAG};
use mongodb::Client;
use mongodb::bson::{DateTime, Document, Timestamp, deserialize_from_document, doc};
use mongodb::error::Result;
use serde::Deserialize;

use super::changes::{CHECKPOINTS, Scan, StreamScope, first_change, stamp};
use super::{another_source, clock, origin};
use crate::polling::PollError;
use crate::powersync::mongo::{HISTORY_LOST, MongoClient, TIME_LIMIT_EXCEEDED, UNAUTHORIZED, code};
use crate::powersync::patterns::TablePatterns;
use crate::powersync::sample::{Lsn, OplogSample, OplogWindow, Owed, StorageSample, WatchedTable};

/// What the server refused is asked for again this often, so that a new grant takes effect.
const ASK_AGAIN: Duration = Duration::from_secs(60);
/// A role that may read only single collections costs a request for each, so it does for this many at most.
const MAX_COLLECTIONS: usize = 32;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hello {
    local_time: DateTime,
    last_write: Option<LastWrite>,
    /// A router has only this, and a server without an oplog has neither.
    operation_time: Option<Timestamp>,
    /// Azure's DocumentDB has this. PowerSync's positions are not cluster times there.
    internal: Option<Document>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LastWrite {
    op_time: OpTime,
    majority_op_time: Option<OpTime>,
}

#[derive(Deserialize)]
struct OpTime {
    ts: Timestamp,
}

/// The end of the oplog, and the source's clock.
#[derive(Clone, Copy)]
struct OplogHead {
    written: u64,
    /// A change stream sees only what a majority holds.
    visible: u64,
    now: DateTime,
    clock_offset: Option<f64>,
}

impl OplogHead {
    fn age_of(self, position: u64) -> Duration {
        self.now.saturating_duration_since(DateTime::from_millis((position >> 32) as i64 * 1000))
    }

    /// Writes are acknowledged without a majority, unless they ask for one. A healthy set has one within moments.
    fn majority_wait(self) -> Option<Duration> {
        (between(self.visible, self.written) > NORMAL_LAG).then(|| self.age_of(self.visible))
    }
}

/// How the role may open a change stream.
#[derive(Clone, Copy, Default, PartialEq)]
enum StreamRight {
    #[default]
    Database,
    Collections,
    None,
}

/// What the server has refused or been asked since `since`.
struct Refusals {
    since: Instant,
    streams: StreamRight,
    oplog_start: bool,
    has_probed: bool,
    has_found_data: bool,
    has_checked_origin: bool,
}

impl Refusals {
    fn new() -> Refusals {
        Refusals {
            since: Instant::now(),
            streams: StreamRight::default(),
            oplog_start: false,
            has_probed: false,
            has_found_data: false,
            has_checked_origin: false,
        }
    }
}

/// What earlier polls have learnt of the oplog after a checkpoint, so that none of it is read twice.
#[derive(Default)]
struct Search {
    tables: Vec<WatchedTable>,
    patterns: TablePatterns,
    checkpoint: u64,
    scan: Option<Scan>,
    /// The scan ran out of time or of oplog, and would again until the checkpoint moves.
    is_given_up: bool,
}

impl Search {
    fn follow(&mut self, checkpoint: u64, storage: &StorageSample) {
        let tables = storage.tables.as_deref().unwrap_or_default();
        let patterns = storage.patterns.clone().unwrap_or_else(TablePatterns::any);
        if self.tables != tables || self.patterns != patterns || checkpoint < self.checkpoint {
            *self = Search { tables: tables.to_vec(), patterns, ..Search::default() };
        }
        self.is_given_up &= checkpoint == self.checkpoint;
        self.checkpoint = checkpoint;
        self.scan.take_if(|(Scan::Found { at, .. } | Scan::ClearThrough(at))| *at <= checkpoint);
    }

    fn clear_through(&self) -> u64 {
        if let Some(Scan::ClearThrough(at)) = self.scan { at } else { self.checkpoint }
    }

    /// Whether the scans reach every collection that a wildcard may stand for.
    fn covers_wildcards(&self, right: StreamRight) -> bool {
        let is_scanned = |schema: &String| self.tables.iter().any(|table| table.schema_name == *schema);
        let mut wildcards = self.patterns.wildcards.iter();
        wildcards.all(|wildcard| right == StreamRight::Database && wildcard.schema.as_ref().is_none_or(is_scanned))
    }

    fn owed(&self, head: OplogHead, right: StreamRight) -> Owed {
        let clear_through = if self.covers_wildcards(right) { self.clear_through() } else { self.checkpoint };
        let age = |written: DateTime| head.now.saturating_duration_since(written);
        match self.scan {
            Some(Scan::Found { written, is_certain: true, .. }) => Owed::For(age(written)),
            Some(Scan::Found { written, .. }) if self.covers_wildcards(right) => Owed::AtMost(age(written)),
            _ if clear_through >= head.visible => head.majority_wait().map_or(Owed::Nothing, Owed::AtMost),
            _ => Owed::AtMost(head.age_of(clear_through)),
        }
    }

    fn scopes(&self, right: StreamRight) -> Vec<StreamScope<'_>> {
        let watched = self.tables.iter().filter(|table| table.table_name != CHECKPOINTS);
        let mut scopes: Vec<StreamScope<'_>> = Vec::new();
        for WatchedTable { schema_name: database, table_name: name } in watched {
            match (right, scopes.last_mut()) {
                (StreamRight::Database, Some(scope)) if scope.database == database => scope.watched.push(name),
                (StreamRight::Database, _) => scopes.push(StreamScope {
                    database,
                    collection: None,
                    watched: vec![name],
                    named: &self.patterns.names,
                    wildcards: self.patterns.wildcard_regex(),
                    with_schema_changes: false,
                }),
                _ => scopes.push(StreamScope { database, collection: Some(name), ..StreamScope::default() }),
            }
        }
        scopes
    }
}

pub struct OplogReader {
    pub client: MongoClient,
    search: Search,
    refusals: Refusals,
    /// A resume position that the oplog is known to have lost.
    lost: Option<u64>,
    /// It lacked the last change that was looked for, at which PowerSync had made a checkpoint.
    is_copy: bool,
}

impl OplogReader {
    pub fn new(client: MongoClient) -> OplogReader {
        OplogReader { client, search: Search::default(), refusals: Refusals::new(), lost: None, is_copy: false }
    }

    pub async fn read(&mut self, storage: &StorageSample) -> anyhow::Result<OplogSample> {
        let client = self.client.client().await?;
        let head = head(&client).await?;
        let position = |lsn| match lsn {
            Lsn::Mongo(position) if position <= head.written => Ok(position),
            _ => Err(another_source()),
        };
        let checkpoint = storage.rules.checkpoint.map(position).transpose()?;
        let resume = storage.rules.resume.map(position).transpose()?;
        if self.refusals.since.elapsed() > ASK_AGAIN {
            self.refusals = Refusals::new();
        }
        if let Some(checkpoint) = checkpoint {
            self.search.follow(checkpoint, storage);
            self.check_for_data(&client).await?;
            if storage.rules.is_at_change {
                self.check_origin(&client, checkpoint).await?;
            }
            ensure!(!self.is_copy, another_source());
            self.scan(&client, resume).await?;
        }
        let start = self.oplog_start(&client).await?;
        match (start, resume) {
            (Some(start), _) => self.lost = resume.filter(|resume| *resume < start),
            (None, Some(resume)) if checkpoint.is_some() => self.probe(&client, resume).await?,
            (None, _) => {}
        }
        Ok(OplogSample {
            owed: checkpoint.map(|_| self.search.owed(head, self.refusals.streams)),
            window: start.map(|start| OplogWindow {
                length: between(start, head.written),
                headroom: resume.map(|resume| between(start, resume)),
            }),
            is_lost: self.lost.is_some() && self.lost == resume,
            may_read_changes: self.refusals.streams != StreamRight::None,
            majority_wait: head.majority_wait(),
            clock_offset: head.clock_offset,
        })
    }

    /// Any live cluster has passed the checkpoint's time, and one without the watched data would look caught up.
    async fn check_for_data(&mut self, client: &Client) -> anyhow::Result<()> {
        let tables = &self.search.tables;
        let Some(first) = tables.first().filter(|_| !self.refusals.has_found_data) else { return Ok(()) };
        let watched = tables.iter().map(|table| (&table.schema_name, table.table_name.as_str()));
        for (database, collection) in [(&first.schema_name, CHECKPOINTS)].into_iter().chain(watched) {
            let is_empty = match client.database(database).run_command(doc! {"count": collection, "limit": 1}).await {
                Ok(reply) => reply.get_i32("n").is_ok_and(|count| count == 0),
                Err(error) if code(&error) == Some(UNAUTHORIZED) => collection == CHECKPOINTS,
                Err(error) => return Err(error.into()),
            };
            if !is_empty {
                self.refusals.has_found_data = true;
                return Ok(());
            }
        }
        let message = "it holds none of the watched collections, so it is not the source that PowerSync read";
        bail!(PollError::new(ErrorClass::Config, message))
    }

    async fn check_origin(&mut self, client: &Client, change: u64) -> Result<()> {
        if self.refusals.has_checked_origin && !self.is_copy || self.refusals.streams != StreamRight::Database {
            return Ok(());
        }
        match origin::has_change_at(client, &self.search.tables, change, self.client.time_limit() / 4).await {
            Ok(None) => return Ok(()),
            Ok(Some(has_it)) => self.is_copy = !has_it,
            // A missing grant, a short oplog or a slow scan proves nothing.
            Err(error) if code(&error).is_some() => {}
            Err(error) => return Err(error),
        }
        self.refusals.has_checked_origin = true;
        Ok(())
    }

    async fn scan(&mut self, client: &Client, resume: Option<u64>) -> Result<()> {
        let search = &self.search;
        if search.is_given_up || matches!(search.scan, Some(Scan::Found { .. })) {
            return Ok(());
        }
        // The last poll's token may lie within a cluster time, so that one is looked at again.
        let from = search.clear_through().max(search.checkpoint + 1);
        match self.first_watched_change(client, from).await {
            Ok(scan) => self.search.scan = scan.or(self.search.scan),
            Err(error) if code(&error) == Some(TIME_LIMIT_EXCEEDED) => self.search.is_given_up = true,
            Err(error) if code(&error) == Some(HISTORY_LOST) => {
                self.search.is_given_up = true;
                self.lost = resume.filter(|resume| *resume < from).or(self.lost);
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// `None` if the watched collections are not known, or may not be read.
    async fn first_watched_change(&mut self, client: &Client, from: u64) -> Result<Option<Scan>> {
        let deadline = Instant::now() + self.client.time_limit();
        while self.refusals.streams != StreamRight::None {
            let scopes = self.search.scopes(self.refusals.streams);
            match scan_all(client, &scopes, from, deadline).await {
                Err(error) if code(&error) == Some(UNAUTHORIZED) => {
                    let may_do = self.refusals.streams == StreamRight::Database;
                    let is_few = self.search.tables.len() <= MAX_COLLECTIONS;
                    self.refusals.streams = if may_do && is_few { StreamRight::Collections } else { StreamRight::None };
                }
                outcome => return outcome,
            }
        }
        Ok(None)
    }

    async fn oplog_start(&mut self, client: &Client) -> Result<Option<u64>> {
        if self.refusals.oplog_start {
            return Ok(None);
        }
        // The sections that are left out are most of the reply.
        let command = doc! {"serverStatus": 1, "oplog": 1, "metrics": 0, "wiredTiger": 0, "locks": 0, "tcmalloc": 0};
        let start = match client.database("admin").run_command(command).await {
            // Hosted servers refuse it with codes of their own.
            Err(error) if code(&error).is_some() => None,
            status => status?.get_document("oplog").and_then(|oplog| oplog.get_timestamp("earliestOptime")).ok(),
        };
        self.refusals.oplog_start = start.is_none();
        Ok(start.map(stamp))
    }

    /// Without the oplog's start, only opening a stream at the resume position shows whether that is still there.
    /// The server says so before it scans, so the scan is cut short.
    async fn probe(&mut self, client: &Client, resume: u64) -> Result<()> {
        let right = self.refusals.streams;
        if std::mem::replace(&mut self.refusals.has_probed, true) || right == StreamRight::None {
            return Ok(());
        }
        let Some(scope) = self.search.scopes(right).pop() else { return Ok(()) };
        let any_change = StreamScope { watched: Vec::new(), ..scope };
        match first_change(client, &any_change, resume, self.client.time_limit() / 10).await {
            Err(error) if code(&error) == Some(HISTORY_LOST) => self.lost = Some(resume),
            Err(error) if code(&error).is_none() => return Err(error),
            _ => {}
        }
        Ok(())
    }
}

fn between(earlier: u64, later: u64) -> Duration {
    Duration::from_secs((later >> 32).saturating_sub(earlier >> 32))
}

async fn scan_all(client: &Client, scopes: &[StreamScope<'_>], from: u64, deadline: Instant) -> Result<Option<Scan>> {
    let mut earliest: Option<Scan> = None;
    for scope in scopes {
        let scan = first_change(client, scope, from, deadline.saturating_duration_since(Instant::now())).await?;
        earliest = Some(earliest.map_or(scan, |earliest| earliest.earlier(scan)));
    }
    Ok(earliest)
}

/// The server answers this without credentials.
async fn head(client: &Client) -> anyhow::Result<OplogHead> {
    let asked = SystemTime::now();
    let hello: Hello = deserialize_from_document(client.database("admin").run_command(doc! {"hello": 1}).await?)?;
    let refuse = |message| PollError::new(ErrorClass::Config, message);
    if hello
        .internal
        .is_some_and(|about| about.contains_key("cosmos_versions") || about.contains_key("documentdb_versions"))
    {
        bail!(refuse("it is DocumentDB, whose positions lagline cannot follow"));
    }
    let last = hello.last_write.as_ref();
    let written = last.map(|last| last.op_time.ts).or(hello.operation_time).map(stamp);
    let written = written.with_context(|| refuse("it is no replica set, so it has no oplog"))?;
    ensure!(written > 0, refuse("its replica set has not been initiated"));
    let visible = last.and_then(|last| last.majority_op_time.as_ref()).map_or(written, |majority| stamp(majority.ts));
    let clock_offset = clock::offset(hello.local_time.timestamp_millis() as f64 / 1000.0, asked);
    Ok(OplogHead { written, visible, now: hello.local_time, clock_offset })
}
