//! The status that follows from what a poller saw. These rules hold for every system that gives [`Evidence`].

use std::time::Duration;

use super::evidence::{Backlog, Evidence, Fault, Liveness, Symptom, Wait};
use super::opinion::{Opinion, Sight};
use crate::lag::trend::Trend;
use crate::types::settings::Expectations;
use crate::types::status::Status;

pub fn judge(mut evidence: Evidence, expected: &Expectations) -> Opinion {
    evidence.slope = evidence.slope.filter(|slope| Trend::agrees(*slope, evidence.lag.lag));
    let trouble = trouble(&evidence, expected).filter(|_| !is_excused_by_work(&evidence, expected));
    let (status, Symptom { phrase, cause }) = match (&evidence.fault, trouble) {
        (Some(Fault::Terminal(symptom)), _) => (Status::Failed, symptom.clone()),
        (Some(Fault::Blocking(symptom)), _) => (Status::Stalled, symptom.clone()),
        (Some(Fault::Paused(symptom)), _) => (Status::Silent, symptom.clone()),
        (_, Some(trouble)) => trouble,
        (Some(Fault::Doubt(symptom) | Fault::Unseen(symptom)), None) => (Status::Unknown, symptom.clone()),
        (None, None) => health(&evidence),
    };
    let overdue_for = longest_overdue(&evidence, expected).filter(|_| status.is_down());
    let Evidence { subject, fault, lag, slope, .. } = evidence;
    let is_blind = status == Status::Unknown && matches!(fault, Some(Fault::Unseen(_)));
    let reason = subject.map(|subject| subject + " ").unwrap_or_default() + &phrase;
    let sight = if is_blind { Sight::Blind } else { Sight::Clear };
    Opinion { cause, slope, sight, overdue_for, ..Opinion::new(status, reason, lag) }
}

/// Something that is owed makes a stall, once it has waited too long or its consumer is gone. Otherwise a consumer
/// that shows no life is only silent.
fn trouble(evidence: &Evidence, expected: &Expectations) -> Option<(Status, Symptom)> {
    let (absence, is_gone) = match &evidence.liveness {
        Liveness::Quiet(wait) if is_overdue(wait, expected) => (Some(&wait.symptom), true),
        Liveness::Gone(symptom) => (Some(symptom), true),
        Liveness::Absent(symptom) => (Some(symptom), false),
        Liveness::Quiet(_) | Liveness::Unquestioned => (None, false),
    };
    let is_abandoned = is_gone && matches!(evidence.backlog, Backlog::Waiting(_));
    let stuck = evidence.waits.iter().find(|wait| is_abandoned || is_overdue(wait, expected)).map(|wait| &wait.symptom);
    match (stuck, absence) {
        // The consumer's absence is why nothing moves.
        (Some(stuck), Some(absence)) => {
            let it = if evidence.subject.is_some() { "it " } else { "" };
            let phrase = format!("{}; {it}{}", stuck.phrase, absence.phrase);
            Some((Status::Stalled, Symptom { phrase, cause: absence.cause.as_ref().or(stuck.cause.as_ref()).cloned() }))
        }
        (Some(stuck), None) => Some((Status::Stalled, stuck.clone())),
        (None, absence) => Some((Status::Silent, absence?.clone())),
    }
}

fn is_overdue(wait: &Wait, expected: &Expectations) -> bool {
    wait.waited > wait.threshold.limit(wait.usual, expected)
}

fn longest_overdue(evidence: &Evidence, expected: &Expectations) -> Option<Duration> {
    let quiet = if let Liveness::Quiet(wait) = &evidence.liveness { Some(wait) } else { None };
    evidence.waits.iter().chain(quiet).filter(|wait| is_overdue(wait, expected)).map(|wait| wait.waited).max()
}

/// A consumer that is busy with one large piece of work neither confirms nor replies, and its server may even drop it.
fn is_excused_by_work(evidence: &Evidence, expected: &Expectations) -> bool {
    let mut delays = evidence.waits.iter().map(|wait| wait.waited).chain(evidence.lag.figure());
    evidence.work.is_some() && delays.all(|delay| delay <= expected.longest_work())
}

fn health(evidence: &Evidence) -> (Status, Symptom) {
    let (status, phrase) = match (&evidence.backlog, evidence.slope, &evidence.progress) {
        (Backlog::Waiting(behind), None, _) if let Some(work) = &evidence.work => {
            (Status::Ok, format!("{behind}, and {work}"))
        }
        (Backlog::Waiting(behind), Some(slope), _) if slope > 0.0 => {
            (Status::FallingBehind, format!("{behind}, and its lag is rising"))
        }
        (Backlog::Waiting(behind), Some(_), _) => (Status::CatchingUp, format!("{behind}, and its lag is falling")),
        // Under a load, it is chance whether a poll finds something waiting.
        (Backlog::Waiting(phrase), ..) | (.., Some(phrase)) => (Status::Ok, phrase.clone()),
        (Backlog::Empty(phrase), ..) => (Status::Idle, phrase.clone()),
        (Backlog::Unproven(phrase), ..) => (Status::Unknown, phrase.clone()),
    };
    (status, Symptom::new(phrase))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::threshold::{Setting, Threshold};
    use crate::lag::Reading;

    const LIMIT: Threshold = Threshold {
        most: Duration::from_secs(90),
        settings: &[Setting::StallAfter, Setting::SuccessEvery],
        floor: Duration::from_secs(10),
        ..Threshold::stall("", Duration::from_secs(30))
    };

    fn status_of(facts: &str) -> Status {
        let mut evidence = Evidence::new(None, Backlog::Empty(String::new()), Reading::unknown(""));
        let mut expected = Expectations::default();
        for fact in facts.split(' ') {
            let (word, seconds) = fact.split_once('=').unwrap_or((fact, "0"));
            let (time, symptom) = (Duration::from_secs(seconds.parse().unwrap()), Symptom::new(word));
            match word {
                "empty" => {}
                "waiting" => {
                    evidence.backlog = Backlog::Waiting(String::new());
                    evidence.waits.push(symptom.after(time, &LIMIT));
                }
                "unproven" => evidence.backlog = Backlog::Unproven(String::new()),
                "usual" => evidence.waits[0].usual = time,
                "moving" => evidence.progress = Some(String::new()),
                "working" => evidence.work = Some(String::new()),
                "lag" => evidence.lag = Reading::interpolated(time, ""),
                "lag_objective" => expected.lag_objective = Some(time),
                "rising" => evidence.slope = Some(1.0),
                "falling" => evidence.slope = Some(-1.0),
                "quiet" => evidence.liveness = Liveness::Quiet(symptom.after(time, &LIMIT)),
                "absent" => evidence.liveness = Liveness::Absent(symptom),
                "gone" => evidence.liveness = Liveness::Gone(symptom),
                "terminal" => evidence.fault = Some(Fault::Terminal(symptom)),
                "blocking" => evidence.fault = Some(Fault::Blocking(symptom)),
                "paused" => evidence.fault = Some(Fault::Paused(symptom)),
                "doubt" => evidence.fault = Some(Fault::Doubt(symptom)),
                "stall_after" => expected.stall_after = Some(time),
                "success_every" => expected.success_every = Some(time),
                "has_runs" => expected.has_runs = true,
                _ => panic!("{word}"),
            }
        }
        judge(evidence, &expected).status
    }

    #[test]
    fn the_first_rule_that_applies_decides() {
        for (facts, status) in [
            ("terminal waiting=99 gone", "failed"),
            ("blocking moving", "stalled"),
            ("paused waiting=99", "silent"),
            ("doubt waiting=31", "stalled"),
            ("waiting=1 gone", "stalled"),
            ("waiting=1 quiet=31", "stalled"),
            ("waiting=1 absent", "silent"),
            ("empty gone doubt", "silent"),
            ("empty quiet=31", "silent"),
            ("doubt moving", "unknown"),
            ("waiting=30 rising", "falling_behind"),
            ("waiting=30 falling", "catching_up"),
            ("waiting=30 quiet=30", "ok"),
            ("empty moving rising", "ok"),
            ("unproven moving", "ok"),
            ("empty rising", "idle"),
            ("unproven rising", "unknown"),
            ("waiting=60 usual=60", "ok"),
            ("waiting=91 usual=600", "stalled"),
            ("waiting=21 usual=60 stall_after=20", "stalled"),
            ("waiting=10 stall_after=1", "ok"),
            ("waiting=600 success_every=600", "ok"),
            ("waiting=601 success_every=600 has_runs", "stalled"),
            ("waiting=99999 has_runs", "ok"),
            ("waiting=600 quiet=600 working lag_objective=600", "ok"),
            ("waiting=601 working lag_objective=600", "stalled"),
            ("waiting=40 lag=601 working lag_objective=600", "stalled"),
            ("waiting=900 absent working", "ok"),
            ("waiting=901 working", "stalled"),
            ("waiting=40 working rising", "falling_behind"),
            ("terminal working", "failed"),
            ("waiting=1 lag=1 rising", "ok"),
        ] {
            assert_eq!(status_of(facts).as_str(), status, "{facts}");
        }
    }
}
