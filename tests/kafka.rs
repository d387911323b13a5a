//! Kafka consumer groups, in each state in which their offsets mislead. Most of this runs against a model of a broker.

mod captures;
mod connecting;
mod old_versions;
mod real;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::kafka::*;
use crate::support::kafka_log::HOUR_MS;
use crate::support::*;

/// With this, the status does not depend on how long a test takes.
const PATIENT: &str = "pipelines: {'*': {stall_after: 9d, lag_objective: 9d}}";
const IMPATIENT: &str = "pipelines: {'*': {stall_after: 1s, lag_objective: 9d}}";

/// By default, every group is judged.
fn entry(address: &str, settings: Value) -> Value {
    let mut entry = json!({"brokers": [address], "groups": [{"match": "*"}], "interval": "100ms", "timeout": "60s"});
    entry.as_object_mut().unwrap().extend(settings.as_object().cloned().unwrap_or_default());
    entry
}

fn polling(address: &str, settings: Value, more: &str) -> Agent {
    Agent::start(&format!("inputs: {{kafka: [{}]}}\n{more}", entry(address, settings)))
}

/// The status, the cause's code, the lag in whole hours with its quality, the offsets behind, and the findings.
fn said(pipeline: &Value) -> String {
    let word = |value: &Value| value.as_str().map(str::to_owned);
    let group = &pipeline["groups"][0];
    let lag = group["lag_seconds"].as_f64().map(|seconds| match seconds {
        0.0 => "0".to_owned(),
        _ => format!("{}h {}", (seconds / 3600.0).round(), word(&group["lag_quality"]).unwrap()),
    });
    let behind = group["offsets_behind"].as_u64().filter(|count| *count > 0).map(|count| format!("+{count}"));
    // A group that has just committed is `ok`, and `idle` half a minute later.
    let status = word(&pipeline["status"]).map(|status| status.replace("idle", "ok"));
    let findings = pipeline["findings"].as_array().into_iter().flatten().map(|finding| word(&finding["code"]));
    let words = [status, word(&pipeline["cause"]["code"]), lag, behind].into_iter().chain(findings);
    words.flatten().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn expect(agent: &Agent, name: &str, expected: &str) {
    eventually((name, expected.to_owned()), || (name, said(&agent.pipeline(name))));
}

/// A group, the steps that made it, and what is said of it with the Read right and without.
#[rustfmt::skip]
const SCENES: &[(&str, &str, &str, &str)] = &[
    ("caught-up", "write 10 5, at 10", "ok 0", "ok 0"),
    ("behind", "write 60 5, write 20 3, write 20 1, at 60", "ok 3h reported +40", "ok 3h reported +40"),
    ("inside-a-batch", "write 10 5, at 4", "ok 5h reported +6", "ok 5h reported +6"),
    ("broker-stamped", "append 5 2, at 0", "ok 2h measured +5", "ok 2h reported +5"),
    ("worst-partition", "write 900 1, at 0, partition 1, write 2 4, at 0", "ok 4h reported +902", "ok 4h reported +902"),
    ("marker", "send 10 5, commit 5, at 10", "ok 0", "unknown +1"),
    ("one-record", "write 10 5, write 1 2, at 10", "ok 2h reported +1", "unknown +1"),
    ("aborted", "send 10 5, commit 5, send 900 4, abort 4, at 10", "ok 0", "ok 4h lower_bound +902"),
    ("after-aborted", "send 10 5, abort 5, send 3 2, commit 1, at 0", "ok 2h reported +15", "ok 5h reported +15"),
    ("open-transaction", "write 10 5, send 1 4, write 5 3, at 10", "ok 0", "ok 0"),
    ("past-a-transaction", "send 1 4, write 5 3, at 3", "ok 0h lower_bound +3", "ok 0h lower_bound +3"),
    ("deleted-marker", "send 10 5, commit 5, at 10, delete 11", "ok 0", "ok 0"),
    ("overtaken", "write 100 5, at 10, delete 100", "failed records_lost +90 records_lost", "failed records_lost +90 records_lost"),
    ("beyond-the-end", "write 5 1, at 9", "unknown", "unknown"),
    ("uncommitted", "write 5 2, at 5, partition 1, write 5 2", "ok 0 uncommitted_partitions", "ok 0 uncommitted_partitions"),
];

#[test]
fn each_scene_is_judged_by_batches_and_by_time() {
    let brokers = Brokers::start(2);
    SCENES.iter().for_each(|(name, steps, ..)| brokers.run(name, steps));
    let by_batches = polling(&brokers.address(), Value::Null, PATIENT);
    SCENES.iter().for_each(|(name, _, expected, _)| expect(&by_batches, name, expected));
    drop(by_batches);
    let by_time = polling(&brokers.address(), json!({"fetch": false}), PATIENT);
    SCENES.iter().for_each(|(name, _, _, expected)| expect(&by_time, name, expected));
    let fetches = brokers.requests(FETCH);
    brokers.await_poll();
    assert_eq!(brokers.requests(FETCH), fetches);
    // Whatever else there is may join a group or write.
    let harmless =
        [FETCH, LIST_OFFSETS, METADATA, OFFSET_FETCH, DESCRIBE_GROUPS, LIST_GROUPS, API_VERSIONS, DESCRIBE_CONFIGS];
    assert!(brokers.lock().requests.keys().eq(&harmless));
}

const VERSIONED: [i16; 6] = [METADATA, LIST_OFFSETS, FETCH, OFFSET_FETCH, FIND_COORDINATOR, LIST_GROUPS];
/// The newest version of each of those that a server offers.
const OLD_SERVERS: [[i16; 6]; 4] = [
    // The oldest that lagline speaks.
    [4, 2, 4, 2, 0, 0],
    // Azure Event Hubs, at its oldest.
    [5, 2, 6, 3, 1, 1],
    [6, 3, 8, 3, 1, 2],
    // Redpanda long stopped at Metadata 7 and ListOffsets 4.
    [7, 4, 10, 4, 2, 3],
];

#[test]
fn a_broker_is_asked_in_the_newest_versions_that_it_offers() {
    side_by_side(OLD_SERVERS, |newest| {
        let brokers = Brokers::start(2);
        brokers.lock().newest = VERSIONED.into_iter().zip(newest).collect();
        SCENES.iter().for_each(|(name, steps, ..)| brokers.run(name, steps));
        let rules = json!({"groups": [{"match": "unlisted"}, {"match": "*"}]});
        let agent = polling(&brokers.address(), rules, PATIENT);
        SCENES.iter().for_each(|(name, _, expected, _)| expect(&agent, name, expected));
        expect(&agent, "unlisted", "unknown no_offsets");
        assert!(brokers.requests(FIND_COORDINATOR) > 0);
    });
}

#[test]
fn a_broker_that_could_create_a_topic_when_asked_about_it_is_not_asked() {
    let brokers = Brokers::start(1);
    brokers.lock().newest = [(METADATA, 3)].into();
    let agent = polling(&brokers.address(), json!({"groups": [{"match": "g"}]}), PATIENT);
    eventually(true, || agent.pipeline("g").to_string().contains("offers none of the versions 4 to 8 of Metadata"));
    assert_eq!(brokers.requests(METADATA), 0);
}

#[test]
fn a_fetch_is_made_only_for_an_offset_that_is_behind_and_new() {
    let brokers = Brokers::start(1);
    brokers.run("g", "write 5 2, at 5");
    let agent = polling(&brokers.address(), Value::Null, PATIENT);
    for (steps, expected, fetches) in [
        ("at 5", "ok 0", 0),
        // The producer's stamp is a day old, but the record was seen to arrive.
        ("write 5 24, write 5 24", "ok 0h interpolated +10", 1),
        ("at 10", "ok 0h interpolated +5", 2),
        ("send 1 0, commit 0", "ok 0h interpolated +7", 2),
        ("at 16", "ok 0", 3),
        ("at 0", "ok 2h reported +17", 4),
    ] {
        brokers.run("g", steps);
        expect(&agent, "g", expected);
        brokers.await_poll();
        assert_eq!(brokers.requests(FETCH), fetches, "{steps}");
    }
}

#[test]
fn a_partition_in_remote_storage_costs_one_batch() {
    const PARTITIONS: usize = 12;
    const BATCH_BYTES: usize = 100_061;
    let brokers = Brokers::start(1);
    let fetched = Arc::new(AtomicUsize::new(0));
    let counter = fetched.clone();
    brokers.lock().is_tiered = true;
    brokers.lock().tamper = Some(Box::new(move |key, _, reply| {
        counter.fetch_add(if key == FETCH { reply.len() } else { 0 }, Ordering::Relaxed);
    }));
    for index in 0..PARTITIONS {
        let writes = format!("write 1000 {}, ", index + 1).repeat(50);
        brokers.run("g", &format!("partition {index}, {writes} at 0"));
    }
    let agent = polling(&brokers.address(), Value::Null, PATIENT);
    expect(&agent, "g", "ok 12h reported +600000");
    let fetched = fetched.load(Ordering::Relaxed);
    assert!(fetched < (PARTITIONS + 1) * BATCH_BYTES, "{fetched}");
}

#[test]
fn a_stall_lasts_until_the_partition_that_is_stuck_moves() {
    let brokers = Brokers::start(1);
    brokers.run("hung", "write 10 2, at 4, partition 1, write 9 1, at 0");
    brokers.run("empty", "write 10 2, at 4");
    brokers.run("quiet", "send 10 2, commit 2, at 10");
    let agent = polling(&brokers.address(), Value::Null, IMPATIENT);
    expect(&agent, "hung", "stalled no_commit 2h reported +15");
    expect(&agent, "empty", "stalled consumer_absent 2h reported +6");
    assert_eq!(agent.pipeline("quiet")["status"], "idle");
    brokers.run("hung", "partition 1, at 9");
    expect(&agent, "hung", "stalled no_commit 2h reported +6");
    assert_eq!(agent.pipeline("hung")["cause"]["subject"], "hung-0");
    brokers.run("hung", "at 10");
    expect(&agent, "hung", "ok 0");
}

#[test]
fn trouble_outlasts_the_offsets_that_showed_it() {
    let brokers = Brokers::start(1);
    brokers.run("stuck", "write 10 2, at 4, partition 1, write 5 1, at 5");
    brokers.run("lost", "write 100 5, at 10, delete 100");
    brokers.run("sound", "write 10 2, at 10");
    brokers.lock().groups.get_mut("stuck").unwrap().insert("sound".to_owned(), [(0, 10)].into());
    let agent = polling(&brokers.address(), Value::Null, IMPATIENT);
    let whole = brokers.lock().groups.clone();
    let expect_whole = || {
        brokers.lock().groups = whole.clone();
        expect(&agent, "stuck", "stalled no_commit 2h reported +6");
        expect(&agent, "lost", "failed records_lost +90 records_lost");
        expect(&agent, "sound", "ok 0");
    };
    expect_whole();

    brokers.lock().groups.get_mut("stuck").unwrap().get_mut("stuck").unwrap().remove(&0);
    brokers.await_poll();
    expect(&agent, "stuck", "stalled no_commit 2h reported +6");
    brokers.lock().groups.get_mut("stuck").unwrap().remove("stuck");
    expect(&agent, "stuck", "stalled offsets_vanished");
    expect_whole();

    brokers.lock().groups.clear();
    expect(&agent, "stuck", "stalled offsets_vanished");
    expect(&agent, "lost", "failed offsets_vanished records_lost");
    expect(&agent, "sound", "unknown");
    expect_whole();
    agent.await_metric("group_lost_offsets_total", "\"lost\"", 90);
}

#[test]
fn a_topic_without_offsets_counts_if_it_is_assigned_or_hidden() {
    let brokers = Brokers::start(1);
    ["g", "unread", "both"].iter().for_each(|name| brokers.run(name, "write 10 2, at 10"));
    brokers.lock().groups.get_mut("both").unwrap().insert("g".to_owned(), [(0, 10)].into());
    brokers.lock().assigned = [("g".to_owned(), vec!["g".to_owned(), "unread".to_owned()])].into();
    let agent = polling(&brokers.address(), Value::Null, IMPATIENT);
    expect(&agent, "g", "ok 0 uncommitted_partitions");
    expect(&agent, "both", "ok 0");
    brokers.run("unread", "write 3 0");
    eventually(json!("unread-0"), || agent.pipeline("g")["cause"]["subject"].clone());
    brokers.lock().hidden = vec!["both".to_owned()];
    expect(&agent, "both", "unknown kafka_29");
    brokers.lock().hidden.clear();
    expect(&agent, "both", "ok 0");
}

#[test]
fn a_loss_is_counted_once_and_outlasts_its_evidence_and_a_restart() {
    let brokers = Brokers::start(1);
    brokers.lock().retention_ms = Some(10 * HOUR_MS);
    brokers.run("g", "write 50 9, write 50 8, at 10");
    let mut agent = polling(&brokers.address(), Value::Null, &format!("state_dir: state\n{PATIENT}"));
    let tenths_left = |agent: &Agent| agent.metric("group_headroom_ratio", "").map(|ratio| (ratio * 10.0).round());
    eventually(Some(1.0), || tenths_left(&agent));
    for (steps, expected, lost, headroom) in [
        ("delete 50", "failed records_lost +90 records_lost", 40, 0.0),
        ("delete 100", "failed records_lost +90 records_lost", 90, 0.0),
        ("write 5 0, at 105", "ok 0 records_lost", 90, 10.0),
    ] {
        brokers.run("g", steps);
        for is_restarted in [false, true] {
            if is_restarted {
                agent.terminate();
                agent.launch();
            }
            expect(&agent, "g", expected);
            agent.await_metric("group_lost_offsets_total", "", lost);
            eventually(Some(headroom), || tenths_left(&agent));
        }
    }
}

#[test]
fn a_missing_right_is_unknown_with_its_reason() {
    let brokers = Brokers::start(1);
    brokers.run("g", "write 5 3, write 5 2, at 5");
    brokers.lock().rights = Rights::None;
    let agent = polling(&brokers.address(), json!({"groups": [{"match": "g"}]}), PATIENT);
    for (rights, expected, reason) in [
        (Rights::None, "unknown kafka_30", "lacks the Describe right on group g"),
        (Rights::DescribeGroups, "unknown no_offsets", "lacks the Describe right on its topics"),
        (Rights::DescribeTopics, "ok 2h reported +5 missing_privilege", "is 5 offsets behind"),
    ] {
        brokers.lock().rights = rights;
        expect(&agent, "g", expected);
        assert!(agent.pipeline("g").to_string().contains(reason), "{}", agent.pipeline("g"));
        agent.await_metric("input_up", "kafka", (rights == Rights::DescribeTopics).into());
    }
    // Each refusal is a line in the broker's audit log.
    brokers.run("g", "at 7");
    expect(&agent, "g", "ok 2h reported +3 missing_privilege");
    assert_eq!(brokers.requests(FETCH), 1);
}

#[test]
fn only_the_groups_and_topics_that_the_config_names_are_judged() {
    let brokers = Brokers::start(1);
    for name in ["named", "other", "/odd"] {
        brokers.run(name, "write 10 2, at 4");
    }
    brokers.run("other", "partition 1, write 10 2, at 0, delete 10");
    brokers.lock().groups.get_mut("named").unwrap().insert("other".to_owned(), [(1, 0)].into());
    let rules = json!([
        {"match": "named", "topics": ["n*"]},
        {"match": "/*"},
        {"match": "misspelt"},
        {"match": "x*", "pipeline": "promised"},
    ]);
    let agent = polling(&brokers.address(), json!({"groups": rules}), IMPATIENT);
    ["named", "-odd"].iter().for_each(|name| expect(&agent, name, "stalled no_commit 2h reported +6"));
    ["misspelt", "promised"].iter().for_each(|name| expect(&agent, name, "unknown no_offsets"));
    expect(&agent, &format!("kafka:{}", brokers.address()), "unknown 2h lower_bound +16");
    assert_eq!(agent.metric("group_lag_offsets", "\"other\""), Some(16.0));
    assert_eq!(agent.metric("group_lost_offsets_total", "\"other\""), None);
    assert_eq!(agent.metric("lag_seconds", "kafka:"), None);
}

#[test]
fn a_broker_that_is_down_hides_only_its_own_partitions() {
    let brokers = Brokers::start(2);
    brokers.run("g", "write 10 2, at 10, partition 1, write 10 3, at 10");
    let agent = polling(&brokers.address(), Value::Null, IMPATIENT);
    expect(&agent, "g", "ok 0");
    brokers.lock().down = vec![1];
    expect(&agent, "g", "unknown");
    agent.await_metric("input_up", "kafka", 0);
    brokers.run("g", "at 4");
    expect(&agent, "g", "stalled no_commit 2h lower_bound");
    // An outage of the whole cluster does not end the stall.
    brokers.lock().down = vec![0, 1];
    eventually(Value::Null, || agent.pipeline("g")["groups"][0]["lag_seconds"].clone());
    assert_eq!(agent.pipeline("g")["status"], "stalled");
    brokers.run("g", "at 10");
    brokers.lock().down.clear();
    expect(&agent, "g", "ok 0");
    agent.await_metric("input_up", "kafka", 1);
}

#[test]
fn no_malformed_reply_stops_the_agent() {
    let brokers = Brokers::start(1);
    brokers.run("g", "send 5 3, abort 3, write 5 2, at 0");
    // Some requests are made only once, so each kind gets an agent of its own.
    for key in
        [API_VERSIONS, METADATA, LIST_GROUPS, DESCRIBE_GROUPS, OFFSET_FETCH, LIST_OFFSETS, FETCH, DESCRIBE_CONFIGS]
    {
        let mut turn = 0;
        brokers.lock().tamper = Some(Box::new(move |asked, _, reply| {
            if asked == key {
                turn += 1;
                match turn % 3 {
                    0 => reply.truncate(reply.len() / 2),
                    // A reader that trusted this count would reserve all memory.
                    1 => *reply = Reply::default().i32(0).i32(i32::MAX).i16(0).0.clone(),
                    _ => reply.fill(0x7f),
                }
            }
        }));
        let before = brokers.requests(key);
        let agent = polling(&brokers.address(), json!({"groups": [{"match": "g"}]}), PATIENT);
        eventually(true, || brokers.requests(key) >= before + 6);
        assert_ne!(agent.pipeline("g")["status"], "idle", "{key}");
        brokers.lock().tamper = None;
        expect(&agent, "g", "ok 2h reported +11");
    }
}
