//! Postgres: its logical slots, which show any consumer's lag from outside it, its standbys and its subscriptions.

mod catalog;
mod cluster;
mod config;
mod found;
mod names;
mod poll;
mod rights;
mod rules;
mod sample;
mod show;
mod state;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;
use lagline_core::{Assessment, ErrorClass, Expectations, Freshness, REPORT_WITHIN, Side, System, Threshold};

use self::catalog::CatalogReader;
pub use self::config::PostgresInput;
use self::found::{Poll, Replicas};
use self::poll::SlotListing;
pub use self::poll::SlotReader;
use self::sample::catalog::Catalogs;
pub use self::sample::{SlotSample, SlotState, WalKeeping};
pub use self::show::PostgresDetail;
use self::state::standby::sample::ReceiverSample;
use self::state::subscription::skips::UpdateCounter;
pub use self::state::{Holdback, SlotView, Slots};
use self::state::{standby, subscription};
use crate::net::postgres::Dsn;
use crate::polling::{Outlet, PollError, PolledSystem, Schedule, Survey, within};
use crate::util::clock;

pub struct Postgres {
    input: Arc<PostgresInput>,
    reader: SlotReader,
    has_polled: bool,
    catalog_reader: CatalogReader,
    /// They are read once a poll has been handed on, so that they cannot delay it, and go with the next.
    catalogs: Catalogs,
    updates: UpdateCounter,
    /// How the server at an address last streamed, which it no longer shows once it has been promoted.
    receiver: Option<(u64, ReceiverSample)>,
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
        let (input, reader) = (Arc::new(input.clone()), SlotReader::new(dsn));
        let (catalog_reader, catalogs, updates) = Default::default();
        Ok((Postgres { input, reader, has_polled: false, catalog_reader, catalogs, updates, receiver: None }, schedule))
    }

    async fn poll(&mut self, out: &mut Outlet<'_, Slots>) -> anyhow::Result<()> {
        let timeout = out.schedule.timeout;
        let (listing, replicas) = match within(timeout, self.read_slots()).await {
            Ok(mut listing) => {
                let replicas = match self.check_subscriber(&listing, out).await {
                    Ok(()) => within(timeout, self.read_replicas(&mut listing)).await,
                    Err(error) => Err(error),
                };
                (Some(listing), replicas.context("standbys and subscriptions"))
            }
            Err(error) => (None, Err(error)),
        };
        let (replicas, outcome) = match replicas {
            Ok(replicas) => (Some(replicas), Ok(())),
            Err(error) => (None, Err(error)),
        };
        let (input, entry) = (self.input.clone(), out.schedule.key.clone());
        let now = clock::now();
        let valid_until = now.plus(out.schedule.valid_for().max(REPORT_WITHIN));
        let is_first = !std::mem::replace(&mut self.has_polled, true);
        let catalogs = std::mem::take(&mut self.catalogs);
        let handed_out = out.with_states(move |states| {
            let (input, entry, catalogs) = (&*input, &*entry, &catalogs);
            let (found, replicas) = (listing.as_ref(), replicas.as_ref());
            let poll = Poll { input, entry, listing: found, replicas, catalogs, now, valid_until, is_first };
            let survey = rules::hand_out(&poll, states);
            let wanted = rules::watched_databases(&poll);
            (survey, listing.map(|listing| (listing, wanted)))
        });
        let (survey, to_read) = handed_out.await?;
        out.survey = survey;
        if let Some((listing, wanted)) = to_read {
            self.catalogs = self.catalog_reader.read(&mut self.reader, &listing, &wanted, timeout).await;
        }
        outcome
    }

    async fn ask_rights(&mut self, failure: Option<&PollError>, survey: &mut Survey) {
        rights::ask(&mut self.reader, &self.catalogs, failure, survey).await;
    }

    fn assess(slots: &Slots, at: Freshness, expected: &Expectations, detail: &mut PostgresDetail) -> Assessment {
        if !at.is_stale() {
            detail.add(slots.views());
            detail.add_filtered(slots.filtered_tables());
            detail.add_replicas(slots.standby_views(), slots.subscription_views());
        }
        slots.assess(at, expected)
    }
}

impl Postgres {
    async fn read_slots(&mut self) -> anyhow::Result<SlotListing> {
        let mut listing = self.reader.read_what_is_shown().await?;
        if listing.version >= 140_000 && listing.slots.iter().any(|slot| slot.active) {
            let spills: BTreeMap<String, u64> = self.reader.optional_json(poll::SPILLS).await?.unwrap_or_default();
            listing.slots.iter_mut().for_each(|slot| slot.spilled_bytes = spills.get(&slot.name).copied());
        }
        Ok(listing)
    }

    /// Rules for subscriptions may be given to each member of a cluster, as long as one of those is its primary.
    async fn check_subscriber(&self, listing: &SlotListing, out: &mut Outlet<'_, Slots>) -> anyhow::Result<()> {
        let server = listing.server;
        if self.input.subscriptions.is_empty() {
            return Ok(());
        }
        let has_primary = !server.is_standby
            || !self.has_polled
            || out.with_states(move |states| cluster::has_primary(states, server.cluster)).await?;
        let message = "subscriptions can be watched only on a primary, of PostgreSQL 15 or later";
        anyhow::ensure!(
            has_primary && listing.version >= subscription::sample::FIRST_VERSION,
            PollError::new(ErrorClass::Config, message)
        );
        Ok(())
    }

    /// Their positions are read after the head, so they can only seem a moment less behind than they were.
    async fn read_replicas(&mut self, listing: &mut SlotListing) -> anyhow::Result<Replicas> {
        let (input, mut replicas) = (&self.input, Replicas::default());
        if !(input.standbys.is_empty() && input.slots.is_empty() && input.has_rules()) {
            replicas.standbys = self.reader.json(standby::sample::QUERY).await?;
        }
        // A standby lists its primary's subscriptions, and runs none of them.
        let has_them = listing.version >= subscription::sample::FIRST_VERSION && !listing.server.is_standby;
        if has_them && !(input.subscriptions.is_empty() && input.has_rules()) {
            replicas.subscriptions = self.reader.json(subscription::sample::QUERY).await?;
            self.updates.explain(&mut replicas.subscriptions, listing.server.history);
        } else if !listing.server.is_standby {
            replicas.unasked_subscriptions =
                self.reader.optional_json(poll::SUBSCRIPTION_NAMES).await?.unwrap_or_default();
        }
        self.receiver.take_if(|(address, _)| *address != listing.server.address);
        // One that shows no received position does not stream, or is not of a kind that has a receiver.
        if listing.server.received > 0
            && let Some(own) = self.reader.optional_json::<ReceiverSample>(standby::sample::OF_ITSELF).await?
        {
            replicas.replay = Some(own.replay());
            if own.application.is_some() {
                self.receiver = Some((listing.server.address, own));
            }
        }
        if let Some((_, own)) = &self.receiver {
            (listing.identity.slot, listing.identity.application) = (own.slot.clone(), own.application.clone());
        }
        Ok(replicas)
    }
}
