//! Postgres logical replication slots. They show any consumer's lag from outside it.

mod config;
mod consumer;
mod poll;
mod rules;
mod sample;
mod show;
mod slot;
mod state;
#[cfg(test)]
mod tests;
mod watermark;

use std::sync::Arc;

use lagline_core::{Assessment, Expectations, Freshness, Side, System};

pub use self::config::PostgresInput;
pub use self::poll::SlotReader;
pub use self::sample::{SlotSample, SlotState};
pub use self::show::PostgresDetail;
pub use self::state::{SlotView, Slots};
use crate::net::postgres::Dsn;
use crate::polling::{Outlet, PolledSystem, Schedule, within};
use crate::util::terminal::Throttle;

pub struct Postgres {
    input: Arc<PostgresInput>,
    reader: SlotReader,
    warnings: Throttle,
}

impl PolledSystem for Postgres {
    const SYSTEM: System = System::named("postgres");
    const SIDE: Side = Side::Source;

    type Config = PostgresInput;
    type State = Slots;
    type Detail = PostgresDetail;

    fn open(input: &PostgresInput) -> anyhow::Result<(Postgres, Schedule)> {
        let dsn = Dsn::parse(input.dsn()?.expose())?;
        let server = format!("postgres:{}", dsn.address());
        let schedule = Schedule {
            input: server.clone(),
            key: server,
            pipeline: None,
            interval: input.interval.get(),
            timeout: input.timeout.get(),
            files: input.dsn_file.iter().cloned().collect(),
        };
        let reader = SlotReader::new(dsn);
        Ok((Postgres { input: Arc::new(input.clone()), reader, warnings: Throttle::default() }, schedule))
    }

    async fn poll(&mut self, out: &mut Outlet<'_, Slots>) -> anyhow::Result<()> {
        let (found, outcome) = match within(out.schedule.timeout, self.reader.read()).await {
            Ok(found) => (Some(found), Ok(())),
            Err(error) => (None, Err(error)),
        };
        let input = self.input.clone();
        let server = out.schedule.key.clone();
        let refused = out.with_states(move |states| rules::hand_out(&input, &server, found.as_ref(), states)).await?;
        for (pipeline, problem) in refused {
            self.warnings.warn(|| format!("{}: {pipeline} is left out: {problem}", out.schedule.input));
        }
        outcome
    }

    fn assess(slots: &Slots, at: Freshness, expected: &Expectations, detail: &mut PostgresDetail) -> Assessment {
        if !at.is_stale() {
            detail.add(slots.views());
        }
        slots.assess(at, expected)
    }
}
