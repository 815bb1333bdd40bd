//! Whether the API server is there at all.
//!
//! One failed request says little: a webhook or an aggregated API may be at fault. So a failure prompts a probe, and only
//! a failed probe is an outage. During an outage the probe is the only request that is sent, and all runs wait together.

use std::convert::Infallible;
use std::time::Duration;

use tenon_core::{ApiError, ErrorKind};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::backoff::Backoff;

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// The least time between two probes of a server that is up, so that one broken webhook cannot cause a flood of them.
const PROBE_SPACING: Duration = Duration::from_millis(100);
/// How long a server that is starting may refuse the probe. After that its refusals are taken to be meant.
const STARTING: Duration = Duration::from_secs(30);
const WHILE_DOWN: Backoff = Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(1) };

/// The shared knowledge of whether the API server answers.
#[derive(Default)]
pub struct Availability {
    outage: watch::Sender<Option<ApiError>>,
    probe_wanted: Notify,
    probe_ended: Notify,
}

impl Availability {
    /// The error for a request that is not sent, while the server is down.
    pub fn outage(&self) -> Option<ApiError> {
        self.outage.borrow().clone()
    }

    /// Returns once the server is down, with the cause.
    pub async fn until_down(&self) -> ApiError {
        let mut outage = self.outage.subscribe();
        loop {
            if let Some(cause) = outage.borrow_and_update().clone() {
                return cause;
            }
            let _ = outage.changed().await;
        }
    }

    /// Returns once the server is up.
    pub async fn until_up(&self) {
        let _ = self.outage.subscribe().wait_for(Option::is_none).await;
    }

    /// Asks for a probe, and returns once one has ended.
    pub async fn check(&self) {
        let ended = self.probe_ended.notified();
        if self.outage().is_none() {
            self.probe_wanted.notify_one();
            let _ = timeout(PROBE_TIMEOUT + PROBE_SPACING * 2, ended).await;
        }
    }

    /// Makes the probes, for as long as the host runs. `probe` is a cheap request that reaches etcd.
    pub async fn monitor<F: Future<Output = Result<(), ApiError>>>(&self, probe: impl Fn() -> F) -> Infallible {
        let silent = || ApiError::new(ErrorKind::NoAnswer, format!("no answer within {PROBE_TIMEOUT:?}"));
        let probe = async || timeout(PROBE_TIMEOUT, probe()).await.unwrap_or_else(|_| Err(silent()));
        loop {
            self.outage.send_if_modified(|outage| outage.take().is_some());
            self.probe_wanted.notified().await;
            let failure = probe().await.err().filter(is_down);
            let Some(error) = failure else {
                self.probe_ended.notify_waiters();
                sleep(PROBE_SPACING).await;
                continue;
            };
            tracing::warn!(%error, "the API server is down, so all runs wait for it");
            self.outage
                .send_replace(Some(ApiError::new(ErrorKind::NotSent, format!("the API server is down: {error}"))));
            self.probe_ended.notify_waiters();

            let started = Instant::now();
            let mut last_down = started;
            for failures in 0.. {
                sleep(WHILE_DOWN.after(failures)).await;
                match probe().await {
                    Err(error) if is_down(&error) => last_down = Instant::now(),
                    Err(_) if last_down.elapsed() < STARTING => {}
                    _ => break,
                }
            }
            tracing::info!(seconds = started.elapsed().as_secs(), "the API server is back");
        }
    }
}

/// A server that is only busy must not count, since every kind is listed again after an outage.
fn is_down(error: &ApiError) -> bool {
    error.is_outage() && error.kind != ErrorKind::Throttled
}
