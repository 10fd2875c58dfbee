//! The monitoring endpoints: `/health`, and `/metrics` in the Prometheus text format.

use std::{fmt, time::Instant};

use axum::{
    Json,
    extract::Request,
    http::header,
    middleware::Next,
    response::{IntoResponse, Response},
};
use prometheus_client::{
    encoding::{EncodeLabelSet, prometheus_text},
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};
use serde_json::json;

use crate::{
    http_error::{HttpError, Result},
    state::SharedState,
};

/// The upper bounds of the request duration buckets, in seconds.
const DURATION_BUCKETS: [f64; 9] = [0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.25, 1.0, 5.0];
/// The API path segments that have their own `route` label.
const API_ROUTES: [&str; 5] = ["search", "similar", "families", "dialogue", "labels"];
// The encoder appends `_total` to the sample names of these counters.

#[derive(Clone, Debug, Eq, Hash, PartialEq, EncodeLabelSet)]
struct RequestLabels {
    route: &'static str,
    status: u16,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq, EncodeLabelSet)]
struct DurationLabels {
    route: &'static str,
}

pub struct Metrics {
    registry: Registry,
    requests: Family<RequestLabels, Counter>,
    durations: Family<DurationLabels, Histogram>,
    snapshot_number: Gauge,
    snapshot_timestamp: Gauge,
    load_failures: Counter,
    label_count: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::default(),
            requests: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(DURATION_BUCKETS)),
            snapshot_number: Gauge::default(),
            snapshot_timestamp: Gauge::default(),
            load_failures: Counter::default(),
            label_count: Gauge::default(),
        };
        let registry = &mut metrics.registry;
        registry.register("guru_http_requests", "HTTP requests served", metrics.requests.clone());
        registry.register(
            "guru_http_request_duration_seconds",
            "HTTP request latency",
            metrics.durations.clone(),
        );
        registry.register(
            "guru_served_snapshot",
            "The number of the snapshot being served",
            metrics.snapshot_number.clone(),
        );
        registry.register(
            "guru_served_snapshot_timestamp_seconds",
            "When the snapshot being served was published",
            metrics.snapshot_timestamp.clone(),
        );
        registry.register(
            "guru_snapshot_load_failures",
            "Failed attempts to load the latest snapshot",
            metrics.load_failures.clone(),
        );
        registry.register(
            "guru_labels",
            "Labels that are neither superseded nor withdrawn",
            metrics.label_count.clone(),
        );
        metrics
    }

    pub fn record_load_failure(&self) {
        self.load_failures.inc();
    }

    fn record_response(&self, route: &'static str, status: u16, seconds: f64) {
        self.requests.get_or_create(&RequestLabels { route, status }).inc();
        self.durations.get_or_create(&DurationLabels { route }).observe(seconds);
    }

    /// Encodes the metrics in the Prometheus text format, version 0.0.4.
    ///
    /// The encoder writes `le="1.0"`, which Prometheus 2 stores as a different series from `le="1"`.
    fn encode_text(&self) -> Result<String, fmt::Error> {
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.registry)?;
        Ok(text.replace(".0\"", "\""))
    }
}

/// Maps `path` to one of a fixed set of `route` labels, which bounds the number of time series.
fn classify_route(path: &str) -> &'static str {
    if let Some(api_path) = path.strip_prefix("/api/") {
        return API_ROUTES
            .into_iter()
            .find(|&route| api_path.split('/').any(|segment| segment == route))
            .unwrap_or("api");
    }
    match path {
        "/health" | "/metrics" => "monitoring",
        _ => "pages",
    }
}

/// Middleware that records the status and duration of each request.
pub async fn record_request(state: SharedState, request: Request, next: Next) -> Response {
    let route = classify_route(request.uri().path());
    let started_at = Instant::now();
    let response = next.run(request).await;
    let seconds = started_at.elapsed().as_secs_f64();
    state.metrics.record_response(route, response.status().as_u16(), seconds);
    response
}

pub async fn get_health(state: SharedState) -> Response {
    let snapshot = state.snapshots.current();
    let body = json!({
        "status": "ok",
        "snapshot": snapshot.number(),
        "created_at": snapshot.manifest().created_at,
    });
    Json(body).into_response()
}

pub async fn get_metrics(state: SharedState) -> Result<Response> {
    let snapshot = state.snapshots.current();
    let metrics = &state.metrics;
    metrics.snapshot_number.set(snapshot.number().cast_signed());
    metrics.snapshot_timestamp.set(snapshot.manifest().created_at.0 / 1_000_000);
    metrics.label_count.set(state.labels.count_labels() as i64);

    let text = metrics.encode_text().map_err(|error| HttpError::internal(&error))?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text).into_response())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encodes_prometheus_text_format() {
        let metrics = Metrics::new();
        metrics.record_response("pages", 200, 0.5);
        let text = metrics.encode_text().unwrap();
        for expected_line in [
            "# TYPE guru_http_requests_total counter",
            r#"guru_http_requests_total{route="pages",status="200"} 1"#,
            r#"guru_http_request_duration_seconds_bucket{route="pages",le="0.001"} 0"#,
            r#"guru_http_request_duration_seconds_bucket{route="pages",le="1"} 1"#,
            r#"guru_http_request_duration_seconds_sum{route="pages"} 0.5"#,
            "# TYPE guru_snapshot_load_failures_total counter",
            "guru_snapshot_load_failures_total 0",
        ] {
            assert!(text.lines().any(|line| line == expected_line), "{expected_line}\n{text}");
        }
    }
}
