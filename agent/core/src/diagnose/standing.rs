//! Trouble that one of several pollers saw stands while its polls fail, since the others may be unable to see it.

use serde::{Deserialize, Serialize};

use super::assessment::Assessment;
use super::opinion::{Opinion, Stretch};
use crate::types::status::Status;
use crate::types::system::System;

/// The pollers whose last word was trouble, each with whether it watches the sink's side of a broker.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct StandingTrouble(Vec<(System, bool)>);

impl StandingTrouble {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Makes the others' word for idleness as blind as such a poller, until one of them sees records move.
    pub fn weigh(&mut self, assessments: &mut [(System, Assessment)]) {
        let before = std::mem::take(&mut self.0);
        if assessments.iter().all(|(system, _)| *system == assessments[0].0) {
            return;
        }
        for is_sink in [false, true] {
            let mut side: Vec<(System, &mut Opinion)> = assessments
                .iter_mut()
                .map(|(system, assessment)| (*system, &mut assessment.opinion))
                .filter(|(_, word)| (word.stretch == Stretch::FromBroker) == is_sink)
                .collect();
            let moves = side.iter().any(|(_, word)| word.status.is_at_work() && word.status != Status::Idle);
            let mut unheard = None;
            for (system, word) in &side {
                let stands = word.is_blind() && !moves && before.contains(&(*system, is_sink));
                if stands {
                    unheard = Some(Opinion::clone(word));
                }
                // What was only presumed has not been seen.
                if stands || word.status.is_down() && !word.basis.presumed {
                    self.0.push((*system, is_sink));
                }
            }
            let Some(unheard) = unheard else { continue };
            for (_, word) in side.iter_mut().filter(|(_, word)| !word.is_blind() && !word.status.is_down()) {
                word.status = Status::Unknown;
                (word.reason, word.lag, word.sight) = (unheard.reason.clone(), unheard.lag, unheard.sight);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::diagnose::basis::Basis;
    use crate::lag::Reading;
    use crate::pipeline::tracker::Tracker;
    use crate::types::name::PipelineId;
    use crate::types::time::Time;

    const CONNECTOR: Stretch = Stretch::ToBroker { in_flight: None, is_backed_up: false };

    /// Each step has the words of a slot, a source connector, a sink and its group, and then the pipeline's status.
    fn check(steps: &[&str]) {
        check_among(&CHAIN, steps, true);
    }

    const CHAIN: [(&str, Stretch); 4] = [
        ("postgres", Stretch::FromSource),
        ("connect", CONNECTOR),
        ("connect", Stretch::FromBroker),
        ("kafka", Stretch::FromBroker),
    ];

    fn check_among(pollers: &[(&'static str, Stretch)], steps: &[&str], restarts: bool) {
        let id: PipelineId = "p".parse().unwrap();
        let mut tracker = Tracker::default();
        tracker.expect(&id);
        for (index, step) in steps.iter().enumerate() {
            let words: Vec<&str> = step.split_whitespace().collect();
            let assess = |((system, stretch), word): ((&'static str, Stretch), &&str)| {
                let status = match serde_json::from_value((*word).into()) {
                    Ok(status) => Opinion::new(status, String::new(), Reading::unknown("")),
                    Err(_) if *word == "presumed" => {
                        let basis = Basis { presumed: true, ..Basis::default() };
                        Opinion { status: Status::Stalled, basis, ..Opinion::stale() }
                    }
                    Err(_) if *word == "owing" => Opinion {
                        awaits_delivery: true,
                        ..Opinion::new(Status::Ok, String::new(), Reading::unknown(""))
                    },
                    Err(_) => Opinion::stale(),
                };
                (System::named(system), Assessment::new(Opinion { stretch, ..status }))
            };
            tracker.take_assessments([(id.clone(), pollers.iter().copied().zip(&words).map(assess).collect())].into());
            let now = Time::from_nanos(1_790_000_000_000_000_000).plus(Duration::from_secs(10 * index as u64));
            tracker.tick(now, |_| Default::default());
            assert_eq!(tracker.views()[0].status.as_str(), words[pollers.len()], "{step}");
            if restarts {
                tracker = serde_json::from_value(serde_json::to_value(&tracker).unwrap()).unwrap();
            }
        }
    }

    #[test]
    fn a_stall_stands_while_the_poller_that_saw_it_is_blind() {
        check(&[
            "stalled idle idle idle stalled",
            "blind   idle idle idle stalled",
            "blind   idle idle idle stalled",
            "blind   ok   idle idle ok",
            "blind   idle idle idle idle",
        ]);
        check(&["ok ok idle stalled stalled", "ok ok idle blind stalled", "ok ok idle idle ok"]);
    }

    #[test]
    fn a_stall_that_is_only_presumed_gives_way_to_a_healthy_slot() {
        let pollers = [("postgres", Stretch::FromSource), ("powersync", Stretch::FromSource)];
        let steps = ["ok presumed ok", "idle presumed idle", "idle presumed idle", "unknown presumed stalled"];
        check_among(&pollers, &steps, true);
    }

    #[test]
    fn a_stall_ends_at_the_end_that_delivers() {
        let down = "stalled stalled idle presumed stalled";
        let (unseen, owed) = ("ok ok idle idle stalled", "ok ok idle owing stalled");
        for steps in [
            &[down, unseen, owed, owed, owed, owed, "ok ok idle ok ok", "ok ok idle owing ok"][..],
            &[down, owed, "ok ok ok owing ok"],
            // Nothing was written meanwhile, or nothing that this sink reads.
            &[down, "idle idle idle idle idle"],
            &[down, unseen, unseen, "ok ok idle idle ok"],
        ] {
            check_among(&CHAIN, steps, false);
        }
        check_among(&CHAIN[3..], &["presumed stalled", "owing stalled", "owing stalled", "ok ok"], true);
    }

    #[test]
    fn a_poller_that_saw_no_trouble_holds_none() {
        check(&["blind stalled idle idle stalled", "blind idle idle idle idle"]);
    }
}
