//! Jobs. The source takes the number of rows that the next run will find, and an order to the destination starts a run.

use super::Pipeline;
use crate::support::agent::Agent;
use crate::support::dlt::{agent_for_dlt, run_dlt};
use crate::support::json;
use crate::support::sync::{sqlite_rows, sync_faker};

/// Its destination takes the config of `tests/connectors/airbyte_destination.py`.
pub struct Airbyte {
    agent: Agent,
    read: u64,
}

impl Airbyte {
    pub fn start() -> Airbyte {
        Airbyte { agent: Agent::start(""), read: 0 }
    }
}

impl Pipeline for Airbyte {
    fn agent(&self) -> &Agent {
        &self.agent
    }

    fn at_source(&mut self, users: &str) {
        self.read += users.parse::<u64>().unwrap();
    }

    fn at_destination(&mut self, config: &str) {
        assert!(sync_faker(&self.agent, json(config)).success());
    }

    fn rows(&mut self) -> [u64; 2] {
        [self.read, sqlite_rows(&self.agent, "users").0]
    }
}

/// Its destination takes the second argument of `tests/connectors/dlt_pipeline.py`.
pub struct Dlt {
    agent: Agent,
    /// The orders of each run.
    runs: Vec<u64>,
}

impl Dlt {
    pub fn start() -> Dlt {
        Dlt { agent: agent_for_dlt(), runs: Vec::new() }
    }
}

impl Pipeline for Dlt {
    fn agent(&self) -> &Agent {
        &self.agent
    }

    fn at_source(&mut self, orders: &str) {
        self.runs.push(orders.parse().unwrap());
    }

    fn at_destination(&mut self, state: &str) {
        run_dlt(&self.agent, &format!("{} {state}", self.runs.last().unwrap()), "completed", self.runs.len() as u64);
    }

    fn rows(&mut self) -> [u64; 2] {
        let stored = std::fs::read_to_string(self.agent.path("orders.rows")).unwrap();
        [self.runs.iter().sum(), stored.lines().count() as u64]
    }
}
