//! The real OpenTelemetry Collector, as `.ci/go/install` builds it.

use serde_json::json;
use tempfile::TempDir;

use super::*;

pub struct OtelCollector {
    process: Option<Process>,
    pub folder: TempDir,
    pub env: Vec<(&'static str, String)>,
}

impl OtelCollector {
    /// The Collector merges `changes` into `config`.
    pub fn prepare(config: &str, mut changes: Value) -> OtelCollector {
        let folder = TempDir::new().unwrap();
        // It would serve its own metrics on a fixed port.
        changes["service"]["telemetry"]["metrics"]["level"] = json!("none");
        std::fs::write(folder.path().join("config.yaml"), config).unwrap();
        std::fs::write(folder.path().join("changes.yaml"), changes.to_string()).unwrap();
        OtelCollector { process: None, folder, env: Vec::new() }
    }

    /// Takes spans and metrics in lagline's `protocol` at the port that it returns, and sends them on to `url`.
    pub fn forwarding(protocol: &str, url: &str) -> (OtelCollector, u16) {
        let (port, protocol) = (free_port(), protocol.trim_end_matches("/protobuf"));
        let pipeline = json!({"receivers": ["otlp"], "processors": ["batch"], "exporters": ["otlp_http"]});
        let config = json!({
            "receivers": {"otlp": {"protocols": {protocol: {"endpoint": format!("127.0.0.1:{port}")}}}},
            "processors": {"batch": {}},
            "exporters": {"otlp_http": {"endpoint": url, "sending_queue": {"num_consumers": 1}}},
            "service": {"pipelines": {"traces": pipeline, "metrics": pipeline}},
        });
        let mut collector = OtelCollector::prepare(&config.to_string(), json!({}));
        collector.launch();
        (collector, port)
    }

    pub fn launch(&mut self) {
        let mut command = Command::new("otelcol");
        command.current_dir(&self.folder).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs(self.env.clone()).args(["--config=config.yaml", "--config=changes.yaml"]);
        // The docs ask for this, to keep the lines of a log in order.
        command.arg("--feature-gates=stanza.synchronousLogEmitter");
        let mut process =
            Process::start(command.stderr(std::fs::File::create(self.folder.path().join("out")).unwrap()));
        eventually(true, || {
            assert_eq!(process.0.try_wait().unwrap(), None, "{}", self.log());
            self.log().contains("Everything is ready")
        });
        self.process = Some(process);
    }

    pub fn terminate(&mut self) {
        let mut process = self.process.take().unwrap();
        process.signal(rustix::process::Signal::TERM);
        eventually(Some(true), || process.0.try_wait().unwrap().map(|status| status.success()));
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Since it was last launched.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("out")).unwrap()
    }
}
