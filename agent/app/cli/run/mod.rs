//! `lagline run`.

mod default_state;

use std::path::PathBuf;

use lagline_systems::util::scalar::{Address, Endpoint, Glob, Parsed};
use lagline_systems::util::terminal::plain_path;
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
    /// Keep state here [default: $STATE_DIRECTORY, or else a folder under ~/.local/state/lagline]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Keep no state: each start reads the logs anew, and loses what was posted
    #[arg(long, overrides_with = "state_dir")]
    no_state: bool,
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
        let mut plan = self.plan(None).map_err(misuse)?;
        let needs_default = plan.config.state_dir.is_none() && !self.no_state;
        let default_state = if needs_default { self.default_state().await } else { None };
        plan.config.state_dir = plan.config.state_dir.take().or(default_state.clone());
        watch.also(plan.files());
        let mut agent = Agent::start(plan).await?;
        tracing::info!("lagline {} is listening on {}", env!("CARGO_PKG_VERSION"), agent.url());
        default_state.iter().for_each(|folder| tracing::info!("its state is kept in {}", plain_path(folder)));
        agent.sql_address.inspect(|address| tracing::info!("psql can connect to postgresql://{address}"));
        loop {
            tokio::select! {
            () = &mut terminated => break,
            failure = agent.failure() => return Err(failure),
            _ = hangup.recv() => watch.accept(),
            () = watch.changed() => {}
            }
            let plan = self.plan(default_state.clone());
            plan.iter().for_each(|plan| watch.also(plan.files()));
            agent.reload(plan).await;
        }
        tracing::info!("stopping");
        agent.stop().await
    }

    /// A default that cannot be used is no reason not to start.
    async fn default_state(&self) -> Option<PathBuf> {
        let globs = self.globs.iter().filter_map(|glob| std::path::absolute(glob.to_string()).ok());
        let listen = self.listen.map(|address| address.to_string());
        let arguments: Vec<String> = globs.map(|glob| glob.display().to_string()).chain(listen).collect();
        let warn = |error: &anyhow::Error| {
            tracing::warn!("no state is kept, so a restart loses what was posted: {error:#}. Give --state-dir");
        };
        default_state::usable_folder(self.config.as_deref(), &arguments).await.inspect_err(warn).ok()
    }

    fn plan(&self, default_state: Option<PathBuf>) -> anyhow::Result<Plan> {
        let mut config = self.config.as_deref().map_or(Ok(Config::default()), config::load)?;
        config.state_dir = self.state_dir.clone().or(config.state_dir).or(default_state).filter(|_| !self.no_state);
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
