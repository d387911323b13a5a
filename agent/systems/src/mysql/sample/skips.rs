//! What a skipped transaction leaves behind on a replica. It is mostly skipped between two polls.

use super::gtid::GtidSet;
use super::row::Row;

#[derive(Clone, Debug, Default)]
pub struct SkipTraces {
    /// It is empty until the skip counter is set. MySQL's changes each time, and MariaDB's only the first.
    pub counter_set: Option<String>,
    /// MariaDB's count of the errors that it is configured to pass over.
    pub skipped_errors: Option<u64>,
    /// Its applier had failed, and has got past that since the poll before.
    pub resumption: Option<Resumption>,
}

/// What became of the transaction on which an applier failed, by the replica's own binlog.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resumption {
    Applied,
    Skipped,
    Unseen,
}

impl Resumption {
    /// `events` are those of MySQL's binlog after the failure. An empty transaction takes the place of a skipped one.
    pub fn of_mysql(events: &[Row], own_uuid: &str) -> Resumption {
        let is_of_source =
            |event: &Row| event.text("event_type").starts_with("Gtid") && !event.text("info").contains(own_uuid);
        match events.iter().position(is_of_source).map(|first| &events[first + 1..]) {
            Some([begin, end, ..]) if [begin, end].map(|it| it.text("info")) == ["BEGIN", "COMMIT"] => {
                Resumption::Skipped
            }
            Some(_) => Resumption::Applied,
            None => Resumption::Unseen,
        }
    }

    /// The same for MariaDB, which leaves a gap after what it had `applied`.
    pub fn of_mariadb(events: &[Row], own_id: &str, applied: &GtidSet) -> Resumption {
        let first = events.iter().find(|event| event.text("event_type") == "Gtid" && event.text("server_id") != own_id);
        let gtid = first.and_then(|event| event.text("info").split_once("GTID ")?.1.split(' ').next());
        match gtid.and_then(GtidSet::parse).map(|next| next.count() - next.count_shared_with(applied)) {
            Some(0 | 1) => Resumption::Applied,
            Some(_) => Resumption::Skipped,
            None => Resumption::Unseen,
        }
    }
}
