//! The topics that a group's members have been given. Its offsets leave out one in which it has never committed, one
//! that was made anew, and one that lagline may not describe.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::client::{BrokerAddress, KafkaClient};
use super::offsets::GroupList;
use super::wire::{Assigned, DescribeClassicGroup, DescribeNewGroup, Message};

/// A group is left out if it has no members, is rebalancing, or cannot be described.
pub async fn assigned(
    client: &mut KafkaClient,
    groups: &[&String],
    list: &GroupList,
) -> BTreeMap<String, BTreeSet<Arc<str>>> {
    let mut found = describe(client, groups, list, DescribeClassicGroup).await;
    let rest: Vec<&String> = groups.iter().copied().filter(|group| !found.contains_key(*group)).collect();
    found.extend(describe(client, &rest, list, DescribeNewGroup).await);
    found
}

async fn describe<M: Message<Reply = Option<Assigned>> + Send>(
    client: &mut KafkaClient,
    groups: &[&String],
    list: &GroupList,
    request: fn(String) -> M,
) -> BTreeMap<String, BTreeSet<Arc<str>>> {
    let mut requests: BTreeMap<BrokerAddress, Vec<M>> = BTreeMap::new();
    for group in groups.iter().filter(|_| client.supports::<M>()) {
        let Some((coordinator, state)) = list.groups.get(*group) else { continue };
        if state.as_deref().is_none_or(|state| state == "Stable") {
            requests.entry(coordinator.clone()).or_default().push(request((*group).clone()));
        }
    }
    let replies = client.ask_each(requests).await.into_iter().flat_map(|(_, _, replies)| replies);
    replies.flatten().flatten().map(|Assigned { group, topics }| (group, topics)).collect()
}
