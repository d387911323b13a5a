//! Writes points in Prometheus's text format.
//!
//! The crate's metric vectors are avoided: they hash label values without a separator, and would merge `("ab", "c")`
//! with `("a", "bc")`.

use lagline_systems::show::PointValue;
use prometheus::TextEncoder;
use prometheus::proto::{self, MetricFamily, MetricType};

use super::point::{Family, MetricPoint, families};
use crate::export::View;
use crate::export::adjustments::Adjustments;

/// One family at a time, so that only one is ever in memory twice.
pub fn encode(view: &View) -> String {
    let mut text = String::new();
    for metric in families() {
        let mut all = Vec::new();
        metric.each_point(view, &mut |point| all.push(series(&point, metric.kind, &view.adjustments)));
        write_family(&metric, all, &mut text);
    }
    text
}

fn write_family(metric: &Family, all: Vec<proto::Metric>, text: &mut String) {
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
    let mut series = proto::Metric::from_label(point.present_labels().map(label_pair).collect());
    match point.value {
        PointValue::Number(value) if kind == MetricType::COUNTER => {
            let mut counter = proto::Counter::default();
            counter.set_value(point.shown(value, adjustments));
            series.set_counter(counter);
        }
        PointValue::Number(value) => {
            let mut gauge = proto::Gauge::default();
            gauge.set_value(value);
            series.set_gauge(gauge);
        }
        PointValue::Histogram(times) => {
            let (shown, mut histogram) = (point.shown_histogram(times, adjustments), proto::Histogram::default());
            histogram.set_sample_count(shown.count);
            histogram.set_sample_sum(shown.sum);
            let buckets = shown.cumulative.into_iter().map(|(bound, count)| {
                let mut bucket = proto::Bucket::default();
                bucket.set_upper_bound(bound);
                bucket.set_cumulative_count(count);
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
