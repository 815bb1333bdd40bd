//! What is counted of one plugin's requests to outside services.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use tenon_core::plan::request::Purpose;

/// The measurements of one plugin's endpoints.
#[derive(Default)]
pub struct HttpMetrics {
    /// By the endpoint's name, from its first use on.
    pub endpoints: Mutex<BTreeMap<String, Arc<EndpointMetrics>>>,
    /// The size of the cached replies.
    pub cache_bytes: Gauge,
    /// The replies that the cache had no room for.
    pub uncached: Counter,
}

/// The measurements of one endpoint.
pub struct EndpointMetrics {
    /// The requests by purpose and status. The status is 0 if no answer came.
    pub requests: Mutex<BTreeMap<(Purpose, u16), Counter>>,
    /// The seconds that a request took.
    pub duration: Histogram,
    /// The reads that needed no request of their own.
    pub cache_hits: Counter,
}

impl HttpMetrics {
    pub(super) fn of(&self, endpoint: &str) -> Arc<EndpointMetrics> {
        let new = || {
            let duration = Histogram::new(exponential_buckets(0.001, 4.0, 9));
            Arc::new(EndpointMetrics { requests: Mutex::default(), duration, cache_hits: Counter::default() })
        };
        self.endpoints.lock().entry(endpoint.into()).or_insert_with(new).clone()
    }
}
