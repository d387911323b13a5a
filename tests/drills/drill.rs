//! A row of drills.yaml.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer};

use crate::support::link::LinkState;
use crate::support::mysql::Flavor;
use crate::support::project_file;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Drill {
    /// It also names the pipeline, the databases and the slot.
    pub name: String,
    pub program: Program,
    /// The fault, in the words of the docs.
    pub story: String,
    /// The pipeline's entry in the agent's config.
    #[serde(default)]
    pub settings: BTreeMap<String, String>,
    #[serde(default)]
    pub writes: Writes,
    /// The fault begins when the last of these steps is done. Without any, the pipeline must never page.
    #[serde(default)]
    pub fault: Vec<Step>,
    /// Work that is done in a drill without a fault, once the pipeline has been seen in health.
    #[serde(default)]
    pub planned: Vec<Step>,
    /// The seconds that this work tells a replica to stay behind. They are added to the default objective.
    #[serde(default)]
    pub delay: u64,
    /// One of these must be the status while the alerts fire, or at the end of a drill without a fault.
    pub status: Vec<String>,
    /// The qualities that the lag may have while the alerts fire.
    #[serde(default)]
    pub lag: Vec<String>,
    /// The most seconds by which the lag missed the truth in the run that the docs quote. No drill checks this.
    pub off_by: Option<u32>,
    /// Without one, lagline must blame no side.
    pub cause: Option<Blame>,
    /// The leg that must be named, for a pipeline that runs through Kafka.
    pub leg: Option<String>,
    #[serde(default)]
    pub alerts: Vec<Alert>,
    /// These steps end the fault, or undo the planned work.
    #[serde(default)]
    pub lift: Vec<Step>,
    /// Without one, lagline must claim no count.
    pub count: Option<Count>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Program {
    Meltano(Watch),
    Native,
    /// Watched through its slot alone.
    Subscriber,
    /// The same, with the subscriber polled too.
    Subscription,
    Standby,
    Pgjdbc(Confirms),
    /// Through Kafka to a file sink. The slot, both connectors and the sink's group are one pipeline.
    Debezium(Metrics),
    /// One of Debezium's connectors, as far as Kafka. For MySQL, the source is polled too.
    Connector(Captured),
    /// From PostgreSQL through Debezium, Kafka and Debezium's JDBC sink to PostgreSQL, as one pipeline.
    JdbcSink,
    Replica(Flavor),
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Captured {
    MySql,
    MongoDb,
}

/// Which of the worker's two agents lagline asks.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metrics {
    Jolokia,
    Exporter,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Watch {
    /// As the loader, with `exec` around the whole run.
    Wrap,
    Exec,
    Log,
}

#[derive(Clone, Copy, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Confirms {
    All,
    Own,
}

/// What is written at the source after the first rows.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Writes {
    /// One at every tick, or for a job some before each run.
    #[default]
    Orders,
    OtherTable,
    /// Nothing is written in the whole server, or for MongoDB in the database.
    Nothing,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// SQL. A transaction stays open until a later step ends it.
    Source(String),
    Destination(String),
    KillBroker,
    LaunchBroker,
    /// A method, a path under Connect's `/connectors/`, and perhaps a body.
    Connect(String),
    Link(LinkState),
    SwitchOver,
    /// Adds this many orders to the source.
    Write(u32),
    Start,
    Signal(SignalName),
    AwaitExit,
    /// Waits until something waits for a lock in the destination.
    AwaitBlocked,
    /// Waits until the true lag is this long.
    AwaitLag(#[serde(deserialize_with = "duration")] Duration),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum SignalName {
    Stop,
    Cont,
    Term,
    Kill,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Blame {
    pub side: String,
    pub class: String,
    /// Without one, any will do.
    pub code: Option<String>,
    /// The program shows the side only late, so until then lagline may blame none.
    #[serde(default)]
    pub or_none: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Alert {
    pub name: String,
    /// The promise. It runs from the fault, or for the alert on lag from when the true lag passes the objective.
    #[serde(deserialize_with = "duration")]
    pub within: Duration,
    /// The seconds that it took in the run that the docs quote. No drill checks this.
    pub took: Option<u32>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Count {
    /// The committed count is the destination's rows, and lagline calls it exact.
    Exact,
    /// A failed run left rows that it never acknowledged, and the next wrote them again. The count takes in every
    /// order at least once, and no more rows than there are.
    Acknowledged,
}

impl Drill {
    pub fn all() -> Vec<Drill> {
        let text = std::fs::read_to_string(project_file("tests/drills/drills.yaml")).unwrap();
        let yaml = serde_yaml::Deserializer::from_str(&text);
        serde_yaml::with::singleton_map_recursive::deserialize(yaml).unwrap()
    }

    pub fn is_job(&self) -> bool {
        matches!(self.program, Program::Meltano(_))
    }

    pub fn is_on_shared_worker(&self) -> bool {
        matches!(self.program, Program::Connector(_) | Program::JdbcSink)
    }

    /// Two cores cannot bear all drills at once.
    pub fn is_in_second_wave(&self) -> bool {
        self.is_on_shared_worker() || matches!(self.program, Program::Replica(_))
    }

    pub fn objective(&self) -> Option<Duration> {
        self.settings.get("lag_objective").map(|text| humantime::parse_duration(text).unwrap())
    }
}

impl Alert {
    pub fn is_on_lag(&self) -> bool {
        self.name == "LaglineLagOverObjective"
    }
}

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    humantime::parse_duration(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}
