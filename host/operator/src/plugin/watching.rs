//! Which of a plugin's open watches it still needs, and which of their failures its status must show.

use std::sync::Arc;

use tenon_core::spec::{PluginReason, Scope, Spec};
use tenon_core::{ApiError, ErrorKind, Kind};

use super::status::Obstacle;
use crate::cache::{Health, Watch};
use crate::kube::Collection;
use crate::kube::discovery::Discovery;
use crate::runner::Access;

/// Whether a revision with this spec would read from a watch on this collection.
fn uses(spec: &Spec, Collection { resource, namespace, .. }: &Collection) -> bool {
    spec.kinds().contains(&Kind::any_version(resource.group(), &resource.kind))
        && match spec.scope_of(resource.group(), &resource.kind).for_kind(resource) {
            Scope::Everywhere => namespace.is_empty(),
            named => named.includes(namespace),
        }
}

/// Lets go of each watch that none of these specs uses, or whose kind is no longer served as it was.
pub async fn close_unused(access: &Access, discovery: &Discovery, specs: &[&Spec]) -> Result<(), ApiError> {
    for watch in access.watches() {
        let resource = watch.resource();
        let kind =
            Kind { version: Some(resource.version().into()), ..Kind::any_version(resource.group(), &resource.kind) };
        let is_used = specs.iter().any(|spec| uses(spec, watch.collection()));
        if !is_used || discovery.resource(&kind).await?.as_ref() != Some(resource) {
            access.close_watch(&watch);
        }
    }
    Ok(())
}

/// A watch that the host has no right to, or a reconciled kind that cannot be listed. Other failures show on the
/// objects whose runs meet them, but objects that cannot be listed have no runs.
///
/// The watches that only a candidate uses are left out, since its trial reports on those.
pub fn first_failure(access: &Access, running: Option<&Spec>, parents: &[Arc<Watch>]) -> Option<Obstacle> {
    let failures = access.watches().into_iter().filter_map(|watch| {
        let is_reconciled = || parents.iter().any(|parent| Arc::ptr_eq(parent, &watch));
        let error = match watch.health() {
            Health::Failed(error) | Health::Interrupted(error) if error.is_forbidden() => error,
            // Discovery is about to say that a kind which is not found is no longer served.
            Health::Failed(error) if error.kind != ErrorKind::NotFound && is_reconciled() => error,
            _ => return None,
        };
        running.is_none_or(|spec| uses(spec, watch.collection())).then(|| (watch.collection().to_string(), error))
    });
    let (collection, error) = failures.min_by(|(one, _), (other, _)| one.cmp(other))?;
    let message = format!("cannot watch {collection}: {error}");
    Some(Obstacle { reason: PluginReason::ReadFailed, message, needs_person: error.is_forbidden() })
}
