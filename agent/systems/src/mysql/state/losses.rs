//! The ways in which a replica comes to differ from its source while it keeps up.

use std::time::Duration;

use lagline_core::{Finding, Loss, Sign, Time, rise};
use serde::{Deserialize, Serialize};

use crate::mysql::sample::{Channel, GtidSet, Head, Resumption, Role, Sighting, ThreadState};

/// More than this between two polls is a replica that is being seeded afresh.
const MOST_SKIPPED_BY_HAND: u64 = 10;
const DOUBTED_FOR: Duration = Duration::from_hours(24);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LossWatch {
    counter_set: Option<String>,
    skipped_errors: u64,
    /// How many transactions of its own its source lacked, when they were last compared.
    errant: u64,
    compared_at: Time,
    /// When it went on after a failure, if nothing shows how.
    doubted_at: Time,
    /// A sign has been given since it last failed.
    has_skipped: bool,
    /// As of the poll before, since the source is read at the same moment.
    #[serde(skip)]
    own_writes: Option<GtidSet>,
}

impl LossWatch {
    /// `before` is the replica's role at the poll before, and `since` the moment up to which it is known to have all.
    pub fn observe(&mut self, before: &Role, found: &Sighting, since: Time, now: Time) -> Vec<Sign> {
        let own_writes = std::mem::replace(&mut self.own_writes, found.own_writes.clone());
        let Role::Following(channel) = &found.role else { return Vec::new() };
        let has_skipped = self.note_counters(found) | shows_skip(before, channel, found);
        self.has_skipped |= has_skipped;
        if let Some(resumption) = found.skips.resumption {
            // Without GTIDs only the counter skips, as it does in MariaDB.
            let is_cleared = found.skips.counter_set.as_deref() == Some("") && !channel.has_mysql_gtids;
            let is_unseen = resumption == Resumption::Unseen && !is_cleared && !std::mem::take(&mut self.has_skipped);
            self.doubted_at = if is_unseen { now } else { self.doubted_at };
        }
        let skipped = has_skipped.then(|| Sign::new(Loss::TransactionSkipped, &found.address, since));
        let compared =
            own_writes.zip(found.head.as_ref().ok()).filter(|_| channel.receiver.state == ThreadState::Running);
        let errant = compared.and_then(|(own, source)| self.note_errant(&own, source, now));
        skipped.into_iter().chain(errant.map(|since| Sign::new(Loss::OwnTransactions, &found.address, since))).collect()
    }

    fn note_counters(&mut self, found: &Sighting) -> bool {
        let before = found.skips.counter_set.clone().and_then(|now| self.counter_set.replace(now));
        let is_set = before.is_some() && before != self.counter_set && self.counter_set.as_deref() != Some("");
        let errors = found.skips.skipped_errors.map(|now| rise(std::mem::replace(&mut self.skipped_errors, now), now));
        is_set || errors > Some(0)
    }

    /// If there are new ones, returns from when they are.
    fn note_errant(&mut self, own: &GtidSet, source: &Head, now: Time) -> Option<Time> {
        let errant = own.count() - own.count_shared_with(&source.by_writer);
        let since = std::mem::replace(&mut self.compared_at, now);
        (errant > std::mem::replace(&mut self.errant, errant)).then_some(since)
    }

    pub fn finding(&self, address: &str, now: Time) -> Option<Finding> {
        now.since(self.doubted_at).filter(|age| *age < DOUBTED_FOR).map(|_| {
            let message = "Its applier failed and then went on, and lagline cannot tell whether the transaction was \
                skipped. That shows in the replica's binlog, if it logs what it applies and lagline may read that.";
            Finding::new("skip_unseen", address, message)
        })
    }
}

fn shows_skip(before: &Role, channel: &Channel, found: &Sighting) -> bool {
    let Role::Following(before) = before else { return false };
    let is_at_rest = |it: &Channel| it.applier.state != ThreadState::Running && it.applied_to == channel.applied_to;
    let applied =
        |it: &Channel| Some(it.gtids.as_ref()?.applied.count_shared_with(&found.head.as_ref().ok()?.executed));
    let gained = applied(channel).zip(applied(before)).map_or(0, |(now, then)| now.saturating_sub(then));
    // An applier that has not moved cannot have applied them.
    let has_gained = is_at_rest(before) && is_at_rest(channel) && (1..=MOST_SKIPPED_BY_HAND).contains(&gained);
    has_gained || channel.is_skipping && !before.is_skipping || found.skips.resumption == Some(Resumption::Skipped)
}
