//! Finds a parent's children in the cluster.

use std::sync::Arc;

use tenon_core::decide::change;
use tenon_core::decide::child::Family;
use tenon_core::decide::deletion;
use tenon_core::decide::notice::Notice;
use tenon_core::plan::Event;
use tenon_core::spec::Access;
use tenon_core::{ErrorKind, Fault, Kind, Object, Target};

use crate::context::Context;
use crate::requests;

/// Why one of [`Children::unproven`] is left alone.
pub const MAY_BE_A_COPY: &str =
    "it is labelled as a child, but may be someone's copy of one. Delete it if it is unused";

/// A child's name, and the child as it was found.
pub type Child = (Target, Arc<Object>);

/// Some of a parent's children. One kind that cannot be read does not hide those of the others.
#[derive(Default)]
pub struct Children {
    pub found: Vec<Child>,
    /// Those that are annotated as children, but may be copies.
    pub unproven: Vec<Target>,
    pub faults: Vec<Fault>,
    /// Each other namespace in which the parent may have children, and in which RBAC refuses the list. That must not
    /// stop a parent that stays, so these count as `faults` only for one that is leaving.
    pub unseen: Vec<Fault>,
}

/// The wanted children, going by their labels and annotations alone, in every kind that the plugin may write.
/// They may lack their bodies.
pub async fn by_annotation(
    context: &Context<'_>,
    family: &Family<'_>,
    is_wanted: impl Fn(&Target, &Object) -> bool,
) -> Children {
    let mut children = Children::default();
    for kind in context.program.plugin.spec.writable_kinds() {
        let Children { found, faults, unseen, .. } = of_kind(context, family, &kind).await;
        children.unseen.extend(unseen);
        children.found.extend(found);
        children.faults.extend(faults);
    }
    children
        .found
        .retain(|(target, child)| is_wanted(target, child) && change::is_writable_child(target, child, family));
    children
}

/// The objects of one kind that are annotated as children, wherever the plugin may write that kind.
pub async fn of_kind(context: &Context<'_>, family: &Family<'_>, kind: &Kind) -> Children {
    let unread = |error| requests::read_failed(format_args!("the children of the kind {kind}"), error);
    let (cluster, mut children) = (context.cluster(), Children::default());
    let resource = match cluster.resource(kind).await {
        Ok(Some(resource)) => resource,
        Ok(None) => return children,
        Err(error) => return Children { faults: vec![unread(error)], ..children },
    };
    for namespace in family.rights.scope(Access::Write, &resource).parts() {
        match cluster.with_parent(&resource, namespace, family.parent_ref()).await {
            Ok(found) => {
                children.found.extend(found.into_iter().map(|it| (resource.target(&it.namespace, &it.name), it)))
            }
            Err(error)
                if error.kind != ErrorKind::Denied || namespace.is_none_or(|it| it == context.target.namespace) =>
            {
                children.faults.push(unread(error))
            }
            // A namespaced parent gets the finalizer before it gets a child elsewhere.
            Err(_) if context.target.resource.namespaced && !context.has_finalizer(context.parent) => {}
            Err(error) if context.is_leaving() => children.faults.push(unread(error)),
            Err(error) => children.unseen.push(unread(error)),
        }
    }
    children
}

/// The wanted children that cannot be copies, with their bodies.
pub async fn find(
    context: &Context<'_>,
    family: &Family<'_>,
    is_wanted: impl Fn(&Target, &Object) -> bool,
) -> Children {
    let Children { found: annotated, faults, unseen, .. } = by_annotation(context, family, &is_wanted).await;
    let mut children = Children { faults, unseen, ..Children::default() };
    for (target, _) in annotated {
        let still_counts =
            |child: &Arc<Object>| change::is_writable_child(&target, child, family) && is_wanted(&target, child);
        match requests::get(context.cluster(), &target).await.map(|whole| whole.filter(still_counts)) {
            Ok(Some(child)) if family.is_proven(&target, &child) => children.found.push((target, child)),
            Ok(Some(_)) => children.unproven.push(target),
            Ok(None) => {}
            Err(fault) => children.faults.push(fault),
        }
    }
    children
}

/// The Warning that these children stay, or `None` if there are none.
pub fn not_pruned(children: &[Target], why: &str) -> Option<Event> {
    if children.is_empty() {
        return None;
    }
    let message = format!("{} is not pruned: {why}", deletion::name_first_few(children.iter()));
    Some(Notice::NotPruned.warning(message))
}
