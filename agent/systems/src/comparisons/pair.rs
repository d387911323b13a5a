//! The two ends of one entry, and what each calls a table.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use lagline_core::compare::End;

use super::config::{ComparisonInput, TableRule};
use super::server::{Engine, Refusal, Server};
use crate::tables::{Dialect, Shape, TableName};
use crate::util::scalar::Glob;

pub struct Pair {
    pub(super) input: ComparisonInput,
    pub(super) source: Server,
    pub(super) destination: Server,
}

impl Pair {
    /// It connects to nothing.
    pub fn open(input: &ComparisonInput) -> anyhow::Result<Pair> {
        ensure!((1..=100).contains(&input.percent_of_time), "the percent of time must be from 1 to 100");
        let (source, destination) = (
            Server::open(End::Source, input).context("source")?,
            Server::open(End::Destination, input).context("destination")?,
        );
        let is_possible = source.engine != Engine::MongoDb || destination.engine == Engine::PowerSync;
        ensure!(is_possible, "a MongoDB source can be compared only with PowerSync's storage");
        let mut input = input.clone();
        if input.tables.is_empty() {
            input.tables.extend(Glob::everything().into_iter().map(TableRule::new));
        }
        Ok(Pair { input, source, destination })
    }

    pub(super) fn server(&self, end: End) -> &Server {
        if end == End::Source { &self.source } else { &self.destination }
    }

    pub(super) fn heartbeat_table<'a>(
        &self,
        name: &str,
        all: &'a BTreeSet<TableName>,
    ) -> Result<&'a TableName, Refusal> {
        let found = all.iter().find(|it| it.to_string() == name).or_else(|| all.iter().find(|it| it.name == name));
        found.ok_or_else(|| self.source.objection(format!("there is no heartbeat table {name}")))
    }

    /// The tables of the source, and those of the destination.
    pub(super) async fn names(&self) -> Result<(BTreeSet<TableName>, BTreeSet<TableName>), Refusal> {
        let source = self.source.call(&(), |store, ()| store.tables()).await?;
        let destination = self.destination.call(&(), |store, ()| store.tables()).await?;
        Ok((source.into_iter().collect(), destination.into_iter().collect()))
    }

    pub(super) fn rule(&self, table: &TableName) -> Option<&TableRule> {
        self.input.tables.iter().find(|rule| table.matches(&rule.tables))
    }

    pub(super) fn destination_of(&self, source: &TableName, at_destination: &BTreeSet<TableName>) -> TableName {
        let template = self.rule(source).and_then(|rule| rule.into.as_deref()).unwrap_or("{table}");
        let (schema, name) = template.split_once('.').map_or((None, template), |(schema, name)| (Some(schema), name));
        let fill = |text: &str| text.replace("{schema}", &source.schema).replace("{table}", &source.name);
        let mut table = TableName { schema: source.schema.clone(), name: fill(name) };
        // Another engine's database is often loaded into `public`.
        let is_foreign =
            self.destination.engine == Engine::Sql(Dialect::Postgres) && self.source.engine != self.destination.engine;
        let public = (is_foreign && !at_destination.contains(&table)).then(|| "public".to_owned());
        table.schema = schema.map(fill).or(self.destination.home.clone()).or(public).unwrap_or(table.schema);
        table
    }

    /// The source's table, and the destination's.
    pub(super) async fn shapes(&self, source: &TableName, destination: &TableName) -> Result<[Shape; 2], Refusal> {
        let absent = |server: &Server, name| server.objection(format!("there is no table {name} that lagline may see"));
        let own = self.source.call(source, |store, name| store.describe(name, None)).await?;
        let own = own.ok_or_else(|| absent(&self.source, source))?;
        let other =
            self.destination.call(&(destination, &own), |store, (name, own)| store.describe(name, Some(own))).await?;
        Ok([own, other.ok_or_else(|| absent(&self.destination, destination))?])
    }

    pub async fn disconnect(&self) {
        tokio::join!(self.source.disconnect(), self.destination.disconnect());
    }
}
