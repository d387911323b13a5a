//! Earlier releases of Meltano, whose logs differ from today's. The drills run the present one.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const JSON_LOGGING: &str = "
version: 1
disable_existing_loggers: false
formatters: {json: {(): meltano.core.logging.json_formatter}}
handlers: {console: {class: logging.StreamHandler, formatter: json}}
root: {level: INFO, handlers: [console]}
";

#[test]
#[ignore = "needs Meltano 2 and 3"]
fn real_meltano_2_and_3_end_their_runs_and_name_what_failed() {
    // Meltano 2 has no `el`.
    for (variable, load) in [("LAGLINE_TEST_MELTANO_2", "elt"), ("LAGLINE_TEST_MELTANO_3", "el")] {
        let project = tempfile::tempdir().unwrap();
        for name in ["meltano.yml", "plugin.py"] {
            std::fs::copy(project_file("tests/connectors/meltano").join(name), project.path().join(name)).unwrap();
        }
        std::fs::write(project.path().join("json.yaml"), JSON_LOGGING).unwrap();
        let completed = json!(["finished", 500, Value::Null, 0]);
        let failed = |side: &str| json!(["failed", Value::Null, side, 1]);
        for (arguments, failing, expected) in [
            (format!("{load} shop warehouse"), "", completed),
            (format!("{load} shop warehouse"), "loader", failed("storage")),
            (format!("--log-config json.yaml {load} shop warehouse"), "extractor", failed("source")),
            ("run shop tidy warehouse".to_owned(), "mapper", failed("process")),
        ] {
            let mut meltano = Command::new(required(variable));
            meltano.current_dir(&project).args(arguments.split(' ')).env("FAILING", failing);
            let log = meltano.env("MELTANO_SEND_ANONYMOUS_USAGE_STATS", "false").output().unwrap().stderr;
            let report = run_with_input(lagline().args(["analyze", "--json", "-"]), &log);
            let found = &json(&text(&report.stdout))["pipelines"][0];
            let errors: u64 = found["errors"].as_object().unwrap().values().filter_map(Value::as_u64).sum();
            let figures = json!([found["status"], found["records"]["committed"], found["cause"]["side"], errors]);
            assert_eq!(figures, expected, "{variable} {arguments}:\n{}", text(&log));
        }
    }
}
