//! `lagline run`.

use std::path::PathBuf;

use lagline_systems::util::scalar::{Address, Endpoint, Glob, Parsed};
use tokio::signal::unix::{SignalKind, signal};

use super::misuse;
use crate::agent::{self, Agent, Plan};
use crate::config::{self, Config, FileInput, Watch};

#[derive(clap::Args)]
pub struct RunArgs {
    /// A YAML config file. Flags beat the environment, which beats the file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where to serve HTTP [default: 127.0.0.1:9788]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Parsed<Address>>,
    /// Keep state here, so that each line counts exactly once through restarts
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Send spans to this OTLP collector
    #[arg(long, value_name = "URL")]
    otlp: Option<Parsed<Endpoint>>,
    /// Logs to follow. Quote a glob, so that files which come later are found too
    #[arg(value_name = "GLOB")]
    globs: Vec<Parsed<Glob>>,
}

impl RunArgs {
    pub async fn execute(self) -> anyhow::Result<()> {
        let mut terminated = std::pin::pin!(agent::termination()?);
        let mut hangup = signal(SignalKind::hangup())?;
        let mut watch = Watch::new(self.config.clone());
        let plan = self.plan().map_err(misuse)?;
        watch.also(plan.files());
        let mut agent = Agent::start(plan).await?;
        tracing::info!("lagline {} is listening on {}", env!("CARGO_PKG_VERSION"), agent.url());
        agent.sql_address.inspect(|address| tracing::info!("psql can connect to postgresql://{address}"));
        loop {
            tokio::select! {
            () = &mut terminated => break,
            failure = agent.failure() => return Err(failure),
            _ = hangup.recv() => watch.accept(),
            () = watch.changed() => {}
            }
            let plan = self.plan();
            plan.iter().for_each(|plan| watch.also(plan.files()));
            agent.reload(plan).await;
        }
        tracing::info!("stopping");
        agent.stop().await
    }

    fn plan(&self) -> anyhow::Result<Plan> {
        let mut config = self.config.as_deref().map_or(Ok(Config::default()), config::load)?;
        config.state_dir = self.state_dir.clone().or(config.state_dir);
        config.listen = self.listen.unwrap_or(config.listen);
        if !self.globs.is_empty() {
            config.inputs.files.push(FileInput {
                paths: self.globs.clone(),
                format: Parsed::default(),
                pipeline: None,
            });
        }
        Plan::new(config, self.otlp.as_deref())
    }
}
