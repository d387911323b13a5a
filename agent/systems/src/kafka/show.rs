//! Consumer groups as metrics, as relations and as tables.

use lagline_core::Time;
use lagline_core::words::{grouped, seconds};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::state::view::{GroupPartitionView, GroupView};
use crate::show::{Metric, Relation, Show, Table, counter, gauge, lag_or_unknown, or_unknown, relation};
use crate::util::terminal::plain;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct KafkaDetail {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    groups: Vec<GroupView>,
}

impl KafkaDetail {
    /// Two clusters can each have a group of one name, and a series cannot come twice, so the one further behind stays.
    pub fn add(&mut self, groups: impl Iterator<Item = GroupView>) {
        self.groups.extend(groups);
        self.groups.sort_by(|a, b| (&a.name, b.offsets_behind).cmp(&(&b.name, a.offsets_behind)));
        self.groups.dedup_by(|a, b| a.name == b.name);
    }

    /// Alerts rest on some of the metrics, which therefore leave out the groups that are only listed.
    fn judged(&self) -> impl Iterator<Item = &GroupView> {
        self.groups.iter().filter(|group| group.judged)
    }

    fn partitions(&self) -> impl Iterator<Item = (&GroupView, &GroupPartitionView)> {
        self.groups.iter().flat_map(|group| group.partitions.iter().map(move |partition| (group, partition)))
    }
}

impl Show for KafkaDetail {
    #[rustfmt::skip]
    fn metrics() -> Vec<Metric<KafkaDetail>> { vec![
        gauge("group_lag_seconds", &["group"],
            "The age of the oldest record that a Kafka consumer group owes.",
            |p, out| p.groups.iter().for_each(|g| out.value(&[&g.name], g.lag_seconds))),
        gauge("group_lag_offsets", &["group"],
            "The offsets that the group is behind, in the partitions where it owes a record. There can be fewer records.",
            |p, out| p.groups.iter().for_each(|g| out.count(&[&g.name], g.offsets_behind))),
        gauge("group_headroom_seconds", &["group"],
            "The time until retention may delete a record that the group owes. Only groups that the config names have this and the next three.",
            |p, out| p.judged().for_each(|g| out.value(&[&g.name], g.headroom_seconds))),
        gauge("group_headroom_ratio", &["group"],
            "That time, as a share of the retention.",
            |p, out| p.judged().for_each(|g| out.value(&[&g.name], g.headroom_ratio))),
        counter("group_lost_offsets_total", &["group"],
            "Offsets that were deleted before the group had read them.",
            |p, out| p.judged().for_each(|g| out.count(&[&g.name], Some(g.lost_offsets)))),
        gauge("group_last_loss_timestamp_seconds", &["group"],
            "When that was last seen to happen.",
            |p, out| p.judged().for_each(|g| out.value(&[&g.name], g.last_loss.map(Time::seconds)))),
    ]}

    #[rustfmt::skip]
    fn relations() -> Vec<Relation<KafkaDetail>> { vec![
        relation("consumer_groups", "a Kafka consumer group",
            "name TEXT, judged INT, state TEXT, lag_seconds REAL, lag_quality TEXT, offsets_behind INT, partition_count INT, headroom_seconds REAL, lost_offsets INT, last_loss TEXT",
            |p, row| for g in &p.groups {
                row(json!([g.name, g.judged, g.state, g.lag_seconds, g.lag_quality, g.offsets_behind, g.partition_count, g.headroom_seconds, g.lost_offsets, g.last_loss]));
            }),
        relation("group_partitions", "one of the ten partitions in which a judged group is furthest behind",
            "group_name TEXT, topic TEXT, partition_index INT, start_offset INT, committed_offset INT, end_offset INT, lag_seconds REAL, oldest_owed TEXT, note TEXT",
            |p, row| for (g, it) in p.partitions() {
                row(json!([g.name, it.topic, it.partition, it.start, it.committed, it.end, it.lag_seconds, it.oldest_owed, it.note]));
            }),
    ]}

    fn tables(&self) -> Vec<Table> {
        vec![
            Table {
                headings: &["Group", "State", "Lag>", "Offsets behind>", "Partitions>", "Headroom>", "Offsets lost>"],
                rows: self.groups.iter().map(group_row).collect(),
            },
            Table {
                headings: &["Partition", "Group", "Lag>", "Offsets behind>", "Committed>", "End>", "Note"],
                rows: self.partitions().map(partition_row).collect(),
            },
        ]
    }
}

fn group_row(group: &GroupView) -> Vec<String> {
    vec![
        plain(&group.name).into_owned(),
        plain(group.state.as_deref().unwrap_or_default()).into_owned(),
        lag_or_unknown(group.lag_seconds, group.lag_quality),
        or_unknown(group.offsets_behind, grouped),
        or_unknown(group.partition_count.map(|count| count as u64), grouped),
        or_unknown(group.headroom_seconds, seconds),
        grouped(group.lost_offsets),
    ]
}

fn partition_row((group, partition): (&GroupView, &GroupPartitionView)) -> Vec<String> {
    vec![
        format!("{}-{}", plain(&partition.topic), partition.partition),
        plain(&group.name).into_owned(),
        or_unknown(partition.lag_seconds, seconds),
        grouped(partition.offsets_behind),
        partition.committed.map_or("none".to_owned(), |offset| offset.to_string()),
        partition.end.to_string(),
        plain(partition.note.as_deref().unwrap_or_default()).into_owned(),
    ]
}
