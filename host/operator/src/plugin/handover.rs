//! Takes a Plugin for this shard, and hands it to another. [`Shard`](crate::leader::Shard) gives the rules.

use std::sync::Arc;
use std::time::Duration;

use tenon_core::{ApiError, Object};
use tokio::sync::Notify;

use super::context::Context;
use super::status::StatusDraft;
use crate::cache::{Interest, Key};
use crate::kube::resources;
use crate::leader::served_under;

/// How one try ended, if the API server did not fail.
enum Try<T> {
    Done(T),
    /// The Plugin or the other shard's Lease changed meanwhile.
    Again,
}

/// Gives the Plugin once it is this shard's to serve, or `None` if it is gone or is another's.
pub async fn take(context: &Context, name: &str) -> Option<Arc<Object>> {
    let Context { plugins, shard, elector, status, .. } = context;
    let changed = Arc::new(Notify::new());
    let _subscription = plugins.subscribe(Interest::Object(Key::new("", name)), changed.clone());
    let attempt = async || {
        // A standby's cache may be older than the last hand-over.
        let plugin = plugins.fetch(&resources::plugins().target("", name)).await?;
        let Some(plugin) = plugin.filter(|plugin| shard.includes(plugin)) else { return Ok(Try::Done(None)) };
        if let Some(other) = served_under(&plugin).filter(|lease| *lease != shard.lease) {
            tokio::select! {
                outlasted = elector.outlast(&other) => outlasted?,
                () = changed.notified() => return Ok(Try::Again),
            }
        }
        let updated = status.update(&plugin, |draft| draft.taken(&shard.lease)).await?;
        Ok(updated.map_or(Try::Again, |updated| Try::Done(Some(updated.object))))
    };
    patiently(context, name, attempt).await
}

/// Lets another shard take the Plugin, if it has left this one. Call it only when no run of the Plugin is under way.
pub async fn give_up(context: &Context, name: &str) {
    let attempt = async || {
        let plugin = context.plugins.fetch(&resources::plugins().target("", name)).await?;
        let Some(plugin) = plugin.filter(|plugin| context.shard.must_hand_over(plugin)) else {
            return Ok(Try::Done(()));
        };
        Ok(context.status.update(&plugin, StatusDraft::handed_over).await?.map_or(Try::Again, |_| Try::Done(())))
    };
    patiently(context, name, attempt).await;
}

async fn patiently<T, F: Future<Output = Result<Try<T>, ApiError>>>(
    context: &Context,
    plugin: &str,
    attempt: impl Fn() -> F,
) -> T {
    loop {
        context.api.until_up().await;
        let pause = match attempt().await {
            Ok(Try::Done(done)) => return done,
            Err(error) if !error.is_mismatch() => {
                tracing::warn!(plugin, %error, "cannot note which shard serves the Plugin yet");
                Duration::from_secs(1)
            }
            Ok(Try::Again) | Err(_) => Duration::from_millis(50),
        };
        tokio::time::sleep(pause).await;
    }
}
