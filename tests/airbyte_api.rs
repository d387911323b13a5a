//! The Airbyte poller, against a stand-in for the platform.

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::airbyte::{Airbyte, attempt, failing, now, uuid};
use crate::support::scene::start_server;
use crate::support::*;

fn watch(airbyte: &Airbyte, settings: &str) -> Agent {
    Agent::start(&format!("inputs: {{airbyte: [{}]}}\n{settings}", airbyte.entry("namespace: airbyte")))
}

/// The status, the records as `emitted/committed`, the runs as `completed/failed/cancelled`, and the cause.
fn summary(agent: &Agent, name: &str) -> String {
    let it = agent.pipeline(name);
    let (records, runs, cause) = (&it["records"], &it["runs"], &it["cause"]);
    let mut words = format!(
        "{} {}/{} {}/{}/{}",
        it["status"], records["emitted"], records["committed"], runs["completed"], runs["failed"], runs["cancelled"]
    );
    if records["exact"] == false {
        words += " inexact";
    }
    if !cause.is_null() {
        words += &format!(" {} {} {}", cause["side"], cause["class"], cause["code"]);
    }
    words.replace('"', "").replace("null", "-")
}

#[track_caller]
fn expect(agent: &Agent, name: &str, expected: &str) {
    eventually(expected.to_owned(), || summary(agent, name));
}

fn await_polls(airbyte: &Airbyte, count: usize) {
    let requests = || airbyte.platform().requests.len();
    let before = requests();
    eventually(true, || requests() >= before + 3 * count);
}

#[test]
fn a_job_is_followed_through_a_failed_attempt_and_a_crash_of_the_agent() {
    let airbyte = Airbyte::start();
    airbyte.connect(1, "Shop → Lake / EU", "active", "24 HOURS");
    airbyte.job(1, 7, "succeeded", &[attempt(0, "succeeded", &[("users", 900, 900, 0)])]);
    let mut agent = watch(&airbyte, "state_dir: state");
    let name = "Shop → Lake - EU";
    expect(&agent, name, "finished -/- 0/0/0");
    assert_eq!(agent.pipeline(name)["success_objective_seconds"], 24.5 * 3600.0);
    assert!(agent.metric("last_success_timestamp_seconds", r#"workload_namespace="airbyte""#).is_some());

    airbyte.job(1, 8, "pending", &[]);
    expect(&agent, name, "unknown -/- 0/0/0");
    airbyte.job(1, 8, "running", &[attempt(0, "running", &[("users", 100, 40, 0), ("orders", 5, 0, 0)])]);
    expect(&agent, name, "ok 105/40 0/0/0");
    assert_eq!(agent.metric("records_pending", r#"stream="users",stream_namespace="public""#), Some(60.0));
    assert_eq!(agent.pipeline(name)["lag"]["quality"], "interpolated");

    let first = attempt(0, "failed", &[("users", 120, 50, 0), ("orders", 5, 0, 0)]);
    let first = failing(first, "destination", "system_error", "PLANTED row violates a constraint");
    airbyte.job(1, 8, "incomplete", std::slice::from_ref(&first));
    expect(&agent, name, "failed 125/50 0/1/0 storage rejected destination");
    assert_eq!(agent.pipeline(name)["lag"]["quality"], "upper_bound");
    airbyte.job(1, 8, "running", &[first.clone(), attempt(1, "running", &[("users", 30, 10, 0)])]);
    expect(&agent, name, "ok 155/60 0/1/0");

    agent.process = None;
    airbyte.job(1, 8, "succeeded", &[first, attempt(1, "succeeded", &[("users", 70, 65, 2)])]);
    for id in 9..14 {
        airbyte.job(1, id, "succeeded", &[attempt(0, "succeeded", &[("users", 1, 1, 0)])]);
    }
    agent.launch();
    expect(&agent, name, "finished 200/120 6/1/0");
    let users = &agent.pipeline(name)["streams"][1];
    assert_eq!(
        (&users["dropped_by_reason"], &users["records"]["abandoned"]),
        (&json!({"filtered": 3, "rejected": 2}), &json!(70))
    );

    let page = agent.get("/", &[]).1;
    let mut said = format!("{}{}{}{page}", agent.report(), agent.metrics(), agent.log());
    agent.terminate();
    said.extend(
        std::fs::read_dir(agent.path("state")).unwrap().map(|file| text(&std::fs::read(file.unwrap().path()).unwrap())),
    );
    assert!(!said.contains("PLANTED"));
}

#[test]
fn outcomes_are_the_platforms_own() {
    let airbyte = Airbyte::start();
    let half = &[("a", 10, 4, 0)];
    let refused = failing(attempt(0, "failed", &[]), "source", "config_error", "no");
    let cases: [(&str, &str, &[Value], &str); 6] = [
        ("no pod", "failed", &[], "failed -/- 0/1/0 process crashed job_failed"),
        ("bad check", "failed", std::slice::from_ref(&refused), "failed -/- 0/1/0 source config source"),
        ("never begun", "cancelled", &[], "unknown -/- 0/0/1"),
        (
            "cancelled",
            "cancelled",
            &[failing(attempt(0, "failed", half), "airbyte_platform", "manual_cancellation", "")],
            "unknown 10/4 0/0/1 inexact",
        ),
        ("given up", "cancelled", std::slice::from_ref(&refused), "failed -/- 0/1/1 source config source"),
        (
            "pod died",
            "failed",
            &[failing(attempt(0, "failed", half), "airbyte_platform", "heartbeat_timeout", "")],
            "failed 10/4 0/1/0 inexact process timeout airbyte_platform",
        ),
    ];
    (1..).zip(&cases).for_each(|(id, (name, ..))| airbyte.connect(id, name, "active", ""));
    let agent = watch(&airbyte, "");
    for (id, (name, status, attempts, expected)) in (1..).zip(cases) {
        eventually(json!("it has never run"), || agent.pipeline(name)["status_reason"].clone());
        airbyte.job(id, id, status, attempts);
        expect(&agent, name, expected);
    }
}

#[test]
fn a_sync_that_moves_nothing_is_stalled_until_it_does() {
    let airbyte = Airbyte::start();
    airbyte.connect(1, "shop", "active", "");
    airbyte.job(1, 1, "running", &[attempt(0, "running", &[("a", 10, 4, 0)])]);
    let agent = watch(&airbyte, "pipelines: {'airbyte/*': {stall_after: 1s}}");
    expect(&agent, "shop", "stalled 10/4 0/0/0");
    assert!(agent.pipeline("shop")["lag"]["seconds"].as_f64() > Some(0.5));
    let mut emitted = 10;
    eventually(json!("ok"), || {
        emitted += 1;
        airbyte.job(1, 1, "running", &[attempt(0, "running", &[("a", emitted, 4, 0)])]);
        agent.pipeline("shop")["status"].clone()
    });
}

#[test]
fn a_schedule_makes_a_success_due_unless_the_connection_is_paused() {
    let airbyte = Airbyte::start();
    airbyte.connect(1, "shop", "active", "1 HOURS");
    let mut old = attempt(0, "succeeded", &[("a", 1, 1, 0)]);
    (old["createdAt"], old["endedAt"]) = ((now() - 36_060).into(), (now() - 36_000).into());
    airbyte.job(1, 1, "succeeded", &[old]);
    (2..6).for_each(|id| airbyte.job(1, id, "cancelled", &[]));
    let agent = watch(&airbyte, "");
    let is_missed = || {
        let age = now() as f64 - agent.metric("last_success_timestamp_seconds", "")?;
        Some(age > agent.metric("success_objective_seconds", "")?)
    };
    eventually(Some(true), is_missed);
    airbyte.connect(1, "shop", "inactive", "1 HOURS");
    expect(&agent, "shop", "standby -/- 0/0/0");
    assert_eq!((is_missed(), agent.metric("expected_since_timestamp_seconds", "")), (None, None));
    airbyte.connect(1, "shop", "active", "1 HOURS");
    eventually(Some(false), is_missed);

    airbyte.platform().connections.clear();
    expect(&agent, "shop", "unknown -/- 0/0/0 process missing -");
    airbyte.connect(2, "other", "active", "");
    eventually(Value::Null, || agent.pipeline("shop"));
}

#[test]
fn a_platform_that_cannot_be_polled_pages_for_its_active_connections_alone() {
    let airbyte = Airbyte::start();
    airbyte.connect(1, "active", "active", "1 HOURS");
    airbyte.connect(2, "paused", "inactive", "1 HOURS");
    let agent = watch(&airbyte, "");
    eventually(json!("standby"), || agent.pipeline("paused")["status"].clone());
    airbyte.platform().refusal = Some(("/api".to_owned(), 403));
    agent.await_metric("pipeline_unobserved", r#"pipeline="active""#, 1);
    eventually(json!("unknown"), || agent.pipeline("paused")["status"].clone());
    assert_eq!(agent.metric("pipeline_unobserved", r#"pipeline="paused""#), None);
}

#[test]
fn an_old_attempt_is_healthy_once_it_is_seen_to_move_and_its_retry_is_no_missed_sync() {
    let airbyte = Airbyte::start();
    let begun = |mut attempt: Value, ago: u64| {
        attempt["createdAt"] = (now() - ago).into();
        attempt
    };
    airbyte.connect(1, "shop", "active", "1 HOURS");
    let mut success = begun(attempt(0, "succeeded", &[("a", 1, 1, 0)]), 36_060);
    success["endedAt"] = (now() - 36_000).into();
    airbyte.job(1, 1, "succeeded", &[success]);
    let retry = |records| {
        let failed = failing(begun(attempt(0, "failed", &[]), 32_000), "source", "system_error", "");
        let attempts = [failed, begun(attempt(1, "running", &[("a", records, records, 0)]), 30_000)];
        airbyte.job(1, 2, "running", &attempts);
        airbyte.platform().jobs.get_mut(&2).unwrap()["job"]["createdAt"] = (now() - 32_400).into();
    };
    retry(500);
    let agent = watch(&airbyte, "");
    expect(&agent, "shop", "unknown 500/500 0/1/0");
    assert_eq!(agent.pipeline("shop")["lag"]["seconds"], Value::Null);
    retry(501);
    expect(&agent, "shop", "ok 501/501 0/1/0");
    assert!(agent.metric("success_objective_seconds", "") > Some(36_000.0));
}

#[test]
fn a_refusal_names_its_cause_and_an_expired_token_is_renewed() {
    let airbyte = Airbyte::start();
    for (id, name) in [(1, "shop"), (2, "shop"), (3, " ")] {
        airbyte.connect(id, name, "active", "");
    }
    airbyte.job(1, 1, "running", &[attempt(0, "running", &[("a", 10, 4, 0)])]);
    let config = format!("inputs: {{airbyte: [{}]}}", airbyte.entry(""));
    let agent = Agent::start(&config);
    let healthy = "ok 10/4 0/0/0";
    expect(&agent, "shop", healthy);
    expect(&agent, "shop (00000002)", "unknown -/- 0/0/0");
    expect(&agent, &uuid(3), "unknown -/- 0/0/0");
    airbyte.platform().token += 1;
    await_polls(&airbyte, 3);
    assert_eq!(airbyte.platform().requests.iter().filter(|path| *path == "token").count(), 2);

    // The last good poll is believed for as long as the timeout. With this one, any poll may time out.
    agent.configure(&config.replace("timeout: 10s", "timeout: 1s"));
    eventually(true, || agent.log().contains("the config was reloaded"));
    for (text, status, cause, words) in [
        ("/", 401, "denied 401", "refused the client id or secret"),
        ("jobs/list", 403, "denied 403", "lacks the reader role"),
        ("/", 429, "exhausted 429", "asked lagline to wait"),
        ("/", 503, "unreachable 503", "not available"),
        ("/", 500, "unknown 500", "answered with an error"),
        ("/", 200, "config -", "a form that lagline does not know"),
    ] {
        airbyte.platform().refusal = Some((text.to_owned(), status));
        expect(&agent, "shop", &format!("unknown 10/4 0/0/0 process {cause}"));
        eventually((words, true, Value::Null), || {
            let shop = agent.pipeline("shop");
            (words, shop["status_reason"].to_string().contains(words), shop["lag"]["seconds"].clone())
        });
        agent.await_metric("input_up", "airbyte:", 0);
        airbyte.platform().refusal = None;
        expect(&agent, "shop", healthy);
    }
    assert!(!agent.log().contains("PLANTED"));

    airbyte.platform().refusal = Some((uuid(2), 500));
    expect(&agent, "shop (00000002)", "unknown -/- 0/0/0 process unknown 500");
    airbyte.job(1, 1, "running", &[attempt(0, "running", &[("a", 11, 4, 0)])]);
    expect(&agent, "shop", "ok 11/4 0/0/0");
}

#[test]
fn a_thousand_connections_cost_a_bounded_number_of_requests() {
    let airbyte = Airbyte::start();
    for id in 1..=1000 {
        airbyte.connect(id, &format!("c{id}"), "active", "24 HOURS");
        airbyte.job(id, id, "succeeded", &[attempt(0, "succeeded", &[("a", 1, 1, 0)])]);
        airbyte.platform().jobs.get_mut(&id).unwrap()["job"]["updatedAt"] = (now() - 100 * id).into();
    }
    let mut agent = Agent::prepare("");
    let config = format!("inputs: {{airbyte: [{}]}}", airbyte.entry("").replace("10s", "2m"));
    std::fs::write(agent.path("config.yaml"), config).unwrap();
    agent.launch();
    eventually(true, || airbyte.platform().requests.iter().filter(|path| *path == "list").count() >= 1000);
    eventually(Some(1000.0), || agent.metric("pipeline_status", r#"status="finished""#));
    let settled = airbyte.platform().requests.len();
    await_polls(&airbyte, 30);

    // Each poll starts by asking which jobs have changed.
    let most = |requests: &[String]| requests.split(|path| path == "jobs").map(<[_]>::len).max();
    let requests = airbyte.platform().requests.clone();
    assert_eq!((most(&requests), most(&requests[settled..])), (Some(11 + 50), Some(11 + 1)));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_connections_slot_is_not_silent_between_its_syncs() {
    let (airbyte, server) = (Airbyte::start(), start_server(&["scheduled", "manual", "other"]));
    for (id, name, schedule) in [(1, "scheduled", "24 HOURS"), (2, "manual", "")] {
        airbyte.connect(id, name, "active", schedule);
        airbyte.job(id, id, "succeeded", &[attempt(0, "succeeded", &[("a", 1, 1, 0)])]);
    }
    server.sql("CREATE TABLE written AS SELECT 1");
    let postgres = json!({"dsn": server.dsn(), "interval": "100ms", "timeout": "60s"});
    let agent = Agent::start(&format!("inputs: {{airbyte: [{}], postgres: [{postgres}]}}", airbyte.entry("")));
    for name in ["scheduled", "manual"] {
        eventually(json!(format!("slot {name} waits for the next run")), || {
            agent.pipeline(name)["status_reason"].take()
        });
        assert_eq!(agent.pipeline(name)["status"], "ok");
    }
    assert!(["silent", "stalled"].contains(&agent.pipeline("other")["status"].as_str().unwrap()));
}

#[test]
fn jobs_count_on_when_their_ids_go_back() {
    let airbyte = Airbyte::start();
    airbyte.connect(1, "shop", "active", "24 HOURS");
    airbyte.job(1, 900, "succeeded", &[attempt(0, "succeeded", &[("a", 1, 1, 0)])]);
    let agent = watch(&airbyte, "");
    expect(&agent, "shop", "finished -/- 0/0/0");
    airbyte.platform().jobs.clear();
    airbyte.job(1, 7, "running", &[attempt(0, "running", &[("a", 5, 3, 0)])]);
    airbyte.platform().jobs.get_mut(&7).unwrap()["job"]["createdAt"] = (now() + 5).into();
    expect(&agent, "shop", "ok 5/3 0/0/0");
}

#[test]
fn a_job_that_seems_to_end_before_it_was_created_counts_once() {
    let airbyte = Airbyte::start();
    airbyte.connect(1, "shop", "active", "24 HOURS");
    let succeed = |id| {
        let mut early = attempt(0, "succeeded", &[("a", 5, 5, 0)]);
        (early["createdAt"], early["endedAt"]) = ((now() - 9).into(), (now() - 5).into());
        airbyte.job(1, id, "succeeded", &[early]);
    };
    succeed(1);
    let agent = watch(&airbyte, "");
    expect(&agent, "shop", "finished -/- 0/0/0");
    succeed(2);
    expect(&agent, "shop", "finished 5/5 1/0/0");
    await_polls(&airbyte, 10);
    assert_eq!(summary(&agent, "shop"), "finished 5/5 1/0/0");
}

#[test]
fn a_connection_that_the_pages_keep_skipping_is_found_by_its_job_and_kept() {
    let airbyte = Airbyte::start();
    airbyte.platform().skipped = Some(2);
    airbyte.connect(1, "first", "active", "24 HOURS");
    airbyte.connect(2, "skipped", "active", "24 HOURS");
    airbyte.job(2, 7, "running", &[attempt(0, "running", &[("a", 5, 3, 0)])]);
    let agent = watch(&airbyte, "");
    expect(&agent, "skipped", "ok 5/3 0/0/0");
    // Each listing ends with an empty page.
    eventually(true, || airbyte.platform().requests.iter().filter(|path| *path == "connections").count() > 8);
    expect(&agent, "skipped", "ok 5/3 0/0/0");
}
