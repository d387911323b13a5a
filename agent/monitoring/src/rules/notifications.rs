//! Which alerts tell of one problem, so that only one of them notifies: by inhibition in Alertmanager, and by queries
//! that exclude each other in Grafana.

use super::firing::key;
use crate::builder::indent;
use crate::builder::rule::{Alert, AlertsMatching, Inhibition};
use crate::queries::{FIRING, PIPELINE};

/// Whichever of these fires first pages for the pipeline. Of two that are due at once, that is the one listed first.
pub const OUTAGES: &[&str] = &[
    "LaglineSubscriptionFailed",
    "LaglineReplicaFailed",
    "LaglineConnectorFailed",
    "LaglinePipelineStalled",
    "LaglinePipelineUnobserved",
    "LaglineLagOverObjective",
    "LaglineSyncMissed",
];
/// They page for the outage that they cause. They also page during another, since records are lost.
pub const LOST_POSITIONS: &[&str] = &["LaglineSlotLost", "LaglineOplogLost", "LaglinePositionLost"];
/// An outage explains these, and they never stand for one.
pub const SYMPTOMS: &[&str] = &[
    "LaglineStreamStale",
    "LaglinePipelineFallingBehind",
    "LaglineErrorLoop",
    "LaglineSyncFailed",
    "LaglineSyncCancelled",
];

pub fn alertmanager_config() -> String {
    let rules: Vec<_> = inhibitions().iter().map(|inhibition| indent(&inhibition.to_yaml(), 2)).collect();
    format!("{}\ninhibit_rules:\n{}\n", include_str!("routing.yaml"), rules.join("\n"))
}

/// A source must fire no later than its target, and resolve no sooner, or the target notifies too.
fn inhibitions() -> Vec<Inhibition> {
    let matching = |names: &[&'static str], matcher| AlertsMatching { names: names.to_vec(), matcher };
    let named = |names| matching(names, "");
    let leading = [LOST_POSITIONS, OUTAGES].concat();
    vec![
        Inhibition {
            comment: "The first alert of a pipeline's outage stands for those that follow it.",
            source: matching(&leading, r#"follow_up="""#),
            target: matching(OUTAGES, r#"follow_up="true""#),
            equal: PIPELINE,
        },
        Inhibition {
            comment: "It also explains these. Losses, and the warnings of a loss to come, are never hidden by it.",
            source: matching(&leading, ""),
            target: named(SYMPTOMS),
            equal: PIPELINE,
        },
        Inhibition {
            comment: "Two losses have an alert of their own and a sign. The one that lasts longer pages.",
            source: named(&["LaglineSlotLost"]),
            target: matching(&["LaglineLossSuspected"], r#"code="slot_lost", follow_up="""#),
            equal: PIPELINE,
        },
        Inhibition {
            comment: "",
            source: matching(&["LaglineLossSuspected"], r#"code="records_lost""#),
            target: named(&["LaglineRecordsLost"]),
            equal: PIPELINE,
        },
        Inhibition {
            comment: "A server that is away has already paged under the names of its pipelines.",
            source: matching(OUTAGES, r#"input!="""#),
            target: named(&["LaglineInputDown"]),
            equal: "input",
        },
        Inhibition {
            comment: "An agent that is away fires these in turn.",
            source: named(&["LaglineAgentHung"]),
            target: named(&["LaglinePollingStopped", "LaglinePipelineUnobserved", "LaglineAgentNotReady"]),
            equal: "instance",
        },
        Inhibition {
            comment: "",
            source: named(&["LaglinePollingStopped"]),
            target: named(&["LaglinePipelineUnobserved", "LaglineAgentDown", "LaglineAgentNotReady"]),
            equal: "instance",
        },
        Inhibition {
            comment: "",
            source: named(&["LaglinePipelineUnobserved"]),
            target: named(&["LaglineAgentDown"]),
            equal: "instance",
        },
        Inhibition {
            comment: "",
            source: named(&["LaglinePollingStopped"]),
            target: named(&["LaglineExpectationsGone"]),
            equal: "",
        },
    ]
}

/// The query of `alert`, without the series that one of `every` alert would hide.
pub fn unless_inhibited(alert: &Alert, every: &[Alert]) -> String {
    let firing = |names: &[&str], matcher: &str| {
        let separator = if matcher.is_empty() { "" } else { ", " };
        format!(r#"{FIRING}{{alert=~"{}"{separator}{matcher}}}"#, names.join("|"))
    };
    let exclusion = |Inhibition { source, target, equal, .. }: Inhibition| {
        let source = match every.iter().find(|alert| source.names == [alert.name] && !alert.is_of_pipeline()) {
            // Nothing records whether an alert of an agent fires. It will, and before the target, if its query holds.
            Some(of_agent) => format!("({})", of_agent.expr),
            None => firing(&source.names, source.matcher),
        };
        if target.matcher.is_empty() {
            return format!("\nunless on ({equal}) {source}");
        }
        format!("\nunless on ({}) ({} and on ({equal}) {source})", key(alert), firing(&[alert.name], target.matcher))
    };
    let apply = inhibitions().into_iter().filter(|inhibition| inhibition.target.names.contains(&alert.name));
    let exclusions: String = apply.map(exclusion).collect();
    if exclusions.is_empty() { alert.expr.clone() } else { format!("({}){exclusions}", alert.expr) }
}
