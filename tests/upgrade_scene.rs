//! A release's state of logs, pods, posts, slots, Hudi, Bytewax and Materialize must open, whole, in every later one.
//! `upgrade.rs` covers the journal, and logs that were left in mid-line.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use jiff::civil::{Date, date};
use serde_json::{Value, json};

use crate::support::agent::written;
use crate::support::postgres::Postgres;
use crate::support::scene::{Scene, create_slot, start_server};
use crate::support::snapshot;
use crate::support::timeline::{commit, stat};
use crate::support::*;
use crate::upgrade::recording::{self, Recording, Shown};

/// Its recordings are `fixtures/state/v*-scene`.
const SCENE: &str = "scene";
/// State holds its inputs' full paths, so the test needs the same folder wherever it runs.
const ROOT: &str = "/tmp/lagline-scene-fixture";
const DAY: Date = date(2026, 9, 1);

/// The scene in an emptied `ROOT`, which is this test's for as long as it holds the file.
fn prepare(warmup: &str) -> (File, Scene) {
    let lock = recording::claim(ROOT);
    (lock, Scene::prepare(Path::new(ROOT), DAY, &["config.yaml", "servers.yaml"], "100ms", warmup))
}

/// The scene with a recorded state and with its logs. Nothing that is polled can be reached yet.
fn restore(recording: &Recording, warmup: &str) -> (File, Scene) {
    let (lock, scene) = prepare(warmup);
    recording.restore(&scene.agent);
    scene.write_logs();
    (lock, scene)
}

/// What the report and the scrape say that neither time nor a failed poll can change.
fn counts(scene: &Scene) -> Shown {
    // A replica's figures are shown only while it reports.
    recording::counts(&scene.agent, &["lagline_table_", "lagline_recovery_", r#"pipeline="mz""#])
}

fn set_source_counts(server: &Postgres, [first, second]: [u64; 2]) {
    server.sql(&format!(
        "UPDATE mz_internal.mz_source_statistics SET updates_committed = CASE replica_id WHEN 'u7' THEN {first} ELSE {second} END"
    ));
}

fn findings(scene: &Scene, pipeline: &str) -> Value {
    let pipeline = scene.pipeline(pipeline);
    pipeline["findings"].as_array().into_iter().flatten().map(|finding| finding["code"].clone()).collect()
}

/// Each system is given a past that a first poll could not show, so a lost state gives other figures.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_state_is_recorded() {
    let (_lock, mut scene) = prepare("10ms");
    let server = start_server(&["orders_1", "orders_2", "powersync", "gone", "recreated", "spare_1", "spare_2"]);
    scene.connect(&server);
    let table = scene.play();
    table.archive(0);
    scene.serve_flow_metrics(2, 500);
    scene.await_value("flow", "/records/emitted", 3500);

    scene.await_value("mz:public.orders", "/records/committed", 1000);
    set_source_counts(&server, [5, 1010]);
    scene.await_value("mz:public.orders", "/records/committed", 1010);
    set_source_counts(&server, [5, 3]);
    scene.await_value("mz:public.orders", "/records/committed", 1013);

    scene.await_value("recreated", "/slots/0/state", "reserved");
    server.sql("SELECT pg_drop_replication_slot(name) FROM unnest('{gone,recreated,spare_2}'::name[]) name");
    scene.await_value("gone", "/slots/0/state", "missing");
    scene.await_value("recreated", "/slots/0/state", "missing");
    scene.await_value("spare_2", "/slots", json!([]));
    create_slot(&server, "recreated");
    eventually(json!(["slot_recreated"]), || findings(&scene, "recreated"));
    scene.agent.await_metric("records_committed_total", "public.orders", 1013);

    let counts = counts(&scene);
    Recording::keep(SCENE, &mut scene.agent, &counts);
}

#[test]
fn every_count_is_there_before_any_poll_has_worked() {
    for recording in Recording::all(SCENE) {
        // A counter that the state did not know would read 0 for an hour.
        let (_lock, mut scene) = restore(&recording, "1h");
        scene.agent.launch();
        assert_recorded_counts(&scene, &recording);
    }
}

fn assert_recorded_counts(scene: &Scene, recording: &Recording) {
    for input in ["postgres:", "materialize:", "/lake", "/no-table", "/flow", "kubernetes-api"] {
        scene.agent.await_metric("input_up", input, 0);
    }
    recording.assert_shown(|_| true, counts(scene), &scene.agent);
}

/// The migrated snapshot is written through SQLite's log, so that file's size says how far it has got.
#[test]
fn a_kill_in_the_middle_of_a_migration_loses_nothing() {
    let oldest = Recording::all(SCENE).remove(0);
    for written in [0, 1, 8192, 32_768] {
        let (_lock, mut scene) = restore(&oldest, "1h");
        let process = Process::start(scene.agent.command().stderr(Stdio::null()));
        let log = scene.agent.path("state/state.db-wal");
        let deadline = Instant::now() + Duration::from_secs(60);
        while !log.metadata().is_ok_and(|log| log.len() >= written) {
            assert!(Instant::now() < deadline, "no snapshot was written");
            std::thread::yield_now();
        }
        drop(process);
        scene.agent.launch();
        assert_recorded_counts(&scene, &oldest);
    }
}

#[test]
fn a_migration_that_cannot_be_written_leaves_the_old_state_whole() {
    let oldest = Recording::all(SCENE).remove(0);
    let (_lock, mut scene) = restore(&oldest, "1h");
    let agent = scene.agent.command();
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -f 16 && exec "$@""#, "sh"]).arg(agent.get_program()).args(agent.get_args());
    limited.current_dir(&scene.agent.folder).envs(scene.agent.env.clone()).stderr(Stdio::null());
    let process = Process::start(&mut limited);
    eventually(true, || http().get(scene.agent.url("/healthz")).call().is_ok());
    scene.agent.await_metric("state_writable", "", 0);
    drop(process);
    scene.agent.launch();
    assert_recorded_counts(&scene, &oldest);
}

#[test]
fn reading_and_polling_go_on_and_count_nothing_twice() {
    for recording in Recording::all(SCENE) {
        let (_lock, mut scene) = restore(&recording, "0s");
        let table = scene.write_table();
        table.archive(0);
        scene.write_flow();
        scene.serve_flow_metrics(2, 500);
        scene.agent.launch();
        scene.agent.await_metric("input_up", "/lake", 1);
        scene.await_value("lake", "/records/committed", 900_099);
        scene.await_value("lake", "/records/pending", 20);
        scene.await_value("flow", "/recovery/records_read", 3500);

        table.complete(900, "deltacommit", &commit("UPSERT", json!({"day=2": [stat("e", [20, 0, 0], 20, 4096)]})));
        scene.await_value("lake", "/records/committed", 900_119);
        scene.await_value("lake", "/batches/count", 3);
        scene.await_value("lake", "/table/base_files", 4);
        scene.serve_flow_metrics(2, 1000);
        scene.await_value("flow", "/records/emitted", 4000);
        scene.await_value("flow", "/recovery/records_written", 2000);
        scene.await_value("flow", "/phase_seconds", json!({"changestream": 4.0, "storage": 0.5}));

        // The API server refuses, so only the state can say whose log this is.
        scene.print("running", &written("ignored", 100));
        scene.await_value("app", "/records/committed", 111);
        scene.await_value("app", "/lag/objective_seconds", 90.0);

        scene.agent.post(r#"{"lagline":"commit","pipeline":"shop/orders","id":3}"#, &[]);
        scene.await_value("orders", "/records/committed", 38);

        // The worker had spent 4s in this operator, and the other worker 2s.
        let report = json!({"worker": 1, "partial": true, "operators": [{"id": 3, "address": [0, 2], "self_ns": 5_000_000_000_u64}]});
        scene.agent.post(json!({"lagline": "dataflow", "pipeline": "shop/totals", "report": report}).to_string(), &[]);
        scene.agent.await_metric("operator_busy_seconds_total", r#"operator="3",operator_name="Arrange""#, 7);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn slots_are_remembered_and_materialize_counts_on() {
    for recording in Recording::all(SCENE) {
        let (_lock, mut scene) = restore(&recording, "0s");
        // A slot that came back is mentioned for a day, so that moment is brought up to today.
        let now = jiff::Timestamp::now().as_nanosecond() as i64;
        let mut state = snapshot::read(&scene.agent.path("state"));
        snapshot::change_fields(&mut state, "came_back_at", &|time| {
            if time.as_i64() > Some(0) {
                *time = now.into();
            }
        });
        snapshot::write(&scene.agent.path("state"), &state);
        let server = start_server(&["orders_1", "orders_2", "powersync", "recreated"]);
        set_source_counts(&server, [5, 10]);
        scene.connect(&server);
        scene.agent.launch();

        scene.await_value("mz:public.orders", "/records/committed", 1020);
        scene.agent.await_metric("input_up", "materialize:", 1);
        scene.await_value("mz:sales.out.a_b", "/records/committed", 40);
        scene.agent.await_metric("operator_busy_seconds_total", r#"operator_name="Reduce""#, 6);

        scene.await_value("gone", "/slots/0/state", "missing");
        create_slot(&server, "gone");
        create_slot(&server, "never");
        scene.await_value("never", "/slots/0/state", "reserved");
        let found = ["gone", "recreated", "never", "orders"].map(|pipeline| findings(&scene, pipeline));
        assert_eq!(json!(found), json!([["slot_recreated"], ["slot_recreated"], [], []]));
        scene.await_value("orders", "/slots/1/name", "orders_2");
        scene.await_value("orders", "/records/committed", 33);
    }
}

#[test]
fn each_saved_value_survives_load_and_save() {
    for recording in Recording::all(SCENE) {
        let (_lock, mut scene) = restore(&recording, "10ms");
        recording.assert_values_survive(&mut scene);
    }
}
