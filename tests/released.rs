//! What a release offered, every later build must offer too. Each file of `fixtures/released` lists one part of it.
//! A build may add to a list's subject. It removes or renames only where users gain by that, and CHANGELOG.md then
//! gives the step that an upgrade needs.
//!
//! At a release, `RELEASE=1 cargo test --test main released -- --include-ignored` adds what is new to the lists.

use std::collections::BTreeSet;

use mongodb::bson::doc;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::agent::{Agent, written};
use crate::support::mongo::Mongo;
use crate::support::powersync::rules;
use crate::support::scene::{Scene, start_server};
use crate::support::*;
use crate::upgrade::polled_scene::PolledScene;

type Offer = BTreeSet<String>;

fn list(name: &str) -> Offer {
    let text = std::fs::read_to_string(fixture("released").join(name)).unwrap();
    text.lines().map(str::to_owned).collect()
}

#[track_caller]
fn assert_kept(name: &str, offered: Offer) {
    let released = list(name);
    let lost: Vec<&str> = released.difference(&offered).map(String::as_str).collect();
    assert!(
        lost.is_empty(),
        "Users rely on what fixtures/released/{name} lists, and this build lacks the following. \
         Bring each back. A name may be broken only where users gain by that: then write the step that an upgrade \
         needs in CHANGELOG.md, and take the name off the list.\n  {}",
        lost.join("\n  ")
    );
    if std::env::var_os("RELEASE").is_some() {
        let lines: String = offered.iter().map(|line| format!("{line}\n")).collect();
        std::fs::write(fixture("released").join(name), lines).unwrap();
    } else {
        assert!(!released.is_empty(), "fixtures/released/{name} is empty");
    }
}

/// The cells of the docs' generated tables whose heading starts so. Other tests keep those in step with the code.
fn generated_rows(heading: &str) -> Vec<Vec<String>> {
    let pattern = format!("{}/**/*.md", glob::Pattern::escape(project_file("docs").to_str().unwrap()));
    let mut rows = Vec::new();
    for page in glob::glob(&pattern).unwrap() {
        let page = std::fs::read_to_string(page.unwrap()).unwrap();
        for section in page.split("<!-- generated from the code").skip(1) {
            let section = section.split_once("<!-- end of generated text").unwrap().0;
            for table in section.split(heading).skip(1) {
                let lines = table.lines().skip(2).take_while(|line| line.starts_with('|'));
                rows.extend(lines.map(|line| line.split('|').skip(1).map(|cell| cell.trim().to_owned()).collect()));
            }
        }
    }
    rows
}

/// What stands between backticks.
fn quoted(cell: &str) -> impl Iterator<Item = &str> {
    cell.split('`').skip(1).step_by(2)
}

/// The entries under a heading of `--help`, each without its description.
fn help_entries<'h>(help: &'h str, heading: &str) -> Vec<&'h str> {
    let lines = help.lines().skip_while(|line| *line != heading).skip(1);
    let section = lines.take_while(|line| line.is_empty() || line.starts_with(' '));
    // A description that runs on is indented further than any entry.
    let entries = section.filter(|line| !line.is_empty() && !line.starts_with("       "));
    entries.filter_map(|line| line.trim_start().split("  ").next()).collect()
}

#[test]
fn commands_and_flags() {
    let overview = stdout_of(lagline().arg("--help"));
    let commands = help_entries(&overview, "Commands:").into_iter().filter(|command| *command != "help");
    let mut offered = Offer::new();
    for command in commands.map(Some).chain([None]) {
        let help = stdout_of(lagline().args(command).arg("--help"));
        let name = command.map_or("lagline".to_owned(), |command| format!("lagline {command}"));
        for option in help_entries(&help, "Options:") {
            let value = if option.contains('<') { " VALUE" } else { "" };
            let flags = option.split([' ', ',']).filter(|word| word.starts_with('-'));
            offered.extend(flags.map(|flag| format!("{name} {flag}{value}")));
        }
        for argument in help_entries(&help, "Arguments:") {
            offered.insert(format!("{name} ARGUMENT"));
            offered.extend(argument.ends_with("...").then(|| format!("{name} ARGUMENT...")));
        }
        offered.insert(name);
    }
    assert_kept("commands.txt", offered);
}

#[test]
fn config_keys() {
    let mut offered = Offer::new();
    for row in generated_rows("| Key | Type |") {
        let key = row[0].trim_matches('`');
        offered.insert(key.to_owned());
        offered.extend(quoted(&row[1]).map(|word| format!("{key}: {word}")));
    }
    assert_kept("config.txt", offered);
}

#[test]
fn metrics_with_their_types_and_labels() {
    let mut offered = Offer::new();
    for row in generated_rows("| Name | Type | Labels |") {
        let name = row[0].trim_matches('`');
        offered.insert(format!("{name} {}", row[1]));
        offered.extend(quoted(&row[2]).map(|label| format!("{name}{{{label}}}")));
    }
    assert_kept("metrics.txt", offered);
}

/// The agent cannot list its routes, so a new one is added to the list by hand.
#[test]
fn routes() {
    let agent = Agent::start("sql: {enabled: true}");
    let is_served = |route: &String| {
        let answer = match route.split_once(' ').unwrap() {
            ("POST", path) => http().post(agent.url(path)).send(""),
            (_, path) => http().get(agent.url(path)).call(),
        };
        ![404, 405].contains(&answer.unwrap().status().as_u16())
    };
    assert!(!is_served(&"GET /api/v1/nothing".to_owned()));
    assert_kept("routes.txt", list("routes.txt").into_iter().filter(is_served).collect());
}

#[test]
fn sql_relations_and_columns() {
    let agent = Agent::start("sql: {enabled: true, timeout: 5m}");
    let mut offered = Offer::new();
    for row in generated_rows("| Relation |") {
        let relation = row[0].trim_matches('`');
        let query = format!("SELECT * FROM {relation}");
        let answer = json(&stdout_of(lagline().args(["query", "--json", "--agent", &agent.url(""), &query])));
        let columns = answer["columns"].as_array().unwrap();
        offered.extend(columns.iter().map(|column| format!("{relation}.{}", column.as_str().unwrap())));
    }
    assert_kept("sql.txt", offered);
}

/// Adds the path of each key, such as `report.pipelines[].lag.seconds`.
fn add_keys(path: &str, value: &Value, offered: &mut Offer) {
    // The keys of these are the pipeline's own words.
    let is_open =
        [".errors", ".phase_seconds", ".dropped_by_reason", ".services"].iter().any(|key| path.ends_with(key));
    match value {
        Value::Object(members) if !is_open => {
            for (key, member) in members {
                let path = format!("{path}.{key}");
                add_keys(&path, member, offered);
                offered.insert(path);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| add_keys(&format!("{path}[]"), item, offered)),
        _ => {}
    }
}

fn prepare_scene(config: &[&str]) -> (TempDir, Scene) {
    let folder = TempDir::new().unwrap();
    let scene = Scene::prepare(folder.path(), jiff::civil::date(2025, 9, 1), config, "24h", "0s");
    (folder, scene)
}

#[test]
fn keys_of_the_report_and_of_discovery() {
    let (_folder, mut scene) = prepare_scene(&["config.yaml"]);
    scene.play();
    let mut offered = Offer::new();
    add_keys("report", &scene.agent.report(), &mut offered);
    add_keys("discovery", &json(&scene.agent.get("/api/v1/discovery", &[]).1), &mut offered);
    assert_kept("report.txt", offered);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn keys_of_a_slot_in_the_report() {
    let (_folder, mut scene) = prepare_scene(&["servers-only.yaml", "servers.yaml"]);
    let server = start_server(&["orders_1"]);
    scene.connect(&server);
    scene.agent.launch();
    scene.await_value("orders", "/slots/0/name", "orders_1");
    let mut offered = Offer::new();
    add_keys("report.pipelines[].slots", &scene.pipeline("orders")["slots"], &mut offered);
    assert_kept("report-slots.txt", offered);
}

/// The keys under these members of any pipeline.
fn keys_under(members: &[&str], agent: &Agent) -> Offer {
    let mut offered = Offer::new();
    add_keys("report", &agent.report(), &mut offered);
    offered.retain(|path| members.iter().any(|member| path.starts_with(&format!("report.pipelines[].{member}"))));
    offered
}

#[test]
fn keys_of_groups_connectors_and_connections() {
    let mut polled = PolledScene::prepare("0s");
    polled.scene.agent.launch();
    polled.play_stand_ins();
    let members = ["groups", "connectors", "connection", "lag.legs"];
    assert_kept("report-pollers.txt", keys_under(&members, &polled.scene.agent));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn keys_of_standbys_subscriptions_and_sync_rules() {
    let mut polled = PolledScene::prepare("0s");
    polled.scene.agent.launch();
    let _servers = polled.play_postgres();
    assert_kept("report-postgres.txt", keys_under(&["standbys", "subscriptions", "sync_rules"], &polled.scene.agent));
}

#[test]
#[ignore = "needs MongoDB"]
fn keys_of_an_oplog() {
    let server = Mongo::start(&[]);
    server.insert("app", "items", doc! {});
    server.insert("powersync", "source_tables", doc! {"group_id": 1, "schema_name": "app", "table_name": "items"});
    server.insert("powersync", "sync_rules", rules(1, "ACTIVE", Some(&server.head())));
    let [storage, source] = ["powersync", "app"].map(|database| json!({"uri": server.uri("root:root@", database)}));
    let entry = json!({"pipeline": "p", "storage": storage, "source": source});
    let agent = Agent::start(&format!("inputs: {{powersync: [{entry}]}}"));
    eventually(true, || agent.pipeline("p")["oplog"].is_object());
    assert_kept("report-oplog.txt", keys_under(&["oplog"], &agent));
}

/// Agents of two releases ask each other while a cluster is upgraded, so what a peer is told counts too.
#[test]
fn keys_of_a_cluster() {
    let peer = Agent::start("cluster: {node: a}\ninputs: {files: [{paths: ['*.log']}]}");
    append(&peer.path("a.log"), written("p", 1));
    let central = Agent::start(&format!("cluster: {{node: central, peers: ['{}']}}", peer.url("")));
    eventually(json!(1), || central.pipeline("p")["nodes"][0]["committed"].clone());
    let mut offered = keys_under(&["nodes"], &central);
    add_keys("report", &json!({"peers": central.report()["peers"]}), &mut offered);
    add_keys("discovery", &json(&central.get("/api/v1/discovery", &[]).1), &mut offered);
    let mut told = json(&peer.get("/api/v1/report?peer=full", &[]).1);
    // They are as in the report.
    told["pipelines"] = json!([]);
    add_keys("peer", &told, &mut offered);
    assert_kept("report-cluster.txt", offered);
}

fn read_yaml(file: &str) -> Value {
    serde_yaml::from_str(&std::fs::read_to_string(project_file(file)).unwrap()).unwrap()
}

/// An alert's labels decide who is paged.
#[test]
fn recording_rules_and_alerts() {
    let file = read_yaml("dashboards/alerts/prometheus.yaml");
    let mut offered = Offer::new();
    for rule in file["groups"].as_array().unwrap().iter().flat_map(|group| group["rules"].as_array().unwrap()) {
        let kind = if rule["alert"].is_string() { "alert" } else { "record" };
        let name = format!("{kind} {}", rule[kind].as_str().unwrap());
        let labels = rule["labels"].as_object().into_iter().flatten();
        offered.extend(labels.map(|(label, value)| format!("{name}{{{label}={value}}}")));
        offered.insert(name);
    }
    assert_kept("rules.txt", offered);
}

fn add_properties(prefix: &str, schema: &Value, offered: &mut Offer) {
    for (key, schema) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{prefix}{key}");
        let words = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
        offered.extend(words.map(|word| format!("{path}: {word}")));
        add_properties(&format!("{path}."), schema, offered);
        add_properties(&format!("{path}.<key>."), &schema["additionalProperties"], offered);
        offered.insert(path);
    }
}

/// Helm refuses a value that the schema lacks.
#[test]
fn chart_values() {
    let mut offered = Offer::new();
    add_properties("", &read_yaml("deploy/helm/lagline/values.schema.json"), &mut offered);
    assert_kept("chart.txt", offered);
}
