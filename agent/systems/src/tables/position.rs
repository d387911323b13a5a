//! Positions in a source's log of changes.

use crate::mysql::GtidSet;

#[derive(Clone, Debug, Default)]
pub struct Head {
    /// Tells a server from every other, even from its replicas. It is empty where that is not known.
    pub server: String,
    /// For an engine whose tables' names do not include it.
    pub database: String,
    /// It is later than all that the server has shown.
    pub position: Option<Position>,
    /// It follows another server, so a destination may be ahead of it.
    pub is_replica: bool,
    /// It has commits that it has sent on, and does not show until a synchronous standby has them.
    pub holds_commits: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Position {
    /// With the system identifier of the cluster, if that is known.
    Wal(u64, Option<String>),
    Gtids {
        all: GtidSet,
        by_writer: GtidSet,
    },
    /// The number of a transaction, and the UUID of the MySQL server that gave it.
    Transaction(u64, String),
    ClusterTime(u64),
}

impl Position {
    /// `None` if it is no position of the source that `head` is of.
    pub fn has_reached(&self, head: &Position) -> Option<bool> {
        match (self, head) {
            (Position::Wal(own, system), Position::Wal(head, of_head)) => {
                (system.is_none() || system == of_head).then_some(own >= head)
            }
            (Position::Gtids { all: own, by_writer: own_writers }, Position::Gtids { all, by_writer }) => {
                (own_writers.count_shared_with(by_writer) > 0).then(|| all.count_shared_with(own) == all.count())
            }
            (Position::Transaction(own, server), Position::Gtids { all, .. }) => {
                Some(all.last_of(server)).filter(|last| *last > 0).map(|last| *own >= last)
            }
            (Position::ClusterTime(own), Position::ClusterTime(head)) => Some(own >= head),
            _ => None,
        }
    }
}
