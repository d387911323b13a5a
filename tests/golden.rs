//! The whole scrape and the whole report, as the release gave them. A difference is a change of behaviour.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::scene::{Scene, start_server};

/// Stands for a figure that depends on the clock, or on how much WAL the server has written.
const VARIES: &str = "<varies>";
/// These count the agent's own ticks, or measure its own work.
const VARYING_METRICS: [&str; 9] = [
    "lagline_attainment_seconds",
    "lagline_objective_seconds_total",
    "lagline_lag_resolution_seconds",
    "lagline_epoch",
    "lagline_resumable_epoch",
    "lagline_snapshot_",
    "lagline_journal_bytes",
    "lagline_slot_lag_bytes",
    "lagline_slot_retained_bytes",
];
const LINE_WIDTH: usize = 200;

#[test]
fn logs_events_pods_dataflows_hudi_and_bytewax() {
    let (_folder, mask, mut scene) = prepare(&["config.yaml"]);
    scene.play();
    insta::assert_snapshot!("scrape", mask.scrape(&scene.agent.metrics()));
    insta::assert_snapshot!("report", mask.report(scene.agent.report()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn slots_and_materialize() {
    let (_folder, mask, mut scene) = prepare(&["servers-only.yaml", "servers.yaml"]);
    let server = start_server(&["orders_1", "orders_2", "powersync", "gone", "recreated", "spare_1", "unmatched"]);
    // Every slot is behind.
    server.sql("CREATE TABLE filler (id int)");
    scene.connect(&server);
    scene.agent.launch();
    scene.agent.post(crate::support::agent::written("shop/orders", 5), &[]);
    scene.await_value("orders", "/records/committed", 5);
    scene.agent.await_metric("input_up", "postgres:", 1);
    scene.agent.await_metric("input_up", "materialize:", 1);
    insta::assert_snapshot!("servers_scrape", mask.scrape(&scene.agent.metrics()));
    insta::assert_snapshot!("servers_report", mask.report(scene.agent.report()));
}

/// The inputs are a week old on any date, and each is polled just once.
fn prepare(config: &[&str]) -> (TempDir, Mask, Scene) {
    let folder = TempDir::new().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let started = Timestamp::now();
    let day = (started - SignedDuration::from_hours(7 * 24)).in_tz("UTC").unwrap().date();
    let scene = Scene::prepare(&root, day, config, "24h", "0s");
    (folder, Mask { root: root.into(), day, started }, scene)
}

/// Replaces what differs from run to run.
struct Mask {
    root: Box<Path>,
    day: Date,
    started: Timestamp,
}

impl Mask {
    fn text(&self, text: &str) -> String {
        text.replace(self.root.to_str().unwrap(), "<root>")
            .replace(&self.day.to_string(), "<day>")
            .replace(&self.day.strftime("%Y%m%d").to_string(), "<day>")
            .replace(concat!("version=\"", env!("CARGO_PKG_VERSION")), "version=\"<version>")
    }

    fn time(&self, time: Timestamp) -> String {
        // Some times are cut to the millisecond.
        let is_in_the_test = (self.started - SignedDuration::from_millis(1)..=Timestamp::now()).contains(&time);
        if is_in_the_test { "<now>".to_owned() } else { time.to_string() }
    }

    /// Families and series are sorted, since their order means nothing. A histogram's buckets share one line, which
    /// gives only the bounds at which the count rises.
    fn scrape(&self, scrape: &str) -> String {
        let mut families: BTreeMap<&str, BTreeMap<String, String>> = BTreeMap::new();
        let mut family = "";
        let mut bounds = Vec::new();
        let mut last_count = "0";
        for line in scrape.lines().filter(|line| !line.starts_with("# HELP")) {
            if line.starts_with("# TYPE") {
                family = line;
                continue;
            }
            let (series, value) = line.rsplit_once(' ').unwrap();
            let values = families.entry(family).or_default();
            let Some((series, bound)) = series.split_once(",le=") else {
                let earlier = values.insert(series.to_owned(), format!(" {}", self.sample(series, value)));
                assert_eq!(earlier, None, "{series} comes twice");
                last_count = "0";
                continue;
            };
            let bound = bound.trim_matches(['"', '}']);
            if !bounds.contains(&bound) {
                bounds.push(bound);
            }
            let buckets = values.entry(format!("{series}}}")).or_default();
            if value != last_count {
                *buckets += &format!(" {bound}:{value}");
            }
            last_count = value;
        }
        let mut text = format!("# bounds of the histograms: {}\n", bounds.join(" "));
        for (family, values) in families {
            text += &format!("{family}\n");
            text.extend(values.iter().map(|(series, value)| format!("{series}{value}\n")));
        }
        self.text(&text)
    }

    fn sample(&self, series: &str, value: &str) -> String {
        let number: f64 = value.parse().unwrap();
        if series.contains("_timestamp_seconds") {
            self.time(Timestamp::from_millisecond((number * 1000.0).round() as i64).unwrap())
        } else if VARYING_METRICS.iter().any(|name| series.starts_with(name)) {
            VARIES.to_owned()
        } else if ["lag_seconds", "lag_part_seconds", "lag_peak_seconds", "stream_lag_seconds"]
            .iter()
            .any(|name| series.starts_with(&format!("lagline_{name}")))
        {
            self.lag(number).as_str().unwrap_or(value).to_owned()
        } else {
            value.to_owned()
        }
    }

    /// A lag that is measured against the clock says only which time it runs from.
    fn lag(&self, seconds: f64) -> Value {
        let now = Timestamp::now();
        let since = now - SignedDuration::from_secs_f64(seconds);
        let midnight = self.day.in_tz("UTC").unwrap().timestamp();
        if since >= self.started {
            "<since now>".into()
        } else if (0..24).contains(&since.duration_since(midnight).as_hours()) {
            "<since day>".into()
        } else {
            seconds.into()
        }
    }

    fn report(&self, mut report: Value) -> String {
        for pipeline in report["pipelines"].as_array_mut().unwrap() {
            // Those before the last depend on which input was read first.
            let transitions = pipeline["transitions"].as_array_mut().unwrap();
            transitions.drain(..transitions.len() - 1);
        }
        self.mask_member("", &mut report);
        report.sort_all_objects();
        self.text(&render(&report, ""))
    }

    fn mask_member(&self, key: &str, value: &mut Value) {
        match value {
            Value::Object(members) if key == "lag" => {
                for (key, member) in members.iter_mut().filter(|(key, _)| *key != "objective_seconds") {
                    if let Some(seconds) = member.as_f64().filter(|_| key.ends_with("seconds")) {
                        *member = self.lag(seconds);
                    }
                }
            }
            // The rest depends on how long the test takes. The core's tests hold it to a clock of their own.
            Value::Object(members) if key == "incidents" => {
                members.retain(|key, _| matches!(key.as_str(), "status" | "held_up_by" | "end"));
            }
            Value::Object(_) if key == "attainment" => *value = VARIES.into(),
            Value::Object(members) if key == "spells" => {
                members.retain(|key, _| matches!(key.as_str(), "kind" | "side"))
            }
            Value::Object(members) => members.iter_mut().for_each(|(key, member)| self.mask_member(key, member)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_member(key, item)),
            Value::Number(_) if matches!(key, "lag_bytes" | "retained_bytes") => *value = VARIES.into(),
            Value::String(text) if matches!(key, "status_reason" | "reason" | "message") => *text = without_ages(text),
            Value::String(text) => {
                if let Ok(time) = text.parse() {
                    *text = self.time(time);
                }
            }
            _ => {}
        }
    }
}

/// Replaces durations such as `3d 4h`, `1.5s` and `<1ms`.
fn without_ages(sentence: &str) -> String {
    let is_age = |word: &str| {
        let number = word.trim_start_matches('<').trim_end_matches(['d', 'h', 'm', 's']);
        word.ends_with(['d', 'h', 'm', 's']) && number.parse::<f64>().is_ok()
    };
    let mask = |word: &str| {
        let bare = word.trim_end_matches([',', ':', ';', '.']);
        if is_age(bare) { word.replace(bare, "<age>") } else { word.to_owned() }
    };
    sentence.split(' ').map(mask).collect::<Vec<_>>().join(" ").replace("<age> <age>", "<age>")
}

/// JSON in which whatever fits on a line takes one.
fn render(value: &Value, indent: &str) -> String {
    let inner = format!("{indent}  ");
    let lines = |lines: Vec<String>| format!("\n{inner}{}\n{indent}", lines.join(&format!(",\n{inner}")));
    match value {
        _ if value.to_string().len() <= LINE_WIDTH => value.to_string(),
        Value::Object(members) => {
            let members = members.iter().map(|(key, member)| format!("{key:?}: {}", render(member, &inner)));
            format!("{{{}}}", lines(members.collect()))
        }
        Value::Array(items) => format!("[{}]", lines(items.iter().map(|item| render(item, &inner)).collect())),
        _ => value.to_string(),
    }
}
