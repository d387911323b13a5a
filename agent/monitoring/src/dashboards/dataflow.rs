use super::merged::Merged;
use super::navigation::{PICKED, fleet_link, pick_with, pipeline_link};
use crate::builder::dashboard::Dashboard;
use crate::builder::panel::{chart, stat};
use crate::builder::promql::{Metric, sum};
use crate::queries::*;

const OPERATORS: Metric = sum("lagline_dataflow_operators");
const RECORDS: Metric = sum("lagline_dataflow_records");
const BATCHES: Metric = sum("lagline_dataflow_batches");
const BUSY_SECONDS: Metric = sum("lagline_dataflow_busy_seconds_total");

const DATAFLOW: &str = "dataflow, dataflow_name";
const DATAFLOW_LEGEND: &str = "{{dataflow}} {{dataflow_name}}";
const OPERATOR: &str = "operator, operator_name";
const OPERATOR_LEGEND: &str = "{{operator_name}} ({{operator}})";

pub fn dashboard() -> Dashboard {
    let faults = FINDINGS.of(&format!(r#"{PICKED}, code=~"uncompacted|unmerged|sizes_unknown""#));
    Dashboard::new(
        "dataflow",
        "Dataflows",
        "A timely program or a Materialize replica: what its arrangements hold, and where its \
         workers spend their time.",
    )
    .links([fleet_link(), pipeline_link()])
    .annotations(Merged(PICKED).incidents())
    .variables(pick_with(OPERATORS))
    .row([
        stat("Records", "Records in all arrangements, over all workers. Unknown while a worker is not reporting.")
            .value(RECORDS.of(PICKED).merged())
            .unit("short"),
        stat(
            "Batches",
            "Batches that hold those records. Merging keeps each arrangement to a few dozen for each worker.",
        )
        .value(BATCHES.of(PICKED).merged())
        .unit("short"),
        stat("Workers busy", "Seconds of work each second. It cannot pass the number of workers.")
            .value(BUSY_SECONDS.of(PICKED).rate().merged()),
        stat("Dataflows", "Dataflows that are running. Past 50, the rest count as one.")
            .value(format!("count(count by (dataflow) ({}))", OPERATORS.of(PICKED))),
    ])
    .row([chart(
        "Faults",
        "Arrangements that are not merging, or may not be compacting. \
         `lagline status` names each, with the evidence and the remedy.",
    )
    .series("{{code}}", faults.by("code"))
    .when_absent("none found")])
    .row([
        chart(
            "Records by dataflow",
            "A healthy arrangement holds up to about three times its live records, in a sawtooth.",
        )
        .series(DATAFLOW_LEGEND, RECORDS.of(PICKED).by(DATAFLOW))
        .unit("short"),
        chart(
            "Largest arrangements",
            "A line that only rises is history that is not compacted, or a collection that only gains records.",
        )
        .series(OPERATOR_LEGEND, sum("lagline_operator_records").of(PICKED).by(OPERATOR))
        .unit("short"),
    ])
    .row([
        chart("Batches by dataflow", "It should grow with the logarithm of the records.")
            .series(DATAFLOW_LEGEND, BATCHES.of(PICKED).by(DATAFLOW))
            .unit("short"),
        chart("Batches by arrangement", "One that gains a batch with each round is not merging.")
            .series(OPERATOR_LEGEND, sum("lagline_operator_batches").of(PICKED).by(OPERATOR))
            .unit("short"),
    ])
    .row([
        chart("Time by dataflow", "Seconds of work each second, over all workers.")
            .series(DATAFLOW_LEGEND, BUSY_SECONDS.of(PICKED).rate().by(DATAFLOW)),
        chart(
            "Busiest operators",
            "Each operator's own time, without the operators inside it. \
             They are picked by their time since they started.",
        )
        .series(OPERATOR_LEGEND, sum("lagline_operator_busy_seconds_total").of(PICKED).rate().by(OPERATOR)),
    ])
}
