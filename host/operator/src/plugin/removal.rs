//! Lets a deleted Plugin go: finishes the deletions that came before its own, and takes its finalizer off the rest.

use std::time::Duration;

use tenon_core::Object;
use tokio::time::sleep;

use super::context::Context;
use super::final_cleanup::FinalCleanup;
use super::finalizers::{self, Held, awaits_release};

/// A clean-up that cannot succeed must not keep the Plugin for ever.
const CLEANUP_TRIES: usize = 5;
const RETRY_AFTER: Duration = Duration::from_secs(2);

/// Tries until it is done, and meanwhile says in the Plugin's status what is in the way.
pub async fn release_deleted(context: &Context, plugin: &Object) {
    let name = &*plugin.name;
    for tries_left in (0..CLEANUP_TRIES).rev() {
        context.api.until_up().await;
        let Err(error) = finish_deletions(context, plugin).await else { break };
        tracing::warn!(
            plugin = name,
            error,
            tries_left,
            "cannot clean up after a deleted object, so its children may stay"
        );
        sleep(RETRY_AFTER).await;
    }
    let held = if awaits_release(plugin) { Held::noted_on(plugin) } else { Held::possible_for(plugin) };
    while let Err(error) = finalizers::release(&context.api, &context.discovery, name, &held, &Held::default()).await {
        // With no finalizer to wait for it, the Plugin's permissions may be gone for good.
        if error.is_forbidden() && !awaits_release(plugin) {
            return tracing::error!(plugin = name, %error, "cannot release the objects of a deleted Plugin");
        }
        tracing::warn!(plugin = name, %error, "cannot release the objects of a deleted Plugin yet");
        if let Some(latest) = context.latest(plugin) {
            let message = format!("its objects cannot be released: {error}. Or run `tenon release {name}`");
            // If this fails, the next round writes it.
            let _ = context.status.update(&latest, |draft| draft.release_failed(&message)).await;
        }
        sleep(RETRY_AFTER).await;
        context.api.until_up().await;
    }
}

/// Goes on past a failure, and gives the first one's message.
async fn finish_deletions(context: &Context, plugin: &Object) -> Result<(), String> {
    let (mut deleted, mut ended) = (Vec::new(), Ok(()));
    for part in Held::noted_on(plugin).parts() {
        match finalizers::objects_with_finalizer(&context.api, &context.discovery, part, &plugin.name).await {
            Ok(found) => deleted.extend(found.into_iter().filter(|(_, it)| it.deleting).map(|(target, _)| target)),
            Err(error) => ended = ended.and(Err(error.to_string())),
        }
    }
    if !deleted.is_empty()
        && let Some(cleanup) = FinalCleanup::new(&context.tools, plugin).await
    {
        for target in deleted {
            ended = ended.and(cleanup.run(&target).await.map_err(|fault| fault.message));
        }
    }
    ended
}
