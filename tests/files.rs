use crate::support::agent::{Agent, written};
use crate::support::*;

const FOLLOW: &str = "inputs: {files: [{paths: ['*.log']}]}";

/// Waits for so many more scans. Only a scan finds a new file, so each is shown by one: `marker` with a number for `#`.
#[track_caller]
fn await_scans(agent: &Agent, scans: u64, marker: &str) {
    for scan in 1..=scans {
        let path = agent.path(&marker.replace('#', &scan.to_string()));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        append(&path, written(&format!("marker{scan}"), 1));
        agent.await_metric("records_committed_total", "marker", scan);
    }
}

#[test]
fn new_files_and_renamed_ones_are_read_once() {
    let agent = Agent::start(FOLLOW);
    let live = agent.path("a.log");
    let line = written("p", 10);
    append(&live, written("p", 1) + &line[..20]);
    agent.await_metric("records_committed_total", "", 1);
    std::fs::rename(&live, agent.path("a.log.1")).unwrap();
    append(&agent.path("a.log.1"), &line[20..]);
    append(&live, written("p", 100));
    agent.await_metric("records_committed_total", "", 111);
    std::fs::rename(&live, agent.path("a-old.log")).unwrap();
    append(&live, written("p", 1000));
    append(&agent.path("b.log"), written("p", 10_000));
    agent.await_metric("records_committed_total", "", 11_111);
    append(&agent.path("c.log"), written("p", 100_000));
    agent.await_metric("records_committed_total", "", 111_111);
    assert_eq!(agent.metric("input_gaps_total", ""), Some(0.0));
}

#[test]
fn a_file_that_has_long_been_quiet_is_still_followed() {
    let mut agent = Agent::prepare("inputs: {files: [{paths: ['*.log']}]}");
    for (name, content) in
        [("empty.log", String::new()), ("grown.log", written("p", 1)), ("rotated.log", written("p", 2))]
    {
        append(&agent.path(name), content);
        std::fs::File::open(agent.path(name)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    agent.launch();
    // Two scans find them as they were.
    await_scans(&agent, 2, "marker#.log");
    append(&agent.path("empty.log"), written("p", 10));
    append(&agent.path("grown.log"), written("p", 100));
    append(&agent.path("rotated.log"), written("p", 1000));
    std::fs::rename(agent.path("rotated.log"), agent.path("rotated.log.1")).unwrap();
    agent.await_metric("records_committed_total", "\"p\"", 1113);
}

#[test]
fn malformed_lines_are_counted_and_their_warnings_limited() {
    let agent = Agent::start(FOLLOW);
    append(&agent.path("a.log"), written("p", 1) + &"{\"lagline\":\"SECRET\n".repeat(1000) + &written("p", 2));
    agent.await_metric("records_committed_total", "", 3);
    assert_eq!(agent.metric("input_lines_total", "malformed"), Some(1000.0));
    let log = agent.log();
    assert!(
        log.contains(&format!(
            "a.log: skipped the line at byte offset {}: not a complete JSON object",
            written("p", 1).len()
        )),
        "{log}"
    );
    assert_eq!((log.matches("skipped").count(), log.contains("SECRET")), (5, false));
}

#[test]
fn a_pipeline_is_named_by_the_config_then_the_event_then_the_file() {
    let agent = Agent::start("inputs: {files: [{paths: [a.log], pipeline: ns/set}, {paths: ['*.log']}]}");
    append(&agent.path("a.log"), written("ignored", 1));
    append(&agent.path("b.log"), written("own", 1));
    std::fs::copy(fixture("powersync/mongo-json-v1.21.log"), agent.path("orders.log")).unwrap();
    eventually(vec!["set".to_owned(), "own".into(), "powersync-orders".into()], || {
        agent.report()["pipelines"].as_array().unwrap().iter().map(|p| p["name"].as_str().unwrap().to_owned()).collect()
    });
}

#[test]
fn late_lines_replaced_files_and_copies_count_once() {
    let agent = Agent::start(FOLLOW);
    let (live, rows) = (agent.path("a.log"), |from: u64| {
        (from..from + 100).map(|n| written("p", 1).replace('}', &format!(",\"n\":{n}}}"))).collect::<String>()
    });
    let mut total = 0;
    let mut add = |path: &std::path::Path| {
        append(path, rows(total));
        total += 100;
        total
    };
    agent.await_metric("records_committed_total", "", add(&live));
    std::fs::rename(&live, agent.path("a.log.1")).unwrap();
    agent.await_metric("records_committed_total", "", add(&live));
    agent.await_metric("records_committed_total", "", add(&agent.path("a.log.1")));
    agent.await_metric("records_committed_total", "", add(&live));

    std::fs::copy(&live, agent.path("x.tmp")).unwrap();
    let expected = add(&agent.path("x.tmp"));
    std::fs::rename(agent.path("x.tmp"), &live).unwrap();
    agent.await_metric("records_committed_total", "", expected);

    std::fs::copy(&live, agent.path("a.1.log")).unwrap();
    std::fs::write(&live, "").unwrap();
    agent.await_metric("records_committed_total", "", add(&live));
    agent.await_metric("records_committed_total", "", add(&live));
    assert_eq!(agent.metric("input_gaps_total", ""), Some(0.0));
}

#[test]
fn files_that_change_names_or_folders_count_once() {
    type Move = (&'static str, &'static str);
    let cases: [(&str, [&str; 2], &[Move], &str); 3] = [
        ("'*.log'", ["a.1.log", "a.log"], &[("a.1.log", "a.2.log"), ("a.log", "a.1.log")], "a.log"),
        ("'*/a.log'", ["x/a.log.1", "x/a.log"], &[("x", "y")], "y/a.log"),
        ("'*.log', '*.1'", ["a.log.1", "a.log"], &[], "a.log"),
    ];
    side_by_side(cases, |(globs, files, moves, live)| {
        let mut agent = Agent::prepare(&format!("inputs: {{files: [{{paths: [{globs}]}}]}}"));
        std::fs::create_dir(agent.path("x")).unwrap();
        files.iter().zip([1, 10]).for_each(|(file, count)| append(&agent.path(file), written("p", count)));
        agent.launch();
        moves.iter().for_each(|(from, to)| std::fs::rename(agent.path(from), agent.path(to)).unwrap());
        append(&agent.path(live), written("p", 100));
        agent.await_metric("records_committed_total", "", 111);
        // Later scans find the files under their new names, and must not read them again.
        await_scans(&agent, 3, if live.contains('/') { "marker#/a.log" } else { "marker#.log" });
        assert_eq!(agent.metric("records_committed_total", "\"p\""), Some(111.0), "{globs}");
    });
}

#[test]
fn among_many_quiet_logs_a_line_a_rotation_and_a_new_folder_are_noticed() {
    let mut agent = Agent::prepare("inputs: {files: [{paths: ['logs/*/*.log']}]}");
    let path = |name: &str| agent.path(&format!("logs/{name}"));
    let [first, second, rotated, new] = ["a/0.log", "a/1.log", "a/1.log.1", "b/new.log"].map(path);
    std::fs::create_dir_all(path("a")).unwrap();
    (0..500).for_each(|nth| append(&path(&format!("a/{nth}.log")), written("p", 1)));
    agent.launch();
    let changes: [&dyn Fn(); 3] = [
        &|| append(&first, written("p", 1000)),
        &|| {
            std::fs::rename(&second, &rotated).unwrap();
            append(&second, written("p", 1000));
        },
        &|| {
            std::fs::create_dir(new.parent().unwrap()).unwrap();
            append(&new, written("p", 1000));
        },
    ];
    for (nth, change) in (1..).zip(changes) {
        // Long enough for the logs to be dormant, and for a scan to have found the folders unchanged.
        let quiet_from = std::time::Instant::now();
        eventually(true, || quiet_from.elapsed().as_secs() >= 4);
        change();
        agent.await_metric("records_committed_total", "", 500 + 1000 * nth);
    }
}

#[test]
fn a_copy_counts_once_while_its_original_grows_and_after_that_is_truncated() {
    let agent = Agent::start(FOLLOW);
    let live = agent.path("app.log");
    append(&live, crate::rotation::rows(0..100));
    agent.await_metric("records_committed_total", "", 100);
    std::fs::copy(&live, agent.path("app-20261225.log")).unwrap();
    append(&live, crate::rotation::numbered(101, 1));
    await_scans(&agent, 2, "marker#.log");
    agent.await_metric("records_committed_total", r#"pipeline="p""#, 101);
    std::fs::write(&live, "").unwrap();
    append(&live, crate::rotation::numbered(102, 1));
    agent.await_metric("records_committed_total", r#"pipeline="p""#, 102);
    assert_eq!(agent.metric("input_gaps_total", ""), Some(0.0));
}
