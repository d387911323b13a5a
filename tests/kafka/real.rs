//! The poller against Apache Kafka itself. The truth is what the test wrote, and what a real consumer says it has read.

use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{IMPATIENT, PATIENT, expect, polling, said};
use crate::support::agent::Agent;
use crate::support::broker::Broker;
use crate::support::dialogue::Dialogue;
use crate::support::*;

/// A member of the old protocol asks for its own session, and one of the new is given the broker's.
const LONG_SESSIONS: &[&str] =
    &["group.consumer.session.timeout.ms=600000", "group.consumer.max.session.timeout.ms=600000"];

fn hours_ago(hours: i64) -> i64 {
    Timestamp::now().as_millisecond() - hours * 3_600_000
}

fn consumer(broker: &Broker, group: &str, topics: &str, protocol: &str) -> Dialogue {
    let mut client = broker.client();
    client.run(&format!("consume {group} {topics} {protocol}"));
    client
}

#[track_caller]
fn await_consumed(consumer: &mut Dialogue, count: u64) {
    eventually(count.to_string(), || consumer.run("consumed"));
}

/// The stamp that lagline gives the group's oldest owed record.
fn oldest_owed(agent: &Agent, group: &str) -> Option<i64> {
    let stamp = agent.pipeline(group)["groups"][0]["partitions"][0]["oldest_owed"].clone();
    Some(stamp.as_str()?.parse::<Timestamp>().unwrap().as_millisecond())
}

#[test]
#[ignore = "needs Kafka"]
fn a_consumer_of_either_protocol_is_seen_to_keep_up_freeze_and_recover() {
    let broker = Broker::start(LONG_SESSIONS);
    let mut producer = broker.client();
    let agent = polling(&broker.address, Value::Null, IMPATIENT);
    for name in ["classic", "consumer"] {
        producer.run(&format!("topic {name}-quiet 1; topic {name} 1 1; write {name} 0 10; write {name} 1 20"));
        let mut consumer = consumer(&broker, name, &format!("{name},{name}-quiet"), name);
        await_consumed(&mut consumer, 30);
        expect(&agent, name, "ok 0");
        eventually(json!("Stable"), || agent.pipeline(name)["groups"][0]["state"].clone());
        // Only its assignment shows the topic in which it has never committed.
        eventually(json!(3), || agent.pipeline(name)["groups"][0]["partition_count"].clone());

        consumer.process.signal(Signal::STOP);
        let first: i64 = producer.run(&format!("write {name} 1 5")).parse().unwrap();
        let arrived = hours_ago(0);
        producer.run(&format!("write {name} 0 7"));
        // A poll can come between a record's stamp and its arrival. The record is then timed from that poll.
        let stalled = || said(&agent.pipeline(name)).replace("interpolated", "measured");
        eventually("stalled no_commit 0h measured +12".to_owned(), stalled);
        eventually(true, || oldest_owed(&agent, name).is_some_and(|at| (first..=arrived).contains(&at)));

        consumer.process.signal(Signal::CONT);
        await_consumed(&mut consumer, 42);
        expect(&agent, name, "ok 0");
    }
    eventually(json!("idle"), || agent.pipeline("classic")["status"].clone());
}

#[test]
#[ignore = "needs Kafka"]
fn markers_and_aborted_records_are_no_lag_and_records_lost_to_retention_are_counted() {
    let broker = Broker::start(&["log.retention.check.interval.ms=200", "log.initial.task.delay.ms=0"]);
    let mut producer = broker.client();
    let stamp = hours_ago(2);
    producer.run(&format!("topic paid 1; topic late 1; write late 0 100 {stamp}"));
    let mut consumer = consumer(&broker, "paid", "paid", "classic");
    let agent = polling(&broker.address, Value::Null, PATIENT);

    // Each step gives the records that a consumer may read, and the partition's end, which markers take further.
    for (commands, records, end) in [
        ("begin; write paid 0 10; commit; begin; write paid 0 20; commit", 30, 32),
        ("begin; write paid 0 10; abort", 30, 43),
        ("begin; write paid 0 5", 30, 48),
        ("commit", 35, 49),
    ] {
        producer.run(commands);
        await_consumed(&mut consumer, records);
        eventually(end.to_string(), || producer.run("end paid 0"));
        // The poll that sees the other group move has seen this step too.
        producer.run(&format!("set late late 0 {end}"));
        expect(&agent, "late", &format!("ok 2h reported +{}", 100 - end));
        expect(&agent, "paid", "ok 0");
    }

    producer.run("set late late 0 10");
    expect(&agent, "late", "ok 2h reported +90");
    assert_eq!(oldest_owed(&agent, "late"), Some(stamp));
    producer.run("configure late retention.ms 3600000");
    eventually("100".to_owned(), || producer.run("start late 0"));
    expect(&agent, "late", "failed records_lost +90 records_lost");
    producer.run("set late late 0 100");
    expect(&agent, "late", "ok 0 records_lost");
    agent.await_metric("group_lost_offsets_total", "late", 90);
}

#[test]
#[ignore = "needs Kafka"]
fn three_brokers_are_followed_as_their_roles_move_and_as_they_are_killed() {
    let [mut first, mut second, mut third] = Broker::start_cluster(&[]);
    let mut client = first.client();
    client.run("topic t 1 2 3");
    for partition in 0..3 {
        client.run(&format!("write t {partition} 10 {}; set g t {partition} 10", hours_ago(partition + 1)));
    }
    // Whoever leads that partition is the group's coordinator.
    client.run("move __consumer_offsets 0 3");
    let agent = polling(&third.address, json!({"groups": [{"match": "g"}]}), PATIENT);
    expect(&agent, "g", "ok 0");
    client.run("set g t 1 5");
    expect(&agent, "g", "ok 2h reported +5");
    client.run("move t 2 1; move __consumer_offsets 0 2; move t 0 3; set g t 2 0");
    expect(&agent, "g", "ok 3h reported +15");

    // It is the only broker that the config names.
    third.kill();
    expect(&agent, "g", "unknown kafka_5 3h lower_bound");
    agent.await_metric("input_up", "kafka", 0);
    client.run("set g t 2 10");
    expect(&agent, "g", "unknown kafka_5 2h lower_bound");

    first.kill();
    second.kill();
    expect(&agent, "g", "unknown");
    [&mut first, &mut second, &mut third].into_iter().for_each(Broker::launch);
    expect(&agent, "g", "ok 2h reported +5");
    agent.await_metric("input_up", "kafka", 1);
}
