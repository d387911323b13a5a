//! A config with everything that it refers to read and checked.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};

use crate::config::{Config, Inputs};
use crate::engine::Setup;
use crate::export::otlp::{Sender, Target};
use crate::input::polling::Watched;
use crate::input::{bytewax, hudi, materialize, postgres};
use crate::net::access::Guard;
use crate::util::scalar::Endpoint;

pub struct Plan {
    pub config: Config,
    pub(super) guard: Guard,
    pub(super) sender: Option<Sender>,
    pub(super) pollers: Pollers,
}

#[derive(Default)]
pub(super) struct Pollers {
    pub slots: Vec<postgres::Poller>,
    pub others: Vec<Box<dyn Watched>>,
}

impl Plan {
    pub fn new(config: Config, otlp_flag: Option<&Endpoint>) -> anyhow::Result<Plan> {
        ensure!(config.sql.enabled || config.sql.listen.is_none(), "sql.listen needs `sql.enabled: true`");
        let guard = Guard::new(&config.auth)?;
        let sender = Target::resolve(otlp_flag, &config.otlp)?.map(Sender::new).transpose()?;
        Ok(Plan { pollers: Pollers::of(&config.inputs)?, config, guard, sender })
    }

    pub(super) fn setup(&self) -> Setup {
        Setup {
            config: self.config.clone(),
            exports_spans: self.sender.is_some(),
            servers: self.pollers.slots.iter().map(postgres::Poller::server).collect(),
        }
    }
}

impl Pollers {
    fn of(inputs: &Inputs) -> anyhow::Result<Pollers> {
        let (mut pollers, mut servers) = (Pollers::default(), BTreeSet::new());
        for (index, input) in inputs.postgres.iter().enumerate() {
            let poller = postgres::Poller::new(input).with_context(|| format!("inputs.postgres[{index}]"))?;
            ensure!(
                servers.insert(poller.server()),
                "inputs.postgres[{index}]: {} is listed twice; one entry sees the slots of all its databases",
                poller.server()
            );
            pollers.slots.push(poller);
        }
        pollers.add("materialize", &inputs.materialize, materialize::Poller::new)?;
        pollers.add("hudi", &inputs.hudi, hudi::Poller::new)?;
        pollers.add("bytewax", &inputs.bytewax, bytewax::Poller::new)?;
        Ok(pollers)
    }

    fn add<Input, Poller: Watched + 'static>(
        &mut self,
        key: &str,
        inputs: &[Input],
        new: fn(&Input) -> anyhow::Result<Poller>,
    ) -> anyhow::Result<()> {
        for (index, input) in inputs.iter().enumerate() {
            let poller = new(input).with_context(|| format!("inputs.{key}[{index}]"))?;
            let pipeline = &poller.plan().pipeline;
            ensure!(
                self.others.iter().all(|other| other.plan().pipeline != *pipeline),
                "inputs.{key}[{index}]: another entry is polled as {pipeline}; give each its own `pipeline`"
            );
            self.others.push(Box::new(poller));
        }
        Ok(())
    }
}
