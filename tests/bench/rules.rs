//! What one evaluation of all rules costs the server that stores the metrics.
//!
//! From outside, as vmalert and Grafana run them, the cost includes writing each answer as JSON and taking the recorded
//! series back, and a rule sees what the others recorded in the evaluation before.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, UNIX_EPOCH};

use lagline_monitoring::generated;
use lagline_monitoring::queries::{CONTEXT, EVALUATION, LAG_QUALITY, STATUS};
use serde_json::Value;

use crate::probe::{Cost, middle, wait};
use crate::remote_write::{Labels, write};
use crate::support::project_file;
use crate::support::prometheus::Prometheus;

const SCRAPE: i64 = 30;
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// Enough for an alert to get through every rule, and through its wait.
const WARM_UP: i64 = 12;
const MEASURED: i64 = 3;

/// The value that ends a series.
const STALE: f64 = f64::from_bits(0x7ff0_0000_0000_0002);

/// A value at a second, by whether the pipeline is stalled.
type Reading = Box<dyn Fn(i64, bool) -> Option<f64>>;

/// One series of an agent.
struct Exported {
    labels: Labels,
    /// How far back the rules read it.
    history: i64,
    value: Reading,
    pipeline: usize,
}

/// Prometheus keeps its own time, so this takes what it costs over minutes, less what the samples alone cost.
pub fn within_prometheus() {
    const PIPELINES: usize = 1000;
    const EVALUATIONS: i64 = 8;
    let (fleet, store) = (fleet(PIPELINES), Prometheus::taking_writes());
    let clock = || UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    let mut now = clock() / SCRAPE * SCRAPE;
    fill(&store, &fleet, now);
    let mut cost_of_each = |evaluations: i64, stalled: usize| {
        let feed = || {
            for _ in 0..evaluations {
                now += i64::from(EVALUATION);
                std::thread::sleep(Duration::from_secs((now - clock()).max(0) as u64));
                scrape(&store, &fleet, now, stalled);
            }
        };
        cost_of(&store, feed) / evaluations as f64
    };
    // The present has moved on while the history was written.
    cost_of_each(2 * WARM_UP, 0);
    let samples_alone = cost_of_each(EVALUATIONS, 0);
    let rules = project_file("dashboards/alerts/prometheus.yaml");
    store.reload(&format!("global: {{evaluation_interval: {EVALUATION}s}}\nrule_files: [{rules:?}]"));
    for stalled in [PIPELINES / 20, PIPELINES] {
        cost_of_each(WARM_UP, stalled);
        let cost = cost_of_each(EVALUATIONS, stalled) - samples_alone;
        let firing = store.value(r#"count(ALERTS{alertname="LaglinePipelineStalled", alertstate="firing"})"#);
        assert_eq!(firing, Some(stalled as f64));
        println!(
            "  {PIPELINES} pipelines, {stalled} stalled: {cost:.2} CPU s, beside {samples_alone:.2} for the samples"
        );
    }
}

pub fn from_outside() {
    let stores: [(_, fn() -> _); 2] =
        [("Prometheus", Prometheus::taking_writes), ("VictoriaMetrics", Prometheus::victoria_metrics)];
    for pipelines in [100, 1000] {
        let fleet = fleet(pipelines);
        for (name, start) in stores {
            let store = start();
            let mut now = UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 / HOUR * HOUR - HOUR;
            fill(&store, &fleet, now);
            let mut live = BTreeSet::new();
            for stalled in [pipelines / 20, pipelines] {
                let costs: Vec<_> = (0..WARM_UP + MEASURED)
                    .filter_map(|round| {
                        now += i64::from(EVALUATION);
                        scrape(&store, &fleet, now, stalled);
                        let records = cost_of(&store, || record(&store, now, &mut live));
                        (round >= WARM_UP).then(|| {
                            [alert_as_prometheus, alert_as_grafana]
                                .map(|form| records + cost_of(&store, || form(&store, now, stalled)))
                        })
                    })
                    .collect();
                let [prometheus, grafana] = [0, 1].map(|form| middle(costs.iter().map(|it| it[form]).collect()));
                println!(
                    "  {name}, {pipelines} pipelines, {stalled} stalled: \
                    Prometheus's form {prometheus:.2} CPU s, Grafana's form {grafana:.2} CPU s"
                );
            }
        }
    }
}

/// The series that the rules read. Every pipeline has a log on one of 20 nodes, an objective and labels. Half of them
/// also have a slot that the central agent polls, a quarter run in batches, and a tenth have an oplog or stale_after.
fn fleet(pipelines: usize) -> Vec<Exported> {
    let mut all = Vec::new();
    let mut add = |pipeline, name: &str, labels: &str, history, value: Reading| {
        let labels = labels.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        let labels = labels.chain([("__name__", name), ("job", "lagline")]).map(|(a, b)| (a.into(), b.into()));
        all.push(Exported { labels: labels.collect(), history, value, pipeline });
    };
    let constant = |value: f64| Box::new(move |_, _| Some(value));
    let lately = || Box::new(|now: i64, _| Some((now - now % 7) as f64));
    for agent in (0..20).map(|node| format!("instance=n{node}")).chain(["instance=central".to_owned()]) {
        ["up", "lagline_build_info", "lagline_ready"].iter().for_each(|it| add(0, it, &agent, DAY, constant(1.0)));
    }
    add(0, "lagline_input_up", "instance=central input=postgres:db:5432", DAY, constant(1.0));
    for index in 0..pipelines {
        let mut add = |name: &str, of: &str, more: &str, history, value: Reading| {
            let labels = format!("instance={of} workload_namespace=team{} pipeline=p{index} {more}", index % 50);
            add(index, &format!("lagline_{name}"), &labels, history, value);
        };
        let node = format!("n{}", index % 20);
        for (of, ground) in [(&*node, "log"), ("central", "slot")].into_iter().take(1 + index % 2) {
            for (word, ..) in STATUS.words {
                let holds = move |_, is_stalled| Some((*word == if is_stalled { "stalled" } else { "ok" }).into());
                add("pipeline_status", of, &format!("status={word}"), HOUR, Box::new(holds));
            }
            for (word, ..) in LAG_QUALITY.words {
                add("lag_quality", of, &format!("quality={word}"), HOUR, constant((*word == "measured").into()));
            }
            for word in ["log", "slot", "consumer", "snapshot", "streak", "runs", "presumed"] {
                add("status_evidence", of, &format!("evidence={word}"), HOUR, constant((word == ground).into()));
            }
            for (state, rises_if_stalled) in [("within", false), ("over", true)] {
                let seconds =
                    move |now, is_stalled| Some(if is_stalled == rises_if_stalled { now as f64 } else { 0.0 });
                add("objective_seconds_total", of, &format!("state={state}"), HOUR, Box::new(seconds));
            }
            let lag = |now: i64, is_stalled| Some((now % 4999) as f64 / 1e3 + if is_stalled { 600.0 } else { 0.0 });
            add("lag_seconds", of, "", HOUR, Box::new(lag));
            add("lag_objective_seconds", of, "", HOUR, constant(60.0));
            add("incident_start_timestamp_seconds", of, "", HOUR, Box::new(|_, is_stalled| is_stalled.then_some(1e9)));
            add("status_since_timestamp_seconds", of, "", HOUR, constant(1e9));
            add("last_event_timestamp_seconds", of, "", HOUR, lately());
            add("muted", of, "", HOUR, constant(0.0));
            add("errors_total", of, "code=timeout", HOUR, constant(3.0));
            add("pipeline_labels", of, "team=data", HOUR, constant(1.0));
            ["pipeline_info", "pipeline_context_info"]
                .iter()
                .for_each(|it| add(it, of, "system=native", HOUR, constant(1.0)));
        }
        add("expected_since_timestamp_seconds", "central", "", 6 * HOUR, constant(1e9));
        if index % 2 == 1 {
            for state in ["reserved", "extended", "unreserved", "lost", "missing"] {
                add(
                    "slot_status",
                    "central",
                    &format!("slot=s state={state}"),
                    HOUR,
                    constant((state == "reserved").into()),
                );
            }
            for name in ["slot_active", "slot_retained_bytes", "slot_safe_wal_bytes"] {
                add(name, "central", "slot=s", HOUR, constant(1.0));
            }
            add("lag_resolution_seconds", "central", "", HOUR, constant(10.0));
            add("pipeline_input_up", "central", "input=postgres:db:5432", HOUR, constant(1.0));
            add("pipeline_part_labels", "central", "slot=s team=data", HOUR, constant(1.0));
        }
        if index % 4 == 0 {
            for outcome in ["completed", "failed", "cancelled"] {
                add(
                    "last_run_outcome",
                    &node,
                    &format!("outcome={outcome}"),
                    HOUR,
                    constant((outcome == "completed").into()),
                );
            }
            add("last_run_records", &node, "", HOUR, constant(9.0));
            add("last_run_end_timestamp_seconds", &node, "", HOUR, lately());
            add("last_success_timestamp_seconds", &node, "", 6 * HOUR, lately());
            add("success_objective_seconds", "central", "", HOUR, constant(3600.0));
        }
        if index % 10 == 0 {
            add("oplog_headroom_seconds", "central", "", DAY, Box::new(|now, _| Some((9000 + now % 977) as f64)));
            add("oplog_window_seconds", "central", "", HOUR, constant(10_000.0));
            for stream in ["stream=a", "stream=b", "stream=c"] {
                add("stream_stale_after_seconds", &node, stream, HOUR, constant(3600.0));
                add("stream_refreshed_timestamp_seconds", &node, stream, DAY, lately());
            }
        }
    }
    all
}

/// Gives each series its history, and waits until the server has digested that.
fn fill(store: &Prometheus, fleet: &[Exported], end: i64) {
    // Prometheus takes no sample that is an hour older than its newest.
    const SLICE: i64 = HOUR / 2;
    for start in (end - DAY..end).step_by(SLICE as usize) {
        let slice = |series: &Exported| {
            let seconds = (start + SCRAPE..=start + SLICE).step_by(SCRAPE as usize);
            (series.labels.clone(), seconds.filter_map(|at| Some((at, (series.value)(at, false)?))).collect())
        };
        write(store, fleet.iter().filter(|series| start >= end - series.history).map(slice));
        // One recording rule reads three hours of its own.
        let successes = fleet.iter().filter(|it| it.labels["__name__"] == "lagline_last_success_timestamp_seconds");
        let recorded = |series: &Exported| {
            let mut labels = series.labels.clone();
            labels.retain(|name, _| name != "job" && name != "instance");
            labels.insert("__name__".into(), "pipeline:lagline_last_success_timestamp_seconds:max".into());
            (labels, (start + 15..=start + SLICE).step_by(EVALUATION as usize).map(|at| (at, at as f64)).collect())
        };
        write(store, successes.filter(|_| start >= end - 3 * HOUR).map(recorded));
    }
    let mut recent = vec![f64::MIN; 8];
    wait(|| {
        recent.push(Cost::of(&store.process).cpu_seconds);
        recent[recent.len() - 1] - recent[recent.len() - 9] < 0.1
    });
}

/// The first `stalled` pipelines are stalled.
fn scrape(store: &Prometheus, fleet: &[Exported], now: i64, stalled: usize) {
    let sample = |it: &Exported| Some((it.labels.clone(), vec![(now, (it.value)(now, it.pipeline < stalled)?)]));
    write(store, fleet.iter().filter(|_| now % SCRAPE == 0).filter_map(sample));
    store.flush();
}

fn cost_of(store: &Prometheus, work: impl FnOnce()) -> f64 {
    let before = Cost::of(&store.process).cpu_seconds;
    work();
    Cost::of(&store.process).cpu_seconds - before
}

fn ask(store: &Prometheus, query: &Value, now: i64) -> Vec<Value> {
    store.query_at(query.as_str().unwrap(), Some(now))
}

/// Evaluates the recording rules. Those of the `live` series that they no longer give are ended.
fn record(store: &Prometheus, now: i64, live: &mut BTreeSet<Labels>) {
    let mut values: BTreeMap<Labels, f64> = live.iter().map(|labels| (labels.clone(), STALE)).collect();
    live.clear();
    for rule in rules_of("recording") {
        for series in ask(store, &rule["expr"], now) {
            let mut labels: Labels = serde_json::from_value(series["metric"].clone()).unwrap();
            labels.extend(serde_json::from_value::<Labels>(rule["labels"].clone()).unwrap_or_default());
            labels.insert("__name__".into(), rule["record"].as_str().unwrap().into());
            live.insert(labels.clone());
            values.insert(labels, series["value"][1].as_str().unwrap().parse().unwrap());
        }
    }
    write(store, values.into_iter().map(|(labels, value)| (labels, vec![(now, value)])));
    store.flush();
}

fn alert_as_prometheus(store: &Prometheus, now: i64, stalled: usize) {
    let mut firing = BTreeMap::new();
    for rule in rules_of("prometheus") {
        let Some(name) = rule["alert"].as_str() else { continue };
        for labels in ask(store, &rule["expr"], now).iter().map(|alert| &alert["metric"]) {
            *firing.entry(name.to_owned()).or_insert(0) += usize::from(labels["team"] == "data");
            // Its description asks for this.
            let of = format!("pipeline={}, workload_namespace={}", labels["pipeline"], labels["workload_namespace"]);
            assert_eq!(ask(store, &format!("{CONTEXT}{{{of}}}").into(), now).len(), 1, "{name} {labels}");
        }
    }
    let expected = ["LaglineLagOverObjective", "LaglinePipelineStalled"].map(|name| (name.to_owned(), stalled));
    assert_eq!(firing, expected.into());
}

fn alert_as_grafana(store: &Prometheus, now: i64, stalled: usize) {
    let queries = rules_of("grafana").into_iter().flat_map(|rule| rule["data"].as_array().unwrap().clone());
    let answers = queries.filter(|it| it["refId"] != "B").flat_map(|it| ask(store, &it["model"]["expr"], now));
    assert_eq!(answers.filter(|series| series["metric"]["status"] == "stalled").count(), stalled);
}

fn rules_of(form: &str) -> Vec<Value> {
    let file: Value = serde_yaml::from_str(&generated::read(&format!("dashboards/alerts/{form}.yaml"))).unwrap();
    file["groups"].as_array().unwrap().iter().flat_map(|group| group["rules"].as_array().unwrap().clone()).collect()
}
