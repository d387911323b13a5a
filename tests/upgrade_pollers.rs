//! A release's state of incidents, histories, forwarded logs, standbys, subscriptions, groups, connectors and the
//! PowerSync and Airbyte pollers must open, whole, in every later one.

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::*;
use crate::upgrade::polled_scene::PolledScene;
use crate::upgrade::recording::{self, Recording, Shown};

/// Its recordings are `fixtures/state/v*-pollers`.
const SCENE: &str = "pollers";

fn restore(recording: &Recording, warmup: &str) -> PolledScene {
    let polled = PolledScene::prepare(warmup);
    recording.restore(&polled.scene.agent);
    polled
}

/// A history is kept for a day, and trouble lapses, so this gives a state that has only just been saved.
fn restore_at_once(recording: &Recording, warmup: &str) -> PolledScene {
    let polled = restore(recording, warmup);
    snapshot::move_in_time(&polled.scene.agent.path("state"), jiff::Timestamp::now());
    polled
}

fn launch_without_polls(agent: &mut Agent) {
    agent.launch();
    for input in ["kafka:", "connect:", "airbyte:", "postgres:", "powersync:"] {
        agent.await_metric("input_up", input, 0);
    }
}

fn counts_and_incidents(agent: &Agent) -> Shown {
    // That count is the server's own, and is shown only while it answers.
    let mut shown = recording::counts(agent, &["lagline_subscription_errors_total"]);
    for pipeline in agent.report()["pipelines"].as_array().unwrap() {
        let name = pipeline["name"].as_str().unwrap();
        for (index, incident) in pipeline["incidents"].as_array().unwrap().iter().enumerate() {
            // The rest of one that goes on changes with the time, and a failed poll may become its cause.
            shown.insert(format!("{name}: start of incident {index}"), json!([incident["start"], incident["status"]]));
            if !incident["end"].is_null() {
                shown.insert(format!("{name}: incident {index}"), incident.clone());
            }
        }
    }
    shown
}

/// Each point of a pipeline's chart, as its milliseconds, status, lag and committed records.
fn history(agent: &Agent, name: &str) -> Vec<Value> {
    let told = json(&agent.get(&format!("/api/v1/report?peer=full&pipeline={name}"), &[]).1);
    let time = |time: &Value| time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let point = |it: &Value| json!([time(&it[1]).duration_since(time(&it[0])).as_millis(), it[2], it[3], it[5]]);
    told["supplements"][0]["history"].as_array().unwrap().iter().map(point).collect()
}

fn names(agent: &Agent) -> Vec<String> {
    agent.report()["pipelines"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().to_owned()).collect()
}

/// A recovery must hold for a minute to end its incident, so this takes longer than that.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_state_is_recorded() {
    let mut polled = PolledScene::prepare("10ms");
    polled.scene.agent.launch();
    let _servers = polled.play_postgres();
    polled.play_stand_ins();
    let scene = &mut polled.scene;
    for name in ["billing", "copy"] {
        eventually(true, || scene.pipeline(name)["incidents"][0]["end"].is_string());
    }
    polled.brokers.run("billing", "write 6 0, partition 1, write 2 0");
    scene.await_value("billing", "/incidents/1/status", "stalled");

    let mut shown = counts_and_incidents(&scene.agent);
    for name in names(&scene.agent) {
        let mut points = history(&scene.agent, &name);
        // The last may still grow.
        points.pop();
        shown.insert(format!("{name}: history"), points.into());
    }
    Recording::keep(SCENE, &mut scene.agent, &shown);
}

#[test]
fn every_count_and_incident_is_there_before_any_poll_has_worked() {
    for recording in Recording::all(SCENE) {
        // A counter that the state did not know would read 0 for an hour.
        let mut polled = restore(&recording, "1h");
        let agent = &mut polled.scene.agent;
        launch_without_polls(agent);
        recording.assert_shown(|key| !key.ends_with(": history"), counts_and_incidents(agent), agent);
    }
}

#[test]
fn every_history_is_there_before_any_poll_has_worked() {
    for recording in Recording::all(SCENE) {
        let mut polled = restore_at_once(&recording, "1h");
        let agent = &mut polled.scene.agent;
        // It judges only once, since a history that grows has its points joined.
        let config = std::fs::read_to_string(fixture("scene/pollers.yaml")).unwrap();
        std::fs::write(agent.path("config.yaml"), config + "epoch_interval: 1h\n").unwrap();
        agent.launch();
        let (recorded, mut shown) = (recording.shown(), Shown::new());
        for name in names(agent) {
            let key = format!("{name}: history");
            let length = recorded[&key].as_array().unwrap().len();
            shown.insert(key, history(agent, &name).into_iter().take(length).collect());
        }
        recording.assert_shown(|key| key.ends_with(": history"), shown, agent);
    }
}

#[test]
fn trouble_stands_before_any_poll_has_worked() {
    for recording in Recording::all(SCENE) {
        let mut polled = restore_at_once(&recording, "1h");
        let agent = &mut polled.scene.agent;
        launch_without_polls(agent);
        let ongoing = |name: &str| {
            let pipeline = agent.pipeline(name);
            json!([pipeline["status"], pipeline["incidents"].as_array().unwrap().last().unwrap()["recovered"]])
        };
        assert_eq!(["billing", "paused", "stuck"].map(ongoing), [(); 3].map(|()| json!(["stalled", null])));
        assert_eq!(["invoices", "overtaken"].map(ongoing), [(); 2].map(|()| json!(["failed", null])));
    }
}

#[test]
fn polling_goes_on_and_counts_nothing_twice() {
    for recording in Recording::all(SCENE) {
        let mut polled = restore_at_once(&recording, "0s");

        polled.brokers.run("sink", "write 25 0, at 16");
        polled.brokers.run("billing", "write 16 0, at 10, partition 1, write 11 0, at 9");
        polled.brokers.run("overtaken", "write 100 8, at 10, delete 70");
        polled.brokers.lock().down.clear();
        polled.serve_worker(220, 30);
        polled.serve_second_job("succeeded", 70, 70);
        polled.serve_connection();
        polled.scene.agent.launch();
        let scene = &polled.scene;

        scene.await_value("overtaken", "/groups/0/lost_offsets", 60);
        scene.await_value("billing", "/groups/0/offsets_behind", 8);
        scene.await_value("billing", "/status", "stalled");
        assert_eq!(scene.pipeline("billing")["incidents_total"], 2);
        scene.await_value("orders", "/groups/0/offsets_behind", 9);
        scene.await_value("orders", "/connectors/0/in_flight", 30);
        // They had waited for about a minute when the state was saved.
        let waited = scene.pipeline("orders")["connectors"][0]["lag_seconds"].as_f64();
        assert!(waited > Some(30.0), "{}", scene.pipeline("orders"));

        scene.await_value("lake", "/runs/completed", 2);
        scene.await_value("lake", "/records/committed", 1018);
        polled.forward(&[json!({"lagline": "commit", "id": 2})]);
        scene.await_value("forwarded", "/records/committed", 47);
    }
}

#[test]
fn each_saved_value_survives_load_and_save() {
    for recording in Recording::all(SCENE) {
        recording.assert_values_survive(&mut restore(&recording, "10ms").scene);
    }
}
