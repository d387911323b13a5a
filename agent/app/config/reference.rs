//! Generates the table in `docs/reference/config.md`, and the chart's schema of the config, from the config's types.

use serde_json::{Map, Value, json};

use super::validate::{kind, schema};

/// How the meanings begin that many keys share. The page states those once, above the table.
const SHARED: &[&str] = &[
    "A file that holds ",
    "The time between polls",
    "The longest that ",
    "A connection string, ",
    "PEM certificates to trust, besides ",
    "PEM certificates to trust besides ",
    "A name, or a glob.",
    "The pipeline that the matches belong to. It is in trouble ",
    "The same limit, for each namespace.",
];

fn rows(key: &str, schema: &Value, table: &mut String) {
    let child = |name: &str| if key.is_empty() { name.to_owned() } else { format!("{key}.{name}") };
    let is_section = schema["properties"].is_object();
    if let Some(description) = schema["description"].as_str().filter(|_| !is_section) {
        let default = match &schema["default"] {
            Value::String(text) => format!("`{text}`"),
            value @ (Value::Bool(_) | Value::Number(_)) => format!("`{value}`"),
            _ => String::new(),
        };
        let meaning = description.replace('\n', " ");
        let meaning = if SHARED.iter().any(|start| meaning.starts_with(start)) { "" } else { meaning.as_str() };
        *table += &format!("| `{key}` | {} | {default} | {meaning} |\n", type_name(schema));
    }
    schema["properties"].as_object().into_iter().flatten().for_each(|(name, schema)| rows(&child(name), schema, table));
    if schema["items"].is_object() {
        rows(&format!("{key}[]"), &schema["items"], table);
    }
    if schema["additionalProperties"].is_object() {
        rows(&child("<key>"), &schema["additionalProperties"], table);
    }
}

fn type_name(schema: &Value) -> String {
    let words: Vec<&str> = schema["words"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    match kind(schema) {
        _ if !words.is_empty() => format!("`{}`", words.join("`, `")),
        "string" => schema["format"].as_str().unwrap_or("text").to_owned(),
        "array" => "list".to_owned(),
        "object" => "map".to_owned(),
        other => other.to_owned(),
    }
}

#[test]
fn the_docs_list_every_key() {
    let mut table = "| Key | Type | Default | Meaning |\n|---|---|---|---|\n".to_owned();
    rows("", &schema(), &mut table);
    lagline_monitoring::generated::assert_section("docs/reference/config.md", &table);
}

/// The keys alone, since any value can be a `${VAR}`, and the chart adds required ones itself.
fn keys_of(schema: &Value) -> Value {
    match kind(schema) {
        "array" => json!({"type": ["array", "null"], "items": keys_of(&schema["items"])}),
        "object" if let Some(known) = schema["properties"].as_object() => {
            let known: Map<String, Value> = known.iter().map(|(key, schema)| (key.clone(), keys_of(schema))).collect();
            json!({"type": ["object", "null"], "additionalProperties": false, "properties": known})
        }
        "object" => {
            json!({"type": ["object", "null"], "additionalProperties": keys_of(&schema["additionalProperties"])})
        }
        _ => json!({}),
    }
}

#[test]
fn the_charts_schema_knows_every_key() {
    const FILE: &str = "deploy/helm/lagline/values.schema.json";
    const MARK: &str = "\n    \"config\": ";
    let text = lagline_monitoring::generated::read(FILE);
    let by_hand = text.split(MARK).next().unwrap();
    lagline_monitoring::generated::assert_file(FILE, &format!("{by_hand}{MARK}{}\n  }}\n}}\n", keys_of(&schema())));
}
