//! What one plugin's runner counts.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use tenon_core::decide::status::Verdict;
use tenon_engine::{Ending, Finished, Why};

/// The measurements of one plugin's queue and runs.
pub struct RunMetrics {
    /// The objects that wait for their run.
    pub queue_depth: Gauge,
    /// The runs that have begun and not ended.
    pub under_way: Gauge,
    /// The seconds from a wake to its run.
    pub queue_wait: Histogram,
    /// The guest's seconds in one call.
    pub guest_time: Histogram,
    /// The runs by how they ended, which is one of a closed set.
    pub runs: Mutex<BTreeMap<String, Counter>>,
    /// The writes and sends, in the order of [`Why::ALL`].
    pub writes: [Counter; Why::ALL.len()],
}

impl Default for RunMetrics {
    fn default() -> Self {
        let seconds = || Histogram::new(exponential_buckets(0.0001, 4.0, 10));
        let (queue_depth, under_way, runs, writes) = Default::default();
        Self { queue_depth, under_way, queue_wait: seconds(), guest_time: seconds(), runs, writes }
    }
}

impl RunMetrics {
    /// Takes in one write or send.
    pub fn count_write(&self, why: Why) {
        self.writes[why as usize].inc();
    }

    /// Takes in one run.
    pub fn count_run(&self, finished: &Finished) {
        let reason = match &finished.ending {
            Ending::Judged(Verdict::Host(fault)) => fault.reason.to_string(),
            Ending::Judged(verdict) => verdict.name()[..1].to_uppercase() + &verdict.name()[1..],
            other => format!("{other:?}"),
        };
        self.runs.lock().entry(reason).or_default().inc();
        finished.guest_time.inspect(|time| self.guest_time.observe(time.as_secs_f64()));
    }
}
