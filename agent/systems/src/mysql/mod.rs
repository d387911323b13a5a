//! MySQL and MariaDB: their replicas, and the head of a source, which gives any reader of its binlog a lag.

mod config;
mod head;
mod poll;
mod rights;
mod sample;
mod session;
mod show;
mod skips;
mod state;
#[cfg(test)]
mod tests;
mod uri;

use std::time::Duration;

use lagline_core::{Assessment, Expectations, Freshness, Opinion, PipelineId, Proof, Side, System, Threshold, Time};

pub use self::config::MySqlInput;
pub use self::head::HeadReader;
use self::poll::{ServerReader, read_topology};
pub use self::rights::account;
pub use self::sample::{BinlogPosition, GtidSet};
pub use self::session::{connect, explain, is_mariadb};
pub use self::show::MySqlDetail;
pub use self::state::Replica;
pub use self::uri::MySqlUri;
use crate::polling::{Fate, Outlet, PollError, PolledSystem, Schedule, Survey};

pub struct MySql {
    /// The source, and then each replica.
    servers: Vec<ServerReader>,
    pipelines: Vec<PipelineId>,
    /// For each of a poll's two rounds.
    timeout: Duration,
}

impl PolledSystem for MySql {
    const SYSTEM: System = System::named("mysql");
    const SIDE: Side = Side::Source;
    const THRESHOLDS: &[Threshold] = state::THRESHOLDS;
    const EXPLAINS_FAILURES: bool = true;

    type Config = MySqlInput;
    type State = Replica;
    type Detail = MySqlDetail;

    fn open(input: &MySqlInput) -> anyhow::Result<(MySql, Schedule)> {
        let (servers, timeout) = (input.servers()?, input.timeout.get());
        let source = format!("mysql:{}", servers.first().map_or("", MySqlUri::address));
        let poller = MySql {
            servers: servers.into_iter().map(ServerReader::new).collect(),
            pipelines: input.replicas.iter().map(|replica| replica.pipeline.0.clone()).collect(),
            timeout,
        };
        Ok((poller, Schedule::of_server(source, input.interval.get(), timeout * 2, input.files())))
    }

    async fn poll(&mut self, out: &mut Outlet<'_, Replica>) -> anyhow::Result<()> {
        let (topology, outcome) = read_topology(&mut self.servers, self.timeout).await;
        for (pipeline, replica) in self.pipelines.iter().zip(topology.0.iter().skip(1)) {
            let fate = match &replica.found {
                Ok(_) => Fate::Watched(pipeline.clone()),
                Err(failure) => Fate::Failing(pipeline.clone(), failure.message.clone()),
            };
            out.survey.note("replica", &replica.address, fate);
        }
        let members = self.pipelines.iter().cloned().zip(1..).collect();
        out.with_states(move |states| {
            states.replace_all(members, |_, replica, member, update| {
                let sighting = topology.sighting(member, replica.has_stand_in());
                let moment = update.moment;
                let signs = replica.observe(sighting, moment.began, moment.now.unwrap_or_default(), !moment.after_gap);
                signs.into_iter().for_each(|sign| update.suspect(sign));
            });
        })
        .await?;
        outcome
    }

    async fn ask_rights(&mut self, _: Option<&PollError>, survey: &mut Survey) {
        rights::ask(&mut self.servers, survey).await;
    }

    fn assess(replica: &Replica, at: Freshness, expected: &Expectations, detail: &mut MySqlDetail) -> Assessment {
        let Freshness::Fresh(now) = at else {
            return Assessment { proof: Proof::committed(Time::UNKNOWN), ..Assessment::new(Opinion::stale()) };
        };
        detail.add(replica.view());
        Assessment {
            bottleneck: replica.bottleneck(),
            findings: replica.findings(now),
            proof: replica.proof(),
            ..Assessment::new(replica.opinion(now, expected))
        }
    }
}
