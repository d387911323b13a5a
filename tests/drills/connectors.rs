//! The connectors of a drill on the shared worker. Its source connector has its name.

use std::path::Path;

use serde_json::{Value, json};

use crate::drill::{Captured, Drill};
use crate::ends::{Ends, SINK_FILE};
use crate::servers::Servers;

pub fn sink_name(drill: &Drill) -> String {
    format!("{}_sink", drill.name)
}

/// lagline is not told of the file sink, which only shows the test what has reached Kafka.
pub fn capture_to_file(drill: &Drill, servers: &Servers, captured: Captured, ends: &Ends, folder: &Path) {
    let (name, port, (_, worker)) = (&drill.name, ends.link().port, servers.shared.kafka());
    match captured {
        Captured::MySql => worker.capture_mysql_orders(port, name),
        // A driver that discovers the replica set would go round the link.
        Captured::MongoDb => {
            let uri = format!("mongodb://root:root@127.0.0.1:{port}/?replicaSet=rs&directConnection=true");
            worker.capture_mongo_orders(&uri, name);
        }
    }
    let sink = json!({
        "connector.class": "org.apache.kafka.connect.file.FileStreamSinkConnector",
        "value.converter": "org.apache.kafka.connect.storage.StringConverter",
        "topics": format!("{name}.{name}.orders"),
        "file": folder.join(SINK_FILE),
    });
    create_sink(drill, servers, &sink);
}

pub fn capture_to_postgres(drill: &Drill, servers: &Servers, ends: &Ends) {
    let (name, (_, worker)) = (&drill.name, servers.shared.kafka());
    worker.capture_orders(servers.source(drill), name);
    let sink = json!({
        "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
        "connection.url": format!("jdbc:postgresql://127.0.0.1:{}/{name}", ends.link().port),
        "connection.username": "postgres",
        "connection.password": "unused",
        "topics": format!("{name}.public.orders"),
        "collection.name.format": "orders",
    });
    create_sink(drill, servers, &sink);
}

fn create_sink(drill: &Drill, servers: &Servers, config: &Value) {
    servers.shared.kafka().1.call(&format!("PUT {}/config {config}", sink_name(drill)));
}
