//! What keeps a connector from being seen in full.

use lagline_core::Finding;

use super::binlog::ServerMatch;
use super::connector::WatchedConnector;
use crate::connect::sample::{Coverage, Namesake, SourceHead};

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum ConnectorFinding {
    MetricsMissing,
    PollFailed,
    SkipsUnseen,
    SourceUnmatched,
}

impl WatchedConnector {
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        let of_metrics = (self.sample.lacks_metrics() && !self.is_halted()).then(|| {
            let message = format!("Some of its outages cannot be told from idleness, since {}.", self.blind_spot());
            (ConnectorFinding::MetricsMissing, message)
        });
        let is_unseen = self.sample.is_running() && self.sample.tasks().iter().all(|task| task.skipped.is_none());
        let of_skips = (self.sample.traits.tolerates_errors && is_unseen).then(|| {
            let message = "It is set to skip records that fail, and that leaves no sign here, since lagline does not get \
                Connect's task-error-metrics.";
            (ConnectorFinding::SkipsUnseen, message.to_owned())
        });
        let each = of_metrics.into_iter().chain(of_skips).chain(self.finding_of_source());
        each.map(|(code, message)| Finding::new(code, &self.sample.name, message))
    }

    fn finding_of_source(&self) -> Option<(ConnectorFinding, String)> {
        let (code, why) = match &self.sample.head {
            SourceHead::Unpolled => return None,
            SourceHead::Unread(why) => (ConnectorFinding::PollFailed, format!("its source cannot be polled: {why}")),
            SourceHead::At(_) if self.binlog.server == ServerMatch::Other => (
                ConnectorFinding::SourceUnmatched,
                "it seems to read another server than the one under `sources`".into(),
            ),
            SourceHead::At(_) if self.sample.reader?.binlog_offset.is_none() => {
                (ConnectorFinding::MetricsMissing, "the metrics lack Debezium's BinlogPosition".into())
            }
            SourceHead::At(_) => return None,
        };
        Some((code, format!("Its lag rests on its own metrics alone, since {why}.")))
    }

    pub fn blind_spot(&self) -> &'static str {
        let sample = &self.sample;
        match (sample.coverage, sample.in_flight().is_some(), sample.reader.is_some()) {
            (Coverage::NoMetrics, ..) => "no `metrics` are configured",
            (Coverage::Failed, false, false) => "its worker's metrics cannot be read",
            (Coverage::Partial, false, false) => "its worker is not among those under `metrics`; set `each_worker`",
            (_, false, false) => "the metrics have nothing of it",
            (_, false, true) => "the metrics lack Connect's half, which shows what is in flight",
            _ if sample.namesake != Namesake::None && sample.lacks_reader() => {
                "another connector has its `topic.prefix`, by which Debezium names its metrics; give each its own \
                `custom.metric.tags`"
            }
            _ if sample.lacks_reader() => "the metrics lack Debezium's half, which shows that it is connected",
            _ => "its metrics do not show whether its source has more",
        }
    }
}
