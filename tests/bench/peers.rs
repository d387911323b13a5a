//! Other programs that can follow a log and give its sums.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::corpus::Corpus;
use crate::support::*;

#[derive(Clone, Copy, Debug)]
pub enum Peer {
    Mtail,
    /// OpenTelemetry's. It must be an optimised build, such as `otelcol-contrib` or that of `tests/bench/collector`.
    Collector,
}

impl Peer {
    pub fn program(self) -> Option<std::path::PathBuf> {
        match self {
            Peer::Mtail => std::env::split_paths(&std::env::var_os("PATH")?)
                .map(|folder| folder.join("mtail"))
                .find(|program| program.exists()),
            Peer::Collector => std::env::var_os("LAGLINE_BENCH_OTELCOL").map(Into::into),
        }
    }

    pub fn follow(self, corpus: Corpus, log: &Path, port: u16) -> Process {
        let mut command = Command::new(self.program().unwrap());
        let (corpus, port) = (format!("{corpus:?}").to_lowercase(), port.to_string());
        match self {
            Peer::Mtail => {
                command.args(["-address", "127.0.0.1", "-port", &port, "-logtostderr", "-logs"]).arg(log);
                command.arg("-progs").arg(project_file(&format!("tests/bench/{corpus}.mtail")));
            }
            Peer::Collector => {
                for config in ["common", &corpus] {
                    command.arg("--config").arg(project_file(&format!("tests/bench/collector/{config}.yaml")));
                }
                // Without this, a batch can overtake another, which `delta_to_cumulative` then drops.
                command.arg("--feature-gates=stanza.synchronousLogEmitter");
                command.env("LOG", log).env("PORT", port);
            }
        }
        Process::start(command.stderr(Stdio::null()))
    }
}

/// The sum of the counter `records` in a peer's scrape, once it answers.
pub fn records(port: u16) -> Option<f64> {
    let text = http().get(format!("http://127.0.0.1:{port}/metrics")).call().ok()?.body_mut().read_to_string().ok()?;
    let series = text.lines().filter(|line| line.starts_with("records{") || line.starts_with("records_total{"));
    series.map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
}
