//! Drills that stop, promote or hide the servers themselves. Each has servers, an agent and a Prometheus of its own.

mod cluster;
mod majority;
mod on_call;
mod restarts;
mod watch;

use std::time::Duration;

pub struct Operation {
    pub name: &'static str,
    /// What is done, in the words of the docs.
    pub story: &'static str,
    pub perform: Perform,
}

pub enum Perform {
    /// No alert may fire.
    Planned(fn()),
    /// The alert, and a function that is given its name and says how long it took.
    Outage(&'static str, fn(&str) -> Duration),
}

const fn planned(name: &'static str, story: &'static str, perform: fn()) -> Operation {
    Operation { name, story, perform: Perform::Planned(perform) }
}

const fn outage(name: &'static str, story: &'static str, alert: &'static str, run: fn(&str) -> Duration) -> Operation {
    Operation { name, story, perform: Perform::Outage(alert, run) }
}

#[rustfmt::skip]
pub const OPERATIONS: &[Operation] = &[
    planned("switchover_with_slots", "Three PostgreSQL servers switch over. Each keeps a slot for the other members, as under Patroni.",
        || cluster::switch_over(cluster::Slots::ForEachMember)),
    planned("switchover_without_slots", "The same servers switch over without slots.",
        || cluster::switch_over(cluster::Slots::None)),
    planned("restart_of_cluster", "Each standby is restarted, and then their primary.", cluster::restart_each_member),
    planned("restart_of_subscriber", "A subscriber is restarted, and then its publisher.", restarts::subscriber),
    planned("restart_of_native", "The native consumer is restarted.", || restarts::process("native_healthy")),
    planned("restart_of_pgjdbc", "The pgjdbc consumer is restarted.", || restarts::process("pgjdbc_healthy")),
    planned("restart_of_kafka", "The Kafka broker is restarted, and then the Connect worker that runs Debezium.", restarts::kafka),
    planned("large_transaction", "A subscriber takes two and a half minutes to apply one transaction.", restarts::large_transaction),
    planned("upgrade_of_lagline", "lagline is stopped for 90 seconds under load, and starts again from its saved state.", cluster::upgrade_agent),

    outage("crashed_primary", "The primary of two standbys crashes.", "LaglinePipelineStalled", cluster::crash_primary),
    outage("revoked_grant", "lagline's role loses `pg_read_all_stats`.", "LaglinePipelineUnobserved", cluster::revoke_grant),
    outage("lost_majority", "PowerSync's MongoDB source loses its majority.", "LaglinePipelineStalled", majority::lose),
    outage("hung_agent", "The agent hangs on its state volume.", "LaglineAgentHung", cluster::hang_agent),
    outage("vanished_agent", "The one agent that polls is killed.", "LaglinePollingStopped", cluster::kill_agent),
    outage("muted_outage", "A standby is muted and stalls, and lagline is killed and started again. The mute then ends, which is when the alert is timed from.", "LaglinePipelineStalled", on_call::mute),
    outage("flapping_outage", "A standby stalls four times in one incident, and lagline is killed and started again in between.", "LaglinePipelineStalled", on_call::flap),
    outage("forgotten_standby", "A standby is shut down for good. `lagline forget` then resolves its alerts.", "LaglinePipelineStalled", on_call::forget),
];

impl Operation {
    /// It panics if the drill does not go as written.
    pub fn perform(&self) {
        match self.perform {
            Perform::Planned(perform) => {
                perform();
                println!("{}: nobody was paged", self.name);
            }
            Perform::Outage(alert, perform) => println!("{}: {alert} took {}s", self.name, perform(alert).as_secs()),
        }
    }
}
