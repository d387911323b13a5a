//! Reads one server's logical replication slots. It only reads, and needs no more than `LOGIN`.

use std::time::{Duration, Instant};

use anyhow::Context;
use lagline_core::shortened;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio_postgres::error::SqlState;

use super::sample::{Identity, Reply, ServerSample, SlotSample, SlotState, Transaction, WalKeeping};
use crate::net::postgres::{Dsn, Session};
use crate::util::codec::hash;

/// One statement, so that the head and the slots are of one moment. The head is the flushed position: the insert
/// position can stay ahead of a slot that has caught up. Columns that old releases lack are read through JSON.
/// A standby can send only what it has replayed, and nothing consumes the slots that it copies from its primary.
///
/// A consumer at its first snapshot either keeps a replication connection open without streaming, or reads in a
/// transaction that is as old as the slot. A subscription's copy of a table looks the same, and has a slot of its own.
/// On RDS, membership of `rds_replication` stands for the attribute `REPLICATION`.
const QUERY: &str = "
    SELECT json_build_object(
        'head', head - '0/0',
        'received', received - '0/0',
        'port', inet_server_port(),
        'database', current_database(),
        'identity', json_build_object(
            'slot', nullif(current_setting('primary_slot_name', true), ''),
            'cluster_name', nullif(current_setting('cluster_name'), ''),
            'address', host(inet_server_addr())),
        'is_standby', pg_is_in_recovery(),
        'version', current_setting('server_version_num')::int,
        'sees_activity', pg_has_role('pg_read_all_stats', 'USAGE'),
        'oldest_transaction', (
            SELECT json_build_object('seconds', extract(epoch FROM clock_timestamp() - began), 'pid', pid, 'name', name)
            FROM (SELECT xact_start, pid, application_name FROM pg_stat_activity WHERE backend_xid IS NOT NULL
                UNION ALL SELECT prepared, NULL, gid FROM pg_prepared_xacts) AS open (began, pid, name)
            WHERE began IS NOT NULL ORDER BY began LIMIT 1),
        'usual_wal', CASE WHEN current_setting('max_slot_wal_keep_size', true) = '-1'
            THEN pg_size_bytes(current_setting('max_wal_size')) END,
        'slots', (
            SELECT coalesce(json_agg(json_build_object(
                'name', s.slot_name,
                'database', s.database,
                'active', s.active,
                'has_table_copy', EXISTS (
                    SELECT FROM pg_replication_slots o WHERE o.datoid = s.datoid AND o.slot_name ~ '_[0-9]+_sync_[0-9]+'),
                'state', CASE WHEN to_jsonb(s) ->> 'invalidation_reason' IS NULL THEN to_jsonb(s) -> 'wal_status' ELSE '\"lost\"' END,
                'confirmed', s.confirmed_flush_lsn - '0/0',
                'restart', s.restart_lsn - '0/0',
                'safe_wal_bytes', to_jsonb(s) -> 'safe_wal_size',
                'sender', r.pid,
                'reply_time', to_jsonb(r) -> 'reply_time',
                'received', r.write_lsn - '0/0',
                'has_snapshot_reader', EXISTS (
                    SELECT FROM pg_stat_activity a JOIN pg_roles u ON u.oid = a.usesysid
                    WHERE a.datid = s.datoid AND CASE a.backend_type
                        WHEN 'walsender' THEN a.state LIKE 'idle%' AND a.application_name !~ '^pg_[0-9]+_sync_'
                            AND NOT EXISTS (SELECT FROM pg_replication_slots o WHERE o.active_pid = a.pid)
                        WHEN 'client backend' THEN (u.rolreplication OR u.rolsuper OR EXISTS (
                                SELECT FROM pg_roles g WHERE g.rolname = 'rds_replication' AND pg_has_role(u.oid, g.oid, 'MEMBER')))
                            AND a.xact_start < now() - interval '1 second'
                            AND age(a.backend_xmin) >= age(s.catalog_xmin)
                    END))), '[]')
            FROM pg_replication_slots s LEFT JOIN pg_stat_replication r ON r.pid = s.active_pid
            WHERE s.slot_type = 'logical' AND NOT s.temporary
                AND NOT (pg_is_in_recovery() AND to_jsonb(s) @> '{\"synced\": true}')))";

/// The server's head and what it has received, and then less and less of that. Aurora refuses the function for the
/// second on a reader, and those for the first unless `wal_level` is logical.
const POSITIONS: [[&str; 2]; 3] = [[HEAD, RECEIVED], [HEAD, "NULL"], ["NULL", "NULL"]];
const HEAD: &str = "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END";
const RECEIVED: &str = "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_receive_lsn() END";
/// Each refusal is a line in the server's log.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(60);

/// From release 14 on.
pub const SPILLS: &str =
    "SELECT coalesce(json_object_agg(slot_name, spill_bytes + stream_bytes), '{}') FROM pg_stat_replication_slots";

pub const SUBSCRIPTION_NAMES: &str = "SELECT to_json(ARRAY(SELECT subname FROM pg_subscription))";

#[derive(Deserialize)]
struct ServerRow {
    head: Option<u64>,
    received: Option<u64>,
    port: Option<u16>,
    database: String,
    identity: Identity,
    is_standby: bool,
    version: u32,
    sees_activity: bool,
    oldest_transaction: Option<TransactionRow>,
    usual_wal: Option<u64>,
    slots: Vec<SlotRow>,
}

#[derive(Deserialize)]
struct TransactionRow {
    seconds: f64,
    pid: Option<u32>,
    name: Option<String>,
}

impl TransactionRow {
    fn into_sample(self) -> Transaction {
        let age = Duration::try_from_secs_f64(self.seconds).unwrap_or_default();
        Transaction { age, pid: self.pid, name: shortened(&self.name.unwrap_or_default()).into_owned() }
    }
}

#[derive(Deserialize)]
struct SlotRow {
    name: String,
    database: String,
    active: bool,
    has_table_copy: bool,
    state: Option<SlotState>,
    confirmed: Option<u64>,
    restart: Option<u64>,
    safe_wal_bytes: Option<i64>,
    sender: Option<u32>,
    reply_time: Option<String>,
    received: Option<u64>,
    has_snapshot_reader: bool,
}

impl SlotRow {
    fn into_sample(self) -> SlotSample {
        let stamp = self.reply_time.map(|time| hash(time.as_bytes()));
        let has_replied = stamp.is_some() || self.received.is_some();
        SlotSample {
            name: self.name,
            database: self.database,
            active: self.active,
            has_table_copy: self.has_table_copy,
            state: self.state.unwrap_or_default(),
            confirmed: self.confirmed,
            restart: self.restart,
            safe_wal_bytes: self.safe_wal_bytes,
            reply: self.sender.filter(|_| has_replied).map(|sender| Reply { sender, stamp, received: self.received }),
            has_snapshot_reader: self.has_snapshot_reader,
            spilled_bytes: None,
        }
    }
}

/// What one poll found.
pub struct SlotListing {
    pub server: ServerSample,
    /// Such as 150004.
    pub version: u32,
    /// The one that is polled.
    pub database: String,
    pub identity: Identity,
    pub slots: Vec<SlotSample>,
    pub keeping: WalKeeping,
}

pub struct SlotReader {
    dsn: Dsn,
    /// It is put back only after a poll that worked, so one that hangs is dropped.
    connection: Option<ServerConnection>,
}

struct ServerConnection {
    session: Session,
    system: String,
    /// It changes only at a promotion, so it is asked for once the server is found to be a primary.
    timeline: Option<String>,
    /// How many of [`POSITIONS`] it has refused, and when.
    refusals: Option<(usize, Instant)>,
}

impl ServerConnection {
    /// Without `needs_head`, it makes do with the positions that the server will show.
    async fn server_row(&mut self, needs_head: bool) -> anyhow::Result<ServerRow> {
        self.refusals.take_if(|(_, at)| at.elapsed() > ASK_AGAIN_AFTER);
        let last = POSITIONS.len() - 1 - usize::from(needs_head);
        loop {
            let refused = self.refusals.map_or(0, |(count, _)| count).min(last);
            let [head, received] = POSITIONS[refused];
            let query =
                format!("{QUERY} FROM (SELECT ({head})::pg_lsn, ({received})::pg_lsn) AS server (head, received)");
            match self.session.text(&query).await {
                Err(error) if refused < last && is_refusal(&error) => {
                    self.refusals = Some((refused + 1, Instant::now()))
                }
                answer => return serde_json::from_str(&answer?).context("the answer cannot be read"),
            }
        }
    }
}

/// The server is there, and will not run a statement.
fn is_refusal(error: &anyhow::Error) -> bool {
    let refusals = [
        SqlState::FEATURE_NOT_SUPPORTED,
        SqlState::INSUFFICIENT_PRIVILEGE,
        SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
        SqlState::UNDEFINED_FUNCTION,
        SqlState::UNDEFINED_TABLE,
    ];
    error.downcast_ref::<tokio_postgres::Error>().and_then(|error| error.code()).is_some_and(|it| refusals.contains(it))
}

impl SlotReader {
    pub fn new(dsn: Dsn) -> SlotReader {
        SlotReader { dsn, connection: None }
    }

    pub fn dsn(&self) -> &Dsn {
        &self.dsn
    }

    async fn take_connection(&mut self) -> anyhow::Result<ServerConnection> {
        if let Some(connection) = self.connection.take() {
            return Ok(connection);
        }
        let session = Session::open(&self.dsn).await?;
        // Some managed services withhold this. The timeline and a head that goes back still show most changes.
        let system = session.text("SELECT system_identifier FROM pg_control_system()").await.unwrap_or_default();
        Ok(ServerConnection { session, system, timeline: None, refusals: None })
    }

    /// Runs a further query on the same connection, whose one value is JSON.
    pub async fn json<T: DeserializeOwned>(&mut self, query: &str) -> anyhow::Result<T> {
        let connection = self.take_connection().await?;
        let answer = connection.session.text(query).await?;
        self.connection = Some(connection);
        serde_json::from_str(&answer).context("the answer cannot be read")
    }

    /// The same in any database. One other than its `own` gets a connection for just this query.
    pub async fn json_in<T: DeserializeOwned>(&mut self, database: &str, own: &str, query: &str) -> anyhow::Result<T> {
        if database == own {
            return self.json(query).await;
        }
        let mut dsn = self.dsn.clone();
        dsn.config.dbname(database);
        let session = Session::open(&dsn).await?;
        let answer = session.text(query).await;
        session.close().await;
        serde_json::from_str(&answer?).context("the answer cannot be read")
    }

    /// The same, for what a poll can do without. `None` if the server refuses it.
    pub async fn optional_json<T: DeserializeOwned>(&mut self, query: &str) -> anyhow::Result<Option<T>> {
        let connection = self.take_connection().await?;
        let answer = match connection.session.text(query).await {
            Err(error) if is_refusal(&error) => None,
            answer => Some(answer?),
        };
        self.connection = Some(connection);
        answer.map(|answer| serde_json::from_str(&answer).context("the answer cannot be read")).transpose()
    }

    /// Runs a query of another poller's on the same connection. See [`Session::text_with_lists`].
    pub async fn ask(&mut self, query: &str, lists: &[Vec<&str>]) -> anyhow::Result<Option<String>> {
        let connection = self.take_connection().await?;
        let answer = connection.session.text_with_lists(query, lists).await?;
        self.connection = Some(connection);
        Ok(answer)
    }

    pub async fn read(&mut self) -> anyhow::Result<SlotListing> {
        self.list(true).await
    }

    /// The same, but the head may be absent.
    pub async fn read_what_is_shown(&mut self) -> anyhow::Result<SlotListing> {
        self.list(false).await
    }

    async fn list(&mut self, needs_head: bool) -> anyhow::Result<SlotListing> {
        let mut connection = self.take_connection().await?;
        let answer = connection.server_row(needs_head).await?;
        anyhow::ensure!(answer.head.is_some() || !needs_head, "the server does not say where its WAL ends");
        if !answer.is_standby && connection.timeline.is_none() {
            // Some managed services withhold this too.
            let asked = connection.session.text("SELECT left(pg_walfile_name(pg_current_wal_flush_lsn()), 8)").await;
            connection.timeline = Some(asked.unwrap_or_default());
        }
        let transaction = answer.oldest_transaction.map(TransactionRow::into_sample);
        let timeline = connection.timeline.as_deref().unwrap_or_default();
        let cluster = if connection.system.is_empty() { self.dsn.address() } else { connection.system.clone() };
        let server = ServerSample {
            history: hash(format!("{}/{timeline}", connection.system).as_bytes()),
            cluster: hash(cluster.as_bytes()),
            timeline: u32::from_str_radix(timeline, 16).unwrap_or(0),
            is_standby: answer.is_standby,
            address: answer.identity.address.map_or(0, |host| hash(format!("{host} {:?}", answer.port).as_bytes())),
            head: answer.head.unwrap_or(0),
            lacks_head: answer.head.is_none(),
            has_unwatched_standbys: false,
            received: answer.received.unwrap_or(0),
            sees_activity: answer.sees_activity,
            oldest_transaction: transaction.as_ref().map(|it| it.age),
        };
        self.connection = Some(connection);
        Ok(SlotListing {
            server,
            version: answer.version,
            database: answer.database,
            identity: answer.identity,
            slots: answer.slots.into_iter().map(SlotRow::into_sample).collect(),
            keeping: WalKeeping { head: server.head, usual_bytes: answer.usual_wal, transaction },
        })
    }
}
