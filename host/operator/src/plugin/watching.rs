//! Which of a plugin's open watches it still needs, and which of their failures its status must show.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tenon_core::spec::{PluginReason, Scope, Spec};
use tenon_core::{ApiError, ErrorKind, Kind};
use tokio::time::timeout;

use super::status::Obstacle;
use crate::cache::{Health, Watch};
use crate::kube::Collection;
use crate::kube::discovery::Discovery;
use crate::runner::Access;

/// How long a new host waits for its first lists before it writes a status.
const FIRST_LIST_WAIT: Duration = Duration::from_secs(5);

/// Whether a revision that has these scopes would read from a watch on this collection.
fn uses(scopes: &BTreeMap<Kind, Scope>, Collection { resource, namespace, .. }: &Collection) -> bool {
    match scopes.get(&Kind::any_version(resource.group(), &resource.kind)) {
        Some(Scope::Named(names)) if resource.namespaced => names.contains(namespace),
        Some(_) => namespace.is_empty(),
        None => false,
    }
}

/// Lets go of each watch that none of these specs uses, or whose kind is no longer served as it was.
pub async fn close_unused(access: &Access, discovery: &Discovery, specs: &[&Spec]) -> Result<(), ApiError> {
    let scopes: Vec<_> = specs.iter().map(|spec| spec.scopes()).collect();
    for watch in access.watches() {
        let resource = watch.resource();
        let kind =
            Kind { version: Some(resource.version().into()), ..Kind::any_version(resource.group(), &resource.kind) };
        let is_used = scopes.iter().any(|scopes| uses(scopes, watch.collection()));
        if !is_used || discovery.resource(&kind).await?.as_ref() != Some(resource) {
            access.close_watch(&watch);
        }
    }
    Ok(())
}

/// The namespaces that the Plugin names and the cluster lacks. They count as empty, but may be misspelt.
///
/// Only the watches on parents count. The others open at a first read, so a restart would change the answer.
pub fn missing_namespaces(parents: &[Arc<Watch>]) -> Vec<String> {
    let watches = parents.iter().filter(|watch| watch.health() == Health::NoNamespace);
    watches.map(|watch| watch.collection().namespace.clone()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Waits briefly for the first list in each named namespace, so that a restart does not change [`missing_namespaces`].
pub async fn until_namespaces_known(parents: &[Arc<Watch>]) {
    let named = parents.iter().filter(|watch| !watch.collection().namespace.is_empty());
    let _ = timeout(FIRST_LIST_WAIT, join_all(named.map(|watch| watch.synced()))).await;
}

/// Waits briefly for the first answer to each list, so that a restart does not report a failing watch as mended.
pub async fn until_answered(parents: &[Arc<Watch>]) {
    let _ = timeout(FIRST_LIST_WAIT, join_all(parents.iter().map(Watch::is_empty))).await;
}

/// A watch that the host has no right to, or a reconciled kind that cannot be listed. Other failures show on the
/// objects whose runs meet them, but objects that cannot be listed have no runs.
///
/// The watches that only a candidate uses are left out, since its trial reports on those.
pub fn first_failure(access: &Access, running: Option<&Spec>, parents: &[Arc<Watch>]) -> Option<Obstacle> {
    let scopes = running.map(Spec::scopes);
    let failures = access.watches().into_iter().filter_map(|watch| {
        let is_reconciled = || parents.iter().any(|parent| Arc::ptr_eq(parent, &watch));
        let error = match watch.health() {
            Health::Failed(error) | Health::Interrupted(error) if error.is_forbidden() => error,
            // Discovery is about to say that a kind which is not found is no longer served.
            Health::Failed(error) if error.kind != ErrorKind::NotFound && is_reconciled() => error,
            _ => return None,
        };
        scopes
            .as_ref()
            .is_none_or(|scopes| uses(scopes, watch.collection()))
            .then(|| (watch.collection().to_string(), error))
    });
    let (collection, error) = failures.min_by(|(one, _), (other, _)| one.cmp(other))?;
    let message = format!("cannot watch {collection}: {error}");
    Some(Obstacle { reason: PluginReason::ReadFailed, message, needs_person: error.is_forbidden() })
}
