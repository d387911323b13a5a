//! Replicas in the report, as metrics, in SQL and for a person.

use lagline_core::words::{grouped, seconds};
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::VariantArray;

use super::sample::{Thread, ThreadState};
use super::state::ReplicaView;
use crate::show::{Metric, Relation, Show, Table, gauge, or_unknown, relation};
use crate::util::terminal::plain;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MySqlDetail {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    mysql_replicas: Vec<ReplicaView>,
}

impl MySqlDetail {
    /// A replica with two sources can be in two entries, and a series cannot come twice, so the worse of them stays.
    pub fn add(&mut self, replica: Option<ReplicaView>) {
        let trouble = |it: &ReplicaView| {
            (it.threads().iter().any(|(_, it)| it.state == ThreadState::Failed), it.lag_transactions)
        };
        self.mysql_replicas.extend(replica);
        self.mysql_replicas.sort_by(|a, b| (&a.address, trouble(b)).cmp(&(&b.address, trouble(a))));
        self.mysql_replicas.dedup_by(|a, b| a.address == b.address);
    }
}

impl Show for MySqlDetail {
    fn metrics() -> Vec<Metric<MySqlDetail>> {
        metrics()
    }

    fn relations() -> Vec<Relation<MySqlDetail>> {
        relations()
    }

    fn tables(&self) -> Vec<Table> {
        let headings = &["Replica", "Receiver", "Applier", "Transactions behind>", "Link>", "Delay>", "Applying>"];
        vec![Table { headings, rows: self.mysql_replicas.iter().map(row).collect() }]
    }
}

#[rustfmt::skip]
fn metrics() -> Vec<Metric<MySqlDetail>> { vec![
    gauge("mysql_replica_thread_status", &["replica", "thread", "state"],
        "1 for the state of a MySQL or MariaDB replica's receiver and applier: running, connecting, stopped or failed.",
        |p, out| for r in &p.mysql_replicas { for (name, thread) in r.threads() { for state in ThreadState::VARIANTS {
            out.count(&[&r.address, name, state.into()], Some((*state == thread.state).into()));
        }}}),
    gauge("mysql_replica_error_number", &["replica", "thread"],
        "The number of that thread's last error. Absent if it has none.",
        |p, out| for r in &p.mysql_replicas { for (name, thread) in r.threads() { out.count(&[&r.address, name], thread.error_number) } }),
    gauge("mysql_replica_lag_transactions", &["replica"],
        "The source's transactions that the replica has not applied. Absent unless it follows by GTID.",
        |p, out| p.mysql_replicas.iter().for_each(|r| out.count(&[&r.address], r.lag_transactions))),
    gauge("mysql_replica_lag_part_seconds", &["replica", "part"],
        "The parts of a replica's lag that the link, its configured delay and its applier hold.",
        |p, out| for r in &p.mysql_replicas { for (part, time) in r.parts() { out.value(&[&r.address, part], time) } }),
]}

#[rustfmt::skip]
fn relations() -> Vec<Relation<MySqlDetail>> { vec![
    relation("mysql_replicas", "a MySQL or MariaDB replica",
        "replica TEXT, receiver TEXT, receiver_error INT, applier TEXT, applier_error INT, lag_transactions INT, link_seconds REAL, delay_seconds REAL, applier_seconds REAL",
        |p, row| for r in &p.mysql_replicas {
            row(json!([r.address, r.receiver.state, r.receiver.error_number, r.applier.state, r.applier.error_number, r.lag_transactions, r.link_seconds, r.delay_seconds, r.applier_seconds]));
        }),
]}

fn row(replica: &ReplicaView) -> Vec<String> {
    let thread = |(_, Thread { state, error_number })| match error_number {
        Some(number) => format!("{state}, error {number}"),
        None => state.to_string(),
    };
    let mut cells = vec![plain(&replica.address).into_owned()];
    cells.extend(replica.threads().map(thread));
    cells.push(or_unknown(replica.lag_transactions, grouped));
    cells.extend(replica.parts().map(|(_, time)| or_unknown(time, seconds)));
    cells
}
