//! Recording rules for what people have said of a pipeline: its mute and its labels. Both outlast the agent's absence.

use indoc::formatdoc;

use crate::builder::promql::Metric;
use crate::builder::rule::Record;
use crate::queries::*;

pub const LABELS: &str = "pipeline:lagline_labels:held";
pub const LABELS_OF_PARTS: &str = "pipeline_part:lagline_labels:held";
/// The labels that name a part of a pipeline in an alert.
const PARTS: &str = "slot, replica, connector, group, stream, code";
/// What a scrape adds, and what differs between the agents of one cluster.
const OF_TARGET: &str = "job, instance, node, namespace, pod, container, endpoint";

pub fn labels() -> [Record; 2] {
    [
        Record {
            comment: "The labels from the config, for the pipelines that have an alert. If agents disagree, the first stand.",
            name: LABELS,
            expr: held_labels(LABELS, PIPELINE_LABELS, PIPELINE),
            ..Record::default()
        },
        Record {
            comment: "The same for each part, since PromQL cannot copy labels of unknown names to several series.",
            name: LABELS_OF_PARTS,
            expr: held_labels(LABELS_OF_PARTS, PART_LABELS, &format!("{PIPELINE}, {PARTS}")),
            ..Record::default()
        },
    ]
}

pub fn mute() -> Record {
    Record {
        comment: "A mute is remembered to its end while its agent is away, unless another agent tells of it.",
        name: HELD_MUTE,
        expr: formatdoc! {"
            max by ({WITNESS}) (
              {MUTED_UNTIL}
              or {HELD_MUTE} unless on ({PIPELINE}) {MUTED_UNTIL} unless on ({WITNESS}) {MUTED}
            ) > time()"
        },
        ..Record::default()
    }
}

fn held_labels(record: &str, metric: Metric, key: &str) -> String {
    let current = format!("group without ({OF_TARGET}) ({metric})");
    formatdoc! {"
        topk by ({key}) (
          1,
          {record} and {current}
          or on ({key}) {current}
          or on ({key}) {record}
          or on ({key}) group without ({OF_TARGET}) ({lately})
        )
        and on ({PIPELINE}) {DUE}",
        lately = metric.all().last("15m"),
    }
}
