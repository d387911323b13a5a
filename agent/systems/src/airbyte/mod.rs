//! The Airbyte platform, asked through its API. Each connection is a pipeline, and each attempt is a run.

mod api;
mod client;
mod config;
mod job;
#[cfg(any(test, feature = "testing"))]
pub mod platform;
mod roster;
mod schedule;
mod show;
mod state;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use futures_util::{StreamExt, stream};
use lagline_core::{Assessment, ErrorClass, Expectations, Freshness, PipelineId, Side, System};

use self::api::{AirbyteApi, JobHistory};
use self::client::AirbyteClient;
pub use self::config::AirbyteInput;
use self::roster::Roster;
pub use self::show::AirbyteDetail;
pub use self::state::Connection;
use self::state::{ConnectionListing, JobCursor};
use crate::polling::{Outlet, PollError, PolledSystem, Schedule};
use crate::util::clock;

/// Listing connections is hard work for the server, so it is done at every tenth poll.
const POLLS_PER_LISTING: u64 = 10;
const REQUESTS_AT_ONCE: usize = 4;

pub struct Airbyte {
    input: AirbyteInput,
    api: AirbyteApi,
    roster: Roster,
    polls: u64,
    listed_in: Option<u64>,
}

impl PolledSystem for Airbyte {
    const SYSTEM: System = System::AIRBYTE;
    const SIDE: Side = Side::Process;
    const SEES_RUNS: bool = true;

    type Config = AirbyteInput;
    type State = Connection;
    type Detail = AirbyteDetail;

    fn open(input: &AirbyteInput) -> anyhow::Result<(Airbyte, Schedule)> {
        let server = input.url.as_deref().context("`url` is needed")?;
        let api = AirbyteApi { client: AirbyteClient::new(server, input)?, workspaces: input.workspaces.clone() };
        let files = [&input.client_id_file, &input.client_secret_file, &input.ca_file];
        let name = format!("airbyte:{server}");
        let files = files.into_iter().flatten().cloned().collect();
        let mut schedule = Schedule::of_server(name, input.interval.get(), input.timeout.get(), files);
        schedule.namespace.clone_from(&input.namespace);
        let roster = Roster::default();
        Ok((Airbyte { input: input.clone(), api, roster, polls: 0, listed_in: None }, schedule))
    }

    async fn poll(&mut self, out: &mut Outlet<'_, Connection>) -> anyhow::Result<()> {
        self.polls += 1;
        let (changes, is_whole) = self.api.changed_jobs(self.roster.changes_since()).await?;
        let strangers = self.roster.note_changes(changes, is_whole);
        if !strangers.is_empty() || self.listed_in.is_none_or(|poll| self.polls - poll >= POLLS_PER_LISTING) {
            self.listed_in = None;
            self.roster.relist(self.api.connections_with(strangers).await?, &self.input, clock::now());
            self.listed_in = Some(self.polls);
        }
        let cursors = self.hand_out_listing(out).await?;
        let turns = self.roster.take_turns(&cursors, self.polls);
        self.read_jobs(turns, out).await
    }

    fn assess(state: &Connection, at: Freshness, expected: &Expectations, detail: &mut AirbyteDetail) -> Assessment {
        *detail = AirbyteDetail::of(state);
        state.assess(at, expected)
    }
}

impl Airbyte {
    /// Tells each pipeline that its connection is still there, and asks how far its jobs have been read.
    async fn hand_out_listing(
        &mut self,
        out: &mut Outlet<'_, Connection>,
    ) -> anyhow::Result<BTreeMap<PipelineId, JobCursor>> {
        let entries = self.roster.entries.values();
        let listed: Vec<(PipelineId, ConnectionListing, bool)> =
            entries.map(|entry| (entry.pipeline.clone(), entry.listing.clone(), entry.has_failed)).collect();
        let answers = out.with_states(move |states| {
            let names: BTreeSet<&PipelineId> = listed.iter().map(|(pipeline, ..)| pipeline).collect();
            states.retain(|pipeline| names.contains(pipeline));
            let ask = |(pipeline, listing, has_failed): (PipelineId, ConnectionListing, bool)| {
                // One whose jobs cannot be read stays without a present until they can.
                let known = states.get(&pipeline).filter(|_| has_failed).map(|state| Ok(state.cursor()));
                let cursor =
                    known.unwrap_or_else(|| states.update(&pipeline, |state, update| state.list(listing, update)));
                (pipeline, cursor)
            };
            listed.into_iter().map(ask).collect::<Vec<_>>()
        });
        Ok(answers.await?.into_iter().filter_map(|(pipeline, cursor)| Some((pipeline, cursor.ok()?))).collect())
    }

    /// One connection that fails does not hold the others up. After the timeout, the rest wait for the next poll.
    async fn read_jobs(
        &mut self,
        turns: Vec<(String, Option<u64>)>,
        out: &mut Outlet<'_, Connection>,
    ) -> anyhow::Result<()> {
        let Airbyte { api, roster, .. } = self;
        let api = &*api;
        let read = |(id, known): (String, Option<u64>)| async move {
            let history = api.jobs(&id, known).await;
            (id, history)
        };
        let turns = stream::iter(turns).take_until(tokio::time::sleep(out.schedule.timeout));
        let mut replies = std::pin::pin!(turns.map(read).buffer_unordered(REQUESTS_AT_ONCE));
        let mut outcome = Ok(());
        while let Some((id, history)) = replies.next().await {
            roster.note_read(&id, history.is_ok());
            let Some(pipeline) = roster.entries.get(&id).map(|entry| entry.pipeline.clone()) else { continue };
            match history {
                Ok(JobHistory { jobs, has_gap }) => {
                    out.update(&pipeline, move |state, update| state.observe(&jobs, has_gap, update)).await?;
                }
                Err(error) => {
                    // It may have been deleted.
                    self.listed_in = self.listed_in.filter(|_| !is_missing(&error));
                    outcome = outcome.and(Err(error));
                }
            }
        }
        outcome
    }
}

fn is_missing(error: &anyhow::Error) -> bool {
    error.downcast_ref::<PollError>().is_some_and(|it| it.class == ErrorClass::Missing)
}
