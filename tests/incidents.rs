//! Incidents and short spells in every output, and through a restart. The core's tests say when one begins and ends.

use serde_json::{Value, json};

use crate::support::agent::{Agent, written};
use crate::support::collector::{Collector, attribute};
use crate::support::*;

#[test]
fn an_incident_is_in_every_output_and_survives_a_kill_without_its_errors_text() {
    let mut agent = Agent::start(
        "state_dir: state\nsql: {enabled: true, timeout: 60s}\nerrors: {show_text: true}\npipelines: {p: {stall_after: 100ms}}",
    );
    let error =
        json!({"lagline": "error", "pipeline": "p", "side": "source", "class": "unreachable", "message": "SECRET"});
    agent.post(written("p", 1) + &error.to_string(), &[]);
    agent.await_metric("incidents_total", "", 1);
    let start = agent.pipeline("p")["incidents"][0]["start"].clone();
    assert!(agent.metric("incident_start_timestamp_seconds", r#"status="stalled",held_up_by="source""#).is_some());
    let ask =
        |agent: &Agent, arguments: &[&str]| stdout_of(lagline().env("LAGLINE_AGENT", agent.url("")).args(arguments));
    for shown in [ask(&agent, &["status"]), agent.get("/", &[]).1] {
        assert!(shown.contains("The source has been unreachable for") && shown.contains("has failed over"), "{shown}");
    }

    agent.process = None;
    for file in std::fs::read_dir(agent.path("state")).unwrap() {
        assert!(!text(&std::fs::read(file.unwrap().path()).unwrap()).contains("SECRET"));
    }
    agent.launch();
    agent.post(written("p", 400), &[]);
    agent.await_metric("records_committed_total", "", 401);
    let rows = json(&ask(
        &agent,
        &["query", "--json", "SELECT start, end, recovered > start, held_up_by, class FROM incidents"],
    ));
    assert_eq!(rows["rows"], json!([[start, null, 1, "source", "unreachable"]]));
    assert_eq!(
        [agent.metric("incidents_total", ""), agent.metric("incident_start_timestamp_seconds", "")],
        [Some(1.0), None]
    );
}

#[test]
fn the_charts_survive_a_restart() {
    let mut agent = Agent::start("state_dir: state");
    agent.post(json!({"lagline": "lag", "pipeline": "p", "seconds": 7}).to_string(), &[]);
    eventually(true, || agent.get("/", &[]).1.contains("peak 7s"));
    agent.post(written("p", 1) + &json!({"lagline": "lag", "pipeline": "p", "seconds": 1}).to_string(), &[]);
    agent.await_metric("lag_seconds", "", 1);
    agent.terminate();
    agent.launch();
    assert!(agent.get("/", &[]).1.contains("peak 7s"));
}

#[test]
fn a_saved_log_leads_with_its_incidents_and_sends_them_as_spans() {
    let (folder, collector) = (tempfile::tempdir().unwrap(), Collector::start(&[]));
    let at = |second: u32, mut event: Value| {
        event["time"] = (1_800_000_000 + second).into();
        format!("{event}\n")
    };
    let streams = (0..500).map(|stream| at(0, json!({"lagline": "written", "stream": format!("s{stream}")})));
    let rest = [
        at(40, json!({"lagline": "error", "side": "storage", "class": "timeout"})),
        at(400, json!({"lagline": "written"})),
        at(500, json!({"lagline": "service", "status": "stopped"})),
    ];
    append(&folder.path().join("in.log"), streams.chain(rest).collect::<String>());
    let otlp = format!("http://127.0.0.1:{}", collector.port);
    let printed =
        stdout_of(lagline().current_dir(&folder).args(["analyze", "in.log", "--html", "out.html", "--otlp", &otlp]));
    let page = std::fs::read_to_string(folder.path().join("out.html")).unwrap();
    const SUMMARY: &str = "It was stalled for 6m 40s because the storage timed out.";
    for shown in [&printed, &page] {
        assert!(shown.find(SUMMARY).unwrap() < shown.find("the service shut down").unwrap(), "{shown}");
    }
    assert!(page.contains("<title>1 incident") && !page.contains("JSON report"));
    assert!((0..500).all(|stream| page.contains(&format!("<td>s{stream}</td>"))));
    let spans = collector.spans();
    let (_, span) = spans.iter().find(|(_, span)| span.name == "incident").unwrap();
    assert_eq!(
        [span.start_time_unix_nano, span.end_time_unix_nano].map(|nanos| nanos / 1_000_000_000 - 1_800_000_000),
        [0, 400]
    );
    assert!(attribute(&span.attributes, "lagline.summary").unwrap().starts_with(SUMMARY));
}

#[test]
fn a_short_spell_is_saved_and_merged_and_is_no_incident() {
    let (mut first, second) = (Agent::start("state_dir: state\nerrors: {show_text: true}"), Agent::start(""));
    let error = json!({"lagline": "error", "pipeline": "p", "side": "storage", "message": "SECRET"}).to_string();
    let boot = json!({"lagline": "service", "pipeline": "p", "status": "booted"}).to_string();
    for (agent, setback) in [(&first, error), (&second, boot)] {
        for events in [written("p", 1), setback, written("p", 1)] {
            assert_eq!(agent.post(events, &[]).0, 200);
        }
        eventually(json!("recovered"), || agent.pipeline("p")["spells"][0]["outcome"].clone());
    }
    let before = first.pipeline("p")["spells"].clone();
    first.process = None;
    for file in std::fs::read_dir(first.path("state")).unwrap() {
        assert!(!text(&std::fs::read(file.unwrap().path()).unwrap()).contains("SECRET"));
    }
    first.launch();
    assert_eq!(first.pipeline("p")["spells"], before);

    let central = Agent::start(&format!("cluster: {{peers: {}}}", json!([first.url(""), second.url("")])));
    eventually(json!("restart"), || central.pipeline("p")["spells"][1]["kind"].clone());
    assert_eq!(central.pipeline("p")["incidents_total"], 0);
    let page = central.get("/", &[]).1;
    assert!(page.contains("errors, storage") && page.contains("restart, process") && !page.contains("SECRET"));
}
