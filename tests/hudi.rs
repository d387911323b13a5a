//! Made-up Hudi tables, in both encodings, on disk and in a real S3 server.

mod real;

use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::agent::Agent;
use crate::support::timeline::{Timeline, commit, stat};
use crate::support::*;

const MIB: u64 = 1 << 20;
const VERSIONS: [u32; 2] = [6, 9];

fn table(version: u32, kind: &str) -> (TempDir, Timeline) {
    let folder = TempDir::new().unwrap();
    let timeline = Timeline::create(&folder.path().join("orders"), version, kind);
    (folder, timeline)
}

/// A config with one table. `more` is further keys of its entry.
fn config(timeline: &Timeline, more: &str) -> String {
    format!("inputs: {{hudi: [{{path: '{}', interval: 100ms, {more}}}]}}\n", timeline.root.display())
}

fn analyze(timeline: &Timeline, more: &str) -> Value {
    let file = timeline.root.with_file_name("config.yaml");
    std::fs::write(&file, config(timeline, more)).unwrap();
    json(&stdout_of(lagline().args(["analyze", "--json", "--config"]).arg(file).arg(&timeline.root)))["pipelines"][0]
        .take()
}

fn codes(pipeline: &Value) -> Value {
    pipeline["findings"].as_array().into_iter().flatten().map(|finding| finding["code"].clone()).collect()
}

fn insert(file: &str, records: u64) -> Value {
    commit("UPSERT", json!({"p": [stat(file, [records, 0, 0], records, MIB)]}))
}

/// Committed, pending, abandoned, exact, base files and findings.
#[track_caller]
fn expect(agent: &Agent, expected: Value) {
    eventually(expected, || {
        let it = agent.report()["pipelines"][0].clone();
        let records = &it["records"];
        json!([
            records["committed"],
            records["pending"],
            records["abandoned"],
            records["exact"],
            it["table"]["base_files"],
            codes(&it)
        ])
    });
}

#[test]
fn services_move_files_and_are_not_changes() {
    let reports = VERSIONS.map(|version| {
        let (_folder, mut timeline) = table(version, "MERGE_ON_READ");
        (timeline.now, timeline.zone) = (std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_790_000_000), -5);
        let small: Vec<Value> = (0..8).map(|n| stat(&format!("s{n}"), [10, 0, 0], 10, MIB)).collect();
        let large = [stat("a", [900_000, 0, 0], 900_000, 110 * MIB), stat("b", [5, 0, 0], 5, MIB), stat("c", [5, 0, 0], 5, MIB)];
        timeline.write(0, "deltacommit", &commit("BULK_INSERT", json!({"day=1": large, "day=2": small})));
        timeline.write(100, "deltacommit", &commit("UPSERT", json!({"day=1": [stat("a.log", [0, 7, 2], 7, 4096)]})));
        timeline.request(200, "compaction", &json!({"operations": [{"fileId": "a"}]}));
        timeline.complete(200, "commit", &commit("COMPACT", json!({"day=1": [stat("a", [0, 7, 2], 899_998, 109 * MIB)]})));
        let mut clustered = commit("CLUSTER", json!({"day=1": [stat("d", [10, 0, 0], 10, MIB)]}));
        clustered["partitionToReplaceFileIds"] = json!({"day=1": ["b", "c"]});
        timeline.write(300, "replacecommit", &clustered);
        timeline.write(400, "clean", &json!({"timeTakenInMillis": 2500}));
        timeline.request(500, "replacecommit", &json!({"clusteringPlan": {"inputGroups": [{"slices": [{"fileId": "d"}]}]}}));
        let profile = json!({"day=1": [stat("", [50, 0, 0], 0, 0), stat("a", [50, 3, 0], 0, 0)], "day=3": [stat("", [9, 0, 0], 0, 0)]});
        timeline.begin(9000, "deltacommit", &commit("UPSERT", profile));
        stdout_of(lagline().arg("analyze").arg(&timeline.root))
    });
    assert_eq!(reports[0].replace("version 6", "version 9"), reports[1]);
    insta::assert_snapshot!(reports[1]);
}

#[test]
fn each_instant_counts_once_through_archival_restarts_and_rollbacks() {
    for version in VERSIONS {
        let (_folder, timeline) = table(version, "COPY_ON_WRITE");
        let first = timeline.write(-900, "commit", &insert("a", 100));
        let mut agent = Agent::start(&format!("state_dir: state\n{}", config(&timeline, "")));
        expect(&agent, json!([100, 0, 0, true, 1, []]));

        // Were it read again, now or after the restart, that would be a finding.
        std::fs::write(first, "garbage").unwrap();
        let saved = agent.metric("resumable_epoch", "");
        timeline.begin(-700, "commit", &commit("UPSERT", json!({"p": [stat("", [20, 0, 0], 0, 0)]})));
        expect(&agent, json!([100, 20, 0, true, 1, []]));
        eventually(true, || agent.metric("resumable_epoch", "") > saved);
        agent.process = None;
        // A second writer began earlier and ends later.
        timeline.begin(-800, "commit", &Value::Null);
        timeline.complete(-700, "commit", &insert("b", 20));
        agent.launch();
        expect(&agent, json!([120, null, 0, true, 2, []]));
        timeline.archive(-900);
        timeline.complete(-800, "commit", &insert("c", 3));
        expect(&agent, json!([123, 0, 0, true, 3, []]));

        timeline.write(-600, "commit", &Value::Null);
        agent.terminate();
        let torn = timeline.write(-500, "commit", &insert("d", 7));
        let whole = std::fs::read(&torn).unwrap();
        std::fs::write(&torn, &whole[..whole.len() - 20]).unwrap();
        agent.launch();
        expect(&agent, json!([123, 0, 0, false, 3, ["unreadable_instant"]]));
        timeline.complete(-500, "commit", &insert("d", 7));
        expect(&agent, json!([130, 0, 0, true, 4, []]));

        timeline.begin(-400, "commit", &commit("UPSERT", json!({"p": [stat("", [9, 0, 0], 0, 0)]})));
        expect(&agent, json!([130, 9, 0, true, 4, []]));
        // Hudi plans a rollback before it deletes anything.
        timeline.request(-300, "rollback", &Value::Null);
        timeline.remove(-400);
        timeline.remove(-500);
        timeline.write(-300, "rollback", &json!({"commitsRollback": [timeline.stamp(-400), timeline.stamp(-500)]}));
        expect(&agent, json!([130, 0, 9, false, 2, ["rollback", "files_partial"]]));

        agent.terminate();
        [-800, -700, -600, -300].into_iter().for_each(|second| timeline.archive(second));
        timeline.write(-100, "commit", &insert("e", 1));
        agent.launch();
        expect(&agent, json!([131, 0, 9, false, 1, ["rollback", "files_partial", "input_lost"]]));
    }
}

#[test]
fn files_are_right_in_whatever_order_commits_are_read() {
    let (_folder, timeline) = table(6, "COPY_ON_WRITE");
    let mut agent = Agent::start(&format!("state_dir: state\n{}", config(&timeline, "writer: {small_file_bytes: 0}")));
    let copied = timeline.write(-900, "commit", &Value::Null);
    eventually(json!(1), || agent.report()["pipelines"][0]["table"]["commits"].clone());
    let mut clustered = commit("CLUSTER", json!({"p": [stat("z", [100, 0, 0], 100, MIB)]}));
    clustered["partitionToReplaceFileIds"] = json!({"p": ["a"]});
    timeline.write(-800, "replacecommit", &clustered);
    expect(&agent, json!([0, 0, 0, true, 1, []]));
    std::fs::write(copied, insert("a", 100).to_string()).unwrap();
    expect(&agent, json!([100, 0, 0, true, 1, []]));
    assert_eq!([agent.metric("table_small_files", ""), agent.metric("batches_total", "")], [Some(1.0); 2]);

    // A savepoint keeps one old commit on the timeline, while newer ones are archived unseen.
    agent.terminate();
    timeline.archive(-800);
    timeline.write(-100, "commit", &insert("b", 1));
    agent.launch();
    expect(&agent, json!([101, 0, 0, false, 2, ["files_partial", "input_lost"]]));
}

#[test]
fn a_list_of_a_trillion_nulls_is_refused() {
    let (_folder, timeline) = table(9, "COPY_ON_WRITE");
    let schema =
        br#"{"type":"record","name":"M","fields":[{"name":"operations","type":{"type":"array","items":"null"}}]}"#;
    let (length, sync) = ([(schema.len() * 2) as u8 | 0x80, (schema.len() >> 6) as u8], [7; 16]);
    let file = [
        &b"Obj\x01\x02\x16avro.schema"[..],
        &length,
        schema,
        b"\0",
        &sync,
        b"\x02\x0e\x80\x80\x80\x80\x80\x40\0",
        &sync,
    ];
    std::fs::write(timeline.write(0, "commit", &Value::Null), file.concat()).unwrap();
    assert!(analyze(&timeline, "")["findings"][0]["message"].as_str().unwrap().contains("more than a million files"));
}

#[test]
fn a_zone_is_never_taken_for_lag() {
    // Hours east, whether files have their own times, the config, and the lag to the minute.
    let cases = [
        (-6, true, "", Some(10)),
        (9, true, "", Some(10)),
        (-6, true, "timezone: UTC", Some(10)),
        (-6, false, "timezone: '-06:00'", Some(10)),
        (9, false, "timezone: Asia/Tokyo", Some(10)),
        (-6, false, "", None),
        (0, false, "", None),
        (9, false, "timezone: UTC", None),
    ];
    let tables: Vec<_> =
        VERSIONS.into_iter().flat_map(|version| cases.map(|case| (table(version, "COPY_ON_WRITE"), case))).collect();
    let (mut entries, mut expected, mut folders) = (Vec::new(), Vec::new(), Vec::new());
    for (index, ((folder, mut timeline), (zone, dates_files, more, lag))) in tables.into_iter().enumerate() {
        (timeline.zone, timeline.dates_files) = (zone, dates_files);
        [if dates_files { -643 } else { -7200 }, if dates_files { -623 } else { -3600 }, -603]
            .into_iter()
            .for_each(|second| drop(timeline.write(second, "commit", &insert("a", 1))));
        entries.push(format!("{{path: '{}', pipeline: t{index:02}, {more}}}", timeline.root.display()));
        expected.push((Some(3), lag));
        folders.push(folder);
    }
    let agent = Agent::start(&format!("inputs: {{hudi: [{}]}}", entries.join(", ")));
    eventually(expected, || {
        let minutes =
            |it: &Value| (it["table"]["commits"].as_u64(), it["lag"]["seconds"].as_f64().map(|lag| lag as u64 / 60));
        agent.report()["pipelines"].as_array().unwrap().iter().map(minutes).collect()
    });
    assert_eq!(agent.metric("findings", "clock_skew"), Some(2.0));
}

#[test]
fn trouble_is_found_with_its_advice() {
    let (_folder, timeline) = table(9, "MERGE_ON_READ");
    for round in 0..11 {
        let mut stats = [stat("a.log", [0, 1, 0], 1, 4096), stat("b", [5, 0, 0], 20_000, MIB)];
        stats[1]["totalWriteErrors"] = json!(u64::from(round == 3));
        stats[1]["maxEventTime"] = json!(std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64 - 36_000_000);
        timeline.write(-20_000 + round * 100, "deltacommit", &commit("UPSERT", json!({"": stats})));
    }
    timeline.begin(-7200, "deltacommit", &commit("UPSERT", json!({"": [stat("", [4, 0, 0], 0, 0)]})));
    let agent = Agent::start(&config(&timeline, "pipeline: lake/orders"));
    expect(
        &agent,
        json!([66, 4, 0, true, 1, ["stuck_instant", "compaction_backlog", "write_amplification", "write_errors"]]),
    );
    let it = agent.report()["pipelines"][0].clone();
    assert_eq!(
        (it["status"].as_str(), it["lag"]["seconds"].as_f64().map(|lag| lag as u64 / 3600)),
        (Some("stalled"), Some(10))
    );
    assert_eq!(
        it["phase_seconds"].as_object().unwrap().values().map(|it| it.as_f64().unwrap().round()).collect::<Vec<_>>(),
        [11.0, 22.0]
    );

    std::fs::remove_file(timeline.root.join(".hoodie/hoodie.properties")).unwrap();
    agent.await_metric("input_up", "hudi:", 0);
    eventually(json!("upper_bound"), || agent.report()["pipelines"][0]["lag"]["quality"].clone());
    assert_eq!(agent.report()["pipelines"][0]["status"], "stalled", "a failed poll is no recovery");
    assert_eq!(agent.metric("lag_seconds", "").map(|lag| lag as u64 / 3600), Some(10));
    assert_eq!(agent.metric("records_committed_total", ""), Some(66.0));
    assert!(agent.log().contains("not a Hudi table"), "{}", agent.log());
}

#[test]
fn an_idle_flink_writer_is_not_stalled_and_a_failing_writer_is() {
    let (_folder, timeline) = table(6, "MERGE_ON_READ");
    for second in [-9120, -9060, -9000] {
        timeline.write(second, "deltacommit", &insert("a", 10));
    }
    timeline.begin(-8940, "deltacommit", &Value::Null);
    let agent = Agent::start(&config(&timeline, ""));
    expect(&agent, json!([30, null, 0, true, 1, ["stuck_instant"]]));
    assert_eq!(agent.report()["pipelines"][0]["status"], "unknown");

    timeline.remove(-8940);
    for second in [-8000, -4000, -100] {
        timeline.write(second, "rollback", &json!({"commitsRollback": [timeline.stamp(second - 50)]}));
    }
    timeline.begin(-60, "deltacommit", &commit("UPSERT", json!({"p": [stat("", [9, 0, 0], 0, 0)]})));
    agent.await_metric("pipeline_status", "stalled", 1);
}

#[test]
fn version_10_is_read_by_each_spelling_of_a_file_url() {
    let (_folder, timeline) = table(10, "MERGE_ON_READ");
    let mut stats = [stat("a", [5, 0, 0], 5, MIB), stat("a", [0, 2, 0], 2, 300), stat("a", [0, 0, 1], 0, 20)];
    stats[1]["path"] = json!("p/a_1-0-1_20260101000000000_1.log.parquet");
    stats[2]["path"] = json!("p/a_1-0-1_20260101000000000_1.deletes.parquet");
    for (second, stat) in (0..).step_by(10).zip(stats) {
        timeline.write(second, "deltacommit", &commit("UPSERT", json!({"p": [stat]})));
    }
    for scheme in ["file:", "file://", "file://localhost"] {
        let url = format!("{scheme}{}", timeline.root.display());
        let it = json(&stdout_of(lagline().args(["analyze", "--json", &url])))["pipelines"][0].take();
        let found =
            json!([it["name"], it["records"]["committed"], it["table"]["base_bytes"], it["table"]["log_bytes"]]);
        assert_eq!(found, json!(["hudi-orders", 8, MIB, 320]), "{url}");
    }
}

#[test]
fn pending_instants_are_counted_past_those_that_are_listed() {
    let (_folder, timeline) = table(9, "MERGE_ON_READ");
    (-250..0).for_each(|second| timeline.request(second, "compaction", &Value::Null));
    Agent::start(&config(&timeline, "")).await_metric("table_pending_instants", "", 250);
}

/// The inserts of each bucket, update buckets first, for an upsert into files of these sizes that updates the first.
fn buckets(version: u32, kind: &str, writer: &str, files: &[u64], inserts: u64) -> Vec<u64> {
    let (_folder, timeline) = table(version, kind);
    for (index, bytes) in (0..).zip(files) {
        timeline.write(
            index,
            "commit",
            &commit("INSERT", json!({"p": [stat(&format!("f{index}"), [1, 0, 0], bytes / 1024, *bytes)]})),
        );
    }
    timeline.begin(
        100,
        "commit",
        &commit("UPSERT", json!({"p": [stat("", [inserts, 0, 0], 0, 0), stat("f0", [0, 100, 0], 0, 0)]})),
    );
    let forecast = analyze(&timeline, &format!("writer: {{{writer}}}"))["table"]["forecast"].take();
    let (partition, number) = (&forecast["partitions"][0], |value: &Value| value.as_u64().unwrap());
    let mut buckets: Vec<u64> =
        partition["packed"].as_array().unwrap().iter().map(|file| number(&file["inserts"])).collect();
    buckets.resize(number(&partition["update_buckets"]) as usize, 0);
    let new = number(&partition["insert_buckets"]);
    buckets.extend(
        (1..=new)
            .map(|nth| number(&partition[if nth < new { "records_per_bucket" } else { "records_in_last_bucket" }])),
    );
    assert_eq!(buckets.len() as u64, number(&forecast["buckets"]));
    buckets
}

#[test]
fn the_forecast_follows_the_partitioner() {
    let (cow, mor) = ("COPY_ON_WRITE", "MERGE_ON_READ");
    let writer = "small_file_bytes: 51200, max_file_bytes: 102500";
    for (version, kind, files, inserts, expected) in [
        (6, cow, &[40_960, 10_240, 51_200][..], 400, &[60, 90, 100, 100, 50][..]),
        // Newer writers round a bucket's records up.
        (9, cow, &[40_960, 10_240, 51_200], 400, &[60, 90, 101, 101, 48]),
        (6, cow, &[40_960, 10_240], 50, &[50]),
        (6, cow, &[40_960], 0, &[0]),
        (6, mor, &[40_960, 10_240], 100, &[90, 0, 10]),
    ] {
        assert_eq!(buckets(version, kind, writer, files, inserts), expected, "{version} {kind} {files:?}");
    }
    for (version, expected) in [(6, 201), (9, 250)] {
        let (_folder, timeline) = table(version, cow);
        for (second, rows, bytes) in [(0, 1_000_000, 300_000_000), (10, 1_000_000, 200_000_001), (20, 1, MIB)] {
            timeline.write(second, "commit", &commit("INSERT", json!({"p": [stat("f", [rows, 0, 0], rows, bytes)]})));
        }
        assert_eq!(analyze(&timeline, "")["table"]["forecast"]["record_bytes"], expected);
    }
}

#[test]
#[ignore = "needs the cases of Hudi's own tests"]
fn shared_the_forecast_gives_the_buckets_of_hudis_own_tests() {
    let cases =
        json(&std::fs::read_to_string(required("LAGLINE_TEST_CAPTURES").join("hudi/partitioner_cases.json")).unwrap());
    assert_eq!(cases["cases"].as_array().unwrap().len(), 4);
    for (case, version) in
        cases["cases"].as_array().unwrap().iter().flat_map(|case| VERSIONS.map(|version| (case, version)))
    {
        let writer = format!(
            "small_file_bytes: {}, max_file_bytes: {}, record_bytes: {}, auto_split: {}, split_records: {}",
            case["small_file_limit"],
            case["max_file_size"],
            case["avg_record_size"],
            case["auto_split"],
            case["insert_split_size"]
        );
        let found = buckets(
            version,
            "COPY_ON_WRITE",
            &writer,
            &[case["existing_file_bytes"].as_u64().unwrap()],
            case["inserts"].as_u64().unwrap(),
        );
        let expected: Value =
            case["buckets"].as_array().unwrap().iter().map(|bucket| bucket["inserts"].clone()).collect();
        assert_eq!(json!(found), expected, "{case}");
    }
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_table_is_read_from_s3_with_paged_listings() {
    let (folder, mut timeline) = table(9, "COPY_ON_WRITE");
    timeline.zone = 2;
    let identity = json!({"name": "reader", "credentials": [{"accessKey": "id", "secretKey": "secret"}], "actions": ["Read", "List"]});
    std::fs::write(folder.path().join("s3.json"), json!({"identities": [identity]}).to_string()).unwrap();
    let mut weed = Command::new(required("LAGLINE_TEST_WEED"));
    weed.current_dir(&folder).args([
        "server",
        "-dir=.",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
    ]);
    weed.args(["-master.volumeSizeLimitMB=64", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]);
    let [_, _, filer, s3] = ["master", "volume", "filer", "s3"].map(|part| {
        let port = free_port();
        weed.args([format!("-{part}.port={port}"), format!("-{part}.port.grpc={}", free_port())]);
        format!("http://127.0.0.1:{port}")
    });
    let _server = Process::start(weed.stdout(Stdio::null()).stderr(Stdio::null()));
    let upload = |path: &std::path::Path| {
        let url = format!("{filer}/buckets/lake/db/{}", path.strip_prefix(folder.path()).unwrap().display());
        eventually(true, || {
            http().put(&url).send(std::fs::read(path).unwrap()).is_ok_and(|answer| answer.status().is_success())
        });
    };
    // A page holds a thousand.
    (0..400).for_each(|nth| drop(timeline.write(-100_000 + nth * 7, "commit", &insert(&format!("f{nth}"), 2))));
    upload(&timeline.root.join(".hoodie/hoodie.properties"));
    std::fs::read_dir(timeline.folder()).unwrap().for_each(|entry| upload(&entry.unwrap().path()));

    let config = |keys: &str| {
        format!(
            "inputs: {{hudi: [{{path: 's3://lake/db/orders', interval: 500ms, timezone: '+02:00', s3: {{endpoint: '{s3}', {keys}}}}}]}}"
        )
    };
    let agent = Agent::start(&config("access_key_id: id, secret_access_key: secret"));
    agent.await_metric("records_committed_total", "hudi-orders", 800);
    upload(&timeline.complete(-3, "commit", &insert("new", 5)));
    agent.await_metric("table_base_files", "", 401);
    assert!(agent.metric("lag_seconds", "").unwrap() < 600.0);
    let saved = stdout_of(lagline().current_dir(&agent.folder).args([
        "analyze",
        "--config",
        "config.yaml",
        "s3://lake/db/orders",
    ]));
    assert!(saved.contains("805 records"), "{saved}");

    agent.configure(&config("access_key_id: id, secret_access_key: wrong"));
    agent.await_metric("input_up", "hudi:", 0);
    assert!(agent.log().contains("S3 refused the credentials"), "{}", agent.log());
    agent.configure(&config(""));
    eventually(true, || agent.log().contains("S3 needs exactly one of"));
}
