//! How a reader picks a pipeline, and moves between dashboards.

use serde_json::{Value, json};

use crate::builder::dashboard::{link, url};
use crate::builder::promql::{Metric, Series};
use crate::builder::variable::one_of;
use crate::queries::INFO;

/// Matches the pipeline that the reader has picked. Grafana's own escaping would break a name with a quote in it.
pub const PICKED: &str = r#"workload_namespace="$namespace_label", pipeline=${pipeline:doublequote}"#;
const PICKED_NAMESPACE: &str = r#"workload_namespace="$namespace_label""#;

/// The variables behind `PICKED`, which offer the pipelines that have `metric`.
pub fn pick_with(metric: Metric) -> [Value; 3] {
    picker(metric.all(), metric.of(PICKED_NAMESPACE))
}

/// Offers the pipelines of one system.
pub fn pick_system(system: &str) -> [Value; 3] {
    let system = format!(r#"system="{system}""#);
    picker(INFO.of(&system), INFO.of(&format!("{PICKED_NAMESPACE}, {system}")))
}

/// Offers every pipeline, even one whose pod has gone and taken its status with it.
pub fn pick_any() -> [Value; 3] {
    pick_with(INFO)
}

fn picker(everywhere: Series, in_namespace: Series) -> [Value; 3] {
    let namespaces = name_empty_namespace(format!("count by (workload_namespace) ({})", everywhere.last("$__range")));
    let mut namespace = one_of("namespace", "Namespace", &format!("query_result({namespaces})"));
    namespace["regex"] = json!(r#"/workload_namespace="([^"]+)"/"#);
    namespace["allowCustomValue"] = json!(false);

    let labelled = INFO.of(r#"workload_namespace="$namespace""#);
    let mut label =
        one_of("namespace_label", "Namespace label", &format!("label_values({labelled}, workload_namespace)"));
    label["hide"] = json!(2);
    label["skipUrlSync"] = json!(true);
    label["description"] =
        json!("The namespace as series carry it. It is empty for (none), which selects series without the label.");

    [namespace, label, one_of("pipeline", "Pipeline", &format!("label_values({in_namespace}, pipeline)"))]
}

/// Puts the pipelines that have no namespace under `(none)`, so that they can be picked and linked to.
pub fn name_empty_namespace(expr: String) -> String {
    format!(r#"label_replace({expr}, "workload_namespace", "(none)", "workload_namespace", "")"#)
}

pub fn fleet_link() -> Value {
    link("Fleet", "Every pipeline, worst first", &url("fleet"))
}

pub fn agents_link() -> Value {
    link("Agents", "The health of lagline itself", &url("agent"))
}

pub fn pipeline_link() -> Value {
    let picked = url("pipeline") + "&${namespace:queryparam}&${pipeline:queryparam}";
    link("Pipeline", "Its status, lag and records", &picked)
}
