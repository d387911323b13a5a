use super::*;

const EVERY_KIND: &str = r#"{"lagline":"records","pipeline":"ns/p","stream":"s","stream_namespace":"n","count":3,"bytes":9,"changed":1,"commits_shown":false,"source_time":1798175688,"time":1798175689500,"run":7}
{"lagline":"dropped","stream":"s","reason":"filter"}
{"lagline":"checkpoint","id":1,"state":{"cursor":"SECRET"},"count":3,"streams":[{"stream":"s"}],"note":"SECRET"}
{"lagline":"commit","id":"SECRET","stream":"s","rejected":1,"stored":2}
{"lagline":"batch","count":1,"bytes":2,"phases_ms":{"storage":0.125},"lag_ms":3000,"storage_untimed":true,"partial":true}
{"lagline":"span","name":"storage:flush","id":"a","parent":"b","duration_ms":1.5}
{"lagline":"lag","seconds":1.5,"system":"powersync"}
{"lagline":"position","head":18446744073709551615,"committed":"5"}
{"lagline":"heartbeat","time":"2026-12-25T06:00:00+01:00"}
{"lagline":"error","code":500,"side":"storage","class":"timeout","stream":"s","harmless":true}
{"lagline":"start","serial":true}
{"lagline":"uncounted"}
{"lagline":"totals","stream":"s","emitted":9,"committed":5,"filtered":1,"rejected":2,"bytes_emitted":7,"bytes_committed":6}
{"lagline":"end","status":"cancelled","pending":"unknown"}
{"lagline":"written","count":2,"exact":false}
{"lagline":"flush","sequence":"SECRET","after":5,"through":9,"count":2,"bytes":7}
{"lagline":"retry"}
{"lagline":"loss","code":"load_failed","stream":"s","count":2,"note":"SECRET"}
{"lagline":"progress","stream":"s","done":1,"estimate":2,"status":"reading"}
{"lagline":"service","status":"standby"}
{"lagline":"near_miss","kind":"records","key":"rows"}
{"lagline":"dataflow","report":{"worker":1,"operators":[{"id":3,"address":[0,3],"name":"A","arrangement":{"records":5},"note":"SECRET"}],"channels":[{"id":4,"scope":[0]}]}}"#;

fn read(text: &[u8]) -> Result<Event<'_, '_>, Problem> {
    event(&Object::parse(text).ok_or(Problem::NotJson)?, text)
}

#[test]
fn a_position_may_be_a_postgres_lsn() {
    let event = read(br#"{"lagline":"position","head":"16/B374D848","committed":"0/a"}"#).unwrap();
    assert_eq!(event.kind, Kind::Position { head: Some(0x16_B374_D848), committed: Some(10) });
}

#[test]
fn every_kind_survives_encoding_and_loses_its_secrets() {
    assert_eq!(EVERY_KIND.lines().count(), KINDS.len());
    for line in EVERY_KIND.lines() {
        let mut encoded = Vec::new();
        let event = read(line.as_bytes()).unwrap();
        event.encode(&mut encoded);
        assert_eq!(read(&encoded), Ok(event), "{line}");
        assert!(!String::from_utf8_lossy(&encoded).contains("SECRET"));
    }
}

#[test]
fn a_bad_event_names_its_cause() {
    for (line, cause) in [
        (r#"{"lagline":"records"}"#, "`stream` is missing"),
        (r#"{"lagline":"records","stream":"s","count":-1}"#, "`count` must be a whole number"),
        (r#"{"lagline":"records","stream":"s","count":1e30}"#, "`count` must be a whole number"),
        (r#"{"lagline":"position","head":"1/123456789"}"#, "`head` must be a whole number from 0 to 2^64, or a"),
        (r#"{"lagline":"near_miss","kind":"records","key":"SECRET"}"#, "`key` must resemble a field"),
        (r#"{"lagline":"commit"}"#, "`id` or `state` is needed"),
        (r#"{"lagline":"end","status":"done"}"#, "`status` must be one of completed, failed, cancelled"),
        (r#"{"lagline":"batch","phases_ms":{"storage":-1}}"#, "`phases_ms` must be"),
        (r#"{"lagline":"heartbeat","time":"2026-12-25T06:00:00"}"#, "`time` must be an RFC 3339 time with its offset"),
        (r#"{"lagline":"heartbeat","pipeline":"ns/"}"#, "a pipeline's name must be"),
        (r#"{"lagline":"heartbeat","x":tru}"#, "not a complete JSON object"),
        (r#"{"lagline":"record"}"#, "`lagline` must be one of records,"),
    ] {
        let problem = read(line.as_bytes()).unwrap_err().to_string();
        assert!(problem.starts_with(cause), "{line}: {problem}");
    }
}
