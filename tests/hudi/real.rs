//! Tables that Hudi's own writer is writing. The truth is the writer's journal, and the files on disk.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::agent::Agent;
use crate::support::dialogue::Dialogue;
use crate::support::*;

/// `Writer.java` lists its commands. Its zone is not the agent's, and has no summer time.
fn writer(release: &str, table: &Path) -> Dialogue {
    let mut java = Command::new("java");
    java.args(["-Xmx400m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Duser.timezone=Asia/Kolkata"]);
    // Hudi measures objects with a library that would otherwise try to attach to the JVM as a debugger.
    java.args(["-Djol.skipHotspotSAAttach=true", "-Djol.skipDynamicAttach=true"]);
    java.arg("-cp").arg(required("LAGLINE_TEST_JARS").join(format!("hudi-{release}/*")));
    Dialogue::start(java.arg(project_file("tests/hudi/Writer.java")).arg(table))
}

/// Waits until the report's values at those pointers are as given.
#[track_caller]
fn expect(agent: &Agent, expected: Value) {
    eventually(expected.clone(), || {
        let pipeline = agent.pipeline("orders");
        let found = |pointer: &String| (pointer.clone(), pipeline.pointer(pointer).cloned().unwrap_or_default());
        expected.as_object().unwrap().keys().map(found).collect()
    });
}

/// Runs the commands, and waits until lagline's counts are those of the writer's journal.
#[track_caller]
fn write(agent: &Agent, writer: &mut Dialogue, commands: &str, pending: u64) {
    let truth = json(&writer.run(commands));
    let changes: u64 = ["inserts", "updates", "deletes"].map(|kind| truth[kind].as_u64().unwrap()).iter().sum();
    let mut expected = json!({"/records/committed": changes, "/records/pending": pending});
    for (name, count) in truth.as_object().unwrap() {
        expected[format!("/table/{name}")] = count.clone();
    }
    expect(agent, expected);
}

/// The number and the total size of the data files whose names hold `kind`.
fn on_disk(table: &Path, kind: &str) -> (usize, u64) {
    let files = ["east", "west"].iter().flat_map(|partition| std::fs::read_dir(table.join(partition)).unwrap());
    let is_wanted = |name: &str| name.contains(kind) && !name.ends_with(".crc");
    let wanted = files.map(Result::unwrap).filter(|file| is_wanted(&file.file_name().to_string_lossy()));
    let sizes: Vec<u64> = wanted.map(|file| file.metadata().unwrap().len()).collect();
    (sizes.len(), sizes.iter().sum())
}

/// The orders are an hour old when they are written, which shows in the lag only if the release records event times.
fn watch(release: &str, version: u32, archive: &str, lag_hours: f64) {
    let folder = TempDir::new().unwrap();
    let table = folder.path().join("orders");
    let mut hudi = writer(release, &table);
    let entry = json!({"path": table, "pipeline": "orders", "interval": "100ms", "stuck_after": "1s"});
    let mut agent = Agent::start(&format!("state_dir: state\ninputs: {{hudi: [{entry}]}}"));

    write(&agent, &mut hudi, "upsert 0 100", 100);
    write(&agent, &mut hudi, "commit; upsert 50 100; commit", 0);
    let hours = || agent.pipeline("orders")["lag"]["seconds"].as_f64().map(|seconds| (seconds / 3600.0).floor());
    eventually(Some(lag_hours), hours);

    write(&agent, &mut hudi, "delete 0 10; commit", 0);
    assert_eq!(hours(), Some(lag_hours), "a delete has no event time");
    let ((base_files, base_bytes), (_, log_bytes)) = (on_disk(&table, ".parquet"), on_disk(&table, ".log."));
    assert!(log_bytes > 0);
    expect(&agent, json!({"/status": "ok", "/table/version": version, "/table/utc_offset_seconds": 19_800}));
    expect(&agent, json!({"/table/base_files": base_files, "/table/base_bytes": base_bytes}));
    expect(&agent, json!({"/table/log_bytes": log_bytes}));

    hudi.run("compact");
    expect(&agent, json!({"/table/pending_instants": 1, "/table/instants/0/action": "compaction"}));
    write(&agent, &mut hudi, "commit", 0);
    expect(&agent, json!({"/table/services/compaction": 1, "/table/log_bytes": 0, "/table/base_files": base_files}));

    let is_archived = || std::fs::read_dir(table.join(archive)).is_ok_and(|mut files| files.next().is_some());
    eventually(true, || {
        write(&agent, &mut hudi, "upsert 20 3; commit; compact; commit", 0);
        is_archived()
    });
    write(&agent, &mut hudi, "upsert 140 20", 20);
    expect(&agent, json!({"/records/exact": true, "/records/abandoned": 0}));

    drop(hudi);
    expect(&agent, json!({"/status": "stalled", "/records/pending": 20}));
    agent.terminate();
    agent.launch();
    // The next writer rolls back what the last one left.
    write(&agent, &mut writer(release, &table), "upsert 140 30; commit", 0);
    expect(&agent, json!({"/status": "ok", "/records/abandoned": 20, "/table/services/rollback": 1}));
}

#[test]
#[ignore = "needs Hudi's writer"]
fn a_table_of_hudi_0_15_is_watched_while_it_is_written_compacted_and_its_writer_is_killed() {
    watch("0.15", 6, ".hoodie/archived", 1.0);
}

#[test]
#[ignore = "needs Hudi's writer"]
fn a_table_of_hudi_1_0_is_watched_while_it_is_written_compacted_and_its_writer_is_killed() {
    watch("1.0", 8, ".hoodie/timeline/history", 0.0);
}
