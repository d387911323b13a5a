//! Alerts on pipelines.

use indoc::formatdoc;

use super::recording::*;
use crate::monitoring::builder::rule::Alert;
use crate::monitoring::queries::*;

/// The pipelines for which a status that matches stands.
fn with_status(matcher: &str) -> String {
    STATUS.metric.derived(format!("{CLAIMED_STATUS}{{{matcher}}}")).by(PIPELINE)
}

fn with_finding(code: &str) -> String {
    format!("{} > 0", FINDINGS.of(&format!(r#"code="{code}""#)).last("2m").by(PIPELINE))
}

pub fn all() -> Vec<Alert> {
    vec![
        lag_over_objective(),
        stalled(),
        falling_behind(),
        unobserved(),
        sync_missed(),
        sync_failed(),
        sync_empty(),
        slot_lost(),
        slot_headroom_low(),
        error_loop(),
        arrangement_unmerged(),
        arrangement_uncompacted(),
    ]
}

fn lag_over_objective() -> Alert {
    Alert {
        comment: "A reported lag expires between slow batches. The fallback keeps that from restarting the wait.",
        name: "LaglineLagOverObjective",
        expr: formatdoc! {"
            (
              {MERGED_LAG}
              or {recent}
            )
            > {MERGED_LAG_OBJECTIVE}",
            recent = LAG.all().last("2m").by(PIPELINE),
        },
        wait: Some("5m"),
        severity: "critical",
        summary: "A pipeline's lag is over its objective.",
        description: "<pipeline> was last {{ $value | humanizeDuration }} behind, which is over its objective.",
    }
}

fn stalled() -> Alert {
    Alert {
        comment: "Without the status label, so that going from silent to stalled is one alert.",
        name: "LaglinePipelineStalled",
        expr: with_status(r#"status=~"stalled|silent""#),
        wait: Some("1m"),
        severity: "critical",
        summary: "A pipeline is stalled or silent.",
        description: "<pipeline> has a backlog that it is not committing, or has stopped showing life.",
    }
}

fn falling_behind() -> Alert {
    Alert {
        comment: "",
        name: "LaglinePipelineFallingBehind",
        expr: with_status(r#"status="falling_behind""#),
        wait: Some("15m"),
        severity: "warning",
        summary: "A pipeline's lag keeps rising.",
        description: "<pipeline> has been falling behind for 15 minutes.",
    }
}

fn unobserved() -> Alert {
    Alert {
        comment: "By status, because lagline_pipeline_info outlives the pod. Nothing sees a sync between its runs.",
        name: "LaglinePipelineUnobserved",
        expr: formatdoc! {"
            {MERGED_EXPECTED_SINCE}
            unless on ({PIPELINE}) {CLAIMED_STATUS}{{{OBSERVED}}}
            unless on ({PIPELINE}) {MERGED_SUCCESS_OBJECTIVE}"
        },
        wait: Some("10m"),
        severity: "critical",
        summary: "No agent can tell how an expected pipeline is doing.",
        description: "<pipeline> is expected, but no agent has seen it at work for 10 minutes.",
    }
}

fn sync_missed() -> Alert {
    Alert {
        comment: "One that has never succeeded is timed from when it was first expected.",
        name: "LaglineSyncMissed",
        expr: formatdoc! {"
            time() - (
              {MERGED_LAST_SUCCESS}
              or {MERGED_EXPECTED_SINCE}
            )
            > {MERGED_SUCCESS_OBJECTIVE}"
        },
        wait: Some("5m"),
        severity: "critical",
        summary: "A sync has not completed in time.",
        description: "<pipeline> has had no completed run on record for {{ $value | humanizeDuration }}.",
    }
}

fn sync_failed() -> Alert {
    let failed = formatdoc! {"
        {outcome} == 1
        and on ({WITNESS}) {NEWEST_RUN}",
        outcome = LAST_RUN.metric.of(r#"outcome="failed""#).last("1h"),
    };
    Alert {
        comment: "",
        name: "LaglineSyncFailed",
        expr: LAST_RUN.metric.derived(failed).by(PIPELINE),
        wait: Some("1m"),
        severity: "warning",
        summary: "A sync's last run failed.",
        description: "The last run of <pipeline> failed.",
    }
}

fn sync_empty() -> Alert {
    Alert {
        comment: "A count is held only while its whole run is missing, or it could pass for that of a later,
                  uncounted run.",
        name: "LaglineSyncEmpty",
        expr: formatdoc! {"
            max by ({PIPELINE}) (
              (
                lagline_last_run_records
                or (last_over_time(lagline_last_run_records[2m]) unless {LAST_RUN_END})
              ) == 0
              and on ({WITNESS}) {completed} == 1
              and on ({WITNESS}) {NEWEST_RUN}
            )",
            completed = LAST_RUN.metric.of(r#"outcome="completed""#).last("2m"),
        },
        wait: Some("5m"),
        severity: "warning",
        summary: "A sync's last run committed nothing.",
        description: "The last run of <pipeline> completed without committing a record.",
    }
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
        severity: "critical",
        summary: "A replication slot is lost or missing.",
        description: "The slot {{ $labels.slot }} of <pipeline> is lost or does not exist.",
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
        severity: "critical",
        summary: "A replication slot is close to being lost.",
        description: "The slot {{ $labels.slot }} of <pipeline> has {{ $value | humanizePercentage }} \
                      of its WAL allowance left.",
    }
}

fn error_loop() -> Alert {
    let errors = |range| ERRORS.all().over("increase", range).by(PIPELINE);
    Alert {
        comment: "The short range lets a single burst pass before the wait is over.",
        name: "LaglineErrorLoop",
        expr: format!("{} >= 5\nand {} > 0", errors("15m"), errors("5m")),
        wait: Some("10m"),
        severity: "warning",
        summary: "A pipeline keeps reporting errors.",
        description: "<pipeline> has been reporting errors for 10 minutes.",
    }
}

fn arrangement_unmerged() -> Alert {
    Alert {
        comment: "",
        name: "LaglineArrangementUnmerged",
        expr: with_finding("unmerged"),
        wait: Some("10m"),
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
        severity: "warning",
        summary: "An arrangement may be keeping its whole history.",
        description: "<pipeline> has an arrangement that keeps growing, and that no merge shrinks.",
    }
}
