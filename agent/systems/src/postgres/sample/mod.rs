//! What one poll found out about a server and its slots.

pub mod catalog;

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// `wal_status`, or that there is no such slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SlotState {
    #[default]
    Reserved,
    Extended,
    Unreserved,
    Lost,
    Missing,
}

impl SlotState {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// What one poll found out about a server.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSample {
    /// Changes with the system identifier or the timeline. Positions from before mean nothing then.
    pub history: u64,
    /// A hash of the system identifier, which a primary shares with its standbys. It is 0 before the first poll.
    pub cluster: u64,
    /// It is 0 on a standby, and where the server withholds it.
    pub timeline: u32,
    pub is_standby: bool,
    /// A hash of the address and port that it answered on, as it knows them. It is 0 on a Unix socket.
    pub address: u64,
    /// The flushed end of the WAL.
    pub head: u64,
    /// The server refuses to say where its WAL ends, and `head` is 0.
    pub lacks_head: bool,
    /// The entry's rules leave some of them out.
    pub has_unwatched_standbys: bool,
    /// On a standby, the end of what it has received, which it passes on to standbys of its own.
    pub received: u64,
    /// The role may see replies and other users' transactions. Without that they read as null, with no error.
    pub sees_activity: bool,
    pub oldest_transaction: Option<Duration>,
}

/// What makes a server keep WAL, besides its consumers.
#[derive(Clone, Debug, Default)]
pub struct WalKeeping {
    pub head: u64,
    /// `max_wal_size`, which it keeps in any case. `None` if it limits what a slot may hold.
    pub usual_bytes: Option<u64>,
    /// The oldest that has written.
    pub transaction: Option<Transaction>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Transaction {
    pub age: Duration,
    /// `None` for a prepared one.
    pub pid: Option<u32>,
    /// Its session's `application_name`, or the identifier that it was prepared with.
    pub name: String,
}

/// How a server is known to its primary, or was before its promotion.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Identity {
    pub slot: Option<String>,
    /// It shows only while the server streams.
    pub application: Option<String>,
    /// Its `application_name` unless it sets one.
    pub cluster_name: Option<String>,
    pub address: Option<IpAddr>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SlotSample {
    pub name: String,
    pub database: String,
    pub active: bool,
    pub state: SlotState,
    pub confirmed: Option<u64>,
    pub restart: Option<u64>,
    pub safe_wal_bytes: Option<i64>,
    /// `None` if no consumer has replied on the present connection, or if the role may not see that.
    pub reply: Option<Reply>,
    /// A session in the slot's database looks like a consumer that copies tables.
    pub has_snapshot_reader: bool,
    /// A subscription is making its first copy of a table of that database.
    pub has_table_copy: bool,
    /// How much of transactions that are too large for memory the server has decoded.
    pub spilled_bytes: Option<u64>,
}

impl SlotSample {
    /// A subscription makes such a slot for each table's first copy, and drops it again.
    pub fn is_for_table_copy(&self) -> bool {
        self.name.starts_with("pg_") && self.name.contains("_sync_")
    }
}

/// A consumer's last reply, from `pg_stat_replication`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    /// The process id of the server's end of the connection.
    pub sender: u32,
    /// A hash of `reply_time`. That is the consumer's clock, so only a change in it means anything. PowerSync sends none.
    pub stamp: Option<u64>,
    /// `write_lsn`. `sent_lsn` would not do: it stays at the head while a frozen consumer's socket has room.
    pub received: Option<u64>,
}
