//! A standby in the report.

use serde::{Deserialize, Serialize};

use super::Standby;
use super::link::Holder;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StandbyView {
    pub name: String,
    pub connections: usize,
    /// The rest is of the slowest of them.
    pub address: Option<String>,
    pub sync_state: Option<String>,
    pub lag_bytes: Option<u64>,
    pub sender_seconds: Option<f64>,
    pub link_seconds: Option<f64>,
    pub disk_seconds: Option<f64>,
    pub applier_seconds: Option<f64>,
    /// The holder with the largest part of the lag.
    pub held_by: Option<Holder>,
}

impl StandbyView {
    pub fn of(name: &str, standby: &Standby) -> StandbyView {
        let link = standby.slowest_link().filter(|_| !standby.is_hidden());
        let part = |holder: Holder| link.map(|link| link.parts()[holder as usize].as_secs_f64());
        StandbyView {
            name: name.to_owned(),
            connections: standby.links.len(),
            address: link.and_then(|link| link.sample.address.clone()),
            sync_state: link.and_then(|link| link.sample.sync_state.clone()),
            lag_bytes: standby.replayed.positions().backlog().filter(|_| !standby.is_lost() && !standby.is_hidden()),
            sender_seconds: part(Holder::Sender),
            link_seconds: part(Holder::Link),
            disk_seconds: part(Holder::Disk),
            applier_seconds: part(Holder::Applier),
            held_by: link.and_then(|link| link.slowest()),
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = (&'static str, Option<f64>)> {
        let seconds = [self.sender_seconds, self.link_seconds, self.disk_seconds, self.applier_seconds];
        Holder::ALL.into_iter().map(Into::into).zip(seconds)
    }
}
