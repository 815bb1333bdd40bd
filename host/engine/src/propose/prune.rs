//! Finds the children that a complete plan no longer names, and which of them may be deleted.

use std::collections::HashSet;

use tenon_core::decide::notice::Notice;
use tenon_core::decide::receipt::SENDING_ANNOTATION;
use tenon_core::decide::{change, deletion, parent};
use tenon_core::plan::Outcome;
use tenon_core::plan::intent::Action;
use tenon_core::{Fault, Kind, Object, Target};

use super::proposal::{Checked, Pruning};
use super::untried;
use crate::children::{self, Children, MAY_BE_A_COPY, not_pruned};
use crate::context::Context;

/// How many of the parent's owners, and of theirs, are read to see that none of them is pruned.
const ANCESTORS_READ: usize = 16;

/// Finds nothing for a partial plan, or for a parent that is being deleted. A parent that has opted out loses all of its
/// children as a deleted one would: once `finalize` is ready, with no limit, and unless it asks to keep them.
pub async fn find(context: &Context<'_>, checked: &Checked) -> Pruning {
    if !checked.intent.outcome.is_complete() || context.parent.deleting {
        return Pruning::default();
    }
    let (family, intent, has_opted_out) = (context.family(), &checked.intent, context.has_opted_out());
    if has_opted_out && (parent::keeps_children(context.parent) || !matches!(intent.outcome, Outcome::Ready(_))) {
        return Pruning::default();
    }
    let spared = intent.steps().filter(|step| !has_opted_out || step.action == Action::Delete);
    let named: HashSet<_> = spared.map(|step| &step.target).chain(intent.owners()).collect();
    // A receipt stays while its send may be under way, so that `finalize` can wait for that.
    let is_dropped = |target: &Target, child: &Object| {
        !named.contains(target)
            && change::is_prunable(target, child, &family)
            // What an earlier object of the same name has left behind is not this one's to lose.
            && (!has_opted_out || family.matches_parent_uid(child))
            && child.annotations.get(SENDING_ANNOTATION).is_none()
    };
    let Children { found, unproven, mut faults, unseen } = children::find(context, &family, is_dropped).await;
    let ancestors = if found.is_empty() { HashSet::new() } else { Box::pin(ancestors(context)).await };
    let (owners, found): (Vec<_>, Vec<_>) = found.into_iter().partition(|(_, child)| ancestors.contains(&child.uid));
    let owners: Vec<_> = owners.into_iter().map(|(target, _)| target).collect();
    let unseen = Fault::join(&unseen);
    let unsearched = unseen.as_ref().map(|fault| Notice::NotPruned.warning(&fault.message));
    let warnings = [
        unsearched,
        not_pruned(&unproven, MAY_BE_A_COPY),
        not_pruned(&owners, "it owns this object, which would go with it"),
    ];

    // With a kind that cannot be read, nobody knows whether the limit is passed.
    let is_uncounted = !has_opted_out && !faults.is_empty() && context.program.plugin.spec.limits.max_prunes.is_some();
    let (unapproved, due): (Vec<_>, Vec<_>) = found
        .into_iter()
        .partition(|(target, _)| untried::needs_approval_to_delete(context, target, checked.uses_untried_grant));
    if !unapproved.is_empty() {
        faults.push(context.program.unapproved(&deletion::name_first_few(unapproved.iter().map(|(target, _)| target))));
    }
    let refusal =
        deletion::check_prunes(&due, intent.steps(), context.parent, &family).err().filter(|_| !has_opted_out);
    let (due, over_limit) = if refusal.is_some() || is_uncounted { (vec![], due) } else { (due, vec![]) };
    faults.extend(refusal);
    Pruning { due, over_limit, warnings: warnings.into_iter().flatten().collect(), faults, unseen }
}

/// The uids of the parent's owners, of their owners, and so on, as far as the host may read them.
async fn ancestors(context: &Context<'_>) -> HashSet<Box<str>> {
    let (mut uids, mut pending) = (HashSet::new(), context.parent.owners());
    while let Some(owner) = pending.pop() {
        if !uids.insert(owner.uid) || uids.len() > ANCESTORS_READ {
            continue;
        }
        if let Ok(kind) = Kind::parse(&owner.api_version, &owner.kind)
            && let Ok(Some(resource)) = context.cluster().resource(&kind).await
            && let Ok(Some(found)) =
                context.cluster().peek(&resource.target(&context.target.namespace, &owner.name)).await
        {
            pending.extend(found.owners());
        }
    }
    uids
}
