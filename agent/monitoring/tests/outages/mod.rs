//! The outages of `outages.yaml`: what fires in Prometheus, what Alertmanager makes of that, and what fires in Grafana.

mod alertmanager;

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde_json::{Value, json};

use self::alertmanager::Alertmanager;
use crate::alerts::{RULES, read_yaml, run_cases};
use crate::forms::grafana_form;

const FILE: &str = "agent/monitoring/tests/outages/outages.yaml";
const EVALUATION: i64 = 15;
/// The shortest `group_wait`. Alerts that are closer than this notify together.
const GROUP_WAIT: i64 = 30;

type Labels = BTreeMap<String, String>;

struct Outage {
    name: String,
    series: Vec<Value>,
    /// The alerts that fire from each second on.
    firing: BTreeMap<i64, Vec<Labels>>,
    /// Each notification, as its receiver and its alerts.
    notified: Vec<(String, Vec<Labels>)>,
}

/// Reads `Name label=value ...`.
fn alert(text: &Value) -> Labels {
    let mut words = text.as_str().unwrap().split(' ');
    let name = ("alertname".to_owned(), format!("Lagline{}", words.next().unwrap()));
    let pairs = words.map(|word| word.split_once('=').unwrap()).map(|(name, value)| (name.into(), value.into()));
    pairs.chain([name]).collect()
}

fn outages() -> Vec<Outage> {
    let alerts = |list: &Value| list.as_array().unwrap().iter().map(alert).collect();
    let entries = |map: &Value| map.as_object().unwrap().clone().into_iter();
    let outage = |outage: &Value| {
        let mut series = json!({r#"build_info{job="j", instance="a"}"#: "1x99"});
        entries(&outage["series"]).for_each(|(name, values)| series[name] = values);
        let series = entries(&series).map(|(name, values)| {
            let name = if name.starts_with("up{") { name } else { format!("lagline_{name}") };
            json!({"series": name, "values": values.as_str().unwrap_or_else(|| panic!("YAML took 0x for a number"))})
        });
        let firing = entries(&outage["firing"]);
        let notified = outage["notified"].as_array().unwrap().iter().flat_map(entries);
        Outage {
            name: outage["name"].as_str().unwrap().to_owned(),
            series: series.collect(),
            firing: firing.map(|(at, list)| (at.parse::<SignedDuration>().unwrap().as_secs(), alerts(&list))).collect(),
            notified: notified.map(|(receiver, list)| (receiver, alerts(&list))).collect(),
        }
    };
    read_yaml(FILE).as_array().unwrap().iter().map(outage).collect()
}

impl Outage {
    fn end(&self) -> i64 {
        self.firing.keys().last().unwrap() + 60
    }

    /// `checks` has each second and query, with the labels and the values that it must return.
    fn case(&self, checks: impl Iterator<Item = (i64, String, Vec<(Labels, usize)>)>) -> Value {
        let sample = |(labels, value): (Labels, usize)| {
            let labels: Vec<_> = labels.iter().map(|(name, value)| format!("{name}={value:?}")).collect();
            json!({"labels": format!("{{{}}}", labels.join(", ")), "value": value})
        };
        let checks = checks.map(|(second, expr, samples)| {
            let samples: Value = samples.into_iter().map(sample).collect();
            // promtool names a case only where an alert's test fails.
            json!({"expr": format!("{expr} # {}", self.name), "eval_time": format!("{second}s"), "exp_samples": samples})
        });
        json!({"interval": "30s", "input_series": self.series, "promql_expr_test": Value::from_iter(checks)})
    }
}

#[test]
#[ignore = "needs promtool"]
fn prometheus_fires_these_alerts_at_every_evaluation() {
    let case = |outage: Outage| {
        outage.case((0..=outage.end()).step_by(EVALUATION as usize).map(|second| {
            let alerts = outage.firing.range(..=second).last().into_iter().flat_map(|(_, alerts)| alerts);
            let query = r#"count without (alertstate, severity) (ALERTS{alertstate="firing"})"#;
            (second, query.to_owned(), alerts.map(|alert| (alert.clone(), 1)).collect())
        }))
    };
    // One group, since promtool evaluates groups in no certain order.
    let mut rules = read_yaml(RULES);
    let of_agents = rules["groups"].as_array_mut().unwrap().remove(1);
    rules["groups"][0]["rules"].as_array_mut().unwrap().extend(of_agents["rules"].as_array().unwrap().clone());
    run_cases(&rules, outages().into_iter().map(case).collect(), "15s");
}

#[test]
#[ignore = "needs Alertmanager"]
fn alertmanager_sends_only_these_notifications() {
    let replay = |outage: Outage| {
        let mut alertmanager = Alertmanager::start();
        for (second, alerts) in &outage.firing {
            if outage.firing.range(second + 1..second + GROUP_WAIT).next().is_none() {
                alertmanager.set_firing(alerts);
            }
        }
        assert_eq!(alertmanager.notified, outage.notified, "{}", outage.name);
    };
    std::thread::scope(|scope| outages().into_iter().for_each(|outage| drop(scope.spawn(move || replay(outage)))));
}

#[test]
#[ignore = "needs promtool"]
fn grafana_fires_only_the_alerts_that_notify() {
    let case = |outage: Outage| {
        let mut spells = BTreeMap::new();
        outage
            .notified
            .iter()
            .flat_map(|(_, alerts)| alerts)
            .for_each(|it| *spells.entry(it.clone()).or_insert(0) += 1);
        // The value of ALERTS_FOR_STATE is when each spell began.
        let query = r#"sum without (pipeline_id) (
            changes(ALERTS_FOR_STATE[1d]) + 1 and ignoring (alertstate) last_over_time(ALERTS{alertstate="firing"}[1d])
        )"#;
        outage.case([(outage.end(), query.to_owned(), spells.into_iter().collect())].into_iter())
    };
    run_cases(&grafana_form(), outages().into_iter().map(case).collect(), "15s");
}
