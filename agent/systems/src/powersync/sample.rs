//! What one poll found in the storage and in the source.

use std::time::Duration;

use lagline_core::{Cause, Time};
use serde::{Deserialize, Serialize};

pub use crate::postgres::{SlotState, SlotView};

/// A position in the source. Those of one source are in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lsn {
    /// A cluster time: seconds in the upper half, and a count within that second in the lower.
    Mongo(u64),
    Postgres(u64),
}

impl Lsn {
    /// As PowerSync stores it. A MongoDB position may have a resume token after a `|`.
    pub fn parse(text: &str) -> Option<Lsn> {
        let hex = |digits: &str, length| u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() == length);
        let position = text.split('|').next()?;
        match position.split_once('/') {
            Some((high, low)) => Some(Lsn::Postgres(hex(high, 8)? << 32 | hex(low, 8)?)),
            None => hex(position, 16).map(Lsn::Mongo),
        }
    }

    /// When the source was there, by its own clock.
    pub fn time(self) -> Option<Time> {
        let Lsn::Mongo(stamp) = self else { return None };
        Time::UNKNOWN.plus(Duration::from_secs(stamp >> 32)).wall()
    }

    pub fn is_zero(self) -> bool {
        matches!(self, Lsn::Mongo(0) | Lsn::Postgres(0))
    }
}

/// The states of sync rules that matter, with the one that clients are served from first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum RulesState {
    Active,
    Errored,
    Processing,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Lock {
    Held,
    Expired,
    Released,
}

/// One deployment of sync rules, which PowerSync also calls a replication stream.
#[derive(Clone, Debug)]
pub struct SyncRules {
    pub id: i64,
    pub state: RulesState,
    pub slot: Option<String>,
    /// What clients can see. There is none until the first snapshot has ended.
    pub checkpoint: Option<Lsn>,
    /// Where PowerSync would resume. It can be ahead of the checkpoint, and is not committed.
    pub resume: Option<Lsn>,
    pub operations: Option<u64>,
    /// The time since PowerSync last wrote a checkpoint or a keepalive, by the storage's clock.
    pub quiet: Option<Duration>,
    pub lock: Lock,
    pub fatal_error: Option<Cause>,
}

/// A collection or a table of the source that the sync rules read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct WatchedTable {
    pub schema_name: String,
    pub table_name: String,
}

#[derive(Clone, Debug)]
pub struct StorageSample {
    pub rules: SyncRules,
    /// The id of newer rules that are still taking their snapshot.
    pub deploying: Option<i64>,
    /// In order. `None` if the role may not read them.
    pub tables: Option<Vec<WatchedTable>>,
}

#[derive(Clone, Debug)]
pub enum SourceSample {
    Oplog(OplogSample),
    Wal(WalSample),
}

#[derive(Clone, Copy, Debug)]
pub struct OplogSample {
    /// `None` while there is no checkpoint.
    pub owed: Option<Owed>,
    /// `None` if the role may not see where the oplog begins.
    pub window: Option<OplogWindow>,
    /// The oplog no longer holds the place at which PowerSync would resume.
    pub is_lost: bool,
    pub may_read_changes: bool,
}

/// The age of the oldest watched change after the checkpoint, by the source's clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owed {
    Nothing,
    For(Duration),
    /// The oplog has entries of this age that could not be looked at.
    AtMost(Duration),
}

#[derive(Clone, Copy, Debug)]
pub struct OplogWindow {
    pub length: Duration,
    /// From its oldest entry to the place at which PowerSync would resume.
    pub headroom: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct WalSample {
    pub head: u64,
    pub confirmed: Option<u64>,
    /// The rows that the server's statistics count as written to the watched tables.
    pub watched_writes: Option<u64>,
    /// `None` while the rules have yet to create it.
    pub slot: Option<SlotView>,
}

#[test]
fn positions_are_read_in_both_forms() {
    let texts = ["6b2e8dca00000003|3wAA/AA=", "6b2e8dca00000003", "00000001/0194A838", "0/1", "binlog.000001|4", ""];
    let mongo = Some(Lsn::Mongo(0x6b2e_8dca_0000_0003));
    assert_eq!(texts.map(Lsn::parse), [mongo, mongo, Some(Lsn::Postgres(0x1_0194_a838)), None, None, None]);
}
