use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::support::agent::{Agent, written};
use crate::support::*;

const TAG: &str = "<img src=x onerror=\"document.title='run'\">";
const ESCAPED: &str = "&lt;img src=x onerror=";

#[track_caller]
fn assert_has(page: &str, parts: &[&str]) {
    for part in parts {
        assert!(page.contains(part), "{part} is not in {}", page.split("</style>").last().unwrap());
    }
}

fn await_page(agent: &Agent, headers: &[(&str, &str)], part: &str) -> String {
    eventually(true, || agent.get("/", headers).1.contains(part));
    agent.get("/", headers).1
}

/// The target of the first link whose address starts with `start`.
fn link<'a>(page: &'a str, start: &str) -> &'a str {
    let mut links = page.split("href=\"").filter_map(|rest| rest.split('"').next());
    links.find(|link| link.starts_with(start)).unwrap()
}

/// A fleet of two, whose worse pipeline has a tag wherever the input can put text.
fn tagged_fleet() -> Agent {
    let agent = Agent::start("");
    let events = json!([
        {"lagline": "written", "pipeline": "fine", "stream": "s", "count": 1234},
        {"lagline": "start", "pipeline": TAG, "run": TAG},
        {"lagline": "records", "pipeline": TAG, "stream": TAG, "count": 5},
        {"lagline": "progress", "pipeline": TAG, "stream": TAG, "done": 5, "estimate": 10},
        {"lagline": "batch", "pipeline": TAG, "phases_ms": {TAG: 5}},
        {"lagline": "error", "pipeline": TAG, "code": TAG},
        {"lagline": "end", "pipeline": TAG, "run": TAG, "status": "failed"},
    ]);
    assert_eq!(agent.post(events.to_string(), &[]).0, 200);
    await_page(&agent, &[], "2 pipelines");
    agent
}

fn saved_page(log: &str) -> String {
    let folder = TempDir::new().unwrap();
    append(&folder.path().join("in.log"), log);
    stdout_of(lagline().current_dir(&folder).args(["analyze", "in.log", "--html", "out.html"]));
    std::fs::read_to_string(folder.path().join("out.html")).unwrap()
}

#[test]
fn the_worst_comes_first_and_all_text_is_escaped() {
    let agent = tagged_fleet();
    let page = agent.get("/", &[]).1;
    assert_has(
        &page,
        &["<title>1 failed", "1,234", "5 abandoned", "Latest incidents", ESCAPED, "http-equiv=\"refresh\""],
    );
    assert!(page.find(ESCAPED) < page.find(">fine<") && !page.contains("<img") && !page.contains(" style="));

    let (status, own) = agent.get(&format!("/{}", link(&page, "?pipeline=")), &[]);
    assert!(status == 200 && own.contains(ESCAPED) && !own.contains("<img") && !own.contains(">fine<"));
    let (status, missing) = agent.get("/?pipeline=%3Cimg%3E", &[]);
    assert!(status == 404 && missing.contains("&lt;img&gt;") && !missing.contains("<img"));

    let answer = http().get(agent.url("/")).call().unwrap();
    assert!(answer.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
}

#[test]
fn a_confined_caller_sees_neither_other_pipelines_nor_the_names_of_inputs() {
    let mut agent = Agent::prepare(
        "limits: {files: 1}\nauth: {tokens: [{token: all}, {token: team, namespace: data}]}\ninputs: {files: [{paths: [private-*.log]}]}",
    );
    // One file too many takes the input down.
    ["private-1.log", "private-2.log"].iter().for_each(|name| append(&agent.path(name), "text\n"));
    agent.launch();
    let (all, team) = ([("Authorization", "Bearer all")], [("Authorization", "Bearer team")]);
    assert_has(&agent.get("/", &team).1, &["No pipelines yet in data"]);
    agent.post(written("data/ours", 1) + &written("private/theirs", 1), &all);
    assert_has(&await_page(&agent, &all, "private/theirs"), &["Input down", "private-*.log"]);
    let page = agent.get("/", &team).1;
    assert_has(&page, &["data/ours", "Input down"]);
    assert!(!page.contains("private"));
    assert_eq!([&all, &team].map(|token| agent.get("/?pipeline=private/theirs", token).0), [200, 404]);
}

#[test]
fn a_large_fleet_makes_small_pages() {
    let agent = Agent::start("limits: {pipelines: 1000, streams: 10000}");
    let pipelines = (1..1000).map(|number| written(&format!("p{number:03}"), 1));
    let streams = (0..5000).map(|number| written("p000", 1).replace("\"s\"", &format!("\"s{number}\"")));
    assert_eq!(agent.post(pipelines.chain(streams).collect::<String>(), &[]).0, 200);
    let first = await_page(&agent, &[], "1,000 pipelines");
    let [last, wide] = ["/?skip=900", "/?pipeline=p000"].map(|route| agent.get(route, &[]).1);
    assert_eq!(link(&first, "?skip="), "?skip=100");
    assert_has(&last, &["901 to 1,000 of 1,000", "p999"]);
    assert_has(&wide, &["1 to 100 of 5,000"]);
    assert_has(&agent.get("/?pipeline=p000&skip=4900", &[]).1, &["4,901 to 5,000 of 5,000"]);
    assert_eq!(link(&agent.get("/?q=S4999", &[]).1, "?pipeline="), "?pipeline=p000&amp;q=S4999");
    assert_has(&agent.get(&format!("/?skip={}", usize::MAX), &[]).1, &["1 to 100 of"]);
    assert!([first, last, wide].iter().all(|page| page.len() < 150_000));
}

#[test]
fn a_saved_log_has_its_whole_timeline_with_a_gap_where_the_lag_was_unknown() {
    let lag = |second: u32| json!({"lagline": "lag", "seconds": 7, "time": 1_800_000_000 + second}).to_string() + "\n";
    let page = saved_page(&[0, 10, 20, 7180, 7190, 7200].map(lag).concat());
    assert_has(&page, &["Status over 1h 59m", "peak 7s", "the input gives no record counts", ">unknown<"]);
    let line = page.split("class=\"line\" d=\"").nth(1).unwrap().split('"').next().unwrap();
    assert_eq!(line.matches('M').count(), 2, "{line}");
    assert!(!page.contains("http-equiv=\"refresh\"") && !page.contains("href=\"?") && !page.contains(" ago"));
}

#[test]
fn the_page_is_not_written_over_an_input() {
    let folder = TempDir::new().unwrap();
    append(&folder.path().join("in.log"), written("a", 1));
    let output = lagline().current_dir(&folder).args(["analyze", "in.log", "--html", "in.log"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_eq!(std::fs::read_to_string(folder.path().join("in.log")).unwrap(), written("a", 1));
}

#[test]
fn filters_and_names_find_pipelines_and_a_bad_address_gets_help() {
    let agent = Agent::start("");
    let failure = json!({"lagline": "end", "pipeline": "shop/users", "status": "failed"}).to_string();
    agent.post(["shop/orders", "lab/orders", "plain"].map(|name| written(name, 1)).concat() + &failure, &[]);
    await_page(&agent, &[], "4 pipelines");
    for (route, status, parts) in [
        ("/?status=trouble", 200, &["1 of 4 pipelines", ">shop/users<"][..]),
        ("/?status=ok&namespace=shop", 200, &["1 of 4 pipelines", ">shop/orders<"]),
        ("/?namespace=/", 200, &["1 of 4 pipelines", ">plain<"]),
        ("/?q=nothing", 200, &["No pipeline matches"]),
        ("/?view=incidents&q=users", 200, &["<h1>1 incident<"]),
        (
            "/?pipeline=users",
            200,
            &["<title>failed · shop/users", "Recent runs", "Last success", "First things to check"],
        ),
        ("/?pipeline=orders", 200, &["Several namespaces", "?pipeline=lab/orders", "?pipeline=shop/orders"]),
        ("/?pipeline=usres", 404, &["Did you mean", "?pipeline=shop/users"]),
        ("/?skip=x&status=bad&utm=1", 400, &["“skip” must be a whole number", "falling_behind", "4 pipelines"]),
        ("/pipelines/users", 404, &["No such page", "./../?pipeline=users"]),
    ] {
        let (answered, page) = agent.get(route, &[("Accept", "text/html")]);
        assert_eq!(answered, status, "{route}");
        assert_has(&page, parts);
    }
    assert_eq!(json(&agent.get("/nothing", &[]).1)["error"], "there is no such route");
}

#[test]
#[ignore = "needs Chromium, Node.js and playwright-core"]
fn it_works_in_a_browser() {
    let mut node = Command::new("node");
    node.arg(project_file("tests/browser/page.cjs")).env("NODE_PATH", required("LAGLINE_TEST_NODE_MODULES"));
    node.env("LAGLINE", lagline().get_program()).env("LAGLINE_PORT", free_port().to_string());
    node.env("LAGLINE_PEER_PORT", free_port().to_string());
    println!("{}", stdout_of(&mut node));
}
