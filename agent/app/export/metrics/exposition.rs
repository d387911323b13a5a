//! Writes points in Prometheus's text format.
//!
//! The crate's metric vectors are avoided: they hash label values without a separator, and would merge `("ab", "c")`
//! with `("a", "bc")`.

use prometheus::TextEncoder;
use prometheus::proto::{self, MetricFamily, MetricType};

use super::catalogue::{OF_AGENT, OF_PIPELINES};
use super::point::{Figure, MetricPoint, each_agent_point, each_pipeline_point};
use crate::export::View;
use crate::export::adjustments::Adjustments;
use crate::show::{Metric, PointValue};

/// One family at a time, so that only one is ever in memory twice.
pub fn encode(view: &View) -> String {
    let mut text = String::new();
    for metric in OF_PIPELINES.iter() {
        let mut all = Vec::new();
        each_pipeline_point(view, metric, &mut |point| all.push(series(&point, metric.kind, &view.adjustments)));
        write_family(metric, all, &mut text);
    }
    for metric in OF_AGENT.iter() {
        let mut all = Vec::new();
        each_agent_point(view, metric, &mut |point| all.push(series(&point, metric.kind, &view.adjustments)));
        write_family(metric, all, &mut text);
    }
    text
}

fn write_family<T>(metric: &Metric<T>, all: Vec<proto::Metric>, text: &mut String) {
    if all.is_empty() {
        return;
    }
    let mut family = MetricFamily::default();
    family.set_name(format!("lagline_{}", metric.name));
    family.set_help(metric.help.to_owned());
    family.set_field_type(metric.kind);
    family.set_metric(all);
    // It fails only on a family without series.
    let _ = TextEncoder::new().encode_utf8(&[family], text);
}

fn series(point: &MetricPoint<'_>, kind: MetricType, adjustments: &Adjustments) -> proto::Metric {
    let labels = point.labels().filter(|(_, value)| !value.is_empty());
    let mut series = proto::Metric::from_label(labels.map(label_pair).collect());
    let adjusted = |figure, value| adjustments.apply(|| point.hash(figure), value);
    match point.value {
        PointValue::Number(value) if kind == MetricType::COUNTER => {
            let mut counter = proto::Counter::default();
            counter.set_value(adjusted(Figure::Value, value));
            series.set_counter(counter);
        }
        PointValue::Number(value) => {
            let mut gauge = proto::Gauge::default();
            gauge.set_value(value);
            series.set_gauge(gauge);
        }
        PointValue::Histogram(times) => {
            let mut histogram = proto::Histogram::default();
            histogram.set_sample_count(adjusted(Figure::Count, times.count() as f64) as u64);
            histogram.set_sample_sum(adjusted(Figure::Sum, times.sum().as_secs_f64()));
            let buckets = times.cumulative().enumerate().map(|(index, (bound, count))| {
                let mut bucket = proto::Bucket::default();
                bucket.set_upper_bound(bound);
                bucket.set_cumulative_count(adjusted(Figure::Bucket(index), count as f64) as u64);
                bucket
            });
            histogram.set_bucket(buckets.collect());
            series.set_histogram(histogram);
        }
    }
    series
}

fn label_pair((name, value): (&str, &str)) -> proto::LabelPair {
    let mut pair = proto::LabelPair::default();
    pair.set_name(name.to_owned());
    pair.set_value(value.to_owned());
    pair
}
