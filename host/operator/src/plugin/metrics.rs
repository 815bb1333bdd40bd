//! What is measured of each Plugin. It goes with the Plugin, so that names which come and go leave nothing behind.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use tenon_core::spec::{PluginReason, Status};

use crate::outside::HttpMetrics;
use crate::runner::RunMetrics;

/// The measurements of the Plugins that this host serves, by name.
pub type MetricsByPlugin = Mutex<BTreeMap<String, Arc<PluginMetrics>>>;

/// The measurements of one Plugin.
#[derive(Default)]
pub struct PluginMetrics {
    /// Its queue and its runs.
    pub runs: Arc<RunMetrics>,
    /// Its requests to outside services.
    pub http: Arc<HttpMetrics>,
    /// The verdicts on its new revisions, by reason.
    pub swaps: Mutex<BTreeMap<String, Counter>>,
    /// Its latest status.
    pub status: Mutex<Status>,
}

impl PluginMetrics {
    /// Counts one of the Plugin's own Events, if it is the verdict on a new revision.
    pub fn count_swap(&self, reason: PluginReason) {
        use PluginReason::{ApprovalNeeded, InvalidModule, RolledBack, Swapped, TrialFailed};
        if matches!(reason, Swapped | InvalidModule | TrialFailed | ApprovalNeeded | RolledBack) {
            self.swaps.lock().entry(reason.to_string()).or_default().inc();
        }
    }
}
