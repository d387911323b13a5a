use std::time::Duration;

use lagline_core::{Assessment, Cause, ErrorClass, Expectations, PollFailure, Side, Time, Tracker};

use super::PowerSyncPoller;
use super::sample::{Lock, Lsn, OplogSample, Owed, RulesState, SourceSample, StorageSample, SyncRules};
use super::state::Instance;
use crate::polling::{PollStamp, PolledSystem, SystemStates};
use crate::transcript::Transcript;

const START: u64 = 1_790_000_000;

/// What a poll would find at each second in the storage and in the source, or the class of its failure.
type History = fn(u64) -> (Result<SyncRules, ErrorClass>, Result<Owed, ErrorClass>);

fn watch(seconds: u64, history: History) -> Vec<Assessment> {
    let (mut tracker, mut all) = (Tracker::default(), SystemStates::<Instance>::default());
    let poll = |second| {
        let now = Time::UNKNOWN.plus(Duration::from_secs(START + second));
        let failure = |side, class| PollFailure {
            cause: Cause { side: Some(side), class, ..Cause::default() },
            message: String::new(),
        };
        let (rules, owed) = history(second);
        let storage = rules.map(|rules| StorageSample { rules, deploying: None, tables: Some(Vec::new()) });
        let source =
            owed.map(|owed| OplogSample { owed: Some(owed), window: None, is_lost: false, may_read_changes: true });
        let storage = storage.map_err(|class| failure(Side::Storage, class));
        let source = source.map(SourceSample::Oplog).map_err(|class| failure(Side::Source, class));
        let stamp = PollStamp { system: PowerSyncPoller::SYSTEM, now: Some(now), valid_for: Duration::from_secs(20) };
        let observe = |state: &mut Instance, update: &mut lagline_core::Update<'_>| {
            state.observe(String::new(), storage, Some(source), update);
            state.assess(now, &Expectations::default())
        };
        all.of_input("p", &mut tracker, stamp).update(&"p".parse().unwrap(), observe).unwrap()
    };
    (0..=seconds).step_by(5).map(poll).collect()
}

/// At `now`, PowerSync last wrote at `written`, and had then reached the source's second `reached`.
fn at(now: u64, written: u64, reached: u64) -> Result<SyncRules, ErrorClass> {
    let checkpoint = Some(Lsn::Mongo((START + reached) << 32));
    let quiet = Some(Duration::from_secs(now - written));
    let (state, lock) = (RulesState::Active, Lock::Held);
    Ok(SyncRules {
        id: 1,
        state,
        slot: None,
        checkpoint,
        resume: checkpoint,
        operations: Some(reached),
        quiet,
        lock,
        fatal_error: None,
    })
}

/// It keeps up until the second `stop`.
fn until(stop: u64, now: u64) -> Result<SyncRules, ErrorClass> {
    at(now, now.min(stop), now.min(stop))
}

fn idle(now: u64) -> Result<SyncRules, ErrorClass> {
    at(now, now - now % 60, now - now % 60).map(|rules| SyncRules { operations: Some(0), ..rules })
}

fn owed(seconds: u64) -> Result<Owed, ErrorClass> {
    Ok(if seconds == 0 { Owed::Nothing } else { Owed::For(Duration::from_secs(seconds)) })
}

fn at_most(seconds: u64) -> Result<Owed, ErrorClass> {
    Ok(Owed::AtMost(Duration::from_secs(seconds)))
}

fn from<T>(second: u64, class: ErrorClass, now: u64, before: Result<T, ErrorClass>) -> Result<T, ErrorClass> {
    if now >= second { Err(class) } else { before }
}

#[test]
#[rustfmt::skip]
fn each_history_gives_its_statuses_and_its_last_lag() {
    use ErrorClass::{Denied, Unreachable};
    let cases: &[(&str, History, &str)] = &[
        ("busy", |t| (until(999, t), owed(1)), "ok: measured 1"),
        ("idle", |t| (idle(t), owed(0)), "idle: measured 0"),
        ("idle, by the head alone", |t| (idle(t), at_most(t % 60 + 14)), "idle: upper_bound 14"),
        ("frozen", |t| (until(100, t), owed(t.saturating_sub(100))), "idle ok stalled: measured 200"),
        ("frozen, by the head alone", |t| (until(100, t), at_most(t.saturating_sub(100))), "idle ok idle stalled: upper_bound 200"),
        ("frozen while idle", |t| (at(t, 0, 0), owed(0)), "idle silent: measured 0"),
        ("at half the speed", |t| (at(t, t, t / 2), owed(t - t / 2)), "idle ok falling_behind: measured 150"),
        ("reading on, with its checkpoint held back", |t| (at(t, t, 0).map(|it| SyncRules { resume: at(t, t, t).unwrap().resume, ..it }), owed(t + 1)), "ok: measured 301"),
        ("the source is down", |t| (until(100, t), from(100, Unreachable, t, owed(0))), "idle ok unknown stalled: upper_bound 200 source"),
        ("only lagline is cut off from it", |t| (idle(t), from(100, Unreachable, t, owed(0))), "idle unknown: unknown - source"),
        ("the source refuses lagline", |t| (idle(t), Err(Denied)), "unknown: unknown - source"),
        ("it does, and PowerSync hangs", |t| (at(t, 0, 0), Err(Denied)), "unknown silent: unknown -"),
        ("the storage is down", |t| (from(100, Unreachable, t, until(100, t)), owed(t.saturating_sub(100))), "idle ok unknown stalled: upper_bound 200 storage"),
        ("it is, and nothing is written", |t| (from(100, Unreachable, t, idle(t)), owed(0)), "idle unknown: upper_bound 0 storage"),
        ("both are down", |t| (from(100, Unreachable, t, idle(t)), from(100, Unreachable, t, owed(0))), "idle unknown stalled: upper_bound 205 storage"),
        ("the storage refuses lagline", |t| (from(100, Denied, t, idle(t)), owed(t.saturating_sub(100))), "idle unknown: unknown - storage"),
        ("a handover", |t| (idle(t).map(|it| SyncRules { lock: if (100..150).contains(&t) { Lock::Released } else { Lock::Held }, ..it }), owed(0)), "idle: measured 0"),
        ("scaled to nothing", |t| (at(t, 0, 0).map(|it| SyncRules { lock: Lock::Released, ..it }), owed(0)), "idle silent: measured 0 process"),
    ];
    let mut transcript = Transcript::default();
    for (case, history, expected) in cases {
        let polls = watch(300, *history);
        transcript.begin(case);
        (0..).step_by(5).zip(&polls).for_each(|(second, poll)| transcript.note(second, &poll.opinion));
        let mut statuses: Vec<&str> = polls.iter().map(|poll| poll.opinion.status.as_str()).collect();
        statuses.dedup();
        let last = polls.last().unwrap();
        let lag = last.opinion.lag.lag.map_or("-".to_owned(), |lag| lag.as_secs().to_string());
        let side = last.opinion.cause.as_ref().and_then(|cause| cause.side).map_or(String::new(), |side| format!(" {side}"));
        assert_eq!(format!("{}: {} {lag}{side}", statuses.join(" "), last.opinion.lag.quality), *expected, "{case}");
    }
    transcript.assert_unchanged("powersync");
}
