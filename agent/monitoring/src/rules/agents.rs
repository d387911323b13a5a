//! Alerts on lagline itself.

use indoc::formatdoc;

use super::recording::{EXPECTED_COUNT, LAST_AGENTS, POLLING_STOPPED};
use crate::builder::rule::Alert;
use crate::queries::*;

pub fn all() -> Vec<Alert> {
    vec![
        input_down(),
        input_gaps(),
        state_not_writable(),
        config_invalid(),
        not_ready(),
        down(),
        absent(),
        expectations_gone(),
        rules_missing(),
    ]
}

/// Those that must page within three minutes, and so cannot wait for Prometheus's own interval.
pub fn urgent() -> Vec<Alert> {
    vec![polling_stopped(), hung(), left_out()]
}

fn polling_stopped() -> Alert {
    Alert {
        comment: "A central agent that has left service discovery has no up series, and the node agents hide its absence.",
        name: "LaglinePollingStopped",
        expr: format!("count by (job, instance) ({POLLING_STOPPED})"),
        wait: Some("2m"),
        severity: "critical",
        summary: "The agent that polled your systems is gone.",
        description: "No agent of the job {{ $labels.job }} polls what {{ $labels.instance }} did, so those pipelines are not watched.",
        ..Alert::default()
    }
}

fn hung() -> Alert {
    Alert {
        name: "LaglineAgentHung",
        expr: format!("last_over_time({HUNG}[2m]) == 1"),
        wait: Some("1m"),
        severity: "critical",
        summary: "An agent hangs.",
        description: "The agent at {{ $labels.instance }} answers, but has stopped judging its pipelines.",
        ..Alert::default()
    }
}

fn left_out() -> Alert {
    Alert {
        name: "LaglinePipelinesLeftOut",
        expr: format!("last_over_time({LEFT_OUT}[2m]) > 0"),
        wait: Some("1m"),
        severity: "critical",
        summary: "An agent has no room for some pipelines.",
        description: "The agent at {{ $labels.instance }} has no room for {{ $value }} of its pipelines, \
                      so they are not watched.",
        ..Alert::default()
    }
}

fn input_down() -> Alert {
    Alert {
        comment: "Work on a server is planned if all of its pipelines are muted.",
        name: "LaglineInputDown",
        expr: formatdoc! {"
            last_over_time({INPUT_UP}[2m]) == 0
            unless on (instance, input) (
              {polled}
              unless on (instance, input) ({polled} unless on ({PIPELINE}) {HELD_MUTE})
            )",
            polled = PIPELINE_INPUT_UP.all().last("2m"),
        },
        wait: Some("5m"),
        severity: "critical",
        summary: "An agent cannot read an input.",
        description: "The agent at {{ $labels.instance }} cannot read {{ $labels.input }}, \
                      so its pipelines are not watched.",
        ..Alert::default()
    }
}

fn input_gaps() -> Alert {
    Alert {
        name: "LaglineInputGaps",
        expr: format!("increase({INPUT_GAPS}[15m]) > 0"),
        severity: "warning",
        summary: "An agent lost some of its input.",
        description: "The agent at {{ $labels.instance }} lost part of {{ $labels.input }} before reading it, \
                      so counts may be low.",
        ..Alert::default()
    }
}

fn state_not_writable() -> Alert {
    Alert {
        name: "LaglineStateNotWritable",
        expr: format!("last_over_time({STATE_WRITABLE}[2m]) == 0"),
        wait: Some("5m"),
        severity: "warning",
        summary: "An agent cannot save its state.",
        description: "The agent at {{ $labels.instance }} cannot write to its state directory.",
        ..Alert::default()
    }
}

fn config_invalid() -> Alert {
    Alert {
        name: "LaglineConfigInvalid",
        expr: format!("last_over_time({CONFIG_VALID}[2m]) == 0"),
        wait: Some("5m"),
        severity: "warning",
        summary: "An agent's config file has errors.",
        description: "The agent at {{ $labels.instance }} rejected its config file, and is using an earlier one.",
        ..Alert::default()
    }
}

fn not_ready() -> Alert {
    Alert {
        name: "LaglineAgentNotReady",
        expr: format!("last_over_time({READY}[2m]) == 0"),
        wait: Some("10m"),
        severity: "critical",
        summary: "An agent is not getting through its replay.",
        description: "The agent at {{ $labels.instance }} has been replaying for 10 minutes, and shows no pipelines.",
        ..Alert::default()
    }
}

fn agents_down() -> String {
    agents_among("up == 0", "", "1d")
}

fn down() -> Alert {
    Alert {
        comment: "A target is known for an agent by what it has exported, whatever its job is called.",
        name: "LaglineAgentDown",
        expr: agents_down(),
        wait: Some("5m"),
        severity: "critical",
        summary: "An agent cannot be scraped.",
        description: "The agent at {{ $labels.instance }} has not answered for 5 minutes.",
        ..Alert::default()
    }
}

fn absent() -> Alert {
    Alert {
        comment: "LaglineAgentDown pages instead if one of the last agents is down, but not for one that was down before.",
        name: "LaglineAgentAbsent",
        expr: formatdoc! {"
            absent({BUILD_INFO})
            unless on () ({down} and on (job, instance) {LAST_AGENTS})",
            down = agents_down(),
        },
        wait: Some("5m"),
        severity: "critical",
        summary: "No agent is being scraped.",
        description: "Prometheus has had no metrics from any lagline agent for 5 minutes.",
        ..Alert::default()
    }
}

fn expectations_gone() -> Alert {
    Alert {
        comment: "A central agent that leaves service discovery has no up series,
                  and the node agents hide its absence.",
        name: "LaglineExpectationsGone",
        expr: formatdoc! {"
            max(last_over_time({EXPECTED_COUNT}[6h]))
            unless on () {EXPECTED_COUNT}
            and count({BUILD_INFO})"
        },
        wait: Some("10m"),
        severity: "warning",
        summary: "No agent expects any pipeline any more.",
        description: "Pipelines were expected until lately. Now none is, so one that is missing or late cannot page.",
        ..Alert::default()
    }
}

fn rules_missing() -> Alert {
    Alert {
        name: "LaglineRulesMissing",
        expr: format!("count({BUILD_INFO}) unless on () {HEARTBEAT}"),
        wait: Some("3m"),
        severity: "critical",
        summary: "lagline's recording rules are not being evaluated.",
        description: "The recording rules are missing, out of date or failing, so no alert of a pipeline can fire.",
        ..Alert::default()
    }
}
