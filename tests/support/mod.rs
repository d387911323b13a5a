pub mod agent;
pub mod airbyte;
pub mod broker;
pub mod clickhouse;
pub mod collector;
pub mod connect;
pub mod dialogue;
pub mod dlt;
pub mod floods;
pub mod kafka;
pub mod kafka_log;
pub mod kafka_sasl;
pub mod kube;
pub mod link;
pub mod mongo;
pub mod mysql;
pub mod otelcol;
pub mod postgres;
pub mod powersync;
pub mod prometheus;
pub mod recovery_store;
pub mod relay;
pub mod scene;
pub mod siege;
pub mod snapshot;
pub mod stand_in;
pub mod sync;
pub mod timeline;

use std::io::Write;
use std::net::UdpSocket;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

/// The binary, with nothing inherited that would steer it. `LAGLINE_TEST_BINARY` names another build, such as a release.
pub fn lagline() -> Command {
    let binary = std::env::var_os("LAGLINE_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_lagline").into());
    let mut command = Command::new(binary);
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("OTEL_") || name.starts_with("LAGLINE_")) {
        command.env_remove(name);
    }
    command.env_remove("TRACEPARENT").env_remove("STATE_DIRECTORY").env_remove("XDG_STATE_HOME");
    let of_image = include_str!("../../deploy/Dockerfile").lines().filter_map(|line| line.strip_prefix("ENV "));
    command.envs(of_image.filter_map(|setting| setting.split_once('='))).current_dir(env!("CARGO_MANIFEST_DIR"));
    command
}

pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn fixture(name: &str) -> PathBuf {
    project_file("tests/fixtures").join(name)
}

/// A variable that the scripts in `.ci` set for the ignored tests. Without it they fail, and do not skip.
pub fn required(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: see .ci/")).into()
}

pub fn run_with_input(command: &mut Command, input: &[u8]) -> Output {
    run_once_heard(command, input, || true)
}

/// Runs a job that reads its input to the end. A job waits only two seconds for an agent that has never answered it,
/// so the input comes once the agent has taken its first events.
pub fn run_once_heard(command: &mut Command, input: &[u8], is_heard: impl FnMut() -> bool) -> Output {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    eventually(true, is_heard);
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    })
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}{}", text(&output.stdout), text(&output.stderr));
    text(&output.stdout)
}

pub fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// A report's streams without their times, which depend on when it is made.
pub fn counts_of(streams: &Value) -> Value {
    let keys = ["name", "namespace", "records", "bytes", "changed", "dropped_by_reason"];
    let counts = |stream: &Value| Value::from_iter(keys.map(|key| (key, stream[key].clone())));
    streams.as_array().into_iter().flatten().map(counts).collect()
}

pub fn append(path: &Path, text: impl AsRef<[u8]>) {
    std::fs::File::options().create(true).append(true).open(path).unwrap().write_all(text.as_ref()).unwrap();
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Waits until `read` gives `expected`. The deadline only keeps a failure from hanging.
#[track_caller]
pub fn eventually<T: PartialEq + std::fmt::Debug>(expected: T, mut read: impl FnMut() -> T) {
    let deadline = Instant::now() + Duration::from_secs(120);
    let mut asked = Instant::now();
    while read() != expected {
        if Instant::now() > deadline {
            return assert_eq!(read(), expected);
        }
        // A costly read, such as a large scrape, would take the processor from the work that is awaited.
        std::thread::sleep(asked.elapsed().clamp(Duration::from_millis(25), Duration::from_millis(250)));
        asked = Instant::now();
    }
}

/// Tries all the cases at once. It is for those that spend their time waiting.
pub fn side_by_side<T: Send>(cases: impl IntoIterator<Item = T>, check: impl Fn(T) + Sync) {
    let check = &check;
    std::thread::scope(|scope| cases.into_iter().for_each(|case| drop(scope.spawn(move || check(case)))));
}

/// Waits for a program that a busy machine may take minutes to start. It fails if the program ends or its log stands still.
#[track_caller]
pub fn await_start(process: &mut Process, log: &Path, when_ready: &str) {
    let mut seen = String::new();
    while !seen.contains(when_ready) {
        let before = seen.len();
        eventually(true, || {
            seen = text(&std::fs::read(log).unwrap());
            assert_eq!(process.0.try_wait().unwrap(), None, "{seen}");
            seen.len() > before
        });
    }
}

/// A loopback port that no other test will be given. It is below the range that the kernel hands out by itself.
pub fn free_port() -> u16 {
    // Test programs run side by side. Each claims a thousand ports by holding the first of them for UDP.
    static CLAIM: LazyLock<UdpSocket> = LazyLock::new(|| {
        (10_000..32_000).step_by(1_000).find_map(|port| UdpSocket::bind(("127.0.0.1", port)).ok()).unwrap()
    });
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let candidate = || CLAIM.local_addr().unwrap().port() + NEXT.fetch_add(1, Ordering::Relaxed);
    // It must not listen: a child that another test is starting holds a copy for a moment, which would block the port.
    let is_free = |port: &u16| {
        let probe = tokio::net::TcpSocket::new_v4().unwrap();
        probe.set_reuseaddr(true).and_then(|()| probe.bind(([127, 0, 0, 1], *port).into())).is_ok()
    };
    std::iter::repeat_with(candidate).find(is_free).unwrap()
}

pub fn http() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into()
}

/// A process that ends with the test.
pub struct Process(pub Child);

impl Process {
    /// A figure from its `/proc` status, such as `VmHWM`. A process that has ended has none.
    pub fn memory_kib(&self, key: &str) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        status.split(&format!("{key}:")).nth(1)?.split_whitespace().next()?.parse().ok()
    }

    pub fn start(command: &mut Command) -> Process {
        Process(command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")))
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
