use serde_json::json;

use super::merged::{Merged, recording_rules};
use super::navigation::{agents_link, name_empty_namespace};
use crate::builder::dashboard::{Dashboard, url};
use crate::builder::panel::{Panel, chart, mappings, stat, table, thresholds};
use crate::builder::variable::any_of;
use crate::queries::*;

const NAMESPACES: &str = r#"workload_namespace=~"$namespace""#;
const FLEET: Merged = Merged(NAMESPACES);
const LEGEND: &str = "{{workload_namespace}} {{pipeline}}";

pub fn dashboard() -> Dashboard {
    let status = FLEET.status_number();
    let seen = format!("{} or {}", STATUS.metric.of(NAMESPACES), LAST_RUN_END.of(NAMESPACES));
    Dashboard::new("fleet", "Fleet", "Every replication pipeline, worst first.")
        .links([agents_link()])
        .annotations(FLEET.incidents().into_iter().take(1))
        .variables([any_of("namespace", "Namespace", &format!("label_values({INFO}, workload_namespace)"))])
        .row([
            stat("Pipelines", "Pipelines that an agent sees or expects.")
                .value(format!("count({})", STATUS.metric.derived(seen).by(PIPELINE)))
                .width(2),
            stat("In trouble", "Pipelines that are failed, stalled, silent or falling behind.")
                .value(format!("sum(({status}) >= bool {})", STATUS.number("falling_behind")))
                .when_any("red"),
            stat("Loss suspected", "Pipelines whose rows differ, or that show a sign of loss, whatever their status.")
                .id(20)
                .value(format!(
                    "sum({})",
                    INTEGRITY.metric.of(&format!(r#"{NAMESPACES}, state=~"differs|suspect""#)).by(PIPELINE)
                ))
                .when_any("red"),
            stat("Over objective", "Pipelines whose lag is over their objective, among those where both are known.")
                .value(format!("sum({} > bool {})", lag(), objective()))
                .when_any("red"),
            stat("Status unknown", "Pipelines whose status no agent knows.")
                .value(format!("sum(({status}) == bool {})", STATUS.number("unknown")))
                .when_any("orange"),
            stat(
                "Lag unknown",
                "Pipelines whose lag no agent knows. They are missing from the lag chart and from Over objective.",
            )
            .value(format!("sum(({}) == bool {})", FLEET.lag_quality(), LAG_QUALITY.number("unknown")))
            .when_any("orange"),
            stat(
                "Inputs down",
                "Inputs that an agent cannot read, in any namespace. Their pipelines may be missing here.",
            )
            .value(format!("sum(1 - {INPUT_UP})"))
            .width(2)
            .when_any("red"),
            stat("Muted", "Pipelines whose alerts are stopped. They are counted in every other figure.")
                .id(21)
                .width(2)
                .value(format!("count({}) or 0 * group({})", FLEET.muted_for(), INFO.of(NAMESPACES)))
                .when_any("purple"),
            recording_rules().id(22),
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
        .row([attainment()])
}

fn pipelines() -> Panel {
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
    let sign = |quality| match quality {
        "upper_bound" => "≤",
        "lower_bound" => "≥",
        _ => " ",
    };
    let signs: Vec<_> = LAG_QUALITY.words.iter().map(|&(word, number, colour)| (sign(word), number, colour)).collect();
    let columns = [
        ("Status", FLEET.status_number(), status),
        (
            "Integrity",
            INTEGRITY.by(NAMESPACES, PIPELINE),
            json!({"mappings": mappings(INTEGRITY.words), "custom.cellOptions": {"type": "color-text"}}),
        ),
        ("For", FLEET.status_age(), json!({"unit": "s"})),
        ("Muted for", FLEET.muted_for(), json!({"unit": "s"})),
        (
            "Bound",
            FLEET.lag_quality(),
            json!({"mappings": mappings(&signs), "custom.align": "right", "custom.width": 70}),
        ),
        ("Lag", lag(), json!({"unit": "s", "noValue": "unknown"})),
        ("Peak lag", FLEET.lag_peak(), json!({"unit": "s"})),
        ("Lag quality", FLEET.lag_quality(), json!({"mappings": mappings(LAG_QUALITY.words)})),
        ("Objective", objective(), json!({"unit": "s"})),
        ("Of objective", format!("{} / {}", lag(), objective()), share),
        ("Committed/s", committed(), records.clone()),
        ("Pending", PENDING.of(NAMESPACES).by(PIPELINE), records),
        ("Bottleneck", VERDICT.by(NAMESPACES, PIPELINE), json!({"mappings": mappings(VERDICT.words)})),
        ("Since success", format!("time() - {}", LAST_SUCCESS.of(NAMESPACES).by(PIPELINE)), json!({"unit": "s"})),
    ];
    let mut panel = with_names(table(
        "Pipelines, worst first",
        "Sorted by status, then by lag as a share of its objective. Click a name to open the pipeline.",
        &["Status", "Of objective"],
    ));
    for (heading, expr, style) in columns {
        panel = panel.column(heading, name_empty_namespace(expr), style);
    }
    panel.label_column("Cause", "cause", json!({})).column(
        "Has a cause",
        name_empty_namespace(FLEET.cause()),
        json!({"custom.hidden": true}),
    )
}

fn attainment() -> Panel {
    let panel = table(
        "Attainment, worst first",
        "The time within the objective, as a share of the time within it or over it. \
         An outage counts as over. Time that is unknown or muted is left out.",
        &["Day"],
    );
    let windows = [("Day", "1d"), ("Week", "7d"), ("30 days", "30d")];
    let style = json!({"unit": "percentunit", "decimals": 3, "noValue": "unknown"});
    windows.into_iter().fold(with_names(panel.id(23).smallest_first()), |panel, (heading, window)| {
        panel.column(heading, name_empty_namespace(FLEET.attainment(window)), style.clone())
    })
}

/// The first two columns, which name a pipeline and lead to it.
fn with_names(table: Panel) -> Panel {
    let pipeline_url = url("pipeline")
        + "&var-namespace=${__data.fields.workload_namespace:percentencode}\
           &var-pipeline=${__data.fields.pipeline:percentencode}&${__url_time_range}";
    let link = json!({"links": [{"title": "Open the pipeline", "url": pipeline_url}]});
    table.label_column("Namespace", "workload_namespace", json!({})).label_column("Pipeline", "pipeline", link)
}

fn lag() -> String {
    FLEET.lag_seconds()
}

fn objective() -> String {
    LAG_OBJECTIVE.of(NAMESPACES).by(PIPELINE)
}

fn committed() -> String {
    COMMITTED.of(NAMESPACES).rate().by(PIPELINE)
}
