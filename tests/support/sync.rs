//! Runs real connectors on both sides of `lagline wrap`, as the pipeline `sync`.

use std::fs::File;
use std::process::ExitStatus;

use serde_json::{Value, json};

use super::agent::Agent;
use super::*;

/// Syncs source-faker into SQLite. `faults` are keys of the destination's config.
pub fn sync_faker(agent: &Agent, mut faults: Value) -> ExitStatus {
    let config = json!({"count": 620, "seed": 11, "records_per_slice": 100, "always_updated": false, "parallelism": 1});
    save(agent, "source.json", config);
    faults["path"] = json!("rows.db");
    save(agent, "destination.json", faults);
    let source = || connector(agent, &required("LAGLINE_TEST_SOURCE_FAKER"));

    let discovered = stdout_of(source().args(["discover", "--config", "source.json"]));
    let discovered = discovered.lines().map(json).find(|message| message["type"] == "CATALOG").unwrap();
    let configure = |name| {
        let stream = discovered["catalog"]["streams"].as_array().unwrap().iter().find(|stream| stream["name"] == name);
        json!({"stream": stream.unwrap(), "sync_mode": "incremental", "destination_sync_mode": "append"})
    };
    save(agent, "catalog.json", json!({"streams": (["products", "users", "purchases"].map(configure))}));

    pipe(
        agent,
        source().args(["read", "--config", "source.json", "--catalog", "catalog.json"]),
        Command::new(required("LAGLINE_TEST_AIRBYTE_PYTHON"))
            .arg(project_file("tests/connectors/airbyte_destination.py"))
            .args(["write", "--config", "destination.json", "--catalog", "catalog.json"]),
    )
}

/// The rows that the Airbyte destination wrote, and how many of them it acknowledged.
pub fn sqlite_rows(agent: &Agent, stream: &str) -> (u64, u64) {
    let database = rusqlite::Connection::open(agent.path("rows.db")).unwrap();
    let sql = "SELECT count(*), coalesce(sum(acknowledged), 0) FROM records WHERE stream = ?";
    database.query_row(sql, [stream], |row| Ok((row.get::<_, u32>(0)?.into(), row.get::<_, u32>(1)?.into()))).unwrap()
}

/// Runs `source | lagline wrap -- destination` in the agent's folder, and gives the status of `wrap`.
pub fn pipe(agent: &Agent, source: &mut Command, destination: &Command) -> ExitStatus {
    let log = || File::options().create(true).append(true).open(agent.path("connectors.err")).unwrap();
    let mut source = Process::start(source.stdout(Stdio::piped()).stderr(log()));
    // The command is dropped at once: its copy of the pipe would keep the source from seeing that its reader died.
    let mut wrap = Process::start(
        lagline()
            .current_dir(&agent.folder)
            .env("DO_NOT_TRACK", "1")
            .args(["wrap", "--pipeline", "sync", "--agent", &agent.url(""), "--"])
            .arg(destination.get_program())
            .args(destination.get_args())
            .stdin(source.0.stdout.take().unwrap())
            .stdout(File::create(agent.path("destination.out")).unwrap())
            .stderr(log()),
    );
    for process in [&mut source, &mut wrap] {
        eventually(true, || process.0.try_wait().unwrap().is_some());
    }
    wrap.0.wait().unwrap()
}

pub fn connector(agent: &Agent, program: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(&agent.folder).env("DO_NOT_TRACK", "1").stdin(Stdio::null());
    command
}

pub fn save(agent: &Agent, name: &str, value: Value) {
    std::fs::write(agent.path(name), value.to_string()).unwrap();
}
