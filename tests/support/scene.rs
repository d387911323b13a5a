//! One agent with an input of every kind, for the golden outputs and the saved states. Both were recorded from a
//! release with exactly these inputs, so add a new scene and leave this one as it is.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::civil::Date;
use serde_json::{Value, json};

use super::agent::{Agent, written};
use super::postgres::Postgres;
use super::recovery_store::create_store;
use super::stand_in::{Answer, StandIn};
use super::timeline::{Timeline, commit, stat};
use super::*;

const MIB: u64 = 1 << 20;

pub struct Scene {
    pub agent: Agent,
    pub kubernetes: StandIn,
    flow_api: StandIn,
    root: PathBuf,
    /// The logs, the table and the flow are dated on this day.
    day: Date,
}

impl Scene {
    /// `root` is for the inputs, none of which exists yet. `config` names files of `fixtures/scene`, which are joined.
    pub fn prepare(root: &Path, day: Date, config: &[&str], interval: &str, warmup: &str) -> Scene {
        let config: String = config.iter().map(|name| read_fixture(&format!("scene/{name}"))).collect();
        let mut agent = Agent::prepare(&config);
        let kubernetes = StandIn::start();
        let flow_api = StandIn::start();
        let kubeconfig = json!({
            "current-context": "t",
            "clusters": [{"name": "t", "cluster": {"server": kubernetes.url}}],
            "contexts": [{"name": "t", "context": {"cluster": "t"}}],
        });
        std::fs::write(agent.path("kubeconfig"), kubeconfig.to_string()).unwrap();
        agent.env.extend([
            ("ROOT", root.display().to_string()),
            ("INTERVAL", interval.to_owned()),
            ("WARMUP", warmup.to_owned()),
            ("FLOW_API", flow_api.url.clone()),
            ("KUBECONFIG", "kubeconfig".to_owned()),
            ("HTTPS_PROXY", String::new()),
            ("https_proxy", String::new()),
        ]);
        Scene { agent, kubernetes, flow_api, root: root.to_owned(), day }
    }

    /// Its entry in the report, or null.
    pub fn pipeline(&self, name: &str) -> Value {
        let report = self.agent.report();
        report["pipelines"].as_array().unwrap().iter().find(|it| it["name"] == name).cloned().unwrap_or_default()
    }

    /// Waits for a value in a pipeline's report, at a JSON pointer such as `/records/committed`.
    #[track_caller]
    pub fn await_value(&self, pipeline: &str, pointer: &str, expected: impl Into<Value>) {
        eventually(Some(expected.into()), || self.pipeline(pipeline).pointer(pointer).cloned());
    }

    /// Writes the followed logs, and those of the pods.
    pub fn write_logs(&self) {
        std::fs::create_dir(self.root.join("logs")).unwrap();
        for (name, source) in [
            ("powersync.log", "powersync/mongo-json.cri.log"),
            ("airbyte.log", "airbyte/v1.5-failed.log"),
            ("timely.log", "timely/uncompacted.jsonl"),
        ] {
            let log = read_fixture(source).replace("2026-12-25", &self.day.to_string());
            append_now(&self.root.join("logs").join(name), &log);
        }
        self.print("running", &written("ignored", 11));
        self.print("waiting", &written("ignored", 1000));
        self.print("ended", &("{\"lagline\":\"start\"}\n".to_owned() + &written("ignored", 6)));
    }

    /// Adds to a pod's log.
    pub fn print(&self, pod: &str, text: &str) {
        let folder = self.root.join(format!("pods/shop_{pod}_uid-{pod}/main"));
        std::fs::create_dir_all(&folder).unwrap();
        append_now(&folder.join("0.log"), text);
    }

    /// One pod runs, one has ended, one is past its namespace's share, and one is not selected.
    pub fn list_pods(&self) {
        let pod = |name: &str, uid: &str, phase: &str, annotations: Value| {
            json!({
                "metadata": {"name": name, "namespace": "shop", "uid": uid, "annotations": annotations},
                "spec": {"nodeName": "n1", "containers": [{"name": "main"}]},
                "status": {"phase": phase},
            })
        };
        // Pods take their places in the order of their ids.
        let pods = [
            pod("ended", "uid-ended", "Failed", json!({"lagline/pipeline": "job"})),
            pod(
                "running",
                "uid-running",
                "Running",
                json!({"lagline/pipeline": "app", "lagline/lag-objective": "90s"}),
            ),
            pod("waiting", "uid-waiting", "Running", json!({"lagline/pipeline": "crowded-out"})),
            pod("other", "uid-other", "Running", json!({})),
        ];
        self.kubernetes.answer(Answer::Body(json!({"metadata": {"resourceVersion": "1"}, "items": pods}).to_string()));
    }

    /// A Hudi table with 900,099 changes, each kind of service, and a write that is stuck. Its instants are at seconds
    /// 0 to 900.
    pub fn write_table(&self) -> Timeline {
        let mut table = Timeline::create(&self.root.join("lake"), 9, "MERGE_ON_READ");
        table.now = SystemTime::from(self.day.at(8, 0, 0, 0).in_tz("UTC").unwrap().timestamp());
        table.zone = -5;
        let first = [stat("a", [900_000, 0, 0], 900_000, 110 * MIB), stat("b", [50, 0, 0], 50, MIB)];
        let second = [stat("c", [40, 0, 0], 40, MIB)];
        table.write(0, "deltacommit", &commit("BULK_INSERT", json!({"day=1": first, "day=2": second})));
        table.write(100, "deltacommit", &commit("UPSERT", json!({"day=1": [stat("a.log", [0, 7, 2], 7, 4096)]})));
        table.request(200, "compaction", &json!({"operations": [{"fileId": "a"}]}));
        table.complete(200, "commit", &commit("COMPACT", json!({"day=1": [stat("a", [0, 7, 2], 899_998, 109 * MIB)]})));
        let mut clustered = commit("CLUSTER", json!({"day=1": [stat("d", [50, 0, 0], 50, MIB)]}));
        clustered["partitionToReplaceFileIds"] = json!({"day=1": ["b"]});
        table.write(300, "replacecommit", &clustered);
        table.write(400, "clean", &json!({"timeTakenInMillis": 2500}));
        table.write(600, "rollback", &json!({"commitsRollback": [table.stamp(500)]}));
        table.request(
            700,
            "replacecommit",
            &json!({"clusteringPlan": {"inputGroups": [{"slices": [{"fileId": "d"}]}]}}),
        );
        table.begin(900, "deltacommit", &commit("UPSERT", json!({"day=2": [stat("", [20, 0, 0], 0, 0)]})));
        table
    }

    /// A Bytewax recovery folder.
    pub fn write_flow(&self) {
        for part in create_store(&self.root.join("flow")) {
            part.execute("UPDATE snaps SET created_at = ?", [format!("{} 10:00:00", self.day)]).unwrap();
        }
    }

    /// The flow's own metrics. Its `process` has read so many records, at a millisecond each, and has written half.
    pub fn serve_flow_metrics(&self, process: u64, read: u64) {
        let seconds = read as f64 / 1000.0;
        let taken = read / 2;
        self.flow_api.answer(Answer::Body(format!(
            r#"process_start_time_seconds {process}
bytewax_inp_part_next_batch_duration_seconds_sum{{step_id="f.inp",worker_index="0"}} {seconds}
bytewax_item_out_count_total{{step_id="f.inp",worker_index="0"}} {read}
bytewax_out_part_write_batch_duration_seconds_sum{{step_id="f.out",worker_index="1"}} 0.25
bytewax_item_inp_count_total{{step_id="f.out",worker_index="1"}} {taken}
"#
        )));
    }

    /// Puts a server at the socket that `servers.yaml` names.
    pub fn connect(&self, server: &Postgres) {
        let socket = format!("{}/.s.PGSQL.{}", server.sql("SHOW data_directory"), server.port);
        std::os::unix::fs::symlink(socket, self.root.join(".s.PGSQL.5432")).unwrap();
    }

    /// Starts the agent on every input that needs no other program, and waits until it has taken them all in.
    pub fn play(&mut self) -> Timeline {
        self.write_logs();
        self.list_pods();
        let table = self.write_table();
        self.write_flow();
        self.serve_flow_metrics(1, 3000);
        self.agent.launch();
        assert_eq!(self.agent.post(read_fixture("scene/events.jsonl"), &[]).0, 200);
        self.await_value("orders", "/records/committed", 33);
        self.await_value("app", "/records/committed", 11);
        self.await_value("job", "/departed", true);
        self.await_value("flow", "/records/emitted", 3000);
        self.await_value("lake", "/records/committed", 900_099);
        self.await_value("lake", "/status", "stalled");
        self.agent.await_metric("input_up", "/lake", 1);
        self.agent.await_metric("input_up", "/flow", 1);
        self.agent.await_metric("input_up", "/no-table", 0);
        table
    }
}

/// A PostgreSQL with these slots, and with Materialize's relations.
pub fn start_server(slots: &[&str]) -> Postgres {
    let server = Postgres::start(&["wal_level=logical", "autovacuum=off", "unix_socket_directories=."]);
    server.sql(&read_fixture("materialize.sql"));
    slots.iter().for_each(|slot| create_slot(&server, slot));
    server
}

pub fn create_slot(server: &Postgres, name: &str) {
    server.sql(&format!("SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')"));
}

/// A line with no time of its own takes its file's, and the kernel's clock for files runs a little behind.
fn append_now(path: &Path, text: &str) {
    append(path, text);
    std::fs::File::open(path).unwrap().set_modified(SystemTime::now()).unwrap();
}

fn read_fixture(name: &str) -> String {
    std::fs::read_to_string(fixture(name)).unwrap()
}
