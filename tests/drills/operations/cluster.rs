//! Operations on a primary with two standbys, and on the agent that polls all three.

use std::time::Duration;

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::{Value, json};

use super::watch::{RESTART, begin_in_health, during, expect_no_page, expect_page};
use crate::pager::Pager;
use crate::support::agent::Agent;
use crate::support::postgres::Postgres;

const MEMBERS: [&str; 3] = ["one", "two", "three"];
const STANDBYS: &[&str] = &["two", "three"];

#[derive(Clone, Copy, PartialEq)]
pub enum Slots {
    None,
    ForEachMember,
}

impl Slots {
    fn name(self, member: &str) -> &str {
        if self == Slots::None { "" } else { member }
    }
}

struct Cluster {
    /// The first is the primary at the start.
    members: [Postgres; 3],
    agent: Agent,
    pager: Pager,
}

impl Cluster {
    fn start(slots: Slots) -> Cluster {
        let primary = Postgres::start(&[]);
        primary.sql("CREATE ROLE watcher LOGIN; GRANT pg_read_all_stats TO watcher; CREATE TABLE orders ()");
        let members = primary.into_cluster(&[], slots == Slots::ForEachMember);

        let entry = |server: &Postgres| json!({"dsn": server.dsn().replace("postgres@", "watcher@")});
        let entries = Value::from_iter(members.iter().map(entry));
        let agent = Agent::start(&format!("state_dir: state\ninputs: {{postgres: {entries}}}"));
        let pager = Pager::start(&agent);
        begin_in_health(&agent, STANDBYS, || write(&members[0]));
        Cluster { members, agent, pager }
    }
}

fn write(primary: &Postgres) {
    primary.sql("INSERT INTO orders DEFAULT VALUES");
}

pub fn switch_over(slots: Slots) {
    let Cluster { members: [mut one, two, three], agent, pager } = Cluster::start(slots);
    one.shut_down();
    two.sql("SELECT pg_promote()");
    three.follow(&two, "three", slots.name("three"));
    during(RESTART, || write(&two));
    one.start_as_standby();
    one.follow(&two, "one", slots.name("one"));
    expect_no_page(&agent, &pager, &MEMBERS, || write(&two));
}

pub fn restart_each_member() {
    let Cluster { members: [mut primary, two, three], agent, pager } = Cluster::start(Slots::ForEachMember);
    let mut standbys = [two, three];
    for standby in &mut standbys {
        standby.shut_down();
        during(RESTART, || write(&primary));
        standby.launch();
    }
    primary.shut_down();
    std::thread::sleep(RESTART);
    primary.launch();
    expect_no_page(&agent, &pager, STANDBYS, || write(&primary));
}

pub fn upgrade_agent() {
    let Cluster { members, mut agent, pager } = Cluster::start(Slots::ForEachMember);
    agent.terminate();
    during(Duration::from_secs(90), || write(&members[0]));
    agent.launch();
    expect_no_page(&agent, &pager, STANDBYS, || write(&members[0]));
    STANDBYS.iter().for_each(|name| assert_eq!(agent.pipeline(name)["incidents_total"], 0));
}

pub fn crash_primary(alert: &str) -> Duration {
    let mut cluster = Cluster::start(Slots::None);
    cluster.members[0].crash();
    let took = expect_page(&cluster.pager, alert);
    for standby in STANDBYS.iter().map(|name| cluster.agent.pipeline(name)) {
        assert_eq!(
            (&standby["incidents_total"], &standby["cause"]["side"]),
            (&json!(1), &json!("source")),
            "{standby}"
        );
    }
    took
}

pub fn revoke_grant(alert: &str) -> Duration {
    let cluster = Cluster::start(Slots::None);
    cluster.members[0].sql("REVOKE pg_read_all_stats FROM watcher");
    let took = expect_page(&cluster.pager, alert);
    assert_eq!(cluster.agent.pipeline("two")["cause"]["code"], "missing_privilege");
    took
}

pub fn hang_agent(alert: &str) -> Duration {
    let cluster = Cluster::start(Slots::None);
    // The engine opens this file at each snapshot, and a pipe that nobody reads never opens.
    let pipe = cluster.agent.path("state/pipe");
    mkfifoat(CWD, &pipe, Mode::RWXU).unwrap();
    std::fs::rename(pipe, cluster.agent.path("state/high-water")).unwrap();
    expect_page(&cluster.pager, alert)
}

pub fn kill_agent(alert: &str) -> Duration {
    let mut cluster = Cluster::start(Slots::None);
    cluster.agent.process = None;
    expect_page(&cluster.pager, alert)
}
