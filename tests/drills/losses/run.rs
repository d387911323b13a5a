//! Takes a drill through its acts, and holds lagline's signs, its alert and `lagline wait` against the rows.

use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Act, LossDrill, Pipeline, Step};
use crate::pager::Pager;
use crate::run::TICK;
use crate::support::{Process, eventually, lagline, text};

const ALERT: &str = "LaglineLossSuspected";
const PROMISE: Duration = Duration::from_secs(180);
/// Two looks at a catalog, and the time for which a subscription's worker has to last. An act that could leave a later
/// sign lasts longer by itself.
const WATCHED_FOR: Duration = Duration::from_secs(40);

struct Run<'a> {
    name: &'a str,
    pipeline: &'a mut dyn Pipeline,
    pager: Pager,
    losses: usize,
}

pub fn perform(drill: &LossDrill, pipeline: &mut dyn Pipeline) {
    let mut run = Run { name: &drill.name, pager: Pager::start(pipeline.agent()), pipeline, losses: 0 };
    for (index, act) in drill.acts.iter().enumerate() {
        run.take(&act.before);
        run.expect_all_there();
        run.take(&act.steps);
        match &act.sign {
            Some(sign) => run.expect_loss(act, sign),
            None => run.expect_no_loss(act),
        }
        if act.sign.is_some() && (index + 1 < drill.acts.len() || !act.repair.is_empty()) {
            run.take(&act.repair);
            run.acknowledge();
        }
    }
}

impl Run<'_> {
    fn take(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Source(order) => self.pipeline.at_source(order),
                Step::Destination(order) => self.pipeline.at_destination(order),
                Step::AwaitRows(rows) => self.await_rows(*rows),
                Step::AwaitTrouble => self.until("it is in trouble", |run| {
                    ["failed", "stalled"].map(Value::from).contains(&run.report()["status"])
                }),
                Step::Last(length) => std::thread::sleep(*length),
            }
        }
    }

    fn expect_loss(&mut self, act: &Act, sign: &str) {
        let lost_at = Instant::now();
        let mut waiting =
            Process::start(self.command(&["wait", "--pipeline"]).stdout(Stdio::null()).stderr(Stdio::null()));
        self.until("the alert fires", |run| run.is_firing());
        // A replica that has transactions of its own does have all of its source's.
        assert!(sign == "own_transactions" || waiting.0.try_wait().unwrap().is_none(), "wait was early");
        let took = lost_at.elapsed();
        self.await_rows(act.rows);
        assert_eq!(self.signs(), [sign], "{:#}", self.report());
        assert_eq!(self.wait("0s").status.code(), Some(4), "{:#}", self.report());
        self.losses += 1;
        self.until("the loss is notified", |run| run.notified_losses().len() >= run.losses);
        assert_eq!(self.notified_losses().len(), self.losses, "{:?}", self.notified_losses());
        println!("{}: {sign} took {}s: {}", self.name, took.as_secs(), self.report()["integrity"]["reason"]);
    }

    fn expect_no_loss(&mut self, act: &Act) {
        self.await_rows(act.rows);
        std::thread::sleep(WATCHED_FOR);
        self.expect_all_there();
        println!("{}: no sign after: {}", self.name, act.story);
    }

    /// A job has all that was written before its last run began, and any other pipeline all up to now.
    fn expect_all_there(&mut self) {
        self.until("it is proven to have something", |run| run.report()["committed_through"].is_string());
        if self.report()["runs"].is_null() {
            let waited = self.wait("3m");
            assert!(waited.status.success(), "{}{:#}", text(&waited.stderr), self.report());
        }
        assert_eq!(self.signs(), [""; 0], "{:#}", self.report());
    }

    fn acknowledge(&mut self) {
        self.until("no sign stands", |run| {
            run.report()["integrity"]["signs"].as_array().unwrap().iter().all(|sign| sign["standing"] == false)
        });
        let acknowledged = self.command(&["acknowledge"]).output().unwrap();
        assert!(acknowledged.status.success(), "{}", text(&acknowledged.stderr));
        self.until("the alert ends", |run| !run.is_firing());
    }

    fn await_rows(&mut self, rows: [u64; 2]) {
        eventually(rows, || {
            std::thread::sleep(TICK / 2);
            self.pipeline.rows()
        });
    }

    fn until(&mut self, what: &str, is_done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            assert!(start.elapsed() < PROMISE, "FAILED to see that {what}: {:#}", self.report());
            std::thread::sleep(TICK);
        }
    }

    fn wait(&self, timeout: &str) -> Output {
        self.command(&["wait", "--timeout", timeout, "--pipeline"]).output().unwrap()
    }

    /// One that takes the pipeline's name last.
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = lagline();
        command.env("LAGLINE_AGENT", self.pipeline.agent().url("")).args(arguments);
        command.arg(self.report()["name"].as_str().unwrap());
        command
    }

    /// The trouble that came before a loss is an outage of its own.
    fn notified_losses(&self) -> Vec<String> {
        let all = self.pager.notifications(self.report()["name"].as_str());
        all.into_iter()
            .filter(|it| [ALERT, "LaglineSlotLost", "LaglineRecordsLost"].iter().any(|name| it.contains(name)))
            .collect()
    }

    fn is_firing(&self) -> bool {
        self.pager.firing(".*").contains(ALERT)
    }

    fn signs(&self) -> Vec<String> {
        let report = self.report();
        let signs = report["integrity"]["signs"].as_array().into_iter().flatten();
        signs.map(|sign| sign["code"].as_str().unwrap().to_owned()).collect()
    }

    /// On a shared broker the pipeline has the drill's name, and otherwise it is its agent's only one.
    fn report(&self) -> Value {
        let all = self.pipeline.agent().report()["pipelines"].as_array().unwrap().clone();
        let mut report = all.iter().find(|it| it["name"] == self.name).or(all.first()).cloned().unwrap_or_default();
        report.as_object_mut().and_then(|fields| fields.remove("history"));
        report
    }
}
