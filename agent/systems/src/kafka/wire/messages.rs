//! Each request and its reply. All of these versions are valid from Kafka 2.3 to 4.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::batches::{FirstOwed, first_owed};
use super::codec::{Malformed, PartitionId, ReplyReader, RequestWriter};
use super::{Answer, KafkaError, Message};

/// Stands for a null array, and for a replica or an epoch that is not stated.
const NONE: i32 = -1;
const TOPIC_RESOURCE: i8 = 2;

fn error(reply: &mut ReplyReader<'_>) -> Result<Answer<()>, Malformed> {
    reply.i16().map(KafkaError::check)
}

fn address(reply: &mut ReplyReader<'_>) -> Result<Arc<str>, Malformed> {
    let (host, port) = (reply.string()?, reply.i32()?);
    Ok(if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }.into())
}

pub struct ApiVersions;

impl Message for ApiVersions {
    const KEY: i16 = 18;
    const NAME: &str = "ApiVersions";
    /// By key.
    type Reply = BTreeMap<i16, RangeInclusive<i16>>;

    fn version(&self) -> i16 {
        0
    }

    fn encode(&self, _: &mut RequestWriter) {}

    fn decode(&self, reply: &mut ReplyReader<'_>) -> Result<Self::Reply, Malformed> {
        error(reply)?.map_err(|_| Malformed)?;
        Ok(reply.array(|api| Ok((api.i16()?, api.i16()?..=api.i16()?)))?.into_iter().collect())
    }
}

pub struct SaslHandshake {
    pub mechanism: &'static str,
}

impl Message for SaslHandshake {
    const KEY: i16 = 17;
    const NAME: &str = "SaslHandshake";
    type Reply = Answer<()>;

    fn version(&self) -> i16 {
        1
    }

    fn encode(&self, out: &mut RequestWriter) {
        out.string(self.mechanism);
    }

    fn decode(&self, reply: &mut ReplyReader<'_>) -> Result<Self::Reply, Malformed> {
        error(reply)
    }
}

pub struct SaslAuthenticate(pub String);

impl Message for SaslAuthenticate {
    const KEY: i16 = 36;
    const NAME: &str = "SaslAuthenticate";
    type Reply = Answer<String>;

    fn version(&self) -> i16 {
        1
    }

    fn encode(&self, out: &mut RequestWriter) {
        out.bytes(self.0.as_bytes());
    }

    fn decode(&self, reply: &mut ReplyReader<'_>) -> Result<Self::Reply, Malformed> {
        let (outcome, _message, challenge) = (error(reply)?, reply.string()?, reply.bytes()?);
        Ok(outcome.map(|()| String::from_utf8_lossy(challenge).into_owned()))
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
    const KEY: i16 = 3;
    const NAME: &str = "Metadata";
    type Reply = Topology;

    fn version(&self) -> i16 {
        8
    }

    fn encode(&self, out: &mut RequestWriter) {
        match &self.topics {
            Some(topics) => out.array(topics, |out, topic| out.string(topic)),
            None => out.i32(NONE),
        };
        let [creates_topics, lists_cluster_rights, lists_topic_rights] = [0; 3];
        out.i8(creates_topics).i8(lists_cluster_rights).i8(lists_topic_rights);
    }

    fn decode(&self, reply: &mut ReplyReader<'_>) -> Result<Topology, Malformed> {
        let _throttle = reply.i32()?;
        let brokers = reply.array(|broker| {
            let (id, address, _rack) = (broker.i32()?, address(broker)?, broker.string()?);
            Ok((id, address))
        })?;
        let (_cluster, _controller) = (reply.string()?, reply.i32()?);
        let topics = reply.array(|topic| {
            let (outcome, name, _is_internal) = (error(topic)?, topic.string()?, topic.take(1)?);
            let leaders = topic.array(|partition| {
                let (_error, index, leader, _epoch) =
                    (partition.i16()?, partition.i32()?, partition.i32()?, partition.i32()?);
                for _list in ["replicas", "in sync", "offline"] {
                    partition.skip_numbers()?;
                }
                Ok((index, leader))
            })?;
            let _rights = topic.i32()?;
            Ok((name.into(), outcome.map(|()| leaders.into_iter().collect())))
        })?;
        Ok(Topology { brokers: brokers.into_iter().collect(), topics: topics.into_iter().collect() })
    }
}

/// A broker lists the groups that it coordinates.
pub struct ListGroups {
    /// It takes Kafka 2.6. `DescribeGroups` would call a group of the new protocol dead.
    pub with_states: bool,
}

#[derive(Debug, PartialEq)]
pub struct ListedGroup {
    pub name: String,
    /// Connect's workers, for one, form groups that consume nothing.
    pub is_of_consumers: bool,
    pub state: Option<String>,
}

impl Message for ListGroups {
    const KEY: i16 = 16;
    const NAME: &str = "ListGroups";
    type Reply = Answer<Vec<ListedGroup>>;

    fn version(&self) -> i16 {
        if self.with_states { 4 } else { 2 }
    }

    fn encode(&self, out: &mut RequestWriter) {
        if self.with_states {
            let (no_tagged_fields, empty_filter) = (0, 1);
            out.i8(no_tagged_fields).i8(empty_filter).i8(no_tagged_fields);
        }
    }

    fn decode(&self, reply: &mut ReplyReader<'_>) -> Result<Self::Reply, Malformed> {
        let listed = |name: &str, protocol: &str, state: Option<&str>| ListedGroup {
            name: name.to_owned(),
            is_of_consumers: matches!(protocol, "" | "consumer" | "streams"),
            state: state.map(str::to_owned),
        };
        if self.with_states {
            reply.skip_tagged_fields()?;
        }
        let (_throttle, outcome) = (reply.i32()?, error(reply)?);
        let groups = match self.with_states {
            false => reply.array(|group| Ok(listed(group.string()?, group.string()?, None)))?,
            true => reply.compact_array(|group| {
                let found = listed(group.compact_string()?, group.compact_string()?, Some(group.compact_string()?));
                group.skip_tagged_fields().map(|()| found)
            })?,
        };
        Ok(outcome.map(|()| groups))
    }
}

pub struct FindCoordinator {
    pub group: String,
}

impl Message for FindCoordinator {
    const KEY: i16 = 10;
    const NAME: &str = "FindCoordinator";
    /// Its address.
    type Reply = Answer<Arc<str>>;

    fn version(&self) -> i16 {
        2
    }

    fn encode(&self, out: &mut RequestWriter) {
        let of_a_group = 0;
        out.string(&self.group).i8(of_a_group);
    }

    fn decode(&self, reply: &mut ReplyReader<'_>) -> Result<Self::Reply, Malformed> {
        let (_throttle, outcome, _message, _id) = (reply.i32()?, error(reply)?, reply.string()?, reply.i32()?);
        address(reply).map(|address| outcome.map(|()| address))
    }
}

pub struct OffsetFetch {
    pub group: String,
    /// `None` asks for all that have an offset.
    pub partitions: Option<Arc<[(PartitionId, ())]>>,
}

impl Message for OffsetFetch {
    const KEY: i16 = 9;
    const NAME: &str = "OffsetFetch";
    /// A partition without a commit is left out.
    type Reply = Answer<BTreeMap<PartitionId, i64>>;

    fn version(&self) -> i16 {
        5
    }

    fn encode(&self, out: &mut RequestWriter) {
        out.string(&self.group);
        match &self.partitions {
            Some(partitions) => out.by_partition(partitions, |out, ()| out),
            None => out.i32(NONE),
        };
    }

    fn decode(&self, reply: &mut ReplyReader<'_>) -> Result<Self::Reply, Malformed> {
        let _throttle = reply.i32()?;
        let offsets = reply.by_partition(|partition, _| {
            let (offset, _epoch, _metadata) = (partition.i64()?, partition.i32()?, partition.string()?);
            Ok(error(partition)?.map(|()| offset))
        })?;
        let outcome = error(reply)?;
        let offsets = offsets.into_iter().map(|(id, offset)| offset.map(|offset| (id, offset)));
        Ok(outcome.and_then(|()| offsets.filter(|found| !matches!(found, Ok((_, ..0)))).collect()))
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
    const KEY: i16 = 2;
    const NAME: &str = "ListOffsets";
    type Reply = Vec<(PartitionId, Answer<StampedOffset>)>;

    fn version(&self) -> i16 {
        5
    }

    fn encode(&self, out: &mut RequestWriter) {
        out.i32(NONE).i8(self.is_stable_only.into()).by_partition(&self.times_ms, |out, time| out.i32(NONE).i64(*time));
    }

    fn decode(&self, reply: &mut ReplyReader<'_>) -> Result<Self::Reply, Malformed> {
        let _throttle = reply.i32()?;
        reply.by_partition(|partition, _| {
            let (outcome, stamp_ms, offset, _epoch) =
                (error(partition)?, partition.i64()?, partition.i64()?, partition.i32()?);
            Ok(outcome.map(|()| StampedOffset { stamp_ms, offset }))
        })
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

impl Message for Fetch {
    const KEY: i16 = 1;
    const NAME: &str = "Fetch";
    type Reply = Vec<(PartitionId, Answer<Fetched>)>;

    fn version(&self) -> i16 {
        11
    }

    fn encode(&self, out: &mut RequestWriter) {
        let (max_wait_ms, min_bytes, read_committed, session, session_epoch) = (0, 0, 1, 0, NONE);
        let max_bytes = self.ranges.iter().fold(0, |sum: i32, (_, range)| sum.saturating_add(range.max_bytes));
        out.i32(NONE).i32(max_wait_ms).i32(min_bytes).i32(max_bytes).i8(read_committed).i32(session).i32(session_epoch);
        out.by_partition(&self.ranges, |out, range| {
            out.i32(NONE).i64(range.from).i64(NONE.into()).i32(range.max_bytes)
        });
        let (forgotten_topics, rack) = (0, "");
        out.i32(forgotten_topics).string(rack);
    }

    fn decode(&self, reply: &mut ReplyReader<'_>) -> Result<Self::Reply, Malformed> {
        let (_throttle, _error, _session) = (reply.i32()?, reply.i16()?, reply.i32()?);
        reply.by_partition(|partition, id| {
            let (outcome, end, stable_end, _start) =
                (error(partition)?, partition.i64()?, partition.i64()?, partition.i64()?);
            let aborted = partition.array(|transaction| Ok((transaction.i64()?, transaction.i64()?)))?;
            let (_preferred_replica, batches) = (partition.i32()?, partition.bytes()?);
            let asked = self.ranges.binary_search_by(|(asked, _)| asked.cmp(id)).map_err(|_| Malformed)?;
            let first_owed = first_owed(batches, self.ranges[asked].1.from, aborted.into_iter().collect());
            let stable_end = if stable_end < 0 { end } else { stable_end };
            Ok(outcome.map(|()| Fetched { first_owed, stable_end, end, bytes: batches.len() }))
        })
    }
}

/// Asks for how long topics keep their records.
pub struct DescribeRetention {
    pub topics: Vec<Arc<str>>,
}

impl Message for DescribeRetention {
    const KEY: i16 = 32;
    const NAME: &str = "DescribeConfigs";
    /// In milliseconds, for the topics that delete by age and that may be described.
    type Reply = BTreeMap<Arc<str>, u64>;

    fn version(&self) -> i16 {
        1
    }

    fn encode(&self, out: &mut RequestWriter) {
        let keys = ["cleanup.policy", "retention.ms"];
        out.array(&self.topics, |out, topic| {
            out.i8(TOPIC_RESOURCE).string(topic).array(&keys, |out, key| out.string(key))
        });
        let with_synonyms = 0;
        out.i8(with_synonyms);
    }

    fn decode(&self, reply: &mut ReplyReader<'_>) -> Result<Self::Reply, Malformed> {
        let _throttle = reply.i32()?;
        let topics = reply.array(|topic| {
            let (_error, _message, _kind, name) = (topic.i16()?, topic.string()?, topic.take(1)?, topic.string()?);
            let settings = topic.array(|setting| {
                let (key, value, _flags) = (setting.string()?, setting.string()?, setting.take(3)?);
                let _synonyms = setting.array(|it| Ok((it.string()?, it.string()?, it.take(1)?)))?;
                Ok((key, value))
            })?;
            let setting = |wanted: &str| settings.iter().find(|(key, _)| *key == wanted).map(|(_, value)| *value);
            let deletes = setting("cleanup.policy").is_some_and(|policy| policy.contains("delete"));
            let retention = setting("retention.ms").filter(|_| deletes).and_then(|millis| millis.parse().ok());
            Ok(retention.map(|millis| (name.into(), millis)))
        })?;
        Ok(topics.into_iter().flatten().collect())
    }
}
