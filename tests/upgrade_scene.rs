//! A release's state of every kind of input must open, whole, in every later one. `upgrade.rs` covers the journal, and
//! logs that were left in mid-line.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use jiff::civil::{Date, date};
use serde_json::{Value, json};

use crate::support::agent::written;
use crate::support::postgres::Postgres;
use crate::support::scene::{Scene, create_slot, start_server};
use crate::support::snapshot::{self, KeyPath};
use crate::support::stand_in::Answer;
use crate::support::timeline::{commit, stat};
use crate::support::*;

/// Folders of `fixtures/state`. To record a new format version, add its folder here and run, with the variables of
/// `.ci/run`: `UPDATE=1 cargo test --test main a_state_is_recorded -- --ignored`.
const VERSIONS: [&str; 2] = ["v1-scene", "v2-scene"];

/// Subtrees that a migration has moved, from the old path to the new. Keys are parted by ` > `. A key such as `$name`
/// matches any, and stands for it in the new path. The first entry that matches holds.
const MOVES: &[(&str, &str)] = &[
    (
        "tracker > pipelines > $pipeline > slots > $server > slots > $slot > trend",
        "polled > postgres > $server > $pipeline > slots > $slot > confirmed > trend",
    ),
    (
        "polled > postgres > $server > $pipeline > slots > $slot > trend",
        "polled > postgres > $server > $pipeline > slots > $slot > confirmed > trend",
    ),
    (
        "tracker > pipelines > $pipeline > slots > $server > slots > $slot > positions",
        "polled > postgres > $server > $pipeline > slots > $slot > confirmed > positions",
    ),
    (
        "tracker > pipelines > $pipeline > slots > $server > slots > $slot > confirmed_since",
        "polled > postgres > $server > $pipeline > slots > $slot > confirmed > waiting_since",
    ),
    // The age of a reply is measured afresh, and the reply itself takes its place.
    (
        "tracker > pipelines > $pipeline > slots > $server > slots > $slot > sample > reply_age",
        "polled > postgres > $server > $pipeline > slots > $slot > sample > reply",
    ),
    ("tracker > pipelines > $pipeline > slots > $server", "polled > postgres > $server > $pipeline"),
    ("tracker > pipelines > $pipeline > polled > subject > Table", "polled > hudi > $pipeline > $pipeline"),
    ("tracker > pipelines > $pipeline > polled > subject > Flow", "polled > bytewax > $pipeline > $pipeline"),
    ("tracker > pipelines > $pipeline > polled > subject > Object", "polled > materialize > mz > $pipeline > Object"),
    ("tracker > pipelines > mz > polled > subject", "polled > materialize > mz > mz"),
    (
        "tailer > logs > $log > source > decoder > orchestrator > run",
        "tailer > logs > $log > source > decoder > orchestrator > attempts > current > run",
    ),
    (
        "tailer > logs > $log > source > decoder > orchestrator > running",
        "tailer > logs > $log > source > decoder > orchestrator > attempts > current > running",
    ),
    (
        "tailer > logs > $log > source > decoder > orchestrator > messages_read",
        "tailer > logs > $log > source > decoder > orchestrator > attempts > current > messages_read",
    ),
];

/// Values that a migration drops on purpose, in the same notation. What lies below one of them must be kept.
const DROPPED: &[&str] = &[
    "tracker > pipelines > $pipeline > life > unresolved_error",
    "tracker > pipelines > $pipeline > last_input",
    // No slots, and no subject or one that has never been seen.
    "tracker > pipelines > $pipeline > slots",
    "tracker > pipelines > $pipeline > polled > subject",
];

/// Values that rightly differ once the agent has run. Their keys must still be saved.
const CHANGING: &[&str] = &[
    "epoch",
    "clock",
    "tracker > pipelines > $pipeline > heard",
    "tailer > logs > $path > chain > current > signature > inode",
];

/// State holds its inputs' full paths, so the test needs the same folder wherever it runs.
const ROOT: &str = "/tmp/lagline-scene-fixture";
const DAY: Date = date(2026, 9, 1);

/// The scene in an emptied `ROOT`, which is this test's for as long as it holds the file.
fn prepare(warmup: &str) -> (File, Scene) {
    std::fs::create_dir_all(ROOT).unwrap();
    let lock = File::open(ROOT).unwrap();
    lock.lock().unwrap();
    for path in std::fs::read_dir(ROOT).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) }.unwrap();
    }
    (lock, Scene::prepare(Path::new(ROOT), DAY, &["config.yaml", "servers.yaml"], "100ms", warmup))
}

/// The scene with a recorded state and with its logs. Nothing that is polled can be reached yet.
fn restore(version: &str, warmup: &str) -> (File, Scene) {
    let (lock, scene) = prepare(warmup);
    let state = scene.agent.path("state");
    std::fs::create_dir(&state).unwrap();
    std::fs::copy(fixture("state").join(version).join("state.db"), state.join("state.db")).unwrap();
    scene.write_logs();
    (lock, scene)
}

/// What the report and the scrape say that neither time nor a failed poll can change.
fn counts(scene: &Scene) -> BTreeMap<String, Value> {
    const KEYS: &str = "system workload_pod departed records bytes streams checkpoints batches write_retries \
        phase_seconds errors progress runs last_event last_commit";
    let mut counts = BTreeMap::new();
    for pipeline in scene.agent.report()["pipelines"].as_array().unwrap() {
        let name = pipeline["name"].as_str().unwrap();
        counts.extend(KEYS.split(' ').map(|key| (format!("{name}: {key}"), pipeline[key].clone())));
    }
    for (series, value) in scene.agent.metrics().lines().filter_map(|line| line.rsplit_once(' ')) {
        let name = series.split('{').next().unwrap();
        let is_count = name.starts_with("lagline_") && ["_total", "_sum"].iter().any(|end| name.ends_with(end));
        let needs_a_poll = ["lagline_table_", "lagline_recovery_"].iter().any(|start| name.starts_with(start));
        // A replica's figures are shown only while it reports.
        if is_count && !needs_a_poll && !series.contains(r#"pipeline="mz""#) {
            counts.insert(series.to_owned(), json(value));
        }
    }
    counts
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
    scene.agent.terminate();
    let folder = fixture("state").join(VERSIONS[VERSIONS.len() - 1]);
    if std::env::var_os("UPDATE").is_some() && !folder.exists() {
        std::fs::create_dir(&folder).unwrap();
        let db = rusqlite::Connection::open(scene.agent.path("state/state.db")).unwrap();
        db.execute("VACUUM INTO ?", [folder.join("state.db").to_str()]).unwrap();
        let lines: Vec<String> = counts.iter().map(|(key, value)| format!("  {}: {value}", json!(key))).collect();
        std::fs::write(folder.join("counts.json"), format!("{{\n{}\n}}\n", lines.join(",\n"))).unwrap();
    }
}

#[test]
fn every_count_is_there_before_any_poll_has_worked() {
    for version in VERSIONS {
        // A counter that the state did not know would read 0 for an hour.
        let (_lock, mut scene) = restore(version, "1h");
        scene.agent.launch();
        assert_recorded_counts(&scene, version);
    }
}

fn assert_recorded_counts(scene: &Scene, version: &str) {
    for input in ["postgres:", "materialize:", "/lake", "/no-table", "/flow", "kubernetes-api"] {
        scene.agent.await_metric("input_up", input, 0);
    }
    let recorded = json(&std::fs::read_to_string(fixture("state").join(version).join("counts.json")).unwrap());
    let mut shown = counts(scene);
    // The list of runs is newer than these states.
    shown.values_mut().filter_map(Value::as_object_mut).for_each(|runs| drop(runs.shift_remove("recent")));
    let wrong: Vec<String> = (recorded.as_object().unwrap().iter())
        .filter(|(key, value)| shown.get(*key) != Some(value))
        .map(|(key, value)| format!("{key} was {value}, and is {}", json!(shown.get(key))))
        .collect();
    assert!(wrong.is_empty(), "{version}:\n{}\n{}", wrong.join("\n"), scene.agent.log());
}

/// The migrated snapshot is written through SQLite's log, so that file's size says how far it has got.
#[test]
fn a_kill_in_the_middle_of_a_migration_loses_nothing() {
    for written in [0, 1, 8192, 32_768] {
        let (_lock, mut scene) = restore(VERSIONS[0], "1h");
        let process = Process::start(scene.agent.command().stderr(Stdio::null()));
        let log = scene.agent.path("state/state.db-wal");
        let deadline = Instant::now() + Duration::from_secs(60);
        while !log.metadata().is_ok_and(|log| log.len() >= written) {
            assert!(Instant::now() < deadline, "no snapshot was written");
            std::thread::yield_now();
        }
        drop(process);
        scene.agent.launch();
        assert_recorded_counts(&scene, VERSIONS[0]);
    }
}

#[test]
fn a_migration_that_cannot_be_written_leaves_the_old_state_whole() {
    let (_lock, mut scene) = restore(VERSIONS[0], "1h");
    let agent = scene.agent.command();
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -f 16 && exec "$@""#, "sh"]).arg(agent.get_program()).args(agent.get_args());
    limited.current_dir(&scene.agent.folder).envs(scene.agent.env.clone()).stderr(Stdio::null());
    let process = Process::start(&mut limited);
    eventually(true, || http().get(scene.agent.url("/healthz")).call().is_ok());
    scene.agent.await_metric("state_writable", "", 0);
    drop(process);
    scene.agent.launch();
    assert_recorded_counts(&scene, VERSIONS[0]);
}

#[test]
fn reading_and_polling_go_on_and_count_nothing_twice() {
    for version in VERSIONS {
        let (_lock, mut scene) = restore(version, "0s");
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
    for version in VERSIONS {
        let (_lock, mut scene) = restore(version, "0s");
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

/// A renamed field would quietly read as its default.
#[test]
fn each_saved_value_survives_load_and_save() {
    for version in VERSIONS {
        let (_lock, mut scene) = restore(version, "10ms");
        let before = snapshot::leaves(&snapshot::read(&scene.agent.path("state")));
        // The agent judges nothing until it has heard about the pods, so nothing expires, whatever the date.
        scene.kubernetes.answer(Answer::Silence);
        let log = File::create(scene.agent.path("agent.out")).unwrap();
        scene.agent.process = Some(Process::start(scene.agent.command().stderr(log)));
        eventually(true, || {
            let exit = scene.agent.process.as_mut().unwrap().0.try_wait().unwrap();
            assert_eq!(exit, None, "{}", scene.agent.log());
            http().get(scene.agent.url("/healthz")).call().is_ok()
        });
        scene.agent.terminate();
        let after = snapshot::leaves(&snapshot::read(&scene.agent.path("state")));
        assert_ne!(before, after, "the agent saved nothing");

        let mut faults = Vec::new();
        for (path, value) in &before {
            let new_path = MOVES.iter().find_map(|(from, to)| moved(path, from, to));
            let is_dropped = |dropped: &&str| dropped.split(" > ").count() == path.len() && is_within(path, &[dropped]);
            if new_path.is_none() && DROPPED.iter().any(is_dropped) {
                continue;
            }
            let new_path = new_path.unwrap_or_else(|| path.clone());
            let is_there = after.range(new_path.clone()..).next().is_some_and(|(it, _)| it.starts_with(&new_path));
            if !is_there {
                faults.push(format!("{} is not saved any more", new_path.join(" > ")));
            } else if after.get(&new_path) != Some(value) && !is_within(path, CHANGING) {
                let now = after.get(&new_path).map_or("a map or a list".to_owned(), ToString::to_string);
                faults.push(format!("{} was {value}, and is {now}", new_path.join(" > ")));
            }
        }
        assert!(faults.is_empty(), "{version} needs a migration, and an entry in MOVES:\n{}", faults.join("\n"));
    }
}

fn is_within(path: &[String], subtrees: &[&str]) -> bool {
    subtrees.iter().any(|subtree| moved(path, subtree, subtree).is_some())
}

/// Where `path` goes if the subtree `from` moves to `to`, or `None` if it is not in that subtree.
fn moved(path: &[String], from: &str, to: &str) -> Option<KeyPath> {
    let mut keys = path.iter().map(String::as_str);
    let mut bound = BTreeMap::new();
    for pattern in from.split(" > ") {
        let key = keys.next().filter(|key| pattern.starts_with('$') || *key == pattern)?;
        bound.insert(pattern, key);
    }
    let start = to.split(" > ").map(|key| bound.get(key).copied().unwrap_or(key));
    Some(start.chain(keys).map(str::to_owned).collect())
}

#[test]
fn a_move_carries_its_keys_along() {
    let path = ["pipelines", "p", "slots", "server", "head"].map(String::from);
    let new_path = moved(&path, "pipelines > $pipeline > slots > $server", "postgres > $server > $pipeline");
    assert_eq!(new_path.unwrap(), ["postgres", "server", "p", "head"]);
    assert_eq!(moved(&path, "pipelines > $pipeline > polled", "hudi"), None);
}
