//! What Prometheus reads. No label's value comes from a client.

use std::time::Duration;

use axum::http::StatusCode;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

pub const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    seconds: Family<Labels<1>, Histogram>,
    pub queued_requests: Gauge,
    pub queued_bytes: Gauge,
    pub abandoned: Counter,
    pub batch_sentences: Histogram,
    pub cache_hits: Counter,
    pub cache_sentences: Gauge,
    pub device_failed: Gauge,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("emend");
        let all = &mut registry;
        let durations: fn() -> Histogram = || Histogram::new(exponential_buckets(0.004, 2.0, 18));
        let durations = Family::new_with_constructor(durations);
        let sizes = Histogram::new(exponential_buckets(1.0, 2.0, 12));
        let (counter, gauge) = (Counter::default, Gauge::default);
        Self {
            requests: add(all, "requests", "Requests answered", Family::default()),
            seconds: add(all, "request_duration_seconds", "Time to an answer", durations),
            queued_requests: add(all, "queued_requests", "Texts waiting or in progress", gauge()),
            queued_bytes: add(all, "queued_bytes", "The length of those texts", gauge()),
            abandoned: add(all, "abandoned_requests", "Texts dropped unfinished", counter()),
            batch_sentences: add(all, "batch_sentences", "Sentences run together", sizes),
            cache_hits: add(all, "cache_hits", "Sentences answered from the cache", counter()),
            cache_sentences: add(all, "cache_sentences", "Sentences in the cache", gauge()),
            device_failed: add(all, "device_failed", "1 after a device fault", gauge()),
            registry,
        }
    }

    pub fn count_request(&self, route: &str, status: StatusCode, time: Duration) {
        let route = ("route", route.to_owned());
        self.requests.get_or_create(&[route.clone(), ("status", status.as_str().to_owned())]).inc();
        self.seconds.get_or_create(&[route]).observe(time.as_secs_f64());
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }
}
