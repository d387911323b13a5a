//! A real Kafka Connect worker, with Debezium's connectors, the file sink, Jolokia and the JMX exporter.

use std::fs::File;

use serde_json::{Value, json};

use super::broker::Broker;
use super::postgres::Postgres;
use super::*;

pub struct ConnectWorker {
    #[allow(dead_code, reason = "only the drills send it signals")]
    pub process: Process,
    pub url: String,
    pub jolokia: String,
    pub exporter: String,
    brokers: String,
    command: Command,
}

impl ConnectWorker {
    /// It logs to `output.log` in the folder. `settings` are such as `offset.flush.interval.ms=500`.
    pub fn start(folder: &Path, broker: &Broker, settings: &[&str]) -> ConnectWorker {
        let ports = [free_port(), free_port(), free_port()].map(|port| port.to_string());
        let log = || File::options().create(true).append(true).open(folder.join("output.log")).unwrap();
        let mut command = Command::new(project_file("tests/kafka/worker"));
        command.arg(folder).arg(&broker.address).args(&ports).args(settings).stdout(log()).stderr(log());
        let [url, jolokia, exporter] = ports.map(|port| format!("http://127.0.0.1:{port}"));
        let mut process = Process::start(&mut command);
        await_start(&mut process, &folder.join("output.log"), "Kafka Connect started");
        let (jolokia, exporter) = (format!("{jolokia}/jolokia"), format!("{exporter}/metrics"));
        let worker = ConnectWorker { process, url, jolokia, exporter, brokers: broker.address.clone(), command };
        worker.await_health();
        worker
    }

    #[allow(dead_code, reason = "only the drills restart it")]
    pub fn restart(&mut self) {
        self.process.signal(rustix::process::Signal::TERM);
        self.process.0.wait().unwrap();
        self.process = Process::start(&mut self.command);
        self.await_health();
    }

    fn await_health(&self) {
        eventually(true, || {
            http().get(format!("{}/health", self.url)).call().is_ok_and(|answer| answer.status() == 200)
        });
    }

    /// The database, the slot, the connector and the topics' prefix all have this name.
    pub fn capture_orders(&self, server: &Postgres, name: &str) {
        let config = json!({
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": "127.0.0.1",
            "database.port": server.port,
            "database.user": "postgres",
            "database.dbname": name,
            "slot.name": name,
            "topic.prefix": name,
            "table.include.list": "public.orders",
            "publication.autocreate.mode": "filtered",
        });
        self.call(&format!("PUT {name}/config {config}"));
    }

    /// The database, the connector and the topics' prefix all have this name. `port` may be that of a link.
    pub fn capture_mysql_orders(&self, port: u16, name: &str) {
        self.call(&format!("PUT {name}/config {}", self.mysql_config(port, name)));
    }

    pub fn mysql_config(&self, port: u16, name: &str) -> Value {
        // The server drops a reader when another comes with the same id.
        let server_id = name.bytes().fold(0, |id, byte| (id * 31 + u32::from(byte)) % 1_000_000) + 100_000;
        json!({
            "connector.class": "io.debezium.connector.mysql.MySqlConnector",
            "database.hostname": "127.0.0.1",
            "database.port": port,
            "database.user": "root",
            "database.password": "",
            "database.server.id": server_id,
            "database.connectionTimeZone": "UTC",
            "topic.prefix": name,
            "database.include.list": name,
            "table.include.list": format!("{name}.orders"),
            "schema.history.internal.kafka.bootstrap.servers": self.brokers,
            "schema.history.internal.kafka.topic": format!("history-{name}"),
        })
    }

    /// The database, the connector and the topics' prefix all have this name.
    pub fn capture_mongo_orders(&self, uri: &str, name: &str) {
        let config = json!({
            "connector.class": "io.debezium.connector.mongodb.MongoDbConnector",
            "mongodb.connection.string": uri,
            "topic.prefix": name,
            "collection.include.list": format!("{name}.orders"),
        });
        self.call(&format!("PUT {name}/config {config}"));
    }

    /// The connector is called `sink`, and writes each change as a line of JSON.
    pub fn sink_orders(&self, name: &str, file: &Path) {
        let config = json!({
            "connector.class": "org.apache.kafka.connect.file.FileStreamSinkConnector",
            "value.converter": "org.apache.kafka.connect.storage.StringConverter",
            "topics": format!("{name}.public.orders"),
            "file": file,
        });
        self.call(&format!("PUT sink/config {config}"));
    }

    /// `request` is a method, a path under `/connectors/`, and perhaps a body.
    #[track_caller]
    pub fn call(&self, request: &str) {
        let mut parts = request.splitn(3, ' ');
        let [method, path, body] = [(); 3].map(|()| parts.next().unwrap_or_default());
        eventually(true, || {
            let built = ureq::http::Request::builder().method(method).uri(format!("{}/connectors/{path}", self.url));
            let mut answer = http().run(built.header("content-type", "application/json").body(body).unwrap()).unwrap();
            let (status, reply) = (answer.status(), answer.body_mut().read_to_string());
            // A conflict means that the worker is rebalancing.
            assert!(status.is_success() || status == 409, "{request}: {reply:?}");
            status.is_success()
        });
    }
}
