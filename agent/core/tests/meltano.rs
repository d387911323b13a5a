//! Meltano's log, and Singer's metrics. The fixtures are excerpts of what Meltano printed: 4.4, or the
//! release in their name.

use lagline_core::view::PipelineView;
use lagline_core::{Channel, Exit, Input, Job, JobObserver, Time, WRAP_NOTICE};

use crate::support::*;

macro_rules! fixture {
    ($name:literal) => {
        include_str!(concat!("fixtures/meltano/", $name, ".log"))
    };
}

const STRUCTURED: &str = fixture!("console-structured");
const LATER_STEP: &str = fixture!("later-step-failed");
const STOPPED: &str = fixture!("hung-then-stopped");
const TRACEBACK: &str = fixture!("traceback-loader-failed");
const EXTRACTOR: &str = fixture!("console-extractor-failed");
const BEGIN: &str = "meltano      Running job with name 'dev:shop-to-wh' and run ID 'r1'";
const DONE: &str = "meltano      Block run completed; meltano      Run completed";

/// Expands `[SECOND] [!]TEXT; ...` into the console's lines. With `!`, the level is error.
fn console(script: &str) -> String {
    let mut second = 0.0;
    let line = |step: &str| {
        let timed = step.split_once(' ').and_then(|(first, rest)| Some((first.parse::<f64>().ok()?, rest)));
        let text = timed.map_or(step, |(_, text)| text);
        second = timed.map_or(second, |(second, _)| second);
        let level = if text.starts_with('!') { "error" } else { "info" };
        format!("{} [{level:9}] {}\n", at(second), text.trim_start_matches('!'))
    };
    script.split("; ").map(line).collect()
}

fn at(second: f64) -> Time {
    Time::from_nanos(((START + second) * 1e9) as i64)
}

fn count(plugin: &str, records: u64) -> String {
    format!("{plugin:12} METRIC                         metric_name=record_count metric_value={records}")
}

/// The status, the runs as `completed/failed/cancelled`, and the records as `emitted/committed`.
fn outcome(view: &PipelineView) -> String {
    let runs = view
        .runs
        .as_ref()
        .map_or("-".to_owned(), |runs| format!("{}/{}/{}", runs.completed, runs.failed, runs.cancelled));
    let figure = |count: Option<u64>| count.map_or("?".to_owned(), |count| count.to_string());
    format!("{} {runs} {}/{}", view.status, figure(view.records.emitted), figure(view.records.committed))
}

fn codes(view: &PipelineView) -> Vec<&str> {
    view.errors.keys().map(String::as_str).collect()
}

/// The events that `exec` or `wrap` sends for a job with this output.
fn observed(job: Job, output: [&str; 2], exit: Exit, seconds: [f64; 2]) -> String {
    let mut observer = JobObserver::start(job, "p".parse().unwrap(), format!("{job:?}"), None, at(seconds[0]));
    observer.pulse(at(seconds[0]));
    observer.read(Channel::Data, Input::Bytes(output[0].as_bytes()), at(seconds[0]));
    observer.read(Channel::Data, Input::End, at(seconds[0]));
    observer.read(Channel::Reply, Input::Bytes(output[1].as_bytes()), at(seconds[1]));
    observer.end(exit, at(seconds[1]));
    String::from_utf8(observer.take_events(at(seconds[1]))).unwrap()
}

fn under_exec(log: &str, exit: Exit) -> PipelineView {
    replay(&observed(Job::Whole, ["", log], exit, [0.0, 9.0]))
}

#[test]
fn a_log_gives_the_same_outcome_alone_and_under_exec() {
    let json = fixture!("json-loader-failed");
    let pairs = fixture!("pairs-loader-failed");
    let el = fixture!("el-extractor-failed");
    for (log, exit, expected, cause) in [
        (STRUCTURED, Exit::Success, "finished 1/0/0 1500/1500", "none"),
        (LATER_STEP, Exit::Failure(1), "failed 0/1/0 303/303", "process crashed step_failed -"),
        (TRACEBACK, Exit::Failure(1), "failed 0/1/0 13003/?", "storage rejected CheckViolation -"),
        (EXTRACTOR, Exit::Failure(1), "failed 0/1/0 640/?", "source unreachable ConnectionRefusedError orders"),
        (el, Exit::Failure(1), "failed 0/1/0 640/?", "source unreachable ConnectionRefusedError orders"),
        (json, Exit::Failure(1), "failed 0/1/0 1400/?", "storage rejected ValueError orders"),
        (pairs, Exit::Failure(1), "failed 0/1/0 1400/?", "storage rejected ValueError orders"),
    ] {
        for view in [replay(log), under_exec(log, exit)] {
            assert_eq!((outcome(&view).as_str(), blame(&view).as_str()), (expected, cause), "{log}");
            assert_eq!(view.errors.values().sum::<u64>(), u64::from(exit != Exit::Success));
        }
    }
}

#[test]
fn meltano_2_and_3_end_their_runs_and_name_what_failed() {
    let (completed, failed, died) = ("finished 1/0/0 500/500", "failed 0/1/0 500/?", "failed 0/1/0 ?/?");
    for (log, expected, cause) in [
        (fixture!("v2.20-elt-completed"), completed, "none"),
        (fixture!("v2.20-run-completed"), completed, "none"),
        (fixture!("v3.9-el-completed"), completed, "none"),
        (fixture!("v2.20-elt-loader-failed"), failed, "storage denied PermissionError -"),
        (fixture!("v3.7-json-el-loader-failed"), failed, "storage denied PermissionError -"),
        (fixture!("v3.7-el-extractor-failed"), failed, "source unreachable ConnectionRefusedError -"),
        (fixture!("v2.20-run-mapper-failed"), failed, "process unknown AttributeError -"),
        (fixture!("v3.7-run-loader-died"), died, "storage unknown AttributeError -"),
        (fixture!("v3.9-run-mapper-died"), died, "process unknown AttributeError -"),
        (fixture!("v3.7-not-started"), died, "process crashed meltano -"),
    ] {
        let exit = if expected == completed { Exit::Success } else { Exit::Failure(1) };
        let scheduled: String = log.lines().map(|line| format!("{{subprocess.py:93}} INFO - {line}\n")).collect();
        for view in [replay(log), replay(&scheduled), under_exec(log, exit)] {
            assert_eq!((outcome(&view).as_str(), blame(&view).as_str()), (expected, cause), "{log}");
            assert_eq!(view.errors.values().sum::<u64>(), u64::from(exit != Exit::Success), "{log}");
        }
    }
}

#[test]
fn each_plugin_that_el_blames_is_one_error() {
    let log = console("Running extract & load...; !Extraction failed name=meltano; !Loading failed name=meltano");
    let ending = console("ELT could not be completed: Extractor and loader failed. name=meltano");
    let help = "Need help fixing this problem? Visit http://melta.no/ for troubleshooting steps, or to\n";
    for ending in [ending.clone(), ending + help, help.to_owned()] {
        let view = replay(&format!("{log}{ending}"));
        assert_eq!((outcome(&view).as_str(), codes(&view)), ("failed 0/1/0 ?/?", vec!["destination", "source"]));
        assert_eq!(view.errors.values().sum::<u64>(), 2);
    }
}

#[test]
fn a_traceback_of_meltanos_own_ends_the_run_only_if_it_was_logged_under_its_text() {
    let after = |logged: &str| {
        let trace = "Traceback (most recent call last):\n  File \"a.py\", line 1, in write\nOSError: disk is full\n";
        replay(&(console(&format!("{BEGIN}; !meltano      {logged}")) + trace))
    };
    assert_eq!(outcome(&after("disk is full")), "failed 0/1/0 ?/?");
    assert_eq!(codes(&after("disk is full")), ["meltano"]);
    assert_eq!(outcome(&after("Task exception was never retrieved")), "unknown 0/0/0 ?/?");
}

#[test]
fn a_killed_run_of_meltano_2_is_not_committed_by_the_next() {
    let whole = fixture!("v2.20-run-completed");
    let killed: String = whole.split_inclusive('\n').filter(|line| !line.contains("Block run")).collect();
    let view = replay(&(killed.replace("T22:", "T21:") + whole));
    assert_eq!((outcome(&view).as_str(), codes(&view)), ("finished 1/1/0 1000/500", vec!["no_outcome"]));
}

#[test]
fn a_mapper_is_told_from_the_loader_by_the_jobs_name() {
    let raises = |plugin: &str| format!("{plugin:12} Traceback (most recent call last):; {plugin:12} KeyError: id");
    for (plugin, ending, expected) in [
        ("tidy", "!meltano      Mappers failed; !meltano      Block run completed", "process"),
        ("tidy", "!meltano      Connection lost; meltano      Run completed", "process"),
        ("wh", "!meltano      Connection lost; meltano      Run completed", "storage"),
    ] {
        let view = replay(&console(&format!("{BEGIN}; {}; {ending}", raises(plugin))));
        assert_eq!(blame(&view), format!("{expected} unknown KeyError -"), "{plugin}: {ending}");
    }
}

#[test]
fn a_run_that_a_signal_stops_is_cancelled_whatever_its_exit_status() {
    let exits = [Exit::Failure(143), Exit::Stopped { cleanly: false }, Exit::Stopped { cleanly: true }];
    for view in exits.map(|exit| under_exec(STOPPED, exit)).into_iter().chain([replay(STOPPED)]) {
        assert_eq!(outcome(&view), "failed 0/0/1 40700/?");
        assert_eq!(blame(&view), "process killed signal -");
        assert_eq!(view.errors, [("signal".to_owned(), 1)].into());
    }
    let silent = under_exec(&console(&count("tap-shop", 5)), Exit::Stopped { cleanly: true });
    assert_eq!(outcome(&silent), "failed 0/0/1 5/?");
}

#[test]
fn a_job_that_only_logs_stalls() {
    let status = |line: &str, end: u32| {
        replay(&console(&format!("{BEGIN}; 400 {line}; 800 {line}; {end} wh           Waiting"))).status.as_str()
    };
    for line in ["shop         Backing off", &count("shop", 0), &count("wh", 5)] {
        assert_eq!([status(line, 850), status(line, 950)], ["unknown", "stalled"], "{line}");
    }
    assert_ne!(status(&count("shop", 5), 1600), "stalled");
    assert_eq!(status(&count("shop", 5), 1750), "stalled");
}

#[test]
fn a_step_after_a_wrapped_load_has_the_same_patience() {
    let pipe = "{\"type\":\"RECORD\",\"stream\":\"a\",\"record\":{}}\n{\"type\":\"STATE\",\"value\":{}}\n";
    let load = observed(Job::Loader, [pipe, "{}\n"], Exit::Success, [1.0, 9.0]);
    let later = console("10 meltano      Block run completed; 600 meltano      Something else");
    let view = replay(&(console(BEGIN) + &load + &later));
    assert_eq!(
        (
            view.transitions.iter().find(|change| change.status.is_down()).map(|change| change.status),
            view.records.committed
        ),
        (None, Some(1))
    );
}

#[test]
fn counts_without_tags_go_to_the_stream_that_is_being_read() {
    assert_eq!(ledger(&replay(STRUCTURED)), "public-customers 1200/1200, public-refunds 300/300");
    let begins = |stream| format!("shop         Beginning sync of '{stream}' in full_table mode");
    let ends = "shop         METRIC                         metric_name=sync_duration metric_value=0.1";
    let (parent, child) = (begins("orders"), begins("lines"));
    let [one, two, three, again] = [count("shop", 1), count("shop", 20), count("shop", 300), count("wh", 321)];
    let log = console(&format!("{BEGIN}; {parent}; {one}; {child}; {ends}; {two}; {ends}; {three}; {again}; {DONE}"));
    assert_eq!(ledger(&replay(&log)), "lines 20/20, orders 301/301");
}

#[test]
fn only_the_taps_count_is_taken_in_any_form() {
    let point = |tags: &str| format!(r#"{{"type": "counter", "metric": "record_count", "value": 7, "tags": {tags}}}"#);
    let forms = [
        "INFO METRIC: POINT",
        r#"{"ts": 1790000000.0, "message": "METRIC", "metric_info": POINT}"#,
        r#"{"created": 1790000000.0, "message": "METRIC", "point": POINT}"#,
    ];
    for form in forms {
        let tags = [r#"{"pid": 1, "context": {}}"#, r#"{"pid": 2}"#, r#"{"count_type": "batch_rows_persisted"}"#];
        let log: String = tags.map(|tags| form.replace("POINT", &point(tags)) + "\n").concat();
        assert_eq!(replay(&log).records.emitted, Some(7), "{form}");
    }
    let dictionary = point(r#"{"stream": "a", "context": None}"#).replace('"', "'");
    assert_eq!(ledger(&replay(&format!("INFO METRIC: {dictionary}"))), "a 7/?..7");
}

#[test]
fn meltano_3_ends_a_run_with_its_load() {
    let line = |name, consumer| {
        let point = r#"{"type": "counter", "metric": "record_count", "value": 7, "tags": {}}"#;
        format!("INFO METRIC: {point} cmd_type=elb consumer={consumer} name={name} stdio=stderr string_id={name}")
    };
    let load = format!("{}; {}", line("shop", "False"), line("wh", "True"));
    let done = "Block run completed.           block_type=ExtractLoadBlocks err=None set_number=0 success=True";
    assert_eq!(outcome(&replay(&console(&format!("{load}; {done}; {done}")))), "finished 1/0/0 7/7");
    let failed = replay(&console(&format!("{load}; !Block run completed.  err=RunnerError('Loader failed')")));
    assert_eq!((outcome(&failed).as_str(), codes(&failed)), ("failed 0/1/0 7/?", vec!["destination"]));
}

#[test]
fn runs_that_end_without_a_failed_step_fail_all_the_same() {
    let help = "meltano      Need help fixing this problem? Visit https://melta.no/";
    let complete = "meltano      Run completed";
    let stopping = "meltano      Attempting graceful termination of current block";
    let next = BEGIN.replace("r1", "r2");
    for (script, expected, code) in [
        (format!("!meltano      Block tap-x not found; {help}"), "failed 0/1/0 ?/?", "meltano"),
        (format!("{BEGIN}; {complete}; !meltano      Cannot start plugin; {help}"), "failed 0/1/0 ?/?", "meltano"),
        (format!("{BEGIN}; {stopping}; !meltano      Run timed out; {complete}"), "failed 0/1/0 ?/?", "timeout"),
        (
            format!("{BEGIN}; {}; 9 {next}; {}; {DONE}", count("shop", 5), count("shop", 7)),
            "finished 1/1/0 12/7",
            "no_outcome",
        ),
    ] {
        let view = replay(&console(&script));
        assert_eq!((outcome(&view).as_str(), codes(&view)), (expected, vec![code]), "{script}");
    }
}

#[test]
fn a_retry_under_exec_does_not_commit_what_the_failed_try_read() {
    assert_eq!(outcome(&under_exec(&format!("{EXTRACTOR}{STRUCTURED}"), Exit::Success)), "finished 1/0/0 2140/1500");
}

#[test]
fn a_wrapped_loader_and_the_log_around_it_make_one_run_and_one_count() {
    let record = r#"{"type":"RECORD","stream":"a","record":{"x":1}}"#;
    let pipe = format!("{record}\n{record}\n{}\n", r#"{"type":"STATE","value":{"n":2}}"#);
    let load = observed(Job::Loader, [&pipe, "{\"n\": 2}\n"], Exit::Success, [1.0, 300.0]);
    let before = console(&format!("{BEGIN}; wh           {WRAP_NOTICE}; {}", count("shop", 2)));
    for (ending, expected) in [
        (DONE, "finished 1/0/0 2/2"),
        ("!meltano      Extractor failed; !meltano      Block run completed", "failed 0/1/0 2/2"),
    ] {
        let view = replay(&format!("{before}{load}{}", console(&format!("301 {ending}"))));
        assert_eq!((outcome(&view).as_str(), view.records.exact), (expected, Some(true)));
        assert_eq!(view.runs.unwrap().last.unwrap().records, Some(2));
    }
    assert_eq!(outcome(&replay(&load)), "finished 1/0/0 2/2");
}

#[test]
fn rows_that_are_read_again_with_no_new_state_are_committed_when_the_loader_ends_well() {
    let record = "{\"type\":\"RECORD\",\"stream\":\"a\",\"record\":{}}\n";
    let pipe = "{\"type\":\"STATE\",\"value\":{\"n\":2}}\n".to_owned() + &record.repeat(200);
    let records = |exit| {
        let records = replay(&observed(Job::Loader, [&pipe, "{\"n\": 2}\n"], exit, [1.0, 9.0])).records;
        (records.committed, records.abandoned, records.exact)
    };
    assert_eq!(records(Exit::Success), (Some(200), Some(0), Some(true)));
    assert_eq!(records(Exit::Failure(1)), (Some(0), Some(200), Some(true)));
    assert_eq!(records(Exit::Stopped { cleanly: true }), (Some(0), Some(200), Some(false)));
}

#[test]
fn an_error_of_several_lines_gives_the_cause_by_its_first() {
    for (error, expected) in [
        (
            "(psycopg.errors.CheckViolation) new row violates a check\nDETAIL: a row",
            "storage rejected CheckViolation -",
        ),
        ("could not connect to the server\nIs it running?", "storage unreachable destination -"),
        ("it went wrong\nsomehow", "storage crashed destination -"),
    ] {
        let script =
            format!("{BEGIN}; !wh           {error}; !meltano      Loader failed; !meltano      Block run completed");
        assert_eq!(blame(&replay(&console(&script))), expected);
    }
}
