//! The source and the destination of a drill, and the servers and the link that only it has.

use std::path::Path;

use crate::database::{Database, Truth};
use crate::drill::{Captured, Drill, Program, Step};
use crate::servers::Servers;
use crate::support::eventually;
use crate::support::link::Link;
use crate::support::mysql::{Flavor, MySql};
use crate::support::postgres::Postgres;

pub const SINK_FILE: &str = "changes.json";

pub struct Ends {
    pub source: Database,
    pub destination: Database,
    /// The program reaches its source through it, or a JDBC sink its destination. lagline and the test do not.
    link: Option<Link>,
    pub replica: Option<Replica>,
    _standby: Option<Postgres>,
}

pub struct Replica {
    pub server: MySql,
    /// The address of the server that it followed at first.
    pub source_uri: String,
    /// A source that is to become a replica cannot be shared.
    own_source: Option<MySql>,
}

impl Ends {
    pub fn create(drill: &Drill, servers: &Servers, folder: &Path) -> Ends {
        let name = &drill.name;
        let postgres = || Database::create_in(servers.source(drill), name);
        let changes = Database::Changes(folder.join(SINK_FILE));
        match drill.program {
            Program::Native => {
                let [source, destination] = ["source.db", "destination.db"].map(|file| folder.join(file));
                Ends::new(Database::create_file(&source), Database::create_file(&destination))
            }
            Program::Meltano(_) | Program::Subscriber | Program::Subscription | Program::Pgjdbc(_) => {
                Ends::new(postgres(), Database::create_in(&servers.destination, name))
            }
            Program::Standby => {
                let (source, standby) = (postgres(), servers.standby(drill));
                let destination = Database::connect(&standby, name);
                Ends { _standby: Some(standby), ..Ends::new(source, destination) }
            }
            Program::Debezium(_) => Ends::new(postgres(), changes),
            Program::Connector(Captured::MySql) => {
                let server = servers.shared.mysql(Flavor::MySql, drill);
                Ends::new(Database::create_in_mysql(server, name), changes).with_link_to(server.port)
            }
            Program::Connector(Captured::MongoDb) => {
                let server = servers.shared.mongo();
                Ends::new(Database::Mongo(server.clone(), name.clone()), changes).with_link_to(server.port)
            }
            Program::JdbcSink => {
                let server = &servers.destination;
                Ends::new(postgres(), Database::create_in(server, name)).with_link_to(server.port)
            }
            Program::Replica(flavor) => Ends::create_replica(drill, servers, flavor),
        }
    }

    fn create_replica(drill: &Drill, servers: &Servers, flavor: Flavor) -> Ends {
        let server = MySql::start(flavor, &[]);
        let switches_over = drill.planned.iter().any(|step| matches!(step, Step::SwitchOver));
        let own_source = switches_over.then(|| MySql::start(flavor, &[]));
        let followed = own_source.as_ref().unwrap_or_else(|| servers.shared.mysql(flavor, drill));
        let (source, link) = (Database::create_in_mysql(followed, &drill.name), Link::to(followed.port));
        server.follow(link.port);
        let tables = format!("SELECT 1 FROM information_schema.tables WHERE table_schema = '{}'", drill.name);
        eventually(followed.sql(&tables).len(), || server.sql(&tables).len());

        let destination = Database::connect_to_mysql(&server, &drill.name);
        let replica = Replica { server, source_uri: followed.uri("root"), own_source };
        Ends { link: Some(link), replica: Some(replica), ..Ends::new(source, destination) }
    }

    fn new(source: Database, destination: Database) -> Ends {
        Ends { source, destination, link: None, replica: None, _standby: None }
    }

    fn with_link_to(self, port: u16) -> Ends {
        Ends { link: Some(Link::to(port)), ..self }
    }

    pub fn link(&self) -> &Link {
        self.link.as_ref().unwrap()
    }

    pub fn truth(&self) -> Truth {
        Truth::read(&self.source, &self.destination)
    }

    /// Promotes the replica once it has every order, and makes its source follow it.
    pub fn switch_over(&mut self) {
        eventually(true, || self.truth().lag.is_zero());
        let Replica { server, own_source, .. } = self.replica.as_ref().unwrap();
        server.sql("STOP REPLICA; RESET REPLICA ALL");
        own_source.as_ref().unwrap().follow(server.port);
        std::mem::swap(&mut self.source, &mut self.destination);
    }
}
