//! `inputs.comparisons`, with SQLite at both ends. The test plays the pipeline.

use serde_json::json;

use super::sqlite::{Files, ORDERS};
use super::*;
use crate::support::agent::Agent;
use crate::support::collector::Collector;

fn config(files: &Files, settings: Value, more: &str) -> String {
    let mut entry = json!({
        "pipeline": "p", "source": {"uri": files.uri("source")}, "destination": {"uri": files.uri("destination")},
        "every": "200ms", "interval": "100ms", "timeout": "60s", "percent_of_time": 50,
    });
    entry.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    format!("inputs: {{comparisons: [{entry}]}}\n{more}")
}

#[track_caller]
fn await_integrity(agent: &Agent, state: &str) {
    eventually(json!(state), || agent.pipeline("p")["integrity"]["state"].clone());
}

fn wait(agent: &Agent, more: &[&str]) -> Option<i32> {
    lagline().args(["wait", "--agent", &agent.url(""), "--pipeline", "p"]).args(more).output().unwrap().status.code()
}

#[test]
fn a_difference_stands_through_restarts_and_outages_until_it_is_repaired_and_no_key_is_kept() {
    let (files, collector) = (Files::new(ORDERS), Collector::start(&[]));
    let more = format!(
        "state_dir: state\nsql: {{enabled: true, timeout: 5m}}\notlp: {{endpoint: 'http://127.0.0.1:{}'}}",
        collector.port
    );
    let mut agent = Agent::start(&config(&files, json!({"fence": "at_rest"}), &more));
    await_integrity(&agent, "verified");
    agent.await_metric("rows_compared", "orders", 3000);

    files.sql("destination", "DELETE FROM orders WHERE id = 771234");
    await_integrity(&agent, "differs");
    agent.await_metric("rows_differing", r#"kind="missing""#, 1);
    let query = "SELECT stream, verdict, missing FROM comparisons";
    assert!(stdout_of(lagline().args(["query", "--agent", &agent.url(""), query])).contains("differs"));
    let status = stdout_of(lagline().args(["status", "--agent", &agent.url("")]));
    let page = agent.get("/?pipeline=p", &[]).1;
    assert!([&status, &page].iter().all(|shown| shown.contains("orders: 1 row is missing")));
    assert_eq!(wait(&agent, &["--timeout", "0s"]), Some(4));
    eventually(true, || format!("{:?}", collector.spans()).contains("1 row is missing"));

    let [there, away] = ["destination", "away"].map(|name| files.0.path().join(name));
    agent.terminate();
    std::fs::rename(&there, &away).unwrap();
    agent.launch();
    agent.await_metric("input_up", "comparisons:p", 0);
    agent.await_metric("findings", "rows_unchecked", 1);
    assert_eq!(agent.pipeline("p")["integrity"]["state"], "differs");

    let saved = glob::glob(&format!("{}/state/**/*", agent.folder.path().display())).unwrap().flatten();
    let saved: Vec<u8> = saved.flat_map(|file| std::fs::read(file).unwrap_or_default()).collect();
    let shown =
        [status, page, agent.log(), agent.report().to_string(), format!("{:?}", collector.spans()), text(&saved)];
    assert!(
        text(&saved).contains("orders") && shown.iter().all(|it| !it.contains("\"771234") && !it.contains("PLANTED"))
    );
    assert!(!text(&saved).contains("771234"));

    std::fs::rename(&away, &there).unwrap();
    files.sql("destination", "INSERT INTO orders VALUES (771234, 'PLANTED1234', 308.5, 0)");
    await_integrity(&agent, "verified");
    std::fs::rename(&there, &away).unwrap();
    await_integrity(&agent, "unchecked");
}

#[test]
fn a_later_pass_of_every_table_clears_a_sign_and_one_of_some_does_not() {
    let files = Files::new(&format!("{ORDERS} CREATE TABLE users (id INT PRIMARY KEY)"));
    side_by_side([("*", 0), ("orders", 1)], |(tables, signs)| {
        let agent = Agent::start(&config(&files, json!({"tables": [{"match": tables}]}), ""));
        assert_eq!(agent.post(json!({"lagline": "loss", "pipeline": "p"}).to_string(), &[]).0, 200);
        let posted = jiff::Timestamp::now().as_duration().as_secs_f64();
        eventually(true, || agent.metric("comparison_timestamp_seconds", "orders") > Some(posted));
        eventually(signs, || agent.pipeline("p")["integrity"]["signs"].as_array().unwrap().len());
    });
}

#[test]
fn a_heartbeat_gives_a_lag_a_fence_and_a_proof_for_wait() {
    let files = Files::new(&format!(
        "{ORDERS} CREATE TABLE heartbeat (id INT PRIMARY KEY, beat INT); INSERT INTO heartbeat VALUES (1, 0)"
    ));
    let settings = json!({"heartbeat": {"table": "heartbeat", "column": "beat"}, "tables": [{"match": "orders", "version": "version"}]});
    let mut agent = Agent::start(&config(&files, settings, "state_dir: state\npipelines: {p: {stall_after: 5s}}"));
    let is_stalled = AtomicBool::new(false);
    let beat = |nth| {
        let change = format!(
            "UPDATE heartbeat SET beat = {nth}; UPDATE orders SET amount = {} , version = {nth} WHERE id < 770005",
            nth % 2
        );
        files.sql("source", &change);
        if !is_stalled.load(Ordering::Relaxed) {
            files.sql("destination", &change);
        }
    };
    while_writing(beat, || {
        await_integrity(&agent, "verified");
        assert_eq!(wait(&agent, &["--stream", "orders", "--timeout", "2m"]), Some(0));

        is_stalled.store(true, Ordering::Relaxed);
        files.sql("destination", "DELETE FROM orders WHERE id = 772000");
        eventually(json!("not_arriving"), || agent.pipeline("p")["cause"]["code"].clone());
        assert!(agent.metric("stream_lag_seconds", "orders") >= Some(5.0));
        assert_eq!(wait(&agent, &["--timeout", "1s"]), Some(4));
        agent.terminate();
        agent.launch();
        eventually(json!("lower_bound"), || agent.pipeline("p")["lag"]["quality"].clone());
        let pipeline = agent.pipeline("p");
        assert!(pipeline["status"] == "stalled" && pipeline["integrity"]["state"] != "differs", "{pipeline}");

        is_stalled.store(false, Ordering::Relaxed);
        eventually(Some("differs: 1 row is missing".to_owned()), || said(&agent.pipeline("p")).remove("orders"));
        eventually(json!("ok"), || agent.pipeline("p")["status"].clone());
    });
}

#[test]
fn a_watermark_is_timed_from_when_it_was_first_seen_ahead() {
    let files = Files::new(
        "CREATE TABLE t (id INT PRIMARY KEY, at TEXT); INSERT INTO t VALUES (1, '2020-01-01'), (9, '2099-01-01')",
    );
    files.sql("destination", "INSERT INTO t VALUES (100, '2023-01-01')");
    let settings = json!({"tables": [{"match": "t", "watermark": "at", "rows": false, "destination_where": "id < 100"}], "percent_of_time": 100});
    let agent = Agent::start(&config(&files, settings, "pipelines: {p: {stall_after: 1s}}"));
    let lag = || agent.pipeline("p")["streams"][0]["lag"].clone();
    eventually(json!({"seconds": 0.0, "quality": "lower_bound"}), lag);
    assert_eq!(wait(&agent, &["--stream", "t", "--timeout", "0s"]), Some(4));

    // The writer's clock is years slow, and the table has been idle for longer still.
    let (write, began) = ("INSERT INTO t VALUES (2, '2022-01-01T00:00:00Z')", std::time::Instant::now());
    files.sql("source", write);
    eventually(json!("stalled"), || agent.pipeline("p")["status"].clone());
    assert!((1.0..began.elapsed().as_secs_f64() + 60.0).contains(&lag()["seconds"].as_f64().unwrap()));
    files.sql("destination", write);
    eventually(json!(0.0), || lag()["seconds"].clone());
    assert!(agent.pipeline("p")["comparisons"].is_null());
}

#[test]
fn a_completed_run_is_a_fence_and_a_half_loaded_table_accuses_nobody() {
    let files = Files::new(ORDERS);
    let settings = json!({"tables": [{"match": "orders", "version": "version"}]});
    let agent = Agent::start(&config(&files, settings, ""));
    let say = |event: Value| assert_eq!(agent.post(event.to_string(), &[]).0, 200);
    let reload = |rows: &str| {
        say(json!({"lagline": "start", "pipeline": "p"}));
        files.sql("destination", "DELETE FROM orders");
        std::thread::sleep(std::time::Duration::from_millis(500));
        assert!(agent.pipeline("p")["comparisons"][0]["missing"].as_u64() <= Some(2));
        let source = files.0.path().join("source");
        files.sql(
            "destination",
            &format!("ATTACH '{}' AS s; INSERT INTO orders SELECT * FROM s.orders WHERE {rows}", source.display()),
        );
        say(json!({"lagline": "end", "pipeline": "p", "status": "completed"}));
    };
    // Runs go on until one leaves the time to look. Each leaves longer than the last.
    let run_until = |rows: &str, expected: &str| {
        let mut gap = std::time::Duration::ZERO;
        eventually(Some(expected.to_owned()), || {
            reload(rows);
            gap += std::time::Duration::from_millis(500);
            std::thread::sleep(gap);
            said(&agent.pipeline("p")).remove("orders")
        });
    };
    run_until("id NOT IN (770100, 770200)", "differs: 2 rows are missing");
    run_until("true", "matches: every row at rest matches");
}

#[test]
fn a_heartbeat_that_was_reset_at_the_source_proves_nothing() {
    let files =
        Files::new("CREATE TABLE heartbeat (id INT PRIMARY KEY, beat INT); INSERT INTO heartbeat VALUES (1, 500000)");
    files.sql("source", "UPDATE heartbeat SET beat = 0");
    let agent = Agent::start(&config(&files, json!({"heartbeat": {"table": "heartbeat", "column": "beat"}}), ""));
    while_writing(
        |nth| files.sql("source", &format!("UPDATE heartbeat SET beat = {nth}")),
        || {
            agent.await_metric("pipeline_unobserved", "", 1);
            assert_eq!((wait(&agent, &["--timeout", "2s"]), agent.metric("lag_seconds", "")), (Some(4), None));
        },
    );
}

#[test]
fn a_pass_waits_for_room_in_the_memory_budget() {
    let files = Files::new(ORDERS);
    let agent = Agent::start(&config(&files, json!({}), "limits: {state_bytes: 16000000}"));
    agent.await_metric("findings", "rows_unchecked", 1);
    agent.configure(&config(&files, json!({}), ""));
    agent.process.as_ref().unwrap().signal(rustix::process::Signal::HUP);
    await_integrity(&agent, "verified");
}
