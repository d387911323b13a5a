//! What all drills share: PostgreSQL, one agent, and a Prometheus with the shipped rules.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::drill::{Drill, Metrics, Program, Watch, Writes};
use crate::pager::Pager;
use crate::support::agent::Agent;
use crate::support::broker::Broker;
use crate::support::connect::ConnectWorker;
use crate::support::postgres::Postgres;

pub struct Servers {
    pub busy_source: Postgres,
    /// All databases of a server share its WAL, so a source that is to write none needs another server.
    quiet_source: Postgres,
    pub destination: Postgres,
    pub agent: Agent,
    pager: Option<Pager>,
}

const SETTINGS: &[&str] = &[
    "wal_level=logical",
    "autovacuum=off",
    "max_replication_slots=30",
    "max_wal_senders=30",
    "max_logical_replication_workers=10",
    "max_worker_processes=20",
];

impl Servers {
    pub fn start() -> Servers {
        Servers {
            busy_source: Postgres::start(SETTINGS),
            quiet_source: Postgres::start(SETTINGS),
            destination: Postgres::start(SETTINGS),
            agent: Agent::prepare(""),
            pager: None,
        }
    }

    pub fn source(&self, drill: &Drill) -> &Postgres {
        if drill.writes == Writes::Nothing { &self.quiet_source } else { &self.busy_source }
    }

    pub fn standby(&self, drill: &Drill) -> Postgres {
        self.source(drill).standby(&[], &[SETTINGS, &[&format!("cluster_name={}", drill.name)]].concat())
    }

    /// Starts the agent and Prometheus. Each slot is a pipeline of its own name, so only logs need naming.
    pub fn watch(&mut self, drills: &[Drill], clusters: &[(&Drill, &(Broker, ConnectWorker))]) {
        let has_log = |drill: &&Drill| matches!(drill.program, Program::Native | Program::Meltano(Watch::Log));
        let log = |drill: &Drill| json!({"paths": [format!("{}/output.log", drill.name)], "pipeline": drill.name});
        let entries = |(drill, (broker, worker)): &(&Drill, &(Broker, ConnectWorker))| {
            let rules = |name: &str| json!([{"match": name, "pipeline": drill.name}]);
            let is_by_exporter = drill.program == Program::Debezium(Metrics::Exporter);
            let metrics = if is_by_exporter { &worker.exporter } else { &worker.jolokia };
            let connect = json!({"url": worker.url, "metrics": [metrics], "connectors": rules("*")});
            (json!({"brokers": [broker.address], "groups": rules("connect-sink")}), connect)
        };
        let (kafka, connect): (Vec<Value>, Vec<Value>) = clusters.iter().map(entries).unzip();
        let config = json!({
            "inputs": {
                "files": drills.iter().filter(has_log).map(log).collect::<Vec<_>>(),
                "postgres": [
                    {"dsn": self.busy_source.dsn()},
                    {"dsn": self.quiet_source.dsn()},
                    {"dsn": self.destination.dsn(), "subscriptions": [{"match": "subscription_*"}]},
                ],
                "kafka": kafka,
                "connect": connect,
            },
            "pipelines": drills.iter().map(|drill| (&drill.name, &drill.settings)).collect::<BTreeMap<_, _>>(),
        });
        std::fs::write(self.agent.path("config.yaml"), serde_yaml::to_string(&config).unwrap()).unwrap();
        self.agent.launch();
        self.pager = Some(Pager::start(&self.agent));
    }

    pub fn pager(&self) -> &Pager {
        self.pager.as_ref().unwrap()
    }

    pub fn is_blocked(&self, drill: &Drill) -> bool {
        let waiting =
            format!("SELECT pid FROM pg_stat_activity WHERE datname = '{}' AND wait_event_type = 'Lock'", drill.name);
        !self.destination.sql(&waiting).is_empty()
    }

    /// The pipeline's part of the report, which is null until the agent has heard of it.
    pub fn report(&self, drill: &Drill) -> Value {
        self.agent.pipeline(&drill.name)
    }
}
