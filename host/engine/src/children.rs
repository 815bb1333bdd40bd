//! Finds a parent's children in the cluster, and which of them a plan prunes.

use std::collections::HashSet;
use std::sync::Arc;

use tenon_core::change::{self, Evidence};
use tenon_core::child::{self, ADOPT_MARK, APPLIED_MARK, Family, Standing, is_retained};
use tenon_core::intent::{Action, Step};
use tenon_core::plan::{Cause, Event};
use tenon_core::plugin::Access;
use tenon_core::{Fault, Kind, Object, Target, deletion};

use crate::reads::{self, Reads};
use crate::{Checked, Run};

const ANCESTORS_READ: usize = 16;
pub const MAY_BE_A_COPY: &str = "it has a child's marks, but may be someone's copy of one. Delete it if it is unused";

pub type Child = (Target, Arc<Object>);

/// Some of a parent's children. One kind that cannot be read does not hide those of the others.
#[derive(Default)]
pub(crate) struct Children {
    pub found: Vec<Child>,
    /// Those that are marked as children, but may be copies.
    pub unproven: Vec<Target>,
    pub faults: Vec<Fault>,
}

/// What becomes of the children that a complete plan no longer names.
#[derive(Default)]
pub struct Pruning {
    pub due: Vec<Child>,
    /// Those that `limits.maxPrunes` holds back.
    pub over_limit: Vec<Child>,
    /// Why some of them stay for good.
    pub(crate) warnings: Vec<Event>,
    /// Why some of them stay for now.
    pub(crate) faults: Vec<Fault>,
}

impl Run {
    /// The wanted ones by their marks alone, in every kind that the plugin may write. They may lack their bodies.
    pub(crate) async fn marked_children(
        &self,
        family: &Family<'_>,
        is_wanted: impl Fn(&Target, &Object) -> bool,
    ) -> Children {
        let mut children = Children::default();
        for kind in self.program.plugin.spec.writable_kinds() {
            let listed = async {
                let Some(resource) = self.cluster.resource(&kind).await? else { return Ok(Vec::new()) };
                let marked = self.cluster.marked(&resource, family.mark()).await?.into_iter();
                Ok(marked.map(|child| (resource.target(&child.namespace, &child.name), child)).collect())
            };
            match listed.await {
                Ok(marked) => children.found.extend(marked),
                Err(error) => {
                    children.faults.push(reads::read_failed(format_args!("the children of the kind {kind}"), error))
                }
            }
        }
        children
            .found
            .retain(|(target, child)| is_wanted(target, child) && change::is_writable_child(target, child, family));
        children
    }

    /// Those that are wanted and cannot be copies, with their bodies.
    pub(crate) async fn children(&self, family: &Family<'_>, is_wanted: impl Fn(&Target, &Object) -> bool) -> Children {
        let Children { found: marked, faults, .. } = self.marked_children(family, &is_wanted).await;
        let mut children = Children { faults, ..Children::default() };
        for (target, _) in marked {
            let still_counts =
                |child: &Arc<Object>| change::is_writable_child(&target, child, family) && is_wanted(&target, child);
            match reads::get(&*self.cluster, &target).await.map(|whole| whole.filter(still_counts)) {
                Ok(Some(child)) if family.is_proven(&target, &child) => children.found.push((target, child)),
                Ok(Some(_)) => children.unproven.push(target),
                Ok(None) => {}
                Err(fault) => children.faults.push(fault),
            }
        }
        children
    }

    pub(crate) async fn evidence(&self, step: &Step, live: &Object, family: &Family<'_>) -> Result<Evidence, Fault> {
        let target = &step.target;
        if child::is_marked_for_another_kind(target, live) && live.marks.get(ADOPT_MARK).is_some() {
            // A cache keeps no `managedFields` of an object that the host has never written.
            let whole = self.cluster.fetch(target).await.map_err(|error| reads::read_failed(target, error))?;
            let is_copied = whole.is_none_or(|whole| child::was_consent_copied(&whole));
            return Ok(if is_copied { Evidence::Copied } else { Evidence::Proven });
        }
        if family.standing(target, live) != Standing::Child
            || family.is_proven(target, live)
            || matches!(&step.action, Action::Apply(object, _) if family.was_applied_from(target, object, live))
        {
            return Ok(Evidence::Proven);
        }
        for kind in self.program.plugin.spec.writable_kinds() {
            let Some(resource) = reads::resource(&*self.cluster, &kind).await? else { continue };
            let namesake = resource.target(&target.namespace, &target.name);
            let Some(original) = reads::get(&*self.cluster, &namesake).await? else { continue };
            // After a restore, children of two kinds may share a name. But they share no fingerprint, and their parent is new.
            if family.standing(&namesake, &original) == Standing::Child
                && family.is_proven(&namesake, &original)
                && (family.has_marked(live) || original.marks.get(APPLIED_MARK) == live.marks.get(APPLIED_MARK))
            {
                return Ok(Evidence::Copied);
            }
        }
        Ok(Evidence::Lacking)
    }

    pub(crate) async fn pruning(&self, checked: &Checked) -> Pruning {
        if !checked.intent.outcome.is_complete() || self.parent.deleting {
            return Pruning::default();
        }
        let (family, intent) = (self.family(), &checked.intent);
        let named: HashSet<_> = intent.steps.iter().map(|step| &step.target).chain(&intent.owners).collect();
        let is_dropped =
            |target: &Target, child: &Object| !named.contains(target) && change::is_prunable(target, child, &family);
        let Children { found, unproven, mut faults } = self.children(&family, is_dropped).await;
        let ancestors = if found.is_empty() { HashSet::new() } else { Box::pin(self.ancestors()).await };
        let (owners, found): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|(_, child)| ancestors.contains(&child.uid));
        let owners: Vec<_> = owners.into_iter().map(|(target, _)| target).collect();
        let warnings =
            [not_pruned(&unproven, MAY_BE_A_COPY), not_pruned(&owners, "it owns this object, which would go with it")];

        // With a kind that cannot be read, nobody knows whether the limit is passed.
        let is_uncounted = !faults.is_empty() && self.program.plugin.spec.limits.max_prunes.is_some();
        let (unapproved, due): (Vec<_>, Vec<_>) = found
            .into_iter()
            .partition(|(target, _)| self.needs_approval_to_delete(target, checked.uses_untried_grant));
        if !unapproved.is_empty() {
            faults.push(self.program.unapproved(&deletion::name_some(unapproved.iter().map(|(target, _)| target))));
        }
        let held = deletion::check_prunes(&due, &intent.steps, &self.parent, &family).err();
        let (due, over_limit) = if held.is_some() || is_uncounted { (vec![], due) } else { (due, vec![]) };
        faults.extend(held);
        Pruning { due, over_limit, warnings: warnings.into_iter().flatten().collect(), faults }
    }

    /// Whether the run read or planned anything under a grant that its revision has had no trial under.
    pub(crate) fn uses_untried_grant(&self, steps: &[Step], reads: &Reads) -> bool {
        let Some(tried) = self.program.tried_rights(&self.target) else { return false };
        steps.iter().any(|step| !tried.allows(step.action.access(), &step.target)) || !reads.are_within(&tried)
    }

    /// A trial sees only what the grants of its time allow, so a later grant must not turn into deletions unasked.
    pub(crate) fn needs_approval_to_delete(&self, target: &Target, uses_untried_grant: bool) -> bool {
        let tried = self.program.tried_rights(&self.target).filter(|_| !self.parent.deleting);
        tried.is_some_and(|tried| uses_untried_grant || !tried.allows(Access::Write, target))
    }

    /// The uids of the parent's owners, of their owners, and so on, as far as the host may read them.
    async fn ancestors(&self) -> HashSet<Box<str>> {
        let (mut uids, mut pending) = (HashSet::new(), self.parent.owners.to_vec());
        while let Some(owner) = pending.pop() {
            if !uids.insert(owner.uid) || uids.len() > ANCESTORS_READ {
                continue;
            }
            if let Ok(kind) = Kind::parse(&owner.api_version, &owner.kind)
                && let Ok(Some(resource)) = self.cluster.resource(&kind).await
                && let Ok(Some(found)) = self.cluster.peek(&resource.target(&self.target.namespace, &owner.name)).await
            {
                pending.extend(found.owners.iter().cloned());
            }
        }
        uids
    }

    /// Whether a child shows that the parent, which is being deleted, was deleted with `--cascade=orphan`.
    pub(crate) async fn has_orphaned_child(&self) -> Result<bool, Fault> {
        let family = self.family();
        let is_ownable = |target: &Target, child: &Object| {
            family.can_own(target) && family.has_marked(child) && !is_retained(target, child)
        };
        if !self.children(&family, |target, child| family.was_orphaned(target, child)).await.found.is_empty() {
            return Ok(true);
        }
        // The cache may be behind. Kubernetes orphans all children before it removes its sign, so one of them can tell.
        let marked = self.marked_children(&family, is_ownable).await.found;
        let Some((target, _)) = marked.iter().find(|(_, child)| child.controller().is_some()) else {
            return Ok(false);
        };
        let fresh = self.cluster.fetch(target).await.map_err(|error| reads::read_failed(target, error))?;
        Ok(fresh.is_some_and(|child| family.was_orphaned(target, &child)))
    }
}

pub fn not_pruned(children: &[Target], why: &str) -> Option<Event> {
    let message = format!("{} is not pruned: {why}", deletion::name_some(children.iter()));
    (!children.is_empty()).then(|| Event { warning: true, cause: Cause { reason: "NotPruned".into(), message } })
}
