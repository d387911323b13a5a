use std::time::Duration;

use lagline_core::{Cause, ErrorClass, Expectations, Opinion, PollFailure, Sight, Time};

use super::sample::{Activity, Channel, Found, GtidSet, Head, Member, Role, Row, Topology};
use super::*;
use crate::arrivals::assert_wait_is_never_early;
use crate::transcript::Transcript;

/// The servers `a`, `b` and so on at each second, of which `a` is the config's source.
type History = fn(u64) -> Vec<Server>;

#[derive(Clone, Default)]
struct Server {
    /// The transactions that it has, each of which takes 100 bytes of its binlog.
    executed: u64,
    is_read_only: bool,
    /// The columns of its status, if it has one. Later ones replace earlier ones.
    status: String,
    activity: Activity,
    failure: Option<ErrorClass>,
}

fn source(executed: u64) -> Server {
    Server { executed, ..Server::default() }
}

fn away(class: ErrorClass) -> Server {
    Server { failure: Some(class), ..Server::default() }
}

fn follower(of: char, received: u64, executed: u64) -> Server {
    let (read, applied) = (100 * received, 100 * executed);
    let status = format!(
        "Source_UUID={of} Replica_IO_Running=Yes Replica_SQL_Running=Yes Auto_Position=1 \
        Retrieved_Gtid_Set=u:1-{received} Executed_Gtid_Set=u:1-{executed},own:1-7 Source_Log_File=bin.000001 \
        Read_Source_Log_Pos={read} Relay_Source_Log_File=bin.000001 Exec_Source_Log_Pos={applied}"
    );
    Server { executed, is_read_only: true, status, ..Server::default() }
}

impl Server {
    fn with(self, columns: &str) -> Server {
        Server { status: format!("{} {columns}", self.status), ..self }
    }

    fn with_from(self, start: u64, second: u64, columns: &str) -> Server {
        if second >= start { self.with(columns) } else { self }
    }

    fn doing(self, activity: Activity) -> Server {
        Server { activity, ..self }
    }

    fn read_only(self, is_read_only: bool) -> Server {
        Server { is_read_only, ..self }
    }

    fn member(self, name: char) -> Member {
        let cells = self.status.split_whitespace().map(|cell| cell.split_once('=').unwrap());
        let row: Row = cells.map(|(column, text)| (column, text.to_owned())).collect();
        let channel = Channel { activity: self.activity, ..Channel::of(&row).unwrap() };
        let head = Head {
            position: BinlogPosition::in_file("bin.000001", 100 * self.executed),
            executed: GtidSet::parse(&format!("u:1-{}", self.executed)).unwrap(),
            server: name.to_string(),
            is_read_only: self.is_read_only,
            ..Head::default()
        };
        let found = match self.failure {
            Some(class) => Err(PollFailure { cause: Cause { class, ..Cause::default() }, message: class.to_string() }),
            None => Ok(Found {
                head,
                channels: Vec::from_iter((!self.status.is_empty()).then_some(channel)),
                skips: Default::default(),
            }),
        };
        Member { address: name.to_string(), server: Some(name.to_string()), found }
    }
}

fn topology(servers: Vec<Server>) -> Topology {
    Topology(servers.into_iter().zip('a'..).map(|(server, name)| server.member(name)).collect())
}

/// The last server's statuses in turn over five minutes, and then its lag, the parts of that, and its cause.
fn story(history: History, transcript: &mut Transcript) -> String {
    let (mut replica, mut said) = (Replica::default(), Vec::<Opinion>::new());
    for second in (0..=300).step_by(5) {
        let now = Time::UNKNOWN.plus(Duration::from_secs(1_790_000_000 + second));
        let topology = topology(history(second));
        replica.observe(topology.sighting(topology.0.len() - 1, replica.has_stand_in()), now, now, second > 0);
        transcript.note(second, said.push_mut(replica.opinion(now, &Expectations::default())));
    }
    let mut statuses: Vec<&str> = said[1..].iter().map(|opinion| opinion.status.as_str()).collect();
    statuses.dedup();
    let last = said.last().unwrap();
    let mut words = vec![statuses.join(" ") + ":"];
    words.extend(last.lag.lag.map(|lag| format!("{} {:.0}", last.lag.quality, lag.as_secs_f64())));
    let parts = replica.view().into_iter().flat_map(|view| view.parts());
    words.extend(parts.filter(|(_, time)| *time >= Some(1.0)).map(|(part, _)| part.to_owned()));
    words.extend((last.sight != Sight::Clear).then(|| format!("{:?}", last.sight)));
    words.extend(
        last.cause
            .iter()
            .map(|it| format!("[{} {} {}]", it.side.unwrap(), it.class, it.code.as_deref().unwrap_or("-"))),
    );
    words.join(" ")
}

#[test]
#[rustfmt::skip]
fn each_history_gives_its_statuses_its_lag_and_its_cause() {
    use Activity::{Blocked, Working};
    use ErrorClass::{Denied, Unreachable};
    const BY_POSITION: &str = "Auto_Position=0";
    const CONNECTING: &str = "Replica_IO_Running=Connecting Last_IO_Errno=2003";
    let cases: &[(&str, History, &str)] = &[
        ("busy", |t| vec![source(t), follower('a', t, t)], "ok: interpolated 0"),
        ("idle", |_| vec![source(9), follower('a', 9, 9)], "idle: interpolated 0"),
        ("a silent link", |t| vec![source(t), follower('a', t.min(100), t.min(100))], "ok stalled: interpolated 199 link [source unreachable link_silent]"),
        ("it times out", |t| vec![source(t), follower('a', t.min(100), t.min(100)).with_from(160, t, CONNECTING)], "ok stalled: interpolated 199 link [source unreachable 2003]"),
        ("the same, by position", |t| vec![source(t), follower('a', t.min(100), t.min(100)).with(BY_POSITION)], "ok stalled: interpolated 200 link [source unreachable link_silent]"),
        ("no link, and nothing to send", |t| vec![source(9), follower('a', 9, 9).with_from(100, t, CONNECTING)], "idle silent: interpolated 0 [source unreachable 2003]"),
        ("a link that returns, to an applier that needs a moment", |t| vec![source(t), follower('a', if (100..160).contains(&t) { 100 } else { t }, if (100..170).contains(&t) { 100 } else { t })], "ok: interpolated 0"),
        ("a blocked applier", |t| vec![source(t), follower('a', t, t.min(100)).doing(Blocked)], "ok stalled: interpolated 199 applier [storage conflict applier_blocked]"),
        ("it retries after each timeout", |t| vec![source(t), follower('a', t, t.min(100)).doing(if t % 50 < 10 { Working } else { Blocked })], "ok stalled: interpolated 199 applier [storage conflict applier_blocked]"),
        ("it fills the relay log", |t| vec![source(t), follower('a', t.min(120), t.min(100))], "ok stalled: interpolated 199 link applier [storage conflict applier_stuck]"),
        ("a large transaction", |t| vec![source(t), follower('a', t, t.min(100)).doing(Working)], "ok: interpolated 199 applier"),
        ("one that is being received", |t| vec![source(t), follower('a', t.min(100), t.min(100)).with(&format!("Read_Source_Log_Pos={}", 100 * t))], "ok: interpolated 199 link"),
        ("a slow applier", |t| vec![source(2 * t), follower('a', 2 * t, t)], "ok falling_behind: interpolated 150 applier"),
        ("a failed applier", |t| vec![source(t), follower('a', t, t.min(100)).with_from(105, t, "Replica_SQL_Running=No Last_SQL_Errno=1062")], "ok failed: interpolated 199 applier [storage rejected 1062]"),
        ("a purged binlog", |t| vec![source(t), follower('a', t.min(100), t.min(100)).with_from(105, t, "Replica_IO_Running=No Last_IO_Errno=13114")], "ok failed: interpolated 199 link [source missing 13114]"),
        ("a stopped applier", |t| vec![source(t), follower('a', t, t.min(100)).with_from(100, t, "Replica_SQL_Running=No")], "ok stalled: interpolated 199 applier [storage config applier_stopped]"),
        ("reset by mistake", |t| vec![source(t), if t < 100 { follower('a', t, t) } else { source(95) }], "ok stalled: interpolated 204 [storage config not_a_replica]"),
        ("the source is restored", |t| vec![source(if t < 100 { t } else { 9 }), follower('a', t.min(95), t.min(95)).with(BY_POSITION)], "ok stalled: [source missing source_rewound]"),
        ("it has more of its source's GTIDs", |_| vec![source(9), follower('a', 9, 9).with("Executed_Gtid_Set=u:1-9,a:1-5")], "stalled: [source missing source_rewound]"),
        ("stopped while it connects", |t| vec![source(t), follower('a', t.min(100), t.min(100)).with_from(100, t, "Replica_IO_Running=No Last_IO_Errno=2003")], "ok stalled: interpolated 199 link [source unreachable 2003]"),
        ("never set up", |t| vec![source(t), source(0)], "unknown silent: [storage config not_a_replica]"),
        ("a delay", |t| vec![source(t + 100), follower('a', t + 100, t).with("SQL_Delay=100 SQL_Remaining_Delay=1")], "ok: interpolated 99 delay"),
        ("a delay of an hour, first seen now", |_| vec![source(99), follower('a', 99, 50).with("SQL_Delay=3600 SQL_Remaining_Delay=900")], "ok: lower_bound 300 delay"),
        ("a delay, and a silent link", |t| vec![source(t + 999), follower('a', t.min(100) + 999, t).with("SQL_Delay=999 SQL_Remaining_Delay=1")], "ok stalled: lower_bound 300 link delay [source unreachable link_silent]"),
        ("a delay, and then a lock", |t| vec![source(t + 60), follower('a', t + 60, t.min(100)).with("SQL_Delay=60 SQL_Remaining_Delay=1")], "ok stalled: interpolated 259 delay applier [storage conflict applier_stuck]"),
        ("the source restarts", |t| vec![if (100..120).contains(&t) { away(Unreachable) } else { source(t) }, if (100..165).contains(&t) { follower('a', 99, 99).with(CONNECTING) } else { follower('a', t, t) }], "ok unknown ok: interpolated 0"),
        ("the source dies", |t| if t < 100 { vec![source(t), follower('a', t, t)] } else { vec![away(Unreachable), follower('a', 99, 99).with(CONNECTING)] }, "ok unknown: Blind [source unreachable -]"),
        ("only lagline is cut off from it", |t| vec![if t < 100 { source(t) } else { away(Unreachable) }, follower('a', t, t)], "ok unknown: Partial [source unreachable -]"),
        ("the replica refuses lagline", |t| vec![source(t), if t < 100 { follower('a', t, t) } else { away(Denied) }], "ok unknown: Blind [storage denied -]"),
        ("it comes back behind", |t| vec![source(t), if (100..290).contains(&t) { away(Unreachable) } else { follower('a', t, if t < 100 { t } else { t - 190 }) }], "ok unknown ok: interpolated 189 applier"),
        ("it follows somebody else", |t| vec![source(9), follower('z', t, t)], "unknown: Partial [source config source_unlisted]"),
        ("behind a stuck relay", |t| vec![source(t), follower('a', t, t.min(100)), follower('b', t.min(100), t.min(100))], "ok stalled: interpolated 199 link [source unreachable link_silent]"),
        ("behind a relay, by position", |t| vec![source(t), follower('a', t, t), follower('b', t, t).with(BY_POSITION)], "ok: lower_bound 0"),
        ("a switchover to it", |t| match t {
            ..100 => vec![source(t), follower('a', t, t)],
            100..120 => vec![source(99).read_only(true), source(t)],
            _ => vec![follower('b', t, t), source(t)],
        }, "ok idle ok: interpolated 0"),
        ("the former source is then blocked", |t| if t < 50 { vec![source(t), follower('a', t, t)] } else { vec![follower('b', t, t.min(100)), source(t)] }, "ok idle ok stalled: interpolated 199 applier [storage conflict applier_stuck]"),
        ("or dies", |t| if t < 50 { vec![follower('b', t, t), source(t)] } else { vec![away(Unreachable), source(t)] }, "ok unknown: Blind [storage unreachable -]"),
        ("a switchover to another, which it misses", |t| if t < 100 { vec![source(t), follower('a', t, t), follower('a', t, t)] } else { vec![follower('b', t, 99), source(t), follower('a', 99, 99)] }, "ok stalled: interpolated 200 link [source unreachable link_silent]"),
        ("a failover to another", |t| if t < 100 { vec![source(t), follower('a', t, t), follower('a', t, t)] } else { vec![away(Unreachable), source(t), follower('b', t, t)] }, "ok: interpolated 0"),
    ];
    let mut transcript = Transcript::default();
    let mut wrong = Vec::new();
    for (case, history, expected) in cases {
        transcript.begin(case);
        let told = story(*history, &mut transcript);
        wrong.extend((told != *expected).then(|| format!("{case}: {told}")));
    }
    assert_eq!(wrong, Vec::<String>::new());
    transcript.assert_unchanged("mysql_replica");
}

#[test]
#[rustfmt::skip]
fn only_a_replica_that_has_taken_over_counts_as_promoted() {
    let stopped = |of| follower(of, 9, 9).with("Replica_IO_Running=No Replica_SQL_Running=No").read_only(false);
    let dead = || away(ErrorClass::Unreachable);
    for (case, servers, expected) in [
        ("the source is dead", vec![dead(), source(9)], "promoted"),
        ("it kept its channel, and is followed", vec![dead(), stopped('a'), follower('b', 9, 9)], "promoted"),
        ("nobody follows it", vec![dead(), stopped('a')], "b"),
        ("it is read-only", vec![dead(), source(9).read_only(true)], "b"),
        ("the source takes writes", vec![source(9), source(9), follower('b', 9, 9)], "b"),
        ("the source only refuses lagline", vec![away(ErrorClass::Denied), source(9)], "b"),
        ("the source is read-only", vec![source(9).read_only(true), source(9)], "promoted"),
        ("it lacks what that has", vec![source(9).read_only(true), source(6)], "b"),
        ("the source is a relay", vec![follower('z', 9, 9), source(9)], "b"),
        ("the source has yet to connect to it", vec![follower('b', 9, 9).with("Source_UUID="), source(9)], "a"),
        ("they follow each other", vec![follower('b', 9, 9), follower('a', 9, 9)], "b"),
        ("the passive one of two has stopped", vec![follower('b', 9, 9).read_only(false), stopped('a')], "b"),
    ] {
        let sighting = topology(servers).sighting(1, false);
        assert_eq!(if matches!(sighting.role, Role::Promoted) { "promoted" } else { &sighting.address }, expected, "{case}");
    }
    let mut by_one_name = topology(vec![source(9), source(9), follower('b', 9, 9)]);
    by_one_name.0[0] = source(9).member('b');
    assert!(matches!(by_one_name.sighting(1, false).role, Role::Promoted));
    assert!(by_one_name.sighting(2, false).head.is_ok_and(|head| head.server == "b"));
}

#[test]
fn mariadbs_own_writes_count_only_from_before_it_followed() {
    for (received, applied, own, is_drained, expected) in [
        ("0-1-100", "", "0-1-100", true, 100),
        ("0-2-105", "", "0-1-100", false, 100),
        ("0-2-15", "0-2-10", "0-1-30", false, 10),
        ("0-2-15", "0-2-10", "0-1-15", false, 10),
        ("0-2-10", "0-2-10", "0-1-30", true, 10),
    ] {
        let columns = format!("Auto_Position= Using_Gtid=Current_Pos Gtid_IO_Pos={received} Gtid_Slave_Pos={applied}");
        let server = follower('a', 9, if is_drained { 9 } else { 8 }).with(&columns);
        let channel = server.with(&format!("gtid_current_pos={own}")).member('b').found.unwrap().channels.remove(0);
        assert_eq!(channel.gtids.unwrap().applied.count(), expected, "{received} {applied} {own}");
    }
}

#[test]
fn wait_is_never_early() {
    for mode in ["Auto_Position=1", "Auto_Position=0"] {
        assert_wait_is_never_early::<MySql, _>(|| {
            |replica, found, update| {
                let follower = follower('a', found.received + 1, found.committed + 1).with(mode);
                let sighting = topology(vec![source(found.head + 1), follower]).sighting(1, false);
                replica.observe(sighting, update.moment.began, update.moment.now.unwrap(), !update.moment.after_gap);
            }
        });
    }
}
