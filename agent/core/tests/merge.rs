//! One picture of a pipeline from those of several agents.

use lagline_core::merge::{Witness, merge};
use lagline_core::view::PipelineView;
use lagline_core::{Basis, Time};

use crate::support::*;

const END: u32 = 1000;

/// What an agent makes of a script at the end.
fn agent(script: &str) -> PipelineView {
    replay(&events(&format!("{script}; {END} wait")))
}

/// It must not matter in which order the witnesses come.
fn merged(witnesses: &[(&PipelineView, bool)]) -> PipelineView {
    let now = Time::from_nanos(((START + f64::from(END)) * 1e9) as i64);
    let mut witnesses: Vec<_> = witnesses.iter().map(|&(view, is_stale)| Witness { view, is_stale }).collect();
    let view = merge(&witnesses, now).unwrap().view;
    witnesses.reverse();
    let other = merge(&witnesses, now).unwrap().view;
    assert_eq!(
        (status_and_lag(&view), incidents(&view), view.records),
        (status_and_lag(&other), incidents(&other), other.records)
    );
    view
}

#[test]
fn a_pipeline_that_moves_is_one_pipeline() {
    const WORK: &str = "written stream=a; lag seconds=1; heartbeat";
    let (before, after) = (every(10, 10, 300, WORK), |from| every(10, from, END, WORK));
    let cases = [
        ("it shuts down, and starts elsewhere", format!("{before} 305 service status=stopped"), after(320)),
        (
            "it moves away, and back",
            format!("{before} {}", after(900)),
            format!("{} 890 service status=stopped", every(10, 320, 880, WORK)),
        ),
        ("it is killed, and starts elsewhere much later", before.clone(), after(700)),
        (
            "it fails, and works elsewhere",
            format!("{before} {}", every(10, 310, 500, "error side=storage class=unreachable")),
            after(600),
        ),
        (
            "it fails, and fails elsewhere too",
            format!("{before} 310 error"),
            every(10, 400, END, "error side=source class=denied"),
        ),
        (
            "a failed run is tried again elsewhere",
            "10 start; 20 end status=failed".to_owned(),
            "500 start; 510 written stream=a; 520 end status=completed".to_owned(),
        ),
        (
            "a retry where an earlier run completed",
            "100 start; 120 end status=failed".to_owned(),
            "0 start; 9 end status=completed; 500 start; 500 end status=completed".to_owned(),
        ),
        (
            "one of two writers fails and dies",
            format!("{before} {}", every(10, 310, 500, "error side=storage")),
            after(305),
        ),
        (
            "a later run fails elsewhere",
            "10 start; 20 end status=completed".to_owned(),
            "500 start; 520 end status=failed".to_owned(),
        ),
        (
            "a standby beside a stall",
            format!("{before} {}", every(10, 310, END, "error")),
            every(10, 10, END, "service status=standby"),
        ),
    ];
    let told = cases.map(|(name, old, new)| {
        let view = merged(&[(&agent(&old), false), (&agent(&new), false)]);
        assert!(view.history.windows(2).all(|pair| pair[0].end <= pair[1].start), "{name}");
        let incidents: String = incidents(&view).iter().map(|it| format!("  {it}\n")).collect();
        format!("{name}\n  {}; {}\n{incidents}", status_and_lag(&view), ledger(&view))
    });
    insta::assert_snapshot!(told.concat());
}

#[test]
fn an_agent_that_stops_answering_leaves_its_trouble_and_its_counts_but_not_its_health() {
    let healthy = agent(&every(10, 10, END, "written stream=a; lag seconds=1"));
    let failing = agent(&format!("0 written stream=a; {}", every(10, 10, END, "error")));
    let told = |witnesses: &[_]| {
        let view = merged(witnesses);
        format!("{}; {}", status_and_lag(&view), ledger(&view))
    };
    assert_eq!(told(&[(&healthy, true)]), "unknown unknown -; a 100/100..?");
    assert_eq!(told(&[(&failing, true)]), "stalled unknown -; a 1/1..?");
    assert_eq!(told(&[(&failing, true), (&healthy, false)]), "ok reported 1; a 101/101..?");
    let behind = agent(&every(10, 10, END, "written stream=a; lag seconds=500"));
    assert_eq!(told(&[(&behind, true)]), "falling_behind unknown -; a 100/100..?");
    let resting = [agent("0 start; 5 end status=completed"), agent(&every(1, 990, END, "service status=standby"))];
    for other in &resting {
        for (gone, status) in [(&failing, "stalled"), (&healthy, "unknown")] {
            let view = merged(&[(gone, true), (other, false)]);
            assert_eq!((view.status.as_str(), incidents(&view)), (status, incidents(gone)));
        }
    }
}

#[test]
fn an_incident_that_a_better_witness_denies_is_none_and_one_that_both_see_is_one() {
    let as_slot = |mut view: PipelineView| {
        view.evidence.basis = Basis { slot: true, consumer: true, ..Basis::default() };
        view
    };
    let stuck_until = |second: u32| {
        as_slot(agent(&format!(
            "0 position head=5 committed=5; 100 position head=9; {}",
            every(10, second, END, "position head=9 committed=9")
        )))
    };
    let idle = agent(&every(10, 0, END, "heartbeat"));
    let failing = agent(&format!("90 written; 130 error side=storage; {}", every(10, 600, END, "written")));
    for slot in [stuck_until(600), stuck_until(END + 1)] {
        assert_eq!((slot.incidents.len(), merged(&[(&idle, false), (&slot, false)]).incidents.len()), (1, 0));
    }
    let both = incidents(&merged(&[(&failing, false), (&stuck_until(600), false)]));
    assert!(matches!(&both[..], [only] if only.starts_with("90..600 stalled storage")), "{both:?}");
}
