//! A real MongoDB source loses its majority. The drill plays PowerSync, which reads only what a majority has.

use std::time::Duration;

use mongodb::bson::doc;
use rustix::process::Signal;
use serde_json::json;

use super::watch::{begin_in_health, expect_page};
use crate::pager::Pager;
use crate::support::agent::Agent;
use crate::support::mongo::Mongo;
use crate::support::powersync::{USER, documented, mongo_storage, rules};

pub fn lose(alert: &str) -> Duration {
    let ((source, [secondary, _arbiter]), storage) = (Mongo::start_with_arbiter(), mongo_storage("app"));
    source.run_documented(&documented("MongoDB source"));
    let replicate = || {
        source.run("app", doc! {"insert": "items", "documents": [{}], "writeConcern": {"w": "majority"}});
        storage.replace("powersync", "sync_rules", rules(1, "ACTIVE", Some(&source.head())));
    };
    replicate();
    let (storage_uri, source_uri) = (storage.uri(USER, "powersync"), source.uri(USER, "app"));
    let entry = json!({"pipeline": "app", "storage": {"uri": storage_uri}, "source": {"uri": source_uri}});
    let agent = Agent::start(&format!("inputs: {{powersync: [{entry}]}}"));
    let pager = Pager::start(&agent);
    begin_in_health(&agent, &["app"], replicate);

    secondary.process.signal(Signal::STOP);
    source.insert("app", "items", doc! {});
    let took = expect_page(&pager, alert);
    assert_eq!(agent.pipeline("app")["cause"]["code"], "majority_lost");
    took
}
