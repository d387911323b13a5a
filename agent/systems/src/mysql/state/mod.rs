//! What is remembered of one replica: where it stands behind its source's head, and which of its threads is waiting.

mod evidence;
mod losses;
mod stage;
mod view;

use std::time::Duration;

use lagline_core::{Behind, Cursor, Fences, Finding, LagWords, PollFailure, Proof, Reading, Sign, Time};
use serde::{Deserialize, Serialize};

pub use self::evidence::THRESHOLDS;
use self::losses::LossWatch;
use self::stage::Stage;
pub use self::view::ReplicaView;
use super::sample::{Activity, BinlogPosition, Channel, Head, Role, Sighting, ThreadState};

const LAG: LagWords = LagWords {
    caught_up: "the replica has applied all that its source has written",
    behind: "the age of the oldest transaction that the replica has not applied",
    unwatched: "what it has not applied was written while the source was not being polled",
};

/// What positions are counted in.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
enum Scale {
    /// The source's transactions. Their count goes on through a switchover.
    #[default]
    Transactions,
    /// The binlog of this server.
    Binlog(String),
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Replica {
    address: String,
    has_stand_in: bool,
    scale: Scale,
    applied: Cursor,
    /// From the source's head to what it has received.
    link: Stage,
    /// From there to what it has applied.
    applier: Stage,
    /// The poll since which it has had a thread that is not running, or none at all.
    interrupted_since: Time,
    losses: LossWatch,
    /// It has applied all that was written before this moment.
    applied_through: Time,
    #[serde(skip)]
    fences: Fences,
    #[serde(skip)]
    last: LastPoll,
}

/// It is not saved: after a restart nothing is known until the next poll.
#[derive(Debug, Default)]
struct LastPoll {
    at: Time,
    role: Role,
    is_relayed: bool,
    /// Its source has been reset or restored, so their positions cannot be compared.
    is_ahead: bool,
    own_failure: Option<PollFailure>,
    source_failure: Option<PollFailure>,
    /// When it was last seen to get further in its source's binlog, which shows even while that cannot be polled.
    applied_at: Time,
    blocked_at: Time,
    /// The polls in a row that have found its applier at work.
    polls_at_work: u32,
    /// From before either server was asked.
    began: Time,
}

impl Replica {
    pub fn has_stand_in(&self) -> bool {
        self.has_stand_in
    }

    /// Returns the signs of new losses.
    pub fn observe(&mut self, found: Sighting, began: Time, now: Time, unbroken: bool) -> Vec<Sign> {
        if found.address != self.address || matches!(found.role, Role::Promoted) {
            *self = Replica { address: found.address.clone(), ..Replica::default() };
        }
        self.last.began = began;
        let signs = self.losses.observe(&self.last.role, &found, self.applied_through, now);
        self.follow(found, now, unbroken);
        signs
    }

    pub fn proof(&self) -> Proof {
        Proof::committed(match self.last.role {
            Role::Promoted => self.last.began,
            Role::Following(_) if !self.last.is_relayed && !self.last.is_ahead => self.applied_through,
            _ => Time::UNKNOWN,
        })
    }

    pub fn findings(&self, now: Time) -> Vec<Finding> {
        Vec::from_iter(self.losses.finding(&self.address, now))
    }

    fn follow(&mut self, Sighting { is_stand_in, role, head, is_relayed, .. }: Sighting, now: Time, unbroken: bool) {
        let unbroken = unbroken && self.last.source_failure.is_none() && !self.last.is_ahead;
        let before = std::mem::replace(&mut self.last.role, role);
        (self.has_stand_in, self.last.at, self.last.is_relayed) = (is_stand_in, now, is_relayed);
        let own_failure = if let Role::Away(failure) = &self.last.role { Err(failure.clone()) } else { Ok(()) };
        PollFailure::note(&mut self.last.own_failure, own_failure, now);
        self.follow_threads(&before, now);
        let Some(head) = PollFailure::note(&mut self.last.source_failure, head, now) else { return };
        // A replica is read after its source, so only its position of the poll before can prove that.
        self.last.is_ahead = match (&before, self.channel()) {
            (Role::Following(before), Some(channel)) => before.is_ahead_of(&head) && channel.is_ahead_of(&head),
            _ => false,
        };
        if !self.last.is_ahead {
            self.follow_positions(&head, now, unbroken);
        }
    }

    fn follow_threads(&mut self, before: &Role, now: Time) {
        let is_running =
            |channel: &Channel| [channel.receiver, channel.applier].map(|it| it.state) == [ThreadState::Running; 2];
        match &self.last.role {
            Role::Following(channel) if is_running(channel) => self.interrupted_since = Time::UNKNOWN,
            Role::Following(_) | Role::Detached if self.interrupted_since == Time::UNKNOWN => {
                self.interrupted_since = now;
            }
            _ => {}
        }
        let (Role::Following(before), Role::Following(channel)) = (before, &self.last.role) else { return };
        let has_passed = |old: Option<BinlogPosition>, new| old.is_some() && new > old;
        // A large transaction counts as received only once it is whole.
        if has_passed(before.received_to, channel.received_to) {
            self.link.restart_wait(now);
        }
        if has_passed(before.applied_to, channel.applied_to) {
            self.last.applied_at = now;
        }
        if channel.activity == Activity::Blocked {
            self.last.blocked_at = now;
        }
        let is_working = channel.activity == Activity::Working;
        self.last.polls_at_work = if is_working { self.last.polls_at_work.saturating_add(1) } else { 0 };
    }

    /// The head is followed while the replica is away too, so that its lag is known when it is back.
    fn follow_positions(&mut self, head: &Head, now: Time, unbroken: bool) {
        let scale = self.channel().map(|channel| match channel.gtids {
            Some(_) => Scale::Transactions,
            None => Scale::Binlog(head.server.clone()),
        });
        if let Some(scale) = scale.filter(|scale| *scale != self.scale) {
            (self.scale, self.applied, self.link, self.applier) =
                (scale, Cursor::default(), Stage::default(), Stage::default());
            self.fences = Fences::default();
        }
        let top = match &self.scale {
            Scale::Transactions => Some(head.executed.count()),
            Scale::Binlog(server) => head.position.filter(|_| *server == head.server).map(BinlogPosition::rank),
        };
        let Some(top) = top else { return };
        let positions = self.channel().and_then(|channel| match &channel.gtids {
            Some(gtids) => Some([&gtids.received, &gtids.applied].map(|set| head.executed.count_shared_with(set))),
            None => Some([channel.received_to?, channel.applied_to?].map(|position| position.rank().min(top))),
        });
        // One that has been reset stays where it was.
        let is_detached = matches!(self.last.role, Role::Detached) && self.applied.behind(now).is_some();
        let positions = positions.or(is_detached.then(|| [self.applier.position(); 2]));
        if self.applied.observe(top, positions.map(|[_, applied]| applied), now, unbroken) {
            let unmeant = self.lag(now).lag.map(|lag| lag.saturating_sub(self.delay()));
            self.applied.sample_trend(now, self.applied.if_watched(unmeant));
        }
        self.fences.note(top, self.last.began);
        if let Some([_, applied]) = positions.filter(|_| !self.last.is_relayed) {
            self.applied_through = self.applied_through.max(self.fences.advance(applied));
        }
        // The lag that an absence has left is no trend.
        let Some([received, applied]) = positions else { return self.applied.sample_trend(now, None) };
        self.link.observe(top, received, now);
        self.applier.observe(received, applied, now);
    }

    fn channel(&self) -> Option<&Channel> {
        if let Role::Following(channel) = &self.last.role { Some(channel) } else { None }
    }

    fn delay(&self) -> Duration {
        self.channel().map_or(Duration::ZERO, |channel| channel.delay)
    }

    /// `None` unless the last poll compared it with its source.
    fn behind(&self, now: Time) -> Option<Behind> {
        self.applied.behind(now).filter(|_| self.applied.positions().confirmed_at == self.last.at)
    }

    fn lag(&self, now: Time) -> Reading {
        match self.behind(now).map(|behind| behind.reading(&LAG)) {
            Some(Reading { lag: Some(lag), .. }) if self.last.is_relayed => {
                Reading::at_least(lag, "its lag behind the replica that it follows, which may itself be behind")
            }
            Some(reading) => reading,
            None if self.last.source_failure.is_some() => Reading::unknown("its source cannot be polled"),
            None => Reading::unknown("the replica has no position in its source's binlog"),
        }
    }

    /// `None` if it does not use GTIDs.
    fn transactions_owed(&self) -> Option<u64> {
        self.behind(self.last.at).filter(|_| self.scale == Scale::Transactions).map(|_| self.applied.backlog())
    }
}
