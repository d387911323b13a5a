//! A stand-in for the Airbyte platform, for the tests here and the engine's simulation.
#![allow(clippy::unwrap_used, reason = "only tests run it")]

use std::time::Duration;

use lagline_core::{System, Time, Tracker};
use serde_json::{Value, json};

use super::Airbyte;
use super::job::JobReport;
use crate::PolledStates;
use crate::polling::{PollStamp, PolledSystem};

/// A platform that runs jobs at random, and keeps the true totals.
#[derive(Default)]
pub struct Platform {
    jobs: Vec<Value>,
    pub emitted: u64,
    pub committed: u64,
    pub attempts_ended: u64,
}

impl Platform {
    pub const SYSTEM: System = Airbyte::SYSTEM;

    /// As a poll of the entry `key` would, for the pipeline of that name.
    pub fn report_to(&self, key: &str, all: &mut PolledStates, tracker: &mut Tracker, now: Time) {
        let stamp = PollStamp::instant(Airbyte::SYSTEM, Some(now), Duration::from_secs(9));
        let mut states = all.airbyte.of_input(key, tracker, stamp);
        states.update(&key.parse().unwrap(), |state, update| state.observe(&self.reports(), false, update)).unwrap();
    }

    pub(super) fn reports(&self) -> Vec<JobReport> {
        serde_json::from_str(&Value::from(self.jobs.clone()).to_string()).unwrap()
    }

    /// Adds a stream without records to the last attempt.
    pub fn start_stream(&mut self, name: &str) {
        let attempt = self.jobs.last_mut().unwrap()["attempts"].as_array_mut().unwrap().last_mut().unwrap();
        let stream = json!({"streamName": name, "stats": {"recordsEmitted": 0, "recordsCommitted": 0}});
        attempt["streamStats"].as_array_mut().unwrap().push(stream);
    }

    pub fn step(&mut self, random: &mut fastrand::Rng) {
        if self.jobs.last().is_none_or(|it| it["job"]["status"] == "succeeded") {
            let job = json!({"id": self.jobs.len() + 1, "status": "incomplete", "createdAt": 1, "updatedAt": 1});
            self.jobs.push(json!({"job": job, "attempts": []}));
        }
        let report = self.jobs.last_mut().unwrap();
        if report["job"]["status"] == "incomplete" {
            let attempts = report["attempts"].as_array_mut().unwrap();
            attempts.push(json!({"id": attempts.len(), "status": "running", "createdAt": 1, "streamStats": []}));
        }
        let attempt = report["attempts"].as_array_mut().unwrap().last_mut().unwrap();
        let streams = attempt["streamStats"].as_array_mut().unwrap();
        let name = random.u8(..6).to_string();
        if streams.iter().all(|stream| stream["streamName"] != name) {
            streams.push(json!({"streamName": name, "stats": {"recordsEmitted": 0, "recordsCommitted": 0}}));
        }
        let stats = &mut streams.iter_mut().find(|stream| stream["streamName"] == name).unwrap()["stats"];
        let emitted = random.u64(..100);
        let committed = random.u64(..=emitted);
        for (key, more) in [("recordsEmitted", emitted), ("recordsCommitted", committed)] {
            stats[key] = (stats[key].as_u64().unwrap() + more).into();
        }
        self.emitted += emitted;
        self.committed += committed;
        let (of_attempt, of_job) = [("succeeded", "succeeded"), ("failed", "incomplete")]
            .get(random.usize(..8))
            .copied()
            .unwrap_or(("running", "running"));
        self.attempts_ended += u64::from(of_attempt != "running");
        attempt["status"] = of_attempt.into();
        report["job"]["status"] = of_job.into();
    }
}
