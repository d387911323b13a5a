//! An OTLP receiver that answers as it is told to, over HTTP and gRPC, with or without TLS.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{HeaderMap, Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use tokio_rustls::TlsAcceptor;

const REASON: &str = "the stated reason";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reply {
    Accept,
    Reject(i64),
    /// An HTTP or gRPC status, and the seconds of `Retry-After`.
    Fail(u16, Option<u32>),
}

pub struct Received {
    pub at: Instant,
    pub headers: HeaderMap,
    pub reply: Reply,
    pub request: ExportTraceServiceRequest,
}

#[derive(Default)]
pub struct State {
    pub script: VecDeque<Reply>,
    /// How long each answer takes, as with a distant collector.
    pub delay: Duration,
    pub received: Vec<Received>,
    /// The metrics that it took.
    pub pushes: Vec<ExportMetricsServiceRequest>,
}

pub struct Collector {
    pub port: u16,
    pub state: Arc<Mutex<State>>,
    _runtime: tokio::sync::oneshot::Sender<()>,
}

impl Collector {
    pub fn start(script: &[Reply]) -> Collector {
        Collector::start_at(super::free_port(), script, None)
    }

    pub fn start_at(port: u16, script: &[Reply], tls: Option<TlsAcceptor>) -> Collector {
        let state = Arc::new(Mutex::new(State { script: script.iter().copied().collect(), ..State::default() }));
        let listener = std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let ((alive, dropped), shared) = (tokio::sync::oneshot::channel(), state.clone());
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                tokio::spawn(accept(tokio::net::TcpListener::from_std(listener).unwrap(), tls, shared));
                let _ = dropped.await;
            })
        });
        Collector { port, state, _runtime: alive }
    }

    /// The spans that it took, each with its Resource's `service.name`.
    pub fn spans(&self) -> Vec<(String, Span)> {
        let state = self.state.lock().unwrap();
        let taken = state.received.iter().filter(|received| !matches!(received.reply, Reply::Fail(..)));
        let mut spans = Vec::new();
        for resource in taken.flat_map(|received| &received.request.resource_spans) {
            let service = attribute(&resource.resource.as_ref().unwrap().attributes, "service.name").unwrap();
            for scope in &resource.scope_spans {
                assert_eq!(scope.scope.as_ref().unwrap().name, "lagline");
                spans.extend(scope.spans.iter().map(|span| (service.clone(), span.clone())));
            }
        }
        spans
    }
}

pub fn attribute(attributes: &[KeyValue], key: &str) -> Option<String> {
    Some(match attributes.iter().find(|attribute| attribute.key == key)?.value.clone()?.value? {
        any_value::Value::StringValue(text) => text,
        any_value::Value::IntValue(number) => number.to_string(),
        other => format!("{other:?}"),
    })
}

async fn accept(listener: tokio::net::TcpListener, tls: Option<TlsAcceptor>, state: Arc<Mutex<State>>) {
    while let Ok((stream, _)) = listener.accept().await {
        let (tls, state) = (tls.clone(), state.clone());
        tokio::spawn(async move {
            let service = hyper::service::service_fn(move |request| answer(request, state.clone()));
            let server = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
            match tls {
                Some(tls) => server.serve_connection(TokioIo::new(tls.accept(stream).await?), service).await,
                None => server.serve_connection(TokioIo::new(stream), service).await,
            }
        });
    }
}

type Body = http_body_util::combinators::BoxBody<Bytes, std::convert::Infallible>;

async fn answer(request: Request<hyper::body::Incoming>, state: Arc<Mutex<State>>) -> hyper::Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let (grpc, is_metrics) = match head.uri.path() {
        "/v1/traces" => (false, false),
        "/v1/metrics" => (false, true),
        "/opentelemetry.proto.collector.trace.v1.TraceService/Export" => (true, false),
        "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export" => (true, true),
        other => panic!("{other}"),
    };
    let mut message = body.collect().await?.to_bytes()[if grpc { 5 } else { 0 }..].to_vec();
    if head.headers.contains_key(if grpc { "grpc-encoding" } else { "content-encoding" }) {
        let zipped = std::mem::take(&mut message);
        flate2::read::GzDecoder::new(&zipped[..]).read_to_end(&mut message).unwrap();
    }
    let delay = state.lock().unwrap().delay;
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
    let mut state = state.lock().unwrap();
    let reply = state.script.pop_front().unwrap_or(Reply::Accept);
    if !is_metrics {
        let request = Message::decode(&message[..]).unwrap();
        state.received.push(Received { at: Instant::now(), headers: head.headers, reply, request });
    } else if !matches!(reply, Reply::Fail(..)) {
        state.pushes.push(Message::decode(&message[..]).unwrap());
    }
    let rejected_spans = match reply {
        Reply::Fail(code, _) if grpc => {
            let response = Response::builder().header("grpc-status", code);
            return Ok(response.header("grpc-message", REASON.replace(' ', "%20")).body(Body::default()).unwrap());
        }
        Reply::Fail(code, after) => {
            let response = after
                .into_iter()
                .fold(Response::builder().status(code), |response, after| response.header("retry-after", after));
            let status = tonic_types::Status { message: REASON.to_owned(), ..Default::default() };
            let body = Full::from(status.encode_to_vec()).boxed();
            return Ok(response.header("content-type", "application/x-protobuf").body(body).unwrap());
        }
        Reply::Reject(spans) => spans,
        Reply::Accept => 0,
    };
    let error_message = if rejected_spans > 0 { REASON } else { "" }.to_owned();
    let partial_success = Some(ExportTracePartialSuccess { rejected_spans, error_message });
    let message = ExportTraceServiceResponse { partial_success }.encode_to_vec();
    if !grpc {
        return Ok(Response::new(Full::from(message).boxed()));
    }
    let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    let trailers = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
    Ok(Response::new(Full::from(framed).with_trailers(async { Some(Ok(trailers)) }).boxed()))
}
