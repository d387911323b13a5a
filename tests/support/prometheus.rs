use serde_json::Value;
use tempfile::TempDir;

use super::*;

/// A real Prometheus that scrapes one agent or is sent samples, or a VictoriaMetrics in its place.
pub struct Prometheus {
    pub address: String,
    #[allow(dead_code, reason = "for the benchmark")]
    pub process: Process,
    folder: TempDir,
}

impl Prometheus {
    /// `extra` is added to its config.
    pub fn start(target: &str, extra: &str) -> Prometheus {
        Prometheus::start_with_intervals(target, "scrape_interval: 250ms, evaluation_interval: 1s", extra)
    }

    pub fn start_with_intervals(target: &str, intervals: &str, extra: &str) -> Prometheus {
        let config = format!(
            "global: {{{intervals}}}\nscrape_configs: [{{job_name: lagline, static_configs: [{{targets: ['{target}']}}]}}]\n{extra}"
        );
        let prometheus = Prometheus::launch(&mut Command::new("prometheus"), &config);
        eventually(true, || prometheus.value("count(up)").is_some());
        prometheus
    }

    /// Prometheus 3, which scrapes nothing. Also returns the address to push to.
    pub fn receiving(config: &str) -> (Prometheus, String) {
        let prometheus = Prometheus::launch(Command::new("prometheus3").arg("--web.enable-otlp-receiver"), config);
        let url = format!("http://{}/api/v1/otlp", prometheus.address);
        (prometheus, url)
    }

    /// It scrapes nothing, and takes remote writes.
    #[allow(dead_code, reason = "for the benchmark")]
    pub fn taking_writes() -> Prometheus {
        Prometheus::launch(Command::new("prometheus").arg("--web.enable-remote-write-receiver"), "")
    }

    #[allow(dead_code, reason = "for the benchmark")]
    pub fn reload(&self, config: &str) {
        std::fs::write(self.folder.path().join("prometheus.yml"), config).unwrap();
        self.process.signal(rustix::process::Signal::HUP);
    }

    pub fn victoria_metrics() -> Prometheus {
        let (folder, address) = (TempDir::new().unwrap(), format!("127.0.0.1:{}", free_port()));
        let mut command = Command::new(required("LAGLINE_TEST_VICTORIA_METRICS"));
        command.args(["-storageDataPath=data", &format!("-httpListenAddr={address}")]);
        Prometheus::when_ready(&mut command, folder, address)
    }

    /// VictoriaMetrics otherwise shows what it was sent only some seconds later. Prometheus has no such route.
    #[allow(dead_code, reason = "for the benchmark")]
    pub fn flush(&self) {
        http().get(format!("http://{}/internal/force_flush", self.address)).call().unwrap();
    }

    fn launch(command: &mut Command, config: &str) -> Prometheus {
        let (folder, address) = (TempDir::new().unwrap(), format!("127.0.0.1:{}", free_port()));
        std::fs::write(folder.path().join("prometheus.yml"), config).unwrap();
        command.args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            "--enable-feature=exemplar-storage",
            "--web.listen-address",
            &address,
        ]);
        Prometheus::when_ready(command, folder, address)
    }

    fn when_ready(command: &mut Command, folder: TempDir, address: String) -> Prometheus {
        let process = Process::start(command.current_dir(&folder).stderr(Stdio::null()));
        let prometheus = Prometheus { process, address, folder };
        eventually(true, || {
            http()
                .get(format!("http://{}/-/ready", prometheus.address))
                .call()
                .is_ok_and(|answer| answer.status() == 200)
        });
        prometheus
    }

    pub fn query(&self, promql: &str) -> Vec<Value> {
        self.query_at(promql, None)
    }

    /// At a second of the past, or else now.
    pub fn query_at(&self, promql: &str, second: Option<i64>) -> Vec<Value> {
        let request = http().get(format!("http://{}/api/v1/query", self.address)).query("query", promql);
        let mut answer = request.query_pairs(second.map(|second| ("time", second.to_string()))).call().unwrap();
        let answer = json(&answer.body_mut().read_to_string().unwrap());
        answer["data"]["result"].as_array().unwrap_or_else(|| panic!("{promql}: {answer}")).clone()
    }

    /// Each series that the query selects and that has exemplars.
    pub fn exemplars(&self, promql: &str) -> Vec<Value> {
        let request = http().get(format!("http://{}/api/v1/query_exemplars", self.address)).query("query", promql);
        let answer = json(&request.call().unwrap().body_mut().read_to_string().unwrap());
        answer["data"].as_array().unwrap_or_else(|| panic!("{promql}: {answer}")).clone()
    }

    pub fn value(&self, promql: &str) -> Option<f64> {
        self.query(promql).first()?["value"][1].as_str()?.parse().ok()
    }
}
