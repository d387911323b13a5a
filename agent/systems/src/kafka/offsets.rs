//! Which groups there are, what they have committed, and where their partitions start and end. Each question is asked
//! again once if its coordinator or its leader has moved.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::client::{BrokerAddress, KafkaClient, Unanswered};
use super::wire::{Commit, FindCoordinator, KafkaError, ListGroups, ListOffsets, OffsetFetch, PartitionId};
use crate::polling::PollError;

pub type Committed = BTreeMap<PartitionId, Commit>;

#[derive(Default)]
pub struct GroupList {
    /// Each group's coordinator and state.
    pub groups: BTreeMap<String, (BrokerAddress, Option<String>)>,
    /// Why it may lack some.
    pub gap: Option<PollError>,
}

pub async fn list_groups(client: &mut KafkaClient) -> GroupList {
    let mut list = GroupList::default();
    if !client.supports::<ListGroups>() {
        return list;
    }
    let requests = client.broker_addresses().into_iter().map(|address| (address, vec![ListGroups]));
    for (address, _, replies) in client.ask_each(requests.collect()).await {
        for reply in replies {
            match reply
                .and_then(|listed| listed.map_err(|error| Unanswered::Kafka(error).explain("the list of groups")))
            {
                Ok(listed) => {
                    let consumers = listed.into_iter().filter(|group| group.is_of_consumers);
                    list.groups.extend(consumers.map(|group| (group.name, (address.clone(), group.state))));
                }
                Err(error) => list.gap = Some(error),
            }
        }
    }
    list
}

pub async fn committed(
    client: &mut KafkaClient,
    groups: &[String],
    list: &GroupList,
) -> BTreeMap<String, Result<Committed, Unanswered>> {
    let partitions = match partitions_to_name(client).await {
        Ok(partitions) => partitions,
        Err(error) => return groups.iter().map(|group| (group.clone(), Err(error.clone().into()))).collect(),
    };
    let listed = groups.iter().filter_map(|group| Some((group.clone(), list.groups.get(group)?.0.clone())));
    let mut found = ask_coordinators(client, listed.collect(), &partitions).await;
    let is_open =
        |group: &&String| found.get(*group).is_none_or(|offsets| offsets.as_ref().is_err_and(Unanswered::may_pass));
    let open: Vec<String> = groups.iter().filter(is_open).cloned().collect();
    let mut coordinators = Vec::new();
    match client.ask_any(open.iter().map(|group| FindCoordinator { group: group.clone() }).collect()).await {
        Ok(replies) => {
            for (group, reply) in open.into_iter().zip(replies) {
                match reply {
                    Ok(coordinator) => coordinators.push((group, coordinator)),
                    Err(error) => drop(found.insert(group, Err(Unanswered::Kafka(error)))),
                }
            }
        }
        Err(error) => found.extend(open.into_iter().map(|group| (group, Err(error.clone().into())))),
    }
    found.extend(ask_coordinators(client, coordinators, &partitions).await);
    found
}

type Named = Option<Arc<[(PartitionId, ())]>>;

/// A server that cannot list groups cannot list a group's topics either, so it is asked about all that there are.
async fn partitions_to_name(client: &mut KafkaClient) -> Result<Named, PollError> {
    if client.supports::<ListGroups>() {
        return Ok(None);
    }
    client.find_leaders(None).await?;
    Ok(Some(client.topics().flat_map(|(_, partitions)| partitions).flatten().map(|id| (id, ())).collect()))
}

async fn ask_coordinators(
    client: &mut KafkaClient,
    groups: Vec<(String, BrokerAddress)>,
    partitions: &Named,
) -> BTreeMap<String, Result<Committed, Unanswered>> {
    let mut requests: BTreeMap<BrokerAddress, Vec<OffsetFetch>> = BTreeMap::new();
    for (group, coordinator) in groups {
        requests.entry(coordinator).or_default().push(OffsetFetch { group, partitions: partitions.clone() });
    }
    let exchanges =
        client.ask_each(requests).await.into_iter().flat_map(|(_, asked, replies)| asked.into_iter().zip(replies));
    let offsets = |reply: Result<_, PollError>| match reply? {
        Err(KafkaError::GROUP_NOT_FOUND) => Ok(Committed::new()),
        offsets => offsets.map_err(Unanswered::Kafka),
    };
    exchanges.map(|(asked, reply)| (asked.group, offsets(reply))).collect()
}

/// The start and the end of each partition of the topics. A topic's refusal stands for all of its partitions.
pub struct Extents {
    pub partitions: BTreeMap<PartitionId, Result<(i64, i64), Unanswered>>,
    pub refused_topics: BTreeMap<Arc<str>, Unanswered>,
}

pub async fn extents(client: &mut KafkaClient, topics: Vec<Arc<str>>) -> Result<Extents, PollError> {
    let mut found: BTreeMap<PartitionId, Result<(i64, i64), Unanswered>> = BTreeMap::new();
    for _attempt in 0..2 {
        client.find_leaders(Some(topics.clone())).await?;
        let all = client.topics().flat_map(|(_, partitions)| partitions).flatten();
        let open: Vec<PartitionId> = all.filter(|id| found.get(id).is_none_or(Result::is_err)).collect();
        let mut ask = async |time: i64| {
            let questions = open.iter().map(|id| (id.clone(), time)).collect();
            client.ask_leaders(questions, |times_ms| ListOffsets { times_ms, is_stable_only: false }).await
        };
        let (mut starts, mut ends) = (ask(ListOffsets::START).await, ask(ListOffsets::END).await);
        for id in open {
            let [start, end] = [&mut starts, &mut ends].map(|answers| match answers.remove(&id) {
                Some(Ok(found)) if found.offset >= 0 => Ok(found.offset),
                Some(Err(refusal)) => Err(refusal),
                _ => Err(Unanswered::Kafka(KafkaError::LEADER_NOT_AVAILABLE)),
            });
            found.insert(id, start.and_then(|start| end.map(|end| (start.min(end), end))));
        }
        if !found.values().any(|extent| extent.as_ref().is_err_and(Unanswered::may_pass)) {
            break;
        }
    }
    let refused =
        client.topics().filter_map(|(topic, partitions)| Some((topic.clone(), Unanswered::Kafka(partitions.err()?))));
    Ok(Extents { partitions: found, refused_topics: refused.collect() })
}

impl Extents {
    pub fn of_topic(&self, topic: &Arc<str>) -> impl Iterator<Item = (&PartitionId, &Result<(i64, i64), Unanswered>)> {
        let [first, last] = [i32::MIN, i32::MAX].map(|index| PartitionId { topic: topic.clone(), index });
        self.partitions.range(first..=last)
    }

    pub fn is_deleted(&self, topic: &Arc<str>) -> bool {
        self.refused_topics.get(topic).is_some_and(|refusal| refusal.is(KafkaError::UNKNOWN_TOPIC))
    }

    /// Why a topic that may exist cannot be asked about.
    pub fn denial(&self, topic: &Arc<str>) -> Option<PollError> {
        let refusal = self.refused_topics.get(topic).filter(|_| !self.is_deleted(topic))?;
        Some(refusal.explain(&format!("topic {topic}")))
    }

    /// The same for a topic or for any of its partitions.
    pub fn refusal(&self, topic: &Arc<str>) -> Option<PollError> {
        let mut refused = self.of_topic(topic).filter_map(|(id, extent)| Some((id.index, extent.as_ref().err()?)));
        let of_partition = || refused.next().map(|(index, it)| it.explain(&format!("partition {topic}-{index}")));
        self.denial(topic).or_else(of_partition)
    }

    /// Whether an offset is before the start of its partition.
    pub fn have_passed(&self, offsets: &Committed) -> bool {
        offsets
            .iter()
            .any(|(id, commit)| matches!(self.partitions.get(id), Some(Ok((start, _))) if commit.offset < *start))
    }
}
