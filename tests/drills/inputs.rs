//! The `inputs` of the agent that watches some drills.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::connectors::sink_name;
use crate::drill::{Captured, Drill, Metrics, Program, Watch};
use crate::replicator::Replicator;
use crate::servers::Servers;
use crate::support::mysql::Flavor;

pub type Watched<'a> = (&'a Drill, &'a Replicator);

/// Each slot is a pipeline of its own name, so it needs no rule.
pub fn inputs(servers: &Servers, watched: &[Watched]) -> Value {
    let drills = || watched.iter().map(|(drill, _)| *drill);
    let has_log = |drill: &&Drill| matches!(drill.program, Program::Native | Program::Meltano(Watch::Log));
    let log = |drill: &Drill| json!({"paths": [format!("{}/output.log", drill.name)], "pipeline": drill.name});
    let shared_cluster = shared_cluster(servers, drills().filter(|drill| drill.is_on_shared_worker()).collect());
    let (kafka, connect): (Vec<Value>, Vec<Value>) =
        watched.iter().filter_map(own_cluster).chain(shared_cluster).unzip();
    json!({
        "files": drills().filter(has_log).map(log).collect::<Vec<_>>(),
        "postgres": [
            {"dsn": servers.busy_source.dsn()},
            {"dsn": servers.quiet_source.dsn()},
            {"dsn": servers.destination.dsn(), "subscriptions": [{"match": "subscription_*"}]},
        ],
        "mysql": mysql_sources(watched),
        "kafka": kafka,
        "connect": connect,
    })
}

/// The entries for a drill's own broker and worker.
fn own_cluster((drill, replicator): &Watched) -> Option<(Value, Value)> {
    let (broker, worker) = replicator.kafka.as_ref()?;
    let is_by_exporter = drill.program == Program::Debezium(Metrics::Exporter);
    let metrics = if is_by_exporter { &worker.exporter } else { &worker.jolokia };
    Some((
        json!({"brokers": [broker.address], "groups": [rule("connect-sink", drill)]}),
        json!({"url": worker.url, "metrics": [metrics], "connectors": [rule("*", drill)]}),
    ))
}

/// The entries for the shared broker and worker.
fn shared_cluster(servers: &Servers, drills: Vec<&Drill>) -> Option<(Value, Value)> {
    let (mut connectors, mut groups, mut sources) = (Vec::new(), Vec::new(), Vec::new());
    for drill in &drills {
        connectors.push(rule(&drill.name, drill));
        if drill.program == Program::JdbcSink {
            connectors.push(rule(&sink_name(drill), drill));
            groups.push(rule(&format!("connect-{}", sink_name(drill)), drill));
        }
        if drill.program == Program::Connector(Captured::MySql) {
            sources.push(json!({"match": drill.name, "uri": servers.shared.mysql(Flavor::MySql, drill).uri("root")}));
        }
    }
    let (broker, worker) = (!drills.is_empty()).then(|| servers.shared.kafka())?;
    Some((
        json!({"brokers": [broker.address], "groups": groups}),
        json!({"url": worker.url, "metrics": [worker.jolokia], "connectors": connectors, "sources": sources}),
    ))
}

fn mysql_sources(watched: &[Watched]) -> Vec<Value> {
    let mut sources: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
    for (drill, replicator) in watched {
        if let Some(replica) = &replicator.ends.replica {
            let entry = json!({"uri": replica.server.uri("root"), "pipeline": drill.name});
            sources.entry(&replica.source_uri).or_default().push(entry);
        }
    }
    sources.iter().map(|(uri, replicas)| json!({"uri": uri, "replicas": replicas})).collect()
}

fn rule(name: &str, drill: &Drill) -> Value {
    json!({"match": name, "pipeline": drill.name})
}
