//! The topics in which a group has had offsets. Offsets vanish when they expire, when the group or the topic is
//! deleted, when lagline loses a right, and from a short answer. None of those delivers a record.

use std::collections::BTreeMap;

use lagline_core::{Absence, ErrorClass, Fault, Side, Status, Symptom, Time};
use serde::{Deserialize, Serialize};

use crate::kafka::sample::GroupSample;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ReadTopics(BTreeMap<String, ReadTopic>);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ReadTopic {
    /// Whether the group had failed or stalled there when its offsets were last seen.
    trouble: Option<Status>,
    /// The work has moved elsewhere, so the going of these offsets is the remedy.
    is_replaced: bool,
    absence: Option<Absence>,
}

impl ReadTopics {
    pub fn observe(&mut self, sample: &GroupSample, now: Time) {
        let mut before = std::mem::take(&mut self.0);
        for partition in &sample.partitions {
            let name = &*partition.id.topic;
            if !self.0.contains_key(name) {
                self.0.insert(name.to_owned(), ReadTopic { absence: None, ..before.remove(name).unwrap_or_default() });
            }
        }
        // Kafka keeps the offsets of a topic to which a member subscribes.
        let reads_on = !sample.has_no_members() && sample.partitions.iter().any(|partition| partition.has_moved);
        for (name, mut topic) in before {
            if sample.missing_topics.contains(&name) {
                let absence = topic.absence.get_or_insert_default();
                absence.note(now);
                topic.is_replaced |= reads_on && absence.is_proven(now);
            } else if sample.failure.is_none() {
                continue;
            }
            self.0.insert(name, topic);
        }
    }

    /// Trouble ends only with a poll that `is_whole`.
    pub fn note_trouble(&mut self, found: Option<(&str, Status)>, is_whole: bool) {
        for (name, topic) in self.0.iter_mut().filter(|(_, topic)| topic.absence.is_none()) {
            let status = found.filter(|(troubled, _)| troubled == name).map(|(_, status)| status);
            topic.trouble = status.or(topic.trouble.filter(|_| !is_whole));
            topic.is_replaced &= topic.trouble.is_some();
        }
    }

    /// Another group has joined the pipeline.
    pub fn note_successor(&mut self) {
        self.0.values_mut().for_each(|topic| topic.is_replaced = topic.trouble.is_some());
    }

    /// Those that the next poll must account for, whether or not it finds offsets in them.
    pub fn remembered(&self, now: Time) -> impl Iterator<Item = &str> {
        let stays = move |topic: &ReadTopic| {
            topic
                .absence
                .is_none_or(|absence| absence.is_remembered(topic.trouble.is_some() && !topic.is_replaced, now))
        };
        self.0.iter().filter(move |(_, topic)| stays(topic)).map(|(name, _)| name.as_str())
    }

    /// The worst trouble that the group had in one of the `missing` topics.
    pub fn standing_fault(&self, missing: &[String]) -> Option<Fault> {
        let (status, name) = missing.iter().filter_map(|name| Some((self.0.get(name)?.trouble?, name))).min()?;
        let phrase = format!("had {status} in {name}, and then its offsets there vanished");
        let symptom = Symptom::new(phrase).because(Side::Source, ErrorClass::Missing, "offsets_vanished").about(name);
        Some(if status == Status::Failed { Fault::Terminal(symptom) } else { Fault::Blocking(symptom) })
    }
}
