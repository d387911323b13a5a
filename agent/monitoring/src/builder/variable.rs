//! The lists at the top of a dashboard.

use serde_json::{Value, json};

/// The data source that the reader has picked.
pub fn prometheus() -> Value {
    json!({"type": "prometheus", "uid": "${datasource}"})
}

/// Without `current`, Grafana would pick the first of them, and not the default.
pub fn datasource(name: &str, label: &str, plugin: &str) -> Value {
    let current = json!({"text": "default", "value": "default"});
    json!({"type": "datasource", "name": name, "label": label, "query": plugin, "current": current})
}

/// Text that the reader can type.
pub fn text_box(name: &str, label: &str, default: &str) -> Value {
    let current = json!({"text": default, "value": default});
    json!({"type": "textbox", "name": name, "label": label, "query": default, "current": current})
}

/// One of the values that `query` returns. They are read again when the time range changes, and sorted.
pub fn one_of(name: &str, label: &str, query: &str) -> Value {
    json!({
        "type": "query",
        "name": name,
        "label": label,
        "datasource": prometheus(),
        "query": query,
        "refresh": 2,
        "sort": 1,
    })
}

/// Any of the values that `query` returns, and at first all of them.
pub fn any_of(name: &str, label: &str, query: &str) -> Value {
    let mut variable = one_of(name, label, query);
    variable["multi"] = json!(true);
    variable["includeAll"] = json!(true);
    variable["allValue"] = json!(".*");
    variable["current"] = json!({"text": "All", "value": "$__all"});
    variable
}
