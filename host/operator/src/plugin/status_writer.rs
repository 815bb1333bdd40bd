//! The one place that writes a Plugin's status.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use serde_json::json;
use tenon_core::k8s::write::{Verb, with_preconditions};
use tenon_core::spec::{Status, skew};
use tenon_core::{ApiError, ErrorKind, Object};

use super::status::StatusDraft;
use crate::cache::Watch;
use crate::kube::{Api, resources};

/// Changes the status of Plugins, and tells their cache at once.
pub struct StatusWriter {
    api: Api,
    plugins: Arc<Watch>,
    /// Whether the CRD is an older one, which has no place for `status.tried`.
    has_old_crd: AtomicBool,
}

/// A status that is now stored.
pub struct Updated {
    /// The Plugin as it now is.
    pub object: Arc<Object>,
    /// Its status before.
    pub before: Status,
    /// Its status now.
    pub after: Status,
}

impl StatusWriter {
    /// `plugins` is the watch on Plugins.
    pub fn new(api: Api, plugins: Arc<Watch>) -> Self {
        Self { api, plugins, has_old_crd: AtomicBool::new(false) }
    }

    /// Writes only if `change` changes something, and only to this version of the Plugin.
    /// Gives `None` if the Plugin has changed meanwhile. The cache then has the later version.
    pub async fn update(
        &self,
        object: &Arc<Object>,
        change: impl FnOnce(&mut StatusDraft),
    ) -> Result<Option<Updated>, ApiError> {
        let stored = object.field("status");
        let before = skew::read_status(&stored);
        let mut draft = StatusDraft::new(before.clone(), object.generation, Timestamp::now());
        change(&mut draft);
        let after = draft.finish();
        let has_old_crd = self.has_old_crd.load(Ordering::Relaxed);
        if after == before || (has_old_crd && Status { tried: None, ..after.clone() } == before) {
            return Ok(Some(Updated { object: object.clone(), before, after }));
        }

        let target = resources::plugins().target("", &object.name);
        let patch = with_preconditions(json!({"status": skew::status_patch(&stored, &after)}), object, true);
        let written = match self.api.send(&target, Verb::MergeStatus(patch)).await {
            Err(error) if error.is_mismatch() || error.kind == ErrorKind::NotFound => {
                return self.plugins.fetch(&target).await.map(|_| None);
            }
            written => written?.map_or_else(|| object.clone(), Arc::new),
        };
        self.plugins.learn(&target, None, Some(written.clone()));
        if after.tried.is_some() {
            let was_dropped = written.field("status")["tried"].is_null();
            if !self.has_old_crd.swap(was_dropped, Ordering::Relaxed) && was_dropped {
                tracing::warn!(plugin = %target.name, "the Plugin CRD is out of date: apply the one that `tenon crd` prints");
            }
        }
        Ok(Some(Updated { object: written, before, after }))
    }
}
