use std::os::unix::process::CommandExt;

use tempfile::TempDir;

use super::*;

/// A real PostgreSQL in a folder of its own, on a loopback port of its own. It trusts the user `postgres`.
pub struct Postgres {
    pub port: u16,
    process: Process,
    _folder: TempDir,
}

impl Postgres {
    /// `settings` are such as `wal_level=logical`.
    pub fn start(settings: &[&str]) -> Postgres {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        // The server refuses to run as root.
        let id = |flag| stdout_of(Command::new("id").args([flag, "postgres"])).trim().parse::<u32>().unwrap();
        let owner = rustix::process::geteuid().is_root().then(|| (id("-u"), id("-g")));
        std::os::unix::fs::chown(&folder, owner.map(|(user, _)| user), None).unwrap();
        let server = |name| {
            let mut command = program(name);
            if let Some((user, group)) = owner {
                command.uid(user).gid(group);
            }
            command.current_dir(&folder).args(["-D", "data"]);
            command
        };
        stdout_of(server("initdb").args(["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync"]));

        let mut command = server("postgres");
        command.args(["-h", "127.0.0.1", "-p", &port.to_string()]);
        for setting in ["unix_socket_directories=", "fsync=off"].iter().chain(settings) {
            command.args(["-c", setting]);
        }
        let log = folder.path().join("postgres.out");
        let process = Process::start(command.stderr(std::fs::File::create(&log).unwrap()));
        let mut postgres = Postgres { port, process, _folder: folder };
        eventually(true, || {
            assert_eq!(postgres.process.0.try_wait().unwrap(), None, "{}", std::fs::read_to_string(&log).unwrap());
            postgres.psql("SELECT").output().unwrap().status.success()
        });
        postgres
    }

    pub fn dsn(&self) -> String {
        format!("postgresql://postgres@127.0.0.1:{}/postgres", self.port)
    }

    /// Runs `sql` as one transaction. Gives a line for each row, with `|` between columns.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        stdout_of(&mut self.psql(sql)).trim_end().to_owned()
    }

    fn psql(&self, sql: &str) -> Command {
        let mut command = program("psql");
        command.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--command", sql, &self.dsn()]);
        command
    }
}

impl Drop for Postgres {
    /// An immediate shutdown. SIGKILL would leave its children and shared memory behind.
    fn drop(&mut self) {
        if let Ok(None) = self.process.0.try_wait() {
            self.process.signal(rustix::process::Signal::QUIT);
            let _ = self.process.0.wait();
        }
    }
}

/// One of PostgreSQL's programs, with nothing inherited that would steer it.
pub fn program(name: &str) -> Command {
    let mut command = Command::new(required("LAGLINE_TEST_POSTGRES_BIN").join(name));
    command.env_clear();
    command
}
