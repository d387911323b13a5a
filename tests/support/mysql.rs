use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Flavor {
    MySql,
    MariaDb,
}

/// A real MySQL or MariaDB in a folder of its own, on a loopback port of its own. It writes a binlog with GTIDs, and
/// its user `root` has no password.
pub struct MySql {
    pub port: u16,
    pub flavor: Flavor,
    pub process: Process,
    folder: TempDir,
}

/// One connection, in which a transaction or a lock can be held.
pub struct MySqlSession(Runtime, Conn);

impl MySql {
    /// `settings` are such as `--gtid-mode=OFF`.
    pub fn start(flavor: Flavor, settings: &[&str]) -> MySql {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let server = required(if flavor == Flavor::MySql { "LAGLINE_TEST_MYSQLD" } else { "LAGLINE_TEST_MARIADBD" });
        let with_data = |program: &Path| {
            let mut command = Command::new(program);
            command.arg("--no-defaults").arg(format!("--datadir={}/data", folder.path().display()));
            // A server that starts deletes every temporary table in this folder, even another server's.
            command.arg(format!("--tmpdir={}", folder.path().display()));
            command.args(rustix::process::geteuid().is_root().then_some("--user=root"));
            let redo_log = if flavor == Flavor::MySql { "redo-log-capacity=32M" } else { "log-file-size=8M" };
            command.args([
                "--innodb-buffer-pool-size=32M",
                "--innodb-doublewrite=OFF",
                "--innodb-flush-method=nosync",
                &format!("--innodb-{redo_log}"),
            ]);
            command
        };
        let mut command = with_data(&server);
        if flavor == Flavor::MySql {
            stdout_of(with_data(&server).arg("--initialize-insecure"));
            command.args(["--mysqlx=OFF", "--gtid-mode=ON", "--enforce-gtid-consistency=ON"]);
        } else {
            let options = ["--auth-root-authentication-method=normal", "--skip-test-db", "--force"];
            stdout_of(with_data("mariadb-install-db".as_ref()).args(options));
            command.arg("--log-slave-updates");
        }
        command.args(["--bind-address=127.0.0.1", &format!("--port={port}"), &format!("--server-id={port}")]);
        command.args(["--socket=socket", "--log-bin=binlog", "--relay-log=relay", "--binlog-format=ROW"]);
        command.args(["--sync-binlog=0", "--innodb-flush-log-at-trx-commit=2"]).args(settings);
        command.stderr(std::fs::File::create(folder.path().join("server.out")).unwrap());
        let mut mysql = MySql { port, flavor, process: Process::start(&mut command), folder };
        mysql.await_start();
        mysql
    }

    fn await_start(&mut self) {
        let log = self.folder.path().join("server.out");
        eventually(true, || {
            assert_eq!(self.process.0.try_wait().unwrap(), None, "{}", std::fs::read_to_string(&log).unwrap());
            MySqlSession::open(&self.uri("root")).is_ok()
        });
    }

    /// `user` is `NAME` or `NAME:PASSWORD`.
    pub fn uri(&self, user: &str) -> String {
        format!("mysql://{user}@127.0.0.1:{}", self.port)
    }

    pub fn session(&self) -> MySqlSession {
        MySqlSession::open(&self.uri("root")).unwrap()
    }

    #[track_caller]
    pub fn sql(&self, statements: &str) -> Vec<Row> {
        self.session().sql(statements)
    }

    /// Makes it a replica, by GTID, of whatever answers on that port.
    pub fn follow(&self, port: u16) {
        self.sql(&match self.flavor {
            Flavor::MySql => format!(
                "STOP REPLICA;
                CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {port}, SOURCE_USER = 'root',
                    SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1, SOURCE_CONNECT_RETRY = 2,
                    SOURCE_RETRY_COUNT = 86400;
                START REPLICA"
            ),
            Flavor::MariaDb => format!(
                "STOP REPLICA;
                CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {port}, MASTER_USER = 'root',
                    MASTER_USE_GTID = current_pos, MASTER_CONNECT_RETRY = 2;
                START REPLICA"
            ),
        });
    }
}

impl MySqlSession {
    fn open(uri: &str) -> mysql_async::Result<MySqlSession> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let connection = runtime.block_on(Conn::from_url(format!("{uri}?prefer_socket=false")))?;
        Ok(MySqlSession(runtime, connection))
    }

    /// Gives the rows of all the statements.
    #[track_caller]
    pub fn sql(&mut self, statements: &str) -> Vec<Row> {
        let MySqlSession(runtime, connection) = self;
        let rows = runtime.block_on(async {
            let (mut results, mut rows) = (connection.query_iter(statements).await?, Vec::new());
            while !results.is_empty() {
                rows.extend(results.collect::<Row>().await?);
            }
            mysql_async::Result::Ok(rows)
        });
        rows.unwrap_or_else(|error| panic!("{statements}: {error}"))
    }
}
