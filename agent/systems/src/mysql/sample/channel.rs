//! What a replica says of its following one source. `Seconds_Behind_Source` is not among it: that is 0 behind a silent
//! link, and NULL whenever a thread has stopped.

use std::time::Duration;

use lagline_core::ErrorClass;
use serde::{Deserialize, Serialize};

use super::Head;
use super::binlog::BinlogPosition;
use super::errors::class_of;
use super::gtid::GtidSet;
use super::row::Row;

/// An applier's state has one of these while it changes rows, which may also be a wait for a row's lock.
const CHANGING_ROWS: &[&str] = &["applying batch", "_rows_log_event", "updat", "executing", "sending data", "sort"];
const CHANGING_TABLE: &[&str] = &["altering table", "alter table", "copy to tmp table", "repair by", "enabling keys"];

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
    /// It has applied GTIDs of the kind that an empty transaction can take.
    pub has_mysql_gtids: bool,
    pub delay: Duration,
    /// The applier is waiting for the delay to pass.
    pub is_delaying: bool,
    /// Its skip counter is set.
    pub is_skipping: bool,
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
        let mut channel = Channel {
            source: names.into_iter().find(|name| !matches!(*name, "" | "0")).map(str::to_owned),
            receiver: Thread::of(row.text("replica_io_running"), row.number("last_io_errno")),
            applier: Thread::of(row.text("replica_sql_running"), row.number("last_sql_errno")),
            received_to: position("source_log_file", "read_source_log_pos"),
            applied_to: position("relay_source_log_file", "exec_source_log_pos"),
            gtids: gtids.transpose()?,
            has_mysql_gtids: !row.text("retrieved_gtid_set").is_empty() || row.text("auto_position") == "1",
            delay: Duration::from_secs(row.number("sql_delay").unwrap_or(0)),
            is_delaying: row.number("sql_remaining_delay").is_some(),
            is_skipping: row.number("skip_counter") > Some(0),
            activity: Activity::Unseen,
        };
        if row.text("using_gtid") == "Current_Pos" {
            channel.credit_own_writes(row.parsed("gtid_current_pos", GtidSet::parse)?);
        }
        Ok(channel)
    }

    /// What a former source of MariaDB wrote itself is applied, although its applier never saw it.
    /// Its writes since then have numbers of the same run, and must not pass for what it has received.
    fn credit_own_writes(&mut self, own: GtidSet) {
        let Some(Gtids { received, applied }) = &mut self.gtids else { return };
        if self.applied_to == self.received_to {
            applied.clone_from(received);
        } else if own.count_shared_with(received) == own.count() && own != *received {
            *applied = own;
        }
    }

    /// Whether it had received more than its source has at a later time.
    pub fn is_ahead_of(&self, later: &Head) -> bool {
        match &self.gtids {
            Some(gtids) => gtids.received.reaches_past(&later.executed, &later.server),
            None => {
                let is_its_source = self.source.as_ref() == Some(&later.server);
                is_its_source && later.position.is_some_and(|head| self.received_to > Some(head))
            }
        }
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
            // A receiver that is stopped while it tries to connect keeps its last attempt's error.
            ("No", Some(number)) if class_of(number) != ErrorClass::Unreachable => ThreadState::Failed,
            ("No", _) => ThreadState::Stopped,
            _ => ThreadState::Connecting,
        };
        Thread { state, error_number }
    }
}

impl Activity {
    /// A wait for a row's lock looks like work, and the server says only that some thread has one.
    pub fn of<'s>(states: impl Iterator<Item = &'s str>, has_row_lock_waits: bool) -> Activity {
        let states: Vec<String> = states.map(str::to_ascii_lowercase).collect();
        // A thread that waits for more updates is not updating.
        let (waiting, busy): (Vec<&String>, Vec<&String>) = states.iter().partition(|it| it.contains("waiting for"));
        let is_at = |work: &[&str]| busy.iter().any(|state| work.iter().any(|words| state.contains(words)));
        if waiting.iter().any(|state| state.ends_with(" lock")) || is_at(CHANGING_ROWS) && has_row_lock_waits {
            Activity::Blocked
        } else if is_at(CHANGING_ROWS) || is_at(CHANGING_TABLE) {
            Activity::Working
        } else {
            Activity::Unseen
        }
    }
}

#[test]
fn an_appliers_states_show_whether_it_is_at_work() {
    const AT_REST: &str = "Replica has read all relay log; waiting for more updates";
    for (state, has_row_lock_waits, expected) in [
        ("Waiting for an event from Coordinator", true, Activity::Unseen),
        ("waiting for handler commit", false, Activity::Unseen),
        ("Applying batch of row changes (update)", false, Activity::Working),
        ("Update_rows_log_event::find_row(-1) on table `t`", true, Activity::Blocked),
        ("Sending data", false, Activity::Working),
        ("copy to tmp table", true, Activity::Working),
        ("Waiting for table metadata lock", false, Activity::Blocked),
    ] {
        assert_eq!(Activity::of([state, AT_REST].into_iter(), has_row_lock_waits), expected, "{state}");
    }
}
