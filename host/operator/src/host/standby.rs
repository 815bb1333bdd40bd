//! What a host does while another leads: it compiles the modules that are running, so that taking over finds them in the cache.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tenon_core::spec::{RolloutStatus, Stored, skew};
use tenon_engine::Query;
use tokio::sync::Notify;

use crate::cache::{Interest, Watch};
use crate::leader::Shard;
use crate::modules::RevisionStore;
use crate::rollout::Tools;

/// How soon a revision that could not be read or compiled is tried again.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(60);

/// Follows the shard's Plugins for good. It clears `is_compiling` once it has been through all of them.
pub async fn keep_compiled(
    plugins: &Arc<Watch>,
    shard: &Shard,
    tools: &Tools,
    is_compiling: &AtomicBool,
) -> Infallible {
    let changed = Arc::new(Notify::new());
    let _subscription = plugins.subscribe(Interest::Everything, changed.clone());
    // A Plugin's status changes often, so a digest that has been tried waits for the timer even if it failed.
    let (mut tried, mut failed) = (HashSet::new(), HashSet::new());
    let mut timer = tokio::time::interval_at(tokio::time::Instant::now() + LOOK_AGAIN_AFTER, LOOK_AGAIN_AFTER);
    timer.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        let earlier = std::mem::take(&mut tried);
        for plugin in plugins.peek(|store| store.list(&Query::default())).iter().filter(|plugin| shard.includes(plugin))
        {
            let status = skew::read_status(&plugin.field("status"));
            for entry in
                status.active_entry().cloned().into_iter().chain(status.rollout.as_ref().map(RolloutStatus::entry))
            {
                if !earlier.contains(&entry.digest) && !compile(tools, &plugin.name, &entry).await {
                    failed.insert(entry.digest.clone());
                }
                tried.insert(entry.digest);
            }
        }
        is_compiling.store(false, Ordering::Relaxed);
        tokio::select! {
            () = changed.notified() => {}
            _ = timer.tick() => tried = &tried - &std::mem::take(&mut failed),
        }
    }
}

/// Returns whether it worked.
async fn compile(tools: &Tools, plugin: &str, entry: &Stored) -> bool {
    let Ok((_, wasm)) = RevisionStore::of(&tools.sources, plugin).restore(entry).await else { return false };
    let is_compiled = tools.sandbox.load(wasm).await.is_ok();
    if is_compiled {
        tracing::info!(plugin, revision = entry.revision, "compiled while standing by");
    }
    is_compiled
}
