//! Reads the catalogs that show a table left out or a slot advanced. Each database has its own, so each is asked.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lagline_core::{Time, rise};
use serde::Deserialize;
use tokio_postgres::error::SqlState;

use super::poll::{SlotListing, SlotReader};
use super::sample::catalog::{Catalog, Catalogs, Decoding, Publication, Subscribed, Table, TableKey};
use crate::polling::within;
use crate::util::clock;
use crate::util::codec::hash;

/// Every third poll, even one that comes a moment early. A session reports its counts within 10 seconds.
const LOOK_EVERY: Duration = Duration::from_secs(14);
/// Of each list in one database, and of the tables that one poll holds. Further databases wait for the next.
const MAX_TABLES: usize = 20_000;
const MAX_LEVELS: usize = 32;
/// These are sent every change. Others can have the server leave some out before they are counted.
const PLAIN_PLUGINS: [&str; 4] = ["decoderbufs", "pgoutput", "test_decoding", "wal2json"];

/// Listing a publication's tables takes a lock on each, and must not queue behind a migration.
const QUERY: &str = r#"
    SET LOCAL lock_timeout = '200ms';
    SELECT json_build_object(
        'tables', (SELECT coalesce(json_agg(listed), '[]') FROM (
            SELECT c.oid::bigint AS id, n.nspname || '.' || c.relname AS name,
                CASE WHEN NOT pg_is_in_recovery() THEN pg_stat_get_tuples_inserted(c.oid)
                    + pg_stat_get_tuples_updated(c.oid) + pg_stat_get_tuples_deleted(c.oid) END AS writes,
                pg_stat_get_mod_since_analyze(c.oid) AS modified,
                pg_stat_get_analyze_count(c.oid) + pg_stat_get_autoanalyze_count(c.oid) AS analyses,
                pg_stat_get_live_tuples(c.oid) AS live, c.reltuples > 0 AS has_rows, c.relkind = 'p' AS is_partitioned,
                (SELECT inhparent::bigint FROM pg_inherits WHERE c.relispartition AND inhrelid = c.oid) AS parent
            FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
            WHERE {has_slots} AND c.relkind IN ('r', 'p') AND c.relpersistence = 'p' AND c.oid >= 16384
            LIMIT {limit}) AS listed),
        'publications', ARRAY(SELECT pubname FROM pg_publication),
        'published', (SELECT coalesce(json_agg(listed), '[]') FROM (
            SELECT pubname AS publication, schemaname || '.' || tablename AS name,
                to_jsonb(t) ->> 'rowfilter' IS NOT NULL AS has_filter
            FROM pg_publication_tables t WHERE {has_slots} LIMIT {limit}) AS listed),
        'subscriptions', (
            SELECT coalesce(json_agg(json_build_object(
                'name', s.subname,
                'publications', s.subpublications,
                'tables', ARRAY(
                    SELECT json_build_object(
                        'name', n.nspname || '.' || c.relname, 'is_ready', r.srsubstate = 'r', 'copied_at', r.srsublsn - '0/0')
                    FROM pg_subscription_rel r JOIN pg_class c ON c.oid = r.srrelid JOIN pg_namespace n ON n.oid = c.relnamespace
                    WHERE r.srsubid = s.oid LIMIT {limit}))), '[]')
            FROM pg_subscription s JOIN pg_database d ON d.oid = s.subdbid
            WHERE {has_subscriptions} AND d.datname = current_database()),
        'slots', (
            SELECT coalesce(json_agg(json_build_object(
                'name', s.slot_name,
                'plugin', s.plugin,
                'confirmed', s.confirmed_flush_lsn - '0/0',
                'bytes', t.total_bytes,
                'epoch', concat(t.stats_reset, pg_stat_get_bgwriter_stat_reset_time()),
                'publications', substring(a.query FROM '^START_REPLICATION .*publication_names"? ''([^'']*)''[,)]'),
                'filters_origins', coalesce(a.query ~ '^START_REPLICATION .*(origin"? ''none''|filter-origins|only-local)', false))), '[]')
            FROM pg_replication_slots s LEFT JOIN {statistics} t USING (slot_name)
                LEFT JOIN pg_stat_activity a ON a.pid = s.active_pid
            WHERE s.database = current_database()),
        'head', {head} - '0/0')"#;
const NO_STATISTICS: &str = "(SELECT NULL::name AS slot_name, NULL::bigint AS total_bytes, NULL::text AS stats_reset)";

#[derive(Deserialize)]
struct CatalogRow {
    tables: Vec<TableRow>,
    publications: Vec<String>,
    published: Vec<PublishedRow>,
    subscriptions: Vec<SubscriptionRow>,
    slots: Vec<SlotRow>,
    head: Option<u64>,
}

#[derive(Deserialize)]
struct TableRow {
    id: u32,
    name: String,
    writes: Option<u64>,
    modified: u64,
    analyses: u64,
    live: u64,
    has_rows: bool,
    is_partitioned: bool,
    parent: Option<u32>,
}

#[derive(Deserialize)]
struct PublishedRow {
    publication: String,
    name: String,
    has_filter: bool,
}

#[derive(Deserialize)]
struct SubscriptionRow {
    name: String,
    publications: Vec<String>,
    tables: Vec<SubscribedRow>,
}

#[derive(Deserialize)]
struct SubscribedRow {
    name: String,
    is_ready: bool,
    copied_at: Option<u64>,
}

#[derive(Deserialize)]
struct SlotRow {
    name: String,
    plugin: String,
    confirmed: Option<u64>,
    bytes: Option<u64>,
    epoch: String,
    publications: Option<String>,
    filters_origins: bool,
}

/// The databases of the slots and the subscriptions that are watched.
#[derive(Default)]
pub struct Wanted {
    pub of_slots: BTreeSet<String>,
    pub of_subscriptions: BTreeSet<String>,
}

#[derive(Default)]
pub struct CatalogReader(BTreeMap<String, Visited>);

#[derive(Default)]
struct Visited {
    at: Option<Instant>,
    /// By table. `None` unless the last look worked.
    counts: Option<BTreeMap<u32, Counts>>,
}

#[derive(Clone, Copy)]
struct Counts {
    writes: u64,
    modified: u64,
    analyses: u64,
    live: u64,
}

impl CatalogReader {
    /// Looks at the databases that are due, those first that have waited longest.
    pub async fn read(
        &mut self,
        server: &mut SlotReader,
        listing: &SlotListing,
        wanted: &Wanted,
        timeout: Duration,
    ) -> Catalogs {
        let all: BTreeSet<&String> = wanted.of_slots.union(&wanted.of_subscriptions).collect();
        self.0.retain(|database, _| all.contains(database));
        let last_look = |database: &&String| self.0.get(*database).and_then(|visited| visited.at);
        let mut due: Vec<&String> =
            all.into_iter().filter(|it| last_look(it).is_none_or(|at| at.elapsed() >= LOOK_EVERY)).collect();
        due.sort_by_key(last_look);
        let (mut found, began) = (Catalogs::new(), Instant::now());
        for database in due {
            let held: usize = found.values().flatten().map(|catalog| catalog.tables.len()).sum();
            if held >= MAX_TABLES || began.elapsed() > timeout / 2 {
                break;
            }
            let visited = self.0.entry(database.clone()).or_default();
            let before = std::mem::replace(visited, Visited { at: Some(Instant::now()), counts: None }).counts;
            let (query, at) = (query(listing, wanted, database), clock::now());
            let row = within(timeout / 2, server.json_in::<CatalogRow>(database, &listing.database, &query)).await;
            let row = row.map_err(|error| explain(&error)).and_then(CatalogRow::within_limit);
            visited.counts = row.as_ref().ok().map(|row| row.tables.iter().map(|it| (it.id, it.counts())).collect());
            found.insert(database.clone(), row.map(|row| row.into_catalog(before.as_ref(), at)));
        }
        found
    }
}

fn query(listing: &SlotListing, wanted: &Wanted, database: &str) -> String {
    let has_head = !listing.server.is_standby && !listing.server.lacks_head;
    QUERY
        .replace("{limit}", &(MAX_TABLES + 1).to_string())
        .replace("{has_slots}", &wanted.of_slots.contains(database).to_string())
        .replace("{has_subscriptions}", &wanted.of_subscriptions.contains(database).to_string())
        .replace("{statistics}", if listing.version >= 140_000 { "pg_stat_replication_slots" } else { NO_STATISTICS })
        .replace("{head}", if has_head { "pg_current_wal_flush_lsn()" } else { "NULL::pg_lsn" })
}

fn explain(error: &anyhow::Error) -> &'static str {
    match error.downcast_ref::<tokio_postgres::Error>().and_then(|error| error.code()) {
        Some(&SqlState::LOCK_NOT_AVAILABLE) => "one of its tables is locked",
        Some(_) => "the server refuses lagline there; grant it CONNECT, and check pg_hba.conf",
        None => "it does not answer in time",
    }
}

impl CatalogRow {
    fn within_limit(self) -> Result<CatalogRow, &'static str> {
        let subscribed = self.subscriptions.iter().map(|subscription| subscription.tables.len());
        let is_cut = subscribed.chain([self.tables.len(), self.published.len()]).any(|length| length > MAX_TABLES);
        if is_cut { Err("it has over 20,000 tables, or its publications list as many") } else { Ok(self) }
    }

    fn into_catalog(self, before: Option<&BTreeMap<u32, Counts>>, at: Time) -> Catalog {
        let committed = |before: &BTreeMap<u32, Counts>| {
            // A table that is new to the list may be an old one that has become logged.
            let plain = self.tables.iter().filter(|it| !it.is_partitioned);
            let each = plain.filter_map(|it| Some(it.counts().committed_since(*before.get(&it.id)?)));
            each.fold(0, u64::saturating_add)
        };
        let committed_rows = before.map(committed);
        let mut publications: BTreeMap<String, Publication> =
            self.publications.into_iter().map(|name| (name, Publication::default())).collect();
        for row in self.published {
            let publication = publications.entry(row.publication).or_default();
            publication.tables.insert(key(&row.name));
            publication.filtered.extend(row.has_filter.then_some(row.name));
        }
        Catalog {
            at,
            head: self.head,
            committed_rows,
            tables: tables_of(self.tables),
            publications,
            slots: self.slots.into_iter().map(SlotRow::into_entry).collect(),
            subscriptions: self.subscriptions.into_iter().map(SubscriptionRow::into_entry).collect(),
        }
    }
}

impl TableRow {
    fn counts(&self) -> Counts {
        Counts { writes: self.writes.unwrap_or(0), modified: self.modified, analyses: self.analyses, live: self.live }
    }

    fn into_table(self) -> Table {
        let TableRow { id, name, writes, has_rows, is_partitioned, parent, .. } = self;
        Table { id, key: key(&name), name, writes, has_rows, is_partitioned, is_partition: parent.is_some() }
    }
}

/// Adds the rows of each partition to all the tables above it.
fn tables_of(rows: Vec<TableRow>) -> Vec<Table> {
    let parents: BTreeMap<u32, u32> = rows.iter().filter_map(|row| Some((row.id, row.parent?))).collect();
    let leaves: Vec<_> =
        rows.iter().filter(|row| !row.is_partitioned).map(|it| (it.id, it.writes, it.has_rows)).collect();
    let mut tables: BTreeMap<u32, Table> = rows.into_iter().map(|row| (row.id, row.into_table())).collect();
    for (id, writes, has_rows) in leaves {
        for above in std::iter::successors(parents.get(&id), |id| parents.get(id)).take(MAX_LEVELS) {
            let Some(table) = tables.get_mut(above) else { break };
            table.writes = table.writes.zip(writes).map(|(sum, more)| sum.saturating_add(more));
            table.has_rows |= has_rows;
        }
    }
    tables.into_values().collect()
}

impl Counts {
    /// Only `modified` leaves out what was rolled back, but an analysis resets it. Then the count of live rows has to do.
    fn committed_since(self, before: Counts) -> u64 {
        let written = rise(before.writes, self.writes);
        written.min(match self.analyses == before.analyses {
            true => rise(before.modified, self.modified),
            false => self.live.abs_diff(before.live).max(self.modified),
        })
    }
}

impl SlotRow {
    fn into_entry(self) -> (String, Decoding) {
        let SlotRow { name, plugin, confirmed, bytes, epoch, publications, filters_origins } = self;
        let bytes = bytes.filter(|_| PLAIN_PLUGINS.contains(&plugin.as_str()));
        (
            name,
            Decoding {
                confirmed,
                bytes,
                epoch,
                publications: publications.as_deref().map(identifiers),
                filters_origins,
            },
        )
    }
}

impl SubscriptionRow {
    fn into_entry(self) -> (String, Arc<Subscribed>) {
        let ready = || self.tables.iter().filter(|table| table.is_ready);
        let copied_from = ready().map(|table| table.copied_at.unwrap_or(0)).min().unwrap_or(u64::MAX);
        let subscribed = Subscribed {
            publications: self.publications,
            tables: self.tables.iter().map(|table| key(&table.name)).collect(),
            uncopied: ready().filter(|table| table.copied_at.is_none()).map(|table| key(&table.name)).collect(),
            copied_from: if self.tables.is_empty() { 0 } else { copied_from },
            is_copied: ready().count() == self.tables.len(),
        };
        (self.name, Arc::new(subscribed))
    }
}

fn key(name: &str) -> TableKey {
    hash(name.as_bytes())
}

/// Splits a list of names as the server does.
fn identifiers(list: &str) -> Vec<String> {
    let mut is_quoted = false;
    let each = list.split(|letter| {
        is_quoted ^= letter == '"';
        letter == ',' && !is_quoted
    });
    let unquoted = |name: &str| match name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
        Some(quoted) => quoted.replace("\"\"", "\""),
        None => name.to_ascii_lowercase(),
    };
    each.map(str::trim).map(unquoted).collect()
}

#[test]
fn a_list_of_publications_is_read_as_the_server_reads_it() {
    assert_eq!(identifiers(r#"Shop, "Shop","a,""b""#), ["shop", "Shop", "a,\"b"]);
}
