//! A physical standby, as its primary sees it. The lag comes from positions: the server's own `replay_lag` stands
//! still in a stall.

mod link;
pub mod sample;
#[cfg(test)]
mod tests;
pub mod view;

use std::time::Duration;

use lagline_core::words::{bytes, counted, duration, seconds};
use lagline_core::{
    Behind, Bottleneck, Cause, ErrorClass, Expectations, NORMAL_LAG, PolledStatus, Positions, Quality, Reading, Side,
    Status, Time, Trend, Verdict,
};
use serde::{Deserialize, Serialize};

use self::link::{Holder, Link, applied};
use self::sample::{SenderSample, StandbySample};
use crate::postgres::sample::{SlotSample, SlotState};

/// A standby replies every 10 seconds, so this is several missed replies.
const GRACE: Duration = Duration::from_secs(30);
/// A connection that has hung is listed beside its successor until `wal_sender_timeout`, which is a minute.
const LASTING: Duration = Duration::from_secs(120);
/// One that has left, and has no slot, is taken for retired after this long.
const MEMORY: Duration = Duration::from_hours(24);

/// All the connections that go by one name. Standbys that set none are all called `walreceiver`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Standby {
    /// The config asks for it.
    pub needed: bool,
    /// What it last called itself. A rule can match that while only its slot is there.
    pub application: Option<String>,
    pub slot: Option<SlotSample>,
    links: Vec<Link>,
    is_backing_up: bool,
    /// How many connections it has had for long, and since when it has had its present number.
    usual_links: usize,
    counted_at: Time,
    /// Its committed position is what the slowest connection has applied.
    positions: Positions,
    /// When that last moved, or had nothing to wait for.
    unblocked_at: Time,
    moved_at: Time,
    trend: Trend,
}

impl Standby {
    /// Slots do not outlive a promotion, so one that is gone afterwards was not dropped on purpose.
    pub fn forget_positions(&mut self) {
        self.slot = None;
        self.positions = Positions::default();
        self.trend.clear();
    }

    pub fn observe(&mut self, name: &str, found: &[&StandbySample], head: u64, now: Time, unbroken: bool) {
        self.application = found.iter().find_map(|it| it.application.clone()).or(self.application.take());
        self.slot = found.iter().find(|it| it.slot.is_some()).map(|it| SlotSample {
            name: name.to_owned(),
            active: it.connection.is_some(),
            state: it.slot_state.unwrap_or_default(),
            confirmed: it.restart,
            restart: it.restart,
            safe_wal_bytes: it.safe_wal_bytes,
            ..SlotSample::default()
        });
        let connections = || found.iter().flat_map(|it| &it.connection);
        self.is_backing_up = found.iter().any(|it| it.is_backing_up);
        // Without a slot, an archiver may well be someone's one-off.
        let is_archiver = |it: &SenderSample| matches!(it.positions, [Some(_), _, _, None]);
        if self.slot.is_some() || self.needed || !connections().any(is_archiver) {
            self.count(connections().count(), now, unbroken);
        }
        if !unbroken {
            self.positions.note_blind_spot();
        }
        // A slot holds what was flushed, which will do for a standby that has not been seen connected.
        let flushed = self
            .slot
            .as_ref()
            .and_then(|slot| slot.restart)
            .filter(|_| self.positions.backlog().is_none() && connections().count() == 0);
        let was_waiting = self.backlog() > 0;
        let moved = self.positions.observe(Some(head), connections().filter_map(applied).min().or(flushed), now);
        if moved || !was_waiting || self.backlog() == 0 {
            self.unblocked_at = now;
        }
        if moved {
            self.moved_at = now;
            self.trend.sample(now, self.lag(now).lag.unwrap_or_default());
        }
        let mut before = std::mem::take(&mut self.links);
        for connection in connections() {
            let known = before.iter().position(|link| link.sample.sender == connection.sender);
            let link = self.links.push_mut(known.map(|index| before.swap_remove(index)).unwrap_or_default());
            link.observe(connection, &self.positions, now);
        }
    }

    fn count(&mut self, links: usize, now: Time, unbroken: bool) {
        if links != self.links.len() || self.counted_at == Time::UNKNOWN || !unbroken && links > self.usual_links {
            self.counted_at = now;
        }
        self.usual_links = match now.elapsed(self.counted_at) {
            held_for if held_for >= MEMORY => links,
            held_for if held_for >= LASTING => self.usual_links.max(links),
            _ => self.usual_links.max(links.min(1)),
        };
    }

    /// Nothing is left of it, and nothing asks for it. A slot that was dropped was dropped on purpose.
    pub fn is_over(&self, had_slot: bool) -> bool {
        !self.needed && self.links.is_empty() && self.slot.is_none() && (had_slot || self.usual_links == 0)
    }

    fn backlog(&self) -> u64 {
        self.positions.backlog().unwrap_or(0)
    }

    fn polled_at(&self) -> Time {
        self.positions.head_at()
    }

    fn slowest_link(&self) -> Option<&Link> {
        self.links.iter().min_by_key(|link| applied(&link.sample))
    }

    fn lag(&self, now: Time) -> Reading {
        let known = |lag, quality, reason| Reading { lag: Some(lag), quality, reason };
        match self.positions.behind(now) {
            _ if self.is_lost() => Reading::unknown("its slot is lost"),
            _ if self.is_backing_up => Reading::unknown("the standby has yet to be started"),
            _ if (1..self.usual_links).contains(&self.links.len()) => {
                Reading::unknown("one of the standbys of this name has left")
            }
            None => Reading::unknown("the standby has reported no position"),
            Some(Behind::No) => known(Duration::ZERO, Quality::Interpolated, "the standby has replayed all of the WAL"),
            Some(Behind::By(lag)) => {
                known(lag, Quality::Interpolated, "the age of the oldest WAL that the standby has not replayed")
            }
            Some(Behind::AtLeast(lag)) => known(
                lag,
                Quality::LowerBound,
                "the WAL that it has not replayed was written while the server was not being polled",
            ),
        }
    }

    fn is_lost(&self) -> bool {
        self.slot.as_ref().is_some_and(|slot| slot.state == SlotState::Lost)
    }

    pub fn judge(&self, name: &str, now: Time, expected: &Expectations) -> (PolledStatus, Option<Cause>) {
        let patience = expected.stall_after.unwrap_or(GRACE);
        let slope = self.trend.slope().filter(|_| self.backlog() > 0);
        let (status, what, cause) = self.trouble(patience).unwrap_or_else(|| {
            let (status, what) = self.health(slope);
            (status, what, None)
        });
        // Under a load, a healthy standby is a little behind at each poll, which must not grow until the next.
        let lag = self.lag(if status.is_down() { now } else { self.polled_at() });
        let cause = cause.map(|(side, class, code): Explanation| Cause::found(side, class, code).about(name));
        let status = PolledStatus::new(status, format!("standby {name} {what}"), lag);
        (PolledStatus { slope, sees_consumer: !self.is_hidden(), ..status }, cause)
    }

    /// The role may not see its positions.
    fn is_hidden(&self) -> bool {
        self.links.iter().any(|link| link.sample.positions == [None; 4])
    }

    fn trouble(&self, patience: Duration) -> Option<(Status, String, Option<Explanation>)> {
        const NO_REPLY: Explanation = (None, ErrorClass::Timeout, "no_reply");
        let (now, behind) = (self.polled_at(), bytes(self.backlog()));
        let wait = now.elapsed(self.unblocked_at);
        let is_stuck = self.backlog() > 0 && wait > patience;
        let stuck_or_silent = if is_stuck { Status::Stalled } else { Status::Silent };
        let silence = self.links.iter().map(|link| link.silence(now)).max().unwrap_or_default();
        Some(if self.is_lost() {
            let what = "has lost its slot: WAL that it needs has been removed".to_owned();
            (Status::Failed, what, Some((Some(Side::Source), ErrorClass::Missing, "slot_lost")))
        } else if self.is_backing_up {
            (Status::Unknown, "is being made by a base backup".to_owned(), None)
        } else if self.links.len() < self.usual_links.max(1) {
            let what = match self.links.len() {
                0 => "is not connected".to_owned(),
                links => format!("has {}, and used to have {}", counted(links as u64, "connection"), self.usual_links),
            };
            (stuck_or_silent, what, Some((Some(Side::Storage), ErrorClass::Unreachable, "standby_absent")))
        } else if self.is_hidden() {
            (Status::Unknown, "is connected, but this role cannot see its positions".to_owned(), None)
        } else if silence > patience.max(GRACE) {
            (
                stuck_or_silent,
                format!("has not replied for {}, so it is frozen or the link is cut", duration(silence)),
                Some(NO_REPLY),
            )
        } else if is_stuck {
            let holder = self.slowest_link().and_then(|link| self.holder_of_stall(link, wait))?;
            let cause = match holder {
                Holder::Sender => (Some(Side::Source), ErrorClass::Timeout, "sender_stuck"),
                Holder::Link => NO_REPLY,
                Holder::Disk => (Some(Side::Storage), ErrorClass::Timeout, "flush_stuck"),
                Holder::Applier => (Some(Side::Storage), ErrorClass::Conflict, "replay_stuck"),
            };
            let what = format!(
                "is {behind} behind, and has replayed nothing for {}; it is held up by the {holder}",
                duration(wait)
            );
            (Status::Stalled, what, Some(cause))
        } else {
            return None;
        })
    }

    /// A receiver that is frozen fills the socket and so stops the sender too, but it also stops replying.
    fn holder_of_stall(&self, link: &Link, wait: Duration) -> Option<Holder> {
        let has_sent_more = link.sample.positions[0] > link.sample.positions[1];
        let is_mute = link.silence(self.polled_at()) >= wait && has_sent_more;
        if is_mute { Some(Holder::Link) } else { link.slowest() }
    }

    fn health(&self, slope: Option<f64>) -> (Status, String) {
        let behind = bytes(self.backlog());
        let is_busy = self.polled_at().since(self.moved_at).is_some_and(|rest| rest <= GRACE / 2);
        match slope {
            _ if self.positions.backlog().is_none() => (Status::Unknown, "has reported no position yet".to_owned()),
            _ if self.backlog() == 0 && is_busy => (Status::Ok, "is keeping up".to_owned()),
            _ if self.backlog() == 0 => (Status::Idle, "has replayed everything, and is replying".to_owned()),
            Some(slope) if slope > 0.0 => (Status::FallingBehind, format!("is {behind} behind, and its lag is rising")),
            Some(_) => (Status::CatchingUp, format!("is {behind} behind, and its lag is falling")),
            None => (Status::Ok, format!("is {behind} behind")),
        }
    }

    /// The parts are shares of the lag, and not of busy time.
    pub fn bottleneck(&self, name: &str) -> Option<Bottleneck> {
        let link = self.slowest_link().filter(|_| !self.is_hidden())?;
        let lag: Duration = link.parts().iter().sum();
        let Some(holder) = link.slowest().filter(|_| lag > NORMAL_LAG) else {
            return Some(Bottleneck::new(Verdict::None, format!("standby {name} is under 2s behind")));
        };
        let part = link.parts()[holder as usize].as_secs_f64();
        let evidence = format!("the {holder} holds {} of standby {name}'s lag of {}", seconds(part), duration(lag));
        Some(Bottleneck::new(holder.verdict(), evidence))
    }
}

/// A cause's side, class and code.
type Explanation = (Option<Side>, ErrorClass, &'static str);
