//! Says of each group whether it is judged, and which rights the poll was refused.

use std::collections::{BTreeMap, BTreeSet};

use lagline_core::PipelineId;

use super::config::KafkaInput;
use super::sample::GroupSample;
use crate::polling::{Fate, Survey};
use crate::util::scalar::Secret;
use crate::util::terminal::shell_word;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    DescribeGroup(String),
    /// Kafka does not say which topics it hides.
    DescribeTopics,
    ReadTopic(String),
}

pub fn of(shares: &BTreeMap<PipelineId, Vec<GroupSample>>, listing: &PipelineId) -> Survey {
    let mut survey = Survey::default();
    for (pipeline, group) in shares.iter().flat_map(|(pipeline, groups)| groups.iter().map(move |it| (pipeline, it))) {
        let fate = match &group.failure {
            _ if pipeline == listing => Fate::LeftOut("no rule matches it, so its lag is listed and it cannot page"),
            Some(failure) => Fate::Failing(pipeline.clone(), failure.message.clone()),
            None => Fate::Watched(pipeline.clone()),
        };
        survey.note("group", &group.name, fate);
    }
    survey
}

pub fn refused(shares: &BTreeMap<PipelineId, Vec<GroupSample>>, listing: &PipelineId) -> BTreeSet<Right> {
    let mut rights = BTreeSet::new();
    for group in shares.iter().filter(|(pipeline, _)| *pipeline != listing).flat_map(|(_, groups)| groups) {
        match group.failure.as_ref().and_then(|failure| failure.cause.code.as_deref()) {
            Some("kafka_30") => rights.extend([Right::DescribeGroup(group.name.clone())]),
            Some("kafka_29") => rights.extend([Right::DescribeTopics]),
            _ => {}
        }
        let unread = group.partitions.iter().filter(|_| group.lacks_read_right);
        rights.extend(unread.map(|partition| Right::ReadTopic(partition.id.topic.to_string())));
    }
    rights
}

impl Right {
    pub fn note(&self, input: &KafkaInput, survey: &mut Survey) {
        let (what, operation, resource, name) = match self {
            Right::DescribeGroup(group) => ("it may not describe a group", "Describe", "group", group.as_str()),
            Right::DescribeTopics => ("it may not describe a group's topics", "Describe", "topic", "*"),
            Right::ReadTopic(topic) => (
                "it may not read a group's topics, so it takes markers and aborted records for lag; `fetch: false` accepts that",
                "Read",
                "topic",
                topic.as_str(),
            ),
        };
        let user = input.sasl.as_ref().and_then(|sasl| Secret::stated(&sasl.username, &sasl.username_file).ok()?);
        let has_certificate = input.tls.as_ref().is_some_and(|tls| tls.cert_file.is_some());
        let unnamed = if has_certificate { "SUBJECT_OF_THE_CERTIFICATE" } else { "ANONYMOUS" };
        let principal = shell_word(&format!("User:{}", user.as_ref().map_or(unnamed, Secret::expose)));
        let broker = shell_word(&input.brokers.first().map(|broker| broker.0.to_string()).unwrap_or_default());
        let command = format!(
            "kafka-acls.sh --bootstrap-server {broker} --add --allow-principal {principal} --operation {operation} --{resource} {}",
            shell_word(name)
        );
        survey.needs(what, "with Kafka's own tools", vec![command]);
    }
}
