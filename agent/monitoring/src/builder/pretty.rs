//! JSON that is short enough to review: a value that fits on its line is not spread over several.

use serde_json::Value;

const WIDTH: usize = 120;

pub fn print(value: &Value) -> String {
    item("", value, 0) + "\n"
}

fn item(key: &str, value: &Value, depth: usize) -> String {
    let margin = "  ".repeat(depth);
    let line = format!("{margin}{key}{}", one_line(value));
    match members(value) {
        Some((open, members, close)) if line.len() >= WIDTH => {
            let lines: Vec<_> = members.iter().map(|(key, value)| item(key, value, depth + 1)).collect();
            format!("{margin}{key}{open}\n{}\n{margin}{close}", lines.join(",\n"))
        }
        _ => line,
    }
}

fn one_line(value: &Value) -> String {
    let Some((open, members, close)) = members(value) else { return value.to_string() };
    let members: Vec<_> = members.iter().map(|(key, value)| format!("{key}{}", one_line(value))).collect();
    format!("{open}{}{close}", members.join(", "))
}

/// A value in an object or an array, with the text that goes before it.
type Member<'a> = (String, &'a Value);

fn members(value: &Value) -> Option<(char, Vec<Member<'_>>, char)> {
    let key = |name: &str| format!("{}: ", Value::from(name));
    match value {
        Value::Array(items) => Some(('[', items.iter().map(|item| (String::new(), item)).collect(), ']')),
        Value::Object(fields) => Some(('{', fields.iter().map(|(name, field)| (key(name), field)).collect(), '}')),
        _ => None,
    }
}
