//! What a server shows of its physical standbys.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::postgres::sample::SlotState;

/// A row for each physical slot, and for each connection that streams without one. Such a connection has no database.
/// A base backup streams too, and is no standby.
pub const QUERY: &str = "
    SELECT coalesce(json_agg(json_build_object(
        'slot', s.slot_name,
        'slot_state', CASE WHEN to_jsonb(s) ->> 'invalidation_reason' IS NULL THEN to_jsonb(s) -> 'wal_status' ELSE '\"lost\"' END,
        'restart', s.restart_lsn - '0/0',
        'safe_wal_bytes', to_jsonb(s) -> 'safe_wal_size',
        'is_backing_up', coalesce(s.active AND r.pid IS NULL, false),
        'application', r.application_name,
        'connection', CASE WHEN r.pid IS NOT NULL THEN json_build_object(
            'sender', r.pid,
            'address', host(r.client_addr),
            'sync_state', r.sync_state,
            'positions', json_build_array(r.sent_lsn - '0/0', r.write_lsn - '0/0', r.flush_lsn - '0/0', r.replay_lsn - '0/0'),
            'reply_time', to_jsonb(r) -> 'reply_time') END)), '[]')
    FROM (SELECT * FROM pg_replication_slots WHERE slot_type = 'physical' AND NOT temporary) s
    FULL JOIN (
        SELECT r.* FROM pg_stat_replication r JOIN pg_stat_activity a USING (pid)
        WHERE a.datid IS NULL AND coalesce(r.state, '') NOT IN ('backup', 'startup') AND r.application_name <> 'pg_basebackup'
    ) r ON r.pid = s.active_pid";

/// What only a standby itself shows. Its connection string is read for the name alone.
pub const OF_ITSELF: &str = "
    SELECT json_build_object(
        'slot', (SELECT slot_name FROM pg_stat_wal_receiver),
        'application', (
            SELECT coalesce(
                substring(conninfo FROM ' application_name=([^=]*) \\w+='),
                nullif(current_setting('cluster_name'), ''),
                'walreceiver')
            FROM pg_stat_wal_receiver WHERE conninfo <> ''),
        'delay_ms', (SELECT setting::bigint FROM pg_settings WHERE name = 'recovery_min_apply_delay'),
        'is_paused', CASE WHEN pg_is_in_recovery() THEN pg_is_wal_replay_paused() ELSE false END)";

#[derive(Deserialize)]
pub struct ReceiverSample {
    /// Both are `None` while it does not stream, and if the role may not see them.
    pub slot: Option<String>,
    pub application: Option<String>,
    delay_ms: Option<u64>,
    is_paused: bool,
}

/// What an operator has told a standby to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Replay {
    /// `recovery_min_apply_delay`.
    pub delay: Duration,
    pub is_paused: bool,
}

impl ReceiverSample {
    pub fn replay(&self) -> Replay {
        Replay { delay: Duration::from_millis(self.delay_ms.unwrap_or(0)), is_paused: self.is_paused }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct StandbySample {
    pub slot: Option<String>,
    pub slot_state: Option<SlotState>,
    pub restart: Option<u64>,
    pub safe_wal_bytes: Option<i64>,
    /// Its slot is in use, but by no standby.
    pub is_backing_up: bool,
    pub application: Option<String>,
    pub connection: Option<SenderSample>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SenderSample {
    /// The process id of the server's end.
    pub sender: u32,
    pub address: Option<String>,
    pub sync_state: Option<String>,
    /// What has been sent, written, flushed and replayed. All are `None` if the role may not see them.
    pub positions: [Option<u64>; 4],
    /// By the standby's clock, so only a change in it means anything.
    pub reply_time: Option<String>,
}

impl SenderSample {
    /// Such as `pg_receivewal`, which replays nothing. Until its first reply, it cannot be told from a standby.
    pub fn is_archiver(&self) -> bool {
        matches!(self.positions, [_, Some(_), _, None])
    }
}

impl StandbySample {
    /// A slot that has never been used holds nothing, and waits for a standby that is yet to be made.
    pub fn is_in_use(&self) -> bool {
        self.connection.is_some() || self.slot_state.is_some() || self.restart.is_some()
    }

    /// A slot outlasts a connection, so its name comes first. Debian's standbys call themselves `15/main`.
    pub fn name(&self) -> String {
        let name = self.slot.as_ref().or(self.application.as_ref()).filter(|name| !name.is_empty());
        name_of(name.map(String::as_str))
    }

    /// What it would be called without a slot.
    pub fn own_name(&self) -> String {
        name_of(self.application.as_deref().filter(|name| !name.is_empty()))
    }
}

/// Whether an `application_name` was chosen for one standby, and is not the default of PostgreSQL or of Debian.
pub fn is_distinct(application: &str) -> bool {
    !(application.is_empty() || application == "walreceiver" || application.contains('/'))
}

fn name_of(stated: Option<&str>) -> String {
    stated.unwrap_or("walreceiver").replace('/', "-")
}
