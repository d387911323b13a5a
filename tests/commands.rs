use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::agent::{Agent, written};
use crate::support::*;

#[test]
fn the_demo_ends_with_matching_counts() {
    let output = stdout_of(lagline().args(["demo", "--seconds", "2", "--listen", "127.0.0.1:0"]));
    assert!(output.contains("bottleneck") && output.ends_with("The counts match.\n"), "{output}");
}

#[test]
fn the_demo_tells_of_an_outage_its_cause_the_recovery_and_a_lost_row() {
    let mut demo =
        Process::start(lagline().args(["demo", "--listen", "127.0.0.1:0", "--seconds", "120"]).stdout(Stdio::piped()));
    let mut lines = BufReader::new(demo.0.stdout.take().unwrap()).lines().map_while(Result::ok);
    assert!(lines.any(|line| line.contains("stalled") && line.contains("storage, conflict")));
    let news = lines.by_ref().filter(|line| line.contains("Incident:") || line.contains("orders: 1 row is missing"));
    assert_eq!(news.take(2).filter(|line| line.contains("Incident:")).count(), 1);
    demo.signal(rustix::process::Signal::INT);
    assert_eq!(lines.last().unwrap(), "The counts match.");
}

#[test]
fn check_reads_a_config_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let check = |bytes: &[u8]| {
        std::fs::write(folder.path().join("c.yaml"), bytes).unwrap();
        let output = lagline().current_dir(&folder).args(["check", "--config", "c.yaml"]).output().unwrap();
        (output.status.code(), text(&output.stderr))
    };
    let config = "\u{feff}listen: 127.0.0.1:1\r\n\r\notlp: {gzipp: true}\r\n";
    let expected = (Some(2), "lagline: c.yaml:3: otlp.gzipp: unknown key; did you mean `gzip`?\n".to_owned());
    assert_eq!(check(config.as_bytes()), expected);
    assert_eq!(check(&config.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()), expected);
    let unmarked: Vec<u8> = config.encode_utf16().skip(1).flat_map(u16::to_le_bytes).collect();
    assert!(check(&unmarked).1.contains("the file is UTF-16 without a byte order mark, or UTF-32; save it as UTF-8"));
    assert!(check(b"# caf\xe9\n").1.contains("the file is not UTF-8 or UTF-16 text; save it as UTF-8"));
    assert_eq!(check(config.replace("gzipp", "gzip").as_bytes()), (Some(0), String::new()));
}

#[test]
fn status_shows_a_running_agent() {
    let agent = Agent::start("");
    agent.post(written("data/a", 1234) + &written("b", 1), &[]);
    agent.await_metric("records_committed_total", "", 1235);
    let status =
        |args: &[&str]| lagline().env("LAGLINE_AGENT", agent.url("")).arg("status").args(args).output().unwrap();
    let has_detail = |args: &[&str]| text(&status(args).stdout).contains("1,234 records, exact");
    assert_eq!([&[][..], &["a"], &["--pipeline", "a"], &["--detail"]].map(has_detail), [false, true, true, true]);
    assert_eq!(
        json(&text(&status(&["--json", "--pipeline", "data/a"]).stdout))["pipelines"].as_array().unwrap().len(),
        1
    );
    assert_eq!(status(&["--pipeline", "c"]).status.code(), Some(1));
}

#[test]
fn completions_know_the_commands() {
    assert!(stdout_of(lagline().args(["completions", "zsh"])).contains("--perfetto"));
}

#[test]
fn the_example_in_the_events_page_works() {
    let page = std::fs::read_to_string(project_file("docs/reference/events.md")).unwrap();
    let report = text(&run_with_input(lagline().args(["analyze", "-"]), page.as_bytes()).stdout);
    assert!(report.contains("3 records (60 B), exact") && report.contains("storage took 94%"), "{report}");
}
