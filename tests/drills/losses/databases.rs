//! Two database servers, which take SQL. Both start with 100 rows in `orders`, and with none in `refunds`.

use super::Pipeline;
use crate::support::agent::Agent;
use crate::support::mysql::{Flavor, MySql};
use crate::support::postgres::Postgres;
use crate::support::{eventually, required};

const TABLES: &str = "CREATE TABLE orders (id int PRIMARY KEY, total int); CREATE TABLE refunds (id int PRIMARY KEY)";
/// A row whose total is 0 has yet to get its update.
const ROWS: &str = "SELECT (SELECT count(*) FROM orders WHERE total > 0) + (SELECT count(*) FROM refunds)";

/// The publication, the subscription and its slot are all named `shop`.
pub struct Subscription {
    agent: Agent,
    publisher: Postgres,
    subscriber: Postgres,
}

impl Subscription {
    /// `release` is the variable that names the folder of its programs.
    pub fn start(release: &str) -> Subscription {
        let [publisher, subscriber] = [(); 2].map(|()| Postgres::start_from(required(release), &["wal_level=logical"]));
        publisher.sql(&format!("{TABLES}; INSERT INTO orders SELECT generate_series(1, 100), 1"));
        publisher.sql("CREATE PUBLICATION shop FOR TABLE orders");
        subscriber.sql(TABLES);
        subscriber.sql(&format!("CREATE SUBSCRIPTION shop CONNECTION '{}' PUBLICATION shop", publisher.dsn()));
        eventually("r".to_owned(), || subscriber.sql("SELECT srsubstate FROM pg_subscription_rel"));
        let servers = format!("[{{dsn: '{}'}}, {{dsn: '{}'}}]", publisher.dsn(), subscriber.dsn());
        Subscription { agent: Agent::start(&format!("inputs: {{postgres: {servers}}}")), publisher, subscriber }
    }
}

impl Pipeline for Subscription {
    fn agent(&self) -> &Agent {
        &self.agent
    }

    fn at_source(&mut self, sql: &str) {
        self.publisher.sql(sql);
    }

    /// `{failed}` stands for the position of the transaction that the subscriber has last failed on, and
    /// `{publisher}` for that server's address.
    fn at_destination(&mut self, sql: &str) {
        let log = self.subscriber.log();
        let failed = log.rsplit_once("finished at ").and_then(|(_, rest)| rest.split_whitespace().next());
        let sql = sql.replace("{failed}", failed.unwrap_or_default());
        self.subscriber.sql(&sql.replace("{publisher}", &self.publisher.dsn()));
    }

    fn rows(&mut self) -> [u64; 2] {
        [&self.publisher, &self.subscriber].map(|server| server.sql(ROWS).parse().unwrap())
    }
}

pub struct Replica {
    agent: Agent,
    source: MySql,
    replica: MySql,
}

impl Replica {
    pub fn start(flavor: Flavor) -> Replica {
        let [source, replica] = [(); 2].map(|()| MySql::start(flavor, &[]));
        let orders: Vec<String> = (1..=100).map(|id| format!("({id}, 1)")).collect();
        source
            .sql(&format!("CREATE DATABASE shop; USE shop; {TABLES}; INSERT INTO orders VALUES {}", orders.join(",")));
        replica.follow(source.port);
        eventually(2, || replica.sql("SELECT 1 FROM information_schema.tables WHERE table_schema = 'shop'").len());
        let replicas = format!("[{{uri: '{}', pipeline: shop}}]", replica.uri("root"));
        let config = format!("inputs: {{mysql: [{{uri: '{}', replicas: {replicas}}}]}}", source.uri("root"));
        Replica { agent: Agent::start(&config), source, replica }
    }
}

impl Pipeline for Replica {
    fn agent(&self) -> &Agent {
        &self.agent
    }

    fn at_source(&mut self, sql: &str) {
        self.source.sql(&format!("USE shop; {sql}"));
    }

    /// `{failed}` stands for the GTID of the transaction that MySQL's applier has failed on.
    fn at_destination(&mut self, sql: &str) {
        let mut sql = format!("USE shop; {sql}");
        if sql.contains("{failed}") {
            let failed =
                "SELECT max(APPLYING_TRANSACTION) FROM performance_schema.replication_applier_status_by_worker";
            sql = sql.replace("{failed}", &mysql_async::from_row::<String>(self.replica.sql(failed).remove(0)));
        }
        self.replica.sql(&sql);
    }

    fn rows(&mut self) -> [u64; 2] {
        [&self.source, &self.replica].map(|it| mysql_async::from_row(it.sql(&format!("USE shop; {ROWS}")).remove(0)))
    }
}
