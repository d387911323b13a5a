//! What a poll finds, and what that means before any history is known.

mod binlog;
mod channel;
mod errors;
mod gtid;
mod row;
mod skips;
mod topology;

pub use self::binlog::BinlogPosition;
pub use self::channel::{Activity, Channel, Thread, ThreadState};
pub use self::errors::class_of;
pub use self::gtid::GtidSet;
pub use self::row::Row;
pub use self::skips::{Resumption, SkipTraces};
pub use self::topology::{Found, Member, Role, Sighting, Topology};

/// How far a server has written.
#[derive(Clone, Debug, Default)]
pub struct Head {
    /// `None` if it writes no binlog.
    pub position: Option<BinlogPosition>,
    pub binlog_name: String,
    /// It is empty where GTIDs have always been off.
    pub executed: GtidSet,
    /// The same transactions, by the server on which each was first written.
    pub by_writer: GtidSet,
    /// What its replicas know it by: MySQL's `server_uuid`, or MariaDB's `server_id`.
    pub server: String,
    pub is_read_only: bool,
}
