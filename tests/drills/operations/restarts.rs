//! Planned work on the programs of the other drills. Afterwards every row must have arrived.

use super::watch::{RESTART, await_health, begin_in_health, during, expect_no_page};
use crate::database::Database;
use crate::drill::{Drill, SignalName, Writes};
use crate::replicator::Replicator;
use crate::servers::Servers;
use crate::support::eventually;

struct Pipeline {
    drill: Drill,
    replicator: Replicator,
    servers: Servers,
}

impl Pipeline {
    /// The program of the drill that has this name, under load and with lagline's default settings.
    fn start(name: &str) -> Pipeline {
        let mut drill = Drill::all().into_iter().find(|drill| drill.name == name).unwrap();
        drill.settings.clear();
        drill.writes = Writes::Orders;
        let mut servers = Servers::start();
        let replicator = Replicator::prepare(&drill, &servers);
        eventually(true, || replicator.ends.truth().stored > 0);
        servers.watch(&[(&drill, &replicator)]);
        begin_in_health(&servers.agent, &[name], || replicator.ends.source.add_orders(1));
        Pipeline { drill, replicator, servers }
    }

    fn write(&self) {
        self.replicator.ends.source.add_orders(1);
    }

    fn await_recovery(&self) {
        eventually(true, || self.replicator.ends.truth().lag.is_zero());
        await_health(&self.servers.agent, &[&self.drill.name]);
    }

    fn finish(self) {
        expect_no_page(&self.servers.agent, self.servers.pager(), &[&self.drill.name], || self.write());
        self.await_recovery();
    }
}

pub fn process(name: &str) {
    let mut pipeline = Pipeline::start(name);
    pipeline.replicator.signal(&pipeline.drill, &pipeline.servers, SignalName::Term);
    eventually(true, || pipeline.replicator.has_exited());
    during(RESTART, || pipeline.write());
    pipeline.replicator.start(&pipeline.drill, &pipeline.servers);
    pipeline.finish();
}

pub fn subscriber() {
    let mut pipeline = Pipeline::start("subscription_idle");
    pipeline.servers.destination.shut_down();
    during(RESTART, || pipeline.write());
    pipeline.servers.destination.launch();
    pipeline.replicator.ends.destination = Database::connect(&pipeline.servers.destination, &pipeline.drill.name);
    pipeline.await_recovery();

    pipeline.servers.busy_source.shut_down();
    std::thread::sleep(RESTART);
    pipeline.servers.busy_source.launch();
    pipeline.replicator.ends.source = Database::connect(&pipeline.servers.busy_source, &pipeline.drill.name);
    pipeline.finish();
}

pub fn kafka() {
    let mut pipeline = Pipeline::start("debezium_idle");
    let Replicator { ends, kafka: Some((broker, _)), .. } = &mut pipeline.replicator else { panic!("no broker") };
    broker.shut_down();
    ends.source.add_orders(5);
    broker.launch();
    pipeline.await_recovery();

    let Replicator { ends, kafka: Some((_, worker)), .. } = &mut pipeline.replicator else { panic!("no worker") };
    ends.source.add_orders(5);
    worker.restart();
    pipeline.finish();
}

pub fn large_transaction() {
    let pipeline = Pipeline::start("subscription_idle");
    pipeline.replicator.ends.destination.execute(
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.03); RETURN NEW; END';
        CREATE TRIGGER slow BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION slow();
        ALTER TABLE orders ENABLE ALWAYS TRIGGER slow",
    );
    pipeline.replicator.ends.source.add_orders(5000);
    pipeline.finish();
}
