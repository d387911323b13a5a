//! When the alerts of pipelines fire and resolve. Recording rules decide that, and the alerts only read the result.
//!
//! With `for`, an alert could not learn that it is the second of an outage without starting its wait again, and Grafana
//! could not tell what is firing. So each alert has a condition, a time at which it is due, and then a series that fires.

use std::collections::BTreeMap;

use indoc::formatdoc;

use super::notifications::{LOST_POSITIONS, OUTAGES, SYMPTOMS};
use super::settings::{LABELS, LABELS_OF_PARTS, RETURNED};
use crate::builder::indent;
use crate::builder::rule::{Alert, Record};
use crate::queries::*;

const CONDITION: &str = "pipeline:lagline_alert:condition";
/// The labels that an alert gets as it fires.
const ROLES: &str = "follow_up, input";
/// The alerts that can be the first of an outage. One that is put down to an absent agent belongs to that agent's.
const OF_OUTAGE: &str = r#"problem=~"outage|lost_position", instance="""#;
/// An incident ends once its recovery has held for a minute. This allows for one evaluation more.
const FLAP: &str = "75s";

pub fn records(alerts: &[Alert]) -> Vec<Record> {
    let heartbeat = Record {
        comment: "It takes the way of every alert, so that LaglineRulesMissing notices if that is broken.",
        name: CONDITION,
        expr: "vector(1)".to_owned(),
        labels: vec![("alert", "heartbeat")],
    };
    alerts.iter().map(condition).chain([heartbeat, due(alerts), context(), firing()]).collect()
}

/// The series of an alert that fired at the last evaluation.
pub fn of_alert(name: &str) -> String {
    format!(r#"{FIRING}{{alert="{name}"}}"#)
}

/// The labels that tell the series of an alert apart.
pub fn key(alert: &Alert) -> String {
    alert.part.map_or(PIPELINE.to_owned(), |part| format!("{PIPELINE}, {part}"))
}

/// The alert as it is sent: what is firing, with the pipeline's own labels.
pub fn alert(alert: &Alert) -> Alert {
    let (firing, key) = (of_alert(alert.name), key(alert));
    let of_parts = format!("{LABELS_OF_PARTS}\n* on ({key}) group_left ({ROLES}) topk by ({key}) (1, {firing})");
    let labelled = match alert.part {
        None => format!("{LABELS}\n* on ({key}) group_left ({ROLES}, instance) topk by ({key}) (1, {firing})"),
        Some(_) if alert.wait.is_some() && alert.name != "LaglineSlotLost" => of_parts,
        // One that can fire at once cannot wait for its part to be given the labels that another agent has.
        Some(part) => formatdoc! {"
            {of_parts}
            or on ({key}) {LABELS}
            * on ({PIPELINE}) group_left ({part}, {ROLES}) (
              {firing} and on ({PIPELINE}) count by ({PIPELINE}) ({firing}) == 1
            )"
        },
    };
    let expr = format!("{labelled}\nor on ({key}, instance) max without (alert, problem) ({firing})");
    Alert { comment: "", expr, wait: None, hold: None, ..alert.clone() }
}

fn condition(alert: &Alert) -> Record {
    let held = |hold: &String| {
        format!("\nor (\n{}\n) and on ({}, instance) {}", indent(hold, 2), key(alert), of_alert(alert.name))
    };
    let problems = [("outage", OUTAGES), ("lost_position", LOST_POSITIONS), ("symptom", SYMPTOMS)];
    let problem = problems.into_iter().find(|(_, names)| names.contains(&alert.name));
    Record {
        comment: alert.comment,
        name: CONDITION,
        expr: alert.expr.clone() + &alert.hold.as_ref().map(held).unwrap_or_default(),
        labels: [("alert", alert.name)].into_iter().chain(problem.map(|(word, _)| ("problem", word))).collect(),
    }
}

fn due(alerts: &[Alert]) -> Record {
    const UNSEEN: &str = "LaglinePipelineUnobserved";
    let ranked = [LOST_POSITIONS, OUTAGES].concat();
    let hundredths = |alert: &str, seconds: i64| {
        let head_start = ranked.iter().position(|name| *name == alert).map_or(0, |rank| ranked.len() - rank);
        100 * seconds - head_start as i64
    };
    let mut by_wait = BTreeMap::from([(3000, vec!["heartbeat"])]);
    for alert in alerts {
        let wait: jiff::SignedDuration = alert.wait.unwrap_or("0s").parse().unwrap();
        by_wait.entry(hundredths(alert.name, wait.as_secs())).or_default().push(alert.name);
    }
    let wait = |(hundredths, names): (&i64, &Vec<&str>)| {
        format!(r#"or {} + 0 * sgn({CONDITION}{{alert=~"{}"}})"#, *hundredths as f64 / 100.0, names.join("|"))
    };
    let lag = format!(r#"last_over_time({CONDITION}{{alert="LaglineLagOverObjective"}}[2m])"#);
    Record {
        comment: "When each alert fires, or did. The numbers of seconds take the place of `for`, and their fractions break ties.
                  The range of 45s passes over conditions that a restart of Prometheus has left standing.
                  A missing grant waits half as long as a refused login, which may be a password that is being changed.
                  An alert of an outage lasts through its flaps, and the first of them to the outage's end.
                  A spike of lag that never comes due prolongs only the incident that paged, or spikes could hide the next.",
        name: DUE,
        expr: formatdoc! {r#"
            (
              {DUE} and {CONDITION} and last_over_time({CONDITION}[45s])
              or {DUE} and ignoring ({ROLES}) (
                {FIRING}{{{OF_OUTAGE}}} and ignoring ({ROLES}) ({lately})
                or {FIRING}{{{OF_OUTAGE}, follow_up=""}} and on ({PIPELINE}) (
                  {CONDITION}{{{OF_OUTAGE}}}
                  or ({lately}) and {DUE}{{{OF_OUTAGE}}} <= time()
                  or {incident} and on ({PIPELINE}) {CURRENT_STATUS}{{{NOT_RECOVERED}}}
                  or {lag} and on ({PIPELINE}) (
                    {incident} <= on ({PIPELINE}) group_left () min by ({PIPELINE}) ({DUE}{{{OF_OUTAGE}}})
                  )
                )
              )
              or time() + (
                -1 + 0 * sgn({CONDITION}{{alert="LaglineSlotLost"}} and on ({PIPELINE}) {certain})
                or {for_grant} + 0 * sgn({CONDITION}{{alert="{UNSEEN}"}} and on ({PIPELINE}) {no_grant})
            {waits}
              )
            )
            unless on ({PIPELINE}) ({forgotten} unless on ({PIPELINE}) ({INFO} or {RETURNED}))"#,
            lately = format!("last_over_time({CONDITION}{{{OF_OUTAGE}}}[{FLAP}]) or {lag}"),
            incident = INCIDENT_START.all().last(FLAP),
            certain = LOSS_SINCE.of(r#"code="slot_lost""#),
            for_grant = hundredths(UNSEEN, 45) as f64 / 100.0,
            no_grant = CONTEXT_INFO.of(r#"error_code="missing_privilege""#),
            waits = indent(&by_wait.iter().map(wait).collect::<Vec<_>>().join("\n"), 4),
            forgotten = FORGOTTEN.all().last("1h"),
        },
        ..Record::default()
    }
}

fn firing() -> Record {
    Record {
        comment:
            "What is due and not muted. Each alert of an outage but the first is a follow_up. The first has the input
                  whose polls were failing when it fired. A symptom gets 5 minutes to clear after its outage.
                  A slot that is lost again while its first alert stands for the outage is a new_loss, which nothing hides.",
        name: FIRING,
        expr: formatdoc! {r#"
            (
              ({CONDITION} or max without ({ROLES}) ({FIRING}))
              and {DUE} <= time()
              unless on ({PIPELINE}) {HELD_MUTE}
              unless {DUE}{{problem="symptom"}} > on ({PIPELINE}) group_left () min by ({PIPELINE}) (
                last_over_time({DUE}{{{OF_OUTAGE}}}[5m])
                and ignoring ({ROLES}) last_over_time({FIRING}{{{OF_OUTAGE}}}[5m])
                unless on ({PIPELINE}) {DUE}{{{OF_OUTAGE}}} <= time()
              )
            )
            * ignoring ({ROLES}) group_left ({ROLES}) topk without ({ROLES}) (1, group without () (
              label_replace(
                {DUE}{{problem="outage", instance=""}}
                > on ({PIPELINE}) group_left () min by ({PIPELINE}) ({DUE}{{{OF_OUTAGE}}}),
                "follow_up", "true", "", ""
              )
              or ignoring ({ROLES}) {FIRING}{{follow_up!="true"}}
              or ignoring ({ROLES}) label_replace(
                {DUE}{{alert="LaglineLossSuspected", code="slot_lost"}}
                > on ({PIPELINE}) group_left () max by ({PIPELINE}) ({DUE}{{alert="LaglineSlotLost"}}) + 60,
                "follow_up", "new_loss", "", ""
              )
              or ignoring ({ROLES}) {DUE}{{problem="outage", instance=""}}
              * on ({PIPELINE}) group_left (input) topk by ({PIPELINE}) (1, {PIPELINE_INPUT_UP} == 0)
              or ignoring ({ROLES}) {DUE}
            ))"#
        },
        ..Record::default()
    }
}

fn context() -> Record {
    let alerting = format!(r#"group by ({PIPELINE}) ({DUE}{{pipeline!=""}})"#);
    let standing = |series: String| format!("{series} unless on ({WITNESS}) {OVERRULED}");
    Record {
        comment: "What descriptions say of a pipeline that has an alert, from the agent that knows most.
                  Its value is the start of the incident, or 0.",
        name: CONTEXT,
        expr: formatdoc! {r#"
            (
              floor(min by ({PIPELINE}) ({start}))
              or 0 * {alerting}
            )
            * on ({PIPELINE}) group_left ({CONTEXT_LABELS}) topk by ({PIPELINE}) (
              1,
              (
                label_replace(
                  {sided}
                  or on ({PIPELINE}) {with_cause}
                  or on ({PIPELINE}) {with_code}
                  or on ({PIPELINE}) {seen},
                  "agent", "$1", "instance", "(.+)"
                )
                or on ({PIPELINE}) group without (status) ({CONTEXT})
                or on ({PIPELINE}) {alerting}
              )
              and on ({PIPELINE}) {alerting}
            )
            * on ({PIPELINE}) group_left (status) topk by ({PIPELINE}) (
              1, {CURRENT_STATUS}{{status!="unknown"}} or on ({PIPELINE}) {alerting}
            )"#,
            start = standing(INCIDENT_START.to_string()),
            sided = standing(CONTEXT_INFO.of(r#"cause=~"(source|storage|process).*""#).to_string()),
            with_cause = standing(CONTEXT_INFO.of(r#"cause!="""#).to_string()),
            with_code = standing(CONTEXT_INFO.of(r#"error_code!="""#).to_string()),
            seen = standing(CONTEXT_INFO.of(r#"system!="""#).to_string()),
        },
        ..Record::default()
    }
}
