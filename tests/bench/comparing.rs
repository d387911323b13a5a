//! What comparing a table costs its source, beside reladiff. Both ends are PostgreSQL, joined by a subscription.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::probe::{Cost, median, middle};
use crate::support::postgres::{Postgres, program};
use crate::support::*;

const MILLION: u64 = 1_000_000;
const SETTINGS: &[&str] = &["wal_level=logical", "autovacuum=off", "shared_buffers=2GB", "max_wal_size=8GB"];

struct Ends {
    source: Postgres,
    destination: Postgres,
}

#[derive(PartialEq, PartialOrd)]
struct Run {
    source_cpu_seconds: f64,
    rows_read: u64,
    wall_seconds: f64,
    own: Cost,
    output: String,
}

impl Ends {
    fn with(rows: u64) -> Ends {
        let fill = || {
            let server = Postgres::start(SETTINGS);
            server.sql(&format!(
                "CREATE TABLE t AS SELECT n::bigint AS id, n % 9973 AS customer, (n % 100000 / 100.0)::numeric(12, 2) AS amount,
                    (ARRAY['new', 'paid', 'sent'])[n % 3 + 1] AS status, md5(n::text) AS note, n % 2 = 0 AS flag,
                    timestamptz '2026-01-01' + n * interval '1.000123 s' AS updated_at
                FROM generate_series(1, {rows}) n; ALTER TABLE t ADD PRIMARY KEY (id)"
            ));
            ["VACUUM ANALYZE t", "CHECKPOINT"].iter().for_each(|sql| drop(server.sql(sql)));
            server
        };
        let (source, destination) = std::thread::scope(|scope| {
            let other = scope.spawn(fill);
            (fill(), other.join().unwrap())
        });
        source.sql("CREATE PUBLICATION p FOR TABLE t");
        destination
            .sql(&format!("CREATE SUBSCRIPTION s CONNECTION '{}' PUBLICATION p WITH (copy_data = off)", source.dsn()));
        Ends { source, destination }
    }

    fn verify(&self) -> Command {
        let mut command = lagline();
        command.args(["verify", "--json", "--source", &self.source.dsn(), "--destination", &self.destination.dsn()]);
        command
    }

    fn reladiff(&self) -> Command {
        let mut command = Command::new("reladiff");
        command.args([&self.source.dsn(), "t", &self.destination.dsn(), "t", "--key-columns", "id", "--columns", "%"]);
        command
    }

    /// The CPU time of the source's sessions that have ended, and the rows that have been read from its table.
    fn spent(&self) -> (f64, u64) {
        let others =
            "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
        eventually("0".to_owned(), || self.source.sql(others));
        let rows = self.source.sql("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 't'");
        // A session's time counts only once the server has collected its process.
        std::thread::sleep(Duration::from_secs(1));
        (Cost::of_children(&self.source.process), rows.parse().unwrap())
    }

    fn measure(&self, mut command: Command) -> Run {
        let (output, before, began) = (tempfile::NamedTempFile::new().unwrap(), self.spent(), Instant::now());
        let mut process = Process::start(command.stdout(output.reopen().unwrap()).stderr(Stdio::null()));
        let mut own = Cost::of(&process);
        while process.0.try_wait().unwrap().is_none() {
            own = Some(Cost::of(&process)).filter(|cost| !cost.peak_mib.is_nan()).unwrap_or(own);
            std::thread::sleep(Duration::from_millis(20));
        }
        let (wall_seconds, after) = (began.elapsed().as_secs_f64(), self.spent());
        let output = std::fs::read_to_string(output).unwrap();
        Run { source_cpu_seconds: after.0 - before.0, rows_read: after.1 - before.1, wall_seconds, own, output }
    }
}

impl Run {
    fn print(&self, what: &str) {
        let Run { source_cpu_seconds, rows_read, wall_seconds, own, .. } = self;
        println!(
            "  {what}: {source_cpu_seconds:.2} CPU s and {rows_read} rows at the source; {wall_seconds:.1} s; itself {own}"
        );
    }

    fn changed(&self) -> u64 {
        json(&self.output)["comparisons"][0]["changed"].as_u64().unwrap()
    }
}

pub fn beside_reladiff() {
    let ends = Ends::with(MILLION);
    for faults in [0, 10_000] {
        ends.destination.sql(&format!("UPDATE t SET amount = -1 WHERE id % 100 = 0 AND id / 100 <= {faults}"));
        let own = median(|| ends.measure(ends.verify()));
        assert_eq!(own.changed(), faults);
        own.print(&format!("{faults} differences, lagline"));
        let other = median(|| ends.measure(ends.reladiff()));
        assert_eq!(other.output.lines().filter(|line| line.starts_with('+')).count() as u64, faults);
        other.print(&format!("{faults} differences, reladiff"));
    }
}

pub fn tenfold() {
    let ends = Ends::with(10 * MILLION);
    let at_full_speed = || {
        let mut command = ends.verify();
        command.args(["--percent-of-time", "100"]);
        ends.measure(command)
    };
    median(at_full_speed).print("ten million rows");
    ends.destination.sql("UPDATE t SET amount = -1 WHERE id % 20 = 0");
    let run = at_full_speed();
    assert_eq!(run.changed(), MILLION / 2);
    run.print("the same with 500,000 differences");
}

/// Turns with and without a pass alternate, since the machine's speed drifts.
pub fn beside_pgbench() {
    let ends = Ends::with(MILLION);
    let pgbench = |arguments: &[&str]| stdout_of(program("pgbench").args(arguments).arg(ends.source.dsn()));
    pgbench(&["--initialize", "--scale=5"]);
    let latency = || {
        let report = pgbench(&["--client=2", "--time=8", "--no-vacuum"]);
        report.split("latency average = ").nth(1).unwrap().split(' ').next().unwrap().parse::<f64>().unwrap()
    };
    let turn = |_| {
        let before = latency();
        let mut pass = Process::start(ends.verify().stdout(Stdio::null()).stderr(Stdio::null()));
        let during = latency();
        assert!(pass.0.try_wait().unwrap().is_none(), "the pass was too short");
        drop(pass);
        100.0 * (during / f64::midpoint(before, latency()) - 1.0)
    };
    let rises: Vec<f64> = (0..7).map(turn).collect();
    println!("  pgbench's mean latency rises by {:.1}% (of {rises:.1?})", middle(rises.clone()));
}
