//! What a replica says of its following one source. `Seconds_Behind_Source` is not among it: that is 0 behind a silent
//! link, and NULL whenever a thread has stopped.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::binlog::BinlogPosition;
use super::gtid::GtidSet;
use super::row::Row;

/// An applier is in one of these states while it changes rows or tables.
const WORKING: &[&str] =
    &["applying batch", "_rows_log_event", "altering table", "copy to tmp table", "updat", "executing", "repair by"];

#[derive(Clone, Debug, Default)]
pub struct Channel {
    /// As in [`Head::server`](super::Head::server). `None` until it has connected.
    pub source: Option<String>,
    pub receiver: Thread,
    pub applier: Thread,
    /// In the binlog of its source.
    pub received_to: Option<BinlogPosition>,
    pub applied_to: Option<BinlogPosition>,
    /// `None` if it finds its place by file and position. Its GTIDs may then lack some of the source's for ever.
    pub gtids: Option<Gtids>,
    pub delay: Duration,
    /// The applier is waiting for the delay to pass.
    pub is_delaying: bool,
    pub activity: Activity,
}

#[derive(Clone, Debug, Default)]
pub struct Gtids {
    pub received: GtidSet,
    pub applied: GtidSet,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub state: ThreadState,
    pub error_number: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ThreadState {
    #[default]
    Running,
    Connecting,
    Stopped,
    Failed,
}

/// What the applier is seen to do.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Activity {
    #[default]
    Unseen,
    Working,
    Blocked,
}

impl Channel {
    pub fn of(row: &Row) -> anyhow::Result<Channel> {
        let position = |file, offset| BinlogPosition::in_file(row.text(file), row.number(offset)?);
        let columns = match (row.text("auto_position"), row.text("using_gtid")) {
            ("1", _) => Some(("retrieved_gtid_set", "executed_gtid_set")),
            (_, "" | "No") => None,
            _ => Some(("gtid_io_pos", "gtid_replica_pos")),
        };
        let gtids = columns.map(|(retrieved, applied)| -> anyhow::Result<Gtids> {
            let applied = row.parsed(applied, GtidSet::parse)?;
            // What it has retrieved starts afresh whenever it is given a source.
            Ok(Gtids { received: row.parsed(retrieved, GtidSet::parse)?.union(&applied), applied })
        });
        let names = [row.text("source_uuid"), row.text("source_server_id")];
        Ok(Channel {
            source: names.into_iter().find(|name| !matches!(*name, "" | "0")).map(str::to_owned),
            receiver: Thread::of(row.text("replica_io_running"), row.number("last_io_errno")),
            applier: Thread::of(row.text("replica_sql_running"), row.number("last_sql_errno")),
            received_to: position("source_log_file", "read_source_log_pos"),
            applied_to: position("relay_source_log_file", "exec_source_log_pos"),
            gtids: gtids.transpose()?,
            delay: Duration::from_secs(row.number("sql_delay").unwrap_or(0)),
            is_delaying: row.number("sql_remaining_delay").is_some(),
            activity: Activity::Unseen,
        })
    }

    /// Its receiver is connected, or is trying to be.
    pub fn is_following(&self) -> bool {
        matches!(self.receiver.state, ThreadState::Running | ThreadState::Connecting)
    }
}

impl Thread {
    fn of(running: &str, error_number: Option<u64>) -> Thread {
        let error_number = error_number.filter(|number| *number != 0);
        let state = match (running, error_number) {
            ("Yes", _) => ThreadState::Running,
            ("No", None) => ThreadState::Stopped,
            ("No", Some(_)) => ThreadState::Failed,
            _ => ThreadState::Connecting,
        };
        Thread { state, error_number }
    }
}

impl Activity {
    /// A wait for a row's lock looks like work, and the server says only that some thread has one.
    pub fn of<'s>(states: impl Iterator<Item = &'s str>, has_row_lock_waits: bool) -> Activity {
        let states: Vec<String> = states.map(str::to_ascii_lowercase).collect();
        let is_working = states.iter().any(|state| WORKING.iter().any(|words| state.contains(words)));
        let is_blocked = states.iter().any(|state| state.starts_with("waiting for") && state.ends_with(" lock"));
        match is_working {
            _ if is_blocked => Activity::Blocked,
            true if has_row_lock_waits => Activity::Blocked,
            true => Activity::Working,
            false => Activity::Unseen,
        }
    }
}
