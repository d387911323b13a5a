//! What one poll found in the storage and in the source.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use lagline_core::{Cause, Time};
use mongodb::bson::Document;
use serde::{Deserialize, Serialize};

use super::patterns::TablePatterns;
pub use crate::postgres::{Holdback, SlotState, SlotView, WalKeeping};

/// A position in the source. Those of one source are in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lsn {
    /// A cluster time: seconds in the upper half, and a count within that second in the lower.
    Mongo(u64),
    Postgres(u64),
    /// The number of a MySQL transaction. Of any other source, it only shows whether PowerSync moves.
    Other(u64),
}

impl Lsn {
    /// As PowerSync stores it. A MongoDB position may have a resume token after a `|`.
    pub fn parse(text: &str) -> Option<Lsn> {
        let hex = |digits: &str, length| u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() == length);
        let halves = |high: &str, low: &str| Some(hex(high, 8)? << 32 | hex(low, 8)?);
        let position = text.split('|').next()?;
        if let Some((high, low)) = position.split_once('/') {
            halves(high, low).map(Lsn::Postgres)
        } else if let [high, low, _] = position.split(':').collect::<Vec<_>>()[..] {
            // SQL Server's.
            halves(high, low).map(Lsn::Other)
        } else if position.len() == 16 && text.matches('|').count() < 2 {
            hex(position, 16).map(Lsn::Mongo)
        } else {
            // MySQL's transaction number, before its GTID, file and offset, or Convex's time.
            position.parse().ok().map(Lsn::Other)
        }
    }

    /// Whether a MongoDB position is that of a change, and not only a time up to which the stream has looked.
    pub fn is_of_change(text: &str) -> bool {
        /// In a token, these follow a type byte and the cluster time: its version, and the type of an event.
        const EVENT: &str = "2B042C0100";
        let is_event = || {
            let bytes = BASE64_STANDARD.decode(text.split_once('|')?.1).ok()?;
            let stored = Document::from_reader(&bytes[..]).ok()?;
            Some(stored.get_document("resumeToken").ok()?.get_str("_data").ok()?.get(18..)?.starts_with(EVENT))
        };
        is_event().unwrap_or(false)
    }

    /// The UUID of the server that a MySQL position is of.
    pub fn mysql_server(text: &str) -> Option<&str> {
        Some(text.split('|').nth(1)?.split_once(':')?.0)
    }

    /// When the source was there, by its own clock.
    pub fn time(self) -> Option<Time> {
        let Lsn::Mongo(stamp) = self else { return None };
        Time::UNKNOWN.plus(Duration::from_secs(stamp >> 32)).wall()
    }

    pub fn is_zero(self) -> bool {
        matches!(self, Lsn::Mongo(0) | Lsn::Postgres(0) | Lsn::Other(0))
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
    /// The source has a change at exactly that checkpoint.
    pub is_at_change: bool,
    /// The UUID of the MySQL server that the checkpoint is of.
    pub server: Option<String>,
    /// Where PowerSync would resume. It can be ahead of the checkpoint, and is not committed.
    pub resume: Option<Lsn>,
    pub operations: Option<u64>,
    /// The time since PowerSync last wrote a checkpoint or a keepalive, by the storage's clock.
    pub quiet: Option<Duration>,
    /// When that was by PowerSync's own clock, in milliseconds. Its changing shows life, however wrong that clock is.
    pub written: Option<i64>,
    pub lock: Lock,
    pub fatal_error: Option<Cause>,
    /// The last process to work on them was stopped on purpose.
    pub was_shut_down: bool,
}

/// A collection or a table of the source that the sync rules read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct WatchedTable {
    pub schema_name: String,
    pub table_name: String,
}

/// PowerSync keeps the rows only of the tables that are not done.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SnapshotProgress {
    pub tables: u64,
    pub tables_done: u64,
    pub rows_read: u64,
    pub rows_estimated: u64,
}

#[derive(Clone, Debug)]
pub struct StorageSample {
    pub rules: SyncRules,
    /// Rules that are still taking their snapshot. The very first are also `rules`.
    pub deploying: Option<SyncRules>,
    /// Of that snapshot. `None` if the role may not read it.
    pub progress: Option<SnapshotProgress>,
    /// `None` if the role may not read the text of the rules.
    pub patterns: Option<TablePatterns>,
    /// In order. `None` if the role may not read them.
    pub tables: Option<Vec<WatchedTable>>,
}

#[derive(Clone, Debug)]
pub enum SourceSample {
    Oplog(OplogSample),
    Wal(WalSample),
    Binlog(BinlogSample),
}

impl SourceSample {
    pub fn clock_offset(&self) -> Option<f64> {
        match self {
            SourceSample::Oplog(oplog) => oplog.clock_offset,
            SourceSample::Wal(wal) => wal.clock_offset,
            SourceSample::Binlog(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct OplogSample {
    /// `None` while there is no checkpoint.
    pub owed: Option<Owed>,
    /// `None` if the role may not see where the oplog begins.
    pub window: Option<OplogWindow>,
    /// The oplog no longer holds the place at which PowerSync would resume.
    pub is_lost: bool,
    pub may_read_changes: bool,
    /// The age of the last write that a majority holds, if later ones have waited for it.
    pub majority_wait: Option<Duration>,
    /// By how many seconds the source's clock is ahead of the agent's, if it is far enough off to matter.
    pub clock_offset: Option<f64>,
}

/// The age of the oldest watched change after the checkpoint, by the source's clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owed {
    Nothing,
    For(Duration),
    /// The oplog has entries of this age that could not be looked at, or that may be watched.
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
    pub keeping: WalKeeping,
    pub clock_offset: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct BinlogSample {
    /// The number of the server's last transaction.
    pub head: u64,
}

#[test]
fn positions_are_read_in_every_form() {
    let texts = ["6b2e8dca00000003|3wAA/AA=", "6b2e8dca00000003", "00000001/0194A838", "0/1", "binlog.000001|4", ""];
    let mongo = Some(Lsn::Mongo(0x6b2e_8dca_0000_0003));
    assert_eq!(texts.map(Lsn::parse), [mongo, mongo, Some(Lsn::Postgres(0x1_0194_a838)), None, None, None]);
    let others = ["0000000000001306|6111b0a7:1306|binlog.000002|1755", "00000000:00000020:0003", "1798716301000000000"];
    assert_eq!(others.map(Lsn::parse), [1306, 32, 1_798_716_301_000_000_000].map(|at| Some(Lsn::Other(at))));
}

#[test]
fn only_the_token_of_an_event_is_that_of_a_change() {
    let position = |token: &str| {
        let stored = mongodb::bson::doc! {"resumeToken": {"_data": token}};
        format!("6b3638ca00000002|{}", BASE64_STANDARD.encode(stored.to_vec().unwrap()))
    };
    let texts = ["826B3638CA000000022B042C0100296E5A1004", "826B3638CA000000022B0429296E1404", "82"].map(position);
    assert_eq!(texts.map(|text| Lsn::is_of_change(&text)), [true, false, false]);
    assert!(!Lsn::is_of_change("6b3638ca00000002|3wAAAANy") && !Lsn::is_of_change("6b3638ca00000002"));
}
