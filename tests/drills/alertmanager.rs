//! A real Alertmanager with the shipped routing, and the webhook that it notifies.

use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Process, eventually, free_port, http, json, project_file};

/// Where the shipped config sends its notifications.
const PLACEHOLDER: &str = "127.0.0.1:5001";

pub struct Alertmanager {
    pub address: String,
    received: Arc<Mutex<Vec<Value>>>,
    _process: Process,
    _folder: TempDir,
}

impl Alertmanager {
    pub fn start() -> Alertmanager {
        let (folder, address, received) =
            (TempDir::new().unwrap(), format!("127.0.0.1:{}", free_port()), Arc::default());
        let shipped = std::fs::read_to_string(project_file("dashboards/alerts/alertmanager.yaml")).unwrap();
        assert!(shipped.contains(PLACEHOLDER));
        std::fs::write(folder.path().join("alertmanager.yml"), shipped.replace(PLACEHOLDER, &start_webhook(&received)))
            .unwrap();
        let mut command = Command::new("prometheus-alertmanager");
        command.current_dir(&folder).stderr(Stdio::null());
        command.args(["--config.file=alertmanager.yml", "--storage.path=data", "--cluster.listen-address="]);
        let process = Process::start(command.args(["--web.listen-address", &address]));
        eventually(true, || http().get(format!("http://{address}/-/ready")).call().is_ok_and(|it| it.status() == 200));
        Alertmanager { address, received, _process: process, _folder: folder }
    }

    /// One line for each notification that has told of a firing alert: its receiver, and the alerts' names.
    pub fn notifications(&self, is_wanted: impl Fn(&Value) -> bool) -> Vec<String> {
        let describe = |notification: &Value| {
            let firing = notification["alerts"]
                .as_array()?
                .iter()
                .filter(|it| it["status"] == "firing" && is_wanted(&it["labels"]));
            let names: Vec<&str> = firing.filter_map(|alert| alert["labels"]["alertname"].as_str()).collect();
            (!names.is_empty()).then(|| format!("{}: {}", notification["receiver"].as_str().unwrap(), names.join(", ")))
        };
        self.received.lock().unwrap().iter().filter_map(describe).collect()
    }
}

/// Returns its address. It lasts as long as the test program.
fn start_webhook(received: &Arc<Mutex<Vec<Value>>>) -> String {
    let (listener, received) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), received.clone());
    let address = listener.local_addr().unwrap().to_string();
    listener.set_nonblocking(true).unwrap();
    let router = axum::Router::new().fallback(async move |body: String| received.lock().unwrap().push(json(&body)));
    let serve = async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await };
    std::thread::spawn(|| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serve));
    address
}
