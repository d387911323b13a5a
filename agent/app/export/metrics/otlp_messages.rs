//! Writes points as OTLP requests, under the names and labels that a scrape gives them.
//!
//! The SDK's `ResourceMetrics` cannot be filled from outside it, so these are opentelemetry-proto's own types.

use std::collections::HashSet;

use lagline_core::{Exemplar, Histogram, Time};
use lagline_systems::show::PointValue;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1 as proto;
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::resource::v1::Resource;
use prometheus::proto::MetricType;
use prost::Message;

use super::point::{Family, Figure, MetricPoint, families};
use crate::export::View;

/// Makes a request of about 150 kB. With the longest names it is still under the 4 MiB that gRPC servers take.
const REQUEST_POINTS: u64 = 1000;
const CUMULATIVE: i32 = proto::AggregationTemporality::Cumulative as i32;
const NO_VALUE: u32 = proto::DataPointFlags::NoRecordedValueMask as u32;

/// Makes requests, and hands each on with the number of its points as soon as it is full.
pub struct MetricRequests<'a> {
    pub resource: &'a [(String, String)],
    pub now: Time,
    pub take: &'a mut dyn FnMut(Vec<u8>, u64),
}

impl MetricRequests<'_> {
    /// Returns how many of the first requests hold what is urgent.
    pub fn values(&mut self, view: &View) -> usize {
        self.write(view, 0, |_| true);
        let mut urgent: u64 = 0;
        families().filter(Family::is_urgent).for_each(|family| family.each_point(view, &mut |_| urgent += 1));
        urgent.div_ceil(REQUEST_POINTS) as usize
    }

    /// Ends the series of `old` that `new` lacks. A store would otherwise show their last values for minutes.
    pub fn endings(&mut self, old: &View, new: Option<&View>) {
        let mut lasting = HashSet::new();
        if let Some(new) = new {
            let note = &mut |point: MetricPoint<'_>| lasting.extend([point.hash(Figure::Value)]);
            families().for_each(|family| family.each_point(new, note));
        }
        self.write(old, NO_VALUE, |point| !lasting.contains(&point.hash(Figure::Value)));
    }

    fn write(&mut self, view: &View, flags: u32, is_wanted: impl Fn(&MetricPoint<'_>) -> bool) {
        let (mut metrics, mut points) = (Vec::<proto::Metric>::new(), 0);
        for family in families().filter(Family::is_urgent).chain(families().filter(|it| !it.is_urgent())) {
            let mut is_open = false;
            family.each_point(view, &mut |point| {
                if !is_wanted(&point) {
                    return;
                }
                if !std::mem::replace(&mut is_open, true) {
                    metrics.push(empty_metric(&family));
                }
                if let Some(data) = metrics.last_mut().and_then(|metric| metric.data.as_mut()) {
                    add_point(data, &point, view, self.now, flags);
                }
                points += 1;
                if points == REQUEST_POINTS {
                    self.finish(std::mem::take(&mut metrics), std::mem::take(&mut points));
                    is_open = false;
                }
            });
        }
        if points > 0 {
            self.finish(metrics, points);
        }
    }

    fn finish(&mut self, metrics: Vec<proto::Metric>, points: u64) {
        let attributes = self.resource.iter().map(|(key, value)| attribute((key, value))).collect();
        let scope = InstrumentationScope {
            name: "lagline".to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            ..Default::default()
        };
        let resource_metrics = vec![proto::ResourceMetrics {
            resource: Some(Resource { attributes, ..Default::default() }),
            scope_metrics: vec![proto::ScopeMetrics { scope: Some(scope), metrics, ..Default::default() }],
            ..Default::default()
        }];
        (self.take)(ExportMetricsServiceRequest { resource_metrics }.encode_to_vec(), points);
    }
}

/// It has no unit, since its name ends in one already and some stores would add another.
fn empty_metric(family: &Family) -> proto::Metric {
    let data = match family.kind {
        MetricType::COUNTER => {
            Data::Sum(proto::Sum { data_points: Vec::new(), aggregation_temporality: CUMULATIVE, is_monotonic: true })
        }
        MetricType::HISTOGRAM => {
            Data::Histogram(proto::Histogram { data_points: Vec::new(), aggregation_temporality: CUMULATIVE })
        }
        _ => Data::Gauge(proto::Gauge::default()),
    };
    let name = format!("lagline_{}", family.name);
    proto::Metric { name, description: family.help.to_owned(), data: Some(data), ..Default::default() }
}

fn add_point(data: &mut Data, point: &MetricPoint<'_>, view: &View, now: Time, flags: u32) {
    let attributes = point.present_labels().map(attribute).collect();
    let start = view.adjustments.starts.get(&point.hash(Figure::Value)).map_or(0, |start| nanos(now.min(*start)));
    match (data, point.value) {
        (
            Data::Sum(proto::Sum { data_points, .. }) | Data::Gauge(proto::Gauge { data_points }),
            PointValue::Number(value),
        ) => data_points.push(proto::NumberDataPoint {
            attributes,
            start_time_unix_nano: start,
            time_unix_nano: nanos(now),
            // A store that ignores the flag would read a missing value as 0, so an ending repeats the last one.
            value: Some(proto::number_data_point::Value::AsDouble(point.shown(value, &view.adjustments))),
            flags,
            ..Default::default()
        }),
        (Data::Histogram(histogram), PointValue::Histogram(times)) => {
            histogram.data_points.push(proto::HistogramDataPoint {
                attributes,
                start_time_unix_nano: start,
                time_unix_nano: nanos(now),
                flags,
                ..distribution(point, times, view)
            });
        }
        _ => {}
    }
}

fn distribution(point: &MetricPoint<'_>, times: &Histogram, view: &View) -> proto::HistogramDataPoint {
    let shown = point.shown_histogram(times, &view.adjustments);
    let mut below = 0;
    let totals = shown.cumulative.iter().map(|(_, total)| *total).chain([shown.count]);
    let bucket_counts: Vec<u64> =
        totals.map(|total| total.saturating_sub(std::mem::replace(&mut below, total))).collect();
    proto::HistogramDataPoint {
        count: shown.count,
        sum: Some(shown.sum),
        explicit_bounds: shown.cumulative.iter().map(|(bound, _)| *bound).collect(),
        exemplars: (0..bucket_counts.len()).filter_map(|bucket| times.exemplar(bucket)).map(exemplar).collect(),
        bucket_counts,
        ..Default::default()
    }
}

fn exemplar(exemplar: &Exemplar) -> proto::Exemplar {
    proto::Exemplar {
        time_unix_nano: nanos(exemplar.time),
        trace_id: exemplar.span.trace().to_be_bytes().into(),
        span_id: exemplar.span.span.to_be_bytes().into(),
        value: Some(proto::exemplar::Value::AsDouble(exemplar.value.as_secs_f64())),
        ..Default::default()
    }
}

fn attribute((key, value): (&str, &str)) -> KeyValue {
    let value = AnyValue { value: Some(any_value::Value::StringValue(value.to_owned())) };
    KeyValue { key: key.to_owned(), value: Some(value), ..Default::default() }
}

fn nanos(time: Time) -> u64 {
    time.nanos().unsigned_abs()
}
