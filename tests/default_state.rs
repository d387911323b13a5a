//! Where the state goes when nothing says where.

use crate::support::agent::{Agent, written};
use crate::support::*;

/// `state_dir` is named, so that the harness does not add `--no-state`.
fn agent(variables: &[(&'static str, &str)]) -> Agent {
    let mut agent = Agent::prepare("# no state_dir");
    agent.env = variables.iter().map(|(name, folder)| (*name, agent.path(folder).display().to_string())).collect();
    agent
}

#[test]
fn a_post_outlasts_a_kill_in_the_first_default_that_is_set() {
    let all = [("STATE_DIRECTORY", "service"), ("XDG_STATE_HOME", "xdg"), ("HOME", "home")];
    for (first, folder) in ["service", "xdg/lagline/config-", "home/.local/state/lagline/config-"].iter().enumerate() {
        let mut agent = agent(&all[first..]);
        agent.launch();
        assert_eq!(agent.post(written("p", 7), &[]).0, 200);
        agent.process = None;
        agent.configure("# no state_dir, and edited");
        agent.launch();
        agent.await_metric("records_committed_total", "", 7);
        assert!(agent.log().contains(&format!("kept in {}", agent.path(folder).display())), "{}", agent.log());
    }
}

#[test]
fn another_config_has_a_folder_of_its_own() {
    let (mut first, mut second) = (agent(&[("XDG_STATE_HOME", "xdg")]), agent(&[]));
    (second.env, second.address) = (first.env.clone(), first.address.clone());
    first.launch();
    first.post(written("p", 7), &[]);
    first.terminate();
    second.launch();
    assert_eq!(second.report()["pipelines"], serde_json::json!([]));
    assert_eq!(std::fs::read_dir(first.path("xdg/lagline")).unwrap().count(), 2);
}

#[test]
fn a_default_that_cannot_be_used_stops_nothing() {
    let mut agent = agent(&[("XDG_STATE_HOME", "config.yaml")]);
    agent.launch();
    assert_eq!(agent.post(written("p", 7), &[]).0, 200);
    assert!(agent.log().contains("no state is kept"), "{}", agent.log());
}

#[test]
fn no_state_beats_the_config() {
    let agent = Agent::prepare("state_dir: state");
    let _process = Process::start(agent.command().arg("--no-state").stderr(std::process::Stdio::null()));
    eventually(true, || http().get(agent.url("/readyz")).call().is_ok_and(|answer| answer.status() == 200));
    assert_eq!(agent.post(written("p", 7), &[]).0, 200);
    assert!(!agent.path("state").exists());
}
