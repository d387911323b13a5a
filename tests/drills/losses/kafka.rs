//! The readers of a topic on the shared broker. A drill's topic, group and connector have its name, for which `{name}`
//! stands. The source takes the commands of `tests/kafka/Client.java`.

use serde_json::json;

use super::Pipeline;
use crate::drill::Metrics;
use crate::ends::SINK_FILE;
use crate::shared::Shared;
use crate::support::agent::Agent;
use crate::support::connect::ConnectWorker;
use crate::support::dialogue::Dialogue;

struct Topic {
    name: String,
    client: Dialogue,
}

impl Topic {
    fn create(name: &str, shared: &Shared) -> Topic {
        let mut topic = Topic { name: name.to_owned(), client: shared.kafka().0.client() };
        topic.run("topic {name} 1; value 1; write {name} 0 100");
        topic
    }

    fn run(&mut self, commands: &str) -> String {
        self.client.run(&commands.replace("{name}", &self.name))
    }

    fn count(&mut self, command: &str) -> u64 {
        self.run(command).parse().unwrap()
    }
}

pub struct Group {
    agent: Agent,
    topic: Topic,
}

impl Group {
    pub fn start(name: &str, shared: &Shared) -> Group {
        let topic = Topic::create(name, shared);
        let entry = json!({"brokers": [shared.kafka().0.address], "groups": [{"match": name}]});
        Group { agent: Agent::start(&format!("inputs: {{kafka: [{entry}]}}")), topic }
    }
}

impl Pipeline for Group {
    fn agent(&self) -> &Agent {
        &self.agent
    }

    fn at_source(&mut self, commands: &str) {
        self.topic.run(commands);
    }

    fn at_destination(&mut self, commands: &str) {
        self.topic.run(commands);
    }

    fn rows(&mut self) -> [u64; 2] {
        ["end {name} 0", "consumed"].map(|command| self.topic.count(command))
    }
}

/// A file sink that reads JSON, and goes on past records that are none.
pub struct Sink<'a> {
    agent: Agent,
    topic: Topic,
    worker: &'a ConnectWorker,
}

impl<'a> Sink<'a> {
    pub fn start(name: &str, shared: &'a Shared, metrics: Metrics) -> Sink<'a> {
        let (topic, (broker, worker)) = (Topic::create(name, shared), shared.kafka());
        let metrics = if metrics == Metrics::Jolokia { &worker.jolokia } else { &worker.exporter };
        let rules = |pattern: String| json!([{"match": pattern, "pipeline": name}]);
        let kafka = json!({"brokers": [broker.address], "groups": rules(format!("connect-{name}"))});
        let connect = json!({"url": worker.url, "metrics": [metrics], "connectors": rules(name.to_owned())});
        Sink { agent: Agent::start(&format!("inputs: {{kafka: [{kafka}], connect: [{connect}]}}")), topic, worker }
    }
}

impl Pipeline for Sink<'_> {
    fn agent(&self) -> &Agent {
        &self.agent
    }

    fn at_source(&mut self, commands: &str) {
        self.topic.run(commands);
    }

    /// Creates the connector with these further settings, or changes it.
    fn at_destination(&mut self, settings: &str) {
        let mut config = crate::support::json(settings);
        config["connector.class"] = json!("org.apache.kafka.connect.file.FileStreamSinkConnector");
        config["value.converter"] = json!("org.apache.kafka.connect.json.JsonConverter");
        config["value.converter.schemas.enable"] = json!(false);
        config["errors.tolerance"] = json!("all");
        config["topics"] = json!(self.topic.name);
        config["file"] = json!(self.agent.path(SINK_FILE));
        self.worker.call(&format!("PUT {}/config {config}", self.topic.name));
    }

    fn rows(&mut self) -> [u64; 2] {
        let stored = std::fs::read_to_string(self.agent.path(SINK_FILE)).unwrap_or_default();
        [self.topic.count("end {name} 0"), stored.lines().count() as u64]
    }
}
