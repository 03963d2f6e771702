//! What Prometheus scrapes, and the log line of each request.

use std::sync::Arc;
use std::sync::atomic::Ordering;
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

use crate::activity::{Activity, Labels, label};
use crate::{ProviderErrors, Service};

const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) struct Metrics {
    registry: Registry,
    jobs: Jobs,
    requests: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram, fn() -> Histogram>,
    places: Gauge,
    unfinished: Gauge,
    store_up: Gauge,
    approvals: Gauge,
    oldest_approval: Gauge,
    provider_errors: Option<Arc<dyn ProviderErrors>>,
    provider_error_counts: Family<Labels, Counter>,
    pub(crate) connections: Gauge,
}

impl Metrics {
    pub(crate) fn new(service: &Service) -> Self {
        let jobs = service.jobs.clone();
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 9));
        let (requests, seconds) = (Family::default(), Family::new_with_constructor(histogram));
        let mut registry = Registry::with_prefix("homing");
        registry.register("http_requests", "Requests answered", requests.clone());
        registry.register("http_request_seconds", "Time until the answer began", seconds.clone());
        let provider_error_counts = Family::default();
        registry.register("provider_errors", "Failed model calls", provider_error_counts.clone());
        let activity = Activity::register(&mut registry);
        jobs.watch_commits(move |tree, events| activity.note(tree, events));
        let mut gauge = |name: &str, help: &str| {
            let gauge = Gauge::default();
            registry.register(name, help, gauge.clone());
            gauge
        };
        let connections = gauge("http_connections", "Open connections");
        let places = gauge("job_places_taken", "How many of max_concurrent_jobs are taken");
        let unfinished = gauge("trees_unfinished", "Unfinished trees in the store");
        let store_up = gauge("store_up", "Whether the store answered this scrape");
        let approvals = gauge("approvals_waiting", "Calls that wait for an approval or a result");
        let oldest_approval = gauge("approvals_oldest_seconds", "How long the oldest has waited");
        let provider_errors = service.provider_errors.clone();
        Self {
            registry,
            jobs,
            requests,
            seconds,
            places,
            unfinished,
            store_up,
            approvals,
            oldest_approval,
            provider_errors,
            provider_error_counts,
            connections,
        }
    }

    fn update_provider_errors(&self) {
        for (provider, kind, count) in self.provider_errors.iter().flat_map(|it| it.counts()) {
            let labels = vec![label("provider", provider), label("kind", kind)];
            let counter = self.provider_error_counts.get_or_create(&labels);
            counter.inner().fetch_max(count, Ordering::Relaxed);
        }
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
    if let Ok((count, oldest)) = metrics.jobs.feed().waiting().await {
        let waited = oldest.map(|since| metrics.jobs.homing().now().since(since));
        metrics.approvals.set(count as i64);
        metrics.oldest_approval.set(waited.unwrap_or_default().as_secs() as i64);
    }
    metrics.update_provider_errors();
    metrics.places.set(metrics.jobs.places_taken() as i64);
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = encode(&mut text, &metrics.registry);
    ([(CONTENT_TYPE, MEDIA_TYPE)], text)
}
