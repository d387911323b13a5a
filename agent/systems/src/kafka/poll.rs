//! One poll of a cluster, from the list of its groups to a sample of each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lagline_core::{ErrorClass, PollFailure, Side, Time};

use super::assignments;
use super::backlog::{Bookmark, PartitionLog};
use super::client::{KafkaClient, Unanswered};
use super::config::KafkaInput;
use super::offsets::{self, Committed, Extents, GroupList};
use super::oldest_record::OldestRecordFinder;
use super::sample::GroupSample;
use super::wire::{DescribeRetention, PartitionId};
use crate::polling::{PollError, Schedule};
use crate::util::clock;

/// Over all groups. A partition that two of them read counts twice.
const MAX_OFFSETS: usize = 50_000;
const MAX_NAMED_GROUPS: usize = 2000;
const MAX_OTHER_GROUPS: usize = 500;
/// Offsets are asked for in parts, so that the limit on them is also one on memory.
const GROUPS_AT_ONCE: usize = 128;
/// A topic that a group has stopped reading must go before it looks like a stall.
const POLLS_PER_ASSIGNMENT: u64 = 3;
const RETENTION_VALID_FOR: Duration = Duration::from_secs(300);

pub struct ClusterPoller {
    input: Arc<KafkaInput>,
    client: KafkaClient,
    finder: OldestRecordFinder,
    logs: BTreeMap<PartitionId, PartitionLog>,
    groups: BTreeMap<String, GroupPlaces>,
    /// As of this poll.
    known: KnownGroups,
    /// The topics that each judged group's members last had.
    assigned: BTreeMap<String, Topics>,
    polls: u64,
    /// By topic, with when it was asked for.
    retentions: BTreeMap<Arc<str>, (Option<Duration>, Instant)>,
}

#[derive(Default)]
struct GroupPlaces {
    bookmarks: BTreeMap<PartitionId, Bookmark>,
    /// The last poll that had time for all of it. Those that have waited longest go first.
    looked_at: Time,
}

pub struct ClusterPoll {
    pub at: Time,
    pub groups: Vec<GroupSample>,
    /// Why groups may be missing.
    pub gap: Option<PollFailure>,
}

/// The groups that have been judged before, each with the topics in which it is expected to have offsets.
type KnownGroups = BTreeMap<String, Topics>;
type Topics = BTreeSet<Arc<str>>;
type Commits = BTreeMap<String, Result<Committed, Unanswered>>;

impl ClusterPoller {
    pub fn new(input: Arc<KafkaInput>) -> anyhow::Result<ClusterPoller> {
        let (client, finder) = (KafkaClient::new(&input)?, OldestRecordFinder::new(input.fetch));
        Ok(ClusterPoller {
            input,
            client,
            finder,
            logs: BTreeMap::new(),
            groups: BTreeMap::new(),
            known: KnownGroups::new(),
            assigned: BTreeMap::new(),
            polls: 0,
            retentions: BTreeMap::new(),
        })
    }

    /// The `known` groups are asked for even if no broker lists them.
    pub async fn poll(&mut self, mut known: KnownGroups, schedule: &Schedule) -> Result<ClusterPoll, PollError> {
        for (name, topics) in &mut known {
            topics.retain(|topic| self.input.rule_for(name).is_some_and(|rule| rule.covers(topic)));
        }
        self.known = known;
        self.client.start_poll().await?;
        let mut list = offsets::list_groups(&mut self.client).await;
        let names = self.choose(&mut list);
        // Commits come first, or they could be beyond the ends.
        let mut commits = self.commits(&names, &list).await;
        commits.retain(|name, offsets| {
            self.is_awaited(name, &list)
                || self.remembered(name).next().is_some()
                || !offsets.as_ref().is_ok_and(Committed::is_empty)
        });
        self.ask_assignments(&commits, &list).await;
        let mut topics = topics_of(commits.values().flatten());
        topics.extend(commits.keys().flat_map(|name| self.remembered(name).chain(self.assigned(name))));
        let at = clock::now();
        let extents = offsets::extents(&mut self.client, topics.iter().cloned().collect()).await?;
        self.leave_out_excess(&mut commits, &names, &extents);
        self.confirm_losses(&mut commits, &extents, &list).await;
        self.follow(&commits, &extents, at, schedule);
        self.ask_retentions(topics).await;
        self.settle_retentions(at);
        self.look(&extents, at).await;

        let explain = |error: PollError| error.into_failure(Side::Source, &schedule.input);
        let sample = |(name, offsets)| self.sample(name, offsets, &list, &extents, at, explain);
        let groups = commits.into_iter().map(sample).collect();
        Ok(ClusterPoll { at, groups, gap: list.gap.map(explain) })
    }

    /// Whether a group is a fault if it has no offsets.
    fn is_awaited(&self, group: &str, list: &GroupList) -> bool {
        let is_spelt_out = self.input.rule_for(group).is_some_and(|rule| rule.name.is_literal());
        is_spelt_out || self.known.contains_key(group) && (list.groups.contains_key(group) || list.gap.is_some())
    }

    fn remembered(&self, group: &str) -> impl Iterator<Item = Arc<str>> {
        self.known.get(group).into_iter().flatten().cloned()
    }

    fn assigned(&self, group: &str) -> impl Iterator<Item = Arc<str>> {
        self.assigned.get(group).into_iter().flatten().cloned()
    }

    /// The topics to which a group is held.
    fn read_topics(&self, group: &str, offsets: &Committed) -> Topics {
        topics_of([offsets]).into_iter().chain(self.assigned(group)).collect()
    }

    /// A group is followed in all partitions of its topics, which can be far more than it has offsets.
    fn leave_out_excess(&self, commits: &mut Commits, names: &[String], extents: &Extents) {
        let mut room = MAX_OFFSETS;
        for name in names {
            let Some(Ok(offsets)) = commits.get(name) else { continue };
            let count = self.read_topics(name, offsets).iter().map(|topic| extents.of_topic(topic).count()).sum();
            match room.checked_sub(count) {
                Some(left) => room = left,
                None => drop(commits.insert(name.clone(), Err(too_many()))),
            }
        }
    }

    /// Those that the config names come first.
    fn choose(&self, list: &mut GroupList) -> Vec<String> {
        let spelt_out = self.input.groups.iter().filter(|rule| rule.name.is_literal()).map(|rule| rule.name.as_str());
        let all: BTreeSet<&str> =
            list.groups.keys().chain(self.known.keys()).map(String::as_str).chain(spelt_out).collect();
        let (named, others): (Vec<&str>, Vec<&str>) =
            all.into_iter().partition(|name| self.input.rule_for(name).is_some());
        let is_over_limit = named.len() > MAX_NAMED_GROUPS;
        let others = others.into_iter().filter(|name| self.input.list_other_groups && list.groups.contains_key(*name));
        let chosen =
            named.into_iter().take(MAX_NAMED_GROUPS).chain(others.take(MAX_OTHER_GROUPS)).map(str::to_owned).collect();
        if is_over_limit {
            list.gap =
                Some(PollError::new(ErrorClass::Exhausted, format!("the rules match over {MAX_NAMED_GROUPS} groups")));
        }
        chosen
    }

    async fn commits(&mut self, names: &[String], list: &GroupList) -> Commits {
        let (mut commits, mut room) = (Commits::new(), MAX_OFFSETS);
        for part in names.chunks(GROUPS_AT_ONCE) {
            let mut found = offsets::committed(&mut self.client, part, list).await;
            for (name, mut offsets) in part.iter().filter_map(|name| found.remove_entry(name)) {
                if let (Ok(offsets), Some(rule)) = (&mut offsets, self.input.rule_for(&name)) {
                    offsets.retain(|partition, _| rule.covers(&partition.topic));
                }
                let within_limit = |offsets: Committed| {
                    room = room.checked_sub(offsets.len()).ok_or_else(too_many)?;
                    Ok(offsets)
                };
                commits.insert(name, offsets.and_then(within_limit));
            }
        }
        commits
    }

    async fn ask_assignments(&mut self, commits: &Commits, list: &GroupList) {
        self.assigned.retain(|name, _| commits.get(name).is_some_and(|it| !it.as_ref().is_ok_and(Committed::is_empty)));
        let is_due = self.polls.is_multiple_of(POLLS_PER_ASSIGNMENT);
        self.polls += 1;
        let committing = commits.iter().filter(|(_, offsets)| offsets.as_ref().is_ok_and(|it| !it.is_empty()));
        let judged = committing.map(|(name, _)| name).filter(|name| is_due && self.input.rule_for(name).is_some());
        let mut room = MAX_OFFSETS;
        for part in judged.collect::<Vec<_>>().chunks(GROUPS_AT_ONCE) {
            for (name, topics) in assignments::assigned(&mut self.client, part, list).await {
                let rule = self.input.rule_for(&name);
                let covered = topics.into_iter().filter(|topic| rule.is_some_and(|rule| rule.covers(topic)));
                let topics: Topics = covered.take(room).collect();
                room -= topics.len();
                self.assigned.insert(name, topics);
            }
        }
    }

    /// A consumer may have moved on, and deleted what it had read, between the two questions.
    async fn confirm_losses(&mut self, commits: &mut Commits, extents: &Extents, list: &GroupList) {
        let passed =
            commits.iter().filter(|(_, offsets)| offsets.as_ref().is_ok_and(|offsets| extents.have_passed(offsets)));
        let names: Vec<String> = passed.map(|(name, _)| name.clone()).collect();
        for (name, again) in self.commits(&names, list).await {
            let (Some(Ok(offsets)), Ok(again)) = (commits.get_mut(&name), again) else { continue };
            for (id, commit) in offsets {
                if let (Some(Ok((_, end))), Some(later)) = (extents.partitions.get(id), again.get(id)) {
                    commit.offset = later.offset.min(*end).max(commit.offset);
                }
            }
        }
    }

    /// What could not be asked for this time is kept as it was.
    fn follow(&mut self, commits: &Commits, extents: &Extents, now: Time, schedule: &Schedule) {
        let is_unasked = commits.values().any(Result::is_err);
        self.logs.retain(|id, _| is_unasked || extents.partitions.contains_key(id));
        for (id, extent) in &extents.partitions {
            if let Ok((start, end)) = extent {
                self.logs.entry(id.clone()).or_default().observe(*start, *end, now, schedule.valid_for());
            }
        }
        self.groups.retain(|name, _| commits.contains_key(name));
        for (name, offsets) in commits {
            let Ok(offsets) = offsets else { continue };
            let (topics, remembered) = (self.read_topics(name, offsets), self.known.get(name));
            let bookmarks = &mut self.groups.entry(name.clone()).or_default().bookmarks;
            bookmarks.retain(|id, _| {
                remembered.is_some_and(|topics| topics.contains(&id.topic))
                    || topics.contains(&id.topic) && extents.partitions.contains_key(id)
            });
            for (id, _) in topics.iter().flat_map(|topic| extents.of_topic(topic)).filter(|(_, extent)| extent.is_ok())
            {
                let (Some(log), commit) = (self.logs.get(id), offsets.get(id).copied()) else { continue };
                let new = || Bookmark::new(commit.map(|it| it.offset), log, now);
                bookmarks.entry(id.clone()).or_insert_with(new).observe_commit(commit, log, now);
            }
        }
    }

    /// It takes a right of its own, and without it the headroom is only known from what is seen to be deleted.
    async fn ask_retentions(&mut self, mut topics: Topics) {
        self.retentions.retain(|topic, (_, at)| topics.contains(topic) && at.elapsed() < RETENTION_VALID_FOR);
        topics.retain(|topic| !self.retentions.contains_key(topic));
        let request = DescribeRetention { topics: topics.iter().cloned().collect() };
        if topics.is_empty() || !self.client.supports::<DescribeRetention>() {
            return;
        }
        let Some(found) = self.client.ask_any(vec![request]).await.ok().and_then(|mut replies| replies.pop()) else {
            return;
        };
        for topic in topics {
            let retention = found.get(&topic).copied().map(Duration::from_millis);
            self.retentions.insert(topic, (retention, Instant::now()));
        }
    }

    fn settle_retentions(&mut self, now: Time) {
        for (id, log) in &mut self.logs {
            let stated = self.retentions.get(&id.topic).and_then(|(retention, _)| *retention);
            // Kafka Streams deletes the records of these topics as soon as it has read them.
            let observed = log.observed_retention(now).filter(|_| !id.topic.ends_with("-repartition"));
            log.retention = stated.into_iter().chain(observed).min();
        }
    }

    async fn look(&mut self, extents: &Extents, now: Time) {
        self.finder.start_poll(self.input.timeout.get());
        let mut groups: Vec<(&String, &mut GroupPlaces)> = self.groups.iter_mut().collect();
        groups.sort_by_cached_key(|(name, group)| (self.input.rule_for(name).is_none(), group.looked_at));
        for (_, group) in groups {
            let seen = group.bookmarks.iter_mut().filter(|(id, _)| matches!(extents.partitions.get(id), Some(Ok(_))));
            let places = seen.filter_map(|(id, bookmark)| Some((id, bookmark, self.logs.get(id)?)));
            self.finder.look(&mut self.client, places.collect(), now).await;
            if !self.finder.is_spent() {
                group.looked_at = now;
            }
        }
    }

    fn sample(
        &mut self,
        name: String,
        offsets: Result<Committed, Unanswered>,
        list: &GroupList,
        extents: &Extents,
        at: Time,
        explain: impl Fn(PollError) -> PollFailure,
    ) -> GroupSample {
        let state = list.groups.get(&name).and_then(|(_, state)| state.clone());
        let offsets = match offsets {
            Ok(offsets) => offsets,
            Err(refusal) => {
                let failure = Some(explain(refusal.explain(&format!("group {name}"))));
                return GroupSample { name, state, failure, ..GroupSample::default() };
            }
        };
        let mut read = self.read_topics(&name, &offsets);
        // Offsets outlive their topic for a moment.
        read.retain(|topic| !extents.is_deleted(topic));
        let missing: Topics = self.remembered(&name).filter(|topic| !read.contains(topic)).collect();
        let lacks_offsets = offsets.keys().all(|id| extents.is_deleted(&id.topic));
        // A group that only a glob matches may be deleted.
        let must_have_offsets = missing.is_empty() || self.is_awaited(&name, list);
        let failure = read.iter().find_map(|topic| extents.refusal(topic));
        // Kafka hides the offsets of a topic that lagline may not describe.
        let failure = failure.or_else(|| missing.iter().find_map(|topic| extents.denial(topic)));
        let failure = failure.or_else(|| (lacks_offsets && must_have_offsets).then(no_offsets)).map(explain);
        let missing_topics =
            missing.iter().filter(|it| extents.denial(it).is_none()).map(ToString::to_string).collect();
        GroupSample { state, failure, missing_topics, ..self.sample_partitions(name, &read, extents, at) }
    }

    fn sample_partitions(&mut self, name: String, topics: &Topics, extents: &Extents, now: Time) -> GroupSample {
        let bookmarks = self.groups.get_mut(&name).into_iter().flat_map(|group| &mut group.bookmarks);
        let bookmarks = bookmarks.filter(|(id, _)| topics.contains(&id.topic));
        let mut sample = GroupSample { name, ..GroupSample::default() };
        for (id, bookmark) in bookmarks.filter(|(id, _)| matches!(extents.partitions.get(id), Some(Ok(_)))) {
            let Some(log) = self.logs.get(id) else { continue };
            sample.partitions.push(bookmark.sample(id, log, now));
            sample.lacks_read_right |= self.finder.was_refused(&id.topic);
        }
        sample
    }
}

fn too_many() -> Unanswered {
    PollError::new(ErrorClass::Exhausted, format!("the groups read over {MAX_OFFSETS} partitions in all")).into()
}

fn topics_of<'a>(commits: impl IntoIterator<Item = &'a Committed>) -> Topics {
    let mut topics = BTreeSet::new();
    topics.extend(commits.into_iter().flat_map(Committed::keys).map(|partition| partition.topic.clone()));
    topics
}

fn no_offsets() -> PollError {
    let message =
        "it has no offsets: it is misspelt, new or expired, or lagline lacks the Describe right on its topics";
    PollError::new(ErrorClass::Missing, message).with_code("no_offsets")
}
