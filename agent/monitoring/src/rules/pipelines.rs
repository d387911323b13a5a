//! Alerts on any pipeline, whatever it runs on.

use indoc::formatdoc;

use super::firing::of_alert;
use super::recording::*;
use crate::builder::promql::{Series, max};
use crate::builder::rule::Alert;
use crate::merge::{HELD_STATUS, NEWEST_RUN, left_behind};
use crate::queries::*;

/// The pipelines for which a status that matches stands.
pub fn with_status(matcher: &str) -> String {
    STATUS.metric.derived(format!("{CLAIMED_STATUS}{{{matcher}}}")).by(PIPELINE)
}

/// The last values of the agents that are down, replaying or gone. Their silence is no evidence of recovery.
/// One that has left service discovery gets the time of a rollout, since its node may have been retired.
pub fn of_absent_agents(series: Series) -> String {
    formatdoc! {"
        (
          {last} and on (job, instance) (
            ({READY} == 0 or up == 0) and on (job, instance) max_over_time({READY}[15m]) == 1
            or last_over_time({READY}[5m]) unless on (instance) {READY}
            or {POLLING_STOPPED}
          )
        )",
        last = series.last("1h"),
    }
}

/// The pipelines whose newest run, across all agents, ended in a way that matches.
fn with_last_run(matcher: &str) -> String {
    let ended = formatdoc! {"
        {outcome} == 1
        and on ({WITNESS}) {NEWEST_RUN}",
        outcome = LAST_RUN.metric.of(matcher).last("1h"),
    };
    LAST_RUN.metric.derived(ended).by(PIPELINE)
}

/// The pipelines for which a status that matches was lately given by an agent that is away.
pub fn last_said(matcher: &str) -> String {
    STATUS.metric.derived(of_absent_agents(max(EXPORTED_STATUS).of(matcher))).by(PIPELINE)
}

pub fn all() -> Vec<Alert> {
    vec![
        lag_over_objective(),
        stalled(),
        falling_behind(),
        unobserved(),
        sync_missed(),
        sync_failed(),
        sync_cancelled(),
        sync_empty(),
        error_loop(),
    ]
}

fn lag_over_objective() -> Alert {
    let unrecovered = formatdoc! {r#"
        {last}
          and {in_trouble}
          unless {MERGED_LAG}
        or {of_absent} > ({MERGED_LAG_OBJECTIVE} or 0 * {last})"#,
        last = LAG.derived(of_alert("LaglineLagOverObjective")).by(PIPELINE),
        in_trouble = with_status(IN_TROUBLE),
        of_absent = LAG.derived(of_absent_agents(LAG.all())).by(PIPELINE),
    };
    Alert {
        comment: "It goes on firing while a pipeline in trouble has no known lag, and while its agent is away.",
        name: "LaglineLagOverObjective",
        expr: format!("{MERGED_LAG} > {MERGED_LAG_OBJECTIVE}"),
        wait: Some("1m"),
        hold: Some(unrecovered),
        severity: "critical",
        summary: "A pipeline's lag is over its objective.",
        description: "<pipeline> was last {{ $value | humanizeDuration }} behind, which is over its objective.",
        ..Alert::default()
    }
}

fn stalled() -> Alert {
    // A restart of a minute can show for a scrape interval longer, which the wait covers.
    let expr = formatdoc! {r#"
        {stalled}
        or {silent}
        unless on ({PIPELINE}) (
          {HELD_STATUS}{{status="silent"}}
          and on ({WITNESS}) time() - {since} < 75
          unless on ({WITNESS}) time() - {last_event} > 120
        )"#,
        stalled = with_status(r#"status="stalled""#),
        silent = with_status(r#"status="silent""#),
        since = STATUS_SINCE.all().last("2m"),
        last_event = LAST_EVENT.all().last("2m"),
    };
    // On Kubernetes the status goes with the pod, and only the run's outcome stays.
    let unrecovered = formatdoc! {"
        {stopped}
        or {FAILING}
        or {of_absent}
        or {unfinished}",
        stopped = with_status(r#"status=~"stalled|silent""#),
        of_absent = last_said(r#"status=~"failed|stalled|silent""#),
        unfinished = LAST_RUN.metric.derived(left_behind(r#"outcome!="completed""#)).by(PIPELINE),
    };
    Alert {
        comment: "Without the status label, so that going from silent to stalled is one alert.
                  A service that has only just shut down is given time to come back.
                  It goes on firing if the run then fails, and while its agent is away.",
        name: "LaglinePipelineStalled",
        expr,
        wait: Some("30s"),
        hold: Some(unrecovered),
        severity: "critical",
        summary: "A pipeline is stalled or silent.",
        description: "<pipeline> has stopped.",
        ..Alert::default()
    }
}

fn falling_behind() -> Alert {
    const NOT_CAUGHT_UP: &str = r#"status=~"stalled|silent|falling_behind|catching_up""#;
    Alert {
        comment: "A spell of catching up neither restarts the wait nor resolves it.",
        name: "LaglinePipelineFallingBehind",
        expr: formatdoc! {r#"
            {behind}
            and on ({PIPELINE}) max_over_time({CLAIMED_STATUS}{{status="falling_behind"}}[5m])"#,
            behind = with_status(r#"status=~"falling_behind|catching_up""#),
        },
        wait: Some("15m"),
        hold: Some(format!("{}\nor {}", with_status(NOT_CAUGHT_UP), last_said(NOT_CAUGHT_UP))),
        severity: "warning",
        summary: "A pipeline is not keeping up.",
        description: "<pipeline> has been over its objective, or losing ground, for at least 15 minutes.",
        ..Alert::default()
    }
}

fn unobserved() -> Alert {
    Alert {
        comment: "Either a poller cannot see it, or it is expected and has had no status for 10 minutes in all.
                  It pages sooner if its status has vanished with its pod or its node, and not just turned unknown.
                  That goes by status, because lagline_pipeline_info outlives the pod. Nothing sees a sync between its runs.
                  A slot that is polled is observed, even while it proves nothing, as with an idle Debezium.
                  One that has vanished with its agent has that agent as its instance, until it is seen again.",
        name: "LaglinePipelineUnobserved",
        expr: formatdoc! {r#"
            {unobserved}
            unless on ({PIPELINE}) {EXPORTED_STATUS}{{status!~"unknown|standby|failed"}}
            or on ({PIPELINE}) (
              ({LOST_WITH_AGENT} and on ({PIPELINE}) {MERGED_EXPECTED_SINCE} or on ({PIPELINE}) {MERGED_EXPECTED_SINCE})
              and on ({PIPELINE}) (
                last_over_time({EXPECTED_SINCE}[2m] offset 510s)
                unless on ({PIPELINE}) last_over_time({observed}[10m])
                or last_over_time({observed}[10m])
                unless on ({PIPELINE}) last_over_time({observed}[20s])
                unless on ({WITNESS}) {EXPORTED_STATUS}
                unless on (job, instance) {READY} == 0
              )
              unless on ({PIPELINE}) max_over_time({SLOT_ACTIVE}[10m])
              unless on ({PIPELINE}) {MERGED_SUCCESS_OBJECTIVE}
            )"#,
            unobserved = UNOBSERVED.all().by(PIPELINE),
            observed = format!("{EXPORTED_STATUS}{{{OBSERVED}}}"),
        },
        wait: Some("90s"),
        hold: Some(formatdoc! {"
            {of_absent}
            or {LOST_WITH_AGENT} and on (instance) (up == 0 or {POLLING_STOPPED})
            or {LOST_WITH_AGENT} and on ({PIPELINE}) {MERGED_EXPECTED_SINCE}
            unless on ({PIPELINE}) ({SLOTS_ACTIVE} or {MERGED_SUCCESS_OBJECTIVE})",
            of_absent = UNOBSERVED.derived(of_absent_agents(UNOBSERVED.all())).by(PIPELINE),
        }),
        severity: "critical",
        summary: "No agent can tell how a pipeline is doing.",
        description: "<pipeline> should be seen, but no agent can tell how it is doing.",
        ..Alert::default()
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
        ..Alert::default()
    }
}

fn sync_failed() -> Alert {
    Alert {
        name: "LaglineSyncFailed",
        expr: with_last_run(r#"outcome="failed""#),
        wait: Some("1m"),
        severity: "warning",
        summary: "A sync's last run failed.",
        description: "The last run of <pipeline> failed.",
        ..Alert::default()
    }
}

fn sync_cancelled() -> Alert {
    Alert {
        comment: "A scheduler's timeout ends a run in this way.",
        name: "LaglineSyncCancelled",
        expr: with_last_run(r#"outcome="cancelled""#),
        wait: Some("1m"),
        severity: "warning",
        summary: "A sync's last run was cancelled.",
        description: "The last run of <pipeline> was stopped before it completed.",
        ..Alert::default()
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
        ..Alert::default()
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
        ..Alert::default()
    }
}
