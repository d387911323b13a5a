use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

use super::*;

/// `lagline run` in a folder of its own, on a loopback port of its own.
pub struct Agent {
    pub process: Option<Process>,
    pub folder: TempDir,
    pub address: String,
    pub env: Vec<(&'static str, String)>,
}

impl Agent {
    pub fn prepare(config: &str) -> Agent {
        let agent = Agent {
            process: None,
            folder: TempDir::new().unwrap(),
            address: format!("127.0.0.1:{}", free_port()),
            env: Vec::new(),
        };
        agent.configure(config);
        agent
    }

    pub fn start(config: &str) -> Agent {
        let mut agent = Agent::prepare(config);
        agent.launch();
        agent
    }

    pub fn configure(&self, config: &str) {
        std::fs::write(self.path("config.yaml"), format!("epoch_interval: 50ms\n{config}")).unwrap();
    }

    pub fn command(&self) -> Command {
        let mut command = lagline();
        command.current_dir(&self.folder).envs(self.env.clone()).args([
            "run",
            "--config",
            "config.yaml",
            "--listen",
            &self.address,
        ]);
        if !std::fs::read_to_string(self.path("config.yaml")).is_ok_and(|config| config.contains("state_dir")) {
            command.arg("--no-state");
        }
        command
    }

    pub fn launch(&mut self) {
        let log = std::fs::File::options().create(true).append(true).open(self.path("agent.out")).unwrap();
        self.process = Some(Process::start(self.command().stderr(log)));
        let mut process = self.process.take().unwrap();
        eventually(true, || {
            assert_eq!(process.0.try_wait().unwrap(), None, "{}", self.log());
            http().get(self.url("/readyz")).call().is_ok_and(|answer| answer.status() == 200)
        });
        self.process = Some(process);
    }

    pub fn crash_and_restart(&mut self) {
        self.process = None;
        self.launch();
    }

    pub fn terminate(&mut self) {
        let mut process = self.process.take().unwrap();
        process.signal(rustix::process::Signal::TERM);
        assert!(process.0.wait().unwrap().success(), "{}", self.log());
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn url(&self, route: &str) -> String {
        format!("http://{}{route}", self.address)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path("agent.out")).unwrap()
    }

    pub fn get(&self, route: &str, headers: &[(&str, &str)]) -> (u16, String) {
        let request =
            headers.iter().fold(http().get(self.url(route)), |request, (name, value)| request.header(*name, *value));
        let mut answer = request.call().unwrap();
        (answer.status().as_u16(), answer.body_mut().with_config().limit(u64::MAX).read_to_string().unwrap())
    }

    pub fn post(&self, body: impl AsRef<[u8]>, headers: &[(&str, &str)]) -> (u16, String) {
        let request = http().post(self.url("/api/v1/events"));
        let mut answer = headers
            .iter()
            .fold(request, |request, (name, value)| request.header(*name, *value))
            .send(body.as_ref())
            .unwrap();
        (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
    }

    pub fn report(&self) -> Value {
        json(&self.get("/api/v1/report", &[]).1)
    }

    pub fn pipeline(&self, name: &str) -> Value {
        pipeline_in(&self.report(), name)
    }

    /// A test whose agent has tenants gives it the unconfined token `all` too.
    pub fn metrics(&self) -> String {
        self.get("/metrics", &[("Authorization", "Bearer all")]).1
    }

    /// The sum of a metric's series whose labels contain `labels`, or `None` if there is none.
    pub fn metric(&self, name: &str, labels: &str) -> Option<f64> {
        let value = |line: &str| {
            let (series, value) = line.strip_prefix("lagline_")?.strip_prefix(name)?.rsplit_once(' ')?;
            (series.contains(labels) && (series.is_empty() || series.starts_with('{')))
                .then(|| value.parse::<f64>().unwrap())
        };
        self.metrics().lines().filter_map(value).reduce(|a, b| a + b)
    }

    #[track_caller]
    pub fn await_metric(&self, name: &str, labels: &str, expected: u64) {
        eventually(Some(expected as f64), || self.metric(name, labels));
    }

    /// For work that outlasts one wait: it fails only if the metric stops rising.
    #[track_caller]
    pub fn await_rise_to(&self, name: &str, labels: &str, total: f64) {
        let mut reached = None;
        while reached < Some(total) {
            // Large scrapes would take the processor from the work, so they are spaced out.
            std::thread::sleep(std::time::Duration::from_secs(2));
            let before = reached;
            eventually(true, || {
                reached = self.metric(name, labels);
                reached > before
            });
        }
    }
}

/// One pipeline's part of a report, by its name without the namespace. It is null if there is none.
pub fn pipeline_in(report: &Value, name: &str) -> Value {
    report["pipelines"].as_array().unwrap().iter().find(|it| it["name"] == name).cloned().unwrap_or_default()
}

/// A native event that commits `count` records at once.
pub fn written(pipeline: &str, count: u64) -> String {
    format!("{}\n", serde_json::json!({"lagline": "written", "pipeline": pipeline, "stream": "s", "count": count}))
}
