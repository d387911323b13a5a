//! The recording rules. They merge agents as `merge` says, and also ride out missed scrapes and moves between nodes.

use indoc::formatdoc;

use crate::builder::indent;
use crate::builder::promql::{Series, Word};
use crate::builder::rule::Record;
use crate::merge::{self, HELD_EVIDENCE, HELD_LAG, HELD_STATUS, LEFT_BEHIND, NEWEST_RUN};
use crate::queries::*;

pub const EXPORTED_STATUS: &str = "instance_pipeline:lagline_status:exported";
pub const EXPECTED_COUNT: &str = "all:lagline_expected_pipelines:count";
const NEW_OBSERVERS: &str = "pipeline:lagline_new_observers:count";
pub const POLLING_STOPPED: &str = "instance:lagline_polling:stopped";
const POLLERS: &str = "job:lagline_polling_agents:count";
pub const LAST_AGENTS: &str = "instance:lagline_agent:last_seen";
pub const SLOTS_ACTIVE: &str = "instance_pipeline:lagline_slot_active:min";
pub const CLAIMED_STATUS: &str = "pipeline:lagline_status:claimed";
pub const MERGED_LAG: &str = "pipeline:lagline_lag_seconds:max";
pub const MERGED_LAG_OBJECTIVE: &str = "pipeline:lagline_lag_objective_seconds:min";
pub const MERGED_SUCCESS_OBJECTIVE: &str = "pipeline:lagline_success_objective_seconds:min";
pub const MERGED_EXPECTED_SINCE: &str = "pipeline:lagline_expected_since_timestamp_seconds:min";
pub const MERGED_LAST_SUCCESS: &str = "pipeline:lagline_last_success_timestamp_seconds:max";
pub const FAILING: &str = "pipeline:lagline_failed:current";
const AGENT_AWAY: &str = "instance:lagline_agent:away";
pub const LOST_WITH_AGENT: &str = "instance_pipeline:lagline_agent:away";

pub fn all() -> Vec<Record> {
    vec![
        exported_status(),
        held_evidence(),
        new_observers(),
        held_status(),
        slots_active(),
        overruled(),
        claimed_status(),
        held_lag(),
        overruled_lag(),
        lag(),
        lag_objective(),
        success_objective(),
        expected_since(),
        expected_count(),
        last_success(),
        newest_run(),
        runs_left_behind(),
        failing(),
        current_status(),
        over_objective(),
        pollers(),
        polling_stopped(),
        last_agents(),
        agent_away(),
        lost_with_agent(),
    ]
}

fn exported_status() -> Record {
    Record {
        comment: "What each agent says now. Nine in ten of the agents' series are 0, so only this rule reads them all.",
        name: EXPORTED_STATUS,
        expr: STATUS.metric.derived(format!("{} == 1", STATUS.metric)).by(&format!("job, {WITNESS}, status")),
        ..Record::default()
    }
}

fn held_evidence() -> Record {
    Record {
        comment: "What that rests on, through a missed scrape.",
        name: HELD_EVIDENCE,
        expr: EVIDENCE.derived(format!("{} == 1", EVIDENCE.all().last("2m"))).by(&format!("{WITNESS}, evidence")),
        ..Record::default()
    }
}

fn new_observers() -> Record {
    Record {
        comment: "Agents that have lately taken a pipeline over,
                  as when its pod moved or the agent came back at a new address.",
        name: NEW_OBSERVERS,
        expr: formatdoc! {"
            count by ({PIPELINE}) (
              {observed}
              unless on ({WITNESS})
              {observed} offset 5m
            )",
            observed = format!("{EXPORTED_STATUS}{{{OBSERVED}}}"),
        },
        ..Record::default()
    }
}

fn held_status() -> Record {
    let held = formatdoc! {"
        {EXPORTED_STATUS}
        or on ({WITNESS}) (
          {HELD_STATUS} and on ({WITNESS}) last_over_time({EXPORTED_STATUS}[2m])
          unless on ({PIPELINE}) {NEW_OBSERVERS}
        )"
    };
    Record {
        comment: "What each agent says.
                  One that has gone quiet keeps its last word for 2m, or until another takes over.",
        name: HELD_STATUS,
        expr: STATUS.metric.derived(held).by(&format!("{WITNESS}, status")),
        ..Record::default()
    }
}

fn polled() -> Series {
    INPUT_UP.of(r#"input=~"[a-z]+:.+""#)
}

fn pollers() -> Record {
    Record { name: POLLERS, expr: format!("count by (job) ({})", polled().by("job, instance")), ..Record::default() }
}

fn polling_stopped() -> Record {
    Record {
        comment:
            "Agents that polled within the last day and are away, with an input that no other agent of their job polls.
                  If the job has as many pollers as it has had for any 10 minutes, a rollout has removed that input.",
        name: POLLING_STOPPED,
        expr: formatdoc! {"
            count by (job, instance) ({earlier} unless on (job, input) {now})
            unless on (instance) {READY} == 1
            unless on (job) ({POLLERS} unless {POLLERS} < max_over_time(min_over_time({POLLERS}[10m])[1d:5m]))",
            earlier = polled().last("1d"),
            now = polled(),
        },
        ..Record::default()
    }
}

fn last_agents() -> Record {
    Record {
        comment: "The agents that are scraped. While there is none, those that were the last.",
        name: LAST_AGENTS,
        expr: format!("group by (job, instance) ({BUILD_INFO} or on () {LAST_AGENTS})"),
        ..Record::default()
    }
}

fn over_objective() -> Record {
    let rising = |state| format!("{} > 0", OBJECTIVE_SECONDS.of(state).over("irate", "3m").by(PIPELINE));
    Record {
        comment: "The seconds over the objective in each second, while there are any, weighed as in a cluster's report.
                  Against an agent that finds it within, that takes trouble that stands, in a pipeline that is no job.",
        name: OVER_OBJECTIVE,
        expr: formatdoc! {"
            {over}
            unless (
              {within}
              unless on ({PIPELINE}) (
                {CURRENT_STATUS}{{{NOT_RECOVERED}}} unless on ({PIPELINE}) {MERGED_SUCCESS_OBJECTIVE}
              )
            )
            unless on ({PIPELINE}) {HELD_MUTE}",
            over = rising(r#"state="over""#),
            within = rising(r#"state="within""#),
        },
        ..Record::default()
    }
}

fn agent_away() -> Record {
    Record {
        comment: "Agents that are gone, down or hung.",
        name: AGENT_AWAY,
        expr: formatdoc! {r#"
            group by (instance) (
              ({lately} or {FIRING}{{instance!=""}}) unless on (instance) {BUILD_INFO}
              or {POLLING_STOPPED}
              or {hung} == 1
            )"#,
            lately = BUILD_INFO.all().last("15m"),
            hung = HUNG.all().last("2m"),
        },
        ..Record::default()
    }
}

fn lost_with_agent() -> Record {
    Record {
        comment: "The pipelines that no agent has seen since the one that last did went away.
                  One that has paged stays here if the agent returns without it, or its alert would become another.",
        name: LOST_WITH_AGENT,
        expr: formatdoc! {"
            group by ({WITNESS}) (topk by ({PIPELINE}) (
              1,
              {LOST_WITH_AGENT} and on (instance) {AGENT_AWAY}
              or {LOST_WITH_AGENT} and on ({WITNESS}) {FIRING}{{instance!=\"\"}}
              or on ({PIPELINE}) {observed} and on (instance) {AGENT_AWAY}
            ))
            unless on ({PIPELINE}) ({observed} unless on (instance) {AGENT_AWAY})",
            observed = merge::status(OBSERVED),
        },
        ..Record::default()
    }
}

fn slots_active() -> Record {
    Record {
        comment: "It exists for an agent that polls the pipeline's slots, and is 1 if each has a consumer.",
        name: SLOTS_ACTIVE,
        expr: SLOT_ACTIVE.all().last("2m").by(WITNESS),
        ..Record::default()
    }
}

fn overruled() -> Record {
    Record {
        comment: "The statuses that give way to another agent's. docs/reference/status.md#witnesses gives the reasons.",
        name: OVERRULED,
        expr: merge::overruled(),
        ..Record::default()
    }
}

fn claimed_status() -> Record {
    Record {
        comment: "Every status that stands.",
        name: CLAIMED_STATUS,
        expr: STATUS.metric.derived(format!("{HELD_STATUS}\nunless {OVERRULED}")).by(&format!("{PIPELINE}, status")),
        ..Record::default()
    }
}

fn held_lag() -> Record {
    let held = formatdoc! {"
        {LAG}
        or (
          last_over_time({LAG}[2m])
          unless on ({WITNESS}) {unknown} == 1
          unless on ({PIPELINE}) {NEW_OBSERVERS}
        )",
        unknown = LAG_QUALITY.metric.of(r#"quality="unknown""#).last("2m"),
    };
    Record {
        comment: "Held like the status, but never once the agent itself has said that the lag is unknown.",
        name: HELD_LAG,
        expr: LAG.derived(held).by(WITNESS),
        ..Record::default()
    }
}

fn overruled_lag() -> Record {
    Record {
        comment: "The lags that give way to another agent's, as a poller's does to a log's that is within its resolution.",
        name: OVERRULED_LAG,
        expr: format!("{HELD_LAG}\nunless (\n{}\n)", indent(&merge::standing_lags(), 2)),
        ..Record::default()
    }
}

fn lag() -> Record {
    Record {
        comment: "The greatest lag that stands.",
        name: MERGED_LAG,
        expr: LAG.derived(format!("{HELD_LAG} unless {OVERRULED_LAG}")).by(PIPELINE),
        ..Record::default()
    }
}

fn lag_objective() -> Record {
    Record { name: MERGED_LAG_OBJECTIVE, expr: LAG_OBJECTIVE.all().last("5m").by(PIPELINE), ..Record::default() }
}

fn success_objective() -> Record {
    Record {
        name: MERGED_SUCCESS_OBJECTIVE,
        expr: SUCCESS_OBJECTIVE.all().last("5m").by(PIPELINE),
        ..Record::default()
    }
}

fn expected_since() -> Record {
    Record { name: MERGED_EXPECTED_SINCE, expr: EXPECTED_SINCE.all().last("5m").by(PIPELINE), ..Record::default() }
}

fn expected_count() -> Record {
    Record { name: EXPECTED_COUNT, expr: format!("count({EXPECTED_SINCE})"), ..Record::default() }
}

fn last_success() -> Record {
    Record {
        comment: "The node that ran a sync may be long gone when the next is due.
                  So this remembers its own value, which costs far less than a range of days.
                  What it remembers from before the pipeline was forgotten does not count.",
        name: MERGED_LAST_SUCCESS,
        expr: formatdoc! {"
            max by ({PIPELINE}) (
              (
                {exported}
                or {remembered} > time() - 8 * 86400
                or {remembered} and {MERGED_SUCCESS_OBJECTIVE}
              )
              unless on ({PIPELINE}) ({forgotten} unless {MERGED_LAST_SUCCESS} > {forgotten})
              or {LAST_SUCCESS}
            )",
            forgotten = FORGOTTEN.all().last("3h").by(PIPELINE),
            exported = LAST_SUCCESS.all().over("max_over_time", "1h"),
            remembered = format!("last_over_time({MERGED_LAST_SUCCESS}[3h])"),
        },
        ..Record::default()
    }
}

fn newest_run() -> Record {
    Record {
        comment: "The agent that saw the newest run.
                  The last success keeps an old failure from returning when a node goes.",
        name: NEWEST_RUN,
        expr: formatdoc! {"
            topk by ({PIPELINE}) (
              1, {ended}
            )
            unless (
              {ended}
              < on ({PIPELINE}) group_left () {MERGED_LAST_SUCCESS}
            )",
            ended = LAST_RUN_END.all().last("1h").by(WITNESS),
        },
        ..Record::default()
    }
}

fn runs_left_behind() -> Record {
    Record {
        comment: "How the newest run ended, where its pod has gone and no agent sees another.",
        name: LEFT_BEHIND,
        expr: LAST_RUN.metric.derived(merge::runs_left_behind()).by(&format!("{WITNESS}, outcome")),
        ..Record::default()
    }
}

fn failing() -> Record {
    Record {
        comment: "A failed run stops counting once another agent has seen a later one.
                  It still counts when its pod has gone, and has taken the status with it.",
        name: FAILING,
        expr: STATUS.metric.derived(merge::failed()).by(PIPELINE),
        ..Record::default()
    }
}

fn current_status() -> Record {
    let [("failed", ..), others @ .., ("standby", ..), ("unknown", ..)] = STATUS.words else {
        panic!("this rule puts failed first, and standby and unknown last")
    };
    let claimed = |(word, ..): &Word| format!(r#"or on ({PIPELINE}) {CLAIMED_STATUS}{{status="{word}"}}"#);
    let others: Vec<_> = others.iter().map(claimed).collect();
    Record {
        comment: "One series for each pipeline: the worst status, with standby and unknown only where there is no other.",
        name: CURRENT_STATUS,
        expr: formatdoc! {r#"
            label_replace({FAILING}, "status", "failed", "", "")
            {others}
            or on ({PIPELINE}) label_replace({completed}, "status", "finished", "", "")
            or on ({PIPELINE}) {CLAIMED_STATUS}{{status="standby"}}
            or on ({PIPELINE}) label_replace(
              max by ({PIPELINE}) ({CLAIMED_STATUS}), "status", "unknown", "", ""
            )"#,
            completed = LAST_RUN.metric.derived(merge::left_behind(r#"outcome="completed""#)).by(PIPELINE),
            others = others.join("\n"),
        },
        ..Record::default()
    }
}
