//! Postgres: its logical slots, which show any consumer's lag from outside it, its standbys and its subscriptions.

mod config;
mod poll;
mod rules;
mod sample;
mod show;
mod state;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use lagline_core::{Assessment, ErrorClass, Expectations, Freshness, Side, System, Threshold};

pub use self::config::PostgresInput;
use self::poll::SlotListing;
pub use self::poll::SlotReader;
use self::rules::Replicas;
pub use self::sample::{SlotSample, SlotState};
pub use self::show::PostgresDetail;
pub use self::state::{SlotView, Slots};
use self::state::{standby, subscription};
use crate::net::postgres::Dsn;
use crate::polling::{Outlet, PollError, PolledSystem, Schedule, within};
use crate::util::terminal::Throttle;

pub struct Postgres {
    input: Arc<PostgresInput>,
    reader: SlotReader,
    warnings: Throttle,
}

impl PolledSystem for Postgres {
    const SYSTEM: System = System::named("postgres");
    const SIDE: Side = Side::Source;
    const THRESHOLDS: &[Threshold] = state::THRESHOLDS;

    type Config = PostgresInput;
    type State = Slots;
    type Detail = PostgresDetail;

    fn open(input: &PostgresInput) -> anyhow::Result<(Postgres, Schedule)> {
        let dsn = Dsn::parse(input.dsn()?.expose())?;
        let server = format!("postgres:{}", dsn.address());
        let files = input.dsn_file.iter().cloned().collect();
        let schedule = Schedule::of_server(server, input.interval.get(), input.timeout.get(), files);
        let reader = SlotReader::new(dsn);
        Ok((Postgres { input: Arc::new(input.clone()), reader, warnings: Throttle::default() }, schedule))
    }

    async fn poll(&mut self, out: &mut Outlet<'_, Slots>) -> anyhow::Result<()> {
        let listing = within(out.schedule.timeout, self.reader.read()).await;
        let (listing, replicas, outcome) = match listing {
            Ok(listing) => match within(out.schedule.timeout, self.read_replicas(&listing)).await {
                Ok(replicas) => (Some(listing), Some(replicas), Ok(())),
                Err(error) => (Some(listing), None, Err(error.context("standbys and subscriptions"))),
            },
            Err(error) => (None, None, Err(error)),
        };
        let input = self.input.clone();
        let server = out.schedule.key.clone();
        let refused = out
            .with_states(move |states| rules::hand_out(&input, &server, (listing.as_ref(), replicas.as_ref()), states))
            .await?;
        for (pipeline, problem) in refused {
            self.warnings.warn(|| format!("{}: {pipeline} is left out: {problem}", out.schedule.input));
        }
        outcome
    }

    fn assess(slots: &Slots, at: Freshness, expected: &Expectations, detail: &mut PostgresDetail) -> Assessment {
        if !at.is_stale() {
            detail.add(slots.views());
            detail.add_replicas(slots.standby_views(), slots.subscription_views());
        }
        slots.assess(at, expected)
    }
}

impl Postgres {
    /// Their positions are read after the head, so they can only seem a moment less behind than they were.
    async fn read_replicas(&mut self, listing: &SlotListing) -> anyhow::Result<Replicas> {
        let (input, mut replicas) = (&self.input, Replicas::default());
        if !(input.standbys.is_empty() && input.slots.is_empty() && input.has_rules()) {
            replicas.standbys = self.reader.json(standby::sample::QUERY).await?;
        }
        // A standby lists its primary's subscriptions, and runs none of them.
        let has_them = listing.version >= subscription::sample::FIRST_VERSION && !listing.is_standby;
        if !input.subscriptions.is_empty() || has_them && !input.has_rules() {
            anyhow::ensure!(
                has_them,
                PollError::new(
                    ErrorClass::Config,
                    "subscriptions can be watched only on a primary, of PostgreSQL 15 or later"
                )
            );
            replicas.subscriptions = self.reader.json(subscription::sample::QUERY).await?;
        }
        Ok(replicas)
    }
}
