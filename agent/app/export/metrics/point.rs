//! One series of a metric, and its value in one view.

use lagline_core::Histogram;
use lagline_core::view::PipelineView;
use lagline_systems::show::{Metric, PointValue, Series};
use prometheus::proto::MetricType;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::alerting::PARTS_WITH_USERS_LABELS;
use super::catalogue::{OF_AGENT, OF_PIPELINES, WITH_USERS_LABELS};
use super::marks::OF_MARKS;
use crate::export::View;
use crate::export::adjustments::Adjustments;
use crate::export::report::{PipelineReport, Report};

pub(super) struct MetricPoint<'a> {
    pub name: &'a str,
    kind: MetricType,
    pub label_names: &'a [&'a str],
    pub pipeline: Option<&'a PipelineView>,
    /// In the order of the metric's own labels. Those at the end may be left off.
    pub label_values: &'a [&'a str],
    pub value: PointValue<'a>,
}

/// One number of a point. A counter has only the first, and a histogram has the others.
#[derive(Clone, Copy)]
pub(super) enum Figure {
    Value,
    Count,
    Sum,
    Bucket(usize),
}

type Visit<'a> = dyn FnMut(MetricPoint<'_>) + 'a;

/// A metric of the catalogue, whatever it is read from.
pub(super) struct Family {
    pub name: &'static str,
    pub kind: MetricType,
    pub help: &'static str,
    metric: FamilyOf,
}

enum FamilyOf {
    Pipelines(&'static Metric<PipelineReport>),
    Marks(&'static Metric<Report>),
    Agent(&'static Metric<View>),
}

/// A histogram as every format shows it.
pub(super) struct ShownHistogram {
    pub count: u64,
    pub sum: f64,
    /// Each upper bound, with the observations at or under it.
    pub cumulative: Vec<(f64, u64)>,
}

pub(super) fn families() -> impl Iterator<Item = Family> {
    fn family<T>(of: &Metric<T>, metric: FamilyOf) -> Family {
        Family { name: of.name, kind: of.kind, help: of.help, metric }
    }
    let of_pipelines = OF_PIPELINES.iter().map(|metric| family(metric, FamilyOf::Pipelines(metric)));
    let of_marks = OF_MARKS.iter().map(|metric| family(metric, FamilyOf::Marks(metric)));
    of_pipelines.chain(of_marks).chain(OF_AGENT.iter().map(|metric| family(metric, FamilyOf::Agent(metric))))
}

/// Visits the points whose values only rise: those of counters and histograms.
pub(super) fn each_rising_point(view: &View, visit: &mut Visit<'_>) {
    families().filter(|family| family.kind != MetricType::GAUGE).for_each(|family| family.each_point(view, visit));
}

impl Family {
    /// Whether it is about the agent's own health, or a pipeline's status, lag or failure.
    pub fn is_urgent(&self) -> bool {
        const PAGED_ON: [&str; 8] =
            ["pipeline_", "status_", "lag_", "cause", "last_", "slot_status", "connector_failed", "oplog_lost"];
        !matches!(self.metric, FamilyOf::Pipelines(_)) || PAGED_ON.iter().any(|start| self.name.starts_with(start))
    }

    pub fn each_point(&self, view: &View, visit: &mut Visit<'_>) {
        // They say whether the scrape can be believed. The agent's other metrics tell of every namespace.
        const FOR_EVERYONE: [&str; 4] = ["ready", "hung", "epoch", "build_info"];
        match self.metric {
            FamilyOf::Agent(_) if view.is_confined && !FOR_EVERYONE.contains(&self.name) => {}
            FamilyOf::Agent(metric) => each_point(metric, view, None, visit),
            FamilyOf::Marks(metric) => each_point(metric, &view.report, None, visit),
            FamilyOf::Pipelines(metric) => {
                for pipeline in &view.report.pipelines {
                    each_point(metric, pipeline, Some(&pipeline.view), visit);
                }
            }
        }
    }
}

fn each_point<T>(metric: &Metric<T>, from: &T, pipeline: Option<&PipelineView>, visit: &mut Visit<'_>) {
    let Metric { name, kind, labels: label_names, .. } = *metric;
    let mut take = |label_values: &[&str], value: PointValue<'_>| {
        visit(MetricPoint { name, kind, label_names, pipeline, label_values, value });
    };
    (metric.read)(from, &mut Series(&mut take));
}

impl<'a> MetricPoint<'a> {
    /// Names and values, the pipeline's first. An empty value means that the series lacks that label.
    pub fn labels(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let of_pipeline = self.pipeline.into_iter().flat_map(|pipeline| {
            [
                ("pipeline", pipeline.name.as_str()),
                ("workload_namespace", pipeline.workload_namespace.as_deref().unwrap_or_default()),
            ]
        });
        let of_user = self
            .pipeline
            .filter(|_| [WITH_USERS_LABELS, PARTS_WITH_USERS_LABELS].contains(&self.name))
            .into_iter()
            .flat_map(|it| &it.labels);
        let of_metric = self.label_names.iter().copied().zip(self.label_values.iter().copied());
        of_pipeline.chain(of_metric).chain(of_user.map(|(name, value)| (name.as_str(), value.as_str())))
    }

    pub fn present_labels(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.labels().filter(|(_, value)| !value.is_empty())
    }

    /// Its number as every format shows it.
    pub fn shown(&self, value: f64, adjustments: &Adjustments) -> f64 {
        if self.kind == MetricType::GAUGE { value } else { adjustments.apply(|| self.hash(Figure::Value), value) }
    }

    pub fn shown_histogram(&self, times: &Histogram, adjustments: &Adjustments) -> ShownHistogram {
        let adjusted = |figure, value| adjustments.apply(|| self.hash(figure), value);
        let bucket = |(index, (bound, count)): (usize, (f64, u64))| {
            (bound, adjusted(Figure::Bucket(index), count as f64) as u64)
        };
        ShownHistogram {
            count: adjusted(Figure::Count, times.count() as f64) as u64,
            sum: adjusted(Figure::Sum, times.sum().as_secs_f64()),
            cumulative: times.cumulative().enumerate().map(bucket).collect(),
        }
    }

    pub fn each_figure(&self, mut visit: impl FnMut(Figure, f64)) {
        match self.value {
            PointValue::Number(value) => visit(Figure::Value, value),
            PointValue::Histogram(times) => {
                visit(Figure::Count, times.count() as f64);
                visit(Figure::Sum, times.sum().as_secs_f64());
                for (index, (_, count)) in times.cumulative().enumerate() {
                    visit(Figure::Bucket(index), count as f64);
                }
            }
        }
    }

    /// Names one figure of this series. Saved state holds these hashes, so they must never change.
    pub fn hash(&self, figure: Figure) -> u64 {
        let seed = match figure {
            Figure::Value | Figure::Count => 0,
            Figure::Sum => 1,
            Figure::Bucket(index) => 2 + index as u64,
        };
        let of_name = xxh3_64_with_seed(self.name.as_bytes(), seed);
        self.labels().fold(of_name, |hash, (_, value)| xxh3_64_with_seed(value.as_bytes(), hash))
    }
}
