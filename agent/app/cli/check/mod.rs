//! `lagline check`.

mod formats;
mod keys;
mod logs;
mod pollers;
mod trial;

use std::path::PathBuf;
use std::process::ExitCode;

use console::style;
use lagline_core::words::counted;

use self::trial::Trial;
use super::{misuse, print};
use crate::agent::Plan;
use crate::cluster::Membership;
use crate::config;

#[derive(clap::Args)]
pub struct CheckArgs {
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Also poll each input once, and say what it would watch and which grants it lacks. Exits with 1 if one cannot be
    /// polled as it should be
    #[arg(long)]
    connect: bool,
    /// Logs to try the config's formats on [default: those under inputs.files]
    #[arg(value_name = "PATH")]
    logs: Vec<PathBuf>,
}

impl CheckArgs {
    pub async fn execute(self) -> anyhow::Result<ExitCode> {
        let plan = Plan::new(config::load(&self.config).map_err(misuse)?, None).map_err(misuse)?;
        print(&format!("{} is valid\n", self.config.display()))?;
        if !plan.config.formats.rules.is_empty() {
            formats::try_on(&plan.config, self.logs)?;
        }
        if self.connect {
            return connect(plan).await;
        }
        let config = &plan.config;
        if !plan.pollers.is_empty() || config.inputs.kubernetes.is_some() || !config.cluster.peers.is_empty() {
            print("No server has been asked. To try its inputs too, add --connect.\n")?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn connect(Plan { config, pollers, membership, .. }: Plan) -> anyhow::Result<ExitCode> {
    let (polled, pods, peers) =
        tokio::join!(pollers::try_all(pollers, &config), logs::try_pods(&config), try_peers(&membership));
    let trials: Vec<Trial> = logs::try_files(&config).into_iter().chain(pods).chain(polled).chain(peers).collect();
    let failed = trials.iter().filter(|trial| trial.has_failed()).count();
    let summary = match (failed, counted(trials.len() as u64, "input")) {
        _ if trials.is_empty() => style("It has no input to try. The agent will take posted events.".to_owned()),
        (0, all) => style(format!("{all} tried, and none failed.")).green(),
        (failed, all) => style(format!("{all} tried, and {failed} failed.")).red().bold(),
    };
    let of_keys = keys::ignoring(&config, &trials).into_iter().chain(keys::unmatched(&config, &trials));
    let blocks = trials.iter().map(Trial::to_string).chain(of_keys);
    let printed = print(&format!("\n{}{summary}\n", blocks.map(|block| block + "\n").collect::<String>()));
    // A closed pipe must not turn a failure into a success.
    if failed > 0 { Ok(ExitCode::FAILURE) } else { Ok(printed.map(|()| ExitCode::SUCCESS)?) }
}

async fn try_peers(membership: &Membership) -> Vec<Trial> {
    let of_peer = |(address, answer): (String, anyhow::Result<_>)| {
        let mut trial = Trial::new(format!("peer:{address}"));
        match answer {
            Ok((node, pipelines)) => {
                trial.pipelines.extend::<Vec<String>>(pipelines);
                trial.watched.push(format!("{node}, which has {}", counted(trial.pipelines.len() as u64, "pipeline")));
            }
            Err(error) => trial.faults.push(format!("{error:#}")),
        }
        trial
    };
    membership.ask_once().await.into_iter().map(of_peer).collect()
}
