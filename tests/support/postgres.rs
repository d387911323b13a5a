use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::*;

/// A real PostgreSQL in a folder of its own, on a loopback port of its own. It trusts the user `postgres`.
pub struct Postgres {
    pub port: u16,
    programs: PathBuf,
    pub process: Process,
    /// It starts the server.
    command: Command,
    folder: TempDir,
}

impl Postgres {
    /// `settings` are such as `wal_level=logical`.
    pub fn start(settings: &[&str]) -> Postgres {
        Postgres::start_from(required("LAGLINE_TEST_POSTGRES_BIN"), settings)
    }

    /// `programs` is the folder of one release.
    pub fn start_from(programs: PathBuf, settings: &[&str]) -> Postgres {
        Postgres::create(programs, "initdb", &["--username=postgres", "--auth=trust", "--encoding=UTF8"], settings)
    }

    /// A physical standby of it. `options` are those of `pg_basebackup`, such as a slot.
    pub fn standby(&self, options: &[&str], settings: &[&str]) -> Postgres {
        let dsn = self.dsn();
        let options = [&["--write-recovery-conf", "--checkpoint=fast", "--dbname", &dsn], options].concat();
        Postgres::create(self.programs.clone(), "pg_basebackup", &options, settings)
    }

    fn create(programs: PathBuf, maker: &str, options: &[&str], settings: &[&str]) -> Postgres {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        // The server refuses to run as root.
        let id = |flag| stdout_of(Command::new("id").args([flag, "postgres"])).trim().parse::<u32>().unwrap();
        let owner = rustix::process::geteuid().is_root().then(|| (id("-u"), id("-g")));
        std::os::unix::fs::chown(&folder, owner.map(|(user, _)| user), None).unwrap();
        let server = |name| {
            let mut command = Command::new(programs.join(name));
            if let Some((user, group)) = owner {
                command.uid(user).gid(group);
            }
            command.env_clear().current_dir(&folder).args(["-D", "data"]);
            command
        };
        stdout_of(server(maker).args(options).arg("--no-sync"));

        let mut command = server("postgres");
        command.args(["-h", "127.0.0.1", "-p", &port.to_string()]);
        for setting in ["unix_socket_directories=", "fsync=off"].iter().chain(settings) {
            command.args(["-c", setting]);
        }
        let log = folder.path().join("postgres.out");
        let process = Process::start(command.stderr(std::fs::File::create(&log).unwrap()));
        let mut postgres = Postgres { port, programs, process, command, folder };
        postgres.await_start();
        postgres
    }

    fn await_start(&mut self) {
        eventually(true, || {
            assert_eq!(self.process.0.try_wait().unwrap(), None, "{}", self.log());
            self.psql("postgres", "SELECT").output().unwrap().status.success()
        });
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("postgres.out")).unwrap()
    }

    /// A fast shutdown, which sends its standbys all of the WAL.
    pub fn shut_down(&mut self) {
        self.process.signal(Signal::INT);
        self.process.0.wait().unwrap();
    }

    /// Starts a server that has been shut down, as a standby.
    pub fn start_as_standby(&mut self) {
        std::fs::write(self.folder.path().join("data/standby.signal"), "").unwrap();
        self.launch();
    }

    /// An immediate shutdown, which tells its standbys nothing.
    #[allow(dead_code, reason = "only the drills crash a server")]
    pub fn crash(&mut self) {
        self.process.signal(Signal::QUIT);
        self.process.0.wait().unwrap();
    }

    /// Starts a server that has been shut down.
    pub fn launch(&mut self) {
        self.process = Process::start(&mut self.command);
        self.await_start();
    }

    /// Makes this the primary `one` of the standbys `two` and `three`. With `has_slots`, each member keeps a slot for
    /// each of the others, as under Patroni.
    pub fn into_cluster(self, settings: &[&str], has_slots: bool) -> [Postgres; 3] {
        const NAMES: [&str; 3] = ["one", "two", "three"];
        let [two, three] = [(); 2].map(|()| self.standby(&[], settings));
        let members = [self, two, three];
        for (server, own) in members.iter().zip(NAMES).filter(|_| has_slots) {
            for other in NAMES.iter().filter(|other| **other != own) {
                server.sql(&format!("SELECT pg_create_physical_replication_slot('{other}', true)"));
            }
        }
        for (standby, name) in members.iter().zip(NAMES).skip(1) {
            standby.follow(&members[0], name, if has_slots { name } else { "" });
        }
        let named = "SELECT count(*) FROM pg_stat_replication WHERE application_name IN ('two', 'three')";
        super::eventually("2".to_owned(), || members[0].sql(named));
        members
    }

    /// Makes a standby stream from `primary`, as `name`. `slot` is empty for none.
    pub fn follow(&self, primary: &Postgres, name: &str, slot: &str) {
        self.sql(&format!("ALTER SYSTEM SET primary_conninfo = '{}?application_name={name}'", primary.dsn()));
        self.sql(&format!("ALTER SYSTEM SET primary_slot_name = '{slot}'"));
        self.sql("SELECT pg_reload_conf()");
    }

    pub fn dsn(&self) -> String {
        self.dsn_of("postgres")
    }

    pub fn dsn_of(&self, database: &str) -> String {
        format!("postgresql://postgres@127.0.0.1:{}/{database}", self.port)
    }

    /// Runs `sql` as one transaction. Gives a line for each row, with `|` between columns.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.sql_in("postgres", sql)
    }

    #[track_caller]
    pub fn sql_in(&self, database: &str, sql: &str) -> String {
        stdout_of(&mut self.psql(database, sql)).trim_end().to_owned()
    }

    fn psql(&self, database: &str, sql: &str) -> Command {
        let mut command = program("psql");
        command.args([
            "--no-psqlrc",
            "--quiet",
            "--no-align",
            "--tuples-only",
            "--command",
            sql,
            &self.dsn_of(database),
        ]);
        command
    }
}

impl Drop for Postgres {
    /// An immediate shutdown. SIGKILL would leave its children and shared memory behind.
    fn drop(&mut self) {
        if let Ok(None) = self.process.0.try_wait() {
            self.process.signal(Signal::QUIT);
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

/// One of a test server's processes, stopped until this is dropped.
pub struct Frozen(Pid);

impl Frozen {
    pub fn new(pid: &str) -> Frozen {
        let pid = Pid::from_raw(pid.parse().unwrap()).unwrap();
        kill_process(pid, Signal::STOP).unwrap();
        Frozen(pid)
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::CONT);
    }
}
