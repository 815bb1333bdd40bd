//! Takes a Plugin's finalizer off the objects of the kinds and namespaces that its running revision no longer has.

use tenon_core::spec::{PluginReason, Reconciles, Scope};
use tenon_core::{ApiError, Object};

use super::context::Context;
use super::finalizers::{self, Held};
use super::status::Obstacle;
use crate::runner::Runner;

/// What is left to do about one Plugin's earlier assignments.
#[derive(Default)]
pub struct Dropped {
    /// Where those ran. `kubectl replace` wipes the note on the Plugin, so these places are searched once as well.
    outgoing: Held,
    /// Whether runs that began under one of them may still be under way.
    may_have_runs: bool,
}

impl Dropped {
    /// Notes that the runner has been given another assignment in place of one with these entries.
    pub fn replace(&mut self, outgoing: &[Reconciles]) {
        outgoing.iter().for_each(|rule| self.outgoing.add(rule.any_version(), rule.scope()));
        self.may_have_runs = true;
    }

    /// Releases all that is outside `reconciles`.
    pub async fn release(
        &mut self,
        context: &Context,
        runner: &Runner,
        plugin: &Object,
        reconciles: &[Reconciles],
    ) -> Result<(), ApiError> {
        let (Context { api, discovery, .. }, kept) = (context, kept_by(context, reconciles).await?);
        let (mut outgoing, noted) = (std::mem::take(&mut self.outgoing), Held::noted_on(plugin));
        outgoing.0.retain(|kind, _| kept.0.contains_key(kind));
        if [&outgoing, &noted].iter().all(|held| held.is_within(&kept)) {
            return Ok(());
        }
        // A run that began under an earlier assignment could otherwise put the finalizer back.
        if std::mem::take(&mut self.may_have_runs) {
            runner.outlast_earlier_runs().await;
        }
        if !outgoing.is_within(&kept)
            && let Err(error) = finalizers::release(api, discovery, &plugin.name, &outgoing, &kept).await
        {
            tracing::warn!(plugin = %plugin.name, %error, "cannot look for finalizers in the namespaces that were dropped");
        }
        finalizers::release(api, discovery, &plugin.name, &noted, &kept).await.map(drop)
    }
}

/// Whether the Plugin still holds objects that a revision with these entries does not reconcile.
pub async fn is_pending(context: &Context, plugin: &Object, reconciles: &[Reconciles]) -> bool {
    kept_by(context, reconciles).await.is_ok_and(|kept| !Held::noted_on(plugin).is_within(&kept))
}

/// What the status says of a release that failed, unless the cause will pass by itself.
pub fn obstacle(plugin: &str, error: &ApiError) -> Option<Obstacle> {
    let message = format!(
        "objects that it no longer reconciles may still have its finalizer: {error}. Or run `tenon release {plugin}`"
    );
    (!error.is_outage() && !error.is_mismatch()).then_some(Obstacle {
        reason: PluginReason::ReleaseFailed,
        message,
        needs_person: true,
    })
}

async fn kept_by(context: &Context, reconciles: &[Reconciles]) -> Result<Held, ApiError> {
    let mut kept = Held::default();
    for rule in reconciles {
        let mut scope = rule.scope();
        if scope != Scope::Everywhere {
            scope = context
                .discovery
                .resource(&rule.any_version())
                .await?
                .map_or(Scope::Everywhere, |it| scope.for_kind(&it));
        }
        kept.add(rule.any_version(), scope);
    }
    Ok(kept)
}
