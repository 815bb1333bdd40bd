//! Single requests to the cluster that several stages of a run make, and the wording of a read that failed.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::Value;
use tenon_core::decide::change::Update;
use tenon_core::decide::child::without_block_owner_deletion;
use tenon_core::decide::defaults;
use tenon_core::decide::prepare::Apply;
use tenon_core::k8s::write::{Verb, Write};
use tenon_core::plan::grants::Rights;
use tenon_core::spec::Access;
use tenon_core::{ApiError, ErrorKind, Fault, Kind, Object, Reason, Resource, Target, json};

use crate::cluster::{Cluster, Query};
use crate::context::Context;

/// The fault for a read that got no answer, so that nobody takes the failure for absence.
pub fn read_failed(subject: impl std::fmt::Display, error: ApiError) -> Fault {
    Reason::ReadFailed.because(format!("cannot read {subject}: {error}. It is tried again"))
}

/// [`Cluster::get`], with a failure as the fault of a run.
pub async fn get(cluster: &dyn Cluster, target: &Target) -> Result<Option<Arc<Object>>, Fault> {
    cluster.get(target).await.map_err(|error| read_failed(target, error))
}

/// [`Cluster::resource`], with a failure as the fault of a run.
pub async fn resource(cluster: &dyn Cluster, kind: &Kind) -> Result<Option<Arc<Resource>>, Fault> {
    cluster.resource(kind).await.map_err(|error| read_failed(format_args!("whether {kind} is served"), error))
}

/// [`Cluster::list`] for a plugin. A list of every namespace is made only in those that the grants can reach.
pub async fn list(
    cluster: &dyn Cluster,
    rights: Rights<'_>,
    resource: &Arc<Resource>,
    query: &Query,
) -> Result<Vec<Arc<Object>>, ApiError> {
    if query.namespace.is_some() {
        return cluster.list(resource, query).await;
    }
    let mut found = Vec::new();
    for namespace in rights.scope(Access::Read, resource).parts() {
        found.extend(cluster.list(resource, &Query { namespace: namespace.map(Into::into), ..query.clone() }).await?);
    }
    Ok(found)
}

/// Sends one write. Where admission refuses `blockOwnerDeletion`, the owner reference goes without it.
pub async fn send(context: &Context<'_>, write: &Write) -> Result<Option<Arc<Object>>, ApiError> {
    let (cluster, manager) = (context.cluster(), &context.program.manager);
    let may_block = || names_owner(&write.verb, context.parent) || matches!(write.verb, Verb::Create(_));
    let error = match cluster.write(manager, write).await {
        Err(error) if error.refuses_block_owner_deletion() && may_block() => error,
        answer => return answer,
    };
    if !write.dry_run && !context.program.has_warned_of_blocking.swap(true, Ordering::Relaxed) {
        tracing::warn!(
            plugin = context.program.plugin.name,
            child = %write.target,
            %error,
            "a foreground deletion will not wait for this child. Check that the host has the role of `tenon rbac`"
        );
    }
    let mut again = write.clone();
    if let Verb::Apply(body) | Verb::Merge(body) | Verb::Create(body) = &mut again.verb {
        *body = without_block_owner_deletion(body.take());
    }
    cluster.write(manager, &again).await
}

/// Asks what the server would make of a write, and changes nothing.
pub async fn dry_run(context: &Context<'_>, target: &Target, verb: Verb) -> Result<Option<Arc<Object>>, ApiError> {
    send(context, &Write { target: target.clone(), verb, dry_run: true }).await
}

/// Whether the write gives its object an owner reference to `owner`.
pub fn names_owner(verb: &Verb, owner: &Object) -> bool {
    let (Verb::Apply(body) | Verb::Merge(body)) = verb else { return false };
    json::items(&body["metadata"]["ownerReferences"]).iter().any(|reference| reference["uid"] == *owner.uid)
}

/// The path of the replica count in objects of this kind, if they have one.
pub async fn replicas_path(context: &Context<'_>, resource: &Resource) -> Result<Option<String>, ApiError> {
    match resource.is_built_in() {
        true => Ok(defaults::replicas_of(resource).map(str::to_owned)),
        false => context.cluster().replicas_path(resource).await,
    }
}

/// The apply that brings this version of a child in line with the plan.
pub fn apply_of<'a>(
    context: &Context<'a>,
    target: &'a Target,
    update: &'a Update,
    live: &'a Object,
    replicas: Option<&'a str>,
) -> Apply<'a> {
    Apply { resource: &target.resource, manager: &context.program.manager, child: &update.child, live, replicas }
}

/// Whether the update was refused for an immutable field, and the same object would be accepted as a new one.
/// A CRD's rules use their author's words, so for those only the second half can be asked.
pub async fn recreating_cures(context: &Context<'_>, target: &Target, child: &Value, refusal: &ApiError) -> bool {
    if refusal.kind != ErrorKind::Invalid || (target.resource.is_built_in() && !refusal.is_immutable_field()) {
        return false;
    }
    is_valid_as_new(context, target, child).await
}

/// Whether a dry run of a create is refused only because the object, or something that it uses, already exists.
pub async fn is_valid_as_new(context: &Context<'_>, target: &Target, child: &Value) -> bool {
    dry_run(context, target, Verb::Create(child.clone())).await.is_err_and(|error| error.is_only_a_collision())
}
