use std::os::unix::fs::PermissionsExt;

use mongodb::Client;
use mongodb::bson::{Document, doc};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::*;

/// The primary of a real MongoDB replica set, with authentication, on a loopback port of its own.
pub struct Mongo {
    pub process: Process,
    pub port: u16,
    client: Client,
    runtime: Runtime,
    _folder: TempDir,
}

/// Another member of such a set.
pub struct Member {
    pub process: Process,
    port: u16,
    folder: TempDir,
}

impl Member {
    fn start(arguments: &[&str]) -> Member {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let key = folder.path().join("key");
        std::fs::write(&key, "replicasetkey").unwrap();
        std::fs::set_permissions(&key, std::fs::Permissions::from_mode(0o600)).unwrap();
        let mut command = Command::new(required("LAGLINE_TEST_MONGOD"));
        command.current_dir(&folder).args(["--dbpath=.", "--keyFile=key", "--replSet=rs", "--nounixsocket"]);
        command.args(["--bind_ip=127.0.0.1", "--wiredTigerCacheSizeGB=0.25", &format!("--port={port}")]);
        command.args(["--setParameter=diagnosticDataCollectionEnabled=false"]).args(arguments);
        let process = Process::start(command.stdout(Stdio::null()));
        Member { process, port, folder }
    }
}

impl Mongo {
    /// A primary, and its secondary and arbiter. Such a set acknowledges writes that the secondary lacks.
    pub fn start_with_arbiter() -> (Mongo, [Member; 2]) {
        let others = [Member::start(&[]), Member::start(&[])];
        let host = |member: &Member| format!("127.0.0.1:{}", member.port);
        let secondary = doc! {"_id": 1, "host": host(&others[0]), "priority": 0};
        let arbiter = doc! {"_id": 2, "host": host(&others[1]), "arbiterOnly": true};
        (Mongo::lead(Member::start(&[]), vec![secondary, arbiter]), others)
    }

    /// The only member of its set.
    pub fn start(arguments: &[&str]) -> Mongo {
        Mongo::lead(Member::start(arguments), Vec::new())
    }

    fn lead(Member { process, port, folder }: Member, mut members: Vec<Document>) -> Mongo {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let connect = |user: &str| {
            // The runtime stands still between calls, which the driver's monitor must not take for a timeout.
            let patience = "serverSelectionTimeoutMS=120000&connectTimeoutMS=600000";
            let uri = format!("mongodb://{user}127.0.0.1:{port}/?directConnection=true&{patience}");
            runtime.block_on(Client::with_uri_str(uri)).unwrap()
        };
        // The first user can be made without credentials.
        let first = connect("");
        let run = |command| runtime.block_on(async { first.database("admin").run_command(command).await });
        members.insert(0, doc! {"_id": 0, "host": format!("127.0.0.1:{port}")});
        // It is refused until every member listens.
        eventually(true, || run(doc! {"replSetInitiate": {"_id": "rs", "members": &members}}).is_ok());
        eventually(true, || run(doc! {"createUser": "root", "pwd": "root", "roles": ["root"]}).is_ok());
        let client = connect("root:root@");
        runtime.block_on(async { first.shutdown().await });
        Mongo { process, port, client, runtime, _folder: folder }
    }

    /// `user` is `NAME:PASSWORD@`, or empty.
    pub fn uri(&self, user: &str, database: &str) -> String {
        let source = if user.is_empty() { "" } else { "&authSource=admin" };
        format!("mongodb://{user}127.0.0.1:{}/{database}?replicaSet=rs{source}", self.port)
    }

    #[track_caller]
    pub fn run(&self, database: &str, command: Document) -> Document {
        let reply = self.runtime.block_on(async { self.client.database(database).run_command(command).await }).unwrap();
        assert!(!reply.contains_key("writeErrors"), "{reply}");
        reply
    }

    pub fn insert(&self, database: &str, collection: &str, document: Document) {
        self.run(database, doc! {"insert": collection, "documents": [document]});
    }

    pub fn replace(&self, database: &str, collection: &str, document: Document) {
        let update = doc! {"q": {"_id": document.get("_id")}, "u": &document, "upsert": true};
        self.run(database, doc! {"update": collection, "updates": [update]});
    }

    /// The end of the oplog, as PowerSync writes a position.
    pub fn head(&self) -> String {
        let hello = self.run("admin", doc! {"hello": 1});
        let head =
            hello.get_document("lastWrite").unwrap().get_document("opTime").unwrap().get_timestamp("ts").unwrap();
        format!("{:08x}{:08x}|3wAAAANy", head.time, head.increment)
    }

    /// How often it has run a command.
    pub fn count_of(&self, command: &str) -> i64 {
        let status = self.run("admin", doc! {"serverStatus": 1});
        let commands = status.get_document("metrics").unwrap().get_document("commands").unwrap();
        commands.get_document(command).unwrap().get_i64("total").unwrap()
    }

    /// Runs the `db.adminCommand({...})` lines of a block of the docs.
    pub fn run_documented(&self, block: &str) {
        let commands: Vec<&str> = block.split("db.adminCommand(").skip(1).collect();
        assert!(!commands.is_empty(), "{block}");
        for command in commands {
            self.run("admin", serde_json::from_str(command.trim_end().strip_suffix(')').unwrap()).unwrap());
        }
    }
}
