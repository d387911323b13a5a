//! Materialize, over the Postgres protocol: one replica's dataflows, and the region's sources and sinks.

mod config;
mod objects;
mod poll;
mod replica;
mod rows;
mod state;
#[cfg(test)]
mod tests;

use anyhow::Context;
use lagline_core::{Assessment, Expectations, Freshness, Side, System, Threshold};

pub use self::config::MaterializeInput;
pub use self::poll::Materialize;
pub use self::state::Subject;
use crate::polling::{Outlet, PollError, PolledSystem, Schedule, Survey, grants};

impl PolledSystem for Materialize {
    const SYSTEM: System = System::named("materialize");
    const SIDE: Side = Side::Process;
    const THRESHOLDS: &[Threshold] = &[state::STALL];

    type Config = MaterializeInput;
    type State = Subject;
    type Detail = ();

    fn open(input: &MaterializeInput) -> anyhow::Result<(Materialize, Schedule)> {
        let name = format!("materialize:{}", *input.pipeline);
        let mut schedule = Schedule::of_pipeline(name, &input.pipeline, input.interval.get(), input.timeout.get());
        schedule.files.extend(input.dsn_file.clone());
        Ok((Materialize::new(input)?, schedule))
    }

    /// An overloaded replica stops answering just when the lag matters most, so the lag is read first and apart.
    async fn poll(&mut self, out: &mut Outlet<'_, Subject>) -> anyhow::Result<()> {
        let objects = self.poll_objects(out).await;
        let replica = self.poll_replica(out).await;
        objects.context("sources and sinks").and(replica.context("introspection"))
    }

    async fn ask_rights(&mut self, failure: Option<&PollError>, survey: &mut Survey) {
        if failure.is_some_and(grants::is_for_privilege) {
            self.note_closed_cluster(survey);
        }
    }

    fn assess(subject: &Subject, at: Freshness, expected: &Expectations, (): &mut ()) -> Assessment {
        subject.assess(at, expected)
    }
}
