//! A real Apache Kafka broker, and Kafka's own client. `tests/kafka/Client.java` lists the client's commands.

use std::fs::File;

use tempfile::TempDir;

use super::dialogue::Dialogue;
use super::*;

/// It has a folder and a loopback port of its own, and keeps both when it is killed and launched again.
pub struct Broker {
    pub address: String,
    node: u16,
    port: u16,
    controller_port: u16,
    settings: Vec<String>,
    process: Option<Process>,
    folder: TempDir,
}

impl Broker {
    /// Node 1, which is also its cluster's controller. `settings` are such as `log.retention.ms=1000`.
    pub fn start(settings: &[&str]) -> Broker {
        let [broker] = Broker::start_cluster(settings);
        broker
    }

    /// The nodes 1 to `N`. The others cannot work without the first.
    pub fn start_cluster<const N: usize>(settings: &[&str]) -> [Broker; N] {
        let controller_port = free_port();
        let mut brokers: [Broker; N] = std::array::from_fn(|index| {
            let port = free_port();
            Broker {
                address: format!("127.0.0.1:{port}"),
                node: index as u16 + 1,
                port,
                controller_port,
                settings: settings.iter().map(|setting| setting.to_string()).collect(),
                process: None,
                folder: TempDir::new().unwrap(),
            }
        });
        brokers.iter_mut().for_each(Broker::spawn);
        brokers.iter_mut().for_each(Broker::await_start);
        brokers
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    #[allow(dead_code, reason = "only the drills stop it gently")]
    pub fn shut_down(&mut self) {
        self.signal(rustix::process::Signal::TERM);
        self.process.take().unwrap().0.wait().unwrap();
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        self.process.as_ref().unwrap().signal(signal);
    }

    pub fn launch(&mut self) {
        self.spawn();
        self.await_start();
    }

    pub fn client(&self) -> Dialogue {
        let mut java = Command::new(project_file("tests/kafka/java"));
        Dialogue::start(java.arg("-Dlevel=OFF").arg(project_file("tests/kafka/Client.java")).arg(&self.address))
    }

    fn spawn(&mut self) {
        let log = File::create(self.folder.path().join("broker.out")).unwrap();
        let mut command = Command::new(project_file("tests/kafka/broker"));
        command.arg(self.folder.path()).args([self.node, self.port, self.controller_port].map(|it| it.to_string()));
        self.process = Some(Process::start(command.args(&self.settings).stderr(log.try_clone().unwrap()).stdout(log)));
    }

    fn await_start(&mut self) {
        let log = self.folder.path().join("broker.out");
        await_start(self.process.as_mut().unwrap(), &log, "Kafka Server started");
    }
}
