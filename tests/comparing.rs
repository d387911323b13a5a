//! The rows at both ends, by `lagline verify` and by the agent. The truth is always what the test has planted.

mod engines;
mod in_agent;
mod pipelines;
mod postgres;
mod powersync;
pub mod sqlite;

use std::collections::{BTreeMap, BTreeSet};
use std::process::Output;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::support::*;

/// What `verify` found.
struct Verified {
    status: Option<i32>,
    report: Value,
}

/// At full speed, and with every key.
fn verify(source: &str, destination: &str, more: &[&str]) -> Verified {
    Verified::of(&verifying(source, destination, more).output().unwrap())
}

fn verifying(source: &str, destination: &str, more: &[&str]) -> std::process::Command {
    let mut command = lagline();
    command.args(["verify", "--source", source, "--destination", destination]);
    command.args(["--json", "--show-keys", "--percent-of-time", "100"]).args(more);
    command
}

impl Verified {
    fn of(output: &Output) -> Verified {
        let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", text(&output.stderr)));
        Verified { status: output.status.code(), report }
    }

    /// Each as `TABLE KIND KEY... COLUMN...`, with a `?` if it is only overdue.
    fn keys(&self) -> BTreeSet<String> {
        let line = |row: &Value| {
            let key = row["key"].as_object().unwrap().values();
            let words = [&row["table"], &row["kind"]].into_iter().chain(key).chain(row["columns"].as_array().unwrap());
            let words: Vec<&str> = words.map(|word| word.as_str().unwrap()).collect();
            words.join(" ") + if row["overdue"] == true { "?" } else { "" }
        };
        self.report["keys"].as_array().unwrap().iter().map(line).collect()
    }

    #[track_caller]
    fn assert_keys(&self, status: i32, expected: &[&str]) {
        let expected = expected.iter().map(|line| line.to_string()).collect();
        assert_eq!((self.status, self.keys()), (Some(status), expected), "{:#}", self.report["comparisons"]);
    }

    #[track_caller]
    fn assert_said(&self, table: &str, beginning: &str) {
        let all = said(&self.report);
        assert!(all.get(table).is_some_and(|said| said.starts_with(beginning)), "{table}: {:#}", self.report);
    }
}

/// The verdict and the reason of each table of a report.
fn said(report: &Value) -> BTreeMap<String, String> {
    let word = |table: &Value, key: &str| table[key].as_str().unwrap().to_owned();
    let tables = report["comparisons"].as_array().into_iter().flatten();
    tables.map(|it| (word(it, "table"), format!("{}: {}", word(it, "verdict"), word(it, "reason")))).collect()
}

/// Calls `write` again and again, with a rising number, for as long as `work` takes.
fn while_writing<T>(mut write: impl FnMut(u32) + Send, work: impl FnOnce() -> T) -> T {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _stop = Stop(&is_over);
        scope.spawn(|| {
            for nth in (1..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                write(nth);
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
        });
        work()
    })
}
