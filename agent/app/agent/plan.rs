//! A config with everything that it refers to read and checked.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use lagline_systems::Poller;
use lagline_systems::net::access::Guard;
use lagline_systems::net::tls::Identity;
use lagline_systems::util::scalar::Endpoint;

use crate::cluster::Membership;
use crate::config::Config;
use crate::engine::Setup;
use crate::export::otlp::{MetricPusher, Sender, Target};

pub struct Plan {
    pub config: Config,
    pub(super) guard: Guard,
    pub(super) sender: Option<Sender>,
    pub(super) pusher: Option<MetricPusher>,
    pub pollers: Vec<Poller>,
    pub membership: Membership,
}

impl Plan {
    pub fn new(config: Config, otlp_flag: Option<&Endpoint>) -> anyhow::Result<Plan> {
        ensure!(config.sql.enabled || config.sql.listen.is_none(), "sql.listen needs `sql.enabled: true`");
        let guard = Guard::new(&config.auth, config.tls.as_ref().map(Identity::read).transpose().context("tls")?)?;
        let sender = Target::resolve(otlp_flag, &config.otlp)?.map(Sender::new).transpose()?;
        let pusher = Target::resolve_metrics(otlp_flag, &config.otlp)?.map(|target| MetricPusher::new(target, &config));
        let (pollers, membership) = (config.inputs.polled.open()?, Membership::new(&config)?);
        Ok(Plan { pusher: pusher.transpose()?, pollers, membership, config, guard, sender })
    }

    /// The files that it was made from, besides the config file.
    pub fn files(&self) -> Vec<PathBuf> {
        let of_pollers = self.pollers.iter().flat_map(|poller| poller.schedule.files.iter().cloned());
        self.config.files().into_iter().chain(of_pollers).collect()
    }

    pub(super) fn setup(&self) -> Setup {
        Setup {
            config: self.config.clone(),
            exports_spans: self.sender.is_some(),
            polled: self.pollers.iter().map(|poller| (poller.system, poller.schedule.clone())).collect(),
        }
    }
}
