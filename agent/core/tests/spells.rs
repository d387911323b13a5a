//! Which short spells are told, and that a shutdown is no recovery.

use lagline_core::view::PipelineView;
use lagline_core::{Clock, Expectations, Input, Settings, SpellOutcome, Time, Tracker, Workload};

use crate::support::*;

const HEALTHY: &str = "written; lag seconds=0";
const UNREACHABLE: &str = "error side=source class=unreachable code=E1";

/// Each as `START..END KIND SIDE: SUMMARY`, in a script's seconds.
fn spells(view: &PipelineView) -> Vec<String> {
    let second = |time: Time| format!("{:.0}", time.seconds() - START);
    let line = |it: &std::sync::Arc<lagline_core::Spell>| {
        let (end, side) = (it.end.map(second).unwrap_or_default(), it.side.map_or("-".to_owned(), |it| it.to_string()));
        format!("{}..{end} {} {side}: {}", second(it.start), it.kind.as_str(), it.summary)
    };
    view.spells.iter().map(line).collect()
}

#[test]
fn each_kind_of_spell_is_told_and_none_is_an_incident() {
    let calm = every(1, 0, 100, HEALTHY);
    let after = |from: u32| every(1, from, from + 10, HEALTHY);
    let thaw = |at: u32, lag: u32| format!("{at} written; {at} lag seconds={lag};");
    let commit = |n: u32, at: u32| format!("{n} records stream=a; {n} checkpoint id={n}; {at} commit id={n};");
    let commits: String = (0..10).map(|n| commit(n, n)).collect();
    let positions: String = (1..10).map(|n| format!("{n} position head={} committed={n};", n + 1)).collect();
    let cases = [
        ("a source that is away", format!("{calm} 125 {UNREACHABLE}; 135 {UNREACHABLE}; {}", after(140))),
        ("an error after a long rest", format!("{calm} 900 {UNREACHABLE}; {}", after(905))),
        (
            "an idle pipeline that reads again",
            format!("0 written; 200 {UNREACHABLE}; 208 service status=reading; 1000 wait"),
        ),
        (
            "a frozen storage",
            format!("{calm} {} 120 batch phases_ms={{\"storage\":19000}}; {}", thaw(120, 20), after(121)),
        ),
        (
            "a frozen source",
            format!("{calm} {} 120 batch phases_ms={{\"changestream\":20000}}; {}", thaw(120, 20), after(121)),
        ),
        ("a freeze after a rest, with no timings", format!("{calm} {} {}", thaw(500, 20), after(501))),
        ("a lag that is stated before its commit", format!("{calm} 500 lag seconds=20; {}", after(500))),
        (
            "a freeze with a timeout in it",
            format!(
                "{calm} 495 error side=storage class=timeout; {} 500 batch phases_ms={{\"storage\":19000}}; {}",
                thaw(500, 20),
                after(501)
            ),
        ),
        ("freezes back to back", format!("{calm} {} {} {}", thaw(115, 15), thaw(135, 20), after(136))),
        ("a commit that is late", format!("{commits} {} {}", commit(10, 35), commit(36, 36))),
        ("a position that stands still", format!("{positions} 30 position head=30 committed=30; 31 heartbeat")),
        ("a kill", format!("{calm} 120 service status=booted; {} {}", thaw(125, 25), after(126))),
        (
            "a kill, and a wait for the dead process's lock",
            format!("{calm} 110 service status=booted; 111 service status=standby; {}", after(150)),
        ),
        ("a deployment", format!("{calm} 105 service status=stopped; 125 service status=booted; {}", after(130))),
        ("an error that keeps coming", format!("{calm} {}", every(5, 101, 200, "error code=E2; written"))),
        ("a log that ends in errors", format!("{calm} 101 {UNREACHABLE}; 120 wait")),
        ("a run that recovers", "0 start system=singer; 10 error code=E3; 14 records stream=a; 20 wait".to_owned()),
        ("no spell: a rest", format!("{calm} {}", after(500))),
        ("no spell: a final shutdown", format!("{calm} 105 service status=stopped; 105 written; 106 error; 110 wait")),
        ("no spell: a wrong clock", every(40, 0, 400, "written; lag seconds=30")),
        ("no spell: commits by a timer", (0..9).map(|n| commit(30 * n, 30 * n + 25 + n % 3)).collect()),
    ];
    let told = cases.map(|(name, script)| {
        let view = replay(&events(&script));
        assert_eq!(incidents(&view), [""; 0], "{name}");
        assert_eq!(view.spells.len(), usize::from(!name.starts_with("no spell")), "{name}: {:?}", spells(&view));
        format!("{name}\n{}", spells(&view).iter().map(|it| format!("  {it}\n")).collect::<String>())
    });
    insta::assert_snapshot!(told.concat());
}

#[test]
fn what_an_incident_tells_is_no_spell() {
    let script =
        format!("0 written; {} 400 written; 400 lag seconds=390; 401 written", every(20, 10, 390, UNREACHABLE));
    let view = replay(&events(&script));
    assert_eq!((view.incidents.len(), spells(&view)), (1, vec![]));
}

#[test]
fn the_newest_fifty_are_kept_and_never_an_errors_text() {
    let log = events(&every(100, 0, 5900, "error message=SECRET; written"));
    let view = replay_with(Settings { error_text: true, ..Settings::default() }, &[&log]);
    assert_eq!((view.spells.len(), view.spells_forgotten), (50, 10));
    assert!(spells(&view)[0].starts_with("1000..") && !format!("{:?}", view.spells).contains("SECRET"));
}

#[test]
fn a_shutdown_is_no_recovery() {
    let calm = every(1, 0, 100, HEALTHY);
    let view = replay(&events(&format!("{calm} 101 {UNREACHABLE}; 110 service status=stopped")));
    let outcomes: Vec<_> = view.spells.iter().map(|spell| spell.outcome).collect();
    assert!(view.incidents.iter().all(|it| it.recovered.is_none()) && !outcomes.contains(&SpellOutcome::Recovered));
    assert_eq!(view.incidents.len() + outcomes.len(), 1);

    let behind = format!("{calm} {}", every(5, 105, 200, "written; lag seconds=90"));
    let stuck = "0 written; 10 records stream=a; 10 checkpoint id=1;";
    for trouble in [&behind, stuck] {
        let view = replay(&events(&format!("{trouble} 201 service status=stopped; 230 wait")));
        let [incident] = &view.incidents[..] else { panic!("{:?}", incidents(&view)) };
        assert!(incident.recovered.is_none() && incident.records_caught_up.is_none(), "{incident:?}");
        assert!(incident.stopped || trouble == stuck);
    }
    let cancelled = replay(&events(&format!("0 start; {behind} 201 end status=cancelled; 400 wait")));
    assert!(cancelled.incidents[0].summary.contains("It had not recovered when it was stopped."));

    let deployed = format!("{behind} 201 service status=stopped; 220 service status=booted;");
    let view = replay(&events(&format!("{deployed} {}", every(1, 221, 300, HEALTHY))));
    assert!(view.incidents[0].end.is_some() && !view.incidents[0].stopped && !view.incidents[0].status.is_down());
}

#[test]
fn a_pod_that_comes_back_to_a_node_was_not_away_meanwhile() {
    let (mut tracker, mut log) = (Tracker::default(), source(0));
    let [pod, uid, container, node] = ["pod", "uid", "container", "node"].map(str::to_owned);
    log.naming.workload = Some(Workload { pod, uid, container, node, is_counted_elsewhere: false }.into());
    for (second, script, is_present) in [
        (2.0, "1 written; 2 service status=stopped", true),
        (10.0, "", false),
        (9001.0, "9000 service status=booted; 9001 written", true),
    ] {
        let now = Time::from_nanos(((START + second) * 1e9) as i64);
        tracker.read(&mut log, Input::Bytes(events(script).as_bytes()), Clock::Live { now, written: now });
        tracker.note_presence(|_| is_present);
        tracker.tick(now, |_| Expectations::default());
        assert_eq!(spells(&tracker.views()[0]), [""; 0]);
    }
}
