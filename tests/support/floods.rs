//! Inputs that each try to make one kind of state grow without end.

use serde_json::{Value, json};

/// A name, how many events it takes to pass 256 MiB without a budget, and the nth event.
pub type Flood = (&'static str, u64, fn(u64) -> Value);

fn pipeline(number: u64) -> String {
    format!("n{}/p{number}", number % 4)
}

pub const FLOODS: &[Flood] = &[
    (
        "progress",
        400_000,
        |n| json!({"lagline": "progress", "pipeline": pipeline(n / 5000), "stream": format!("t{n}"), "done": 1, "estimate": 2}),
    ),
    ("runs times streams", 1_280_000, |n| {
        let run = (n / 5000 % 64).to_string();
        json!({"lagline": "records", "pipeline": pipeline(n / 320_000), "run": run, "stream": format!("t{}", n % 5000)})
    }),
    ("drop reasons times streams", 1_280_000, |n| {
        let kind = if n % 2 == 0 { "records" } else { "dropped" };
        let (stream, reason) = (format!("t{}", n / 128), format!("reason {}", n / 2 % 64));
        json!({"lagline": kind, "pipeline": pipeline(n / 320_000), "stream": stream, "reason": reason})
    }),
    ("long names", 100_000, |n| {
        let [stream, namespace] = [format!("{n:0250}"), format!("{n:0250}")];
        json!({"lagline": "written", "pipeline": pipeline(n / 100), "stream": stream, "stream_namespace": namespace, "bytes": 1})
    }),
    ("phases and errors", 128_000, |n| {
        let name = format!("name_{}", n / 2 % 64);
        let kind = if n % 2 == 0 { "error" } else { "span" };
        json!({"lagline": kind, "pipeline": pipeline(n / 128), "code": name, "name": name, "duration_ms": 1})
    }),
    (
        "spans without parents",
        2_000_000,
        |n| json!({"lagline": "span", "pipeline": pipeline(n / 4000), "name": "storage", "parent": n + 1, "duration_ms": 1}),
    ),
    (
        "commits without checkpoints",
        1_000_000,
        |n| json!({"lagline": "commit", "pipeline": pipeline(n / 1000), "run": format!("{n:0200}"), "id": n}),
    ),
    ("streams and checkpoints", 2_400_000, |n| {
        let kind = if n % 2 == 0 { "records" } else { "checkpoint" };
        let stream = format!("t{}", n / 2 % 5000);
        json!({"lagline": kind, "pipeline": pipeline(n / 10_000 % 4), "stream": stream, "id": n, "bytes": 1})
    }),
];

pub fn lines((_, events, nth): &Flood, share: u64) -> String {
    (0..events / share).map(|n| format!("{}\n", nth(n))).collect()
}
