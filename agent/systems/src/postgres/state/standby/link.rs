//! One connection to a standby, and which part of it holds the lag.

use std::time::Duration;

use lagline_core::{Behind, Positions, Time, Verdict};
use serde::{Deserialize, Serialize};

use super::sample::SenderSample;

/// The legs that WAL passes, in order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Holder {
    Sender,
    Link,
    Disk,
    Applier,
}

impl Holder {
    pub const ALL: [Holder; 4] = [Holder::Sender, Holder::Link, Holder::Disk, Holder::Applier];

    pub fn verdict(self) -> Verdict {
        match self {
            Holder::Sender | Holder::Link => Verdict::Source,
            Holder::Disk | Holder::Applier => Verdict::Storage,
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Link {
    pub sample: SenderSample,
    /// The poll that first showed its last reply.
    replied_at: Time,
    /// The age of the oldest WAL that had not passed each holder, at the last poll.
    ages: [Duration; 4],
}

impl Link {
    /// `heads` has the present head.
    pub fn observe(&mut self, found: &SenderSample, heads: &Positions, now: Time) {
        let said = |sample: &SenderSample| (sample.reply_time.clone(), sample.positions[1..].to_vec());
        if said(found) != said(&self.sample) || self.replied_at == Time::UNKNOWN {
            self.replied_at = now;
        }
        self.sample = found.clone();
        let mut oldest = Duration::ZERO;
        for (age, position) in self.ages.iter_mut().zip(passed(found)) {
            let behind = position.and_then(|position| heads.behind_at(position, now));
            if let Some(Behind::By(waited) | Behind::AtLeast(waited)) = behind {
                oldest = oldest.max(waited);
            }
            *age = oldest;
        }
    }

    pub fn silence(&self, now: Time) -> Duration {
        now.elapsed(self.replied_at)
    }

    /// Each holder's part of the lag.
    pub fn parts(&self) -> [Duration; 4] {
        let [sent, written, flushed, replayed] = self.ages;
        [sent, written.saturating_sub(sent), flushed.saturating_sub(written), replayed.saturating_sub(flushed)]
    }

    pub fn slowest(&self) -> Option<Holder> {
        let parts = Holder::ALL.into_iter().zip(self.parts()).filter(|(_, part)| !part.is_zero());
        parts.max_by_key(|(_, part)| *part).map(|(holder, _)| holder)
    }
}

/// An archiver, such as `pg_receivewal`, replays nothing and flushes only whole segments, so writing is its last holder.
fn passed(sample: &SenderSample) -> [Option<u64>; 4] {
    match sample.positions {
        [sent, written, _, None] => [sent, written, written, written],
        all => all,
    }
}

/// What has passed the last holder.
pub fn applied(sample: &SenderSample) -> Option<u64> {
    passed(sample)[3]
}
