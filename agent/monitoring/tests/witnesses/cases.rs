//! The cases of `cases.txt`, each of which has a right answer.

use std::time::Duration;

use lagline_core::view::{PipelineView, StatusEvidence};
use lagline_core::{Quality, Status};

use super::scripts::{events, replay};
use super::trial::{Trial, panel_queries};
use super::{basis_of, of_cluster};

struct Case {
    name: &'static str,
    /// One agent for each witness.
    views: Vec<PipelineView>,
    status: &'static str,
    lag: Option<f64>,
}

fn cases() -> impl Iterator<Item = Case> {
    let blank = replay(&events("0 written stream=a"));
    let witness = move |cell: &&str| {
        let [kind, status, lag, detail] = cell.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{cell}") };
        let mut view = PipelineView { status: serde_json::from_value(status.into()).unwrap(), ..blank.clone() };
        let mut basis = basis_of(kind);
        basis.consumer &= view.status != Status::Unknown;
        view.evidence = StatusEvidence { basis, lag_resolution: detail.parse().ok().map(Duration::from_secs) };
        view.lag.seconds = lag.parse().ok();
        let usual = if view.lag.seconds.is_some() { Quality::Interpolated } else { Quality::Unknown };
        view.lag.quality = serde_json::from_value(detail.into()).unwrap_or(usual);
        view
    };
    let rows = include_str!("cases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    rows.map(move |row| {
        let [name, witnesses @ .., outcome] = &row.split('|').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let (status, lag) = outcome.trim().split_once(' ').unwrap();
        Case {
            name: name.trim(),
            views: witnesses.iter().map(&witness).collect(),
            status,
            lag: lag.trim().parse().ok(),
        }
    })
}

#[test]
fn a_cluster_gives_each_case_its_status_and_lag() {
    for Case { name, mut views, status, lag } in cases() {
        for _ in 0..views.len() {
            let merged = of_cluster(&views);
            assert_eq!((merged.status.as_str(), merged.lag.seconds), (status, lag), "{name}");
            views.rotate_left(1);
        }
    }
}

#[test]
#[ignore = "needs promtool"]
fn so_do_the_rules_and_the_panels() {
    let mut trial = Trial::default();
    for Case { name, views, status, lag } in cases() {
        trial.export_agents(name, &views);
        trial.expect_status(name, status);
        trial.expect("pipeline:lagline_lag_seconds:max", name, lag);
        for query in panel_queries(name, &["Lag", "Lag against its objective"]) {
            trial.expect(&query, name, lag);
        }
    }
    trial.run();
}
