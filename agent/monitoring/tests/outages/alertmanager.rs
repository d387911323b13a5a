//! A real Alertmanager with the shipped config, at a hundred times its pace, and the webhook that it calls.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use lagline_monitoring::{generated, rules};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::Labels;

pub struct Alertmanager {
    /// Those that have told of firing alerts, with `page` or `warning` for their receivers.
    pub notified: Vec<(String, Vec<Labels>)>,
    firing: Vec<Labels>,
    markers: usize,
    address: String,
    delivered: Receiver<Value>,
    process: Child,
    _folder: TempDir,
}

impl Alertmanager {
    pub fn start() -> Alertmanager {
        let (folder, webhook) = (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let config = generated::read("dashboards/alerts/alertmanager.yaml")
            .replace("127.0.0.1:5001", &webhook.local_addr().unwrap().to_string())
            .replace("group_wait: 30s", "group_wait: 300ms")
            .replace("group_wait: 45s", "group_wait: 450ms")
            .replace("group_interval: 1m", "group_interval: 600ms");
        std::fs::write(folder.path().join("config.yaml"), config).unwrap();
        let (sender, delivered) = channel();
        std::thread::spawn(move || serve(&webhook, &sender));
        let mut command = Command::new("prometheus-alertmanager");
        command.args(["--config.file=config.yaml", "--storage.path=data", "--cluster.listen-address="]);
        command.arg("--web.listen-address=127.0.0.1:0").current_dir(&folder).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let address = address_from(process.stderr.take().unwrap());
        Alertmanager { notified: vec![], firing: vec![], markers: 0, address, delivered, process, _folder: folder }
    }

    /// Resolves the others, and waits until every group has had its turn to notify.
    pub fn set_firing(&mut self, alerts: &[Labels]) {
        let groups = rules::all();
        let posted = |labels: &Labels| {
            let rule = groups.iter().flat_map(|group| &group.alerts).find(|rule| rule.name == labels["alertname"]);
            let mut alert = json!({"labels": labels});
            alert["labels"]["severity"] = rule.unwrap().severity.into();
            if !alerts.contains(labels) {
                alert["endsAt"] = "2020-01-01T00:00:00Z".into();
            }
            alert
        };
        self.post(&alerts.iter().chain(&self.firing).map(posted).collect());
        self.firing = alerts.to_vec();
        // Each takes one group_wait, and together they outlast a group_interval.
        (0..4).for_each(|_| self.await_marker());
    }

    fn await_marker(&mut self) {
        self.markers += 1;
        let marker = format!("LaglineMarker{}", self.markers);
        self.post(&json!([{"labels": {"alertname": marker}}]));
        loop {
            let sent = self.delivered.recv_timeout(Duration::from_secs(60)).unwrap();
            if sent["commonLabels"]["alertname"] == *marker {
                return;
            }
            let firing = sent["alerts"].as_array().unwrap().iter().filter(|alert| alert["status"] == "firing");
            let mut alerts: Vec<Labels> =
                firing.map(|it| serde_json::from_value(it["labels"].clone()).unwrap()).collect();
            alerts.iter_mut().for_each(|labels| drop(labels.remove("severity")));
            alerts.sort();
            if !alerts.is_empty() {
                self.notified.push((sent["receiver"].as_str().unwrap().replace("lagline-", ""), alerts));
            }
        }
    }

    fn post(&self, alerts: &Value) {
        let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let request = client.post(format!("http://{}/api/v2/alerts", self.address));
        request.content_type("application/json").send(alerts.to_string()).unwrap();
    }
}

impl Drop for Alertmanager {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// It logs the port that it was given.
fn address_from(log: ChildStderr) -> String {
    let mut lines = BufReader::new(log).lines().map(Result::unwrap);
    let line = lines.find(|line| line.contains("Listening on")).unwrap();
    std::thread::spawn(move || lines.count());
    line.split_once("address=").unwrap().1.to_owned()
}

fn serve(webhook: &TcpListener, bodies: &Sender<Value>) {
    for mut stream in webhook.incoming().map(|stream| BufReader::new(stream.unwrap())) {
        let head: Vec<String> = stream.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        let Some(length) = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok()) else {
            return;
        };
        let _ = serde_json::from_reader(stream.by_ref().take(length)).map(|body| bodies.send(body));
        let _ = stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
    }
}
