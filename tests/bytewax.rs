//! Recovery stores that are made up, and a real flow.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::agent::Agent;
use crate::support::recovery_store::create_store;
use crate::support::*;

fn contents(folder: &Path) -> BTreeMap<std::ffi::OsString, Vec<u8>> {
    std::fs::read_dir(folder)
        .unwrap()
        .flatten()
        .map(|entry| (entry.file_name(), std::fs::read(entry.path()).unwrap()))
        .collect()
}

fn analyze(folder: &Path) -> String {
    let before = contents(folder);
    let output = lagline().args(["analyze", "--pipeline", "flow", "."]).current_dir(folder).output().unwrap();
    assert!(before == contents(folder), "the store was changed");
    text(&[output.stdout, output.stderr].concat())
}

#[test]
fn a_store_is_read_unchanged_however_its_flow_ended() {
    let folder = TempDir::new().unwrap();
    let running: Vec<Connection> = create_store(&folder.path().join("running"));
    let copy = |name: &str, leave_out: &str| {
        let copy = folder.path().join(name);
        std::fs::create_dir(&copy).unwrap();
        // Closing a file in this process would drop its locks.
        stdout_of(Command::new("cp").args(["-r", "running/.", name]).current_dir(&folder));
        contents(&copy)
            .into_keys()
            .filter(|file| file.to_string_lossy().contains(leave_out))
            .for_each(|file| std::fs::remove_file(copy.join(file)).unwrap());
        copy
    };
    let (killed, without_index, short) =
        (copy("killed #1?", "nothing"), copy("copied", "-shm"), copy("short", "part-1"));
    drop(running);
    let report = analyze(&killed);
    insta::assert_snapshot!(report);
    assert_eq!(analyze(&without_index), report);
    assert_eq!(analyze(&folder.path().join("running")), report);
    assert!(analyze(&short).contains("part-1.sqlite3 is missing"), "{}", analyze(&short));
    let collected = folder.path().join("collected");
    create_store(&collected)[0].execute("UPDATE commits SET commit_epoch = 7", []).unwrap();
    assert!(analyze(&collected).contains("Bytewax will refuse to start"), "{}", analyze(&collected));
    std::fs::write(short.join("part-1.sqlite3"), "not a database, and long enough to show it").unwrap();
    assert!(analyze(&short).contains("cannot read part-1.sqlite3: file is not a database"), "{}", analyze(&short));
}

#[test]
fn a_worker_that_holds_an_epoch_up_is_named() {
    let config = |stall_after: &str| {
        let input = "{path: db, pipeline: f, interval: 100ms, timeout: 60s}";
        format!("state_dir: state\ninputs: {{bytewax: [{input}]}}\npipelines: {{f: {{stall_after: {stall_after}}}}}")
    };
    let mut agent = Agent::prepare(&config("2s"));
    let parts = create_store(&agent.path("db"));
    agent.launch();
    let status = || {
        agent.report()["pipelines"][0]["status_reason"]
            .as_str()
            .unwrap_or_default()
            .split(" for ")
            .next()
            .unwrap()
            .to_owned()
    };
    eventually("worker 1 has not finished epoch 6".to_owned(), status);
    parts[1].execute("INSERT INTO fronts VALUES (1, 1, 8)", []).unwrap();
    agent.await_metric("recovery_resume_epoch", "", 8);
    // It is `ok` only for as long as `stall_after`.
    agent.configure(&config("1h"));
    agent.await_metric("pipeline_status", "\"ok", 1);
    agent.configure(&config("2s"));
    eventually("no epoch has closed".to_owned(), status);
    agent.terminate();
    let saved = contents(&agent.path("state")).into_values().flatten().collect::<Vec<u8>>();
    assert!(!text(&saved).contains("topic-0"));
}

/// Bytewax's API listens on every interface, so the test runs itself again in a network that has only loopback.
#[test]
#[ignore = "needs Bytewax, and root for a network namespace"]
fn a_real_flow_is_watched_killed_and_resumed() {
    if std::env::var_os("LAGLINE_TEST_ISOLATED").is_none() {
        let mut again = Command::new("unshare");
        again
            .args(["--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"])
            .arg(std::env::current_exe().unwrap());
        again
            .args(["--ignored", "--exact", "bytewax::a_real_flow_is_watched_killed_and_resumed"])
            .env("LAGLINE_TEST_ISOLATED", "1");
        return assert!(stdout_of(&mut again).contains("1 passed"));
    }
    let port = free_port();
    let agent = Agent::start(&format!(
        "inputs: {{bytewax: [{{path: db, interval: 100ms, metrics: ['http://127.0.0.1:{port}']}}]}}"
    ));
    let python = |arguments: &str| {
        let mut command = Command::new(required("LAGLINE_TEST_BYTEWAX_PYTHON"));
        command
            .current_dir(&agent.folder)
            .env("PYTHONPATH", project_file("tests/connectors"))
            .env("PYTHONDONTWRITEBYTECODE", "1");
        command
            .env("BYTEWAX_DATAFLOW_API_ENABLED", "1")
            .env("BYTEWAX_DATAFLOW_API_PORT", port.to_string())
            .args(arguments.split(' '));
        command
    };
    let start = |log: &str| {
        let log = std::fs::File::create(agent.path(log)).unwrap();
        Process::start(
            python("-m bytewax.run bytewax_flow:flow -w 2 -r db -s 1 -b 0")
                .stderr(log.try_clone().unwrap())
                .stdout(log),
        )
    };
    let recovery = || agent.report()["pipelines"][0]["recovery"].clone();
    std::fs::create_dir(agent.path("db")).unwrap();
    std::fs::write(agent.path("out.txt"), "").unwrap();
    stdout_of(&mut python("-m bytewax.recovery db 3"));

    let flow = start("first.log");
    eventually(true, || {
        recovery()["resume_epoch"].as_u64() > Some(3) && recovery()["records_written"].as_u64() > Some(0)
    });
    agent.await_metric("pipeline_status", "\"ok", 1);
    eventually(true, || agent.metric("phase_duration_seconds_sum", "changestream") > Some(1.0));
    drop(flow);
    let saved =
        json(&stdout_of(lagline().args(["analyze", "--json"]).arg(agent.path("db"))))["pipelines"][0]["recovery"]
            .take();
    let progress = |recovery: &Value| ["resume_epoch", "positions"].map(|key| recovery[key].clone());
    eventually(progress(&saved), || progress(&recovery()));
    let at_the_kill = recovery();

    let mut flow = start("second.log");
    eventually(json!([1, 1495, 1495]), || {
        json!([recovery()["restarts"], recovery()["positions"][0]["position"], recovery()["positions"][1]["position"]])
    });
    eventually(true, || agent.metric("records_emitted_total", "") > Some(2000.0));
    std::fs::write(agent.path("finish"), "").unwrap();
    assert!(flow.0.wait().unwrap().success());
    let log = std::fs::read_to_string(agent.path("second.log")).unwrap();
    let resumed = format!(
        "ResumeFrom(ExecutionNumber({}), ResumeEpoch({}))",
        at_the_kill["next_execution"], at_the_kill["resume_epoch"]
    );
    assert!(log.contains(&resumed), "{resumed}: {log}");
    let position = &at_the_kill["positions"][0];
    assert!(
        log.contains(&format!(
            "StateKey({}) at epoch {} with state {}",
            position["key"], at_the_kill["resume_epoch"], position["position"]
        )),
        "{log}"
    );

    let mut output: Vec<String> =
        std::fs::read_to_string(agent.path("out.txt")).unwrap().lines().map(str::to_owned).collect();
    let mut expected: Vec<String> =
        ["a", "b"].iter().flat_map(|part| (0..1500).map(move |number| format!("{part}-{number}"))).collect();
    output.sort();
    expected.sort();
    assert!(output == expected, "{} lines", output.len());
    assert!(!agent.get("/api/v1/report", &[]).1.contains("customer"));
}
