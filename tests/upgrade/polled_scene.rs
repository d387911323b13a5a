//! One agent with standbys, subscriptions, Kafka groups, connectors, the PowerSync and Airbyte pollers, and a log that
//! comes by OTLP. States were recorded from a release with exactly these inputs, so leave them as they are.

use std::fs::File;
use std::path::Path;

use serde_json::{Value, json};

use super::recording::claim;
use crate::powersync_polls::STORAGE_SCHEMA;
use crate::support::airbyte::{Airbyte, SECRET, attempt, failing};
use crate::support::kafka::Brokers;
use crate::support::kafka_log::HOUR_MS;
use crate::support::postgres::Postgres;
use crate::support::relay::Relay;
use crate::support::scene::{Scene, create_slot};
use crate::support::stand_in::{Answer, StandIn};
use crate::support::*;

/// Saved state names its servers, so they need the same socket and the same ports wherever the test runs.
const ROOT: &str = "/tmp/lagline-pollers-fixture";
/// Neither `free_port` nor the kernel hands these out.
const PORTS: [u16; 3] = [32_701, 32_702, 32_703];

pub struct PolledScene {
    pub scene: Scene,
    pub brokers: Brokers,
    airbyte: Airbyte,
    worker_api: StandIn,
    worker_metrics: StandIn,
    _relays: [Relay; 3],
    /// It also guards the ports, so it is dropped last.
    _lock: File,
}

impl PolledScene {
    /// Every poll fails at first.
    pub fn prepare(warmup: &str) -> PolledScene {
        let lock = claim(ROOT);
        let (brokers, airbyte) = (Brokers::start(1), Airbyte::start());
        let (worker_api, worker_metrics) = (StandIn::start(), StandIn::start());
        brokers.lock().down = vec![0];
        airbyte.platform().refusal = Some((String::new(), 500));
        let targets = [&brokers.address(), &worker_api.url, &airbyte.url];
        let relays = std::array::from_fn(|index| Relay::start(PORTS[index], targets[index]));
        let mut scene = Scene::prepare(Path::new(ROOT), jiff::civil::Date::ZERO, &["pollers.yaml"], "200ms", warmup);
        scene.agent.env.extend([("WORKER_METRICS", worker_metrics.url.clone()), ("AIRBYTE_SECRET", SECRET.to_owned())]);
        std::fs::create_dir(Path::new(ROOT).join("pods")).unwrap();
        PolledScene { scene, brokers, airbyte, worker_api, worker_metrics, _relays: relays, _lock: lock }
    }

    /// Gives the running agent a past of each system that needs no other program.
    pub fn play_stand_ins(&self) {
        self.play_groups();
        self.play_connectors();
        self.play_connection();
        self.play_forwarded_log();
    }

    /// `billing` stalls and recovers, `sink` stays behind, `overtaken` loses records, and `other` is only listed.
    fn play_groups(&self) {
        let (scene, brokers) = (&self.scene, &self.brokers);
        brokers.run("billing", "write 10 2, at 4, partition 1, write 9 1, at 9");
        brokers.run("sink", "write 10 1, at 10");
        brokers.run("overtaken", "write 50 9, write 50 8, at 10, delete 50");
        brokers.run("other", "write 10 2, at 3");
        brokers.lock().retention_ms = Some(100 * HOUR_MS);
        brokers.lock().down.clear();
        scene.await_value("billing", "/incidents/0/status", "stalled");
        brokers.run("billing", "at 10");
        scene.await_value("billing", "/groups/0/offsets_behind", 0);
        for (steps, behind) in [("write 5 0", 5), ("write 5 0, at 12", 8), ("write 5 0, at 16", 9)] {
            brokers.run("sink", steps);
            scene.await_value("orders", "/groups/0/offsets_behind", behind);
        }
        scene.await_value("overtaken", "/groups/0/lost_offsets", 40);
    }

    /// Records wait in the queue and the task of `orders`, `users` takes a snapshot, and `invoices` has failed.
    fn play_connectors(&self) {
        for (read, in_flight) in [(100, 0), (150, 20), (220, 30)] {
            self.serve_worker(read, in_flight);
            self.scene.await_value("orders", "/connectors/0/in_flight", in_flight);
        }
        self.scene.await_value("users", "/connectors/0/snapshot/rows", 700);
        self.scene.await_value("invoices", "/incidents/0/status", "failed");
    }

    /// The reader of `orders` has read so many changes. Its task has all but six of them.
    pub fn serve_worker(&self, read: u64, in_flight: u64) {
        let connector = |name: &str, task: &str| {
            let trace = "org.apache.kafka.common.errors.RecordTooLargeException: too large";
            let status = json!({
                "type": "source",
                "connector": {"state": "RUNNING", "worker_id": "127.0.0.1:8083"},
                "tasks": [{"id": 0, "state": task, "worker_id": "127.0.0.1:8083", "trace": trace}],
            });
            let class = "io.debezium.connector.postgresql.PostgresConnector";
            json!({"status": status, "info": {"config": {"connector.class": class, "topic.prefix": name}}})
        };
        let listed = [("orders", "RUNNING"), ("users", "RUNNING"), ("invoices", "FAILED")];
        let listed = Value::from_iter(listed.map(|(name, task)| (name, connector(name, task))));
        let offsets = json!({"offsets": [{"offset": {"lsn": 1000, "ts_usec": 1_788_220_800_000_000_u64}}]});
        let polled = read - 6;
        self.worker_metrics.answer(Answer::Body(format!(
            r#"debezium_metrics_Connected{{context="streaming",name="orders"}} 1
debezium_metrics_TotalNumberOfEventsSeen{{context="streaming",name="orders"}} {read}
debezium_metrics_MilliSecondsBehindSource{{context="streaming",name="orders"}} 250
debezium_metrics_QueueTotalCapacity{{context="streaming",name="orders"}} 8
debezium_metrics_QueueRemainingCapacity{{context="streaming",name="orders"}} 2
kafka_connect_source_task_source_record_poll_total{{connector="orders",task="0"}} {polled}
kafka_connect_source_task_source_record_active_count{{connector="orders",task="0"}} {in_flight}
debezium_metrics_Connected{{context="streaming",name="users"}} 0
debezium_metrics_SnapshotRunning{{context="snapshot",name="users"}} 1
debezium_metrics_TotalNumberOfEventsSeen{{context="snapshot",name="users"}} 700
debezium_metrics_TotalTableCount{{context="snapshot",name="users"}} 3
debezium_metrics_RemainingTableCount{{context="snapshot",name="users"}} 2
kafka_connect_source_task_source_record_poll_total{{connector="users",task="0"}} 700
kafka_connect_source_task_source_record_active_count{{connector="users",task="0"}} 0
"#
        )));
        let bodies = vec![("/offsets", offsets.to_string()), ("/connectors", listed.to_string())];
        self.worker_api.answer(Answer::OneOf(bodies));
    }

    /// One job succeeds, and the next is left in its second attempt.
    fn play_connection(&self) {
        self.airbyte.job(1, 7, "running", &[attempt(0, "running", &[("users", 500, 400, 0)])]);
        self.serve_connection();
        self.scene.await_value("lake", "/connection/job_id", 7);
        self.airbyte.job(1, 7, "succeeded", &[attempt(0, "succeeded", &[("users", 900, 898, 2)])]);
        self.scene.await_value("lake", "/runs/completed", 1);
        self.serve_second_job("running", 30, 10);
        self.scene.await_value("lake", "/records/committed", 958);
    }

    pub fn serve_connection(&self) {
        self.airbyte.connect(1, "lake", "active", "24 HOURS");
        self.airbyte.platform().refusal = None;
    }

    /// The status and the counts are those of its second attempt.
    pub fn serve_second_job(&self, status: &str, emitted: u64, committed: u64) {
        let first = failing(attempt(0, "failed", &[("users", 120, 50, 0)]), "destination", "system_error", "no room");
        self.airbyte.job(1, 8, status, &[first, attempt(1, status, &[("users", emitted, committed, 0)])]);
    }

    /// It commits 40 records, and is left with 7 in a checkpoint that is open.
    fn play_forwarded_log(&self) {
        self.forward(&[
            json!({"lagline": "records", "stream": "users", "count": 40, "bytes": 400}),
            json!({"lagline": "checkpoint", "id": 1}),
            json!({"lagline": "commit", "id": 1}),
            json!({"lagline": "lag", "seconds": 12}),
            json!({"lagline": "records", "stream": "users", "count": 7, "bytes": 70}),
            json!({"lagline": "checkpoint", "id": 2}),
        ]);
        self.scene.await_value("forwarded", "/records/pending", 7);
    }

    /// Sends native events as the log records of the service `forwarded`.
    pub fn forward(&self, events: &[Value]) {
        let now = jiff::Timestamp::now().as_nanosecond().to_string();
        let record = |event: &Value| json!({"timeUnixNano": now, "body": {"stringValue": event.to_string()}});
        let resource = json!({"attributes": [{"key": "service.name", "value": {"stringValue": "forwarded"}}]});
        let scope = json!({"logRecords": Value::from_iter(events.iter().map(record))});
        let request = http().post(self.scene.agent.url("/v1/logs")).header("content-type", "application/json");
        let body = json!({"resourceLogs": [{"resource": resource, "scopeLogs": [scope]}]});
        assert_eq!(request.send(body.to_string()).unwrap().status(), 200);
    }

    /// Gives the running agent a primary and its two standbys, which run until they are dropped. In the end, WAL waits
    /// for the slots `stuck` and `moving`, for the standby `paused`, and for PowerSync.
    pub fn play_postgres(&self) -> [Postgres; 3] {
        const SETTINGS: [&str; 3] = ["wal_level=logical", "autovacuum=off", "wal_retrieve_retry_interval=1s"];
        let scene = &self.scene;
        let primary = Postgres::start(&[&SETTINGS[..], &["unix_socket_directories=."]].concat());
        primary.sql(&format!("CREATE SCHEMA app; CREATE TABLE app.items (id int); {STORAGE_SCHEMA}"));
        let paused = primary.standby(&["--create-slot", "--slot=paused"], &SETTINGS);
        let following = primary.standby(&[], &[&SETTINGS[..], &["cluster_name=following"]].concat());
        ["stuck", "moving", "powersync_1_bc64"].iter().for_each(|slot| create_slot(&primary, slot));
        self.play_subscription(&primary);

        for operations in 1..=3 {
            primary.sql("INSERT INTO app.items VALUES (1)");
            let behind = || scene.pipeline("moving")["slots"][0]["lag_bytes"].as_u64();
            eventually(true, || behind() > Some(0));
            primary.sql(&format!(
                "UPDATE powersync.sync_rules SET last_checkpoint = {operations}, last_checkpoint_ts = now(),
                    last_checkpoint_lsn = '00000000/' || lpad(split_part(pg_current_wal_lsn()::text, '/', 2), 8, '0')"
            ));
            scene.await_value("sync", "/sync_rules/operations", operations);
            eventually(Some(0), || {
                primary.sql("SELECT pg_replication_slot_advance('moving', pg_current_wal_lsn())");
                behind()
            });
        }
        paused.sql("SELECT pg_wal_replay_pause()");
        primary.sql("INSERT INTO app.items VALUES (2)");
        scene.await_value("paused", "/cause/code", "replay_stuck");
        scene.await_value("stuck", "/status", "stalled");
        scene.await_value("following", "/standbys/0/lag_bytes", 0);
        [paused, following, primary]
    }

    /// The server subscribes to another of its own databases. A row conflicts until it is deleted.
    fn play_subscription(&self, server: &Postgres) {
        const TABLE: &str = "CREATE TABLE orders (id int PRIMARY KEY)";
        server.sql("CREATE DATABASE shop");
        server.sql_in("shop", &format!("{TABLE}; CREATE PUBLICATION orders FOR TABLE orders"));
        server.sql_in("shop", "SELECT pg_create_logical_replication_slot('copy', 'pgoutput')");
        server.sql(&format!("{TABLE}; INSERT INTO orders VALUES (1)"));
        let publisher = server.dsn_of("shop");
        server.sql(&format!(
            "CREATE SUBSCRIPTION copy CONNECTION '{publisher}' PUBLICATION orders WITH (create_slot = false, copy_data = false)"
        ));
        self.scene.connect(server);
        self.scene.await_value("copy", "/subscriptions/0/has_worker", true);
        server.sql_in("shop", "INSERT INTO orders VALUES (1), (2)");
        self.scene.await_value("copy", "/incidents/0/status", "stalled");
        server.sql("DELETE FROM orders");
        eventually("2".to_owned(), || server.sql("SELECT count(*) FROM orders"));
    }
}
