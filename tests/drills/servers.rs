//! What all drills share: PostgreSQL, one agent, and a Prometheus with the shipped rules.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::drill::{Drill, Writes};
use crate::inputs::{Watched, inputs};
use crate::pager::Pager;
use crate::shared::Shared;
use crate::support::agent::Agent;
use crate::support::postgres::Postgres;

pub struct Servers {
    pub busy_source: Postgres,
    /// All databases of a server share its WAL, so a source that is to write none needs another server.
    pub quiet_source: Postgres,
    pub destination: Postgres,
    pub shared: Shared,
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
        let agent = Agent::prepare("");
        Servers {
            busy_source: Postgres::start(SETTINGS),
            quiet_source: Postgres::start(SETTINGS),
            destination: Postgres::start(SETTINGS),
            shared: Shared::new(agent.folder.path()),
            agent,
            pager: None,
        }
    }

    pub fn source(&self, drill: &Drill) -> &Postgres {
        if drill.writes == Writes::Nothing { &self.quiet_source } else { &self.busy_source }
    }

    pub fn standby(&self, drill: &Drill) -> Postgres {
        self.source(drill).standby(&[], &[SETTINGS, &[&format!("cluster_name={}", drill.name)]].concat())
    }

    /// Starts the agent and Prometheus.
    pub fn watch(&mut self, watched: &[Watched]) {
        let pipelines: BTreeMap<_, _> = watched.iter().map(|(drill, _)| (&drill.name, &drill.settings)).collect();
        let config = json!({"inputs": inputs(self, watched), "pipelines": pipelines});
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
