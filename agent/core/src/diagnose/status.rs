//! The status and the lag that a pipeline is given: its witnesses weighed, held against its objective, and kept in
//! trouble until there is evidence that the trouble is over.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::basis::{Basis, StatusEvidence};
use super::events::{Facts, LONGEST_STALL_AFTER};
use super::judgement::Judgement;
use super::opinion::Opinion;
use super::resolve::{Claim, resolve};
use crate::lag::{KnownLag, NORMAL_LAG, Quality, Reading};
use crate::types::status::Status;
use crate::types::time::Time;

/// For the status of a system that streams. No alert on lag uses it.
pub(crate) const DEFAULT_OBJECTIVE: Duration = Duration::from_secs(60);
/// A lag that was over its objective must stay within it for this long, or fall to half of it.
const SETTLING: Duration = Duration::from_secs(60);
/// The batches of a pipeline that is behind are large, so it may be quiet for this long.
const QUIET_WHILE_BEHIND: Duration = Duration::from_secs(120);

/// What the last judgement leaves to the next.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LastRuling {
    pub status: Status,
    since: Time,
    /// The status is a poller's word.
    is_polled: bool,
    /// When the lag was last over the objective.
    last_over: Time,
    /// The last lag that a poller gave, and whether that poller's system streams, for the time when its polls fail.
    polled_lag: Option<(KnownLag, bool)>,
}

impl LastRuling {
    /// A service that shuts down and soon boots again is being deployed, so its restart continues no trouble.
    pub fn excuse_short_silence(&mut self, now: Time) {
        if self.status == Status::Silent && now.elapsed(self.since) < Duration::from_secs(60) {
            self.status = Status::Unknown;
        }
    }
}

/// Everything that the status and the lag depend on.
pub(crate) struct Case<'a> {
    pub facts: Facts<'a>,
    /// By the pipeline's own events, as is the next.
    pub reading: Reading,
    pub known_lag: Option<KnownLag>,
    pub polled: Vec<Opinion>,
    pub last_ruling: LastRuling,
    /// The agent has just come back, and has yet to hear anything of the present.
    pub awaits_input: bool,
}

pub(crate) struct Ruling<'a> {
    pub judgement: Judgement<'a>,
    pub lag: Reading,
    pub evidence: StatusEvidence,
    pub objective: Option<Duration>,
    pub for_the_next: LastRuling,
}

/// What the witnesses say, taken together.
struct Testimony<'a> {
    judgement: Judgement<'a>,
    /// The lag that one of them sees now.
    reading: Reading,
    evidence: StatusEvidence,
    /// The poller that has the most to say cannot see.
    is_blind: bool,
    last_known: Option<KnownLag>,
    objective: Option<Duration>,
    polled_lag: Option<(KnownLag, bool)>,
}

impl Testimony<'_> {
    /// The last known lag, if that was over the objective.
    fn behind(&self) -> Option<KnownLag> {
        let objective = self.objective.filter(|_| self.judgement.has_lag())?;
        self.last_known.filter(|known| known.lag > objective)
    }
}

impl Case<'_> {
    pub fn rule(&self) -> Ruling<'_> {
        let testimony = self.hear_witnesses();
        let judgement = self.quiet_while_behind(&testimony).unwrap_or(testimony.judgement);
        let judgement = self.unproven(&testimony, judgement).unwrap_or(judgement);
        let lag = self.bounded(&testimony, judgement);
        let (judgement, last_over) = self.hold_to_objective(&testimony, judgement, lag);
        let for_the_next = self.for_the_next(judgement, last_over, testimony.polled_lag);
        Ruling { judgement, lag, evidence: testimony.evidence, objective: testimony.objective, for_the_next }
    }

    fn hear_witnesses(&self) -> Testimony<'_> {
        let (own, reading) = self.own_word();
        let own_claim = self.own_claim(own, reading);
        let own_streams = !self.facts.commits_rarely;
        let alone = Testimony {
            judgement: own,
            reading,
            evidence: StatusEvidence { basis: own_claim.map(|it| it.basis).unwrap_or_default(), lag_resolution: None },
            is_blind: false,
            last_known: self.known_lag,
            objective: self.objective(own_streams),
            polled_lag: None,
        };
        if self.polled.is_empty() {
            return alone;
        }
        let claims: Vec<Claim> = own_claim.into_iter().chain(self.polled.iter().map(Opinion::claim)).collect();
        let Some(found) = resolve(&claims) else { return alone };
        let poller = |index: usize| self.polled.get(index.checked_sub(usize::from(own_claim.is_some()))?);
        let leading_poller =
            found.standing.iter().filter_map(|index| poller(*index)).min_by_key(|it| it.claim().rank());
        let weighed = Testimony {
            judgement: poller(found.status_from).map_or(own, Judgement::Polled),
            evidence: found.evidence(&claims),
            is_blind: leading_poller.is_some_and(Opinion::is_blind),
            ..alone
        };
        // If nobody has a lag, a poller says why.
        let Some(polled) = found.lag_from.map_or(leading_poller, poller) else { return weighed };
        let polled_lag = match polled.is_blind() {
            true => self.last_ruling.polled_lag,
            false => KnownLag::of(polled.lag, self.facts.now).map(|known| (known, polled.streams)),
        };
        let own_lag = self.known_lag.map(|known| (known, own_streams));
        let latest = own_lag.into_iter().chain(polled_lag).max_by_key(|(known, _)| known.at);
        Testimony {
            reading: polled.lag,
            last_known: latest.map(|(known, _)| known),
            objective: self.objective(latest.is_some_and(|(_, streams)| streams)),
            polled_lag,
            ..weighed
        }
    }

    /// Trouble that only the agent's own absence has made is none.
    fn own_word(&self) -> (Judgement<'_>, Reading) {
        let own = self.facts.judge(self.last_ruling.status.is_down());
        let is_stated = matches!(own, Judgement::Ended { .. } | Judgement::ShutDown);
        let has_aged = own.status().is_down() && !is_stated || self.reading.lag > Some(NORMAL_LAG);
        if self.awaits_input && has_aged && !self.last_ruling.status.is_trouble() {
            return (Judgement::AwaitingInput, Reading::unknown("lagline was not watching"));
        }
        (own, self.reading)
    }

    /// `None` if there have been no events.
    fn own_claim(&self, own: Judgement<'_>, lag: Reading) -> Option<Claim> {
        let status = own.status();
        let basis = Basis {
            log: true,
            snapshot: self.facts.snapshotting && status == Status::Ok,
            streak: matches!(own, Judgement::Failing { .. } | Judgement::OnlyAlive(_)),
            ..Basis::default()
        };
        (!matches!(own, Judgement::Unobserved)).then_some(Claim { status, basis, lag, resolution: None })
    }

    fn objective(&self, streams: bool) -> Option<Duration> {
        let expected = self.facts.expectations;
        let slack = self.polled.iter().map(|polled| polled.slack).max().unwrap_or_default();
        expected.lag_objective.or((streams && !expected.runs_in_batches()).then_some(DEFAULT_OBJECTIVE + slack))
    }

    /// Also returns when the lag was last over the objective.
    fn hold_to_objective<'j>(
        &self,
        testimony: &Testimony<'_>,
        judgement: Judgement<'j>,
        lag: Reading,
    ) -> (Judgement<'j>, Time) {
        // A bound can be far too high, so it says that a pipeline is behind only if that had been seen.
        let is_bound = lag.quality == Quality::UpperBound;
        let figure = lag.lag.filter(|_| !is_bound || testimony.behind().is_some());
        let Some((lag, objective)) = figure.zip(testimony.objective).filter(|(lag, objective)| *lag > *objective / 2)
        else {
            return (judgement, Time::UNKNOWN);
        };
        let last_over = if lag > objective { self.facts.now } else { self.last_ruling.last_over };
        let is_over = self.facts.now.since(last_over).is_some_and(|ago| ago < SETTLING);
        if !is_over || judgement.status().is_down() || !judgement.has_lag() {
            return (judgement, last_over);
        }
        let slope = judgement.slope().or(self.facts.slope);
        (Judgement::OverObjective { lag, is_bound, objective, slope }, last_over)
    }

    fn quiet_while_behind(&self, testimony: &Testimony<'_>) -> Option<Judgement<'static>> {
        let is_unseen = testimony.reading.lag.is_none() && testimony.judgement.status() > Status::Stalled;
        let behind = testimony.behind().filter(|_| is_unseen)?;
        let life = self.facts.life;
        let quiet = self.facts.now.elapsed(behind.at.max(life.latest_movement()));
        let usual = life.commits.overdue_after().unwrap_or_default().clamp(QUIET_WHILE_BEHIND, LONGEST_STALL_AFTER);
        (quiet > self.facts.expectations.stall_after.unwrap_or(usual))
            .then_some(Judgement::QuietBehind { lag: behind.lag, quiet })
    }

    /// Trouble does not end just because the witness of it can no longer tell, nor a stall before anything is delivered.
    fn unproven(&self, testimony: &Testimony<'_>, judgement: Judgement<'_>) -> Option<Judgement<'static>> {
        let LastRuling { status, since, is_polled, .. } = self.last_ruling;
        let awaits_delivery = is_polled && self.polled.iter().any(|polled| polled.awaits_delivery);
        if status == Status::Stalled && awaits_delivery && !judgement.status().is_down() {
            return Some(Judgement::Unproven(status));
        }
        let stands = if is_polled {
            testimony.is_blind
        } else {
            let life = self.facts.life;
            let has_calmed = life.streak.as_deref().is_some_and(|streak| streak.has_calmed(self.facts.now));
            // Silence is ended by any sign of life.
            status != Status::Silent && life.latest_movement() <= since && !has_calmed
        };
        let has_nothing_to_say = judgement.status() == Status::Unknown && (is_polled || judgement.has_lag());
        (status.is_down() && stands && has_nothing_to_say).then_some(Judgement::Unproven(status))
    }

    /// Lag does not vanish in trouble: it is at most the last that was known, plus the time since.
    fn bounded(&self, testimony: &Testimony<'_>, judgement: Judgement<'_>) -> Reading {
        let reading = testimony.reading;
        let facts = &self.facts;
        let streak = facts.life.streak.as_deref();
        let is_polled = matches!(judgement, Judgement::Polled(polled) if polled.status != Status::Unknown);
        let is_failing = !is_polled && streak.is_some_and(|streak| streak.is_failing());
        let is_in_trouble = judgement.status().is_down() || is_failing;
        if !judgement.has_lag() || !(is_in_trouble || testimony.behind().is_some()) {
            return reading;
        }
        let bound = match testimony.last_known {
            Some(known) => known.carried_to(facts.now),
            None if let Some(lag) = facts.owed_since.and_then(|since| facts.now.since(since)) => {
                Some(Reading::at_most(lag, "the time since the last run that completed began"))
            }
            // How stale a failed batch job has left its destination is not told by when it last moved data.
            None if facts.ended.is_some() && facts.expectations.lag_objective.is_none() => None,
            None => {
                let start = facts.last_progress().known().or(facts.run_started).or(streak.map(|streak| streak.since()));
                let reason = "no lag was ever stated, so this is the time since the last progress";
                start.and_then(|start| facts.now.since(start)).map(|lag| Reading::at_most(lag, reason))
            }
        };
        match (reading.lag, bound) {
            (None, Some(bound)) => bound,
            // What is in flight after a restart, or is not in flight at all, says nothing of what is owed.
            (Some(lag), Some(bound))
                if reading.quality == Quality::Measured
                    && testimony.evidence.lag_resolution.is_none()
                    && is_in_trouble
                    && (facts.pending == 0 || is_failing && bound.lag > Some(lag + NORMAL_LAG)) =>
            {
                bound
            }
            _ => reading,
        }
    }

    fn for_the_next(
        &self,
        judgement: Judgement<'_>,
        last_over: Time,
        polled_lag: Option<(KnownLag, bool)>,
    ) -> LastRuling {
        let status = judgement.status();
        LastRuling {
            status,
            since: if status == self.last_ruling.status { self.last_ruling.since } else { self.facts.now },
            is_polled: match judgement {
                Judgement::Polled(_) => true,
                Judgement::Unproven(_) => self.last_ruling.is_polled,
                _ => false,
            },
            last_over,
            polled_lag,
        }
    }
}
