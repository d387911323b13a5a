//! A stand-in for the Kubernetes API server.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;

use serde_json::{Value, json};

use super::agent::Agent;

/// Lists no pods, and hands over each watch's connection.
pub fn api_server(agent: &mut Agent) -> mpsc::Receiver<TcpStream> {
    let (listener, (watches, watching)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let cluster = json!({"name": "t", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}});
    let config = json!({"current-context": "t", "clusters": [cluster], "contexts": [{"name": "t", "context": {"cluster": "t"}}]});
    std::fs::write(agent.path("kubeconfig"), config.to_string()).unwrap();
    agent.env.extend([
        ("KUBECONFIG", "kubeconfig".to_owned()),
        ("HTTPS_PROXY", String::new()),
        ("https_proxy", String::new()),
    ]);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            assert!(head[0].contains("spec.nodeName%3Dn1"), "{head:?}");
            write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n").unwrap();
            if head[0].contains("watch=true") {
                let _ = watches.send(stream);
            } else {
                write!(stream, "{}", json!({"metadata": {"resourceVersion": "1"}, "items": []})).unwrap();
            }
        }
    });
    watching
}

pub fn pod(name: &str, annotations: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "ns", "uid": format!("u{name}"), "resourceVersion": "2", "annotations": annotations});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": "n1", "containers": [{"name": "main"}]}})
}
