//! Finds the live object that a plan's entry names, and what shows whose child it is.

use std::sync::Arc;

use tenon_core::decide::change::{Evidence, Found};
use tenon_core::decide::child::{self, ADOPT_ANNOTATION, APPLIED_ANNOTATION, Family, Ownership, parse_parent_ref};
use tenon_core::k8s::target::group_of;
use tenon_core::names::PLUGIN_LABEL;
use tenon_core::plan::grants::token_refusal;
use tenon_core::plan::intent::{Action, Step};
use tenon_core::{Fault, Kind, Object, Target, spec};

use crate::context::Context;
use crate::record::Record;
use crate::requests::{self, read_failed};

/// The live object, unless it is a token Secret, which no plan may name.
pub async fn reachable(context: &Context<'_>, target: &Target) -> Result<Option<Arc<Object>>, Fault> {
    match context.cluster().get_planned(target).await.map_err(|error| read_failed(target, error))? {
        Some(object) if object.is_token_secret => Err(token_refusal(target)),
        found => Ok(found),
    }
}

/// A target that the guest read is decided on as the guest saw it, however it has changed since.
pub async fn find(
    context: &Context<'_>,
    step: &Step,
    record: &Record,
    family: &Family<'_>,
) -> Result<Option<Found>, Fault> {
    let target = &step.target;
    let current = reachable(context, target).await?;
    let view = record.view_of(target, current.as_ref());
    let was_read = view.is_some();
    let Some(live) = view.unwrap_or(current) else { return Ok(None) };
    let may_take_over = match &step.action {
        Action::Apply(_, options) if !options.if_absent => true,
        Action::Apply(..) | Action::Keep => live.annotations.get(ADOPT_ANNOTATION).is_some(),
        Action::Delete => true,
        Action::Patch(_) => false,
    };
    let has_other_parent = match family.ownership(target, &live) {
        Ownership::Claimed(parent_ref) if may_take_over => {
            Box::pin(is_still_claimed(context, &live, parent_ref)).await?
        }
        _ => false,
    };
    let evidence = evidence(context, step, &live, family).await?;
    Ok(Some(Found { live, was_read, has_other_parent, evidence }))
}

/// Whether the other parent, which `parent_ref` names, still exists.
async fn is_still_claimed(context: &Context<'_>, child: &Object, parent_ref: &str) -> Result<bool, Fault> {
    let cluster = context.cluster();
    let Some((kind, namespace, name)) = parse_parent_ref(parent_ref) else { return Ok(false) };
    let Some(resource) = requests::resource(cluster, &kind).await? else { return Ok(false) };
    let other = resource.target(namespace, name);
    let refusal = match cluster.peek(&other).await {
        // It is read again so that its deletion wakes this object.
        Ok(found) => return Ok(found.is_some() && requests::get(cluster, &other).await?.is_some()),
        Err(error) if error.is_forbidden() => error,
        Err(error) => return Err(read_failed(&other, error)),
    };
    // The right to read that kind goes with its plugin's role, and then nothing looks after the child any more.
    if child.annotations.get(ADOPT_ANNOTATION) == Some(&context.program.plugin.name) {
        return Ok(false);
    }
    let plugins = requests::resource(cluster, &Kind::any_version(group_of(spec::API_VERSION), "Plugin")).await?;
    let its_plugin = plugins.map(|plugins| plugins.target("", child.labels.get(PLUGIN_LABEL).unwrap_or_default()));
    match its_plugin {
        Some(its_plugin) if matches!(cluster.peek(&its_plugin).await, Ok(None)) => Ok(false),
        _ => Err(read_failed(&other, refusal)),
    }
}

/// Whether the host's annotations on an object were made for it, or were copied from another.
async fn evidence(context: &Context<'_>, step: &Step, live: &Object, family: &Family<'_>) -> Result<Evidence, Fault> {
    let target = &step.target;
    if child::is_annotated_for_another_kind(target, live) && live.annotations.get(ADOPT_ANNOTATION).is_some() {
        // A cache keeps no `managedFields` of an object that the host has never written.
        let whole = context.cluster().fetch(target).await.map_err(|error| read_failed(target, error))?;
        let is_copied = whole.is_none_or(|whole| child::was_consent_copied(&whole));
        return Ok(if is_copied { Evidence::Copied } else { Evidence::Proven });
    }
    if family.ownership(target, live) != Ownership::Child
        || family.is_proven(target, live)
        || matches!(&step.action, Action::Apply(object, _) if family.was_applied_from(target, object, live))
    {
        return Ok(Evidence::Proven);
    }
    for kind in context.program.plugin.spec.writable_kinds() {
        let Some(resource) = requests::resource(context.cluster(), &kind).await? else { continue };
        let namesake = resource.target(&target.namespace, &target.name);
        if !family.rights.allows(spec::Access::Read, &namesake) {
            continue;
        }
        let Some(original) = requests::get(context.cluster(), &namesake).await? else { continue };
        // After a restore, children of two kinds may share a name. But they share no fingerprint, and their parent is new.
        if family.ownership(&namesake, &original) == Ownership::Child
            && family.is_proven(&namesake, &original)
            && (family.matches_parent_uid(live)
                || original.annotations.get(APPLIED_ANNOTATION) == live.annotations.get(APPLIED_ANNOTATION))
        {
            return Ok(Evidence::Copied);
        }
    }
    Ok(Evidence::Lacking)
}
