//! Takes one drill from health through its fault and back, and holds what lagline says against the truth.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::database::Truth;
use crate::drill::{Alert, Count, Drill, Program, Step, Writes};
use crate::pager::NOTIFYING;
use crate::replicator::Replicator;
use crate::servers::Servers;

pub const TICK: Duration = Duration::from_secs(2);
/// How long a pipeline is watched in health before its fault.
pub const BEFORE_FAULT: Duration = Duration::from_secs(30);
/// How long a fault is kept up after its alerts have fired. Prometheus evaluates them three times meanwhile.
pub const HOLD: Duration = Duration::from_secs(45);
/// How long a drill without a fault lasts at least. It is longer than any alert may take.
const WITHOUT_FAULT: Duration = Duration::from_secs(300);
/// How often a job without a fault is run.
const SCHEDULE: Duration = Duration::from_secs(150);
/// How far a lag may be from the truth. pgjdbc confirms every 10 seconds, and its slot is polled every 5.
const SLACK: Duration = Duration::from_secs(20);
/// Two polls of a replica, which has nothing to confirm.
const REPLICA_SLACK: Duration = Duration::from_secs(10);
/// This only keeps a failure from hanging.
const PATIENCE: Duration = Duration::from_secs(300);

/// That of a pipeline without one, and how far attainment may be from the truth.
pub const MINUTE: Duration = Duration::from_secs(60);

const HEALTHY: [&str; 3] = ["ok", "idle", "finished"];

pub struct Run<'a> {
    drill: &'a Drill,
    servers: &'a Servers,
    replicator: &'a mut Replicator,
    began: Instant,
    writes: Writes,
    /// What was read at the last tick.
    firing: BTreeSet<String>,
    report: Value,
    truth: Truth,
    /// When the destination last gained a row.
    last_arrival: Instant,
    /// The most by which the lag has missed the truth during the fault.
    off_by: Duration,
    /// When a fault began that stops the pipeline, while it lasts.
    outage: Option<Instant>,
    /// For how long the true lag, or such a fault, has been longer than the objective. An outage in which no lag is
    /// known counts at once.
    over: Duration,
    last_tick: Instant,
    /// The first moment at which each check failed. A drill goes on after one, so that a run shows all that is wrong.
    failures: BTreeMap<String, String>,
}

impl<'a> Run<'a> {
    pub fn new(drill: &'a Drill, servers: &'a Servers, replicator: &'a mut Replicator) -> Run<'a> {
        Run {
            drill,
            servers,
            replicator,
            began: Instant::now(),
            writes: if drill.is_job() { Writes::Nothing } else { drill.writes },
            firing: BTreeSet::new(),
            report: Value::Null,
            truth: Truth::default(),
            last_arrival: Instant::now(),
            off_by: Duration::ZERO,
            outage: None,
            over: Duration::ZERO,
            last_tick: Instant::now(),
            failures: BTreeMap::new(),
        }
    }

    /// Gives the checks that failed. A drill without a fault goes on for as long as others are in theirs.
    pub fn perform(mut self, others_are_busy: impl Fn() -> bool) -> Vec<String> {
        if self.drill.is_job() {
            self.take(&[Step::Start]);
        }
        self.until("the first rows arrive", |run| {
            run.check("no alert before a fault", run.firing.is_empty());
            run.truth.stored > 0 && (run.is_healthy() || run.has_expected_status()) && run.is_at_rest()
        });
        self.during(BEFORE_FAULT, Run::check_health);
        if self.drill.fault.is_empty() {
            self.take(&self.drill.planned);
            self.stay_healthy(others_are_busy);
            self.take(&self.drill.lift);
        } else {
            self.take(&self.drill.fault);
            self.suffer();
            self.recover();
        }
        self.check_count();
        self.check_attainment();
        let notified = self.notifications();
        self.note(&format!("it notified {notified:?}"));
        self.check("an outage notifies once", notified.len() == usize::from(!self.drill.alerts.is_empty()));
        self.check(
            "a job proves what it has loaded",
            !self.drill.is_job() || self.report["committed_through"].is_string(),
        );
        self.check("it ends with no sign of loss", self.report["integrity"]["state"] == "unchecked");

        let mut failures: Vec<String> = self.failures.values().cloned().collect();
        if !failures.is_empty() {
            failures.push(format!("{} last printed:\n{}", self.drill.name, self.last_output()));
        }
        failures
    }

    fn stay_healthy(&mut self, others_are_busy: impl Fn() -> bool) {
        let mut last_run = Instant::now();
        while self.began.elapsed() < WITHOUT_FAULT || others_are_busy() || !self.is_at_rest() {
            if self.drill.is_job() && last_run.elapsed() > SCHEDULE && self.is_at_rest() {
                let orders = if self.drill.writes == Writes::Orders { 50 } else { 0 };
                self.take(&[Step::Write(orders), Step::Start]);
                last_run = Instant::now();
            }
            self.tick();
            self.check_health();
        }
        self.check("no incident in health", self.report["incidents_total"] == 0);
        self.until("the status is the drill's", |run| run.has_expected_status());
    }

    fn suffer(&mut self) {
        let fault = Instant::now();
        let mut over_objective = None;
        let mut waiting: Vec<&Alert> = self.drill.alerts.iter().collect();
        let mut fired = Vec::new();
        self.note("the fault begins");
        self.outage = Some(fault).filter(|_| !self.drill.status.iter().any(|status| status == "falling_behind"));
        while !waiting.is_empty() {
            self.tick();
            if self.drill.objective().is_some_and(|objective| self.truth.lag > objective) {
                over_objective.get_or_insert_with(Instant::now);
            }
            waiting.retain(|alert| {
                let since = if alert.is_on_lag() { over_objective } else { Some(fault) };
                let waited = since.map_or(Duration::ZERO, |since| since.elapsed());
                let is_in_time = waited <= alert.within && fault.elapsed() < PATIENCE;
                self.check(&format!("{} fires in time", alert.name), is_in_time);
                let fires = self.firing.contains(&alert.name);
                if fires {
                    self.note(&format!("{} took {}s", alert.name, waited.as_secs()));
                    fired.push(*alert);
                }
                is_in_time && !fires
            });
            self.check_still_firing(&fired);
        }
        self.during(HOLD, |run| {
            run.check_still_firing(&fired);
            run.check("the status is the drill's", run.has_expected_status());
            run.check("the cause is the drill's", run.has_expected_cause());
            let leg = run.report["lag"]["legs"]["held_by"].as_str();
            run.check("the leg is the drill's", run.drill.leg.is_none() || leg == run.drill.leg.as_deref());
            run.check_lag_in_trouble(fault);
        });
        self.note(&format!("the lag was off by at most {:.1?}", self.off_by));
        self.check_incident(fault);
        if !fired.is_empty() && self.notifications().is_empty() {
            self.within(NOTIFYING - HOLD, |run| !run.notifications().is_empty());
        }
    }

    fn recover(&mut self) {
        let stored = self.truth.stored;
        let fired: Vec<&Alert> = self.drill.alerts.iter().filter(|alert| self.firing.contains(&alert.name)).collect();
        self.take(&self.drill.lift);
        self.note("the fault is lifted");
        self.outage = None;
        self.until("it recovers", |run| {
            if run.truth.stored == stored {
                run.check_still_firing(&fired);
            }
            run.firing.is_empty() && run.is_healthy() && run.truth.lag < SLACK && run.is_at_rest()
        });
        self.check_health();
        self.check("no cause is left", self.report["cause"].is_null());
    }

    fn check_health(&mut self) {
        self.check("no alert in health", self.firing.is_empty());
        // Nothing is known of a job that is still starting, nor of a consumer that does not confirm.
        let may_be_unknown = self.drill.is_job() || self.drill.writes == Writes::OtherTable;
        self.check("no trouble in health", self.is_healthy() || (may_be_unknown && self.status() == "unknown"));
        self.check("no false lag in health", self.lag().is_none_or(|lag| lag <= self.truth.lag + SLACK));
    }

    fn check_incident(&mut self, fault: Instant) {
        let age = |incident: &Value| age_of(&incident["start"]);
        let incidents = self.report["incidents"].as_array().cloned().unwrap_or_default();
        let is_one = matches!(&incidents[..], [only] if only["recovered"].is_null());
        self.check("the fault is one incident", is_one);
        let allowed = match self.status() {
            // A job's trouble can begin with its run, well before the last step of its fault.
            _ if self.drill.is_job() => 4 * SLACK,
            // A slowdown shows only once the lag has outgrown the wait for a confirmation, at under half a second a second.
            "falling_behind" => 3 * SLACK,
            _ => SLACK,
        };
        let off_by = incidents.first().and_then(age).map(|age| age.abs_diff(fault.elapsed()));
        let is_on_time = off_by.is_some_and(|off_by| off_by <= allowed);
        self.check(&format!("the incident starts with the fault (off by {off_by:.0?})"), is_on_time);
        self.note(&format!(
            "{} {:?}s into the fault",
            self.report["incidents"][0]["summary"],
            fault.elapsed().as_secs()
        ));
    }

    /// Nothing is expected of these jobs, so they have no truth to be held to.
    fn check_attainment(&mut self) {
        let over = Duration::from_secs(self.report["attainment"]["1d"]["over_seconds"].as_u64().unwrap_or(0));
        self.note(&format!("it was over its objective for {over:?}, and truly for {:.0?}", self.over));
        self.check("the attainment is true", self.drill.is_job() || over.abs_diff(self.over) <= MINUTE);
        self.check("it is never over in health", !self.drill.fault.is_empty() || over.is_zero());
    }

    fn notifications(&self) -> Vec<String> {
        self.servers.pager().notifications(Some(&self.drill.name))
    }

    fn check_still_firing(&mut self, alerts: &[&Alert]) {
        for alert in alerts {
            self.check(&format!("{} keeps firing", alert.name), self.firing.contains(&alert.name));
        }
    }

    fn check_lag_in_trouble(&mut self, fault: Instant) {
        let quality = self.report["lag"]["quality"].as_str().unwrap_or_default().to_owned();
        self.check("the lag's quality is the drill's", self.drill.lag.contains(&quality));
        // A job does not show how long its rows waited for it to start.
        let least = if self.drill.is_job() { self.truth.lag.min(fault.elapsed()) } else { self.truth.lag };
        let most = match quality.as_str() {
            // It can run from the start of the last run that completed.
            "upper_bound" if self.drill.is_job() => self.began.elapsed(),
            "upper_bound" => self.truth.lag.max(self.last_arrival.elapsed()),
            _ => self.truth.lag,
        };
        let slack = match self.drill.program {
            Program::Replica(_) => REPLICA_SLACK,
            _ => SLACK,
        };
        self.check("the lag is true", self.lag().is_none_or(|lag| lag + slack >= least && lag <= most + slack));
        self.off_by = self.off_by.max(self.lag().map_or(Duration::ZERO, |lag| lag.abs_diff(self.truth.lag)));
    }

    fn check_count(&mut self) {
        self.writes = Writes::Nothing;
        self.until("every order arrives", |run| run.truth.lag.is_zero());
        // The last commit has to be printed and read, which takes far less than this.
        let is_right = self.within(SLACK, |run| {
            let records = &run.report["records"];
            let committed = records["committed"].as_u64().unwrap_or(0);
            let is_settled = records["pending"].as_u64().unwrap_or(0) == 0;
            match run.drill.count {
                Some(Count::Exact) => is_settled && committed == run.truth.stored && records["exact"] == true,
                Some(Count::Acknowledged) => is_settled && (run.truth.written..=run.truth.stored).contains(&committed),
                None => records["committed"].is_null(),
            }
        });
        self.check("the final count is true", is_right);
        let proven = age_of(&self.report["committed_through"]);
        self.note(&format!("it ends with {}, proven up to {proven:.0?} ago", self.report["records"]));
    }

    fn take(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Source(sql) => self.replicator.ends.source.execute(sql),
                Step::Destination(sql) => self.replicator.ends.destination.execute(sql),
                Step::KillBroker => self.replicator.kafka.as_mut().unwrap().0.kill(),
                Step::LaunchBroker => self.replicator.kafka.as_mut().unwrap().0.launch(),
                Step::Connect(request) => self.replicator.worker(self.servers).call(request),
                Step::Link(state) => self.replicator.ends.link().set(*state),
                Step::SwitchOver => self.replicator.ends.switch_over(),
                Step::Write(count) => self.replicator.ends.source.add_orders(*count),
                Step::Start => self.replicator.start(self.drill, self.servers),
                Step::Signal(name) => self.replicator.signal(self.drill, self.servers, *name),
                Step::AwaitExit => self.until("the program exits", |run| run.replicator.has_exited()),
                Step::AwaitBlocked => self.until("the program is blocked", |run| run.servers.is_blocked(run.drill)),
                Step::AwaitLag(lag) => self.until("the true lag rises", |run| run.truth.lag >= *lag),
            }
        }
    }

    /// The truth is read last, so that whatever lagline has seen is already in it.
    fn tick(&mut self) {
        match self.writes {
            Writes::Orders => self.replicator.ends.source.add_orders(1),
            Writes::OtherTable => self.replicator.ends.source.execute("INSERT INTO visits VALUES (1)"),
            Writes::Nothing => {}
        }
        std::thread::sleep(TICK);
        let status = self.status().to_owned();
        let stored = self.truth.stored;
        self.firing = self.servers.pager().firing(&self.drill.name);
        self.report = self.servers.report(self.drill);
        self.truth = self.replicator.ends.truth();
        let since_last = std::mem::replace(&mut self.last_tick, Instant::now()).elapsed();
        let has_no_lag = ["unknown", "upper_bound"].map(Value::from).contains(&self.report["lag"]["quality"]);
        let is_down = ["failed", "stalled", "silent"].contains(&self.status());
        if self.outage.is_some() && is_down && has_no_lag
            || self.truth.lag.max(self.outage.map_or(Duration::ZERO, |it| it.elapsed()))
                > self.drill.objective().unwrap_or(MINUTE + Duration::from_secs(self.drill.delay))
        {
            self.over += since_last;
        }
        if self.truth.stored > stored {
            self.last_arrival = Instant::now();
        }
        let proven = age_of(&self.report["committed_through"]);
        self.check("nothing is proven that has not arrived", proven.is_none_or(|age| age >= self.truth.lag));
        let was_healthy = HEALTHY.contains(&status.as_str());
        if status != self.status() && !(was_healthy && self.is_healthy()) {
            self.note("the status changes");
        }
    }

    /// Ticks until `is_done`, and says whether that came before the limit.
    fn within(&mut self, limit: Duration, mut is_done: impl FnMut(&mut Self) -> bool) -> bool {
        let start = Instant::now();
        while start.elapsed() < limit {
            self.tick();
            if is_done(self) {
                return true;
            }
        }
        false
    }

    /// The steps that follow would mean nothing, so a wait in vain ends the drill.
    fn until(&mut self, what: &str, is_done: impl FnMut(&mut Self) -> bool) {
        let came = self.within(PATIENCE, is_done);
        assert!(came, "{}\n{}", self.describe(&format!("FAILED to see that {what}")), self.last_output());
    }

    fn during(&mut self, length: Duration, mut check: impl FnMut(&mut Self)) {
        self.within(length, |run| {
            check(run);
            false
        });
    }

    fn check(&mut self, what: &str, holds: bool) {
        if !holds && !self.failures.contains_key(what) {
            let failure = format!("FAILED to see that {what}");
            self.note(&failure);
            self.failures.insert(what.to_owned(), self.describe(&failure));
        }
    }

    fn note(&self, what: &str) {
        println!("{}", self.describe(what));
    }

    fn describe(&self, what: &str) -> String {
        let Run { drill, report, truth, firing, .. } = self;
        let lag = &report["lag"];
        let said =
            format!("{} {}, lag {} {}", report["status"], report["status_reason"], lag["seconds"], lag["quality"]);
        let seconds = self.began.elapsed().as_secs();
        format!(
            "{} at {seconds}s: {what}: {said}, cause {}, firing {firing:?}, {truth:.0?}",
            drill.name, report["cause"]
        )
    }

    fn status(&self) -> &str {
        self.report["status"].as_str().unwrap_or("unknown")
    }

    fn lag(&self) -> Option<Duration> {
        self.report["lag"]["seconds"].as_f64().map(Duration::from_secs_f64)
    }

    fn last_output(&self) -> String {
        self.replicator.last_output(self.drill, self.servers)
    }

    fn has_expected_cause(&self) -> bool {
        let cause = &self.report["cause"];
        let Some(blame) = &self.drill.cause else { return cause["side"].is_null() };
        let has_code = blame.code.as_ref().is_none_or(|code| cause["code"] == *code);
        let is_blamed = cause["side"] == blame.side && cause["class"] == blame.class && has_code;
        is_blamed || (blame.or_none && cause["side"].is_null())
    }

    fn is_healthy(&self) -> bool {
        HEALTHY.contains(&self.status())
    }

    fn has_expected_status(&self) -> bool {
        self.drill.status.iter().any(|status| status == self.status())
    }

    /// A job is at rest between its runs, and any other program always.
    fn is_at_rest(&mut self) -> bool {
        !self.drill.is_job() || self.replicator.has_exited()
    }
}

fn age_of(time: &Value) -> Option<Duration> {
    let time: jiff::Timestamp = time.as_str()?.parse().ok()?;
    Duration::try_from(jiff::Timestamp::now().duration_since(time)).ok()
}
