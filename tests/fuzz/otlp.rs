//! The readers of OTLP's requests.

#[allow(dead_code, unused_imports, reason = "shared with the binary")]
#[path = "../../agent/app/input/otlp/mod.rs"]
mod input;

use std::time::Duration;

use lagline_core::{Time, Tracker};

use self::input::{ForgottenLogs, ForwardedLogs, OtlpBatch, OtlpEncoding, OtlpSignal};

/// Reads it as logs and as spans, in either encoding.
pub fn try_request(body: &[u8], tracker: &mut Tracker, now: Time) {
    let (mut logs, mut forgotten) = (ForwardedLogs::default(), ForgottenLogs::default());
    for signal in [OtlpSignal::Logs, OtlpSignal::Traces] {
        for encoding in [OtlpEncoding::Protobuf, OtlpEncoding::Json] {
            if let Ok(delivery) = OtlpBatch::parse(signal, encoding, body, Some("shop"), 0) {
                for piece in delivery.into_pieces(0) {
                    logs.apply(&piece, tracker, &mut forgotten, now, &mut Default::default());
                }
            }
        }
    }
    logs.settle(tracker, &mut forgotten, now.plus(Duration::from_secs(60)), Duration::MAX);
    assert!(tracker.pipelines().all(|id| id.namespace() == Some("shop")), "it wrote outside its namespace");
    rmp_serde::from_slice::<ForwardedLogs>(&rmp_serde::to_vec_named(&logs).unwrap()).unwrap();
}
