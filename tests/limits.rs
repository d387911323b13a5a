//! Input that has no end or no sense, under a cap on memory. The waits are the cap on time.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::{Pid, Resource, Rlimit};
use serde_json::json;

use crate::support::agent::{Agent, written};
use crate::support::floods::{self, FLOODS, Flood};
use crate::support::*;

const MIB: usize = 1 << 20;

/// An agent that follows `*.log`, and dies if it takes more than this. Threads' stacks count too.
fn capped(mib: u64, config: &str) -> Agent {
    let agent = Agent::start(&format!("inputs: {{files: [{{paths: ['*.log']}}]}}\n{config}"));
    let limit = Rlimit { current: Some(mib << 20), maximum: Some(mib << 20) };
    rustix::process::prlimit(Some(Pid::from_child(&agent.process.as_ref().unwrap().0)), Resource::Data, limit).unwrap();
    agent
}

#[track_caller]
fn assert_it_still_counts(agent: &Agent, log: &str) {
    append(&agent.path(log), format!("\n{}", written("after", 7)));
    agent.await_metric("records_committed_total", "after", 7);
}

#[test]
fn endless_lines_and_pieces_share_one_allowance() {
    let agent = capped(64, "limits: {line_bytes: 4000000}");
    let piece = format!("2026-09-21T14:13:20.000000001Z stdout P {}\n", "x".repeat(16_000));
    append(&agent.path("line.log"), "x".repeat(100 * MIB));
    append(&agent.path("pieces.log"), piece.repeat(6000));
    agent.await_metric("input_lines_total", "malformed", 2);
    assert!(agent.log().contains("longer than the limit of"), "{}", agent.log());
    (0..30).for_each(|nth| append(&agent.path(&format!("nearly{nth}.log")), "x".repeat(3_900_000)));
    eventually(true, || agent.metric("input_lines_total", "malformed") >= Some(30.0));
    assert_it_still_counts(&agent, "line.log");
}

#[test]
fn state_stops_at_its_namespaces_share_of_the_budget() {
    assert_each_stops_at_its_share(&FLOODS[..2]);
}

#[test]
#[ignore = "is slow without optimisation"]
fn every_other_kind_of_state_stops_at_its_namespaces_share_of_the_budget() {
    assert_each_stops_at_its_share(&FLOODS[2..]);
}

fn assert_each_stops_at_its_share(kinds: &[Flood]) {
    for flood in kinds {
        let agent = capped(96, "limits: {state_bytes_per_namespace: 500000}");
        let lines = floods::lines(flood, flood.1 / 20_000);
        let streams = (0..20).map(|nth| {
            format!("{}\n", json!({"lagline": "written", "pipeline": "other/p", "stream": nth.to_string()}))
        });
        append(&agent.path("a.log"), lines + &streams.collect::<String>());
        agent.await_metric("records_committed_total", "other", 20);
        let page = agent.metrics();
        // Spans are forgotten to make room, which gives a finding of its own.
        let is_limited = |namespace: &str| {
            ["state_limit", "incomplete_timings"]
                .iter()
                .any(|code| page.contains(&format!(r#"{namespace}",code="{code}""#)))
        };
        assert_eq!(["n0", "other"].map(is_limited), [true, false], "{}", flood.0);
        assert_eq!(page.matches(r#"committed_total{pipeline="p",workload_namespace="other""#).count(), 20);
        assert!(page.len() < 6 * MIB, "{}: {} bytes", flood.0, page.len());
    }
}

#[test]
fn deep_nesting_and_bombs_are_refused() {
    let agent = capped(96, "");
    let deep = "[".repeat(MIB) + &"]".repeat(MIB);
    for line in [
        format!(r#"{{"lagline":"checkpoint","pipeline":"p","state":{deep}}}"#),
        format!(r#"{{"lagline":"dataflow","pipeline":"p","report":{{"operators":{deep}}}}}"#),
        format!(r#"{{"type":"STATE","state":{{"data":{{"a":{deep}}}}}}}"#),
        format!(r#"{{"type":"STATE","value":{{"a":{deep}}}}}"#),
        deep.clone(),
    ] {
        assert_eq!(agent.post(&line, &[]).0, 400);
        append(&agent.path("deep.log"), line + "\n");
    }
    // Half a gigabyte, as one archive of many members.
    let (status, answer) = agent.post(gzip(&[b' '; MIB]).repeat(500), &[]);
    assert_eq!((status, answer.contains("limits.request_bytes")), (413, true));
    assert_it_still_counts(&agent, "a.log");
    eventually(true, || agent.log().contains("128 deep"));

    let aliases =
        (1..40).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| text + &format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    for (config, cause) in [(aliases, "repetition limit"), (format!("a: {}", "[".repeat(50_000)), "nested")] {
        agent.configure(&config);
        eventually(true, || agent.log().contains(cause));
    }
}

#[test]
#[ignore = "is slow without optimisation"]
fn an_archive_that_is_a_bomb_is_read_to_its_end() {
    let agent = capped(96, "");
    std::fs::write(agent.path("bomb.log.1.gz"), gzip(&[b'x'; MIB]).repeat(200)).unwrap();
    assert_it_still_counts(&agent, "bomb.log");
}

#[test]
fn absurd_counts_and_times_are_refused_or_left_out() {
    let seconds_now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    let started = seconds_now();
    let agent = capped(64, "");
    let event = |kind: &str, field: &str, value: &str| {
        format!(r#"{{"lagline":"{kind}","pipeline":"p","stream":"s","{field}":{value}}}"#)
    };
    for (kind, field, value) in [
        ("records", "count", "1e300"),
        ("records", "bytes", "-1"),
        ("records", "time", "1e300"),
        ("batch", "phases_ms", r#"{"a":1e300}"#),
    ] {
        let (status, answer) = agent.post(event(kind, field, value), &[]);
        assert_eq!((status, answer.contains(field)), (400, true), "{answer}");
    }
    let most = event("written", "count", "9007199254740992") + "\n";
    assert_eq!(agent.post(most.repeat(5000) + &event("lag", "seconds", "1e300"), &[]).0, 200);
    assert_eq!(agent.post(event("heartbeat", "time", "\"2200-01-01T00:00:00Z\""), &[]).0, 200);
    agent.post(r#"{"lagline":"records","pipeline":"old","stream":"s","time":5}"#, &[]);
    agent.await_metric("findings", "clock_skew", 2);
    // Both events were moved to their arrival.
    let lag = agent.metric("lag_seconds", "old").unwrap();
    assert!((0.0..=seconds_now() - started).contains(&lag), "{lag}");
    assert_eq!(agent.metric("ledger_exact", "\"p\""), Some(0.0));
    assert_eq!(agent.metric("lag_seconds", "\"p\""), None);
    let last_event = agent.metric("last_event_timestamp_seconds", "\"p\"").unwrap();
    assert!((started..=seconds_now()).contains(&last_event), "{last_event}");
}

#[test]
fn slow_and_idle_clients_keep_no_scrape_out() {
    assert_a_crowd_keeps_no_scrape_out(10);
}

#[test]
#[ignore = "is slow without optimisation"]
fn clients_that_leave_five_megabytes_unread_keep_no_scrape_out() {
    assert_a_crowd_keeps_no_scrape_out(4000);
}

fn assert_a_crowd_keeps_no_scrape_out(count: u64) {
    let files = rustix::process::getrlimit(Resource::Nofile).maximum;
    rustix::process::setrlimit(Resource::Nofile, Rlimit { current: files, maximum: files }).unwrap();
    let agent = capped(256, "");
    let streams = (0..count)
        .map(|nth| json!({"lagline": "written", "pipeline": "p", "stream": format!("{nth:0250}")}).to_string());
    agent.post(streams.collect::<Vec<_>>().join("\n"), &[]);
    agent.await_metric("records_committed_total", "", count);
    let connect = |said: &str| {
        let mut stream = TcpStream::connect(&agent.address).unwrap();
        stream.write_all(said.as_bytes()).unwrap();
        stream
    };
    let slow = ["", "GET /met", "POST /api/v1/events HTTP/1.1\r\ncontent-length: 9999\r\n\r\n{"];
    let mut crowd: Vec<TcpStream> = (0..1200).map(|nth| connect(slow[nth % 3])).collect();
    // Each takes the first byte of a scrape, and no more.
    for _ in 0..60 {
        crowd.push_mut(connect("GET /metrics HTTP/1.1\r\n\r\n")).read_exact(&mut [0]).unwrap();
    }
    assert!(matches!(crowd[1].read(&mut [0]), Ok(0) | Err(_)), "the oldest has not given way");
    assert_it_still_counts(&agent, "a.log");
}

#[test]
#[ignore = "takes a minute in a debug build"]
fn a_million_names_fill_the_limits_and_no_more() {
    let agent = capped(192, "limits: {pipelines: 100, streams: 1000}");
    let streams: String = (0..1_000_000)
        .map(|nth| format!("{{\"lagline\":\"records\",\"pipeline\":\"after\",\"stream\":\"s{nth}\"}}\n"))
        .collect();
    let pipelines: String =
        (0..1_000_000).map(|nth| format!("{{\"lagline\":\"heartbeat\",\"pipeline\":\"p{nth}\"}}\n")).collect();
    append(&agent.path("names.log"), streams + &pipelines);
    agent.await_rise_to("input_lines_total", "", 2e6);
    assert_eq!(agent.metric("records_emitted_total", ""), Some(1e6));
    assert_eq!(agent.metric("input_lines_total", "refused"), Some(1e6 - 99.0));
    assert_eq!(agent.metrics().lines().filter(|line| line.starts_with("lagline_records_emitted_total")).count(), 1001);
}

#[test]
fn a_retired_stream_leaves_the_scrape_and_stays_in_the_total() {
    let agent = Agent::start("metrics: {retention: 1s}\npipelines: {p: {expect: true}}");
    agent.post(written("p", 5), &[]);
    eventually(json!("_retired"), || {
        agent.post(r#"{"lagline": "heartbeat", "pipeline": "p"}"#, &[]);
        agent.pipeline("p")["streams"][0]["name"].clone()
    });
    assert_eq!(agent.pipeline("p")["records"]["committed"], 5);
    assert_eq!(agent.metric("records_committed_total", ""), None);
}
