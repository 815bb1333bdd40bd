//! Hands a Plugin from one shard to another, so that two hosts never write for it.
//!
//! `status.lease` names the shard that serves it. That shard clears the field once its runs have ended. Another sets
//! it only when it is clear, or when that shard has no leader.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tenon_core::api::{ApiError, Verb, only_on};
use tenon_core::status::set_condition;
use tenon_core::{Object, json};
use tokio::sync::Notify;

use crate::api;
use crate::host::Host;
use crate::plugin_status::cause;
use crate::store::{Interest, Key};

pub fn served_under(plugin: &Object) -> Option<String> {
    plugin.field("status")["lease"].as_str().map(str::to_owned)
}

async fn note(host: &Host, plugin: &Object, lease: Option<&str>) -> Result<Option<Arc<Object>>, ApiError> {
    let target = api::plugins().target("", &plugin.name);
    let mut status = json!({"lease": lease});
    if lease.is_none() {
        let mut conditions = json::items(&plugin.field("status")["conditions"]).to_vec();
        let moving = cause("Moving", "no host of its new shard has taken it yet");
        for kind in ["Ready", "UpToDate"] {
            set_condition(&mut conditions, kind, None, &moving, plugin.generation, Timestamp::now());
        }
        status["conditions"] = conditions.into();
    }
    let written = host
        .api
        .send(&target, Verb::MergeStatus(only_on(json!({"status": status}), plugin, true)))
        .await?
        .map(Arc::new);
    host.plugins.learn(&target, None, written.clone());
    Ok(written)
}

/// Gives the Plugin once it is this shard's to serve, or `None` if it is gone or is another's.
pub async fn take(host: &Host, name: &str) -> Option<Arc<Object>> {
    let changed = Arc::new(Notify::new());
    let _subscription = host.plugins.subscribe(Interest::Object(Key::new("", name)), changed.clone());
    let attempt = async || {
        // Past the cache: a standby's may be older than the last hand-over.
        let plugin = host.plugins.fetch(&api::plugins().target("", name)).await?.filter(|plugin| host.serves(plugin));
        let Some(plugin) = plugin else { return Ok(None) };
        match served_under(&plugin) {
            Some(lease) if lease == host.lease => return Ok(Some(plugin)),
            Some(other) => tokio::select! {
                outlasted = host.leases.outlast(&other) => outlasted?,
                () = changed.notified() => return Err(ApiError::new(409, "the Plugin has changed")),
            },
            None => {}
        }
        note(host, &plugin, Some(&host.lease)).await
    };
    patiently(name, attempt).await
}

/// Call it only when no run of the Plugin is under way.
pub async fn give_up(host: &Host, name: &str) {
    let attempt = async || match host.plugins.fetch(&api::plugins().target("", name)).await? {
        Some(plugin) if !host.serves(&plugin) && served_under(&plugin).as_ref() == Some(&host.lease) => {
            note(host, &plugin, None).await.map(drop)
        }
        _ => Ok(()),
    };
    patiently(name, attempt).await;
}

async fn patiently<T, F: Future<Output = Result<T, ApiError>>>(plugin: &str, attempt: impl Fn() -> F) -> T {
    loop {
        match attempt().await {
            Ok(done) => return done,
            Err(error) if error.is_mismatch() => tokio::time::sleep(Duration::from_millis(50)).await,
            Err(error) => {
                tracing::warn!(plugin, %error, "cannot note which shard serves the Plugin yet");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}
