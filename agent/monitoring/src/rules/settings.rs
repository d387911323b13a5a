//! Recording rules for what people have said of a pipeline: its mute, its labels and that it is forgotten.
//! Each outlasts the agent's absence.

use indoc::formatdoc;

use crate::builder::promql::Metric;
use crate::builder::rule::{Alert, Record};
use crate::queries::*;

pub const LABELS: &str = "pipeline:lagline_labels:held";
pub const LABELS_OF_PARTS: &str = "pipeline_part:lagline_labels:held";
pub const RETURNED: &str = "pipeline:lagline_forgotten_timestamp_seconds:returned";
/// The labels that name a part of a pipeline in an alert.
const PARTS: &str = "slot, replica, connector, group, stream, code";
/// What a scrape adds, and what differs between the agents of one cluster.
const OF_TARGET: &str = "job, instance, node, namespace, pod, container, endpoint";

pub fn labels(alerts: &[Alert]) -> [Record; 2] {
    let part = format!("{PIPELINE}, {PARTS}");
    let of_parts: Vec<_> = alerts.iter().filter(|alert| alert.part.is_some()).map(|alert| alert.name).collect();
    let of_another_part = formatdoc! {r#"
        or on ({part}) {LABELS} * on ({PIPELINE}) group_left ({PARTS}) topk by ({PIPELINE}) (
          1, group by ({part}) ({DUE}{{alert=~"{names}"}}) unless on ({part}) {LABELS_OF_PARTS}
        )"#,
        names = of_parts.join("|"),
    };
    [
        Record {
            comment:
                "The labels from the config, for the pipelines that have an alert. If agents disagree, the first stand.
                      They stay as they are while it fires, since a rollout can change those that the scrape adds.",
            name: LABELS,
            expr: held_labels(LABELS, PIPELINE_LABELS, PIPELINE),
            ..Record::default()
        },
        Record {
            comment: "The same for each part, since PromQL cannot copy labels of unknown names to several series.
                      Where another agent has the labels, they are copied to one more part at each evaluation.",
            name: LABELS_OF_PARTS,
            expr: format!("{}\n{of_another_part}", held_labels(LABELS_OF_PARTS, PART_LABELS, &part)),
            ..Record::default()
        },
    ]
}

pub fn mute() -> Record {
    Record {
        comment:
            "A mute is remembered to its end while its agent is away, unless another agent tells of it.
                  It is dropped at an unmute, and when a new agent, which may have taken that one's place, has no mute.",
        name: HELD_MUTE,
        expr: formatdoc! {"
            max by ({WITNESS}) (
              {MUTED_UNTIL}
              or {HELD_MUTE} unless on ({PIPELINE}) {MUTED_UNTIL} unless on ({WITNESS}) {MUTED}
              unless on ({PIPELINE}) (
                {UNMUTED} > time() - 300
                or {MUTED} and on (instance) ({BUILD_INFO} unless on (instance) last_over_time({BUILD_INFO}[1h] offset 15m))
              )
            ) > time()"
        },
        ..Record::default()
    }
}

pub fn returned() -> Record {
    Record {
        comment: "The pipelines that an agent has had since they were forgotten. The minute lets every agent hear of that.",
        name: RETURNED,
        expr: formatdoc! {"
            {forgotten} < max by ({PIPELINE}) (timestamp({INFO})) - 60
            or {forgotten} < {RETURNED} + 1",
            forgotten = FORGOTTEN.all().last("1h").by(PIPELINE),
        },
        ..Record::default()
    }
}

fn held_labels(record: &str, metric: Metric, key: &str) -> String {
    formatdoc! {"
        topk by ({key}) (
          1,
          {record} and on ({PIPELINE}) {FIRING}
          or on ({key}) group without ({OF_TARGET}) ({metric})
          or on ({key}) {record}
          or on ({key}) group without ({OF_TARGET}) ({lately})
        )
        and on ({PIPELINE}) {DUE}",
        lately = metric.all().last("15m"),
    }
}
