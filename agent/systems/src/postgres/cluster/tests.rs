use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::{Expectations, Opinion, PipelineId, Side, Sight, Time, Tracker, side_by_side};
use serde_json::{Value, json};

use crate::polling::{PollStamp, PolledSystem, SystemStates, failure_of};
use crate::postgres::found::{Poll, Replicas};
use crate::postgres::poll::SlotListing;
use crate::postgres::rules::hand_out;
use crate::postgres::sample::{Identity, ServerSample, SlotSample, SlotState};
use crate::postgres::state::standby::sample::{Replay, SenderSample, StandbySample};
use crate::postgres::{Postgres, PostgresInput, Slots};

/// One agent, whose entries `a`, `b` and so on are polled in that order every 5 seconds.
#[derive(Default)]
struct Agent {
    input: PostgresInput,
    expected: Expectations,
    tracker: Tracker,
    states: SystemStates<Slots>,
    second: u64,
}

impl Agent {
    fn with_rules(rules: Value) -> Agent {
        Agent { input: serde_json::from_value(rules).unwrap(), ..Agent::default() }
    }

    fn now(&self) -> Time {
        Time::from_nanos((1_790_000_000 + self.second as i64) * 1_000_000_000)
    }

    /// Polls for a time, and gives each pipeline's status, or `away` if it has a part whose poll fails.
    fn watch(&mut self, seconds: u64, servers: &[&str]) -> String {
        for _ in 0..seconds / 5 {
            self.second += 5;
            ["a", "b", "c", "d"].iter().zip(servers).for_each(|(entry, server)| self.poll(entry, server));
        }
        let said = |(id, whole): (PipelineId, Opinion)| match (whole.sight, whole.cause) {
            (Sight::Blind, None) => format!("{id} away"),
            (Sight::Blind, Some(_)) => format!("{id} unseen"),
            _ => format!("{id} {}", whole.status),
        };
        self.opinions().into_iter().map(said).collect::<Vec<_>>().join(", ")
    }

    fn opinions(&self) -> BTreeMap<PipelineId, Opinion> {
        let mut parts: BTreeMap<PipelineId, Vec<Opinion>> = BTreeMap::new();
        for (id, state, at, _) in self.states.iter(Some(self.now())) {
            parts.entry(id.clone()).or_default().push(state.assess(at, &self.expected).opinion);
        }
        parts.into_iter().map(|(id, parts)| (id, side_by_side(&parts).unwrap())).collect()
    }

    fn poll(&mut self, entry: &str, server: &str) {
        let (now, valid_for) = (self.now(), Duration::from_secs(15));
        let found = (server != "down").then(|| found(server, self.second));
        let (listing, replicas) = found.as_ref().map(|(listing, replicas)| (listing, replicas)).unzip();
        let stamp = PollStamp::instant(Postgres::SYSTEM, Some(now), valid_for);
        let mut states = self.states.of_input(entry, &mut self.tracker, stamp);
        let (input, valid_until, is_first) = (&self.input, now.plus(valid_for), self.second == 5);
        hand_out(
            &Poll { input, entry, listing, replicas, catalogs: &Default::default(), now, valid_until, is_first },
            &mut states,
        );
        if found.is_none() {
            states.blame(&failure_of(&anyhow::anyhow!("connection refused"), Side::Source, entry));
        }
    }
}

/// A server in words. It is a standby of cluster 1 unless they say otherwise, and 1,000 bytes are written a second.
fn found(words: &str, second: u64) -> (SlotListing, Replicas) {
    let server = ServerSample { cluster: 1, is_standby: true, sees_activity: true, ..ServerSample::default() };
    let (identity, database) = (Identity::default(), Default::default());
    let mut listing =
        SlotListing { server, version: 170_000, identity, database, slots: Vec::new(), keeping: Default::default() };
    let (mut replicas, mut head, mut behind) = (Replicas::default(), 1_000_000 + 1000 * second, 0);
    let mut received = head;
    for word in words.split_whitespace() {
        let (key, value) = word.split_once('=').unwrap_or((word, ""));
        let (number, name) = (|| value.parse::<u64>().unwrap(), Some(value.to_owned()));
        let connection = Some(SenderSample {
            sender: replicas.standbys.len() as u32,
            positions: [head, head, head, head - behind].map(|at| Some(at).filter(|_| key != "hidden")),
            reply_time: Some(second.to_string()),
            ..SenderSample::default()
        });
        let standby = StandbySample { application: name.clone(), connection, ..StandbySample::default() };
        let slot = SlotSample { name: value.to_owned(), confirmed: Some(head - behind), ..SlotSample::default() };
        let subscription = |more: Value| {
            let mut row = json!({"name": value, "slot": value, "enabled": true, "pings": true});
            row.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap());
            serde_json::from_value(row).unwrap()
        };
        let worker = |silence: u64| json!({"received": received, "is_in_transaction": true, "silence": silence});
        match key {
            "timeline" => (listing.server.timeline, listing.server.is_standby) = (number() as u32, false),
            "cluster" => (listing.server.cluster, head) = (number(), head + 1_000_000_000 * number()),
            "at" => listing.server.address = number(),
            "own_slot" => listing.identity.slot = name,
            "delay" => replicas.replay = Some(Replay { delay: Duration::from_secs(number()), is_paused: false }),
            "behind" => behind = 1000 * number(),
            "stuck_since" => behind = 1000 * second.saturating_sub(number()),
            "reads" => received += 1_000_000_000 * number(),
            "plain" | "hidden" => replicas.standbys.push(standby),
            "streams" => replicas.standbys.push(StandbySample { slot: name, restart: Some(head), ..standby }),
            "unused" => replicas.standbys.push(StandbySample { slot: name, restart: Some(head), ..Default::default() }),
            "logical" => listing.slots.push(SlotSample { active: true, ..slot }),
            "spilling" => listing.slots.push(SlotSample { active: true, spilled_bytes: Some(second), ..slot }),
            "unread" => listing.slots.push(slot),
            "lost" => listing.slots.push(SlotSample { state: SlotState::Lost, ..slot }),
            "applies" => replicas.subscriptions.push(subscription(json!({"worker": worker(0)}))),
            "frozen" => replicas.subscriptions.push(subscription(json!({"worker": worker(second)}))),
            "locked" => replicas.subscriptions.push(subscription(json!({"worker": worker(0), "lock_wait": 1}))),
            _ => panic!("{word}"),
        }
    }
    listing.server.head = head;
    listing.server.history = 1000 * listing.server.cluster + u64::from(listing.server.timeline);
    (listing, replicas)
}

#[test]
fn the_new_primary_speaks_for_the_standbys_of_one_that_stays_down() {
    let rules = json!({"standbys": [{"match": "two"}, {"match": "three"}], "slots": [{"match": "cdc"}]});
    for mut agent in [Agent::default(), Agent::with_rules(rules)] {
        let before =
            ["timeline=1 streams=two streams=three logical=cdc", "own_slot=two unused=one unused=three unread=cdc"];
        assert_eq!(agent.watch(200, &before), "cdc ok, three ok, two ok");
        assert_eq!(agent.watch(10, &["down", before[1]]), "cdc away, three away, two away");
        let alone = ["down", "timeline=2 own_slot=two logical=cdc"];
        assert_eq!(agent.watch(20, &alone), "cdc ok, three unknown, two idle");
        assert_eq!(agent.watch(60, &alone), "cdc ok, three silent, two idle");
        let after = "timeline=2 own_slot=two logical=cdc streams=three";
        assert_eq!(agent.watch(60, &["down", after]), "cdc ok, three ok, two idle");
        assert_eq!(agent.watch(60, &["unused=two unused=three unread=cdc", after]), "cdc ok, three ok, two idle");
        assert_eq!(agent.watch(60, &["down", after]), "cdc ok, three ok, two idle");
    }
}

#[test]
fn a_switchover_between_two_polls_and_back_leaves_no_ghost() {
    let mut agent = Agent::default();
    agent.watch(200, &["timeline=1 plain=two plain=three", ""]);
    assert_eq!(agent.watch(60, &["", "timeline=2 plain=one plain=three"]), "one ok, three ok, two idle");
    assert_eq!(agent.watch(60, &["timeline=3 plain=two", ""]), "one silent, three silent, two ok");
    assert_eq!(agent.watch(60, &["timeline=3 plain=two plain=three", ""]), "one idle, three ok, two ok");
}

#[test]
fn an_address_that_follows_the_primary_excuses_one_standby_and_no_more() {
    let two = "plain=walreceiver plain=walreceiver";
    for (before, after, expected) in [
        ("streams=two", "at=2", "two idle"),
        ("streams=two streams=three", "at=2 streams=three", "three ok, two idle"),
        ("streams=two streams=three", "at=2", "three silent, two silent"),
        ("streams=two streams=three", "at=2 own_slot=two", "three silent, two idle"),
        ("streams=two", "at=2 own_slot=cascade", "two silent"),
        ("streams=two", "at=1", "two silent"),
        (two, "at=2 plain=walreceiver", "walreceiver ok"),
        (two, "at=2", "walreceiver silent"),
    ] {
        let mut agent = Agent::default();
        agent.watch(200, &[&format!("timeline=1 at=1 {before}")]);
        agent.watch(10, &["down"]);
        assert_eq!(agent.watch(60, &[&format!("timeline=2 {after}")]), expected, "{before}, then {after}");
    }
}

#[test]
fn a_glob_still_promises_a_standby_once_the_only_one_has_been_promoted() {
    let mut agent = Agent::with_rules(json!({"standbys": [{"match": "node*", "pipeline": "replicas"}]}));
    assert_eq!(agent.watch(60, &["timeline=1 streams=node2", ""]), "replicas ok");
    assert_eq!(agent.watch(60, &["down", "timeline=2"]), "replicas silent");
    assert_eq!(agent.watch(60, &["", "timeline=2 streams=node1"]), "replicas ok");
}

#[test]
fn a_slot_that_did_not_survive_stays_with_the_old_primary_and_a_subscription_moves() {
    let mut agent = Agent::default();
    agent.watch(60, &["timeline=1 logical=cdc applies=sub", ""]);
    assert_eq!(agent.watch(60, &["down", "timeline=2 applies=sub"]), "cdc away, sub ok");
}

#[test]
fn a_restored_copy_does_not_succeed_the_server_that_it_ran_beside() {
    let mut agent = Agent::default();
    agent.watch(200, &["timeline=1 streams=two", "timeline=2"]);
    assert_eq!(agent.watch(60, &["down", "timeline=2"]), "two away");
}

#[test]
fn a_primary_that_steps_down_late_is_still_succeeded() {
    let mut agent = Agent::default();
    agent.watch(200, &["timeline=1 streams=two streams=three", "own_slot=two"]);
    let heir = "timeline=2 own_slot=two streams=three";
    agent.watch(200, &["timeline=1 unused=two unused=three", heir]);
    assert_eq!(agent.watch(70, &["", heir]), "three ok, two idle");
}

#[test]
fn a_cascading_standby_speaks_for_those_that_stream_from_it() {
    let mut agent = Agent::default();
    let primary = "timeline=1 streams=two unused=leaf";
    assert_eq!(agent.watch(200, &[primary, "streams=leaf unused=one"]), "leaf ok, two ok");
    assert_eq!(agent.watch(60, &["timeline=1 streams=two", "unused=leaf unused=one"]), "leaf stalled, two ok");
    let moved = "timeline=1 streams=two streams=leaf";
    assert_eq!(agent.watch(60, &[moved, "unused=leaf unused=one"]), "leaf ok, two ok");
    agent.watch(200, &[primary, "streams=leaf"]);
    assert_eq!(agent.watch(60, &[moved, "down"]), "leaf ok, two ok");
}

#[test]
fn equal_names_on_unrelated_servers_are_kept_apart() {
    let mut agent = Agent::default();
    let first = "timeline=1 streams=two logical=cdc";
    agent.watch(5, &["down", "cluster=2 timeline=1 streams=two unread=cdc"]);
    let both = agent.watch(200, &[first, "cluster=2 timeline=1 streams=two unread=cdc", "cluster=2"]);
    assert_eq!(both, "cdc ok, cdc@b silent, two ok, two@b ok");
    let after = agent.watch(60, &[first, "down", "cluster=2 timeline=2 logical=cdc"]);
    assert_eq!(after, "cdc ok, cdc@b ok, two ok, two@b idle");

    let mut agent = Agent::default();
    agent.watch(200, &["down", "cluster=2 timeline=1 logical=cdc"]);
    assert_eq!(agent.watch(60, &["timeline=1 unread=cdc", "cluster=2 timeline=1 logical=cdc"]), "cdc ok, cdc@a silent");

    let mut agent = Agent::with_rules(json!({"slots": [{"match": "cdc", "pipeline": "shards"}]}));
    assert_eq!(agent.watch(60, &["timeline=1 logical=cdc", "cluster=2 timeline=1 unread=cdc"]), "shards silent");
}

#[test]
fn each_subscription_goes_with_its_own_slot() {
    let servers = [
        "cluster=1 timeline=1 logical=sub",
        "cluster=2 timeline=1 logical=sub",
        "cluster=3 timeline=1 reads=2 frozen=sub",
        "cluster=4 timeline=1 reads=1 applies=sub",
    ];
    assert_eq!(Agent::default().watch(200, &servers), "sub ok, sub@b silent");
}

#[test]
fn only_a_consumer_that_is_seen_to_get_further_is_excused() {
    let stuck = "timeline=1 stuck_since=10 logical=sub";
    for (seconds, publisher, subscriber, expected) in [
        (50, stuck, "applies=sub", "sub ok"),
        (600, "timeline=1 stuck_since=10 unread=sub", "applies=sub", "sub ok"),
        (1000, stuck, "applies=sub", "sub stalled"),
        (50, stuck, "frozen=sub", "sub stalled"),
        (50, stuck, "locked=sub", "sub stalled"),
        (600, "timeline=1 stuck_since=10 spilling=sub", "", "sub ok"),
    ] {
        let said = Agent::default().watch(seconds, &[publisher, &format!("cluster=2 timeline=1 {subscriber}")]);
        assert_eq!(said, expected, "{publisher}, {subscriber}");
    }
}

#[test]
fn a_standby_that_the_role_cannot_see_is_unseen_and_has_no_lag() {
    let mut agent = Agent::default();
    agent.watch(60, &["timeline=1 plain=two"]);
    agent.watch(120, &["timeline=1 hidden=two"]);
    let opinion = agent.opinions().remove("two").unwrap();
    assert_eq!((opinion.is_blind(), opinion.lag.lag), (true, None));
    assert_eq!(opinion.cause.unwrap().class.to_string(), "denied");
}

#[test]
fn a_delay_is_no_trend_no_stall_and_no_downtime() {
    let mut agent = Agent::default();
    for _ in 0..80 {
        assert_eq!(agent.watch(5, &["timeline=1 behind=300 streams=two"]), "two ok");
    }
    assert_eq!(agent.watch(60, &["timeline=1 stuck_since=100 streams=two"]), "two stalled");
    assert_eq!(agent.opinions()["two"].down_for, Some(Duration::from_secs(60)));

    let mut agent = Agent::default();
    let waiting = ["timeline=1 stuck_since=10 streams=two", "own_slot=two delay=300"];
    assert_eq!(agent.watch(330, &waiting), "two ok");
    assert_eq!(agent.watch(40, &waiting), "two stalled");
    assert_eq!(agent.opinions()["two"].down_for.map(|time| time.as_secs()), Some(59));
}

#[test]
fn what_vanishes_in_trouble_stays_in_trouble_for_a_time() {
    for (before, after, seconds) in [
        ("lost=it", "it failed", 24 * 3600),
        ("stuck_since=10 unread=it", "it failed", 3600),
        ("frozen=it", "it failed", 3600),
        ("unused=it", "it stalled", 3600),
    ] {
        let mut agent = Agent::default();
        agent.watch(100, &[&format!("timeline=1 {before}")]);
        assert_eq!(agent.watch(5, &["timeline=1"]), after, "{before}");
        assert_eq!(agent.watch(100, &["down"]), "it away", "{before}");
        assert_eq!(agent.watch(seconds - 110, &["timeline=1"]), after, "{before}");
        assert_eq!(agent.watch(15, &["timeline=1"]), "it unknown", "{before}");
    }
}

#[test]
fn what_is_dropped_in_health_is_retired_and_shares_no_outage() {
    for (healthy, stopped) in [("logical=it", "unread=it"), ("streams=it", "unused=it"), ("applies=it", "applies=it")] {
        let mut agent = Agent::default();
        agent.watch(100, &[&format!("timeline=1 {healthy}")]);
        agent.watch(15, &[&format!("timeline=1 {stopped}")]);
        assert_eq!(agent.watch(5, &["timeline=1"]), "it unknown", "{healthy}");
        assert!(matches!(agent.watch(100, &["down"]).as_str(), "it unknown" | ""), "{healthy}");
    }
}

#[test]
fn a_slot_that_is_missed_is_retired_by_making_it_again_and_dropping_it() {
    for (before, again) in [("lost=it", "unread=it"), ("unused=it", "unused=it")] {
        let mut agent = Agent::default();
        agent.watch(100, &[&format!("timeline=1 {before}")]);
        assert_ne!(agent.watch(100, &["timeline=1"]), "it unknown");
        agent.watch(15, &[&format!("timeline=1 {again}")]);
        assert_eq!(agent.watch(5, &["timeline=1"]), "it unknown", "{before}");
    }
}

#[test]
fn one_of_a_globs_slots_is_missed_until_another_takes_its_place_or_no_rule_matches_it() {
    let missing_one = || {
        let mut agent = Agent::with_rules(json!({"slots": [{"match": "s*", "pipeline": "sync"}]}));
        agent.watch(60, &["timeline=1 logical=s1 lost=s2"]);
        assert_eq!(agent.watch(600, &["timeline=1 logical=s1"]), "sync failed");
        agent
    };
    assert_eq!(missing_one().watch(30, &["timeline=1 logical=s1 logical=s3"]), "sync ok");
    let mut agent = missing_one();
    agent.input = Agent::with_rules(json!({"slots": [{"match": "s1", "pipeline": "sync"}]})).input;
    assert_eq!(agent.watch(5, &["timeline=1 logical=s1"]), "sync ok");
}

#[test]
fn a_healthy_slot_that_a_failover_leaves_behind_has_not_been_retired() {
    let mut agent = Agent::default();
    agent.watch(60, &["timeline=1 logical=kept logical=left"]);
    assert_eq!(agent.watch(600, &["timeline=2 logical=kept"]), "kept ok, left failed");
}

#[test]
fn what_a_former_primary_had_is_unseen_until_the_new_one_is_polled() {
    let mut agent = Agent::default();
    agent.watch(200, &["timeline=1 streams=two streams=three applies=sub"]);
    assert_eq!(agent.watch(600, &["unused=two unused=three"]), "sub unseen, three unseen, two unseen");
    assert_eq!(agent.watch(60, &["down"]), "sub away, three away, two away");
    let both = ["unused=two unused=three", "timeline=2 own_slot=two streams=three applies=sub"];
    assert_eq!(agent.watch(10, &both), "sub ok, three ok, two idle");
}

#[test]
fn a_server_that_is_away_between_runs_holds_nothing_up_until_one_is_due() {
    let expected = Expectations { success_every: Some(Duration::from_secs(3600)), ..Expectations::default() };
    for (slot, at_first) in [("unread=it", "it unknown"), ("logical=it", "it away"), ("lost=it", "it away")] {
        let mut agent = Agent { expected, ..Agent::default() };
        agent.watch(600, &[&format!("timeline=1 stuck_since=10 {slot}")]);
        assert_eq!(agent.watch(2900, &["down"]), at_first, "{slot}");
        assert_eq!(agent.watch(200, &["down"]), "it away", "{slot}");
    }
}
