//! Each request, and what is kept of its reply. Kafka 4 still offers all of these versions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::{Context, ensure};
use bytes::{Buf, Bytes};
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResult;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, StrBytes};

use super::batches::{FirstOwed, first_owed};
use super::bounded::BoundedReply;
use super::{Answer, KafkaError, Message, PartitionId};

const NOT_A_REPLICA: BrokerId = BrokerId(-1);
const TOPIC_RESOURCE: i8 = 2;
const READ_COMMITTED: i8 = 1;

/// One that is too long to be a name in Kafka is cut, so that it cannot fail the requests beside it.
fn name<N: From<StrBytes>>(text: &str) -> N {
    StrBytes::from(text[..text.floor_char_boundary(i16::MAX as usize)].to_owned()).into()
}

fn address(host: &str, port: i32) -> Arc<str> {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }.into()
}

/// The partitions of one topic must be next to each other.
fn by_topic<Q, Partition, Topic>(
    questions: &[(PartitionId, Q)],
    partition: impl Fn(i32, &Q) -> Partition,
    topic: impl Fn(TopicName, Vec<Partition>) -> Topic,
) -> Vec<Topic> {
    let of_topic = |same: &[(PartitionId, Q)]| {
        topic(name(&same[0].0.topic), same.iter().map(|(id, question)| partition(id.index, question)).collect())
    };
    questions.chunk_by(|a, b| a.0.topic == b.0.topic).map(of_topic).collect()
}

/// Gives each of a topic's partitions its id.
fn with_ids<P>(
    topic: &str,
    partitions: Vec<P>,
    index: fn(&P) -> i32,
) -> impl Iterator<Item = (PartitionId, P)> + use<P> {
    let topic: Arc<str> = topic.into();
    partitions.into_iter().map(move |it| (PartitionId { topic: topic.clone(), index: index(&it) }, it))
}

pub struct ApiVersions;

impl Message for ApiVersions {
    const KEY: ApiKey = ApiKey::ApiVersions;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    type Request = ApiVersionsRequest;
    type Response = ApiVersionsResponse;
    /// By key.
    type Reply = BTreeMap<i16, RangeInclusive<i16>>;

    fn request(&self) -> ApiVersionsRequest {
        ApiVersionsRequest::default()
    }

    fn reply(&self, response: ApiVersionsResponse) -> anyhow::Result<Self::Reply> {
        ensure!(response.error_code == 0, "every broker offers this version");
        Ok(response.api_keys.iter().map(|api| (api.api_key, api.min_version..=api.max_version)).collect())
    }
}

pub struct SaslHandshake {
    pub mechanism: &'static str,
}

impl Message for SaslHandshake {
    const KEY: ApiKey = ApiKey::SaslHandshake;
    /// After version 0, the login would go on outside of Kafka's messages.
    const VERSIONS: RangeInclusive<i16> = 1..=1;
    type Request = SaslHandshakeRequest;
    type Response = SaslHandshakeResponse;
    type Reply = Answer<()>;

    fn request(&self) -> SaslHandshakeRequest {
        SaslHandshakeRequest::default().with_mechanism(self.mechanism.into())
    }

    fn reply(&self, response: SaslHandshakeResponse) -> anyhow::Result<Self::Reply> {
        Ok(KafkaError::check(response.error_code))
    }
}

pub struct SaslAuthenticate(pub String);

impl Message for SaslAuthenticate {
    const KEY: ApiKey = ApiKey::SaslAuthenticate;
    const VERSIONS: RangeInclusive<i16> = 0..=1;
    type Request = SaslAuthenticateRequest;
    type Response = SaslAuthenticateResponse;
    type Reply = Answer<String>;

    fn request(&self) -> SaslAuthenticateRequest {
        SaslAuthenticateRequest::default().with_auth_bytes(self.0.clone().into())
    }

    fn reply(&self, response: SaslAuthenticateResponse) -> anyhow::Result<Self::Reply> {
        Ok(KafkaError::check(response.error_code).map(|()| String::from_utf8_lossy(&response.auth_bytes).into_owned()))
    }
}

/// It never creates a topic.
pub struct ClusterMetadata {
    /// `None` asks for all.
    pub topics: Option<Vec<Arc<str>>>,
}

pub struct Topology {
    /// Addresses by id.
    pub brokers: BTreeMap<i32, Arc<str>>,
    /// The id of each partition's leader, by its index.
    pub topics: BTreeMap<Arc<str>, Answer<BTreeMap<i32, i32>>>,
}

impl Message for ClusterMetadata {
    const KEY: ApiKey = ApiKey::Metadata;
    /// Before version 4, asking about a topic could create it.
    const VERSIONS: RangeInclusive<i16> = 4..=8;
    type Request = MetadataRequest;
    type Response = MetadataResponse;
    type Reply = Topology;

    fn request(&self) -> MetadataRequest {
        let topic = |topic: &Arc<str>| MetadataRequestTopic::default().with_name(Some(name(topic)));
        let topics = self.topics.as_ref().map(|topics| topics.iter().map(topic).collect());
        MetadataRequest::default().with_topics(topics).with_allow_auto_topic_creation(false)
    }

    fn reply(&self, response: MetadataResponse) -> anyhow::Result<Topology> {
        let topic = |topic: MetadataResponseTopic| {
            let leaders = topic.partitions.iter().map(|partition| (partition.partition_index, partition.leader_id.0));
            let name: Arc<str> = topic.name.unwrap_or_default().as_str().into();
            (name, KafkaError::check(topic.error_code).map(|()| leaders.collect()))
        };
        Ok(Topology {
            brokers: response.brokers.into_iter().map(|it| (it.node_id.0, address(&it.host, it.port))).collect(),
            topics: response.topics.into_iter().map(topic).collect(),
        })
    }
}

/// A broker lists the groups that it coordinates.
pub struct ListGroups;

#[derive(Debug, PartialEq)]
pub struct ListedGroup {
    pub name: String,
    /// Connect's workers, for one, form groups that consume nothing.
    pub is_of_consumers: bool,
    /// It takes Kafka 2.6. `DescribeGroups` would call a group of the new protocol dead.
    pub state: Option<String>,
}

impl Message for ListGroups {
    const KEY: ApiKey = ApiKey::ListGroups;
    const VERSIONS: RangeInclusive<i16> = 0..=4;
    type Request = ListGroupsRequest;
    type Response = ListGroupsResponse;
    type Reply = Answer<Vec<ListedGroup>>;

    fn request(&self) -> ListGroupsRequest {
        ListGroupsRequest::default()
    }

    fn reply(&self, response: ListGroupsResponse) -> anyhow::Result<Self::Reply> {
        let groups = response.groups.into_iter().map(|group| ListedGroup {
            name: group.group_id.to_string(),
            is_of_consumers: matches!(group.protocol_type.as_str(), "" | "consumer" | "streams"),
            state: (!group.group_state.is_empty()).then(|| group.group_state.to_string()),
        });
        Ok(KafkaError::check(response.error_code).map(|()| groups.collect()))
    }
}

/// The topics that the members of a stable group have been given.
pub struct Assigned {
    pub group: String,
    pub topics: BTreeSet<Arc<str>>,
}

pub struct DescribeClassicGroup(pub String);

impl Message for DescribeClassicGroup {
    const KEY: ApiKey = ApiKey::DescribeGroups;
    const VERSIONS: RangeInclusive<i16> = 0..=4;
    type Request = DescribeGroupsRequest;
    type Response = DescribeGroupsResponse;
    type Reply = Option<Assigned>;

    fn request(&self) -> DescribeGroupsRequest {
        DescribeGroupsRequest::default().with_groups(vec![name(&self.0)])
    }

    fn reply(&self, response: DescribeGroupsResponse) -> anyhow::Result<Self::Reply> {
        // Each version of an assignment begins as the first does.
        let read = |bytes: Bytes| {
            let mut bytes = BoundedReply::new(bytes);
            bytes.try_get_i16().ok()?;
            ConsumerProtocolAssignment::decode(&mut bytes, 0).ok()
        };
        let group =
            response.groups.into_iter().find(|it| &*it.group_state == "Stable" && &*it.protocol_type == "consumer");
        Ok(group.map(|group| {
            let given = group.members.into_iter().filter_map(|member| read(member.member_assignment));
            let topics = given.flat_map(|it| it.assigned_partitions).filter(|it| !it.partitions.is_empty());
            Assigned { group: self.0.clone(), topics: topics.map(|it| it.topic.as_str().into()).collect() }
        }))
    }
}

/// For a group of the new consumer protocol.
pub struct DescribeNewGroup(pub String);

impl Message for DescribeNewGroup {
    const KEY: ApiKey = ApiKey::ConsumerGroupDescribe;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    type Request = ConsumerGroupDescribeRequest;
    type Response = ConsumerGroupDescribeResponse;
    type Reply = Option<Assigned>;

    fn request(&self) -> ConsumerGroupDescribeRequest {
        ConsumerGroupDescribeRequest::default().with_group_ids(vec![name(&self.0)])
    }

    fn reply(&self, response: ConsumerGroupDescribeResponse) -> anyhow::Result<Self::Reply> {
        Ok(response.groups.into_iter().find(|group| &*group.group_state == "Stable").map(|group| {
            let topics = group.members.into_iter().flat_map(|member| member.assignment.topic_partitions);
            Assigned { group: self.0.clone(), topics: topics.map(|it| it.topic_name.as_str().into()).collect() }
        }))
    }
}

pub struct FindCoordinator {
    pub group: String,
}

impl Message for FindCoordinator {
    const KEY: ApiKey = ApiKey::FindCoordinator;
    const VERSIONS: RangeInclusive<i16> = 0..=2;
    type Request = FindCoordinatorRequest;
    type Response = FindCoordinatorResponse;
    /// Its address.
    type Reply = Answer<Arc<str>>;

    fn request(&self) -> FindCoordinatorRequest {
        FindCoordinatorRequest::default().with_key(name(&self.group))
    }

    fn reply(&self, response: FindCoordinatorResponse) -> anyhow::Result<Self::Reply> {
        Ok(KafkaError::check(response.error_code).map(|()| address(&response.host, response.port)))
    }
}

pub struct OffsetFetch {
    pub group: String,
    /// `None` asks for all that have an offset.
    pub partitions: Option<Arc<[(PartitionId, ())]>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Commit {
    pub offset: i64,
    /// Most consumers state the leader epoch of the last record that they read. A reset has read none.
    pub has_epoch: bool,
}

impl Message for OffsetFetch {
    const KEY: ApiKey = ApiKey::OffsetFetch;
    /// Before version 2, the partitions had to be named.
    const VERSIONS: RangeInclusive<i16> = 2..=5;
    type Request = OffsetFetchRequest;
    type Response = OffsetFetchResponse;
    /// A partition without a commit is left out.
    type Reply = Answer<BTreeMap<PartitionId, Commit>>;

    fn request(&self) -> OffsetFetchRequest {
        let topic = |name, indexes| OffsetFetchRequestTopic::default().with_name(name).with_partition_indexes(indexes);
        let topics = self.partitions.as_ref().map(|partitions| by_topic(partitions, |index, ()| index, topic));
        OffsetFetchRequest::default().with_group_id(name(&self.group)).with_topics(topics)
    }

    fn reply(&self, response: OffsetFetchResponse) -> anyhow::Result<Self::Reply> {
        let offsets = (response.topics.into_iter())
            .flat_map(|topic| with_ids(&topic.name, topic.partitions, |it| it.partition_index))
            .map(|(id, it)| {
                KafkaError::check(it.error_code)
                    .map(|()| (id, Commit { offset: it.committed_offset, has_epoch: it.committed_leader_epoch >= 0 }))
            })
            .filter(|found| !matches!(found, Ok((_, Commit { offset: ..0, .. }))));
        Ok(KafkaError::check(response.error_code).and_then(|()| offsets.collect()))
    }
}

/// Asks for each partition's first record whose stamp is no earlier than a time.
pub struct ListOffsets {
    pub times_ms: Vec<(PartitionId, i64)>,
    /// Whatever follows the start of an open transaction is left out.
    pub is_stable_only: bool,
}

/// Both are -1 if there is no such record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StampedOffset {
    pub stamp_ms: i64,
    pub offset: i64,
}

impl ListOffsets {
    /// In place of a time, these ask for the ends of the log.
    pub const START: i64 = -2;
    pub const END: i64 = -1;
}

impl Message for ListOffsets {
    const KEY: ApiKey = ApiKey::ListOffsets;
    /// Before version 2, it knew nothing of transactions.
    const VERSIONS: RangeInclusive<i16> = 2..=5;
    type Request = ListOffsetsRequest;
    type Response = ListOffsetsResponse;
    type Reply = Vec<(PartitionId, Answer<StampedOffset>)>;

    fn request(&self) -> ListOffsetsRequest {
        let topics = by_topic(
            &self.times_ms,
            |index, time| ListOffsetsPartition::default().with_partition_index(index).with_timestamp(*time),
            |name, partitions| ListOffsetsTopic::default().with_name(name).with_partitions(partitions),
        );
        ListOffsetsRequest::default()
            .with_replica_id(NOT_A_REPLICA)
            .with_isolation_level(self.is_stable_only.into())
            .with_topics(topics)
    }

    fn reply(&self, response: ListOffsetsResponse) -> anyhow::Result<Self::Reply> {
        let topics = response.topics.into_iter();
        let partitions = topics.flat_map(|topic| with_ids(&topic.name, topic.partitions, |it| it.partition_index));
        let answers = partitions.map(|(id, it)| {
            (id, KafkaError::check(it.error_code).map(|()| StampedOffset { stamp_ms: it.timestamp, offset: it.offset }))
        });
        Ok(answers.collect())
    }
}

/// Reads committed batches, without a session and without waiting. Only the first batch of a reply may be larger than
/// its partition's limit.
pub struct Fetch {
    /// In order.
    pub ranges: Vec<(PartitionId, FetchRange)>,
}

#[derive(Clone, Copy, Debug)]
pub struct FetchRange {
    pub from: i64,
    pub max_bytes: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fetched {
    pub first_owed: FirstOwed,
    /// Where the oldest open transaction starts, or else the end.
    pub stable_end: i64,
    pub end: i64,
    pub bytes: usize,
}

impl Fetched {
    fn of(partition: PartitionData, from: i64) -> Answer<Fetched> {
        KafkaError::check(partition.error_code)?;
        let (batches, end) = (partition.records.unwrap_or_default(), partition.high_watermark);
        let aborted = partition.aborted_transactions.iter().flatten().map(|it| (it.producer_id.0, it.first_offset));
        Ok(Fetched {
            first_owed: first_owed(&batches, from, aborted.collect()),
            stable_end: if partition.last_stable_offset < 0 { end } else { partition.last_stable_offset },
            end,
            bytes: batches.len(),
        })
    }
}

impl Message for Fetch {
    const KEY: ApiKey = ApiKey::Fetch;
    /// Before version 4, it knew nothing of transactions.
    const VERSIONS: RangeInclusive<i16> = 4..=11;
    type Request = FetchRequest;
    type Response = FetchResponse;
    type Reply = Vec<(PartitionId, Answer<Fetched>)>;

    fn request(&self) -> FetchRequest {
        let partition = |index: i32, range: &FetchRange| {
            let partition = FetchPartition::default().with_partition(index);
            partition.with_fetch_offset(range.from).with_partition_max_bytes(range.max_bytes)
        };
        let topic = |name, partitions| FetchTopic::default().with_topic(name).with_partitions(partitions);
        FetchRequest::default()
            .with_replica_id(NOT_A_REPLICA)
            .with_isolation_level(READ_COMMITTED)
            .with_max_bytes(self.ranges.iter().fold(0, |sum: i32, (_, range)| sum.saturating_add(range.max_bytes)))
            .with_topics(by_topic(&self.ranges, partition, topic))
    }

    fn reply(&self, response: FetchResponse) -> anyhow::Result<Self::Reply> {
        let answer = |(id, partition): (PartitionId, PartitionData)| {
            let asked =
                self.ranges.binary_search_by(|(asked, _)| asked.cmp(&id)).ok().context("it was not asked for")?;
            Ok((id, Fetched::of(partition, self.ranges[asked].1.from)))
        };
        let topics = response.responses.into_iter();
        topics.flat_map(|topic| with_ids(&topic.topic, topic.partitions, |it| it.partition_index)).map(answer).collect()
    }
}

/// Asks for how long topics keep their records.
pub struct DescribeRetention {
    pub topics: Vec<Arc<str>>,
}

impl Message for DescribeRetention {
    const KEY: ApiKey = ApiKey::DescribeConfigs;
    const VERSIONS: RangeInclusive<i16> = 1..=1;
    type Request = DescribeConfigsRequest;
    type Response = DescribeConfigsResponse;
    /// In milliseconds, for the topics that delete by age and that may be described.
    type Reply = BTreeMap<Arc<str>, u64>;

    fn request(&self) -> DescribeConfigsRequest {
        let resource = |topic: &Arc<str>| {
            DescribeConfigsResource::default()
                .with_resource_type(TOPIC_RESOURCE)
                .with_resource_name(name(topic))
                .with_configuration_keys(Some(vec!["cleanup.policy".into(), "retention.ms".into()]))
        };
        DescribeConfigsRequest::default().with_resources(self.topics.iter().map(resource).collect())
    }

    fn reply(&self, response: DescribeConfigsResponse) -> anyhow::Result<Self::Reply> {
        let retention = |topic: &DescribeConfigsResult| {
            let setting = |key: &str| topic.configs.iter().find(|it| it.name == *key)?.value.as_deref();
            setting("cleanup.policy").filter(|policy| policy.contains("delete"))?;
            Some((topic.resource_name.as_str().into(), setting("retention.ms")?.parse().ok()?))
        };
        Ok(response.results.iter().filter_map(retention).collect())
    }
}
