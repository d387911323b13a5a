//! The pages that show what the drills run.

use lagline_core::Loss;
use lagline_monitoring::generated;
use strum::VariantArray;

use crate::drill::{Alert, Blame, Captured, Confirms, Drill, Metrics, Program, Watch};
use crate::losses::{self, Act, LossDrill};
use crate::operations::{OPERATIONS, Operation, Perform};
use crate::support::mysql::Flavor;

#[test]
fn the_worked_consumer_is_the_program_that_the_drills_run() {
    let program = generated::read("docs/systems/consumer.py");
    generated::assert_section("docs/systems/consumer.md", &format!("```python\n{program}```\n"));
}

#[test]
fn the_exporters_rules_are_those_that_the_drills_run() {
    let rules = generated::read("tests/kafka/exporter.yaml");
    generated::assert_section("docs/systems/connect.md", &format!("```yaml\n{rules}```\n"));
}

#[test]
fn the_table_lists_every_drill() {
    let heading = "| Program | Fault | Status | Lag | Cause | Alert, and how soon |\n|---|---|---|---|---|---|\n";
    let rows: String = Drill::all().iter().map(row).collect();
    generated::assert_section("docs/development/drills.md", &format!("{heading}{rows}"));
}

#[test]
fn the_tables_list_every_operation() {
    let row = |Operation { name, story, perform }: &Operation| match perform {
        Perform::Planned(_) => format!("| `{name}` | {story} |\n"),
        Perform::Outage(alert, _) => format!("| `{name}` | {story} | {} |\n", link(alert)),
    };
    let rows = |is_planned: bool| -> String {
        OPERATIONS.iter().filter(|it| matches!(it.perform, Perform::Planned(_)) == is_planned).map(row).collect()
    };
    let planned = format!("| Drill | Planned work |\n|---|---|\n{}", rows(true));
    let outages = format!("| Drill | Outage | Alert |\n|---|---|---|\n{}", rows(false));
    generated::assert_section("docs/development/operations.md", &format!("{planned}\n{outages}"));
}

#[test]
fn the_table_lists_every_sign() {
    let row = |loss: &Loss| format!("| `{}` | {}. | {} |\n", loss.as_str(), loss.harm(), loss.remedy());
    let rows: String = Loss::VARIANTS.iter().map(row).collect();
    generated::assert_section(
        "docs/operating/integrity.md",
        &format!("| Code | What happened | Repair |\n|---|---|---|\n{rows}"),
    );
}

#[test]
fn the_table_lists_every_loss() {
    let mut table =
        "| Program | What is done | Rows at each end | Sign, and how soon it pages |\n|---|---|---|---|\n".to_owned();
    for drill in LossDrill::all() {
        let program = match drill.program {
            losses::Program::Subscription => "Subscription",
            losses::Program::Subscription18 => "Subscription on 18",
            losses::Program::Replica(Flavor::MySql) => "MySQL replica",
            losses::Program::Replica(Flavor::MariaDb) => "MariaDB replica",
            losses::Program::Group => "Consumer group",
            losses::Program::Sink(Metrics::Jolokia) => "Connect, by Jolokia",
            losses::Program::Sink(Metrics::Exporter) => "Connect, by the JMX exporter",
            losses::Program::Airbyte => "Airbyte, by `wrap`",
            losses::Program::Dlt => "dlt",
        };
        for Act { story, rows: [source, destination], sign, took, .. } in &drill.acts {
            let sign = sign.as_ref().map_or("None".to_owned(), |sign| format!("`{sign}`"));
            let took = took.map(|seconds| format!(" in {seconds} s")).unwrap_or_default();
            table += &format!("| {program} | {story} | {source} and {destination} | {sign}{took} |\n");
        }
    }
    generated::assert_section("docs/development/losses.md", &table);
}

fn row(drill: &Drill) -> String {
    let program = match drill.program {
        Program::Meltano(Watch::Wrap) => "Meltano, by `wrap` and `exec`",
        Program::Meltano(Watch::Exec) => "Meltano, by `exec`",
        Program::Meltano(Watch::Log) => "Meltano, by its log",
        Program::Native => "Native",
        Program::Subscriber => "Subscriber, by its slot",
        Program::Subscription => "Subscriber, by both ends",
        Program::Debezium(Metrics::Jolokia) => "Debezium to a sink, by Jolokia",
        Program::Debezium(Metrics::Exporter) => "Debezium to a sink, by the JMX exporter",
        Program::Standby => "Standby",
        Program::Pgjdbc(Confirms::All) => "pgjdbc",
        Program::Pgjdbc(Confirms::Own) => "pgjdbc, like Debezium",
        Program::Connector(Captured::MySql) => "Debezium on MySQL",
        Program::Connector(Captured::MongoDb) => "Debezium on MongoDB",
        Program::JdbcSink => "Debezium to a JDBC sink",
        Program::Replica(Flavor::MySql) => "MySQL replica",
        Program::Replica(Flavor::MariaDb) => "MariaDB replica",
    };
    let either = |words: &[String]| words.iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(" or ");
    let off_by = drill.off_by.map(|seconds| format!(", within {seconds} s")).unwrap_or_default();
    let cause = drill.cause.as_ref().map(cause).unwrap_or_default();
    let alerts: Vec<String> = drill.alerts.iter().map(alert).collect();
    let alerts = if alerts.is_empty() { "None".to_owned() } else { alerts.join(", and ") };
    format!(
        "| {program} | {} | {} | {}{off_by} | {cause} | {alerts} |\n",
        drill.story,
        either(&drill.status),
        either(&drill.lag)
    )
}

fn cause(Blame { side, class, code, or_none }: &Blame) -> String {
    let code = code.as_ref().map(|code| format!(": `{code}`")).unwrap_or_default();
    format!("`{side}`, `{class}`{code}{}", if *or_none { ", or at first none" } else { "" })
}

fn alert(alert: &Alert) -> String {
    let took = alert.took.map(|seconds| format!(" in {seconds} s")).unwrap_or_default();
    format!("{}{took}", link(&alert.name))
}

fn link(alert: &str) -> String {
    format!("[{alert}](../alerts.md#{})", alert.to_lowercase())
}
