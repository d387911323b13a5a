//! A flow's own `/metrics`. Some series come twice with the same labels, and are added up.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use lagline_core::exposition::{label, series};

use super::state::FlowSample;

/// `text` is the answers of all of a flow's processes, one after another. `None` if none is Bytewax's.
/// Also returns the steps that are sources or sinks.
pub fn parse(text: &str) -> Option<(FlowSample, BTreeSet<String>)> {
    let (mut sample, mut workers) = (FlowSample::default(), BTreeSet::new());
    let (mut sources, mut sinks) = (BTreeSet::new(), BTreeSet::new());
    let (mut taken, mut given) = (BTreeMap::new(), BTreeMap::new());
    for (name, labels, value) in text.lines().filter_map(series) {
        let step = label(labels, "step_id");
        if name == "process_start_time_seconds" {
            sample.incarnation = sample.incarnation.rotate_left(7) ^ value.to_bits();
        }
        let Some(name) = name.strip_prefix("bytewax_") else { continue };
        workers.extend(label(labels, "worker_index"));
        match name {
            "item_inp_count_total" => *taken.entry(step).or_insert(0.0) += value,
            "item_out_count_total" => *given.entry(step).or_insert(0.0) += value,
            "inp_part_next_batch_duration_seconds_sum" => drop(sources.insert(step)),
            _ if name.starts_with("out_part_write_batch") => drop(sinks.insert(step)),
            _ => {}
        }
        if let Some((phase, time)) = phase(name).zip(Duration::try_from_secs_f64(value).ok()) {
            let total = sample.phases.entry(phase.to_owned()).or_default();
            *total = total.saturating_add(time);
        }
    }
    sample.read = sources.iter().filter_map(|step| given.get(step)).sum::<f64>() as u64;
    sample.written = sinks.iter().filter_map(|step| taken.get(step)).sum::<f64>() as u64;
    sample.workers = workers.len();
    (!workers.is_empty()).then(|| (sample, sources.into_iter().chain(sinks).flatten().map(str::to_owned).collect()))
}

fn phase(name: &str) -> Option<&'static str> {
    Some(match name.strip_suffix("_duration_seconds_sum")? {
        "inp_part_next_batch" => "changestream",
        "out_part_write_batch" => "storage",
        "snapshot" | "partd_write" => "checkpoint",
        timed if timed == "flat_map_batch" || timed.starts_with("stateful_batch_") => "processing",
        _ => return None,
    })
}

#[test]
fn duplicates_add_up_and_only_the_ends_count_records() {
    let sample = parse(
        r#"# HELP bytewax_item_out_count_total number of items
bytewax_inp_part_next_batch_duration_seconds_sum{step_id="f.in \"a}\"",worker_index="0"} 0.5
bytewax_item_out_count_total{worker_index="0",step_id="f.in \"a}\""} 10
bytewax_item_out_count_total{step_id="f.in \"a}\"",worker_index="1"} 5 1798175436900
bytewax_item_out_count_total{step_id="f.map.flat_map_batch",worker_index="0"} 15
bytewax_item_inp_count_total{step_id="f.map.flat_map_batch",worker_index="0"} 15
bytewax_item_inp_count_total{step_id="f.out",worker_index="0"} 12
bytewax_out_part_write_batch_duration_seconds_sum{step_id="f.out",worker_index="0"} NaN
bytewax_out_part_write_batch_duration_seconds_count{step_id="f.out",worker_index="0"} 3
bytewax_partd_write_duration_seconds_sum{part_id="0",worker_id="0"} 1
bytewax_partd_write_duration_seconds_sum{part_id="0",worker_id="0"} 2"#,
    );
    let FlowSample { workers, read, written, phases, .. } = sample.unwrap().0;
    assert_eq!((workers, read, written), (2, 15, 12));
    assert_eq!(format!("{phases:?}"), r#"{"changestream": 500ms, "checkpoint": 3s}"#);
    assert!(parse("up 1").is_none());
}
