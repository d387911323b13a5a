use serde_json::json;

use super::navigation::{agents_link, name_empty_namespace};
use crate::monitoring::builder::dashboard::{Dashboard, url};
use crate::monitoring::builder::panel::{Panel, chart, mappings, stat, table, thresholds};
use crate::monitoring::builder::variable::any_of;
use crate::monitoring::queries::*;

const NAMESPACES: &str = r#"workload_namespace=~"$namespace""#;
const LEGEND: &str = "{{workload_namespace}} {{pipeline}}";

pub fn dashboard() -> Dashboard {
    let in_trouble = STATUS.metric.of(&format!("{NAMESPACES}, {IN_TROUBLE}")).by(PIPELINE);
    Dashboard::new("fleet", "Fleet", "Every replication pipeline, worst first.")
        .links([agents_link()])
        .variables([any_of("namespace", "Namespace", &format!("label_values({}, workload_namespace)", STATUS.metric))])
        .row([
            stat("Pipelines", "Pipelines that an agent sees or expects.")
                .value(format!("count({})", STATUS.metric.of(NAMESPACES).by(PIPELINE))),
            stat("In trouble", "Pipelines that are failed, stalled, silent or falling behind.")
                .value(format!("sum({in_trouble})"))
                .when_any("red"),
            stat("Over objective", "Pipelines whose lag is over their objective, among those where both are known.")
                .value(format!("sum({} > bool {})", lag(), objective()))
                .when_any("red"),
            stat("Status unknown", "Pipelines whose status no agent knows.")
                .value(format!("sum({})", STATUS.unknown_by(NAMESPACES, PIPELINE)))
                .when_any("orange"),
            stat(
                "Lag unknown",
                "Pipelines whose lag no agent knows. They are missing from the lag chart and from Over objective.",
            )
            .value(format!("sum({})", LAG_QUALITY.unknown_by(NAMESPACES, PIPELINE)))
            .when_any("orange"),
            stat(
                "Inputs down",
                "Inputs that an agent cannot read, in any namespace. Their pipelines may be missing here.",
            )
            .value(format!("sum(1 - {INPUT_UP})"))
            .when_any("red"),
        ])
        .row([pipelines()])
        .row([
            chart("Lag", "The ten largest lags at each moment. A gap is an unknown lag, or one outside the ten.")
                .series(LEGEND, format!("topk(10, {})", lag()))
                .unit("s"),
            chart("Records committed", "The ten busiest pipelines at each moment, in records a second.")
                .series(LEGEND, format!("topk(10, {})", committed()))
                .unit("short"),
            chart("Errors a minute", "Errors that pipelines reported. A pipeline that has had none has no line.")
                .series(LEGEND, format!("60 * {}", ERRORS.of(NAMESPACES).rate().by(PIPELINE)))
                .unit("short"),
        ])
}

fn pipelines() -> Panel {
    let pipeline_url = url("pipeline")
        + "&var-namespace=${__data.fields.workload_namespace:percentencode}\
           &var-pipeline=${__data.fields.pipeline:percentencode}&${__url_time_range}";
    let status = json!({
        "mappings": mappings(STATUS.words),
        "custom.cellOptions": {"type": "color-background", "mode": "basic"},
    });
    let share = json!({
        "unit": "percentunit",
        "decimals": 0,
        "thresholds": thresholds(&[(json!(0.8), "orange"), (json!(1), "red")]),
        "custom.cellOptions": {"type": "color-text"},
    });
    let records = json!({"unit": "short", "noValue": "unknown"});
    let columns = [
        ("Status", STATUS.by(NAMESPACES, PIPELINE), status),
        ("Lag", lag(), json!({"unit": "s", "noValue": "unknown"})),
        ("Lag quality", LAG_QUALITY.by(NAMESPACES, PIPELINE), json!({"mappings": mappings(LAG_QUALITY.words)})),
        ("Objective", objective(), json!({"unit": "s"})),
        ("Of objective", format!("{} / {}", lag(), objective()), share),
        ("Committed/s", committed(), records.clone()),
        ("Pending", PENDING.of(NAMESPACES).by(PIPELINE), records),
        ("Bottleneck", VERDICT.by(NAMESPACES, PIPELINE), json!({"mappings": mappings(VERDICT.words)})),
        ("Since success", format!("time() - {}", LAST_SUCCESS.of(NAMESPACES).by(PIPELINE)), json!({"unit": "s"})),
    ];
    let mut panel = table(
        "Pipelines, worst first",
        "Sorted by status, then by lag as a share of its objective. Click a name to open the pipeline.",
        &["Status", "Of objective"],
    )
    .label_column("Namespace", "workload_namespace", json!({}))
    .label_column("Pipeline", "pipeline", json!({"links": [{"title": "Open the pipeline", "url": pipeline_url}]}));
    for (heading, expr, style) in columns {
        panel = panel.column(heading, name_empty_namespace(expr), style);
    }
    panel
}

fn lag() -> String {
    LAG.of(NAMESPACES).by(PIPELINE)
}

fn objective() -> String {
    LAG_OBJECTIVE.of(NAMESPACES).by(PIPELINE)
}

fn committed() -> String {
    COMMITTED.of(NAMESPACES).rate().by(PIPELINE)
}
