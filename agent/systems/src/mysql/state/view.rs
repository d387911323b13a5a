//! A replica in the report, and the parts of its lag.

use std::time::Duration;

use lagline_core::words::duration;
use lagline_core::{Behind, Bottleneck, NORMAL_LAG, Verdict};
use serde::{Deserialize, Serialize};

use super::Replica;
use crate::mysql::sample::Thread;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReplicaView {
    pub address: String,
    pub receiver: Thread,
    pub applier: Thread,
    pub lag_transactions: Option<u64>,
    pub link_seconds: Option<f64>,
    pub delay_seconds: Option<f64>,
    pub applier_seconds: Option<f64>,
}

/// They add up to the lag.
#[derive(Clone, Copy)]
struct Parts {
    link: Duration,
    /// As much as the configured delay explains.
    delay: Duration,
    applier: Duration,
}

impl ReplicaView {
    pub fn threads(&self) -> [(&'static str, Thread); 2] {
        [("receiver", self.receiver), ("applier", self.applier)]
    }

    pub fn parts(&self) -> [(&'static str, Option<f64>); 3] {
        [("link", self.link_seconds), ("delay", self.delay_seconds), ("applier", self.applier_seconds)]
    }
}

impl Replica {
    /// `None` unless it was seen to follow a source.
    pub fn view(&self) -> Option<ReplicaView> {
        let (channel, parts) = (self.channel()?, self.parts());
        Some(ReplicaView {
            address: self.address.clone(),
            receiver: channel.receiver,
            applier: channel.applier,
            lag_transactions: self.transactions_owed(),
            link_seconds: parts.map(|parts| parts.link.as_secs_f64()),
            delay_seconds: parts.map(|parts| parts.delay.as_secs_f64()),
            applier_seconds: parts.map(|parts| parts.applier.as_secs_f64()),
        })
    }

    pub fn bottleneck(&self) -> Option<Bottleneck> {
        let Parts { link, applier, .. } = self.parts()?;
        let (verdict, holder, part) =
            if link > applier { (Verdict::Source, "link", link) } else { (Verdict::Storage, "applier", applier) };
        Some(match part > NORMAL_LAG {
            true => Bottleneck::new(verdict, format!("the {holder} holds {} of the replica's lag", duration(part))),
            false => Bottleneck::new(Verdict::None, "neither the link nor the applier holds a lag that stands out"),
        })
    }

    fn parts(&self) -> Option<Parts> {
        let age = |behind| if let Behind::By(age) | Behind::AtLeast(age) = behind { age } else { Duration::ZERO };
        let lag = age(self.behind(self.last.at)?);
        let link = age(self.applied.positions().behind_at(self.link.position(), self.last.at)?).min(lag);
        let delay = self.delay().saturating_sub(link).min(lag - link);
        Some(Parts { link, delay, applier: lag - link - delay })
    }
}
