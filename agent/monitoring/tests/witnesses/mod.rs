//! Witnesses are weighed in three places: within an agent, in a cluster's view, and by the recording rules.

mod agreement;
mod cases;
mod panels;
#[allow(dead_code, reason = "shared with the core's tests")]
#[path = "../../../core/tests/support/mod.rs"]
mod scripts;
mod trial;

use lagline_core::merge::{Witness, merge};
use lagline_core::view::PipelineView;
use lagline_core::{Basis, Time};

/// The second of a script at which its pipeline is judged.
const END: u32 = 1000;

fn end() -> Time {
    Time::from_nanos((scripts::START as i64 + i64::from(END)) * 1_000_000_000)
}

/// What a central agent makes of these agents' views.
fn of_cluster(views: &[PipelineView]) -> PipelineView {
    let witnesses: Vec<Witness> = views.iter().map(|view| Witness { view, is_stale: false }).collect();
    merge(&witnesses, end()).unwrap().view
}

/// `kind` is as the head of `cases.txt` describes it.
fn basis_of(kind: &str) -> Basis {
    Basis {
        log: ["log", "snapshot", "streak"].contains(&kind),
        slot: ["slot", "wal"].contains(&kind),
        consumer: ["slot", "system", "runs", "cut"].contains(&kind),
        snapshot: kind == "snapshot",
        streak: kind == "streak",
        runs: kind == "runs",
        presumed: kind == "cut",
    }
}
