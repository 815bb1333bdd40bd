//! Notices when the keys of `spec.verify` change. The host may only get Secrets in its namespace, so it polls.

use std::sync::Arc;
use std::time::Duration;

use tenon_core::{hash, json};
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::source::Sources;

const POLL_INTERVAL: Duration = Duration::from_secs(10);

/// Polls one Secret until it is dropped.
pub struct KeysWatch {
    /// The Secret's name.
    pub secret: String,
    fingerprint: watch::Receiver<Option<String>>,
    _task: AbortOnDropHandle<()>,
}

impl KeysWatch {
    /// `changed` is notified of the first reading, and of each that differs from the one before.
    pub fn start(sources: &Sources, secret: &str, changed: Arc<Notify>) -> Self {
        let (api, target, (latest, fingerprint)) = (sources.api.clone(), sources.secret(secret), watch::channel(None));
        let task = tokio::spawn(async move {
            loop {
                // A failed read says nothing of the keys, and a pull that needs them reports it.
                if let Ok(secret) = api.get(&target).await {
                    let data = secret.map(|secret| json::compact(&secret.field("data"))).unwrap_or_default();
                    let now = Some(hash::digest(data.as_bytes()));
                    if latest.send_replace(now.clone()) != now {
                        changed.notify_one();
                    }
                }
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        });
        Self { secret: secret.into(), fingerprint, _task: AbortOnDropHandle::new(task) }
    }

    /// Stands for the Secret's data, once that has been read.
    pub fn fingerprint(&self) -> Option<String> {
        self.fingerprint.borrow().clone()
    }
}
