//! Alerts on the faults of particular systems.

use indoc::formatdoc;

use super::firing::of_alert;
use super::pipelines::{last_said, of_absent_agents, with_status};
use crate::builder::promql::{Metric, Series};
use crate::builder::rule::Alert;
use crate::queries::*;

pub fn all() -> Vec<Alert> {
    vec![
        slot_lost(),
        slot_headroom_low(),
        wal_unbounded(),
        old_transaction(),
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
fn while_agent_is_away(metric: Metric, fault: Series, labels: &str) -> Option<String> {
    Some(metric.derived(format!("1 == {}", of_absent_agents(fault))).by(labels))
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
        name: "LaglineSlotLost",
        part: Some("slot"),
        expr: SLOT_STATE.metric.derived(gone).by(&format!("{PIPELINE}, slot")),
        wait: Some("1m"),
        hold: while_agent_is_away(SLOT_STATE.metric, SLOT_STATE.metric.of(SLOT_GONE), &format!("{PIPELINE}, slot")),
        severity: "critical",
        summary: "A replication slot is lost or missing.",
        description: "The slot {{ $labels.slot }} of <pipeline> is lost or does not exist.",
        ..Alert::default()
    }
}

fn slot_headroom_low() -> Alert {
    let headroom = format!("clamp_min({}, 0)", SLOT_HEADROOM.all().last("2m"));
    let share = format!("{headroom}\n/ ({headroom} + {})", SLOT_RETAINED.all().last("2m"));
    Alert {
        comment: "The safe size goes negative before the slot is lost.",
        name: "LaglineSlotHeadroomLow",
        part: Some("slot"),
        expr: format!("{} < 0.25", SLOT_HEADROOM.derived(share).by(&format!("{PIPELINE}, slot"))),
        wait: Some("3m"),
        severity: "critical",
        summary: "A replication slot is close to being lost.",
        description: "The slot {{ $labels.slot }} of <pipeline> has {{ $value | humanizePercentage }} \
                      of its WAL allowance left.",
        ..Alert::default()
    }
}

fn wal_unbounded() -> Alert {
    Alert {
        comment: "The agent judges this, since it knows a job's slot between its runs from one that is left behind.",
        name: "LaglineWalUnbounded",
        expr: with_finding("wal_unbounded"),
        wait: Some("5m"),
        severity: "warning",
        summary: "A slot holds ever more WAL, and no limit is set.",
        description: "A slot of <pipeline> holds ever more WAL. Without max_slot_wal_keep_size, it will fill the disk.",
        ..Alert::default()
    }
}

fn old_transaction() -> Alert {
    Alert {
        name: "LaglineOldTransaction",
        expr: with_finding("old_transaction"),
        wait: Some("5m"),
        severity: "warning",
        summary: "An old transaction holds back a slot.",
        description: "A slot of <pipeline> cannot free its WAL, because a transaction has been open for too long.",
        ..Alert::default()
    }
}

fn oplog_lost() -> Alert {
    Alert {
        name: "LaglineOplogLost",
        expr: format!("{} == 1", OPLOG_LOST.all().last("2m").by(PIPELINE)),
        wait: Some("30s"),
        hold: while_agent_is_away(OPLOG_LOST, OPLOG_LOST.all(), PIPELINE),
        severity: "critical",
        summary: "A source's oplog has rolled past the checkpoint.",
        description: "The oplog no longer holds the changes that <pipeline> needs to go on.",
        ..Alert::default()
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
        severity: "critical",
        summary: "A source's oplog is close to rolling past the checkpoint.",
        description: "Only {{ $value | humanizePercentage }} of the oplog is older than the checkpoint of <pipeline>.",
        ..Alert::default()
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
        severity: "critical",
        summary: "PowerSync has lost its place in its source.",
        description: "The clients of <pipeline> see old data until a new snapshot has ended.",
        ..Alert::default()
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
        severity: "critical",
        summary: "New sync rules keep failing, or their snapshot does not move.",
        description: "The new sync rules of <pipeline> have got no further for {{ $value | humanizeDuration }}.",
        ..Alert::default()
    }
}

fn subscription_failed() -> Alert {
    Alert {
        comment: "The other way in which Postgres fails is a lost slot, which is on the source's side.",
        name: "LaglineSubscriptionFailed",
        expr: formatdoc! {"
            {failed}
            and on ({PIPELINE}) {cause}
            and on ({PIPELINE}) {system}",
            failed = with_status(r#"status="failed""#),
            cause = CAUSE.of(r#"side="storage""#).last("2m"),
            system = INFO.of(r#"system="postgres""#).last("2m"),
        },
        wait: Some("1m"),
        hold: Some(last_said(r#"status="failed""#)),
        severity: "critical",
        summary: "A subscription was disabled by an error, or is missing.",
        description: "The subscription of <pipeline> will apply nothing until somebody acts.",
        ..Alert::default()
    }
}

fn replica_failed() -> Alert {
    let (failed, labels) = (REPLICA_THREAD.of(r#"state="failed""#), format!("{PIPELINE}, replica"));
    Alert {
        comment: "The wait lets a tool that manages the servers give the replica another source.",
        name: "LaglineReplicaFailed",
        part: Some("replica"),
        expr: format!("{} == 1", failed.clone().last("2m").by(&labels)),
        wait: Some("1m"),
        hold: while_agent_is_away(REPLICA_THREAD, failed, &labels),
        severity: "critical",
        summary: "A MySQL or MariaDB replica has stopped with an error.",
        description: "The replica {{ $labels.replica }} of <pipeline> will not catch up until somebody acts.",
    }
}

fn connector_failed() -> Alert {
    Alert {
        comment: "The wait lets an operator restart it, or a deployment make it anew.",
        name: "LaglineConnectorFailed",
        part: Some("connector"),
        expr: format!("{} == 1", CONNECTOR_FAILED.all().last("2m").by(&format!("{PIPELINE}, connector"))),
        wait: Some("1m"),
        hold: while_agent_is_away(CONNECTOR_FAILED, CONNECTOR_FAILED.all(), &format!("{PIPELINE}, connector")),
        severity: "critical",
        summary: "A connector or one of its tasks has failed.",
        description: "The connector {{ $labels.connector }} of <pipeline> has failed, or does not exist.",
    }
}

fn records_lost() -> Alert {
    let sign = || LOSS_SINCE.of(r#"code="records_lost""#);
    Alert {
        comment: "A consumer that comes back skips what was deleted, and looks healthy, so this fires for an hour,
                  or until the loss is acknowledged.",
        name: "LaglineRecordsLost",
        part: Some("group"),
        expr: formatdoc! {"
            time() - {lost} < 3600
            unless on ({PIPELINE}) (
              {signed}
              unless {sign}
              unless ({of_absent} and on ({PIPELINE}) {firing})
            )",
            lost = GROUP_LAST_LOSS.all().last("15m").by(&format!("{PIPELINE}, group")),
            signed = sign().last("1h").by(PIPELINE),
            firing = of_alert("LaglineRecordsLost"),
            sign = sign().by(PIPELINE),
            of_absent = LOSS_SINCE.derived(of_absent_agents(sign())).by(PIPELINE),
        },
        severity: "critical",
        summary: "Kafka has deleted records that a group had not read.",
        description: "The group {{ $labels.group }} of <pipeline> has lost records to retention.",
        ..Alert::default()
    }
}

fn retention_headroom_low() -> Alert {
    Alert {
        name: "LaglineRetentionHeadroomLow",
        part: Some("group"),
        expr: format!("{} < 0.25", GROUP_HEADROOM.all().last("2m").by(&format!("{PIPELINE}, group"))),
        wait: Some("2m"),
        severity: "critical",
        summary: "Kafka is close to deleting records that a group has not read.",
        description: "The oldest record that the group {{ $labels.group }} of <pipeline> owes has \
                      {{ $value | humanizePercentage }} of its retention left.",
        ..Alert::default()
    }
}

fn arrangement_unmerged() -> Alert {
    Alert {
        name: "LaglineArrangementUnmerged",
        expr: with_finding("unmerged"),
        wait: Some("10m"),
        severity: "warning",
        summary: "An arrangement's batches are not being merged.",
        description: "<pipeline> has an arrangement with far more batches than its records call for.",
        ..Alert::default()
    }
}

fn arrangement_uncompacted() -> Alert {
    Alert {
        comment: "A healthy arrangement can look like this until its next large merge, so the wait is long.",
        name: "LaglineArrangementUncompacted",
        expr: with_finding("uncompacted"),
        wait: Some("1h"),
        severity: "warning",
        summary: "An arrangement may be keeping its whole history.",
        description: "<pipeline> has an arrangement that keeps growing, and that no merge shrinks.",
        ..Alert::default()
    }
}
