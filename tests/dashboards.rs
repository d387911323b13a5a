//! Checks on the dashboards, whose source is in `agent/monitoring`.
//! No Grafana runs here: the JSON is read as data, and its queries go straight to Prometheus.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::comparing::sqlite::Files;
use crate::support::agent::Agent;
use crate::support::airbyte::Airbyte;
use crate::support::collector::Collector;
use crate::support::kafka::Brokers;
use crate::support::mongo::Mongo;
use crate::support::mysql::{Flavor, MySql};
use crate::support::postgres::Postgres;
use crate::support::prometheus::Prometheus;
use crate::support::recovery_store::create_store;
use crate::support::stand_in::StandIn;
use crate::support::timeline::{Timeline, commit, stat};
use crate::support::*;

pub fn names() -> Vec<&'static str> {
    lagline_monitoring::dashboards::all().iter().map(|dashboard| dashboard.name).collect()
}

fn source(name: &str) -> String {
    std::fs::read_to_string(project_file(&format!("dashboards/{name}.json"))).unwrap()
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn panels(name: &str) -> Vec<Value> {
    let with_folded = |panel: Value| [vec![panel.clone()], list(&panel["panels"])].concat();
    list(&json(&source(name))["panels"]).into_iter().flat_map(with_folded).collect()
}

fn variables(name: &str) -> Vec<Value> {
    list(&json(&source(name))["templating"]["list"])
}

fn panel(name: &str, title: &str) -> Value {
    panels(name).into_iter().find(|panel| panel["title"] == title).unwrap()
}

/// The identifier after each `prefix`.
fn words_after<'a>(text: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(prefix).skip(1).filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next())
}

#[test]
fn every_metric_is_documented() {
    let docs = std::fs::read_to_string(project_file("docs/reference/metrics.md")).unwrap();
    let recorded: Vec<_> = lagline_monitoring::rules::records().into_iter().flat_map(|group| group.records).collect();
    for name in names() {
        let unrecorded = recorded.iter().fold(source(name), |text, record| text.replace(record.name, ""));
        for metric in words_after(&unrecorded, "lagline_") {
            let histogram = ["_bucket", "_sum", "_count"].iter().find_map(|suffix| metric.strip_suffix(suffix));
            let row =
                histogram.map_or(format!("| `lagline_{metric}` |"), |base| format!("`lagline_{base}` | histogram"));
            assert!(docs.contains(&row), "{name}: lagline_{metric}");
        }
    }
}

#[test]
fn they_can_be_provisioned_and_their_references_resolve() {
    let datasource = json!({"type": "prometheus", "uid": "${datasource}"});
    for name in names() {
        let (text, variables) = (source(name), variables(name));
        let dashboard = json(&text);
        assert_eq!((dashboard.get("id"), dashboard.get("__inputs")), (Some(&Value::Null), None));
        assert_eq!(dashboard["uid"], format!("lagline-{name}"));
        assert_eq!(["name", "type", "query"].map(|key| &variables[0][key]), ["datasource", "datasource", "prometheus"]);
        for variable in variables.iter().filter(|variable| variable["type"] == "query") {
            assert_eq!(variable["datasource"], datasource);
        }
        for panel in panels(name).iter().filter(|panel| panel["type"] != "row") {
            let targets = list(&panel["targets"]);
            assert!(!targets.is_empty() && !string(&panel["description"]).is_empty(), "{}", panel["title"]);
            assert!(targets.iter().chain([panel]).all(|user| user["datasource"] == datasource), "{}", panel["title"]);
        }
        for used in words_after(&text.replace("${", "$"), "$").filter(|used| !used.starts_with("__")) {
            assert!(variables.iter().any(|variable| variable["name"] == used), "{name}: ${used}");
        }
        assert!(words_after(&text, "/d/lagline-").all(|linked| names().contains(&linked)), "{name}");
    }
    let passed: Vec<String> = words_after(&source("fleet"), "&var-").map(str::to_owned).collect();
    assert_eq!(passed, ["namespace", "pipeline"].repeat(2));
    assert!(passed.iter().all(|name| variables("pipeline").iter().any(|variable| variable["name"] == *name)));
}

#[test]
fn panels_have_their_own_ids_and_places() {
    for name in names() {
        let (mut ids, mut cells) = (BTreeSet::new(), BTreeSet::new());
        for panel in panels(name) {
            assert!(ids.insert(panel["id"].as_u64().unwrap()), "{name}: {}", panel["title"]);
            let [x, y, w, h] = ["x", "y", "w", "h"].map(|key| panel["gridPos"][key].as_u64().unwrap());
            let mut covered = (x..x + w).flat_map(|x| (y..y + h).map(move |y| (x, y)));
            assert!(x + w <= 24 && covered.all(|cell| cells.insert(cell)), "{name}: {}", panel["title"]);
        }
    }
}

#[test]
fn the_pipeline_opens_on_the_answer_and_folds_what_only_some_systems_have() {
    let open = list(&json(&source("pipeline"))["panels"]).into_iter().filter(|panel| panel["collapsed"] != true);
    assert_eq!(
        open.map(|panel| string(&panel["title"]).to_owned()).collect::<Vec<_>>(),
        [
            "Status",
            "Status for",
            "Cause",
            "Lag",
            "Lag quality",
            "Peak lag",
            "Integrity",
            "Signs of loss",
            "Muted for",
            "Recording rules",
            "Status timeline",
            "Lag against its objective"
        ]
    );
}

#[test]
fn an_unknown_value_is_not_drawn_as_a_known_one() {
    for panel in names().into_iter().flat_map(panels) {
        let (title, defaults) = (&panel["title"], &panel["fieldConfig"]["defaults"]);
        assert!(string(&defaults["noValue"]).parse::<f64>().is_err(), "{title}");
        assert!(panel["type"] != "timeseries" || defaults["custom"]["spanNulls"] == false, "{title}");
        for target in list(&panel["targets"]) {
            assert!(!string(&target["expr"]).contains("vector(0)"), "{title}");
            // Over a range, these would go on showing the last value that was known.
            assert_eq!(target["instant"], matches!(string(&panel["type"]), "stat" | "table"), "{title}");
        }
    }
}

/// Fills in the variables as Grafana would: one pipeline on its dashboard, and All on the others.
fn expand(query: &str, namespace: &str, pipeline: &str) -> String {
    let quoted = format!("\"{}\"", pipeline.replace('"', "\\\""));
    let values = [
        ("$__rate_interval", "1m"),
        ("$__range", "1h"),
        ("=~\"$namespace\"", "=~\".*\""),
        ("$instance", ".*"),
        ("$namespace_label", namespace),
        ("$namespace", namespace),
        ("${pipeline:doublequote}", &quoted),
    ];
    values.iter().fold(query.to_owned(), |query, (name, value)| query.replace(name, value))
}

/// The query by which a panel of the pipeline's dashboard asks for exemplars. Grafana asks only for those of the first.
pub fn exemplar_query(title: &str, namespace: &str, pipeline: &str) -> String {
    let target = &panel("pipeline", title)["targets"][0];
    assert_eq!(target["exemplar"], true);
    expand(string(&target["expr"]), namespace, pipeline)
}

/// The PromQL behind a variable's `label_values(...)` or `query_result(...)`.
fn variable_query(variable: &Value) -> String {
    let (function, arguments) = string(&variable["query"]).strip_suffix(')').unwrap().split_once('(').unwrap();
    if function == "query_result" {
        return arguments.to_owned();
    }
    assert_eq!(function, "label_values");
    let (selector, label) = arguments.rsplit_once(", ").unwrap();
    format!("count by ({label}) ({selector}) unless on ({label}) vector(1)")
}

fn post(agent: &Agent, pipeline: &str, events: Value) {
    let mut events = list(&events);
    events.iter_mut().for_each(|event| event["pipeline"] = pipeline.into());
    let (status, answer) = agent.post(Value::from(events).to_string(), &[]);
    assert_eq!(status, 200, "{answer}");
}

#[test]
#[ignore = "needs Prometheus, PostgreSQL, MariaDB and MongoDB"]
fn every_query_returns_data() {
    let postgres = Postgres::start(&["wal_level=logical", "max_slot_wal_keep_size=1GB"]);
    postgres.sql("SELECT pg_create_logical_replication_slot('s1', 'pgoutput')");
    postgres
        .sql(&format!("CREATE SUBSCRIPTION s2 CONNECTION '{}' PUBLICATION p WITH (connect = false)", postgres.dsn()));
    let _standby = postgres.standby(&[], &["wal_level=logical"]);
    let mut psql = Command::new(required("LAGLINE_TEST_POSTGRES_BIN").join("psql"));
    psql.env_clear().args(["--no-psqlrc", "--command", "CREATE TABLE t (); SELECT pg_sleep(600)", &postgres.dsn()]);
    let _open_transaction = Process::start(psql.stderr(Stdio::null()));
    let collector = Collector::start(&[]);
    let flow =
        axum::Router::new().fallback(|| async { "bytewax_snapshot_duration_seconds_sum{worker_index=\"0\"} 1\n" });
    let (runtime, flow_port) =
        (tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(), free_port());
    let listener = runtime.block_on(tokio::net::TcpListener::bind(("127.0.0.1", flow_port))).unwrap();
    std::thread::spawn(move || runtime.block_on(axum::serve(listener, flow).into_future()));
    let (mongo, airbyte) = (Mongo::start(&[]), Airbyte::start());
    mongo.insert("storage", "sync_rules", crate::support::powersync::rules(1, "ACTIVE", Some(&mongo.head())));
    let uri = mongo.uri("root:root@", "storage");
    airbyte.connect(1, "polled", "active", "");
    let server = airbyte.entry("namespace: sync");
    let (rest, beans, brokers) = (StandIn::start(), StandIn::start(), Brokers::start(1));
    rest.answer(crate::connect::connectors("RUNNING"));
    beans.answer(crate::connect::idle_metrics());
    brokers.lock().retention_ms = Some(86_400_000);
    brokers.run("sink", "write 10 2, at 0");
    let rules = json!([{"match": "*", "pipeline": "sync/cdc"}]);
    let connect = json!({"url": rest.url, "metrics": [beans.url], "connectors": rules});
    let kafka = json!({"brokers": [brokers.address()], "groups": rules});
    let files = Files::new("CREATE TABLE t (id INT PRIMARY KEY)");
    let [leader, replica] = [Flavor::MariaDb; 2].map(|flavor| MySql::start(flavor, &[]));
    replica.follow(leader.port);
    let mysql = json!({"uri": leader.uri("root"), "replicas": [{"pipeline": "sync/east", "uri": replica.uri("root")}]});
    let [from, to] = ["source", "destination"].map(|end| json!({"uri": files.uri(end)}));
    let compared = json!({"pipeline": "sync/copied", "source": from, "destination": to, "interval": "1s"});
    let mut agent = Agent::prepare(&format!(
        "state_dir: state\nsnapshot_interval: 1s\notlp: {{endpoint: 'http://127.0.0.1:{}'}}\n\
         pipelines: {{sync/orders: {{lag_objective: 1m, success_every: 1h}}}}\n\
         inputs: {{postgres: [{{dsn: '{}', interval: 250ms, slots: [{{match: 's*', pipeline: sync/orders}}],\
         standbys: [{{match: '*', pipeline: sync/replica}}], subscriptions: [{{match: s2, pipeline: sync/replica}}]}}],\
         powersync: [{{pipeline: sync/polled, storage: {{uri: '{uri}'}}, source: {{uri: '{uri}'}}}}], airbyte: [{server}],\
         connect: [{connect}], kafka: [{kafka}], mysql: [{mysql}], comparisons: [{compared}],\
         hudi: [{{path: table, pipeline: sync/hudi}}],\
         bytewax: [{{path: db, pipeline: sync/bytewax, metrics: ['http://127.0.0.1:{flow_port}']}}]}}",
        collector.port,
        postgres.dsn()
    ));
    let small_files: Vec<Value> = (0..6).map(|file| stat(&file.to_string(), [1, 0, 0], 1, 1)).collect();
    Timeline::create(&agent.path("table"), 9, "MERGE_ON_READ").write(
        -60,
        "deltacommit",
        &commit("UPSERT", json!({"": small_files})),
    );
    create_store(&agent.path("db"));
    agent.launch();
    let rules = format!("rule_files: [{:?}]", project_file("dashboards/alerts/recording.yaml"));
    let prometheus = Prometheus::start(&agent.address, &rules);

    let mut queries = Vec::new();
    for name in names() {
        for variable in variables(name).iter().filter(|variable| variable["type"] == "query") {
            queries.push((format!("{name}: ${}", variable["name"]), variable_query(variable), String::new()));
        }
        for marks in list(&json(&source(name))["annotations"]["list"]) {
            let legend = [&marks["titleFormat"], &marks["textFormat"]].map(string).concat();
            queries.push((format!("marks of {name}: {}", marks["name"]), string(&marks["expr"]).to_owned(), legend));
        }
        for panel in panels(name) {
            for target in list(&panel["targets"]) {
                let place = format!("{name}: {} {}", panel["title"], target["refId"]);
                queries.push((place, string(&target["expr"]).to_owned(), string(&target["legendFormat"]).to_owned()));
            }
        }
    }
    let mut run = 0;
    eventually(Vec::<String>::new(), || {
        // Rates need counters that move between scrapes. The last run stays open, so that records are pending.
        let (old, new) = (format!("r{run}"), format!("r{}", run + 1));
        run += 1;
        // Older than the slot's lag, which would otherwise stand in for theirs and has no parts.
        let written = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() - 3600;
        let events = json!([
            {"lagline": "start", "run": new},
            {"lagline": "records", "run": new, "stream": "users", "stream_namespace": "public", "count": 5},
            {"lagline": "dropped", "run": new, "stream": "users", "stream_namespace": "public", "reason": "filtered"},
            {"lagline": "checkpoint", "run": new, "id": 1},
            {"lagline": "commit", "run": new, "id": 1},
            {"lagline": "records", "run": new, "stream": "users", "stream_namespace": "public", "source_time": written},
            {"lagline": "batch", "run": new, "count": 5, "phases_ms": {"processing": 90, "storage": 1300}},
            {"lagline": "error", "run": new, "code": "timeout"},
            {"lagline": "lag", "run": new, "seconds": -100},
            {"lagline": "loss", "run": new},
            {"lagline": "dataflow", "report": {"worker": 0, "operators": [
                {"id": 0, "address": [0], "name": "Dataflow", "self_ns": run},
                {"id": 3, "address": [0, 1], "name": "Arrange", "self_ns": run, "arrangement": {"records": 5, "batches": 50}},
            ]}},
            {"lagline": "end", "run": old, "status": "completed"},
        ]);
        post(&agent, "sync/orders", events);
        let failure =
            json!([{"lagline": "start"}, {"lagline": "error", "code": "x"}, {"lagline": "end", "status": "failed"}]);
        post(&agent, "sync/broken", failure);
        if run == 1 {
            eventually(true, || agent.pipeline("broken").is_object());
            stdout_of(lagline().args(["mute", "sync/broken", "--for", "1h", "--agent", &agent.url("")]));
        }
        queries.retain(|(place, query, legend)| {
            let pipeline = ["hudi", "bytewax"].into_iter().find(|name| place.starts_with(name)).unwrap_or("orders");
            let pipeline = if place.contains("Cause") || place.contains("Muted") || place.starts_with("marks") {
                "broken"
            } else {
                pipeline
            };
            let is_polled = ["Oplog", "Checkpoint age", "Connection"].iter().any(|title| place.contains(title));
            let pipeline = if is_polled { "polled" } else { pipeline };
            let pipeline = if place.contains("Standby") || place.contains("Subscri") { "replica" } else { pipeline };
            let is_of_kafka = ["lagline_group_", "lagline_connector_", "_leg_"].iter().any(|name| query.contains(name));
            let pipeline = if is_of_kafka { "cdc" } else { pipeline };
            let pipeline = if query.contains("lagline_mysql_") { "east" } else { pipeline };
            let is_compared = ["lagline_comparison_", "lagline_rows_"].iter().any(|name| query.contains(name));
            let pipeline = if is_compared { "copied" } else { pipeline };
            let found = prometheus.query(&expand(query, "sync", pipeline));
            for labels in found.iter().map(|series| &series["metric"]) {
                assert!(words_after(legend, "{{").all(|label| labels.get(label).is_some()), "{place}: {labels}");
                assert!(place.contains('$') || labels.get("instance").is_none(), "{place}: {labels}");
            }
            !found.iter().any(|series| string(&series["value"][1]).parse().is_ok_and(f64::is_finite))
        });
        queries.iter().map(|(place, ..)| place.clone()).collect()
    });
}

/// What a stat of the pipeline dashboard reads, after its value mappings.
fn shown(prometheus: &Prometheus, title: &str, namespace: &str, pipeline: &str) -> Vec<String> {
    let panel = panel("pipeline", title);
    let word = |series: &Value| {
        let value = string(&series["value"][1]);
        panel["fieldConfig"]["defaults"]["mappings"][0]["options"][value]["text"].as_str().unwrap_or(value).to_owned()
    };
    prometheus.query(&expand(string(&panel["targets"][0]["expr"]), namespace, pipeline)).iter().map(word).collect()
}

#[test]
#[ignore = "needs Prometheus"]
fn without_the_recording_rules_that_is_said_and_agents_do_not_mask_each_other() {
    let config = "pipelines: {orders: {expect: true}, sync/orders: {expect: true}, sync/unseen: {expect: true}}";
    let agents = [(); 3].map(|()| Agent::start(config));
    let [working, standby, _expecting] = &agents;
    // The helper puts quotes around its target, so this makes a list of three.
    let prometheus = Prometheus::start(&agents.each_ref().map(|agent| agent.address.as_str()).join("', '"), "");
    for pipeline in ["orders", "sync/orders", "sync/spare"] {
        post(standby, pipeline, json!([{"lagline": "service", "status": "standby"}]));
    }
    post(working, "sync/orders", json!([{"lagline": "start"}, {"lagline": "end", "status": "failed"}]));
    eventually(Some(3.0), || prometheus.value(r#"sum(lagline_pipeline_status{status="standby"})"#));
    eventually(Some(3.0), || prometheus.value("sum(lagline_ready)"));
    let work =
        || post(working, "orders", json!([{"lagline": "written", "count": 1}, {"lagline": "lag", "seconds": 7}]));
    for (title, namespace, pipeline, expected) in [
        ("Recording rules", "", "orders", &["missing"][..]),
        ("Status", "", "orders", &["ok"]),
        ("Lag", "", "orders", &["7"]),
        ("Lag quality", "", "orders", &["reported"]),
        ("Status", "sync", "orders", &["failed"]),
        ("Last run", "sync", "orders", &["failed"]),
        ("Status", "sync", "spare", &["standby"]),
        ("Status", "sync", "unseen", &["unknown"]),
        ("Lag", "sync", "unseen", &[]),
        ("Lag quality", "sync", "unseen", &["unknown"]),
    ] {
        eventually(expected.join(" "), || {
            work();
            shown(&prometheus, title, namespace, pipeline).join(" ")
        });
    }

    // A scrape that times out hides its agent's series until the next.
    let query = |promql: &str| {
        work();
        prometheus.query(promql)
    };
    let fleet = |title| expand(string(&panel("fleet", title)["targets"][0]["expr"]), "", "");
    for (title, count) in [("Pipelines", "4"), ("In trouble", "1"), ("Status unknown", "1")] {
        eventually((title, Some(json!(count))), || {
            (title, query(&fleet(title)).first().map(|it| it["value"][1].clone()))
        });
    }
    let rows = || query(&format!("sort_desc({})", fleet("Pipelines, worst first")));
    let name = |row: &Value| ["workload_namespace", "pipeline"].map(|label| string(&row["metric"][label])).join("/");
    eventually(json!(["sync/orders", "sync/unseen", "sync/spare", "(none)/orders"]), || {
        rows().iter().map(name).collect()
    });

    let evidence = || query("lagline_status_evidence{pipeline='orders', workload_namespace=''} == 1");
    eventually(json!(["log", "log"]), || {
        evidence().iter().map(|series| series["metric"]["evidence"].clone()).collect()
    });

    // A word that the agent has and a dashboard lacks would be drawn as a gap.
    for (metric, label) in [("pipeline_status", "status"), ("bottleneck", "verdict"), ("lag_quality", "quality")] {
        for series in prometheus.query(&format!("count by ({label}) (lagline_{metric})")) {
            let matcher = format!(r#"\"{}\""#, string(&series["metric"][label]));
            assert!(source("fleet").contains(&matcher) && source("pipeline").contains(&matcher), "{matcher}");
        }
    }
}
