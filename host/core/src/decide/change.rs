//! Compares one step of a checked plan with the live object, and gives at most one change.

use std::sync::Arc;

use serde_json::Value;

use crate::decide::child::{ADOPT_ANNOTATION, Family, Ownership, is_retained};
use crate::decide::drift::Drift;
use crate::decide::{defaults, parent};
use crate::plan::delegation;
use crate::plan::grants::token_refusal;
use crate::plan::intent::{Action, Options, Step};
use crate::spec::Access;
use crate::{Fault, Object, Reason, Target, field_manager, json};

/// The live object that a step is about, and what the run has learned of it.
#[derive(Clone, Debug)]
pub struct Found {
    /// The object as it is in the cluster.
    pub live: Arc<Object>,
    /// Whether the plugin read the object. If so, the plan may depend on this version of it.
    pub was_read: bool,
    /// Whether its annotations name another parent, and that parent still exists.
    pub has_other_parent: bool,
    /// Whether its `tenon.dev/` labels and annotations can be trusted.
    pub evidence: Evidence,
}

/// Whether the `tenon.dev/` labels and annotations on an object were written for it, or copied from another object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    /// Nothing suggests that they are copies, or they were shown to be written for this object.
    Proven,
    /// Nothing shows either, as when a child of release 0.1.0 is restored from a backup. A plan may apply the object as
    /// a child, but may not delete it as one.
    Lacking,
    /// They were copied from a child of another kind.
    Copied,
}

impl Found {
    /// Returns who owns the object, taking into account how much evidence the step's action needs.
    fn ownership(&self, step: &Step, family: &Family) -> Ownership<'_> {
        match (family.ownership(&step.target, &self.live), self.evidence, &step.action) {
            (Ownership::Child, Evidence::Copied, _)
            | (Ownership::Child, Evidence::Lacking, Action::Delete | Action::Patch(_)) => Ownership::Unclaimed,
            (ownership, ..) => ownership,
        }
    }

    /// Whether `keep` or `ifAbsent` treats the object as a child. These steps leave its content alone, so they adopt it
    /// only if a person has annotated it, whatever the grant says.
    pub fn is_kept_as_child(&self, step: &Step, family: &Family) -> bool {
        self.ownership(step, family) == Ownership::Child
            || (self.has_consent(family) && check_adoption(step, self, family).is_ok())
    }

    /// Whether a person has annotated the object for this plugin to adopt.
    fn has_consent(&self, family: &Family) -> bool {
        self.live.annotations.get(ADOPT_ANNOTATION) == Some(&family.rights.plugin.name)
            && self.evidence != Evidence::Copied
    }
}

/// What has to happen to one object for it to match the plan.
#[derive(Clone, Debug)]
pub enum Change {
    /// Creates a child from this manifest, which already has the host's labels and annotations.
    Create(Value),
    /// Applies a child over an existing object.
    Update(Update),
    /// Sends a merge patch: a plugin's own, or one that corrects a child's metadata.
    Patch {
        /// The merge patch.
        fields: Value,
        /// The object as it was when the change was decided.
        live: Arc<Object>,
        /// Whether the write must fail if the object has changed since.
        same_version: bool,
    },
    /// Deletes the object.
    Delete {
        /// The object as it was when the change was decided.
        live: Arc<Object>,
        /// Whether the deletion must fail if the object has changed since.
        same_version: bool,
    },
}

impl Change {
    /// Names the change for messages and reports.
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Create(_) => "create",
            Self::Update(_) => "update",
            Self::Patch { .. } => "patch",
            Self::Delete { .. } => "delete",
        }
    }

    /// Returns the manifest or the patch that the change sends. A deletion has none.
    pub fn body(&self) -> Option<&Value> {
        match self {
            Self::Create(body) | Self::Update(Update { child: body, .. }) | Self::Patch { fields: body, .. } => {
                Some(body)
            }
            Self::Delete { .. } => None,
        }
    }

    /// Returns the object as it was when the change was decided. A create has none.
    pub fn live(&self) -> Option<&Arc<Object>> {
        match self {
            Self::Create(_) => None,
            Self::Update(Update { live, .. }) | Self::Patch { live, .. } | Self::Delete { live, .. } => Some(live),
        }
    }
}

/// An apply over an existing object, and what the writer must know to carry it out.
#[derive(Clone, Debug)]
pub struct Update {
    /// The planned manifest, with the host's labels, annotations and owner reference.
    pub child: Value,
    /// The object as it was when the update was decided.
    pub live: Arc<Object>,
    /// Whether the decision is valid only for this version of `live`. If not, it is valid for any version with the same
    /// owner references and the same `tenon.dev/` labels and annotations.
    pub same_version: bool,
    /// A merge patch to send before the apply. It replaces an outdated controller reference or removes a leftover
    /// retain annotation, which an apply cannot do. It also retains a child, which must hold if the apply is refused.
    pub reclaim: Option<Value>,
    /// Whether the object is not a child yet, so that this update adopts it.
    pub adopt: bool,
    /// Whether the object may be deleted and created again if an immutable field changes.
    pub recreate: bool,
    /// Whether the planned manifest differs from the one that was last applied.
    pub is_new_plan: bool,
    /// What others have changed since the last apply, if that is the reason for the update.
    pub drift: Drift,
}

/// Decides what one step changes. `found` is `None` if the object does not exist.
///
/// Returns `None` if there is nothing to write, and a fault if the step may not or cannot be carried out, for example
/// because the object belongs to someone else.
pub fn decide(step: &Step, found: Option<Found>, family: &Family) -> Result<Option<Change>, Fault> {
    let target = &step.target;
    let Some(found) = found else {
        return match &step.action {
            Action::Apply(object, options) => {
                check_keys(target, object)?;
                Ok(Some(Change::Create(family.stamp(target, object, options.retain))))
            }
            Action::Patch(_) => {
                Err(Reason::WriteFailed
                    .because(format!("cannot patch {target}: it does not exist, so create it first")))
            }
            Action::Keep | Action::Delete => Ok(None),
        };
    };
    if found.live.is_token_secret {
        return Err(token_refusal(target));
    }
    let is_child = found.ownership(step, family) == Ownership::Child;
    match &step.action {
        Action::Keep | Action::Apply(_, Options { if_absent: true, .. }) => {
            if found.live.deleting || !found.is_kept_as_child(step, family) {
                return Ok(None);
            }
            let retain = is_retained(target, &found.live)
                || matches!(step.action, Action::Apply(_, Options { retain: true, .. }));
            match is_child {
                true => Ok(when_settled(target, found.live, retain, family)),
                false => Ok(Some(reclaim(target, found.live, retain, family))),
            }
        }
        Action::Apply(object, options) => {
            if !is_child {
                check_adoption(step, &found, family)?;
            }
            update(target, object, *options, found, !is_child, family)
        }
        Action::Patch(_) if is_child => Err(Reason::InvalidPlan
            .because(format!("{target} is this object's own child: apply it instead of patching it"))),
        Action::Patch(fields) => {
            let Found { live, was_read, .. } = found;
            let before = live.value();
            let differs = json::merged(&before, fields) != before;
            Ok(differs.then(|| Change::Patch { fields: fields.clone(), live, same_version: was_read }))
        }
        Action::Delete if found.live.deleting => Ok(None),
        Action::Delete => {
            if !is_child {
                check_adoption(step, &found, family)?;
            }
            Ok(Some(Change::Delete { same_version: found.was_read || !is_child, live: found.live }))
        }
    }
}

/// Decides for a child whose content matches the plan. It needs a change only if the host's metadata on it is outdated.
pub fn when_settled(target: &Target, live: Arc<Object>, retain: bool, family: &Family) -> Option<Change> {
    family.has_outdated_metadata(target, &live, retain).then(|| reclaim(target, live, retain, family))
}

/// Returns the change that corrects a child's `tenon.dev/` labels and annotations and its controller reference, and
/// nothing else.
pub fn reclaim(target: &Target, live: Arc<Object>, retain: bool, family: &Family) -> Change {
    Change::Patch { fields: family.reclaim(target, &live, retain), live, same_version: true }
}

fn check_keys(target: &Target, object: &Value) -> Result<(), Fault> {
    defaults::repeated_key(&target.resource, object).map_or(Ok(()), |repeated| Err(repeated_key(target, &repeated)))
}

/// Returns the fault for a planned list in which two items have the same key. `repeated` names the list and the key.
pub fn repeated_key(target: &Target, repeated: &str) -> Fault {
    Reason::InvalidPlan.because(format!("in {target}, {repeated}: state each once"))
}

fn update(
    target: &Target,
    object: &Value,
    options: Options,
    found: Found,
    adopt: bool,
    family: &Family,
) -> Result<Option<Change>, Fault> {
    let Found { live, was_read, .. } = found;
    if live.deleting {
        let message = format!("{target} is still being deleted: it is made again once its finalizers let it go");
        return Err(Reason::WriteFailed.because(message));
    }
    let is_applied =
        !adopt && family.matches_parent_uid(&live) && family.is_applied(target, object, options.retain, &live);
    let mut drift = Drift::default();
    if is_applied {
        drift = Drift::of(object, &live, &target.resource, &field_manager(&family.rights.plugin.name));
        if drift.is_empty() {
            return Ok(when_settled(target, live, options.retain, family));
        }
    }
    check_keys(target, object)?;
    let is_new_plan = !is_applied && !family.was_applied_from(target, object, &live);
    let is_newly_retained = options.retain && !adopt && !is_retained(target, &live);
    let must_reclaim = is_newly_retained
        || family.has_outdated_controller(target, &live, options.retain)
        || family.has_leftover_retain_annotation(&live, options.retain);
    let reclaim = must_reclaim.then(|| family.reclaim_owners(target, &live, options.retain));
    // An adoption depends on metadata that was read from the object, so it is valid for this version alone.
    let same_version = was_read || adopt || reclaim.is_some();
    let child = family.stamp(target, object, options.retain);
    let recreate = options.recreate || delegation::changes_role(target, object, &live);
    Ok(Some(Change::Update(Update { child, live, same_version, reclaim, adopt, recreate, is_new_plan, drift })))
}

/// Checks that the step may take over or delete an object that is not a child. A refusal says who owns it and what to
/// do.
fn check_adoption(step: &Step, found: &Found, family: &Family) -> Result<(), Fault> {
    let (target, plugin) = (&step.target, &family.rights.plugin.name);
    let first = if found.evidence == Evidence::Copied {
        "remove the tenon.dev/ annotations that were copied to it and "
    } else {
        ""
    };
    let consent = format!("{first}annotate it {ADOPT_ANNOTATION}={plugin}");
    let (owner_phrase, advice, takes_consent) = match found.ownership(step, family) {
        Ownership::Controlled(owner) => {
            (format!("is controlled by {} {}", owner.kind, owner.name), "use another name, or delete it".into(), false)
        }
        Ownership::Claimed(parent) if found.has_other_parent => {
            (format!("is a child of {parent}"), "use another name, or delete that".into(), false)
        }
        _ if !delegation::may_adopt(target, family.rights.plugin) => {
            let advice =
                "a plugin with delegates adopts no Role, binding or ServiceAccount, so use another name, or delete it";
            ("exists and is not this object's".into(), advice.into(), false)
        }
        _ if found.has_consent(family) => return Ok(()),
        Ownership::Sibling(other) => (
            format!("is a child of the plugin {other}"),
            format!("use another name, or {consent} to hand it over"),
            true,
        ),
        _ if family.rights.adopts(target) => return Ok(()),
        _ => ("exists and is not this object's".into(), format!("delete it, or {consent} to hand it over"), true),
    };
    if step.action != Action::Delete {
        return Err(Reason::Conflict.because(format!("{target} {owner_phrase}: {advice}")));
    }
    // The adopt annotation would have the object deleted at once, so the message first says how to keep it.
    let contents = if target.resource.is("", "Namespace") { " and all that is in it" } else { "" };
    let mut message = format!(
        "the plan would delete {target}{contents}, but it {owner_phrase}. To keep it, take that delete out of the plugin"
    );
    if family.is_parent_deleting {
        message += &format!(", or remove the finalizer {} from {}", parent::finalizer(plugin), family.rights.parent);
    }
    if takes_consent {
        message += &format!(". Only if it should be deleted, {consent}");
    }
    Err(Reason::Conflict.because(message))
}

/// Whether the object's metadata makes it a child of this family, and the grants let the host write to it.
pub fn is_writable_child(target: &Target, live: &Object, family: &Family) -> bool {
    family.ownership(target, live) == Ownership::Child
        && family.rights.allows(Access::Write, target)
        && target != family.rights.parent
        && !live.is_token_secret
}

/// Whether the host may delete this object once the plan stops naming it, or once the parent is deleted. The caller
/// must also check [`Family::is_proven`].
pub fn is_prunable(target: &Target, live: &Object, family: &Family) -> bool {
    is_writable_child(target, live, family) && !is_retained(target, live) && !live.deleting
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Scene, live, secrets};

    fn decide_on(
        adopt: bool,
        action: Action,
        metadata: Value,
        has_other_parent: bool,
    ) -> Result<Option<Change>, Fault> {
        let scene = Scene::granted(json!([{"kind": "Secret", "access": "write", "adopt": adopt}]));
        let live = Arc::new(live(
            &secrets(),
            json::merged(&json!({"metadata": {"name": "a"}}), &json!({"metadata": metadata})),
        ));
        let step = Step { target: secrets().target("shop", "a"), action };
        decide(
            &step,
            Some(Found { live, was_read: false, has_other_parent, evidence: Evidence::Proven }),
            &scene.family(),
        )
    }

    fn child_of(parent: &str) -> Value {
        json!({"labels": {"tenon.dev/plugin": "p", "tenon.dev/parent": "old"}, "annotations": {"tenon.dev/parent-ref": parent}})
    }

    #[test]
    fn only_what_nobody_controls_is_adopted_and_only_with_consent() {
        let owned_by = |name| json!({"ownerReferences": [{"apiVersion": "a.io/v1", "kind": "Widget", "name": name, "controller": true}]});
        for (adopt, metadata, has_other_parent, allowed) in [
            (false, json!({}), false, false),
            (true, json!({}), false, true),
            (false, json!({"annotations": {"tenon.dev/adopt": "p"}}), false, true),
            (false, json!({"annotations": {"tenon.dev/adopt": "q"}}), false, false),
            (false, owned_by("web"), false, false),
            (true, owned_by("web"), false, true),
            (true, owned_by("other"), false, false),
            (true, child_of("Widget.a.io/shop/other"), true, false),
            (true, child_of("Widget.a.io/shop/other"), false, true),
            (false, child_of("Widget.a.io/shop/web"), false, true),
            (
                true,
                json::merged(&child_of("Widget.a.io/shop/web"), &json!({"labels": {"tenon.dev/plugin": "q"}})),
                false,
                false,
            ),
            (
                false,
                json::merged(&child_of("Widget.a.io/shop/web"), &json!({"annotations": {"tenon.dev/name": "shop/b"}})),
                false,
                false,
            ),
        ] {
            for action in [Action::Apply(json!({}), Options::default()), Action::Delete] {
                let decision = decide_on(adopt, action, metadata.clone(), has_other_parent);
                assert_eq!(decision.is_ok(), allowed, "{adopt} {metadata}: {decision:?}");
            }
        }
    }

    #[test]
    fn a_kept_child_gets_an_owner_reference_to_a_recreated_parent() {
        let change = decide_on(false, Action::Keep, child_of("Widget.a.io/shop/web"), false);
        let Ok(Some(Change::Patch { fields, .. })) = change else { panic!("{change:?}") };
        assert_eq!(fields["metadata"]["ownerReferences"][0]["uid"], "u1");
    }

    #[test]
    fn what_is_left_as_it_is_is_adopted_by_the_annotation_alone() {
        let renamed = json::merged(&child_of("Widget.a.io/shop/web"), &json!({"labels": {"tenon.dev/plugin": "q"}}));
        let annotated = json::merged(&renamed, &json!({"annotations": {"tenon.dev/adopt": "p"}}));
        for action in [Action::Keep, Action::Apply(json!({}), Options { if_absent: true, ..Options::default() })] {
            assert!(decide_on(true, action.clone(), json!({}), false).unwrap().is_none());
            assert!(decide_on(true, action.clone(), renamed.clone(), false).unwrap().is_none());
            let change = decide_on(false, action, annotated.clone(), false).unwrap().unwrap();
            assert_eq!(change.body().unwrap()["metadata"]["labels"]["tenon.dev/plugin"], "p");
        }
    }

    #[test]
    fn a_refused_delete_says_so_and_gives_the_safe_way_first() {
        let message = decide_on(false, Action::Delete, json!({}), false).unwrap_err().message;
        assert!(message.starts_with("the plan would delete Secret shop/a"), "{message}");
        assert!(message.find("To keep it").unwrap() < message.find("tenon.dev/adopt").unwrap(), "{message}");
    }

    #[test]
    fn a_patch_that_changes_nothing_is_skipped() {
        let patch = Action::Patch(json!({"metadata": {"labels": {"a": "b"}}, "gone": null}));
        assert!(decide_on(false, patch, json!({"labels": {"a": "b"}}), false).unwrap().is_none());
    }
}
