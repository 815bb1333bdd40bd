//! Reads back the Events of an earlier host, so that a restart does not repeat them.

use std::collections::HashMap;
use std::time::Duration;

use tenon_core::{ApiError, ErrorKind};
use tenon_engine::{Announced, Origin};
use tokio::time::{sleep, timeout};

use crate::kube::events::{EventRecorder, SentEvent};

/// It is short, since the plugin waits, and can do its work without them.
const PATIENCE: Duration = Duration::from_secs(5);

/// What has been announced about each object, by its uid.
pub type Recalled = HashMap<Box<str>, Announced>;

/// An Event's `action`, by which the host's own are told from the plugin's.
pub fn action(origin: Origin) -> &'static str {
    if origin == Origin::Verdict { "Reconcile" } else { "Report" }
}

/// Whether the Event is the host's, and tells how a run ended.
pub fn is_verdict(sent: &SentEvent) -> bool {
    sent.action == action(Origin::Verdict)
}

/// Gives what was announced, as far as its Events have not expired.
pub async fn recall(recorder: &EventRecorder) -> Result<Recalled, ApiError> {
    let mut last_error = ApiError::new(ErrorKind::NoAnswer, format!("they were not listed within {PATIENCE:?}"));
    let listing = async {
        loop {
            match recorder.sent().await {
                Err(error) if error.is_transient() => last_error = error,
                listed => return listed,
            }
            sleep(PATIENCE / 10).await;
        }
    };
    let Ok(sent) = timeout(PATIENCE, listing).await else { return Err(last_error) };
    let mut recalled = Recalled::new();
    for sent in sent? {
        let origin = if is_verdict(&sent) { Origin::Verdict } else { Origin::Plugin };
        recalled.entry(sent.uid).or_default().note(&sent.event, origin);
    }
    Ok(recalled)
}
