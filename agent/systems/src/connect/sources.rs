//! Asks the connectors' databases where their binlogs end. One that does not answer holds up none of the others.

use std::time::Duration;

use anyhow::Context;
use futures_util::future::join_all;
use lagline_core::{ErrorClass, Side};

use super::config::SourceRule;
use super::sample::{ConnectorSample, ReaderKind, SourceHead};
use crate::mysql::{BinlogPosition, HeadReader, MySqlUri};
use crate::polling::{PollError, Survey, failure_of, within};
use crate::util::scalar::{Glob, Parsed, Secret};

pub struct Sources(Vec<Source>);

struct Source {
    connectors: Parsed<Glob>,
    address: String,
    reader: HeadReader,
    head: SourceHead,
}

impl Sources {
    pub fn new(rules: &[SourceRule]) -> anyhow::Result<Sources> {
        let each = rules.iter().enumerate();
        let opened = each.map(|(index, rule)| Source::new(rule).with_context(|| format!("sources[{index}]")));
        opened.collect::<anyhow::Result<_>>().map(Sources)
    }

    /// Returns the first failure.
    pub async fn read(&mut self, timeout: Duration) -> anyhow::Result<()> {
        join_all(self.0.iter_mut().map(|source| source.read(timeout))).await.into_iter().collect()
    }

    pub async fn ask_rights(&mut self, survey: &mut Survey) {
        for source in &mut self.0 {
            source.reader.ask_rights(survey).await;
        }
    }

    pub fn head_for(&self, sample: &ConnectorSample) -> SourceHead {
        let source = self.0.iter().find(|source| source.connectors.matches(&sample.name));
        source.filter(|_| sample.traits.kind == ReaderKind::Binlog).map(|it| it.head.clone()).unwrap_or_default()
    }
}

impl Source {
    fn new(rule: &SourceRule) -> anyhow::Result<Source> {
        let uri = Secret::required("uri", &rule.uri, &rule.uri_file)?;
        let uri = MySqlUri::parse(uri.expose())?;
        let (connectors, address) = (rule.name.clone(), uri.address().to_owned());
        Ok(Source { connectors, address, reader: HeadReader::new(uri), head: SourceHead::Unpolled })
    }

    async fn read(&mut self, timeout: Duration) -> anyhow::Result<()> {
        let found = within(timeout, self.position()).await;
        self.head = match &found {
            Ok(position) => SourceHead::At(*position),
            Err(error) => SourceHead::Unread(failure_of(error, Side::Source, &self.address).message),
        };
        found.map(drop).with_context(|| format!("the source at {}", self.address))
    }

    async fn position(&mut self) -> anyhow::Result<BinlogPosition> {
        self.reader
            .read()
            .await?
            .position
            .ok_or_else(|| PollError::new(ErrorClass::Config, "it writes no binlog").into())
    }
}
