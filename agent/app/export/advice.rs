//! The first things to check. The page, the terminal and the runbooks in `docs/alerts.md` all take them from here.

use lagline_core::view::PipelineView;
use lagline_core::{ErrorClass, Side, Status, Verdict};

/// Nothing for a pipeline that is not in trouble.
pub fn checks(view: &PipelineView) -> Vec<&'static str> {
    match &view.cause {
        Some(cause) if let Some(check) = cause.code.as_deref().and_then(of_code) => vec![check],
        Some(cause) => vec![of_side(cause.side), of_class(cause.class)],
        None if view.status == Status::FallingBehind => {
            of_status(view.status).into_iter().chain(of_verdict(view.bottleneck.verdict)).collect()
        }
        None => of_status(view.status).into_iter().collect(),
    }
}

const ROWS_DIFFER: &str =
    "The replica's rows differ from its source's. SHOW REPLICA STATUS names the row. Mend it, and run START REPLICA.";
const BINLOG_GONE: &str =
    "SHOW REPLICA STATUS says what the source could not send. If its binlog was purged, copy the replica afresh.";

/// For causes that a poller names itself, where the side and the class would send a person to the wrong place.
#[rustfmt::skip]
const BY_CODE: &[(&str, &str)] = &[
    ("1032", ROWS_DIFFER),
    ("1062", ROWS_DIFFER),
    ("1236", BINLOG_GONE),
    ("13114", BINLOG_GONE),
    ("applier_blocked", "Find the transaction, the backup or the LOCK TABLES on the replica that holds the lock."),
    ("applier_stopped", "Find out who stopped the replica's applier, and run START REPLICA."),
    ("applier_stuck", "Look at what the applier's threads are doing in SHOW PROCESSLIST on the replica, and at its disk."),
    ("connector_paused", "Find out who paused the connector, and resume it."),
    ("connector_stopped", "Find out who stopped the connector, and resume it."),
    ("missing_privilege", "Give lagline's role the grant that the reason names."),
    ("no_acknowledgement", "Check the brokers, the topic's in-sync replicas and any quota on the producer."),
    ("not_arriving", "Check that the pipeline runs, that it still carries this table, and that no lock at the destination holds it up."),
    ("no_commit", "Look for a write that never returns, at the destination or at the brokers. A thread dump of the consumer shows where it waits."),
    ("no_reply", "Check whether the consumer or standby is frozen, or waits for a lock. Then check the network between it and the server."),
    ("not_a_replica", "Give the server its source again. If it has been promoted, make the former source read-only."),
    ("open_transaction", "Find the producer whose transaction hangs, with kafka-transactions.sh."),
    ("receiver_stopped", "Find out who stopped the replica's receiver, and run START REPLICA."),
    ("records_lost", "Raise the topic's retention to stop further losses, and then copy the data afresh."),
    ("replay_stuck", "If pg_is_wal_replay_paused() is true on the standby, find out who paused replay, and resume it. Otherwise look for a query that holds replay up, and at recovery_min_apply_delay."),
    ("replica_stopped", "Find out who stopped the replica, and run START REPLICA. A server that has restarted may have skip_replica_start."),
    ("source_rewound", "Find out why the source was reset or restored. The replica may have transactions that it has lost, and may be skipping its new ones."),
    ("source_unlisted", "Add the server that the replica now follows to lagline's config."),
    ("subscription_disabled", "Find out who disabled the subscription, and enable it. Its slot keeps WAL until then."),
    ("task_gone", "Check that the worker can reach its brokers."),
];

fn of_code(code: &str) -> Option<&'static str> {
    BY_CODE.iter().find(|(known, _)| *known == code).map(|(_, check)| *check)
}

fn of_side(side: Option<Side>) -> &'static str {
    match side {
        Some(Side::Source) => "Look at the database or API that the pipeline reads, and at the network to it.",
        Some(Side::Storage) => "Look at the destination that the pipeline writes to, and at the network to it.",
        Some(Side::Process) => {
            "Look at the replicating program itself: its exit code, its limits, its config and its last deployment."
        }
        None => "The error does not name a side, so check both ends.",
    }
}

#[rustfmt::skip]
fn of_class(class: ErrorClass) -> &'static str {
    match class {
        ErrorClass::Unreachable => "Check whether the server is up or has failed over. Then check DNS, firewalls and network policies, from where the pipeline runs.",
        ErrorClass::Timeout => "Check the server's load and its slow queries. Then check whether a batch has outgrown the timeout.",
        ErrorClass::Denied => "Check whether a password, token or certificate has expired or been rotated, and whether the role has rights on new tables.",
        ErrorClass::Missing => "Check whether a table, publication or slot was dropped or renamed. If the position has left the source's log, the data must be copied afresh.",
        ErrorClass::Rejected => "Check recent schema changes and constraints. The same record usually fails on every retry, so a restart does not help.",
        ErrorClass::Conflict => "Look for long transactions that hold locks, and for a second copy of the pipeline.",
        ErrorClass::Exhausted => "Check memory, disk space, connection limits and API quotas.",
        ErrorClass::Config => "Check the last change to the pipeline's settings or sync rules.",
        ErrorClass::Crashed => "Read the lines just before the restart, and check whether the kernel killed the process for lack of memory.",
        ErrorClass::Killed => "Find out who sent the signal: a scheduler's timeout, an eviction, a deployment or a person.",
        ErrorClass::Unknown => "Read the error's message in the log.",
    }
}

#[rustfmt::skip]
fn of_status(status: Status) -> Option<&'static str> {
    match status {
        Status::Failed => Some("Read the end of the last run's log. If there is no error, check whether the process ran out of memory or was evicted."),
        Status::Stalled => Some("Look for locks or a full disk at the destination, and for a request to the source that never returns."),
        Status::Silent => Some("Check that the process is running, and can reach its source."),
        Status::FallingBehind => Some("Check for a bulk write at the source."),
        _ => None,
    }
}

fn of_verdict(verdict: Verdict) -> Option<&'static str> {
    match verdict {
        Verdict::Source => Some("Check the load on the source, and the network to it."),
        Verdict::Cpu => Some("Check CPU limits and throttling, and recent changes to transforms or sync rules."),
        Verdict::Storage => Some("Check the destination's write latency, locks and disk."),
        Verdict::None | Verdict::Unknown => None,
    }
}

#[test]
fn the_runbooks_give_the_same_advice() {
    use strum::VariantNames;

    fn table<T: VariantNames + serde::de::DeserializeOwned>(
        heading: &str,
        advice: fn(T) -> Option<&'static str>,
    ) -> String {
        let row = |word: &&str| {
            Some(format!("| `{word}` | {} |\n", advice(serde_json::from_value((*word).into()).unwrap())?))
        };
        format!("| {heading} | What to do |\n|---|---|\n{}", T::VARIANTS.iter().filter_map(row).collect::<String>())
    }
    let tables = [
        table("Side", |side| Some(of_side(Some(side)))) + &format!("| No side | {} |\n", of_side(None)),
        table("Class", |class| Some(of_class(class))),
        BY_CODE.iter().fold("| Code | What to do instead |\n|---|---|\n".to_owned(), |rows, (code, check)| {
            format!("{rows}| `{code}` | {check} |\n")
        }),
        table("Status, with no cause", of_status),
        table("Verdict, while it falls behind", of_verdict),
    ];
    lagline_monitoring::generated::assert_section("docs/alerts.md", &tables.join("\n"));
}
