//! The readers of a Kafka Connect worker's metrics.

use lagline_systems::readers::beans::{Beans, JolokiaReply};

/// Reads it as an exporter's text and as Jolokia's reply.
pub fn try_metrics(body: &[u8]) {
    let mut beans = Beans::default();
    beans.read_exposition(&String::from_utf8_lossy(body));
    if let Ok(replies) = serde_json::from_slice::<Vec<JolokiaReply>>(body) {
        beans.read_jolokia(&replies);
    }
    beans.task("shop", 0);
}
