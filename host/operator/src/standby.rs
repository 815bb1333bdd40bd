//! What a host does while another leads: it compiles the active modules, so that taking over finds them in the cache.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tenon_core::plugin::Status;
use tenon_engine::Query;
use tokio::sync::Notify;

use crate::host::Host;
use crate::store::Interest;

/// For a revision that could not be read.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(60);

pub async fn keep_compiled(host: &Host) -> std::convert::Infallible {
    let changed = Arc::new(Notify::new());
    let _subscription = host.plugins.subscribe(Interest::Everything, changed.clone());
    let mut compiled = HashSet::new();
    loop {
        let earlier = std::mem::take(&mut compiled);
        for plugin in
            host.plugins.peek(|store| store.list(&Query::default())).iter().filter(|plugin| host.serves(plugin))
        {
            let Status { active, history, .. } = serde_json::from_value(plugin.field("status")).unwrap_or_default();
            let Some(stored) = history
                .into_iter()
                .find(|stored| active.as_ref().is_some_and(|active| active.revision == stored.revision))
            else {
                continue;
            };
            if !earlier.contains(&stored.digest) {
                let Ok((_, wasm)) = host.sources.restore(&plugin.name, &stored).await else { continue };
                if host.sandbox.load(wasm).await.is_ok() {
                    tracing::info!(plugin = %plugin.name, revision = stored.revision, "compiled while standing by");
                }
            }
            compiled.insert(stored.digest);
        }
        host.is_warming.store(false, Ordering::Relaxed);
        let _ = tokio::time::timeout(LOOK_AGAIN_AFTER, changed.notified()).await;
    }
}
