//! What a person on call does about a standby in trouble, and how often they are notified.

use std::time::{Duration, Instant};

use super::watch::{PROMISE, begin_in_health, during, expect_page};
use crate::pager::Pager;
use crate::run::{MINUTE, TICK};
use crate::support::agent::Agent;
use crate::support::postgres::Postgres;
use crate::support::{lagline, stdout_of};

const NAME: &str = "replica";
const OBJECTIVE: Duration = Duration::from_secs(15);

struct Pair {
    primary: Postgres,
    standby: Postgres,
    agent: Agent,
    pager: Pager,
}

impl Pair {
    fn start() -> Pair {
        let primary = Postgres::start(&[]);
        primary.sql("CREATE TABLE orders ()");
        let standby = primary.standby(&[], &[&format!("cluster_name={NAME}")]);
        let agent = Agent::start(&format!(
            "state_dir: state\ninputs: {{postgres: [{{dsn: '{}'}}]}}
pipelines: {{{NAME}: {{lag_objective: {OBJECTIVE:?}, stall_after: {OBJECTIVE:?}}}}}",
            primary.dsn()
        ));
        let pair = Pair { pager: Pager::start(&agent), primary, standby, agent };
        begin_in_health(&pair.agent, &[NAME], || pair.write());
        pair
    }

    fn write(&self) {
        self.primary.sql("INSERT INTO orders DEFAULT VALUES");
    }

    /// Something is owed from the first moment on.
    fn pause(&self) -> Instant {
        self.standby.sql("SELECT pg_wal_replay_pause()");
        self.write();
        Instant::now()
    }

    fn tell(&self, arguments: &[&str]) {
        stdout_of(lagline().env("LAGLINE_AGENT", self.agent.url("")).args(arguments));
    }

    fn crash_agent(&mut self) {
        self.agent.process = None;
        during(Duration::from_secs(20), || self.write());
        self.agent.launch();
    }

    #[track_caller]
    fn expect_attainment(&self, key: &str, truth: Duration) {
        let said = Duration::from_secs(self.agent.pipeline(NAME)["attainment"]["1d"][key].as_u64().unwrap());
        println!("{}: {key} is {said:?}, and truly {truth:.0?}", std::thread::current().name().unwrap());
        assert!(said.abs_diff(truth) <= MINUTE);
    }
}

pub fn mute(alert: &str) -> Duration {
    // Without the mute it would have notified well before this.
    const MUTED_FOR: Duration = Duration::from_secs(150);
    let mut pair = Pair::start();
    pair.tell(&["mute", NAME, "--for", &format!("{MUTED_FOR:?}")]);
    let paused = pair.pause();
    during(MUTED_FOR / 2, || pair.write());
    pair.crash_agent();
    during(MUTED_FOR.saturating_sub(paused.elapsed() + 3 * TICK), || pair.write());
    assert_eq!(pair.agent.pipeline(NAME)["status"], "stalled");
    assert_eq!(pair.pager.notifications(None), [""; 0]);
    let took = expect_page(&pair.pager, alert);
    pair.expect_attainment("muted_seconds", MUTED_FOR);
    pair.expect_attainment("over_seconds", paused.elapsed() - MUTED_FOR);
    took
}

pub fn flap(alert: &str) -> Duration {
    let mut pair = Pair::start();
    let mut paused = pair.pause();
    let (took, mut over) = (expect_page(&pair.pager, alert), Duration::ZERO);
    pair.crash_agent();
    for _ in 0..3 {
        pair.standby.sql("SELECT pg_wal_replay_resume()");
        over += paused.elapsed() - OBJECTIVE;
        during(Duration::from_secs(20), || pair.write());
        paused = pair.pause();
        during(Duration::from_secs(40), || pair.write());
    }
    pair.expect_attainment("over_seconds", over + paused.elapsed() - OBJECTIVE);
    assert_eq!(pair.agent.pipeline(NAME)["incidents_total"], 1);
    pair.pager.expect_one_notification(None);
    took
}

pub fn forget(alert: &str) -> Duration {
    let mut pair = Pair::start();
    pair.standby.shut_down();
    pair.write();
    let took = expect_page(&pair.pager, alert);
    pair.tell(&["forget", NAME]);
    let forgotten = Instant::now();
    while !pair.pager.firing(".*").is_empty() {
        assert!(forgotten.elapsed() < PROMISE, "{:?} still fires", pair.pager.firing(".*"));
        std::thread::sleep(TICK);
    }
    pair.pager.expect_one_notification(None);
    took
}
