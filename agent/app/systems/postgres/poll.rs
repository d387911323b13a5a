//! Reads one server's logical replication slots. It only reads, and needs no more than `LOGIN`.

use std::time::Duration;

use anyhow::Context;
use serde::Deserialize;

use super::state::{ServerSample, SlotSample, SlotState};
use crate::net::postgres::{Dsn, Session};

/// One statement, so that the head and the slots are of one moment. The head is the flushed position: the insert
/// position can stay ahead of a slot that has caught up. Columns that old releases lack are read through JSON.
const QUERY: &str = "
    SELECT json_build_object(
        'head', head - '0/0',
        'timeline', left(pg_walfile_name(head), 8),
        'sees_activity', pg_has_role('pg_read_all_stats', 'USAGE'),
        'oldest_transaction', extract(epoch FROM clock_timestamp() - least(
            (SELECT min(xact_start) FROM pg_stat_activity WHERE backend_xid IS NOT NULL),
            (SELECT min(prepared) FROM pg_prepared_xacts))),
        'slots', (
            SELECT coalesce(json_agg(json_build_object(
                'name', s.slot_name,
                'active', s.active,
                'state', CASE WHEN to_jsonb(s) ->> 'invalidation_reason' IS NULL THEN to_jsonb(s) -> 'wal_status' ELSE '\"lost\"' END,
                'confirmed', s.confirmed_flush_lsn - '0/0',
                'restart', s.restart_lsn - '0/0',
                'safe_wal_bytes', to_jsonb(s) -> 'safe_wal_size',
                'reply_age', extract(epoch FROM clock_timestamp() - (to_jsonb(r) ->> 'reply_time')::timestamptz))), '[]')
            FROM pg_replication_slots s LEFT JOIN pg_stat_replication r ON r.pid = s.active_pid
            WHERE s.slot_type = 'logical' AND NOT s.temporary))
    FROM (SELECT CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_flush_lsn() END AS head) AS server";

#[derive(Deserialize)]
struct ServerRow {
    head: Option<u64>,
    timeline: Option<String>,
    sees_activity: bool,
    oldest_transaction: Option<f64>,
    slots: Vec<SlotRow>,
}

#[derive(Deserialize)]
struct SlotRow {
    name: String,
    active: bool,
    state: Option<SlotState>,
    confirmed: Option<u64>,
    restart: Option<u64>,
    safe_wal_bytes: Option<i64>,
    reply_age: Option<f64>,
}

/// What one poll found.
pub struct SlotListing {
    pub server: ServerSample,
    pub slots: Vec<SlotSample>,
}

pub struct SlotReader {
    dsn: Dsn,
    /// It is put back only after a poll that worked, so one that hangs is dropped.
    connection: Option<ServerConnection>,
}

struct ServerConnection {
    session: Session,
    system: String,
}

impl SlotReader {
    pub fn new(dsn: Dsn) -> SlotReader {
        SlotReader { dsn, connection: None }
    }

    async fn connect(&self) -> anyhow::Result<ServerConnection> {
        let session = Session::open(&self.dsn).await?;
        // Some managed services withhold this. The timeline and a head that goes back still show most changes.
        let system = session.text("SELECT system_identifier FROM pg_control_system()").await.unwrap_or_default();
        Ok(ServerConnection { session, system })
    }

    pub async fn read(&mut self) -> anyhow::Result<SlotListing> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let answer: ServerRow =
            serde_json::from_str(&connection.session.text(QUERY).await?).context("the answer cannot be read")?;
        let age = |seconds: Option<f64>| Duration::try_from_secs_f64(seconds?.max(0.0)).ok();
        let server = ServerSample {
            history: crate::util::codec::hash(
                format!("{}/{}", connection.system, answer.timeline.unwrap_or_default()).as_bytes(),
            ),
            head: answer.head.context("the server is a standby, which lists no slots of its primary")?,
            sees_activity: answer.sees_activity,
            oldest_transaction: age(answer.oldest_transaction),
        };
        let slot = |SlotRow { name, active, state, confirmed, restart, safe_wal_bytes, reply_age }| SlotSample {
            name,
            active,
            state: state.unwrap_or_default(),
            confirmed,
            restart,
            safe_wal_bytes,
            reply_age: age(reply_age),
        };
        self.connection = Some(connection);
        Ok(SlotListing { server, slots: answer.slots.into_iter().map(slot).collect() })
    }
}
