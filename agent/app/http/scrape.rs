//! `GET /metrics`, in the format and the encoding that the scraper prefers.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, VARY};
use axum::http::{HeaderMap, HeaderName};
use axum::response::{IntoResponse, Response};
use lagline_systems::net::access::Caller;
use lagline_systems::util::codec::gzip;

use super::{App, Refusal};
use crate::export::metrics::{exposition, open_metrics};

const CLASSIC: &str = "text/plain; version=0.0.4; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) async fn metrics(
    State(app): State<Arc<App>>,
    Extension(Caller(namespace)): Extension<Caller>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let turn = app.reading.take(namespace.as_deref()).await;
    let view = app.engine.current().await;
    turn.spend(move || {
        // A confined view is made for this answer alone, so its encoding is neither kept nor shared.
        let view = namespace.map(|namespace| Arc::new(view.confined(&namespace))).unwrap_or(view);
        let is_open = prefers_open_metrics(&headers);
        let kind = [(CONTENT_TYPE, if is_open { OPEN_METRICS } else { CLASSIC }), (VARY, "Accept, Accept-Encoding")];
        let encode = || if is_open { open_metrics::encode(&view) } else { exposition::encode(&view) };
        let [plain, gzipped] = &view.exposition[usize::from(is_open)];
        if weight(&headers, ACCEPT_ENCODING, |coding, _| coding == "gzip") <= 0.0 {
            return (kind, plain.get_or_init(|| encode().into()).clone()).into_response();
        }
        let body = gzipped.get_or_init(|| gzip(encode().as_bytes()).into());
        (kind, [(CONTENT_ENCODING, "gzip")], body.clone()).into_response()
    })
    .await
}

fn prefers_open_metrics(headers: &HeaderMap) -> bool {
    let open = weight(headers, ACCEPT, |kind, version| {
        kind == "application/openmetrics-text" && matches!(version, None | Some("1.0.0" | "0.0.1"))
    });
    open > 0.0 && open >= weight(headers, ACCEPT, |kind, _| matches!(kind, "text/plain" | "text/*" | "*/*"))
}

/// The highest weight among a header's offers that fit, by their name and version.
fn weight(headers: &HeaderMap, header: HeaderName, fits: impl Fn(&str, Option<&str>) -> bool) -> f32 {
    let weigh = |offer: &str| {
        let offer = offer.to_ascii_lowercase();
        let parameter = |name| offer.split(';').find_map(|part| part.trim().strip_prefix(name));
        fits(offer.split(';').next()?.trim(), parameter("version="))
            .then(|| parameter("q=").and_then(|weight| weight.parse().ok()).unwrap_or(1.0))
    };
    let values = headers.get_all(header).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).filter_map(weigh).fold(0.0, f32::max)
}

#[test]
fn open_metrics_goes_only_to_those_who_prefer_it() {
    for (accept, expected) in [
        ("application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5,*/*;q=0.1", true),
        ("application/vnd.google.protobuf;q=0.6, Application/OpenMetrics-Text; version=0.0.1; q=0.5", true),
        ("application/openmetrics-text", true),
        ("application/openmetrics-text;version=2.0.0,text/plain;q=0.5", false),
        ("application/openmetrics-text;q=0.4,text/plain;q=0.5", false),
        ("application/openmetrics-text;q=0", false),
        ("text/plain;version=0.0.4;q=1,*/*;q=0.1", false),
        ("*/*", false),
    ] {
        let headers = HeaderMap::from_iter([(ACCEPT, accept.parse().unwrap())]);
        assert_eq!(prefers_open_metrics(&headers), expected, "{accept}");
    }
}
