//! What lagline costs the systems that it polls, by their own counts, at the default intervals and under writes.

use std::time::{Duration, Instant};

use mongodb::bson::doc;
use serde_json::{Value, json};

use crate::probe::agent;
use crate::support::airbyte::{Airbyte, attempt};
use crate::support::kafka::Brokers;
use crate::support::mongo::Mongo;
use crate::support::mysql::{Flavor, MySql};
use crate::support::postgres::Postgres;
use crate::support::powersync::{USER, documented, mongo_storage, rules};
use crate::support::stand_in::{Answer, StandIn};
use crate::support::*;

/// The first polls are over by then, and none is under way.
const WARM_UP: Duration = Duration::from_millis(12_500);
/// A multiple of every interval, and of the time between two readings of a catalog.
const WATCHED: Duration = Duration::from_secs(60);

/// What a server has counted so far, each figure with its unit.
type Counts = Vec<(f64, &'static str)>;

struct Server<'a> {
    name: &'a str,
    /// The default for its poller.
    interval_seconds: f64,
    count: &'a dyn Fn() -> Counts,
}

/// `write` is called each second, with the number of that second.
fn measure(inputs: Value, servers: &[Server<'_>], mut write: impl FnMut(u64)) {
    let mut agent = agent(&format!("inputs: {inputs}"));
    let (start, mut second) = (Instant::now(), 0);
    agent.launch();
    let mut write_until = |end: Duration| {
        while start.elapsed() < end {
            second += 1;
            write(second);
            std::thread::sleep(end.saturating_sub(start.elapsed()).min(Duration::from_secs(1)));
        }
    };
    let count = || servers.iter().map(|server| (server.count)()).collect::<Vec<_>>();
    write_until(WARM_UP);
    // The difference between these two is what asking for the counts costs.
    let (first, before) = (count(), count());
    write_until(WARM_UP + WATCHED);
    let after = count();
    let metrics = agent.metrics();
    let is_down = |line: &str| line.contains("input_up{") && line.ends_with(" 0");
    assert!(!metrics.lines().any(is_down), "a poll fails: {}", agent.log());
    for (index, server) in servers.iter().enumerate() {
        let polls = WATCHED.as_secs_f64() / server.interval_seconds;
        let figures = first[index].iter().zip(&before[index]).zip(&after[index]);
        let each = figures.map(|((first, before), (after, unit))| {
            format!("{:.1} {unit}", (after - before.0 - (before.0 - first.0)).max(0.0) / polls)
        });
        let each = each.collect::<Vec<_>>().join(", ");
        println!("  {}, for a poll every {} s: {each}", server.name, server.interval_seconds);
    }
    println!("  ({} pipelines were watched)", agent.report()["pipelines"].as_array().unwrap().len());
}

pub fn postgres() {
    const SETTINGS: &[&str] = &["wal_level=logical", "log_connections=on"];
    let [primary, subscriber] = [(); 2].map(|()| {
        let server = Postgres::start(SETTINGS);
        server.sql(
            "CREATE ROLE watcher LOGIN; GRANT pg_read_all_stats TO watcher;
            ALTER ROLE watcher SET log_min_duration_statement = 0; CREATE TABLE orders (id serial PRIMARY KEY)",
        );
        server
    });
    primary.sql("CREATE PUBLICATION pub FOR ALL TABLES");
    primary.sql("SELECT pg_create_logical_replication_slot('idle_' || n, 'pgoutput') FROM generate_series(1, 3) n");
    subscriber.sql(&format!("CREATE SUBSCRIPTION sub CONNECTION '{}' PUBLICATION pub", primary.dsn()));
    let _standby = primary.standby(&["--create-slot", "--slot=east"], SETTINGS);
    let count = |server: &Postgres| {
        let log = server.log();
        // Each step of a statement has its line: the parsing, the planning and the execution.
        let steps = || log.lines().filter_map(|line| line.split_once("duration: ")?.1.split_once(" ms  "));
        let statements = steps().filter(|(_, step)| step.starts_with("execute") || step.starts_with("statement"));
        vec![
            (statements.count() as f64, "statements"),
            (steps().map(|(ms, _)| ms.parse::<f64>().unwrap()).sum(), "ms"),
            (log.matches("connection authorized: user=watcher").count() as f64, "new connections"),
        ]
    };
    let entries = [&primary, &subscriber].map(|server| json!({"dsn": server.dsn().replace("postgres@", "watcher@")}));
    let servers = [
        Server { name: "a primary with five slots and a standby", interval_seconds: 5.0, count: &|| count(&primary) },
        Server { name: "its subscriber", interval_seconds: 5.0, count: &|| count(&subscriber) },
    ];
    measure(json!({"postgres": entries}), &servers, |_| drop(primary.sql("INSERT INTO orders DEFAULT VALUES")));
}

pub fn mysql() {
    let [source, replica] = [(); 2].map(|()| MySql::start(Flavor::MySql, &[]));
    replica.follow(source.port);
    source.sql(
        "CREATE USER watcher; GRANT ALL ON *.* TO watcher;
        CREATE DATABASE shop; CREATE TABLE shop.orders (id int PRIMARY KEY)",
    );
    eventually(1, || replica.sql("SHOW DATABASES LIKE 'shop'").len());
    let count = |server: &MySql| {
        let rows = server.sql(
            "SELECT sum(count_star), sum(sum_timer_wait) / 1e9, max(total_connections)
            FROM performance_schema.events_statements_summary_by_user_by_event_name
            JOIN performance_schema.users USING (user) WHERE user = 'watcher'",
        );
        let units = ["statements", "ms", "new connections"].into_iter().enumerate();
        units.map(|(column, unit)| (rows[0].get::<f64, _>(column).unwrap(), unit)).collect::<Counts>()
    };
    let entry =
        json!({"uri": source.uri("watcher"), "replicas": [{"pipeline": "east", "uri": replica.uri("watcher")}]});
    let servers = [
        Server { name: "a source", interval_seconds: 5.0, count: &|| count(&source) },
        Server { name: "its replica", interval_seconds: 5.0, count: &|| count(&replica) },
    ];
    let write = |id| drop(source.sql(&format!("INSERT INTO shop.orders VALUES ({id})")));
    measure(json!({"mysql": [entry]}), &servers, write);
}

pub fn powersync() {
    let (source, storage) = (Mongo::start(&[]), mongo_storage("app"));
    source.run_documented(&documented("MongoDB source"));
    // These are writes, which the counts leave out. The checkpoint stays one of them behind.
    let mut committed = source.head();
    let mut write = |_| {
        storage.replace("powersync", "sync_rules", rules(1, "ACTIVE", Some(&committed)));
        let reply = source.run("app", doc! {"insert": "items", "documents": [{}]});
        let time = reply.get_timestamp("operationTime").unwrap();
        committed.replace_range(..16, &format!("{:08x}{:08x}", time.time, time.increment));
    };
    write(0);
    let count = |server: &Mongo| {
        let status = server.run("admin", doc! {"serverStatus": 1});
        let of = |kind, key| status.get_document("opLatencies").unwrap().get_document(kind).unwrap().get_i64(key);
        let sum = |key| (of("reads", key).unwrap() + of("commands", key).unwrap()) as f64;
        vec![(sum("ops"), "commands"), (sum("latency") / 1e3, "ms")]
    };
    let uris = [storage.uri(USER, "powersync"), source.uri(USER, "app")].map(|uri| json!({"uri": uri}));
    let entry = json!({"pipeline": "sync", "storage": uris[0], "source": uris[1]});
    let servers = [
        Server { name: "a MongoDB source", interval_seconds: 5.0, count: &|| count(&source) },
        Server { name: "PowerSync's storage in MongoDB", interval_seconds: 5.0, count: &|| count(&storage) },
    ];
    measure(json!({"powersync": [entry]}), &servers, write);
}

/// Stand-ins can count requests, but their times would say nothing.
pub fn apis() {
    let (brokers, worker, exporter, airbyte) =
        (Brokers::start(3), StandIn::start(), StandIn::start(), Airbyte::start());
    let running = json!({"id": 0, "state": "RUNNING", "worker_id": "127.0.0.1:8083"});
    let connector = json!({
        "status": {"type": "source", "connector": running, "tasks": [running]},
        "info": {"config": {"connector.class": "io.debezium.connector.postgresql.PostgresConnector"}},
    });
    worker
        .answer(Answer::Body(Value::from_iter((0..10).map(|nth| (format!("c{nth}"), connector.clone()))).to_string()));
    (1..=10).for_each(|nth| airbyte.connect(nth, &format!("connection {nth}"), "active", "24 HOURS"));
    let write = |second: u64| {
        // Each group stays one batch behind.
        let steps = (0..10).map(|index| format!("partition {index}, write 10 0, at {}", second * 10));
        let steps = steps.collect::<Vec<_>>().join(",");
        (0..10).for_each(|group| brokers.run(&format!("orders-{group}"), &steps));
        let polled = |nth| {
            format!("kafka_connect_source_task_source_record_poll_total{{connector=\"c{nth}\",task=\"0\"}} {second}\n")
        };
        exporter.answer(Answer::Body((0..10).map(polled).collect()));
        airbyte.job(1, 1, "running", &[attempt(0, "running", &[("users", second + 1, second, 0)])]);
    };
    write(0);
    let platform: Value = serde_yaml::from_str(&airbyte.entry("").replace("interval: 100ms,", "")).unwrap();
    let inputs = json!({
        "kafka": [{"brokers": [brokers.address()], "groups": [{"match": "*"}]}],
        "connect": [{"url": worker.url, "metrics": [exporter.url]}],
        "airbyte": [platform],
    });
    let requests = |count: usize| vec![(count as f64, "requests")];
    let counts: [(&str, &dyn Fn() -> Counts); 4] = [
        ("three Kafka brokers with 10 groups of 10 partitions", &|| requests(brokers.lock().requests.values().sum())),
        ("a Connect worker with 10 connectors", &|| requests(worker.requests())),
        ("its JMX exporter", &|| requests(exporter.requests())),
        ("Airbyte with 10 connections, of which one syncs", &|| requests(airbyte.platform().requests.len())),
    ];
    measure(inputs, &counts.map(|(name, count)| Server { name, interval_seconds: 10.0, count }), write);
}
