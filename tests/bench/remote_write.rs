//! Puts samples of the past into a server, by Prometheus's remote write.

use std::collections::BTreeMap;

use prost::Message;

use crate::support::http;
use crate::support::prometheus::Prometheus;

pub type Labels = BTreeMap<String, String>;

#[derive(Message)]
struct WriteRequest {
    #[prost(message, repeated, tag = "1")]
    series: Vec<TimeSeries>,
}

#[derive(Clone, Message)]
struct TimeSeries {
    /// A map is encoded as a list of names and values, in their order.
    #[prost(btree_map = "string, string", tag = "1")]
    labels: Labels,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
}

#[derive(Clone, Message)]
struct Sample {
    #[prost(double, tag = "1")]
    value: f64,
    #[prost(int64, tag = "2")]
    milliseconds: i64,
}

/// Each series has its samples as seconds and values.
pub fn write(store: &Prometheus, series: impl Iterator<Item = (Labels, Vec<(i64, f64)>)>) {
    let sample = |(second, value)| Sample { value, milliseconds: 1000 * second };
    let series = series.map(|(labels, all)| TimeSeries { labels, samples: all.into_iter().map(sample).collect() });
    let mut series = series.filter(|series| !series.samples.is_empty()).peekable();
    while series.peek().is_some() {
        let message = WriteRequest { series: series.by_ref().take(2000).collect() }.encode_to_vec();
        // Snappy, as one literal: the whole length, the tag of a literal with four bytes of length, and that less one.
        let mut body = Vec::new();
        prost::encode_length_delimiter(message.len(), &mut body).unwrap();
        body.push(0xfc);
        body.extend((message.len() as u32 - 1).to_le_bytes());
        body.extend_from_slice(&message);
        let request = http().post(format!("http://{}/api/v1/write", store.address));
        assert_eq!(request.header("Content-Encoding", "snappy").send(body).unwrap().status(), 204);
    }
}
