//! Makes sure that a write which cannot be taken back is still wanted.
//!
//! A run reads from a cache, and may take a minute. Most writes can be put right by the next run. A deletion cannot,
//! and nor can an owner reference to a parent that has gone meanwhile, since the garbage collector acts at once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tenon_core::decide::change::is_writable_child;
use tenon_core::decide::parent;
use tenon_core::plan::delegation;
use tenon_core::spec::Access;
use tenon_core::spec::protected::RBAC;
use tenon_core::{Fault, Kind, Object, Reason, Resource, Target, Version};

use super::stop::Stop;
use crate::children::{self, Child, Children};
use crate::cluster::Query;
use crate::context::Context;
use crate::record::{Read, Record};
use crate::requests;

/// What one run has made sure of so far.
pub struct Confirmation<'a> {
    /// What the plugin read, until that has been seen to be still current.
    record: Option<&'a Record>,
    /// The uids that the run before wanted to delete too. Two runs that agree are enough, or an input that changes
    /// all the time would keep every deletion off.
    wanted_before: HashSet<Box<str>>,
    has_fetched_parent: bool,
}

impl<'a> Confirmation<'a> {
    /// `record` is `None` if the plugin was not called.
    pub fn new(record: Option<&'a Record>, wanted_before: HashSet<Box<str>>) -> Self {
        Self { record, wanted_before, has_fetched_parent: false }
    }

    /// Makes the run stale unless its reasons to delete `live` are still true.
    ///
    /// `parent` is as the run's own writes have left it, and `written` gives their targets.
    pub async fn deletion<'t>(
        &mut self,
        context: &Context<'_>,
        live: &Object,
        parent: &Object,
        written: impl FnOnce() -> HashSet<&'t Target>,
    ) -> Result<(), Stop> {
        if !self.wanted_before.contains(&live.uid)
            && let Some(record) = self.record.take()
            && !is_current(context, record, &written()).await?
        {
            return Err(Stop::Stale);
        }
        // Only the first look of a deleting run goes past the cache.
        let from_cache = std::mem::replace(&mut self.has_fetched_parent, true);
        same_parent(context, parent, from_cache).await?;
        if context.cluster().is_superseded() { Err(Stop::Stale) } else { Ok(()) }
    }
}

/// Makes the run stale unless the parent still exists, and asks for the same as `known` does.
pub async fn same_parent(context: &Context<'_>, known: &Object, from_cache: bool) -> Result<(), Stop> {
    let (cluster, target) = (context.cluster(), context.target);
    let now = if from_cache { cluster.get(target).await } else { cluster.fetch(target).await };
    let has_opted_out = |parent: &Object| context.program.opt_out_rule(&target.resource, parent).is_some();
    let is_same = now
        .map_err(Stop::Refused)?
        .is_some_and(|now| parent::has_same_desired_state(known, &now) && has_opted_out(known) == has_opted_out(&now));
    if is_same { Ok(()) } else { Err(Stop::Stale) }
}

/// Refuses to delete a Role or a ServiceAccount that one of the parent's bindings still names. Whoever took the name
/// next would be bound in its place.
pub async fn unbound(context: &Context<'_>, target: &Target) -> Result<(), Fault> {
    let family = context.family();
    for kind in ["RoleBinding", "ClusterRoleBinding"].map(|kind| Kind::any_version(RBAC, kind)) {
        if !context.program.plugin.spec.writable_kinds().contains(&kind) {
            continue;
        }
        let Children { found, faults, .. } = children::of_kind(context, &family, &kind).await;
        Fault::join(&faults).map_or(Ok(()), Err)?;
        let names_it =
            |(binding, live): &&Child| delegation::binds(live, target) && is_writable_child(binding, live, &family);
        if let Some((binding, _)) = found.iter().find(names_it) {
            let message = format!("cannot delete {target} while {binding} names it: change or delete that first");
            return Err(Reason::WriteFailed.because(message));
        }
    }
    Ok(())
}

/// Whether each read would get the same answer now, apart from this run's own writes.
async fn is_current(context: &Context<'_>, record: &Record, written: &HashSet<&Target>) -> Result<bool, Stop> {
    let cluster = context.cluster();
    let mut skipped = written.clone();
    let parent = Read::Get { target: context.target.clone(), found: Some(context.parent.clone()) };
    for read in record.reads().iter().chain([&parent]) {
        let is_same = match read {
            Read::Get { target, found } if skipped.insert(target) => {
                let now = cluster.fetch(target).await.map_err(Stop::Refused)?;
                now.as_ref().map(|now| &now.version) == found.as_ref().map(|found| &found.version)
            }
            Read::List { resource, query, found, .. } => {
                is_list_current(context, resource, query, found, written).await?
            }
            Read::Get { .. } | Read::Serves { .. } | Read::Http(_) => true,
        };
        if !is_same {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn is_list_current(
    context: &Context<'_>,
    resource: &Arc<Resource>,
    query: &Query,
    found: &[Arc<Object>],
    written: &HashSet<&Target>,
) -> Result<bool, Stop> {
    let rights = context.rights();
    let versions = |objects: &[Arc<Object>]| -> HashMap<Target, Version> {
        let visible = objects.iter().filter(|object| !object.is_token_secret);
        let all = visible.map(|object| (resource.target(&object.namespace, &object.name), object.version.clone()));
        all.filter(|(target, _)| !written.contains(target) && rights.allows(Access::Read, target)).collect()
    };
    let now = requests::list(context.cluster(), rights, resource, query).await.map_err(Stop::Refused)?;
    Ok(versions(&now) == versions(found))
}
