//! The metrics that exist for the alert rules: what an alert says of a pipeline, and what it is grouped by.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use lagline_core::{Cause, ErrorClass};
use lagline_systems::show::{Metric, PointValue, Series, Show, gauge};
use lagline_systems::{Details, PolledBy};

use crate::export::report::PipelineReport;

/// Its series have the labels that the config gives their pipelines.
pub const PARTS_WITH_USERS_LABELS: &str = "pipeline_part_labels";
const PARTS: &[&str] = &["slot", "replica", "connector", "group", "stream", "code"];
/// The metrics on which a polled part can have an alert of its own. The first label of each names the part.
static OF_POLLED_PARTS: LazyLock<Vec<Metric<Details>>> = LazyLock::new(|| {
    let names = [
        "slot_status",
        "mysql_replica_thread_status",
        "connector_failed",
        "group_headroom_ratio",
        "group_last_loss_timestamp_seconds",
    ];
    Details::metrics().into_iter().filter(|metric| names.contains(&metric.name)).collect()
});

#[rustfmt::skip]
pub fn metrics() -> Vec<Metric<PipelineReport>> { vec![
    gauge("pipeline_context_info", &["system", "server", "workload_pod", "cause", "error_code"],
        "Always 1. Its labels are what an alert says of the pipeline, and each is absent if it is not known.",
        context),
    gauge("pipeline_input_up", &["input"],
        "For each input that polls the pipeline, 0 while those polls fail or cannot see it.",
        |p, out| for it in &p.details.polled_by {
            let is_hidden = p.is_unobserved && p.details.polled_by.iter().all(|input| !input.is_failing);
            out.count(&[&it.input], Some((!it.is_failing && !is_hidden).into()));
        }),
    gauge(PARTS_WITH_USERS_LABELS, PARTS,
        "Always 1, with the pipeline's `labels` from the config, for each of its parts that can have an alert of its own.",
        |p, out| if !p.labels.is_empty() { parts(p, out) }),
]}

fn parts(pipeline: &PipelineReport, out: &mut Series<'_>) {
    let streams = pipeline.stream_objectives.iter().map(|it| ("stream", it.stream.to_string()));
    let signs = pipeline.integrity.signs.iter().map(|it| ("code", it.code.to_string()));
    let mut found: BTreeSet<(&str, String)> = streams.chain(signs).collect();
    for metric in OF_POLLED_PARTS.iter() {
        let mut note = |values: &[&str], _: PointValue<'_>| {
            found.extend(metric.labels.iter().zip(values).map(|(part, name)| (*part, name.to_string())).next());
        };
        (metric.read)(&pipeline.details, &mut Series(&mut note));
    }
    // A series with one label twice would spoil the whole scrape.
    for (part, name) in found.iter().filter(|(part, _)| !pipeline.labels.contains_key(*part)) {
        out.count(
            &PARTS.iter().map(|label| if label == part { name.as_str() } else { "" }).collect::<Vec<_>>(),
            Some(1),
        );
    }
}

fn context(pipeline: &PipelineReport, out: &mut Series<'_>) {
    let cause = pipeline.cause.as_ref();
    let servers = servers(&pipeline.details.polled_by, cause, pipeline.full_name().as_str());
    let side = cause.and_then(|cause| cause.side).map(|side| side.to_string());
    let class = cause.map(|cause| cause.class).filter(|class| *class != ErrorClass::Unknown).map(|it| it.to_string());
    let words = side.into_iter().chain(class).collect::<Vec<_>>().join(", ");
    let code = cause.and_then(|cause| cause.code.as_deref()).filter(|code| *code != "unknown");
    let [system, pod, code] =
        [pipeline.system.as_deref(), pipeline.workload_pod.as_deref(), code].map(Option::unwrap_or_default);
    out.count(&[system, &servers, pod, &words, code], Some(1));
}

/// The server that the cause names, or else those whose polls fail, or else all that are polled.
fn servers(polled_by: &[PolledBy], cause: Option<&Cause>, pipeline: &str) -> String {
    const MAX_SERVERS: usize = 3;
    let system_of = |input: &str| input.split_once(':').map(|(system, _)| system.to_owned());
    // The place of a log's error is a file and an offset, which would make a new series at each error.
    let is_polled = |place: &&str| polled_by.iter().any(|it| system_of(&it.input) == system_of(place));
    let any_fails = polled_by.iter().any(|it| it.is_failing);
    let inputs = match cause.and_then(|cause| cause.place.as_deref()).filter(is_polled) {
        Some(place) => vec![place],
        None => polled_by.iter().filter(|it| it.is_failing == any_fails).map(|it| &*it.input).collect(),
    };
    // Some inputs are named after their pipeline.
    let addresses = inputs.iter().filter_map(|input| Some(input.split_once(':')?.1)).filter(|it| *it != pipeline);
    addresses.take(MAX_SERVERS).collect::<Vec<_>>().join(", ")
}

#[test]
fn each_metric_of_parts_exists_and_names_its_part_first() {
    let parts: Vec<_> = OF_POLLED_PARTS.iter().map(|metric| metric.labels[0]).collect();
    assert_eq!((parts.len(), BTreeSet::from_iter(&parts)), (5, BTreeSet::from_iter(&PARTS[..4])));
}

#[test]
fn the_server_that_is_named_is_the_one_at_fault() {
    let (source, brokers) = ("postgres:db1:5432", "kafka:b1:9092");
    for (polled, place, expected) in [
        (&[(source, false), (brokers, false)][..], None, "db1:5432, b1:9092"),
        (&[(source, false), (brokers, true)], None, "b1:9092"),
        (&[("mysql:leader:3306", false)], Some("mysql:replica:3306"), "replica:3306"),
        (&[(source, false)], Some("/var/log/sync.log:120"), "db1:5432"),
        (&[("comparisons:shop/orders", false)], None, ""),
        (&[], Some("/var/log/sync.log"), ""),
    ] {
        let polled: Vec<_> =
            polled.iter().map(|&(input, is_failing)| PolledBy { input: input.into(), is_failing }).collect();
        let cause = Cause { place: place.map(str::to_owned), ..Cause::default() };
        assert_eq!(servers(&polled, Some(&cause), "shop/orders"), expected);
    }
}
