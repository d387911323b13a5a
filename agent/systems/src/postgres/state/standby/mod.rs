//! A physical standby, as its primary sees it. The lag comes from positions: the server's own `replay_lag` stands
//! still in a stall.

mod link;
pub mod role;
pub mod sample;
#[cfg(test)]
mod tests;
pub mod view;

use std::time::Duration;

use lagline_core::words::{bytes, counted, duration, seconds};
use lagline_core::{
    Backlog, Basis, Bottleneck, Cause, Cursor, ErrorClass, Evidence, Expectations, Fault, Fences, LagWords, Liveness,
    NORMAL_LAG, Opinion, REPORT_WITHIN, Reading, Setting, Side, Symptom, Threshold, Time, Verdict, Wait, judge,
};
use serde::{Deserialize, Serialize};

use self::link::{Holder, Link, applied};
use self::role::Role;
use self::sample::{Replay, SenderSample, StandbySample};
use super::trouble::{Trouble, out_of_sight};
use crate::postgres::sample::{Identity, SlotSample, SlotState};

/// A standby replies every 10 seconds, so this is several missed replies.
const GRACE: Duration = Duration::from_secs(30);
/// A connection that has hung is listed beside its successor until `wal_sender_timeout`, which is a minute.
const LASTING: Duration = Duration::from_secs(120);
/// One that has left, and has no slot, is taken for retired after this long.
const MEMORY: Duration = Duration::from_hours(24);

pub const STALL: Threshold = Threshold::stall("A standby is behind, and has replayed nothing.", GRACE);
pub const SILENCE: Threshold = Threshold {
    words: "A standby has not replied.",
    settings: &[Setting::SilentAfter, Setting::StallAfter],
    floor: GRACE,
    ..STALL
};

const LAG: LagWords = LagWords {
    caught_up: "the standby has replayed all of the WAL",
    behind: "the age of the oldest WAL that the standby has not replayed",
    unwatched: "the WAL that it has not replayed was written while the server was not being polled",
};

/// All the connections that go by one name. Standbys that set none are all called `walreceiver`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Standby {
    /// The config asks for it.
    pub needed: bool,
    /// What it last called itself. A rule can match that while only its slot is there.
    pub application: Option<String>,
    pub slot: Option<SlotSample>,
    pub trouble: Trouble,
    links: Vec<Link>,
    is_backing_up: bool,
    /// How many connections it has had for long, and since when it has had its present number.
    usual_links: usize,
    counted_at: Time,
    /// What the slowest connection has applied.
    replayed: Cursor,
    role: Role,
    /// The new primary has not said which of the old one's standbys it is, and this one has not come back.
    may_be_promoted: bool,
    /// The last poll that found it connected, and from where.
    connected_at: Time,
    address: Option<String>,
    /// What the standby's own entry last found, and until when that is believed.
    replay: Replay,
    replay_until: Time,
    #[serde(skip)]
    fences: Fences,
}

impl Standby {
    /// Slots do not outlive a promotion, so one that is gone afterwards was not dropped on purpose.
    pub fn forget_positions(&mut self) {
        self.slot = None;
        self.replayed = Cursor::default();
        self.fences = Fences::default();
    }

    pub fn note_fence(&mut self, head: u64, asked_at: Time) {
        self.fences.note(head, asked_at);
        self.fences.advance(self.applied().unwrap_or(0));
    }

    /// Each standby of its name has replayed all that was written before this moment.
    pub fn replayed_through(&self) -> Time {
        self.applied().map_or(Time::UNKNOWN, |position| self.fences.passed_by(position))
    }

    fn applied(&self) -> Option<u64> {
        applied(&self.slowest_link().filter(|_| self.links.len() >= self.usual_links)?.sample)
    }

    pub fn observe(&mut self, name: &str, found: &[&StandbySample], head: u64, now: Time, unbroken: bool) {
        // A slot that has been made again owes nothing of the old one's wait.
        if self.trouble.is_missed() && !found.is_empty() {
            self.forget_positions();
        }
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
        if self.slot.is_some() || self.needed || !connections().any(SenderSample::is_archiver) {
            self.count(connections().count(), now, unbroken);
        } else if self.replayed.positions().backlog().is_none() {
            // It was counted only because it had yet to reply.
            self.usual_links = 0;
        }
        if let Some(connection) = connections().next() {
            (self.role, self.connected_at, self.address) = (Role::Follower, now, connection.address.clone());
            self.may_be_promoted &= connections().count() < self.usual_links;
        }
        // A slot holds what was flushed, which will do for a standby that has not been seen connected.
        let flushed = self
            .slot
            .as_ref()
            .and_then(|slot| slot.restart)
            .filter(|_| self.replayed.positions().backlog().is_none() && connections().count() == 0);
        if self.replayed.observe(head, connections().filter_map(applied).min().or(flushed), now, unbroken) {
            let unmeant = self.lag(now).lag.map(|lag| lag.saturating_sub(self.replay().delay));
            self.replayed.sample_trend(now, self.replayed.if_watched(unmeant));
        }
        let mut before = std::mem::take(&mut self.links);
        for connection in connections() {
            let known = before.iter().position(|link| link.sample.sender == connection.sender);
            let link = self.links.push_mut(known.map(|index| before.swap_remove(index)).unwrap_or_default());
            link.observe(connection, self.replayed.positions(), now);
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

    pub fn is_listed(&self) -> bool {
        self.slot.is_some() || !self.links.is_empty()
    }

    /// Returns whether it is still remembered. A slot that was dropped outside of trouble was dropped on purpose.
    pub fn note_missing(&mut self, had_slot: bool, now: Time) -> bool {
        let is_dropped = had_slot || self.trouble.is_missed();
        match is_dropped && self.is_judged_here() {
            true => self.trouble.note_absence(now),
            false => self.trouble = Trouble::default(),
        }
        self.needed || self.trouble.is_missed() || !is_dropped && self.usual_links > 0
    }

    /// Takes what a standby says of itself, if it is this one. `replayed` tells it from others of a common name.
    pub fn note_replay(&mut self, server: &Identity, replayed: u64, replay: Replay, until: Time) {
        let application = server.application.as_ref().or(server.cluster_name.as_ref());
        let has_name = match (&self.slot, &server.slot) {
            (Some(ours), Some(theirs)) => ours.name == *theirs,
            (None, None) => self.application.as_deref() == Some(application.map_or("walreceiver", String::as_str)),
            _ => false,
        };
        let is_it = has_name && self.slowest_link().is_some_and(|link| applied(&link.sample) <= Some(replayed));
        if is_it && replay != Replay::default() {
            (self.replay, self.replay_until) = (replay, until.plus(GRACE));
        }
    }

    fn replay(&self) -> Replay {
        if self.polled_at() <= self.replay_until { self.replay } else { Replay::default() }
    }

    /// It is not another server's to speak for, and has not been promoted.
    pub fn is_judged_here(&self) -> bool {
        match self.role {
            Role::Follower | Role::Awaited { .. } => true,
            Role::Orphaned { .. } => self.needed,
            Role::Elsewhere | Role::Promoted => false,
        }
    }

    fn polled_at(&self) -> Time {
        self.replayed.polled_at()
    }

    fn slowest_link(&self) -> Option<&Link> {
        self.links.iter().min_by_key(|link| applied(&link.sample))
    }

    fn lag(&self, now: Time) -> Reading {
        match self.replayed.behind(now) {
            _ if self.is_lost() => Reading::unknown("its slot is lost"),
            _ if self.is_hidden() => Reading::unknown("this role cannot see the standby's positions"),
            _ if self.is_backing_up => Reading::unknown("the standby has yet to be started"),
            _ if (1..self.usual_links).contains(&self.links.len()) => {
                Reading::unknown("one of the standbys of this name has left")
            }
            None => Reading::unknown("the standby has reported no position"),
            Some(behind) => behind.reading(&LAG),
        }
    }

    fn is_lost(&self) -> bool {
        self.slot.as_ref().is_some_and(|slot| slot.state == SlotState::Lost)
    }

    pub fn opinion(&self, name: &str, now: Time, expected: &Expectations) -> Opinion {
        if self.is_promoted() {
            let backlog = Backlog::Empty("has been promoted, and is now the primary".to_owned());
            let lag = Reading::interpolated(Duration::ZERO, "it is the primary");
            return judge(Evidence::new(Some(format!("standby {name}")), backlog, lag), expected);
        }
        if self.is_orphaned() && !self.needed {
            let lag = Reading::unknown("its primary is not polled");
            let plain = Evidence::new(Some(format!("standby {name}")), Backlog::Unproven(String::new()), lag);
            return judge(Evidence { fault: Some(out_of_sight()), ..plain }, expected);
        }
        if !self.is_judged_here() {
            return Opinion::vacant("another server of the cluster speaks for its standby");
        }
        let judged = judge(self.evidence(name), expected);
        let was_behind_before = judged.lag.lag > Some(self.waited() + REPORT_WITHIN);
        Opinion {
            slack: self.replay().delay,
            down_for: was_behind_before.then(|| self.waited()),
            // Under a load, a healthy standby is a little behind at each poll, which must not grow until the next.
            lag: if judged.status.is_down() { self.lag(now) } else { judged.lag },
            cause: judged.cause.map(|cause| cause.about(name)),
            basis: Basis { consumer: !self.is_hidden(), ..judged.basis },
            ..judged
        }
    }

    /// The role may not see its positions.
    fn is_hidden(&self) -> bool {
        self.links.iter().any(|link| link.sample.positions == [None; 4])
    }

    fn evidence(&self, name: &str) -> Evidence {
        let backlog = match self.replayed.positions().backlog() {
            Some(behind) => Backlog::of_bytes(behind, "has replayed everything, and is replying"),
            None => Backlog::Unproven("has reported no position yet".to_owned()),
        };
        let plain = Evidence::new(Some(format!("standby {name}")), backlog, self.lag(self.polled_at()));
        if let Some(fault) = self.fault() {
            return Evidence { fault: Some(fault), ..plain };
        }
        Evidence {
            waits: self.wait().into_iter().collect(),
            liveness: self.liveness(),
            progress: self.replayed.has_just_moved().then(|| "is keeping up".to_owned()),
            slope: self.replayed.slope(),
            ..plain
        }
    }

    fn fault(&self) -> Option<Fault> {
        if self.is_lost() {
            let symptom = Symptom::new("has lost its slot: WAL that it needs has been removed");
            Some(Fault::Terminal(symptom.because(Side::Source, ErrorClass::Missing, "slot_lost")))
        } else if self.is_backing_up {
            Some(Fault::Doubt(Symptom::new("is being made by a base backup")))
        } else if self.is_changing_over() {
            Some(Fault::Doubt(Symptom::new("has yet to follow the new primary")))
        } else if self.is_hidden() && !self.lacks_links() {
            let symptom =
                Symptom::new("is connected, but this role cannot see its positions without pg_read_all_stats");
            Some(Fault::Unseen(symptom.because(Side::Source, ErrorClass::Denied, "missing_privilege")))
        } else {
            None
        }
    }

    fn lacks_links(&self) -> bool {
        self.links.len() < self.usual_links.max(1)
    }

    /// For how long it has replayed nothing, although something was due.
    fn waited(&self) -> Duration {
        let (Replay { delay, is_paused }, wait) = (self.replay(), self.replayed.wait());
        match self.lag(self.polled_at()).lag {
            Some(lag) if !delay.is_zero() && !is_paused => wait.min(lag.saturating_sub(delay)),
            _ => wait,
        }
    }

    fn wait(&self) -> Option<Wait> {
        let (behind, waited) = (Some(self.replayed.backlog()).filter(|behind| *behind > 0)?, self.waited());
        let holder = self.slowest_link().and_then(|link| self.holder_of_stall(link, waited));
        let held = match holder {
            Some(Holder::Applier) if self.replay().is_paused => "; its replay is paused".to_owned(),
            Some(holder) => format!("; it is held up by the {holder}"),
            None => String::new(),
        };
        let phrase = format!("is {} behind, and has replayed nothing for {}{held}", bytes(behind), duration(waited));
        Some(Symptom::new(phrase).caused_by(holder.map(cause_of)).after(waited, &STALL))
    }

    fn liveness(&self) -> Liveness {
        if self.lacks_links() {
            let phrase = match self.links.len() {
                0 => "is not connected".to_owned(),
                links => format!("has {}, and used to have {}", counted(links as u64, "connection"), self.usual_links),
            };
            return Liveness::Absent(Symptom::new(phrase).because(
                Side::Storage,
                ErrorClass::Unreachable,
                "standby_absent",
            ));
        }
        let silence = self.links.iter().map(|link| link.silence(self.polled_at())).max().unwrap_or_default();
        let phrase = format!("has not replied for {}, so it is frozen or the link is cut", duration(silence));
        Liveness::Quiet(Symptom::new(phrase).caused_by(cause_of(Holder::Link)).after(silence, &SILENCE))
    }

    /// A receiver that is frozen fills the socket and so stops the sender too, but it also stops replying.
    fn holder_of_stall(&self, link: &Link, wait: Duration) -> Option<Holder> {
        let has_sent_more = link.sample.positions[0] > link.sample.positions[1];
        let is_mute = link.silence(self.polled_at()) >= wait && has_sent_more;
        if is_mute { Some(Holder::Link) } else { link.slowest() }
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

fn cause_of(stall: Holder) -> Cause {
    match stall {
        Holder::Sender => Cause::found(Some(Side::Source), ErrorClass::Timeout, "sender_stuck"),
        Holder::Link => Cause::found(None, ErrorClass::Timeout, "no_reply"),
        Holder::Disk => Cause::found(Some(Side::Storage), ErrorClass::Timeout, "flush_stuck"),
        Holder::Applier => Cause::found(Some(Side::Storage), ErrorClass::Conflict, "replay_stuck"),
    }
}
