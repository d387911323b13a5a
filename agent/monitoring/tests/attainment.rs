//! The fleet's attainment, where several agents export one pipeline.

use lagline_monitoring::generated;
use serde_json::{Value, json};

use crate::alerts::{RECORDS, read_yaml, run_cases};

/// What one agent says in each of 20 minutes: `w` for within, `o` for over, `u` for unknown, and `-` before it knew the
/// pipeline. Its status is `ok` unless it is over, and then it is `silent`. `evidence` is what that rests on.
fn export(labels: &str, minutes: &str, evidence: &str) -> Vec<Value> {
    let series = |name: &str, more: &str, value: &dyn Fn(&str) -> usize| {
        let at = |minute| {
            if minutes[..minute].ends_with('-') { "_".to_owned() } else { value(&minutes[..minute]).to_string() }
        };
        let values: Vec<_> = (0..=minutes.len()).map(at).collect();
        json!({"series": format!("lagline_{name}{{{labels}, {more}}}"), "values": values.join(" ")})
    };
    let mut all = vec![
        series("pipeline_status", r#"status="silent""#, &|past| past.ends_with('o').into()),
        series("pipeline_status", r#"status="ok""#, &|past| past.ends_with('w').into()),
        series("status_evidence", &format!("evidence={evidence:?}"), &|_| 1),
    ];
    for (letter, state) in [('w', "within"), ('o', "over"), ('u', "unknown")] {
        let seconds = |past: &str| 60 * past.matches(letter).count();
        all.push(series("objective_seconds_total", &format!("state={state:?}"), &seconds));
        all.push(series("attainment_seconds", &format!(r#"window="1d", state={state:?}"#), &seconds));
    }
    all
}

#[test]
#[ignore = "needs promtool"]
fn each_moment_counts_once_and_by_the_word_that_stands() {
    #[rustfmt::skip]
    let cases = [
        ("alone",               "wwwwwooooouuuuuuuuuu", "uuuuuuuuuuuuuuuuuuuu", "log",      0.5),
        ("both_saw_it",         "wwwwwooooowwwwwwwwww", "wwwwwooooowwwwwwwwww", "slot",     0.75),
        ("one_saw_it",          "wwwwwooooowwwwwwwwww", "wwwwwwwwwwwwwwwwwwww", "slot",     0.75),
        ("each_saw_another",    "wwooooowwwwwwwwwwwww", "wwwwwwwwwwooooowwwww", "slot",     0.5),
        ("overruled",           "wwwwwooooowwwwwwwwww", "wwwwwwwwwwwwwwwwwwww", "consumer", 1.0),
        ("moved",               "wwwwwwwwoouuuuuuuuuu", "---------wwooowwwwww", "log",      0.75),
        ("job_on_two_nodes",    "wwwwwooooooooooowwww", "ooooowwwwwwooooooooo", "log",      0.75),
    ];
    let fleet: Value = serde_json::from_str(&generated::read("dashboards/fleet.json")).unwrap();
    let panel = fleet["panels"].as_array().unwrap().iter().find(|it| it["title"] == "Attainment, worst first").unwrap();
    let query = panel["targets"][0]["expr"].as_str().unwrap().replace("$namespace", ".*");
    let job = r#"lagline_success_objective_seconds{instance="a", pipeline="job_on_two_nodes"}"#;
    let (mut series, mut expected) = (vec![json!({"series": job, "values": "300x20"})], Vec::new());
    for (name, of_log, of_other, evidence, attainment) in cases {
        series.extend(export(&format!(r#"instance="a", pipeline="{name}""#), of_log, "log"));
        series.extend(export(&format!(r#"instance="b", pipeline="{name}""#), of_other, evidence));
        expected.push(json!({"labels": format!("{{pipeline={name:?}}}"), "value": attainment * 100.0}));
    }
    // The rules begin to count 15 seconds after the agents, which moves a figure by less than 1 in 100.
    let expr = format!("max by (pipeline) (round(100 * ({query}), 2.5))");
    let check = json!({"expr": expr, "eval_time": "20m", "exp_samples": expected});
    run_cases(
        &read_yaml(RECORDS),
        json!([{"interval": "1m", "input_series": series, "promql_expr_test": [check]}]),
        "15s",
    );
}
