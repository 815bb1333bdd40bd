//! What the host does so that children go with their parent, or stay when they should: owner references, orphaning,
//! the deletions that the garbage collector cannot make, and the finalizer that waits for them.

use tenon_core::decide::child::is_retained;
use tenon_core::decide::notice::Notice;
use tenon_core::decide::{change, deletion, parent};
use tenon_core::k8s::write::Cascade;
use tenon_core::plan::Event;
use tenon_core::{Fault, Object, Target};

use super::change::carry_out;
use super::stop::{Halt, Progress};
use super::writer::Writer;
use crate::children::{self, Children, MAY_BE_A_COPY, not_pruned};
use crate::context::Context;
use crate::why::Why;
use crate::{events, requests};

/// Puts the plugin's finalizer on the parent, or takes it off.
pub async fn set_finalizer(writer: &mut Writer<'_>, wanted: bool) -> Progress {
    let changed = writer.set_finalizer(wanted).await;
    changed.map_err(|stop| stop.during(format_args!("change the finalizers of {}", writer.context.target)))
}

/// Puts right each reference to this very parent that names an old version, should not be there, or is missing.
pub async fn repair_owners(writer: &mut Writer<'_>) -> Progress {
    let context = writer.context;
    let family = context.family();
    let is_outdated = |target: &Target, child: &Object| {
        let is_wrong = deletion::owns(context.parent, child) && family.has_outdated_controller(target, child, false);
        !child.deleting && (is_wrong || family.needs_owner_back(target, child))
    };
    let Children { found, mut faults, .. } = children::find(context, &family, is_outdated).await;
    for (target, child) in found {
        let retain = is_retained(&target, &child);
        let reclaim = change::reclaim(&target, child, retain, &family);
        if let Err(stop) = carry_out(writer.because(Why::Bookkeeping), &target, &reclaim, false).await {
            faults.push(stop.during(format_args!("set the owners of {target}")).into_fault()?);
        }
    }
    Fault::join(&faults).map_or(Ok(()), |fault| Err(fault.into()))
}

/// Does for a deleted parent's children what the garbage collector cannot, and then lets the parent go.
///
/// `seen` is how the parent was deleted, if the host saw that.
pub async fn clean_up(writer: &mut Writer<'_>, seen: Option<Cascade>) -> Progress {
    let context = writer.context;
    if parent::keeps_children(context.parent) {
        repair_owners(writer).await?;
        return set_finalizer(writer, false).await;
    }
    // The garbage collector removes the others, but not one that a recreated parent has yet to reclaim.
    let family = context.family();
    let is_ours_to_delete = |target: &Target, child: &Object| {
        !is_retained(target, child) && (!family.can_own(target) || child.controller().is_none())
    };
    let mut children = children::find(context, &family, is_ours_to_delete).await;
    // A kind that cannot be read may have the child which shows that the others should stay.
    if let Some(fault) = Fault::join(&children.faults) {
        return Err(fault.into());
    }
    children.found.retain(|(_, child)| !child.deleting);
    let cascade = parent::cascade(context.parent).or(seen).unwrap_or(Cascade::Background);
    if let Some(fault) = Fault::join(&writer.delete_all(&children.found, cascade).await?) {
        return Err(fault.into());
    }
    let goes_with_parent = |target: &Target, child: &Object| !is_retained(target, child);
    if cascade == Cascade::Foreground && !children::find(context, &family, goes_with_parent).await.found.is_empty() {
        return Ok(());
    }
    events::warn_once(context, not_pruned(&children.unproven, MAY_BE_A_COPY)).await;
    set_finalizer(writer, false).await
}

/// Lets go of a parent that has opted out, once its children have been pruned.
pub async fn release_opted_out(writer: &mut Writer<'_>) -> Progress {
    let context = writer.context;
    if parent::keeps_children(context.parent) {
        repair_owners(writer).await?;
    }
    let deleted = writer.written.iter().filter(|it| it.after.as_ref().is_none_or(|after| after.deleting));
    let deleted: Vec<_> = deleted.map(|written| &written.target).collect();
    if !deleted.is_empty() {
        let message = format!(
            "it is no longer selected, so these were deleted: {}",
            deletion::name_first_few(deleted.into_iter())
        );
        let event = Event { warning: false, cause: Notice::Deselected.because(message) };
        events::send_once(context, &event).await;
    }
    for warning in std::mem::take(&mut writer.warnings) {
        events::warn_once(context, Some(warning)).await;
    }
    set_finalizer(writer, false).await
}

/// Notes on a parent that is being deleted that its children are to stay, if anything shows that and it is not
/// noted yet. That makes the run stale: the next one, on this host or another, needs only the note.
pub async fn store_orphaning(context: &Context<'_>, seen: Option<Cascade>) -> Progress {
    let is_orphaning = match parent::cascade(context.parent).or(seen) {
        _ if parent::has_orphan_annotation(context.parent) => return Ok(()),
        Some(Cascade::Orphan) => true,
        Some(Cascade::Foreground) => false,
        // A second request may ask to orphan, and a broken watch may miss that.
        Some(Cascade::Background) => has_orphaned_child(context).await?,
        None => has_orphaned_child(context).await? || has_only_unreclaimed_children(context).await?,
    };
    if !is_orphaning {
        return Ok(());
    }
    Writer::without_plan(context).annotate_parent(parent::orphan_patch()).await?;
    Err(Halt::Stale)
}

/// Whether a child shows that the parent, which is being deleted, was deleted with `--cascade=orphan`.
async fn has_orphaned_child(context: &Context<'_>) -> Result<bool, Fault> {
    let family = context.family();
    let is_ownable = |target: &Target, child: &Object| {
        family.can_own(target) && family.matches_parent_uid(child) && !is_retained(target, child)
    };
    if !children::find(context, &family, |target, child| family.was_orphaned(target, child)).await.found.is_empty() {
        return Ok(true);
    }
    // The cache may be behind. Kubernetes orphans all children before it removes its sign, so one of them can tell.
    let annotated = children::by_annotation(context, &family, is_ownable).await.found;
    let Some((target, _)) = annotated.iter().find(|(_, child)| child.controller().is_some()) else {
        return Ok(false);
    };
    let fresh = context.cluster().fetch(target).await.map_err(|error| requests::read_failed(target, error))?;
    Ok(fresh.is_some_and(|child| family.was_orphaned(target, &child)))
}

/// Whether the children that could have an owner are all an earlier parent's, and have none. They would look the same
/// after `--cascade=orphan`, so a host that did not see the deletion must keep them.
async fn has_only_unreclaimed_children(context: &Context<'_>) -> Result<bool, Fault> {
    let family = context.family();
    let is_ownable = |target: &Target, child: &Object| family.can_own(target) && !is_retained(target, child);
    let Children { found, faults, .. } = children::by_annotation(context, &family, is_ownable).await;
    if found.is_empty() || found.iter().any(|(_, child)| child.controller().is_some()) {
        return Ok(false);
    }
    // A kind that cannot be read may have a child that still has its owner.
    Fault::join(&faults).map_or(Ok(true), Err)
}
