//! Alerts on the faults of particular systems.

use indoc::formatdoc;

use super::pipelines::{last_said, of_absent_agents, with_status};
use crate::builder::promql::{Metric, Series};
use crate::builder::rule::{Alert, Hold};
use crate::queries::*;

pub fn all() -> Vec<Alert> {
    vec![
        slot_lost(),
        slot_headroom_low(),
        subscription_failed(),
        replica_failed(),
        oplog_lost(),
        oplog_headroom_low(),
        position_lost(),
        deploy_stuck(),
        connector_failed(),
        records_lost(),
        retention_headroom_low(),
        arrangement_unmerged(),
        arrangement_uncompacted(),
    ]
}

fn with_finding(code: &str) -> String {
    format!("{} > 0", FINDINGS.of(&format!(r#"code="{code}""#)).last("2m").by(PIPELINE))
}

/// A fault that an agent has reported does not end with that agent.
fn while_agent_is_away(metric: Metric, fault: Series, labels: &str) -> Option<Hold> {
    Some(Hold {
        unrecovered: metric.derived(format!("1 == {}", of_absent_agents(fault.clone()))).by(labels),
        unmerged: format!("{} == 1", fault.by(labels)),
    })
}

fn slot_lost() -> Alert {
    let gone = formatdoc! {"
        (
          {state}
          or on ({PIPELINE}) last_over_time({state}[2m])
        ) == 1",
        state = SLOT_STATE.metric.of(SLOT_GONE),
    };
    Alert {
        comment: "",
        name: "LaglineSlotLost",
        expr: SLOT_STATE.metric.derived(gone).by(&format!("{PIPELINE}, slot")),
        wait: Some("1m"),
        hold: while_agent_is_away(SLOT_STATE.metric, SLOT_STATE.metric.of(SLOT_GONE), &format!("{PIPELINE}, slot")),
        severity: "critical",
        summary: "A replication slot is lost or missing.",
        description: "The slot {{ $labels.slot }} of <pipeline> is lost or does not exist.<cause>",
    }
}

fn slot_headroom_low() -> Alert {
    let headroom = format!("clamp_min({}, 0)", SLOT_HEADROOM.all().last("2m"));
    let share = format!("{headroom}\n/ ({headroom} + {})", SLOT_RETAINED.all().last("2m"));
    Alert {
        comment: "The safe size goes negative before the slot is lost.",
        name: "LaglineSlotHeadroomLow",
        expr: format!("{} < 0.25", SLOT_HEADROOM.derived(share).by(&format!("{PIPELINE}, slot"))),
        wait: Some("3m"),
        hold: None,
        severity: "critical",
        summary: "A replication slot is close to being lost.",
        description: "The slot {{ $labels.slot }} of <pipeline> has {{ $value | humanizePercentage }} \
                      of its WAL allowance left.<cause>",
    }
}

fn oplog_lost() -> Alert {
    Alert {
        comment: "",
        name: "LaglineOplogLost",
        expr: format!("{} == 1", OPLOG_LOST.all().last("2m").by(PIPELINE)),
        wait: Some("30s"),
        hold: while_agent_is_away(OPLOG_LOST, OPLOG_LOST.all(), PIPELINE),
        severity: "critical",
        summary: "A source's oplog has rolled past the checkpoint.",
        description: "The oplog no longer holds the changes that <pipeline> needs to go on.<cause>",
    }
}

fn oplog_headroom_low() -> Alert {
    let share = format!("{}\n/ {}", OPLOG_HEADROOM.all().last("2m"), OPLOG_WINDOW.all().last("2m"));
    let shrinking =
        format!("{} < {}", OPLOG_HEADROOM.all().last("2m"), OPLOG_HEADROOM.all().over("max_over_time", "1d"));
    let share = format!("{share}\nand {shrinking}");
    Alert {
        comment: "An oplog that is not yet full discards nothing, so its headroom never falls.",
        name: "LaglineOplogHeadroomLow",
        expr: format!("{} < 0.25", OPLOG_HEADROOM.derived(share).by(PIPELINE)),
        wait: Some("2m"),
        hold: None,
        severity: "critical",
        summary: "A source's oplog is close to rolling past the checkpoint.",
        description: "Only {{ $value | humanizePercentage }} of the oplog is older than the checkpoint of <pipeline>.<cause>",
    }
}

fn position_lost() -> Alert {
    Alert {
        comment: "A poller of the source sees the lost slot or oplog itself, and those have their own alerts.",
        name: "LaglinePositionLost",
        expr: formatdoc! {"
            {failed}
            and on ({PIPELINE}) {system}
            unless on ({PIPELINE}) {oplog} == 1
            unless on ({PIPELINE}) {slot} == 1",
            failed = with_status(r#"status="failed""#),
            system = INFO.of(r#"system="powersync""#).last("2m"),
            oplog = OPLOG_LOST.all().last("2m"),
            slot = SLOT_STATE.metric.of(SLOT_GONE).last("2m"),
        },
        wait: Some("1m"),
        hold: None,
        severity: "critical",
        summary: "PowerSync has lost its place in its source.",
        description: "The clients of <pipeline> see old data until a new snapshot has ended.<cause>",
    }
}

fn deploy_stuck() -> Alert {
    Alert {
        comment: "PowerSync waits up to two minutes between attempts, and one that works clears its error only later.",
        name: "LaglineDeployStuck",
        expr: format!(
            "{} > 300\nor {} > 900",
            DEPLOY_FAILING.all().last("1m").by(PIPELINE),
            DEPLOY_STILL.all().last("1m").by(PIPELINE)
        ),
        wait: None,
        hold: None,
        severity: "critical",
        summary: "New sync rules keep failing, or their snapshot does not move.",
        description: "The new sync rules of <pipeline> have got no further for {{ $value | humanizeDuration }}.",
    }
}

fn subscription_failed() -> Alert {
    let with_cause = |failed: String| {
        formatdoc! {"
            {failed}
            and on ({PIPELINE}) {cause}
            and on ({PIPELINE}) {system}",
            cause = CAUSE.of(r#"side="storage""#).last("2m"),
            system = INFO.of(r#"system="postgres""#).last("2m"),
        }
    };
    Alert {
        comment: "The other way in which Postgres fails is a lost slot, which is on the source's side.",
        name: "LaglineSubscriptionFailed",
        expr: with_cause(with_status(r#"status="failed""#)),
        wait: Some("1m"),
        hold: Some(Hold {
            unrecovered: last_said(r#"status="failed""#),
            unmerged: with_cause(format!("{} == 1", STATUS.metric.of(r#"status="failed""#).by(PIPELINE))),
        }),
        severity: "critical",
        summary: "A subscription was disabled by an error, or is missing.",
        description: "The subscription of <pipeline> will apply nothing until somebody acts.<cause>",
    }
}

fn replica_failed() -> Alert {
    let (failed, labels) = (REPLICA_THREAD.of(r#"state="failed""#), format!("{PIPELINE}, replica"));
    Alert {
        comment: "The wait lets a tool that manages the servers give the replica another source.",
        name: "LaglineReplicaFailed",
        expr: format!("{} == 1", failed.clone().last("2m").by(&labels)),
        wait: Some("1m"),
        hold: while_agent_is_away(REPLICA_THREAD, failed, &labels),
        severity: "critical",
        summary: "A MySQL or MariaDB replica has stopped with an error.",
        description: "The replica {{ $labels.replica }} of <pipeline> will not catch up until somebody acts.<cause>",
    }
}

fn connector_failed() -> Alert {
    Alert {
        comment: "The wait lets an operator restart it, or a deployment make it anew.",
        name: "LaglineConnectorFailed",
        expr: format!("{} == 1", CONNECTOR_FAILED.all().last("2m").by(&format!("{PIPELINE}, connector"))),
        wait: Some("1m"),
        hold: while_agent_is_away(CONNECTOR_FAILED, CONNECTOR_FAILED.all(), &format!("{PIPELINE}, connector")),
        severity: "critical",
        summary: "A connector or one of its tasks has failed.",
        description: "The connector {{ $labels.connector }} of <pipeline> has failed, or does not exist.<cause>",
    }
}

fn records_lost() -> Alert {
    Alert {
        comment: "A consumer that comes back skips what was deleted, and looks healthy, so this fires for an hour.",
        name: "LaglineRecordsLost",
        expr: format!("time() - {} < 3600", GROUP_LAST_LOSS.all().last("15m").by(&format!("{PIPELINE}, group"))),
        wait: None,
        hold: None,
        severity: "critical",
        summary: "Kafka has deleted records that a group had not read.",
        description: "The group {{ $labels.group }} of <pipeline> has lost records to retention.",
    }
}

fn retention_headroom_low() -> Alert {
    Alert {
        comment: "",
        name: "LaglineRetentionHeadroomLow",
        expr: format!("{} < 0.25", GROUP_HEADROOM.all().last("2m").by(&format!("{PIPELINE}, group"))),
        wait: Some("2m"),
        hold: None,
        severity: "critical",
        summary: "Kafka is close to deleting records that a group has not read.",
        description: "The oldest record that the group {{ $labels.group }} of <pipeline> owes has \
                      {{ $value | humanizePercentage }} of its retention left.<cause>",
    }
}

fn arrangement_unmerged() -> Alert {
    Alert {
        comment: "",
        name: "LaglineArrangementUnmerged",
        expr: with_finding("unmerged"),
        wait: Some("10m"),
        hold: None,
        severity: "warning",
        summary: "An arrangement's batches are not being merged.",
        description: "<pipeline> has an arrangement with far more batches than its records call for.",
    }
}

fn arrangement_uncompacted() -> Alert {
    Alert {
        comment: "A healthy arrangement can look like this until its next large merge, so the wait is long.",
        name: "LaglineArrangementUncompacted",
        expr: with_finding("uncompacted"),
        wait: Some("1h"),
        hold: None,
        severity: "warning",
        summary: "An arrangement may be keeping its whole history.",
        description: "<pipeline> has an arrangement that keeps growing, and that no merge shrinks.",
    }
}
