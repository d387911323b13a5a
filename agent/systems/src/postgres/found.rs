//! What one poll of one entry has found, before it is given to pipelines.

use lagline_core::Time;

use super::config::PostgresInput;
use super::poll::SlotListing;
use super::sample::catalog::Catalogs;
use super::state::standby::sample::{Replay, StandbySample};
use super::state::subscription::sample::SubscriptionSample;

/// One poll of one entry. A part that failed is `None`.
pub struct Poll<'a> {
    pub input: &'a PostgresInput,
    /// The key of its schedule, which names its server.
    pub entry: &'a str,
    pub listing: Option<&'a SlotListing>,
    pub replicas: Option<&'a Replicas>,
    /// Those that were read after the poll before.
    pub catalogs: &'a Catalogs,
    pub now: Time,
    /// Until when other entries may believe what it tells them.
    pub valid_until: Time,
    /// The other entries may not have been polled yet.
    pub is_first: bool,
}

/// What a poll found, besides the logical slots.
#[derive(Default)]
pub struct Replicas {
    pub standbys: Vec<StandbySample>,
    pub subscriptions: Vec<SubscriptionSample>,
    /// The names of those that it has, if they were not asked about.
    pub unasked_subscriptions: Vec<String>,
    /// The server's own, if it is a standby.
    pub replay: Option<Replay>,
}
