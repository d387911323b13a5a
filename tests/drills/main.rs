//! Real programs are given real faults, side by side and in real time. docs/development/drills.md describes the drills.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod alertmanager;
mod connectors;
mod database;
mod docs;
mod drill;
mod ends;
mod inputs;
mod losses;
mod operations;
mod pager;
mod replicator;
mod run;
mod servers;
mod shared;
#[allow(dead_code, reason = "shared with the other test program")]
#[path = "../support/mod.rs"]
mod support;

use std::sync::Arc;
use std::time::Duration;

use drill::Drill;
use losses::LossDrill;
use operations::OPERATIONS;
use replicator::Replicator;
use run::Run;
use servers::Servers;
use shared::Shared;
use support::eventually;

/// Meltano needs about this much processor time for a run, so jobs do not all start at once.
const BETWEEN_JOBS: Duration = Duration::from_secs(8);

fn is_wanted(name: &str) -> bool {
    std::env::var("LAGLINE_TEST_DRILLS").unwrap_or_default().split(',').any(|part| name.contains(part))
}

fn wanted(is_in_wave: impl Fn(&Drill) -> bool) -> Vec<Drill> {
    let mut drills = Drill::all();
    drills.retain(|drill| is_in_wave(drill) && is_wanted(&drill.name));
    assert!(!drills.is_empty(), "LAGLINE_TEST_DRILLS names no drill of this wave");
    drills
}

#[test]
#[ignore = "needs PostgreSQL, Prometheus, Meltano, Java, pgjdbc, Kafka and Debezium, and takes minutes"]
fn every_drill_goes_as_written() {
    let (drills, servers) = (wanted(|drill| !drill.is_in_second_wave()), Servers::start());
    let replicators = drills.iter().map(|drill| Replicator::prepare(drill, &servers)).collect();
    perform_side_by_side(&drills, servers, replicators);
}

#[test]
#[ignore = "needs MySQL, MariaDB, MongoDB, PostgreSQL, Prometheus, Java, Kafka and Debezium, and takes minutes"]
fn every_drill_of_the_second_wave_goes_as_written() {
    let (drills, servers) = (wanted(Drill::is_in_second_wave), Servers::start());
    let prepare = |drills: &[Drill]| Vec::from_iter(drills.iter().map(|drill| Replicator::prepare(drill, &servers)));
    // One core starts the worker while the other starts the replicas. More at once would only make each start slower.
    let (connectors, replicas) = drills.split_at(drills.partition_point(Drill::is_on_shared_worker));
    let replicators = std::thread::scope(|scope| {
        let replicas = scope.spawn(|| prepare(replicas));
        prepare(connectors).into_iter().chain(replicas.join().unwrap()).collect()
    });
    perform_side_by_side(&drills, servers, replicators);
}

/// Every server stays up to the end, since one that went with its drill would page the others as an input that is down.
fn perform_side_by_side(drills: &[Drill], mut servers: Servers, mut replicators: Vec<Replicator>) {
    for (_, replicator) in drills.iter().zip(&replicators).filter(|(drill, _)| !drill.is_job()) {
        eventually(true, || replicator.ends.truth().stored > 0);
    }
    servers.watch(&drills.iter().zip(&replicators).collect::<Vec<_>>());

    // Each drill with a fault holds a reference until it ends, even if it ends in a panic.
    let faults = Arc::new(());
    let servers = &servers;
    let failures: Vec<String> = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for (index, (drill, replicator)) in drills.iter().zip(&mut replicators).enumerate() {
            let earlier_jobs = drills[..index].iter().filter(|other| other.is_job() && drill.is_job()).count();
            let reference = (!drill.fault.is_empty()).then(|| faults.clone());
            let others_are_busy = || Arc::strong_count(&faults) > 1;
            let perform = move || {
                let _reference = reference;
                std::thread::sleep(BETWEEN_JOBS * earlier_jobs as u32);
                Run::new(drill, servers, replicator).perform(others_are_busy)
            };
            threads.push(std::thread::Builder::new().name(drill.name.clone()).spawn_scoped(scope, perform).unwrap());
        }
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap_or_else(|_| vec!["A drill ended early.".to_owned()]))
            .collect()
    });
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
#[ignore = "needs PostgreSQL, Prometheus, MongoDB, Java, pgjdbc, Kafka and Debezium, and takes minutes"]
fn every_drill_of_an_operation_goes_as_written() {
    perform_each(OPERATIONS, |operation| operation.name, |operation| operation.perform());
}

#[test]
#[ignore = "needs PostgreSQL, MySQL, MariaDB, Prometheus, Kafka, Airbyte's connectors and dlt, and takes minutes"]
fn every_drill_of_a_loss_goes_as_written() {
    let folder = tempfile::TempDir::new().unwrap();
    let shared = Shared::new(folder.path());
    perform_each(&LossDrill::all(), |drill| &drill.name, |drill| drill.perform(&shared));
}

/// Each on a thread of its own, where it may panic.
fn perform_each<D: Sync>(drills: &[D], name: fn(&D) -> &str, perform: impl Fn(&D) + Sync) {
    let wanted: Vec<&D> = drills.iter().filter(|drill| is_wanted(name(drill))).collect();
    assert!(!wanted.is_empty(), "LAGLINE_TEST_DRILLS names no drill of this table");
    let failed: Vec<&str> = std::thread::scope(|scope| {
        let thread = |drill: &D| std::thread::Builder::new().name(name(drill).to_owned());
        let threads = Vec::from_iter(wanted.iter().map(|it| thread(it).spawn_scoped(scope, || perform(it)).unwrap()));
        threads.into_iter().zip(&wanted).filter_map(|(it, drill)| it.join().is_err().then(|| name(drill))).collect()
    });
    assert!(failed.is_empty(), "{failed:?}");
}
