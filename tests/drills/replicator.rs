//! The real program of a drill, between a source and a destination of its own.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal};

use crate::connectors;
use crate::database::dsn;
use crate::drill::{Confirms, Drill, Program, SignalName, Watch};
use crate::ends::{Ends, SINK_FILE};
use crate::servers::Servers;
use crate::support::broker::Broker;
use crate::support::connect::ConnectWorker;
use crate::support::postgres::Postgres;
use crate::support::{Process, lagline, project_file, required, stdout_of};

pub struct Replicator {
    pub ends: Ends,
    folder: PathBuf,
    process: Option<Process>,
    pub kafka: Option<(Broker, ConnectWorker)>,
}

impl Replicator {
    pub fn prepare(drill: &Drill, servers: &Servers) -> Replicator {
        let name = &drill.name;
        let folder = servers.agent.path(name);
        std::fs::create_dir(&folder).unwrap();
        File::create(folder.join("output.log")).unwrap();
        let ends = Ends::create(drill, servers, &folder);
        let Ends { source, destination, .. } = &ends;
        match drill.program {
            Program::Meltano(_) => {
                std::fs::copy(project_file("tests/drills/meltano.yml"), folder.join("meltano.yml")).unwrap();
            }
            Program::Native | Program::Standby | Program::Debezium(_) => {}
            Program::Connector(_) | Program::JdbcSink | Program::Replica(_) => {}
            Program::Subscriber | Program::Subscription => {
                source.execute("CREATE PUBLICATION orders FOR TABLE orders");
                destination.execute(&format!(
                    "CREATE SUBSCRIPTION {name} CONNECTION '{}' PUBLICATION orders WITH (copy_data = off, enabled = off)",
                    dsn(servers.source(drill), name)
                ));
            }
            Program::Pgjdbc(_) => {
                compile_slot_consumer(servers);
                source.execute(&format!("SELECT pg_create_logical_replication_slot('{name}', 'test_decoding')"));
            }
        }
        source.add_orders(10);
        let mut replicator = Replicator { ends, folder, process: None, kafka: None };
        // A slot that has no consumer yet is an outage, so consumers are at work before the agent starts.
        if !drill.is_job() {
            replicator.start(drill, servers);
        }
        replicator
    }

    pub fn start(&mut self, drill: &Drill, servers: &Servers) {
        let mut command = match drill.program {
            Program::Meltano(watch) => meltano(drill, servers, watch),
            Program::Native => native_consumer(),
            Program::Standby | Program::Replica(_) => return,
            Program::Connector(captured) => {
                return connectors::capture_to_file(drill, servers, captured, &self.ends, &self.folder);
            }
            Program::JdbcSink => return connectors::capture_to_postgres(drill, servers, &self.ends),
            Program::Debezium(_) => return self.kafka = Some(debezium(drill, servers, &self.folder)),
            Program::Subscriber | Program::Subscription => {
                return self.ends.destination.execute(&format!("ALTER SUBSCRIPTION {} ENABLE", drill.name));
            }
            Program::Pgjdbc(confirms) => slot_consumer(drill, servers, confirms),
        };
        let log = || File::options().append(true).open(self.folder.join("output.log")).unwrap();
        self.process =
            Some(Process::start(command.current_dir(&self.folder).stdin(Stdio::null()).stdout(log()).stderr(log())));
    }

    pub fn signal(&self, drill: &Drill, servers: &Servers, name: SignalName) {
        let signal = match name {
            SignalName::Stop => Signal::STOP,
            SignalName::Cont => Signal::CONT,
            SignalName::Term => Signal::TERM,
            SignalName::Kill => Signal::KILL,
        };
        if drill.program == Program::Subscriber {
            let worker = servers
                .destination
                .sql(&format!("SELECT pid FROM pg_stat_subscription WHERE subname = '{}'", drill.name));
            rustix::process::kill_process(Pid::from_raw(worker.parse().unwrap()).unwrap(), signal).unwrap();
        } else if let Some((_, worker)) = &self.kafka {
            worker.process.signal(signal);
        } else {
            self.process.as_ref().unwrap().signal(signal);
        }
    }

    pub fn worker<'a>(&'a self, servers: &'a Servers) -> &'a ConnectWorker {
        &self.kafka.as_ref().unwrap_or_else(|| servers.shared.kafka()).1
    }

    pub fn has_exited(&mut self) -> bool {
        self.process.as_mut().is_some_and(|process| process.0.try_wait().unwrap().is_some())
    }

    pub fn last_output(&self, drill: &Drill, servers: &Servers) -> String {
        let is_shared = drill.is_on_shared_worker();
        let log = if is_shared { servers.agent.path("output.log") } else { self.folder.join("output.log") };
        let output = std::fs::read_to_string(log).unwrap();
        let lines: Vec<&str> = output.lines().filter(|line| !is_shared || line.contains(&drill.name)).collect();
        lines[lines.len().saturating_sub(10)..].join("\n")
    }
}

fn debezium(drill: &Drill, servers: &Servers, folder: &Path) -> (Broker, ConnectWorker) {
    let broker = Broker::start(&[]);
    let worker = ConnectWorker::start(folder, &broker, &[]);
    worker.capture_orders(servers.source(drill), &drill.name);
    worker.sink_orders(&drill.name, &folder.join(SINK_FILE));
    (broker, worker)
}

fn native_consumer() -> Command {
    let mut command = Command::new("python3");
    command.arg(project_file("docs/systems/consumer.py")).args(["source.db", "destination.db"]);
    command
}

fn compile_slot_consumer(servers: &Servers) {
    let classes = servers.agent.path("classes");
    if !classes.exists() {
        let mut command = Command::new("javac");
        command.args(["-J-XX:TieredStopAtLevel=1", "--class-path"]).arg(required("LAGLINE_TEST_PGJDBC"));
        stdout_of(command.arg("-d").arg(classes).arg(project_file("tests/drills/SlotConsumer.java")));
    }
}

fn slot_consumer(drill: &Drill, servers: &Servers, confirms: Confirms) -> Command {
    let url = |server: &Postgres| format!("jdbc:postgresql://127.0.0.1:{}/{}?user=postgres", server.port, drill.name);
    let mut command = Command::new("java");
    let class_path = std::env::join_paths([required("LAGLINE_TEST_PGJDBC"), servers.agent.path("classes")]).unwrap();
    command.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "--class-path"]).arg(class_path).arg("SlotConsumer");
    command.args([url(servers.source(drill)), url(&servers.destination), drill.name.clone(), confirms.to_string()]);
    command
}

fn meltano(drill: &Drill, servers: &Servers, watch: Watch) -> Command {
    let meltano = required("LAGLINE_TEST_MELTANO");
    let mut command = Command::new(&meltano);
    if watch != Watch::Log {
        command = lagline();
        command.args(["exec", "--pipeline", &drill.name, "--"]).arg(meltano);
    }
    let loader = if watch == Watch::Wrap { "target-watched" } else { "target-postgres" };
    command.args(["run", "--no-install", "tap-postgres", loader, "report:run"]);

    let folder_of = |program: &Path| program.parent().unwrap().to_owned();
    let path = [
        folder_of(&required("LAGLINE_TEST_TAP_POSTGRES")),
        folder_of(&required("LAGLINE_TEST_TARGET_POSTGRES")),
        folder_of(lagline().get_program().as_ref()),
        required("LAGLINE_TEST_POSTGRES_BIN"),
        project_file("tests/drills"),
        "/usr/bin".into(),
    ];
    command
        .env_clear()
        .env("PATH", std::env::join_paths(path).unwrap())
        .env("LAGLINE_AGENT", servers.agent.url(""))
        .env("DRILL", &drill.name)
        .env("SOURCE_PORT", servers.source(drill).port.to_string())
        .env("DESTINATION_PORT", servers.destination.port.to_string());
    command
}
