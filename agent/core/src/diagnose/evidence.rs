//! What a status rests on. It is exported so that recording rules can weigh two agents as `witness` weighs within one.

use std::time::Duration;

use super::assessment::{Vantage, Weight};
use super::judgement::Judgement;
use super::status::Case;
use super::witness::{prefers_polled_lag, weigh_status};
use crate::types::status::Status;

#[derive(Clone, Copy, Debug, Default)]
pub struct StatusEvidence {
    /// The status comes from the pipeline's own events.
    pub log: bool,
    /// The status comes from a poller of the source.
    pub slot: bool,
    /// A poller can tell a frozen consumer from an idle one.
    pub consumer: bool,
    /// The events show a first copy that is moving.
    pub snapshot: bool,
    /// The status is inferred from errors or restarts.
    pub streak: bool,
    /// It comes from a poller that sees the runs themselves.
    pub runs: bool,
    /// It is presumed from polls that fail.
    pub presumed: bool,
    /// If the lag is a poller's, by how much it can be too high.
    pub lag_resolution: Option<Duration>,
}

impl StatusEvidence {
    pub(crate) fn of(case: &Case<'_>) -> StatusEvidence {
        let own = case.facts.judge(case.last_ruling.status.is_down());
        let mut evidence = StatusEvidence::default();
        let mut weighed = own;
        if let Some((polled, vantage)) = &case.polled {
            weighed = weigh_status(own, case.facts.snapshotting, polled, *vantage);
            let gives_lag = polled.lag.lag.is_some()
                && prefers_polled_lag(weighed, case.facts.snapshotting, case.reading, polled, *vantage);
            evidence.slot = *vantage == Vantage::Source && matches!(weighed, Judgement::Polled(_));
            evidence.consumer = polled.sees_consumer && polled.status != Status::Unknown;
            evidence.runs = polled.weight == Weight::Decisive && polled.status != Status::Unknown;
            evidence.presumed = polled.weight == Weight::Presumed && matches!(weighed, Judgement::Polled(_));
            evidence.lag_resolution = gives_lag.then_some(polled.resolution);
        }
        evidence.log = !matches!(weighed, Judgement::Polled(_) | Judgement::Unobserved);
        evidence.snapshot = case.facts.snapshotting && own.status() == Status::Ok;
        evidence.streak = matches!(weighed, Judgement::Failing { .. });
        evidence
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::assessment::PolledStatus;
    use crate::diagnose::streak::Streak;
    use crate::lag::{Quality, Reading};

    fn named<T: serde::de::DeserializeOwned>(word: &str) -> T {
        serde_json::from_value(word.into()).unwrap()
    }

    fn seconds(cell: &str) -> Option<Duration> {
        cell.parse().ok().map(Duration::from_secs)
    }

    /// The recording rules and the dashboards are tested on the same cases.
    #[test]
    fn one_agent_merges_a_log_and_a_poller_as_two_agents_do() {
        let streak = Streak::default();
        let cases = include_str!("../../../../tests/fixtures/witnesses.txt");
        for row in cases.lines().filter(|line| !line.starts_with('#')) {
            let cells: Vec<_> = row.split_whitespace().collect();
            let [case, log, shows, log_lag, quality, poller, says, polled_lag, within, status, lag] = cells[..] else {
                panic!("{row}")
            };
            let own = match (log, shows) {
                (_, "streak") => Judgement::Failing { streak: &streak, wait: Duration::ZERO },
                ("idle", _) => Judgement::Idle { proof: Duration::ZERO },
                // Of any other judgement, only the status counts.
                _ => Judgement::Unproven(named(log)),
            };
            // A bound is made after the merge, if no witness has a figure.
            let quality: Quality = named(quality);
            let bound = seconds(log_lag).filter(|_| quality == Quality::UpperBound);
            let reading = Reading { lag: seconds(log_lag).filter(|_| bound.is_none()), quality, reason: "" };
            let theirs = Reading { lag: seconds(polled_lag), quality: Quality::Interpolated, reason: "" };
            let polled = PolledStatus {
                sees_consumer: poller != "wal",
                weight: match poller {
                    "runs" => Weight::Decisive,
                    "cut" => Weight::Presumed,
                    _ => Weight::Ordinary,
                },
                resolution: seconds(within).unwrap_or_default(),
                ..PolledStatus::new(named(says), String::new(), theirs)
            };
            let vantage = if matches!(poller, "slot" | "wal") { Vantage::Source } else { Vantage::Pipeline };

            let weighed = weigh_status(own, shows == "snapshot", &polled, vantage);
            let standing = if prefers_polled_lag(weighed, shows == "snapshot", reading, &polled, vantage) {
                theirs
            } else {
                reading
            };
            assert_eq!((weighed.status().as_str(), standing.lag.or(bound)), (status, seconds(lag)), "{case}");
        }
    }
}
