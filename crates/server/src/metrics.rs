//! What Prometheus scrapes, and the log line of each request.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use homing_runtime::Jobs;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

pub(crate) struct Metrics {
    registry: Registry,
    jobs: Jobs,
    requests: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram, fn() -> Histogram>,
    places: Gauge,
    unfinished: Gauge,
    store_up: Gauge,
    pub(crate) connections: Gauge,
}

impl Metrics {
    pub(crate) fn new(jobs: Jobs) -> Self {
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 9));
        let (requests, seconds) = (Family::default(), Family::new_with_constructor(histogram));
        let mut registry = Registry::with_prefix("homing");
        registry.register("http_requests", "Requests answered", requests.clone());
        registry.register("http_request_seconds", "Time until the answer began", seconds.clone());
        let mut gauge = |name: &str, help: &str| {
            let gauge = Gauge::default();
            registry.register(name, help, gauge.clone());
            gauge
        };
        let connections = gauge("http_connections", "Open connections");
        let places = gauge("job_places_taken", "How many of max_concurrent_jobs are taken");
        let unfinished = gauge("trees_unfinished", "Unfinished trees in the store");
        let store_up = gauge("store_up", "Whether the store answered this scrape");
        Self { registry, jobs, requests, seconds, places, unfinished, store_up, connections }
    }
}

pub(crate) async fn record(
    State(metrics): State<Arc<Metrics>>,
    request: Request,
    next: Next,
) -> Response {
    // The pattern and not the path, so that callers cannot add series.
    let route = request.extensions().get().map_or("other", MatchedPath::as_str).to_owned();
    let method = request.method().clone();
    let uri = request.uri().clone();
    let began = Instant::now();
    let response = next.run(request).await;
    let status = response.status().as_u16();
    let seconds = began.elapsed().as_secs_f64();
    if response.status().is_server_error() {
        tracing::warn!(%method, path = uri.path(), status, seconds, "request failed");
    } else {
        tracing::debug!(%method, path = uri.path(), status, seconds, "request");
    }
    let method = Some(method.as_str()).filter(|method| ["GET", "POST"].contains(method));
    let mut labels = vec![("method", method.unwrap_or("other").to_owned()), ("route", route)];
    metrics.seconds.get_or_create(&labels).observe(seconds);
    labels.push(("status", status.to_string()));
    metrics.requests.get_or_create(&labels).inc();
    response
}

pub(crate) async fn scrape(State(metrics): State<Arc<Metrics>>) -> impl IntoResponse {
    let unfinished = metrics.jobs.homing().observer().unfinished().await;
    metrics.store_up.set(unfinished.is_ok().into());
    if let Ok(trees) = unfinished {
        metrics.unfinished.set(trees.len() as i64);
    }
    metrics.places.set(metrics.jobs.places_taken() as i64);
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = encode(&mut text, &metrics.registry);
    ([(CONTENT_TYPE, MEDIA_TYPE)], text)
}
