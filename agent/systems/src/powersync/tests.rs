use std::time::Duration;

use lagline_core::{
    Assessment, Cause, ErrorClass, Expectations, PollFailure, Side, Sight, Time, Tracker, powersync_cause,
};
use serde_json::{Value, json};

use super::patterns::TablePatterns;
use super::sample::{
    BinlogSample, Lock, Lsn, OplogSample, Owed, RulesState, SnapshotProgress, SourceSample, StorageSample, SyncRules,
};
use super::state::Instance;
use super::{PowerSyncDetail, PowerSyncPoller};
use crate::polling::{PollStamp, PolledSystem, SystemStates};
use crate::transcript::Transcript;

const START: u64 = 1_790_000_000;

/// What a poll would find at each second in the storage and in the source, or the class of its failure.
type History = fn(u64) -> (Result<SyncRules, ErrorClass>, Result<Owed, ErrorClass>);

type Poll = (Result<StorageSample, PollFailure>, Option<Result<SourceSample, PollFailure>>);

/// What is made of a poll every 5 seconds, and the last detail.
fn follow(seconds: u64, found: impl Fn(u64) -> Poll) -> (Vec<Assessment>, Value) {
    let (mut tracker, mut all, mut detail) = (Tracker::default(), SystemStates::<Instance>::default(), Value::Null);
    let poll = |second| {
        let now = Time::UNKNOWN.plus(Duration::from_secs(START + second));
        let (storage, source) = found(second);
        let stamp = PollStamp::instant(PowerSyncPoller::SYSTEM, Some(now), Duration::from_secs(20));
        let observe = |state: &mut Instance, update: &mut lagline_core::Update<'_>| {
            state.observe(String::new(), storage, source, update);
            detail = json!(PowerSyncDetail::of(state));
            state.assess(now, &Expectations::default())
        };
        all.of_input("p", &mut tracker, stamp).update(&"p".parse().unwrap(), observe).unwrap()
    };
    ((0..=seconds).step_by(5).map(poll).collect(), detail)
}

fn stored(rules: SyncRules) -> StorageSample {
    let patterns = Some(TablePatterns::default());
    StorageSample { rules, deploying: None, progress: None, patterns, tables: Some(Vec::new()) }
}

fn oplog(owed: Owed) -> OplogSample {
    OplogSample { owed: Some(owed), may_read_changes: true, ..OplogSample::default() }
}

fn watch(seconds: u64, history: History) -> Vec<Assessment> {
    let failure = |side, class| PollFailure {
        cause: Cause { side: Some(side), class, ..Cause::default() },
        message: String::new(),
    };
    let found = |second| {
        let (rules, owed) = history(second);
        let source = owed.map(|owed| SourceSample::Oplog(oplog(owed))).map_err(|class| failure(Side::Source, class));
        (rules.map(stored).map_err(|class| failure(Side::Storage, class)), Some(source))
    };
    follow(seconds, found).0
}

/// The statuses in turn, and the last lag and cause.
fn story(polls: &[Assessment]) -> String {
    let mut statuses: Vec<&str> = polls.iter().map(|poll| poll.opinion.status.as_str()).collect();
    statuses.dedup();
    let last = &polls.last().unwrap().opinion;
    let lag = last.lag.lag.map_or("-".to_owned(), |lag| lag.as_secs().to_string());
    let cause = last.cause.as_ref().and_then(|cause| Some(format!(" {} {}", cause.side?, cause.code.as_ref()?)));
    format!("{}: {lag}{}", statuses.join(" "), cause.unwrap_or_default())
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
        is_at_change: false,
        server: None,
        resume: checkpoint,
        operations: Some(reached),
        quiet,
        written: Some(written as i64),
        lock,
        fatal_error: None,
        was_shut_down: false,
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
        ("a large transaction", |t| (at(t, t, t.min(100)), owed(t.saturating_sub(100))), "idle ok: measured 200"),
        ("frozen in the middle of one", |t| (at(t, t.min(200), t.min(100)), owed(t.saturating_sub(100))), "idle ok stalled: measured 200"),
        ("stuck, with keepalives", |t| (at(t, t - t % 30, t.min(90)), owed(t.saturating_sub(90))), "idle ok stalled: measured 210"),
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

/// An idle MySQL source, whose keepalives stop at the second `stop`.
fn mysql(stop: u64, now: u64) -> SyncRules {
    let position = Some(Lsn::Other(7));
    SyncRules { checkpoint: position, resume: position, ..at(now, now.min(stop) / 30 * 30, 0).unwrap() }
}

#[test]
#[rustfmt::skip]
fn the_storage_alone_shows_life() {
    type Stored = fn(u64) -> SyncRules;
    let cases: &[(&str, Stored, &str)] = &[
        ("idle", |t| mysql(999, t), "idle: -"),
        ("its clock is slow", |t| SyncRules { quiet: Some(Duration::from_secs(50 + t % 30)), ..mysql(999, t) }, "idle: -"),
        ("a frozen link, and its clock is fast", |t| SyncRules { quiet: Some(Duration::ZERO), ..mysql(90, t) }, "idle stalled: 210"),
        ("a frozen link", |t| mysql(90, t), "idle stalled: 210"),
        ("killed", |t| SyncRules { lock: if t < 150 { Lock::Held } else { Lock::Expired }, ..mysql(90, t) }, "idle silent stalled: 210 process lock_expired"),
        ("shut down", |t| SyncRules { lock: if t < 95 { Lock::Held } else { Lock::Released }, was_shut_down: t >= 95, ..mysql(90, t) }, "idle silent stalled: 210 process shut_down"),
        ("restarted", |t| SyncRules { lock: if t / 50 == 1 { Lock::Released } else { Lock::Held }, was_shut_down: t >= 50, ..mysql(999, t) }, "idle: -"),
        ("an idle MongoDB", |t| idle(t).unwrap(), "idle: -"),
        ("one that has lost its majority", |t| at(t, t - t % 60, 0).unwrap(), "idle stalled: 300 source source_stuck"),
    ];
    for (case, rules, expected) in cases {
        assert_eq!(story(&follow(300, |t| (Ok(stored(rules(t))), None)).0), *expected, "{case}");
    }
}

#[test]
fn keepalives_excuse_nothing_while_a_mysql_source_is_ahead() {
    let watch = |head: fn(u64) -> u64| {
        let source = |t| Some(Ok(SourceSample::Binlog(BinlogSample { head: head(t) })));
        story(&follow(300, |t| (Ok(stored(mysql(999, t))), source(t))).0)
    };
    assert_eq!([watch(|_| 7), watch(|t| 7 + t / 100)], ["idle: 0", "idle ok stalled: 200"]);
}

#[test]
fn writes_past_the_majority_are_a_stall_at_the_source() {
    let found = |t: u64| {
        let wait = Duration::from_secs(t);
        let source = OplogSample { majority_wait: Some(wait), ..oplog(Owed::AtMost(wait)) };
        (Ok(stored(at(t, t - t % 60, 0).unwrap())), Some(Ok(SourceSample::Oplog(source))))
    };
    assert_eq!(story(&follow(70, found).0), "idle unknown stalled: 70 source majority_lost");
}

#[test]
fn a_bound_beyond_idleness_is_a_backlog_although_the_checkpoint_moves() {
    assert_eq!(story(&watch(300, |t| (at(t, t, t / 2), at_most(t - t / 2)))), "idle ok falling_behind: 150");
    assert_eq!(story(&watch(100, |t| (at(t, t, t * 2), at_most(300 - t)))), "falling_behind catching_up: 200");
}

#[test]
fn a_source_that_cannot_be_polled_leaves_a_moving_pipeline_unobserved() {
    let refused: History = |t| (until(999, t), Err(ErrorClass::Denied));
    for history in [refused, |t| (until(999, t), Err(ErrorClass::Unreachable))] {
        assert!(watch(100, history)[1..].iter().all(|poll| poll.opinion.sight == Sight::Partial));
    }
}

#[test]
fn only_a_proven_zero_vouches_for_the_consumer() {
    let vouches = |history: History| watch(0, history)[0].opinion.basis.consumer;
    assert!(vouches(|t| (idle(t), owed(0))));
    assert!(!vouches(|t| (idle(t), at_most(0))) && !vouches(|t| (idle(t), at_most(20))));
}

#[test]
fn a_lost_place_leads_while_the_new_snapshot_runs() {
    let found = |t: u64| {
        let (state, error) =
            if t < 100 { (RulesState::Active, "ECONNREFUSED") } else { (RulesState::Errored, "[PSYNC_S1146] Lost") };
        let rules = SyncRules { state, lock: Lock::Released, fatal_error: Some(powersync_cause(error)), ..mysql(0, t) };
        let deploying = (t >= 100).then(|| SyncRules { id: 2, ..mysql(999, t) });
        (Ok(StorageSample { deploying, ..stored(rules) }), None)
    };
    assert_eq!(story(&follow(300, found).0), "unknown stalled failed: 300 source PSYNC_S1146");
}

#[test]
fn a_source_whose_clock_is_off_is_a_finding() {
    let source = OplogSample { clock_offset: Some(-180.0), ..oplog(Owed::Nothing) };
    let (polls, _) = follow(0, |t| (Ok(stored(idle(t).unwrap())), Some(Ok(SourceSample::Oplog(source)))));
    let finding = polls[0].findings.iter().find(|finding| finding.code == "clock_skew").unwrap();
    assert!(finding.message.contains("3m behind"), "{finding:?}");
}

#[test]
fn a_deploy_fails_or_stands_still_only_while_it_gets_no_further() {
    /// At each second, the rows that have been read and whether there is an error.
    type Snapshot = fn(u64) -> (u64, bool);
    let cases: &[(&str, Snapshot, [f64; 2])] = &[
        ("healthy", |t| (t, false), [0.0, 0.0]),
        ("one error", |t| (if t < 300 { t.min(100) } else { t }, (100..300).contains(&t)), [0.0, 0.0]),
        ("hung, beside keepalives", |t| (t.min(100), false), [500.0, 0.0]),
        ("refused", |t| (t.min(100), t >= 100), [500.0, 500.0]),
        ("each attempt starts again and clears the error", |t| (t % 100, t % 100 == 95), [505.0, 500.0]),
    ];
    for (case, snapshot, expected) in cases {
        let (polls, detail) = follow(600, |t| {
            let (rows_read, has_error) = snapshot(t);
            let fatal_error = has_error.then(|| powersync_cause("not authorized on SECRET"));
            let deploying = Some(SyncRules { id: 2, fatal_error, ..idle(t).unwrap() });
            let progress = Some(SnapshotProgress { tables: 1, rows_read, ..SnapshotProgress::default() });
            (Ok(StorageSample { deploying, progress, ..stored(idle(t).unwrap()) }), None)
        });
        let deploy = &detail["deploy"];
        assert_eq!(json!([deploy["still_seconds"], deploy["failing_seconds"]]), json!(expected), "{case}");
        assert_eq!((story(&polls).as_str(), &deploy["age_seconds"]), ("idle: -", &json!(600.0)), "{case}");
        assert!(!detail.to_string().contains("SECRET"));
    }
}
