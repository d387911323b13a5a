//! Which tables an entry compares, and what their names and the catalogs say of each.

use std::collections::{BTreeMap, BTreeSet};

use lagline_core::PipelineId;

use super::config::TableRule;
use super::pair::Pair;
use super::server::{Engine, Refusal, Server};
use super::subscriptions::{Published, Subscriptions};
use crate::polling::{self, Fate};
use crate::tables::{Dialect, TableName, TableRead};
use crate::util::scalar::Glob;

#[derive(Default)]
pub struct Listing {
    pub tables: Vec<Listed>,
    /// Those that match a glob, and that the pipeline was plainly never meant to carry.
    pub uncarried: Vec<String>,
    /// Those that no rule matches.
    unmatched: Vec<String>,
    /// Every row of every table that the pipeline carries is compared.
    pub is_whole: bool,
}

#[derive(Clone)]
pub struct Listed {
    pub(super) source: TableName,
    pub(super) destination: TableName,
    pub(super) rule: TableRule,
    pub(super) published: Published,
    /// Why it cannot be compared, if that is known already.
    pub(super) obstacle: Option<String>,
    /// If the destination follows the source by position, that is how this table gets its rows.
    pub(super) is_mirrored: bool,
    pub(super) travels_with_heartbeat: bool,
}

/// What both ends say of themselves.
struct Survey {
    at_source: BTreeSet<TableName>,
    at_destination: BTreeSet<TableName>,
    is_one_server: bool,
    /// The two databases have.
    has_one_name: bool,
    subscriptions: Subscriptions,
    published: Option<BTreeMap<TableName, Published>>,
    /// At the destination.
    heartbeat: Option<TableName>,
}

impl Pair {
    pub async fn list(&self) -> Result<Listing, Refusal> {
        let survey = self.survey().await?;
        let mut listing = Listing { is_whole: true, ..Listing::default() };
        for source in &survey.at_source {
            let (rule, destination) = (self.rule(source), self.destination_of(source, &survey.at_destination));
            // Where the pipeline says which tables it carries, a glob asks for no others.
            let is_selective = survey.published.is_some() || self.destination.engine == Engine::PowerSync;
            let is_carried = !is_selective
                || rule.is_some_and(TableRule::is_explicit)
                || survey.is_published(source)
                || survey.at_destination.contains(&destination);
            listing.is_whole &= !is_carried || rule.is_some_and(TableRule::takes_everything);
            match rule {
                Some(rule) if is_carried => listing.tables.push(self.listed(source, destination, rule, &survey).await),
                Some(_) => listing.uncarried.push(source.to_string()),
                None => listing.unmatched.push(source.to_string()),
            }
        }
        refuse_shared_destinations(&mut listing.tables);
        let is_unmatched = |rule: &&TableRule| !survey.at_source.iter().any(|table| table.matches(&rule.tables));
        listing
            .tables
            .extend(self.input.tables.iter().filter(|rule| rule.rows).filter(is_unmatched).map(Listed::unmatched));
        Ok(listing)
    }

    pub(super) fn check_room(&self, count: usize, most_tables: usize) -> Result<(), Refusal> {
        let too_many = format!("more than {most_tables} tables match; raise limits.streams, or match fewer");
        if count > most_tables { Err(self.source.objection(too_many)) } else { Ok(()) }
    }

    async fn survey(&self) -> Result<Survey, Refusal> {
        let (at_source, at_destination) = self.names().await?;
        if at_source.is_empty() {
            return Err(self.source.objection("there is no table that lagline may see; check the database's name"));
        }
        let heartbeat =
            self.input.heartbeat.as_ref().map(|it| self.heartbeat_table(&it.table, &at_source)).transpose()?;
        let own = self.source.call(&(), |store, ()| store.head()).await?;
        let other = self.destination.call(&(), |store, ()| store.head()).await?;
        let subscriptions = Subscriptions::read(&self.source, &self.destination).await?;
        Ok(Survey {
            heartbeat: heartbeat.map(|table| self.destination_of(table, &at_destination)),
            is_one_server: !own.server.is_empty() && own.server == other.server,
            has_one_name: own.database == other.database,
            published: subscriptions.published(&self.source).await?,
            subscriptions,
            at_source,
            at_destination,
        })
    }

    async fn listed(&self, source: &TableName, destination: TableName, rule: &TableRule, survey: &Survey) -> Listed {
        let published = survey.published.as_ref().and_then(|all| all.get(source)).cloned().unwrap_or_default();
        let has_one_name = survey.has_one_name && *source == destination;
        let is_unsubscribed = survey.published.is_some()
            && !survey.is_published(source)
            && survey.subscriptions.feeding(&destination).0.is_empty();
        let obstacle = if survey.is_one_server && has_one_name {
            Some("the source and the destination are the same table")
        } else if published.filters_partitions && rule.source_where.is_none() {
            Some("its partitions are published with row filters; say which rows are carried with `where`")
        } else if is_unsubscribed
            && !rule.is_explicit()
            && is_empty(&self.destination, &destination).await
            && !is_empty(&self.source, source).await
        {
            Some("it is not published, and is empty at the destination; if that is meant, leave it out")
        } else {
            None
        };
        Listed {
            is_mirrored: has_one_name && !survey.is_one_server || self.destination.engine == Engine::PowerSync,
            travels_with_heartbeat: survey
                .heartbeat
                .as_ref()
                .is_some_and(|it| survey.subscriptions.are_in_order(it, &destination)),
            obstacle: obstacle.map(str::to_owned),
            source: source.clone(),
            rule: rule.clone(),
            destination,
            published,
        }
    }
}

impl Listing {
    pub(super) fn survey(&self, pipeline: &PipelineId, most_tables: usize) -> polling::Survey {
        let mut survey = polling::Survey::default();
        for table in self.tables.iter().take(most_tables) {
            let failing = table.obstacle.clone().map(|why| Fate::Failing(pipeline.clone(), why));
            survey.note("table", &table.name(), failing.unwrap_or_else(|| Fate::Watched(pipeline.clone())));
        }
        self.uncarried
            .iter()
            .for_each(|name| survey.note("table", name, Fate::LeftOut("the pipeline does not carry it")));
        self.unmatched.iter().for_each(|name| survey.note("table", name, Fate::UNMATCHED));
        survey
    }
}

impl Listed {
    /// Leaves out the rows that the rule or the publication does.
    pub(super) fn filter(&self, source: &mut TableRead, destination: &mut TableRead) {
        source.filters.extend(self.rule.source_where.clone().into_iter().chain(self.published.filter()));
        destination.filters.extend(self.rule.destination_where.clone());
    }

    /// Stands for the table that a rule was meant for.
    fn unmatched(rule: &TableRule) -> Listed {
        let name = TableName::new("", rule.tables.as_str());
        let obstacle = "the source has no such table that lagline may see; a partition is compared with its root";
        Listed {
            source: name.clone(),
            destination: name,
            rule: rule.clone(),
            published: Published::default(),
            obstacle: Some(obstacle.to_owned()),
            is_mirrored: false,
            travels_with_heartbeat: false,
        }
    }

    pub fn name(&self) -> String {
        self.source.to_string()
    }

    pub fn matches(&self, glob: &Glob) -> bool {
        self.source.matches(glob)
    }

    pub fn compares_rows(&self) -> bool {
        self.rule.rows
    }
}

impl TableRule {
    fn is_explicit(&self) -> bool {
        self.tables.is_literal() || self.into.is_some()
    }

    fn takes_everything(&self) -> bool {
        self.rows && self.source_where.is_none()
    }
}

impl Survey {
    fn is_published(&self, table: &TableName) -> bool {
        self.published.as_ref().is_some_and(|published| published.contains_key(table))
    }
}

async fn is_empty(postgres: &Server, table: &TableName) -> bool {
    let query = format!("SELECT 1 FROM {} LIMIT 1", Dialect::Postgres.table(table));
    postgres.texts::<1>(&query).await.is_ok_and(|rows| rows.is_empty())
}

fn refuse_shared_destinations(tables: &mut [Listed]) {
    let mut sources = BTreeMap::<TableName, usize>::new();
    for table in tables.iter().filter(|table| table.rule.rows) {
        *sources.entry(table.destination.clone()).or_default() += 1;
    }
    for Listed { destination, rule, obstacle, .. } in tables {
        if sources.get(destination) > Some(&1) && rule.destination_where.is_none() {
            *obstacle =
                Some(format!("several tables go into {destination}; give each its `into` or its `destination_where`"));
        }
    }
}
