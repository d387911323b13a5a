//! The state that a build saved of a scene, and what it showed then. Each scene has one for each format version, in
//! `fixtures/state/vVERSION-SCENE`.
//!
//! For a new format version, declare what its migration does in `migrations.rs`, and run this with the variables of
//! `.ci/run`: `UPDATE=1 cargo test --test main a_state_is_recorded -- --ignored`. It never replaces a recording.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::migrations::{MIGRATIONS, Place, follow};
use crate::support::agent::Agent;
use crate::support::scene::Scene;
use crate::support::snapshot;
use crate::support::stand_in::Answer;
use crate::support::*;

const CURRENT_VERSION: usize = MIGRATIONS.len() + 1;

/// What an agent shows, by a name for each figure.
pub type Shown = BTreeMap<String, Value>;

pub struct Recording {
    scene: &'static str,
    version: usize,
}

impl Recording {
    /// Oldest first.
    pub fn all(scene: &'static str) -> Vec<Recording> {
        let all = (1..=CURRENT_VERSION).map(|version| Recording { scene, version });
        let all: Vec<Recording> = all.filter(|recording| recording.folder().exists()).collect();
        assert!(!all.is_empty(), "{scene} has no recording");
        all
    }

    fn folder(&self) -> PathBuf {
        fixture(&format!("state/v{}-{}", self.version, self.scene))
    }

    /// Stops the agent. With `UPDATE`, its state and what it showed become the recording of its format version.
    pub fn keep(scene: &'static str, agent: &mut Agent, shown: &Shown) {
        agent.terminate();
        let folder = Recording { scene, version: saved_version(agent) }.folder();
        if std::env::var_os("UPDATE").is_some() && !folder.exists() {
            std::fs::create_dir(&folder).unwrap();
            let db = Connection::open(agent.path("state/state.db")).unwrap();
            db.execute("VACUUM INTO ?", [folder.join("state.db").to_str()]).unwrap();
            let lines: Vec<String> = shown.iter().map(|(key, value)| format!("  {}: {value}", json!(key))).collect();
            std::fs::write(folder.join("counts.json"), format!("{{\n{}\n}}\n", lines.join(",\n"))).unwrap();
        }
        assert!(folder.exists(), "{} has yet to be recorded: see {}", folder.display(), file!());
    }

    /// Gives the state to an agent that has yet to start.
    pub fn restore(&self, agent: &Agent) {
        std::fs::create_dir(agent.path("state")).unwrap();
        std::fs::copy(self.folder().join("state.db"), agent.path("state/state.db")).unwrap();
    }

    pub fn shown(&self) -> Shown {
        serde_json::from_str(&std::fs::read_to_string(self.folder().join("counts.json")).unwrap()).unwrap()
    }

    /// Each recorded figure whose name is wanted must be shown as it was.
    pub fn assert_shown(&self, is_wanted: impl Fn(&str) -> bool, mut shown: Shown, agent: &Agent) {
        let mut wrong = Vec::new();
        for (key, recorded) in self.shown().into_iter().filter(|(key, _)| is_wanted(key)) {
            let mut now = shown.remove(&key);
            // A later build may say more of runs and incidents. The keys of other objects are counts of their own.
            let may_grow = key.ends_with(": runs") || key.contains(": incident ");
            if let Some(Value::Object(members)) = now.as_mut().filter(|_| may_grow) {
                members.retain(|member, _| recorded.get(member).is_some());
            }
            if now.as_ref() != Some(&recorded) {
                wrong.push(format!("{key} was {recorded}, and is {}", json!(now)));
            }
        }
        assert!(wrong.is_empty(), "{}:\n{}\n{}", self.folder().display(), wrong.join("\n"), agent.log());
    }

    /// Lets the scene's agent load the restored state and save it again. A renamed field would quietly read as its
    /// default.
    pub fn assert_values_survive(&self, scene: &mut Scene) {
        let before = snapshot::leaves(&snapshot::read(&scene.agent.path("state")));
        load_and_save(scene);
        let after = snapshot::leaves(&snapshot::read(&scene.agent.path("state")));
        assert_ne!(before, after, "the agent saved nothing");
        assert_eq!(saved_version(&scene.agent), CURRENT_VERSION, "each version needs an entry in MIGRATIONS");

        let mut faults = Vec::new();
        for (old_path, value) in &before {
            let Some(Place { path, may_differ }) = follow(old_path, &MIGRATIONS[self.version - 1..]) else { continue };
            if !after.range(path.clone()..).next().is_some_and(|(found, _)| found.starts_with(&path)) {
                faults.push(format!("{} is not saved any more", path.join(" > ")));
            } else if after.get(&path) != Some(value) && !may_differ {
                let now = after.get(&path).map_or("a map or a list".to_owned(), ToString::to_string);
                faults.push(format!("{} was {value}, and is {now}", path.join(" > ")));
            }
        }
        let (folder, faults) = (self.folder(), faults.join("\n"));
        assert!(faults.is_empty(), "{} needs a migration, and an entry in MIGRATIONS:\n{faults}", folder.display());
    }
}

fn load_and_save(scene: &mut Scene) {
    // The agent judges nothing until it has heard about the pods, so nothing expires, whatever the date.
    scene.kubernetes.answer(Answer::Silence);
    let agent = &mut scene.agent;
    let log = File::create(agent.path("agent.out")).unwrap();
    agent.process = Some(Process::start(agent.command().stderr(log)));
    eventually(true, || {
        let exit = agent.process.as_mut().unwrap().0.try_wait().unwrap();
        assert_eq!(exit, None, "{}", agent.log());
        http().get(agent.url("/healthz")).call().is_ok()
    });
    agent.terminate();
}

fn saved_version(agent: &Agent) -> usize {
    let db = Connection::open(agent.path("state/state.db")).unwrap();
    db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).unwrap() as usize
}

/// Empties a scene's folder, which is this test's for as long as it holds the file.
pub fn claim(root: &str) -> File {
    std::fs::create_dir_all(root).unwrap();
    let lock = File::open(root).unwrap();
    lock.lock().unwrap();
    for path in std::fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) }.unwrap();
    }
    lock
}

/// What the report and the scrape say that neither time nor a failed poll can change. Series that hold a text of
/// `need_a_poll` are left out.
pub fn counts(agent: &Agent, need_a_poll: &[&str]) -> Shown {
    const KEYS: &str = "system workload_pod departed records bytes checkpoints batches write_retries \
        phase_seconds errors progress runs last_event last_commit";
    let mut counts = Shown::new();
    for pipeline in agent.report()["pipelines"].as_array().unwrap() {
        let name = pipeline["name"].as_str().unwrap();
        counts.extend(KEYS.split(' ').map(|key| (format!("{name}: {key}"), pipeline[key].clone())));
        counts.insert(format!("{name}: streams"), counts_of(&pipeline["streams"]));
    }
    for (series, value) in agent.metrics().lines().filter_map(|line| line.rsplit_once(' ')) {
        let name = series.split('{').next().unwrap();
        let is_count = name.starts_with("lagline_") && ["_total", "_sum"].iter().any(|end| name.ends_with(end));
        if is_count && !need_a_poll.iter().any(|text| series.contains(text)) {
            counts.insert(series.to_owned(), json(value));
        }
    }
    counts
}
